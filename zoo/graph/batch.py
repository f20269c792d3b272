"""The tensor-only form of a batch of graphs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import dgl
import torch
from torch import Tensor

from zoo.graph import dgl_private
from zoo.ops.fusion import uncompiled

T = TypeVar("T")

LISTED = "in_degree"
"""The node data that counts the input's edges, repeats included, in a ``DGLGraph`` of pairs."""


class Padding(NamedTuple):
    """Which rows of a batch are real, as boolean masks. The others only fill it to a fixed size, and come last."""

    graphs: Tensor
    nodes: Tensor
    edges: Tensor


@dataclass(frozen=True, eq=False)
class GraphBatch:
    """Graphs as plain tensors, which can live on a device that DGL cannot reach.

    Nodes are numbered through the batch, graph by graph, and edge ``e`` runs from ``src[e]`` to ``dst[e]``.

    Example:
        >>> batch = as_batch(dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 2], [1, 1]))]))
        >>> batch.src, batch.graph_ids
        (tensor([0, 2, 4]), tensor([0, 0, 1, 1, 1]))
    """

    src: Tensor
    dst: Tensor
    sizes: Tensor
    """Nodes in each graph."""
    num_nodes: int
    max_nodes: int
    """A bound on the size of a real graph, known without asking the device."""
    ndata: dict[str, Tensor] = field(default_factory=dict)
    edata: dict[str, Tensor] = field(default_factory=dict)
    padding: Padding | None = None
    max_pairs: int | None = None
    """With padding: the number of pairs that the pair transforms fill their result up to."""
    max_cells: int | None = None
    """With padding: a bound on the sum of the real graphs' squared sizes."""
    origin: GraphBatch | None = None
    """The input graphs, once a transform has replaced their edges with pairs."""
    pairs: GraphBatch | None = None
    """The reverse: the pairs, if this is the :func:`~zoo.graph.pairs.input_graph` that they were made from."""
    slot: Literal["layer", "attention"] | None = None
    """Who is being called, where a model or a layer says so. Edge features that come with this follow ``edata``."""
    type_names: tuple[str, str] = ("_N", "_E")
    """What DGL calls the nodes and the edges."""
    derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    """What :meth:`cached` has computed from ``src``, ``dst`` and ``sizes``."""

    @property
    def num_edges(self) -> int:
        return self.src.shape[0]

    @property
    def num_graphs(self) -> int:
        return self.sizes.shape[0]

    @property
    def device(self) -> torch.device:
        return self.src.device

    @property
    def graph_ids(self) -> Tensor:
        """The graph of each node."""
        return self.cached("graph_ids", lambda: torch.repeat_interleave(self.sizes, output_size=self.num_nodes))

    @property
    def node_starts(self) -> Tensor:
        """The first node of each graph."""
        return self.cached("node_starts", lambda: self.sizes.cumsum(0) - self.sizes)

    @property
    def real_nodes(self) -> Tensor | None:
        """Which nodes are not padding. None stands for all."""
        return self.padding and self.padding.nodes

    @property
    def real_edges(self) -> Tensor | None:
        return self.padding and self.padding.edges

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something that depends on the edges alone, once for all layers and epochs that see these edges."""
        if key not in self.derived:
            with torch.inference_mode(False):  # what an evaluation leaves here, training may use
                self.derived[key] = compute()
        return self.derived[key]

    def with_data(self, ndata: dict[str, Tensor] | None = None, edata: dict[str, Tensor] | None = None) -> GraphBatch:
        """Return the same graphs with more node or edge data."""
        return replace(self, ndata=self.ndata | (ndata or {}), edata=self.edata | (edata or {}))

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> GraphBatch:
        """Return a batch that holds ``function`` of each tensor, such as its copy on another device."""
        return replace(
            self,
            src=function(self.src),
            dst=function(self.dst),
            sizes=function(self.sizes),
            ndata={name: function(values) for name, values in self.ndata.items()},
            edata={name: function(values) for name, values in self.edata.items()},
            padding=self.padding and Padding(*map(function, self.padding)),
            origin=self.origin and self.origin.map_tensors(function),
            pairs=self.pairs and self.pairs.map_tensors(function),
            derived={},
        )

    def to(self, device: torch.device | str) -> GraphBatch:
        if self.device == torch.device(device):
            return self
        return self.map_tensors(lambda tensor: tensor.to(device, non_blocking=tensor.is_pinned()))

    @uncompiled
    def to_dgl(self, idtype: torch.dtype = torch.int64) -> dgl.DGLGraph:
        ndata = self.ndata | ({LISTED: self.origin.dst.bincount(minlength=self.num_nodes)} if self.origin else {})
        g = dgl_private.new_graph(self.src, self.dst, self.num_nodes, ndata, self.edata, self.type_names, idtype)
        dgl_private.notes(g)["origin"] = self.origin
        if self.num_graphs > 1:
            g.set_batch_num_nodes(self.sizes.to(idtype))
            g.set_batch_num_edges(self.graph_ids[self.dst].bincount(minlength=self.num_graphs).to(idtype))
        return g


Graph: TypeAlias = "dgl.DGLGraph | GraphBatch"


def as_batch(g: Graph) -> GraphBatch:
    """View a DGL graph as tensors. Its data is shared, not copied."""
    return g if isinstance(g, GraphBatch) else _from_dgl(g)


@uncompiled
def _from_dgl(g: dgl.DGLGraph) -> GraphBatch:
    if not isinstance(g, dgl.DGLGraph) or not g.is_homogeneous:
        found = "a heterogeneous graph" if isinstance(g, dgl.DGLGraph) else type(g).__name__
        raise TypeError(f"expected a homogeneous DGLGraph or a GraphBatch, got {found}")
    sizes, notes = g.batch_num_nodes().long(), dgl_private.notes(g)
    counts = sizes.tolist()
    if notes.get("sizes") != counts:  # a batch can be grouped anew without a change to its edges
        if sum(counts) != g.num_nodes():
            raise ValueError(f"the graph has {g.num_nodes()} nodes, but its batch_num_nodes add up to {sum(counts)}")
        notes.update(sizes=counts, derived={})
    (src, dst), (ndata, edata) = dgl_private.edges(g), dgl_private.data(g)
    known = {"origin": notes.get("origin"), "type_names": (g.ntypes[0], g.etypes[0]), "derived": notes["derived"]}
    return GraphBatch(src, dst, sizes, sum(counts), max(counts), ndata, edata, **known)
