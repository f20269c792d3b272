"""Read a folder in the format of ``dgl.data.CSVDataset``.

DGL's own reader scans the whole node and edge tables once for each graph, and writes a cache into the user's folder
that outlives edits to it. This one takes time in proportion to the files, and writes nothing.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pydantic
import torch
import yaml
from dgl.data.csv_dataset_base import MetaYaml

from zoo.data.dataset import Level
from zoo.data.io.files import format_of, load_dgl_graphs, reading
from zoo.data.io.numbers import Decimal, read_numbers
from zoo.data.io.tables import DELIMITERS, Columns, Row, Table
from zoo.data.store import GraphStore
from zoo.data.user.sources import Contents, DGLGraphs, Features, Source, join_features
from zoo.errors import ZooError

_SUMMARY = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)


def open_graphs(path: Path) -> Source | None:
    """Open a folder, its ``meta.yaml`` or a file from ``dgl.save_graphs``. Any other file gives None."""
    if not path.exists():
        raise ZooError(f"{path}: no such file or folder")
    if format_of(path) in (".bin", ".dgl") and not path.is_dir():
        (source := DGLGraphs(*load_dgl_graphs(path), str(path))).files.append(path)
        return source
    return CSVFolder(path) if path.is_dir() or format_of(path) in (".yaml", ".yml") else None


class CSVFolder(Source):
    """The tables that a folder's ``meta.yaml`` names, for one graph or many, with one type of node and of edge."""

    def __init__(self, path: Path) -> None:
        path = path / "meta.yaml" if path.is_dir() else path
        with reading(path) as file:
            try:
                meta = MetaYaml.model_validate(yaml.safe_load(file))
            except yaml.YAMLError as error:
                raise ZooError(f"{path}: {error}") from error
            except pydantic.ValidationError as error:
                faults = (f"{'.'.join(map(str, each['loc'])) or 'the file'}: {each['msg']}" for each in error.errors())
                raise ZooError(f"{path}: {'; '.join(faults)}") from error
        if len(meta.node_data) != 1 or len(meta.edge_data) != 1:
            raise ZooError(f"{path}: the zoo's models take one node table and one edge table")
        node, edge, self.separator = meta.node_data[0], meta.edge_data[0], (meta.separator or "")[:1]
        self.entries = {"node": node, "edge": edge} | ({"graph": meta.graph_data} if meta.graph_data else {})
        self.files = [path, *(path.parent / entry.file_name for entry in self.entries.values())]
        self.ids = {"node": [node.node_id_field], "edge": [edge.src_id_field, edge.dst_id_field], "graph": []}
        self.headers = {kind: self._table(kind).header for kind in self.entries}
        for kind, entry in self.entries.items():
            self.ids[kind] += [entry.graph_id_field] * self.headers[kind].has(entry.graph_id_field)

    def default_features(self, kind: str, but: Collection[str]) -> list[str]:
        """``feat``, or else all columns but ids, labels, masks and ``but``."""
        header = self.headers[kind]
        taken = {header.find(name) for name in (*self.ids[kind], *but, "label") if header.has(name)}
        others = (name for index, name in enumerate(header.names) if index not in taken)
        return super().default_features(kind, but) or [
            name for name in others if not re.search("(?i)^$|^unnamed|masks?[_ ]?\\d*$", name)
        ]

    def rows(self, level: Level) -> tuple[list[str], list[Row]]:
        return self.headers[level].names, list(self._table(level).rows())

    def read(self, level: Level, names: Sequence[str], features: Features, decimal: Decimal) -> Contents:
        more: Features = features | {"graph": []} | {level: [*features.get(level, ()), *names]}
        weighted = ["weight"] * self.headers["edge"].has("weight")
        tables = {
            kind: self._table(kind).columns([*self.ids[kind], *more[kind], *weighted * (kind == "edge")])
            for kind in self.entries
        }
        for rows in tables.values():  # a graph with a node or an edge missing would be another graph
            for row, fault in rows.faults.items():
                raise ZooError(f"{rows.place(row)}: {fault}")
        nodes, edges, (node_id, *_) = tables["node"], tables["edge"], self.ids["node"]
        if not nodes.lines:
            raise ZooError(f"{nodes.source}: there are no nodes")
        last = nodes.cells[node_id][-1]
        if _SUMMARY.fullmatch(last) and not any(last in edges.cells[name] for name in self.ids["edge"]):
            raise ZooError(
                f"{nodes.place(-1)}: '{last}' has no edges and looks like a summary row. Delete or rename it."
            )
        owners = {kind: _ids(rows, self.entries[kind].graph_id_field) for kind, rows in tables.items()}
        known = _unique(owners["graph"], tables["graph"], "graph") if "graph" in tables else owners["node"].unique()
        for kind, rows in tables.items():
            if (name := self.entries[kind].graph_id_field) not in rows.cells and rows.lines:
                if len(known) > 1:
                    raise ZooError(f"{rows.source}: there are {len(known)} graphs, and no column '{name}' to say which")
                owners[kind] = known.repeat(len(rows.lines))
        node_graph, edge_graph = (_look_up(known, owners[kind], tables[kind], "graph") for kind in ("node", "edge"))
        node_keys = _unique(pd.MultiIndex.from_arrays([node_graph, _ids(nodes, node_id)]), nodes, "node")
        node_order, edge_order = np.argsort(node_graph, kind="stable"), np.argsort(edge_graph, kind="stable")
        node_counts, edge_counts = (np.bincount(graph, minlength=len(known)) for graph in (node_graph, edge_graph))
        within_graph = np.argsort(node_order) - (node_counts.cumsum() - node_counts)[node_graph]
        src, dst = (
            within_graph[_look_up(node_keys, pd.MultiIndex.from_arrays([edge_graph, _ids(edges, name)]), edges, "node")]
            for name in self.ids["edge"][:2]
        )
        ndata = {name: feat[node_order] for name, feat in join_features(nodes, features["node"], decimal).items()}
        edata = join_features(edges, features["edge"] if edges.lines else [], decimal)
        with suppress(ZooError):  # if it is a feature, its faults have been named
            edata |= {name: torch.from_numpy(read_numbers(edges, name, decimal)).float() for name in weighted}
        counts = torch.from_numpy(node_counts), torch.from_numpy(edge_counts)
        ends = torch.from_numpy(src[edge_order]), torch.from_numpy(dst[edge_order])
        graphs = GraphStore(*counts, *ends, ndata, {name: values[edge_order] for name, values in edata.items()})
        rows, order = tables[level], (node_order if level == "node" else np.arange(len(known))).tolist()
        cells = {name: [rows.cells[name][row] for row in order] for name in (*self.ids[level][:1], *names)}
        return Contents(graphs, rows._replace(lines=[rows.lines[row] for row in order], cells=cells))

    def _table(self, kind: str) -> Table:
        expected = self.ids[kind] or [self.entries[kind].graph_id_field or ""]
        return Table(self.files[0].parent / self.entries[kind].file_name, expected, self.separator + DELIMITERS)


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
