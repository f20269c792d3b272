"""A user's graphs as tables of nodes, edges and graphs, whether they come from a folder or from DGL."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dgl
import numpy as np
import torch
from torch import Tensor

from zoo.data.arrays import size_fault
from zoo.data.dataset import Level
from zoo.data.io.numbers import Decimal, read_matrix
from zoo.data.io.tables import Columns, Header, Row
from zoo.data.store import GraphStore
from zoo.errors import ZooError

Features = dict[str, list[str]]
"""The columns of the nodes and of the edges that make up ``feat``."""


class Contents(NamedTuple):
    graphs: GraphStore
    columns: Columns
    """A row for each graph or node of ``graphs``, in its order. The first column names the row."""


class Source(ABC):
    files: list[Path]
    headers: dict[str, Header]
    """By ``node``, ``edge`` and, if there is such a table, ``graph``."""

    @abstractmethod
    def read(self, level: Level, names: Sequence[str], features: Features, decimal: Decimal) -> Contents: ...

    @abstractmethod
    def rows(self, level: Level) -> tuple[list[str], list[Row]]:
        """The table that predictions are added to."""

    def default_features(self, kind: str, but: Collection[str]) -> list[str]:
        return ["feat"] if self.headers[kind].has("feat") else []


class DGLGraphs(Source):
    """DGL graphs, with tensors that have a row for each of them. All their data is kept."""

    def __init__(self, graphs: Sequence[dgl.DGLGraph], labels: dict[str, Any], name: str) -> None:
        if not len(graphs):
            raise ZooError(f"{name}: there are no graphs")
        try:
            self.graphs, self.name, self.files = GraphStore.from_graphs(graphs), name, []
        except (KeyError, ValueError, dgl.DGLError) as error:
            raise ZooError(f"{name}: the graphs must be homogeneous, and all have the same data: {error}") from error
        if len(graphs) == 1:
            self.graphs = replace(self.graphs, **dict(zip(("src", "dst"), graphs[0].cpu().edges(), strict=True)))
        self.data: dict[str, dict[str, Any]] = {"node": self.graphs.ndata, "edge": self.graphs.edata, "graph": labels}
        self.headers = {kind: Header(f"{name}, {kind} data", list(data)) for kind, data in self.data.items()}

    def add(self, level: Level, name: str, cells: list[str]) -> None:
        self.data[level] = self.data[level] | {name: cells}
        self.headers[level] = self.headers[level]._replace(names=list(self.data[level]))

    def read(self, level: Level, names: Sequence[str], features: Features, decimal: Decimal) -> Contents:
        counts = {"node": int(self.graphs.node_counts.sum()), "edge": len(self.graphs.src), "graph": len(self.graphs)}

        def columns(kind: str, names: Sequence[str]) -> Columns:
            found = {name: [*self.data[kind].values()][self.headers[kind].find(name)] for name in names}
            arrays = {name: cells.numpy() if isinstance(cells, Tensor) else cells for name, cells in found.items()}
            for name in (name for name, array in arrays.items() if np.shape(array)[:1] != (counts[kind],)):
                raise ZooError(f"{self.name}: '{name}' must have a row for each of the {counts[kind]} {kind}s")
            return Columns(f"{self.name}, {kind}", range(counts[kind]), {"": (), **arrays}, {})

        ndata, edata = (
            {
                name: values
                for name, values in self.data[kind].items()
                if isinstance(values, Tensor) and (kind != level or name not in names)
            }
            | join_features(columns(kind, features[kind]), features[kind], decimal)
            for kind in ("node", "edge")
        )
        return Contents(replace(self.graphs, ndata=ndata, edata=edata), columns(level, names))

    def rows(self, level: Level) -> tuple[list[str], list[Row]]:
        if level == "graph":
            return ["graph"], [Row(0, [str(graph)]) for graph in range(len(self.graphs))]
        sizes = enumerate(self.graphs.node_counts.tolist())
        return ["graph", "node"], [Row(0, [str(graph), str(node)]) for graph, size in sizes for node in range(size)]


def join_features(columns: Columns, names: Sequence[str], decimal: Decimal) -> dict[str, Tensor]:
    """Text is read in float64, so that a large offset costs no digits before the scaling."""
    matrices = [read_matrix(columns, name, decimal) for name in names]
    for name, matrix in zip(names, matrices, strict=True):
        for row in np.flatnonzero(~np.isfinite(matrix).all(1)) if isinstance(columns.cells[name], list) else ():
            expected = f"{matrix.shape[1]} numbers" if matrix.shape[1] > 1 else "a number"
            hint = "" if row or name == "feat" else ". data.node_features and data.edge_features choose the columns."
            raise ZooError(
                f"{columns.place(row)}: '{name}' must hold {expected}, not '{columns.cells[name][row][:60]}'{hint}"
            )
    return {"feat": torch.from_numpy(np.hstack(matrices) if len(names) > 1 else matrices[0])} if names else {}


def graph_faults(graphs: GraphStore, level: Level, name: str) -> dict[int, str]:
    """Why each of some graphs cannot be used. Where the rows are nodes, that is an error."""
    faults = {
        at: why for at, size in enumerate(graphs.node_counts.tolist()) if level == "graph" and (why := size_fault(size))
    }
    for kind, data, counts in (("edge", graphs.edata, graphs.edge_counts), ("node", graphs.ndata, graphs.node_counts)):
        if "feat" in data and not data["feat"].sum().isfinite():
            ends, bad = counts.cumsum(0), data["feat"].isfinite().logical_not().nonzero()[:, 0].unique()
            for graph, row in zip(torch.searchsorted(ends, bad, right=True).tolist(), bad.tolist(), strict=True):
                faults[graph] = f"the features of {kind} {row - ends[graph] + counts[graph]} are NaN or infinite"
    for graph in faults if level == "node" else ():
        raise ZooError(f"{name}, graph {graph}: {faults[graph]}")
    return faults
