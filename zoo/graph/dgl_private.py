"""All that the zoo uses of DGL's private parts.

The public calls do the same, but their checks cost more than transforming a molecule.
"""

from typing import Any

import dgl
import torch
from dgl.frame import Frame
from dgl.heterograph_index import create_unitgraph_from_coo
from torch import Tensor


def notes(g: dgl.DGLGraph) -> dict[str, Any]:
    """A place for what follows from the edges. DGL replaces its index whenever they change, so it cannot go stale."""
    return vars(g._graph).setdefault("zoo_notes", {})


def edges(g: dgl.DGLGraph) -> tuple[Tensor, Tensor]:
    """The int64 sources and destinations, in the order of ``edata``."""
    if "edges" not in (known := notes(g)):
        listed = g if "coo" in g._graph.formats()["created"] else g.formats(["coo"])
        with torch.inference_mode(False):
            known["edges"] = tuple(ids.long() for ids in listed._graph.edges(0, "eid")[:2])
    return known["edges"]


def data(g: dgl.DGLGraph) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    return dict(g._node_frames[0]), dict(g._edge_frames[0])


def new_graph(
    src: Tensor,
    dst: Tensor,
    num_nodes: int,
    ndata: dict[str, Tensor],
    edata: dict[str, Tensor],
    type_names: tuple[str, str],
    idtype: torch.dtype,
) -> dgl.DGLGraph:
    index = create_unitgraph_from_coo(1, num_nodes, num_nodes, src.to(idtype), dst.to(idtype), ["coo", "csr", "csc"])
    g = dgl.DGLGraph(index, [type_names[0]], [type_names[1]], [Frame(ndata, num_nodes)], [Frame(edata, len(src))])
    notes(g)["edges"] = src, dst
    return g
