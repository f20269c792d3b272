"""Many graphs packed into a few tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import dgl
import numpy as np
import torch
from torch import Tensor

from zoo.data.arrays import GraphArrays
from zoo.graph import GraphBatch


@dataclass(frozen=True, eq=False)
class GraphStore:
    """Graphs laid end to end. ``src`` and ``dst`` count nodes from 0 within each graph, in any int type.

    Example:
        >>> store = GraphStore.from_graphs([dgl.graph(([0], [1])), dgl.graph(([0, 2], [1, 1]))])
        >>> store.take([1, 0]).src
        tensor([0, 2, 3])
    """

    node_counts: Tensor
    edge_counts: Tensor
    src: Tensor
    dst: Tensor
    ndata: dict[str, Tensor] = field(default_factory=dict)
    edata: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def from_arrays(cls, graphs: Sequence[GraphArrays]) -> GraphStore:
        def join(arrays: Iterable[np.ndarray], dtype: type | None = None) -> Tensor:
            return torch.from_numpy(np.concatenate(list(arrays), dtype=dtype, casting="unsafe"))

        def columns(data: list[dict[str, np.ndarray]]) -> dict[str, Tensor]:
            names = [*data[0], *["feat"] * any("feat" in own for own in data)]
            return {name: join(own[name] for own in data) for name in dict.fromkeys(names)}

        node_counts = torch.tensor([g.num_nodes for g in graphs])
        ids = np.int16 if node_counts.max() < 2**15 else np.int32  # edges are most of a dataset's memory
        # A graph without nodes or edges often lacks their data.
        with_nodes, with_edges = (
            [g for g in graphs if g.num_nodes] or graphs,
            [g for g in graphs if len(g.src)] or graphs,
        )
        return cls(
            node_counts,
            torch.tensor([len(g.src) for g in graphs]),
            join((g.src for g in graphs), ids),
            join((g.dst for g in graphs), ids),
            columns([g.ndata for g in with_nodes]),
            columns([g.edata for g in with_edges]),
        )

    @classmethod
    def from_graphs(cls, graphs: Iterable[dgl.DGLGraph]) -> GraphStore:
        def arrays(g: dgl.DGLGraph) -> GraphArrays:
            src, dst = (_array(ids.int()) for ids in g.edges())
            ndata, edata = ({name: _array(data[name]) for name in data} for data in (g.ndata, g.edata))
            return GraphArrays(g.num_nodes(), src, dst, ndata, edata)

        return cls.from_arrays([arrays(g) for g in graphs])

    @classmethod
    def joined(cls, stores: Sequence[GraphStore]) -> GraphStore:
        parts = [store.tensors() for store in stores]
        return cls.from_tensors({name: torch.cat([part[name] for part in parts]) for name in parts[0]})

    @classmethod
    def of_one(cls, src: Tensor, dst: Tensor, **ndata: Tensor) -> GraphStore:
        return cls(torch.tensor([len(ndata["feat"])]), torch.tensor([len(src)]), src, dst, ndata)

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> GraphStore:
        """The inverse of :meth:`tensors`. Other entries are ignored."""
        ndata, edata = (
            {name.removeprefix(prefix): values for name, values in tensors.items() if name.startswith(prefix)}
            for prefix in ("ndata.", "edata.")
        )
        return cls(tensors["node_counts"], tensors["edge_counts"], tensors["src"], tensors["dst"], ndata, edata)

    def tensors(self) -> dict[str, Tensor]:
        return (
            {"node_counts": self.node_counts, "edge_counts": self.edge_counts, "src": self.src, "dst": self.dst}
            | {f"ndata.{name}": values for name, values in self.ndata.items()}
            | {f"edata.{name}": values for name, values in self.edata.items()}
        )

    def __len__(self) -> int:
        return len(self.node_counts)

    def node_rows(self, graphs: Sequence[int] | np.ndarray) -> Tensor:
        """The rows of ``ndata`` that belong to these graphs."""
        return _ranges(self._node_starts[graphs], self.node_counts.numpy()[graphs])

    def take(self, graphs: Sequence[int] | np.ndarray) -> GraphBatch:
        """Batch these graphs. A store of one graph always gives the same object, so its operators are built once."""
        if len(self) == len(graphs) == 1:
            return self._only_graph
        part = self.select(graphs)
        sizes = part.node_counts.numpy().astype(np.int64)
        offsets = torch.from_numpy(np.repeat(sizes.cumsum() - sizes, part.edge_counts.numpy()))
        return GraphBatch(
            src=part.src + offsets,
            dst=part.dst + offsets,
            sizes=torch.from_numpy(sizes),
            num_nodes=int(sizes.sum()),
            max_nodes=int(sizes.max(initial=0)),
            ndata=part.ndata,
            edata=part.edata,
        )

    def select(self, graphs: Sequence[int] | np.ndarray) -> GraphStore:
        """Copy these graphs into a store of their own."""
        graphs = np.asarray(graphs, dtype=np.int64)
        edge_counts = self.edge_counts.numpy()[graphs]
        nodes, edges = self.node_rows(graphs), _ranges(self._edge_starts[graphs], edge_counts)
        return GraphStore(
            node_counts=torch.from_numpy(self.node_counts.numpy()[graphs]),
            edge_counts=torch.from_numpy(edge_counts),
            src=self.src.index_select(0, edges),
            dst=self.dst.index_select(0, edges),
            ndata={name: values.index_select(0, nodes) for name, values in self.ndata.items()},
            edata={name: values.index_select(0, edges) for name, values in self.edata.items()},
        )

    def copies(self) -> np.ndarray:
        """The same number for graphs with the same edges and features, in the same order."""
        parts = [
            (self.src, self.edge_counts),
            (self.dst, self.edge_counts),
            (self.node_counts, torch.ones(len(self)).long()),
        ]
        parts += [
            (data["feat"], counts)
            for data, counts in ((self.ndata, self.node_counts), (self.edata, self.edge_counts))
            if "feat" in data
        ]
        keys = zip(
            *(
                [hash(own.tobytes()) for own in np.split(values.numpy(), counts.cumsum(0)[:-1].numpy())]
                for values, counts in parts
            ),
            strict=True,
        )
        numbers: dict[object, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def describe_edges(self) -> str:
        whole = self.take(np.arange(len(self)))
        nodes, src, dst = whole.num_nodes, whole.src, whole.dst
        listed = (src * nodes + dst).sort().values.unique_consecutive()
        pairs = len((src.minimum(dst) * nodes + src.maximum(dst)).sort().values.unique_consecutive())
        loops = int((listed // nodes == listed % nodes).sum())
        return (
            f"Of {len(src):,} edges, {len(src) - len(listed):,} repeat another, {2 * pairs - loops - len(listed):,} "
            f"have no reverse and {loops:,} are self-loops. Spectral filters and metrics read them as undirected."
        )

    @cached_property
    def _only_graph(self) -> GraphBatch:
        size = int(self.node_counts[0])
        return GraphBatch(self.src.long(), self.dst.long(), self.node_counts.long(), size, size, self.ndata, self.edata)

    @cached_property
    def _node_starts(self) -> np.ndarray:
        return (self.node_counts.cumsum(0) - self.node_counts).numpy()

    @cached_property
    def _edge_starts(self) -> np.ndarray:
        return (self.edge_counts.cumsum(0) - self.edge_counts).numpy()


def _array(values: Tensor) -> np.ndarray:
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> Tensor:
    """Join ``arange(start, start + length)`` for each start and length."""
    return torch.from_numpy(np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum()))
