"""Read what a trained model is asked to predict, in the way that its training data was read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from zoo.data.arrays import GraphArrays, build_all, graph_or_fault
from zoo.data.chemistry import benchmarks, features
from zoo.data.chemistry.smiles import PARALLEL_FROM, elements_of
from zoo.data.dataset import DataInfo
from zoo.data.io.numbers import Decimal
from zoo.data.io.tables import Row, Table
from zoo.data.store import GraphStore
from zoo.data.user.csv_folder import open_graphs
from zoo.data.user.molecules import with_features
from zoo.data.user.sources import Source, graph_faults
from zoo.errors import ZooError

CHUNK_ROWS = 2048
UNFAMILIAR = 2
"""A size or a value gets a warning from this many times the furthest that training went."""


class Chunk(NamedTuple):
    """Some rows of the input, and the graphs of those that can be predicted."""

    rows: Sequence[Row]
    """One for each graph, or for each node if the task is about nodes. A row with a ``fault`` has no graph."""
    graphs: GraphStore | None
    positions: np.ndarray
    """For each graph or node of ``graphs``, its place in ``rows``."""
    warnings: Sequence[str] = ()
    """For each of those too."""


def open_input(
    path: Path, info: DataInfo, smiles: str | None, decimal: Decimal
) -> tuple[list[Path], list[str], Iterable[Chunk]]:
    """Return the files read, of which the first has the rows; its column names; and the rows."""
    if source := open_graphs(path):
        header, chunk = graph_chunk(source, info, decimal)
        return sorted(source.files, key=lambda file: str(file) != source.headers[info.level].source), header, [chunk]
    _molecule_graph(info)
    names = [smiles] if smiles else [info.inputs.get("smiles", "smiles"), "smiles"]
    table = Table(path, names[:1] if smiles else names)
    try:
        column = table.header.find(next(filter(table.header.has, names), names[0]))
    except ZooError as error:
        raise ZooError(f"{error}\n  --smiles names the column of SMILES.") from None
    return [path], table.header.names, molecule_chunks(table.rows(), column, info)


def molecule_chunks(rows: Iterable[Row], column: int, info: DataInfo) -> Iterator[Chunk]:
    """Read ``CHUNK_ROWS`` rows at a time. Workers join in once the input is long enough to repay their start."""
    to_graph, rows, done = partial(graph_or_fault, _molecule_graph(info)), iter(rows), 0
    while part := list(islice(rows, CHUNK_ROWS)):
        built = build_all(to_graph, [row.cells[column] for row in part], "Molecules", PARALLEL_FROM - done)
        part = [
            row._replace(fault=row.fault or g) if isinstance(g, str) else row
            for row, g in zip(part, built, strict=True)
        ]
        good = {at: g for at, g in enumerate(built) if not (isinstance(g, str) or part[at].fault)}
        graphs = GraphStore.from_arrays(list(good.values())) if good else None
        if graphs and info.inputs["molecules"] == "dgllife":
            graphs = with_features(graphs, info.inputs.get("version", 1))
        warnings = _warnings(graphs, info, [part[at].cells[column] for at in good]) if graphs else []
        yield Chunk(part, graphs, np.array(list(good), np.int64), warnings)
        done += len(part)


def molecule_graphs(smiles: Sequence[str], info: DataInfo) -> GraphStore:
    chunks = list(molecule_chunks((Row(0, [text]) for text in smiles), 0, info))
    for row in (row for chunk in chunks for row in chunk.rows if row.fault):
        raise ZooError(f"{row.cells[0][:60]}: {row.fault}")
    return GraphStore.joined([chunk.graphs for chunk in chunks if chunk.graphs])


def graph_chunk(source: Source, info: DataInfo, decimal: Decimal = None) -> tuple[list[str], Chunk]:
    if info.level not in source.headers:
        raise ZooError(f"{source.files[0]}: predictions for whole graphs need a graph_data table")
    names = {}
    for kind in ("node", "edge"):
        trained = info.inputs.get(f"{kind}_features") or source.default_features(kind, info.targets)
        joined = not all(map(source.headers[kind].has, trained)) and source.headers[kind].has("feat")
        names[kind] = [] if not getattr(info, f"{kind}_features") else ["feat"] if joined else trained
    (graphs, columns), (header, rows) = source.read(info.level, [], names, decimal), source.rows(info.level)
    if not len(graphs.src) and info.edge_features:  # a table with no rows cannot show its width
        width = info.edge_features if isinstance(info.edge_features, int) else len(info.edge_features)
        graphs = replace(graphs, edata={"feat": torch.zeros(0, width)})
    info.check(graphs)
    for at, fault in graph_faults(graphs, info.level, columns.source).items():
        rows[at] = rows[at]._replace(fault=fault)
    good = np.flatnonzero(graphs.node_counts if info.level == "node" else [not row.fault for row in rows])
    positions, graphs = np.argsort(np.argsort(columns.lines)) if info.level == "node" else good, graphs.select(good)
    return header, Chunk(rows, graphs if len(good) else None, positions, _warnings(graphs, info))


def _warnings(graphs: GraphStore, info: DataInfo, smiles: Sequence[str] = ()) -> list[str]:
    """For each graph or node, how it is unlike all that the model was trained on."""
    inputs, sizes = info.inputs, graphs.node_counts.numpy()
    found: list[list[str]] = [[] for _ in range(sizes.sum() if info.level == "node" else len(sizes))]
    for own, text in zip(found, smiles if "elements" in inputs else (), strict=False):
        if unseen := sorted(elements_of(text) - set(inputs["elements"])):
            own.append(f"no training molecule has {', '.join(unseen)}")
    for at in np.flatnonzero(sizes > UNFAMILIAR * inputs.get("largest", np.inf)) if info.level == "graph" else ():
        found[at].append(f"{sizes[at]} {'atoms' if smiles else 'nodes'}, and training had at most {inputs['largest']}")
    for kind, data, counts in (("node", graphs.ndata, sizes), ("edge", graphs.edata, graphs.edge_counts.numpy())):
        if (scaling := inputs.get(f"{kind}_scaling")) and not (smiles and kind == "edge"):
            rows, columns = np.nonzero(
                abs(data["feat"].numpy() - scaling["middle"]) > UNFAMILIAR * np.array(scaling["reach"])
            )
            owners = rows if info.level == "node" else np.arange(len(sizes)).repeat(counts)[rows]
            for at, column in sorted(set(zip(owners.tolist(), columns.tolist(), strict=True))):
                if not smiles:
                    found[at].append(f"{kind} feature {column + 1} is far from all its values in training")
                elif column in features.TRAITS and not scaling["reach"][column]:
                    found[at].append(f"no training molecule has {features.TRAITS[column]}")
    return ["; ".join(own[:3]) for own in found]


def _molecule_graph(info: DataInfo) -> Callable[[str], GraphArrays]:
    if "molecules" not in info.inputs:
        raise ZooError(
            f"This run was trained on {info.name}, not on molecules. "
            "Give it a folder in dgl.data.CSVDataset's format, or a .bin file from dgl.save_graphs."
        )
    if info.inputs["molecules"] == "dgllife":
        return partial(features.coded_graph, version=info.inputs.get("version", 1))
    if info.inputs["molecules"] == "zinc" and isinstance(info.node_features, list):
        return partial(benchmarks.zinc_graph, atom_types=info.node_features[0])
    return benchmarks.ogb_graph
