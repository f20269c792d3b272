"""Read a folder in the format of ``dgl.data.CSVDataset``.

DGL's own reader scans the whole node and edge tables once for each graph, and writes a cache into the user's folder
that outlives edits to it. This one takes time in proportion to the files, and writes nothing.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pydantic
import torch
import yaml
from dgl.data.csv_dataset_base import MetaYaml
from torch import Tensor

from zoo.data.files import reading
from zoo.data.numbers import DECIMAL_OPTION, Decimal, Mark, read_numbers, to_number
from zoo.data.store import GraphStore
from zoo.data.table import DELIMITERS, Columns, Table
from zoo.errors import ZooError

_SUMMARY = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Contents:
    graphs: GraphStore
    """In the order of the graph table. Nodes and edges keep their order within each graph."""
    node_rows: Columns
    node_order: np.ndarray
    """For each node of ``graphs``, its row in ``node_rows``."""


class CSVFolder:
    """The tables that a folder's ``meta.yaml`` names, for one graph or many, with one type of node and of edge."""

    def __init__(self, path: Path) -> None:
        self.meta_path = path if path.suffix in (".yaml", ".yml") else path / "meta.yaml"
        with reading(self.meta_path) as file:
            try:
                meta = MetaYaml.model_validate(yaml.safe_load(file))
            except yaml.YAMLError as error:
                raise ZooError(f"{self.meta_path}: {error}") from error
            except pydantic.ValidationError as error:
                faults = (
                    f"{'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']}" for fault in error.errors()
                )
                raise ZooError(f"{self.meta_path}: {'; '.join(faults)}") from error
        if len(meta.node_data) != 1 or len(meta.edge_data) != 1:
            raise ZooError(f"{self.meta_path}: the zoo's models take one node table and one edge table")
        self._node, self._edge, self._graph = meta.node_data[0], meta.edge_data[0], meta.graph_data

        def table(name: str, *required: str) -> Table:
            return Table(self.meta_path.parent / name, required, (meta.separator or "")[:1] + DELIMITERS)

        self.nodes = table(self._node.file_name, self._node.node_id_field)
        self.edges = table(self._edge.file_name, self._edge.src_id_field, self._edge.dst_id_field)
        self.graphs = table(self._graph.file_name, self._graph.graph_id_field) if self._graph else None
        self.node_ids = [name for name in (self._node.graph_id_field, self._node.node_id_field) if name in self.nodes]
        edge_ids = self._edge.graph_id_field, self._edge.src_id_field, self._edge.dst_id_field
        self.edge_ids = [name for name in edge_ids if name in self.edges]

    @property
    def files(self) -> list[Path]:
        return [self.meta_path, *(table.path for table in (self.nodes, self.edges, self.graphs) if table)]

    def feature_names(self, but: Collection[str] = ()) -> tuple[list[str], list[str]]:
        """The node and the edge columns to learn from: ``feat``, or else all but ids, labels, masks and ``but``."""

        def names(table: Table, ids: list[str]) -> list[str]:
            if "feat" in table:
                return ["feat"]
            taken = {table.index(name) for name in (*ids, *but, "label") if name in table}
            others = (name for index, name in enumerate(table.header) if index not in taken)
            return [name for name in others if name and not re.search("^unnamed|mask$", name, re.IGNORECASE)]

        return names(self.nodes, self.node_ids), names(self.edges, self.edge_ids)

    def read(
        self,
        node_features: Sequence[str],
        edge_features: Sequence[str],
        *,
        node_columns: Sequence[str] = (),
        decimal: Decimal = None,
    ) -> Contents:
        """Join the feature columns into ``feat``. ``node_columns`` come back as text."""
        nodes = _complete(self.nodes.columns([*self.node_ids, *node_features, *node_columns]))
        edges = _complete(self.edges.columns([*self.edge_ids, *edge_features]))
        if not nodes.lines:
            raise ZooError(f"{self.nodes.path}: there are no nodes")
        last = nodes.cells[self._node.node_id_field][-1]
        if _SUMMARY.fullmatch(last) and not any(last in edges.cells[name] for name in self.edge_ids):
            raise ZooError(
                f"{nodes.place(-1)}: '{last}' has no edges and looks like a summary row. Delete or rename it."
            )
        node_graph, edge_graph = _ids(nodes, self._node.graph_id_field), _ids(edges, self._edge.graph_id_field)
        known = node_graph.unique()
        if self.graphs:
            graph_rows = _complete(self.graphs.columns([self._graph.graph_id_field]))
            known = _unique(_ids(graph_rows, self._graph.graph_id_field), graph_rows, "graph")
        for rows, name in ((nodes, self._node.graph_id_field), (edges, self._edge.graph_id_field)):
            if len(known) > 1 and rows.lines and name not in rows.cells:
                raise ZooError(f"{rows.table.path}: there are {len(known)} graphs, and no column '{name}' to say which")
        node_graph, edge_graph = (
            _look_up(known, node_graph, nodes, "graph"),
            _look_up(known, edge_graph, edges, "graph"),
        )

        def pairs(graph: np.ndarray, columns: Columns, name: str) -> pd.Index:
            return pd.MultiIndex.from_arrays([graph, _ids(columns, name)])

        node_keys = _unique(pairs(node_graph, nodes, self._node.node_id_field), nodes, "node")
        node_order, edge_order = np.argsort(node_graph, kind="stable"), np.argsort(edge_graph, kind="stable")
        node_counts, edge_counts = (np.bincount(graph, minlength=len(known)) for graph in (node_graph, edge_graph))
        within_graph = np.argsort(node_order) - (node_counts.cumsum() - node_counts)[node_graph]
        src, dst = (
            torch.from_numpy(
                within_graph[_look_up(node_keys, pairs(edge_graph, edges, name), edges, "node")][edge_order]
            )
            for name in (self._edge.src_id_field, self._edge.dst_id_field)
        )
        ndata = _features(nodes, node_features, decimal, node_order)
        edata = _features(edges, edge_features, decimal, edge_order)
        graphs = GraphStore(torch.from_numpy(node_counts), torch.from_numpy(edge_counts), src, dst, ndata, edata)
        return Contents(graphs, nodes, node_order)


def feature_width(data: dict[str, Tensor]) -> int:
    return data["feat"].shape[1] if data else 0


def _complete(columns: Columns) -> Columns:
    """A graph with a node or an edge missing would be another graph, so no row is left out."""
    for row, fault in columns.faults.items():
        raise ZooError(f"{columns.place(row)}: {fault}")
    return columns


def _ids(columns: Columns, name: str) -> pd.Index:
    """Ids are text, but 7 and 7.0 are the same. Tables of one graph need no column for its id."""
    cells = columns.cells.get(name, ["0"] * len(columns.lines))
    if "" in cells:
        raise ZooError(f"{columns.place(cells.index(''))}: '{name}' is empty")
    return pd.Index([cell.removesuffix(".0") for cell in cells], dtype=object)


def _name(key: object) -> object:
    return key[1] if isinstance(key, tuple) else key


def _unique(keys: pd.Index, columns: Columns, kind: str) -> pd.Index:
    for row in np.flatnonzero(keys.duplicated()):
        raise ZooError(f"{columns.place(row)}: the {kind} '{_name(keys[row])}' is listed twice")
    return keys


def _look_up(known: pd.Index, keys: pd.Index, columns: Columns, kind: str) -> np.ndarray:
    positions = known.get_indexer(keys)
    for row in np.flatnonzero(positions < 0):
        raise ZooError(f"{columns.place(row)}: the {kind} '{_name(keys[row])}' is not in the {kind} table")
    return positions


def _features(columns: Columns, names: Sequence[str], decimal: Decimal, order: np.ndarray) -> dict[str, Tensor]:
    if not names or not columns.lines:
        return {}
    feat = np.concatenate([_matrix(columns, name, decimal) for name in names], axis=1, dtype=np.float32)
    return {"feat": torch.from_numpy(feat[order])}


def _matrix(columns: Columns, name: str, decimal: Decimal) -> np.ndarray:
    """A cell holds one number, or a list of them such as ``0.5, 1`` or ``[0.5, 1]``."""
    cells = columns.cells[name]
    listed = _holds_lists(columns, name, decimal)
    width = cells[0].count(",") + 1 if listed else 1
    if listed:
        bare = [cell.strip("[]() ") or "nan" for cell in cells]
        try:
            matrix = np.loadtxt(bare, np.float32, delimiter=",", ndmin=2, comments=None)
        except ValueError:  # go row by row, to name the line
            matrix = np.array([_vector(cell, width) for cell in bare])
    else:
        matrix = read_numbers(columns, name, decimal)[:, None]
    for row in np.flatnonzero(~np.isfinite(matrix).all(1)):
        expected = f"{width} numbers, as on line {columns.lines[0]}" if width > 1 else "a number"
        hint = "" if row or name == "feat" else ". data.node_features and data.edge_features choose the columns."
        raise ZooError(f"{columns.place(row)}: '{name}' must hold {expected}, not '{cells[row][:60]}'{hint}")
    return matrix


def _holds_lists(columns: Columns, name: str, decimal: Decimal) -> bool:
    """In this format a comma separates the items of a list. Spreadsheets also put commas inside numbers."""
    cells = columns.cells[name]
    row = next((row for row, cell in enumerate(cells) if "," in cell or "[" in cell), None)
    if row is None:
        return False
    marks = [mark for mark in get_args(Mark) if all(math.isfinite(to_number(cell, mark)) for cell in cells)]
    if not marks:
        return True
    if len({cell.count(",") for cell in cells}) > 1 or decimal in marks:
        return False
    as_dgl_writes = name == "feat" and columns.table.delimiter == "," and not re.search(r",0\d", " ".join(cells))
    if decimal or (marks == ["comma"] and as_dgl_writes):
        return True
    raise ZooError(
        f"{columns.place(row)}: '{cells[row]}' in '{name}' may be one number or a list. Put lists in square brackets; "
        f"for numbers, say that the decimal mark is a {' or '.join(marks)}, {DECIMAL_OPTION}."
    )


def _vector(cell: str, width: int) -> np.ndarray:
    numbers = pd.to_numeric(cell.split(","), errors="coerce")
    return numbers if len(numbers) == width else np.full(width, np.nan)
