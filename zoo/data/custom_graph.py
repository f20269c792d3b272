"""A user's own graph, with labels on some of its nodes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.cache import cached_tensors
from zoo.data.csv_folder import CSVFolder
from zoo.data.dataset import DataInfo, Splits
from zoo.data.feature_scaling import fit_scaling, scale_features
from zoo.data.formats import load_dgl_graphs
from zoo.data.labels import Labels, Task, read_labels
from zoo.data.node_splits import describe_edges, from_masks, one_graph, split_nodes
from zoo.data.numbers import MISSING, Decimal
from zoo.data.own_graphs import OwnGraphs
from zoo.data.store import GraphStore
from zoo.data.table import Columns
from zoo.errors import ZooError

_MASKS = ("train_mask", "val_mask", "valid_mask", "test_mask")
_TRUTH = dict.fromkeys(["true", "1", "1.0", "yes"], True) | dict.fromkeys(["false", "0", "0.0", "no", ""], False)
_WHOLE_NUMBER = re.compile(r"(-1|\d+)([.,]0*)?")


class _Nodes(NamedTuple):
    graph: GraphStore
    labels: Labels
    parts: np.ndarray
    """The user's own split, or an empty array."""
    inputs: dict[str, Any]


class CustomGraph(OwnGraphs):
    """Your own graph, with labels on some nodes: a ``dgl.data.CSVDataset`` folder, or a file from ``dgl.save_graphs``.

    A node whose label is empty, NaN or the class -1 is unlabelled: it stays in the graph, and can be predicted.
    Features are scaled column by column. Edge features are not read.

    Args:
        path: The folder that holds ``meta.yaml``, or a ``.bin`` file.
        target: The node column, or ``ndata`` key, with the labels.
        node_features: The node columns to learn from. By default ``feat``, or without it all but ids, labels and masks.
        split: ``random``; ``auto``, which follows ``train_mask``, ``val_mask`` and ``test_mask`` if there are any; or
            the name of a node column that says train, valid or test.
        fractions: The shares of a random split, which keeps each class's share.
        task: With ``auto``, names and whole numbers are classes, and other numbers are values to fit.
        decimal: The decimal mark, where the table does not show it.
        limit: Has no effect on a single graph.
    """

    def __init__(
        self,
        path: str,
        *,
        target: str = "label",
        node_features: list[str] | None = None,
        split: str = "auto",
        fractions: Sequence[float] = (0.6, 0.2, 0.2),
        task: Task = "auto",
        decimal: Decimal = None,
        limit: int | None = None,
    ) -> None:
        super().__init__(path, target, split, fractions, task, decimal, limit)
        self.target, self.node_features = target, node_features

    def describe(self) -> DataInfo:
        return self._contents[0]

    def load(self, seed: int) -> Splits:
        info, (graph, labels, parts, _), notes = self._contents
        if not len(parts):
            rows, parts = np.flatnonzero(~np.isnan(labels.values[:, 0])), np.full(len(labels.values), -1)
            for part, own in enumerate(self.random_parts(rows, rows, labels, seed)):
                parts[own] = part
        splits = split_nodes(info, graph, labels.tensor(np.arange(len(parts))), parts, notes)
        return replace(splits, info=labels.scaled(info, np.flatnonzero(parts == 0)))

    @cached_property
    def _contents(self) -> tuple[DataInfo, _Nodes, list[str]]:
        if not self.path.exists():
            raise ZooError(f"{self.path}: no such file or folder")
        saved = self.path.name.endswith((".bin", ".bin.gz"))
        if not (saved or self.path.is_dir() or self.path.suffix in (".yaml", ".yml")):
            raise ZooError(f"{self.path}: expected a folder with a meta.yaml, or a .bin file from dgl.save_graphs")
        nodes = self._read_saved() if saved else self._read_cached(CSVFolder(self.path))
        inputs = nodes.inputs | fit_scaling(nodes.graph.ndata["feat"])
        name, width = f"CustomGraph({self.path.resolve().stem})", len(inputs["feature_scale"])
        info = nodes.labels.info(name=name, node_features=width, edge_features=0, level="node", inputs=inputs)
        notes = [
            describe_edges(nodes.graph),
            f"Node features: {', '.join(nodes.inputs.get('node_features', ['feat']))}. Edge features are not read.",
            f"{nodes.labels.note} {np.isnan(nodes.labels.values).sum():,} nodes have no label.",
            "The split is " + ("the one in the data." if len(nodes.parts) else "random."),
        ]
        return info, nodes._replace(graph=scale_features(nodes.graph, info)), notes

    def _read_cached(self, folder: CSVFolder) -> _Nodes:
        def pack() -> dict[str, Tensor]:
            graph, labels, parts, inputs = self._read_folder(folder)
            facts = json.dumps([asdict(replace(labels, values=np.empty(0))) | {"values": None}, inputs])
            arrays = {"values": labels.values, "parts": parts, "facts": np.frombuffer(facts.encode(), np.uint8)}
            return graph.tensors() | {name: torch.tensor(array) for name, array in arrays.items()}

        settings = self.target, self.node_features, self.split, self.task, self.decimal
        stored = cached_tensors("CustomGraph", [*folder.files, settings], pack)
        labels, inputs = json.loads(stored["facts"].numpy().tobytes())
        labels["values"] = stored["values"].numpy()
        return _Nodes(GraphStore.from_tensors(stored), Labels(**labels), stored["parts"].numpy(), inputs)

    def _read_folder(self, folder: CSVFolder) -> _Nodes:
        listed = [] if self.split in ("auto", "random") else [self.split]
        masks = [name for name in _MASKS if name in folder.nodes and self.split == "auto"]
        features = self.node_features or folder.feature_names(but=[self.target, *listed])[0]
        if not features:
            raise ZooError(f"{folder.nodes.path}: no column of features. Add 'feat', or a column for each number.")
        if folder.nodes.index(self.target) in map(folder.nodes.index, features):
            raise ZooError(f"data.node_features holds the target '{self.target}', which would give the answers away")
        contents = folder.read(features, [], node_columns=[self.target, *listed, *masks], decimal=self.decimal)
        columns, order = contents.node_rows, contents.node_order
        labels = self._labels(columns)
        parts = self._by_masks({name: _flags(columns, name) for name in masks})
        if listed:
            parts = np.full(len(order), -1)
            named = np.flatnonzero(
                ~np.isnan(labels.values[:, 0]) & np.array(columns.cells[self.split], object).astype(bool)
            )
            for part, own in enumerate(self.listed_parts(named, columns)):
                parts[own] = part
        labels = replace(labels, values=labels.values[order])
        return _Nodes(contents.graphs, labels, parts[order] if len(parts) else parts, {"node_features": features})

    def _labels(self, columns: Columns) -> Labels:
        cells, task = [cell.replace("\N{MINUS SIGN}", "-") for cell in columns.cells[self.target]], self.task
        spellings = {cell for cell in set(cells) if cell.casefold() not in MISSING}
        if task != "regression" and all(map(_WHOLE_NUMBER.fullmatch, spellings)):
            task = "classification"
            if _marks_unlabelled({int(re.split("[.,]", cell)[0]) for cell in spellings}):
                cells = ["" if cell.startswith("-1") else cell for cell in cells]
        labels = read_labels(columns._replace(cells={self.target: cells}), self.targets, task, self.decimal)
        for row, fault in labels.faults.items():
            raise ZooError(f"{columns.place(row)}: {fault}. For a node without a label, leave the cell empty.")
        return labels

    def _read_saved(self) -> _Nodes:
        graphs = load_dgl_graphs(self.path)[0]
        if len(graphs) != 1 or not graphs[0].is_homogeneous:
            raise ZooError(f"{self.path}: expected one homogeneous graph, got {len(graphs)} graphs: {graphs[:1]}")
        if self.node_features or self.split not in ("auto", "random"):
            raise ZooError(f"{self.path}: a saved graph has no columns for data.node_features or data.split to name")
        g = graphs[0]
        for key in ("feat", self.target):
            if key not in g.ndata:
                raise ZooError(f"{self.path}: ndata has no '{key}'. It has: {', '.join(g.ndata) or 'nothing'}")
        feat = g.ndata["feat"].reshape(g.num_nodes(), -1).float()
        for node in np.flatnonzero(~feat.isfinite().all(1)):
            raise ZooError(f"{self.path}: the features of node {node} are not finite")
        masks = {name: self._column(g, name) != 0 for name in _MASKS if name in g.ndata and self.split == "auto"}
        src, dst = g.edges()
        return _Nodes(
            one_graph(src, dst, feat), self._numeric_labels(self._column(g, self.target)), self._by_masks(masks), {}
        )

    def _column(self, g: Any, key: str) -> np.ndarray:
        if g.ndata[key].numel() != g.num_nodes():
            raise ZooError(f"{self.path}: '{key}' must have one value a node, got shape {tuple(g.ndata[key].shape)}")
        return g.ndata[key].double().flatten().numpy()

    def _numeric_labels(self, values: np.ndarray) -> Labels:
        levels = np.unique(values[~np.isnan(values)])
        if self.task == "regression" or (self.task == "auto" and ((levels % 1 != 0) | (levels < -1)).any()):
            return Labels(self.targets, values[:, None], None, {}, f"The task is regression on {self.target}.")
        if _marks_unlabelled(set(levels)):
            levels = levels[levels != -1]
        if not 2 <= len(levels) <= max(3, np.isin(values, levels).sum() // 2):
            raise ZooError(
                f"{self.path}: '{self.target}' has {len(levels)} different values, which cannot be learnt as classes. "
                "To fit them as numbers, set data.task=regression."
            )
        indices = np.where(np.isin(values, levels), np.searchsorted(levels, values), np.nan)
        note = f"The task is classification of {self.target} into {len(levels)} classes."
        return Labels(self.targets, indices[:, None], [f"{level:.15g}" for level in levels], {}, note)

    def _by_masks(self, masks: dict[str, np.ndarray]) -> np.ndarray:
        if not masks:
            return np.empty(0, np.int8)
        if len(masks) != 3 or not {"train_mask", "test_mask"} <= masks.keys():
            raise ZooError(
                f"{self.path}: a split needs train_mask, val_mask and test_mask, not just {', '.join(masks)}. "
                "Add the rest, or set data.split=random."
            )
        for row in np.flatnonzero(np.sum(list(masks.values()), 0) > 1):
            both = " and ".join(name for name, mask in masks.items() if mask[row])
            raise ZooError(f"{self.path}: node {row + 1} of those listed is in {both}. A node can be in one only.")
        return from_masks(*masks.values())


def _marks_unlabelled(levels: set[int]) -> bool:
    """-1 is the usual mark of a missing class, except where the two classes are -1 and 1."""
    return min(levels, default=0) == -1 and levels != {-1, 1}


def _flags(columns: Columns, name: str) -> np.ndarray:
    flags = [_TRUTH.get(cell.casefold()) for cell in columns.cells[name]]
    if None in flags:
        row = flags.index(None)
        raise ZooError(f"{columns.place(row)}: '{name}' must be True or False, not '{columns.cells[name][row]}'")
    return np.array(flags)
