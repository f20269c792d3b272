"""Read what a trained model is asked to predict, in the way that its training data was read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import dgl
import numpy as np
import torch

from zoo.data.arrays import GraphArrays, build_all, size_fault
from zoo.data.atom_features import with_features
from zoo.data.csv_folder import CSVFolder
from zoo.data.dataset import DataInfo
from zoo.data.formats import load_dgl_graphs
from zoo.data.numbers import Decimal
from zoo.data.smiles import PARALLEL_FROM, coded_graph, elements_of, graph_or_fault, ogb_graph, zinc_graph
from zoo.data.store import GraphStore
from zoo.data.table import Row, Table
from zoo.errors import ZooError

CHUNK_ROWS = 2048
MOLECULE_GRAPHS = {"dgllife": coded_graph, "ogb": ogb_graph, "zinc": zinc_graph}


@dataclass(frozen=True)
class Chunk:
    """Some rows of the input, and the graphs of those that can be predicted."""

    rows: Sequence[Row]
    """One for each graph, or for each node if the task is about nodes. A row with a ``fault`` has no graph."""
    graphs: GraphStore | None
    positions: np.ndarray
    """For each graph or node of ``graphs``, its place in ``rows``."""
    warnings: dict[int, str] = field(default_factory=dict)


def open_input(
    path: Path, info: DataInfo, smiles: str | None, decimal: Decimal
) -> tuple[list[Path], list[str], Iterable[Chunk]]:
    """Return the files read, of which the first has the rows; its column names; and the rows."""
    if not path.exists():
        raise ZooError(f"{path}: no such file or folder")
    if path.is_dir() or path.suffix in (".yaml", ".yml"):
        table, chunk = _folder_chunk(folder := CSVFolder(path), info, decimal)
        return [table.path, *folder.files], table.header, [chunk]
    if path.name.endswith((".bin", ".bin.gz")):
        header, chunk = graph_chunk(load_dgl_graphs(path)[0], info)
        return [path], header, [chunk]
    _molecule_graph(info)
    column = smiles or info.inputs.get("smiles", "smiles")
    try:
        table = Table(path, [column])
    except ZooError as error:
        try:
            table = Table(path, [column := smiles or "smiles"])
        except ZooError:
            hint = "\n  --smiles names the column of SMILES." if "no column" in str(error) else ""
            raise ZooError(f"{error}{hint}") from None
    return [path], table.header, molecule_chunks(table.rows(), table.index(column), info)


def molecule_chunks(rows: Iterable[Row], column: int, info: DataInfo) -> Iterator[Chunk]:
    """Read ``CHUNK_ROWS`` rows at a time. Workers join in once the input is long enough to repay their start."""
    to_graph, known = partial(graph_or_fault, _molecule_graph(info)), set(info.inputs.get("elements", ()))
    rows, done = iter(rows), 0
    while part := list(islice(rows, CHUNK_ROWS)):
        smiles = [row.cells[column] for row in part]
        built = build_all(to_graph, smiles, "Molecules", PARALLEL_FROM - done)
        part = [
            row._replace(fault=row.fault or g) if isinstance(g, str) else row
            for row, g in zip(part, built, strict=True)
        ]
        good = {at: g for at, g in enumerate(built) if not (isinstance(g, str) or part[at].fault)}
        unseen = {at: sorted(elements_of(smiles[at]) - known) for at in good} if known else {}
        warnings = {at: f"no training molecule has {', '.join(names)}" for at, names in unseen.items() if names}
        graphs = GraphStore.from_arrays(list(good.values())) if good else None
        if graphs and info.inputs["molecules"] == "dgllife":
            graphs = with_features(graphs, [smiles[at] for at in good])
        yield Chunk(part, graphs, np.array(list(good), np.int64), warnings)
        done += len(part)


def graph_chunk(graphs: Sequence[dgl.DGLGraph], info: DataInfo) -> tuple[list[str], Chunk]:
    """DGL graphs have no columns of their own, so their rows are numbered."""
    if not len(graphs):
        raise ZooError("there are no graphs to predict")
    try:
        store = GraphStore.from_graphs(graphs)
    except (KeyError, ValueError, dgl.DGLError) as error:
        raise ZooError(f"the graphs must be homogeneous, and all have the same data: {error}") from error
    if info.level == "graph":
        return ["graph"], _store_chunk([Row(0, [str(graph)]) for graph in range(len(store))], store, info)
    sizes = enumerate(store.node_counts.tolist())
    rows = [Row(0, [str(graph), str(node)]) for graph, size in sizes for node in range(size)]
    return ["graph", "node"], _store_chunk(rows, store, info)


def _folder_chunk(folder: CSVFolder, info: DataInfo, decimal: Decimal) -> tuple[Table, Chunk]:
    on_nodes, on_edges = folder.feature_names(but=info.targets)
    on_nodes, on_edges = info.inputs.get("node_features", on_nodes), info.inputs.get("edge_features", on_edges)
    contents = folder.read(
        on_nodes if info.node_features else [],
        on_edges if info.edge_features else [],
        decimal=decimal,
    )
    if info.level == "node":
        chunk = _store_chunk(list(folder.nodes.rows()), contents.graphs, info)
        return folder.nodes, replace(chunk, positions=contents.node_order)
    if folder.graphs is None:
        raise ZooError(f"{folder.meta_path}: predictions for whole graphs need a graph_data table")
    return folder.graphs, _store_chunk(list(folder.graphs.rows()), contents.graphs, info)


def _store_chunk(rows: list[Row], graphs: GraphStore, info: DataInfo) -> Chunk:
    if not len(graphs.src) and info.edge_features:  # a table with no rows cannot show its width
        width = info.edge_features if isinstance(info.edge_features, int) else len(info.edge_features)
        graphs = replace(graphs, edata={"feat": torch.zeros(0, width)})
    info.check(graphs)
    faults = _non_finite(graphs, info)
    if info.level == "node":
        for graph, fault in faults.items():
            raise ZooError(f"graph {graph}: {fault}")
        return Chunk(rows, graphs.select(np.flatnonzero(graphs.node_counts)), np.arange(len(rows)))
    sizes = graphs.node_counts.tolist()
    rows = [row._replace(fault=faults.get(at) or size_fault(sizes[at])) for at, row in enumerate(rows)]
    good = np.flatnonzero([not row.fault for row in rows])
    return Chunk(rows, graphs.select(good) if len(good) else None, good)


def _non_finite(graphs: GraphStore, info: DataInfo) -> dict[int, str]:
    """Name one node or edge of each graph whose features would spoil all its predictions."""
    faults = {}
    for kind, used, data, counts in (
        ("edge", info.edge_features, graphs.edata, graphs.edge_counts),
        ("node", info.node_features, graphs.ndata, graphs.node_counts),
    ):
        if used:
            ends, bad = counts.cumsum(0), data["feat"].isfinite().logical_not().nonzero()[:, 0].unique()
            for graph, row in zip(torch.searchsorted(ends, bad, right=True).tolist(), bad.tolist(), strict=True):
                faults[graph] = f"the features of {kind} {row - ends[graph] + counts[graph]} are NaN or infinite"
    return faults


def _molecule_graph(info: DataInfo) -> Callable[[str], GraphArrays]:
    if "molecules" not in info.inputs:
        raise ZooError(
            f"This run was trained on {info.name}, not on molecules. "
            "Give it a folder in dgl.data.CSVDataset's format, or a .bin file from dgl.save_graphs."
        )
    if info.inputs["molecules"] == "zinc" and isinstance(info.node_features, list):
        return partial(zinc_graph, atom_types=info.node_features[0])
    return MOLECULE_GRAPHS[info.inputs["molecules"]]
