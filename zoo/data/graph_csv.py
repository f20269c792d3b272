"""A user's own graphs, with a label for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from zoo.cache import cached_tensors
from zoo.data.arrays import size_fault
from zoo.data.csv_folder import CSVFolder, feature_width
from zoo.data.dataset import DataInfo, Splits
from zoo.data.feature_scaling import fit_scaling, scale_features
from zoo.data.labels import Labels, Task, read_labels
from zoo.data.numbers import Decimal
from zoo.data.own_graphs import OwnGraphs
from zoo.data.store import GraphStore
from zoo.data.table import Columns
from zoo.errors import ZooError


class GraphCSV(OwnGraphs):
    """Your own graphs, with labels for whole graphs, from a folder in the format of ``dgl.data.CSVDataset``.

    Edges are directed as listed, and node features are standardised from the training split. The other
    arguments are those of :class:`zoo.MoleculeCSV`.

    Args:
        path: The folder that holds ``meta.yaml``.
        targets: The label columns of the graph table.
        node_features: The node columns to learn from. By default ``feat``, or without it all but ids, labels and masks.
        edge_features: The same for edges.
        split: ``random``, or the name of a column of the graph table that says train, valid or test.
    """

    def __init__(
        self,
        path: str,
        *,
        targets: str | list[str] = "label",
        node_features: list[str] | None = None,
        edge_features: list[str] | None = None,
        split: str = "random",
        fractions: Sequence[float] = (0.8, 0.1, 0.1),
        task: Task = "auto",
        decimal: Decimal = None,
        limit: int | None = None,
    ) -> None:
        super().__init__(path, targets, split, fractions, task, decimal, limit)
        self.node_features, self.edge_features = node_features, edge_features

    def describe(self) -> DataInfo:
        return self._contents[0]

    def load(self, seed: int) -> Splits:
        info, graphs, columns, labels = self._contents
        faults = {row: fault for row, size in enumerate(graphs.node_counts.tolist()) if (fault := size_fault(size))}
        rows, notes = self.usable_rows(columns, labels, faults)
        parts = (
            self.random_parts(rows, rows, labels, seed) if self.split == "random" else self.listed_parts(rows, columns)
        )
        parts = self.sampled(parts)
        notes += [
            f"{kind.capitalize()} features: {', '.join(info.inputs[f'{kind}_features']) or 'none'}."
            for kind in ("node", "edge")
        ]
        notes.append(_describe_edges(graphs))
        stores = [graphs.select(part) for part in parts]
        if info.node_features:
            info = replace(info, inputs=info.inputs | fit_scaling(stores[0].ndata["feat"]))
        return self.assemble(info, labels, parts, [scale_features(store, info) for store in stores], notes)

    @cached_property
    def _contents(self) -> tuple[DataInfo, GraphStore, Columns, Labels]:
        folder = CSVFolder(self.path)
        on_nodes, on_edges = folder.feature_names(but=self.targets)
        on_nodes = on_nodes if self.node_features is None else self.node_features
        on_edges = on_edges if self.edge_features is None else self.edge_features
        if folder.graphs is None:
            raise ZooError(f"{folder.meta_path}: labels for whole graphs need a graph_data table")
        columns = folder.graphs.columns([*self.targets, *self.split_column(folder.graphs, "random")])
        labels = read_labels(columns, self.targets, self.task, self.decimal)

        def read() -> dict[str, Tensor]:
            return folder.read(on_nodes, on_edges, decimal=self.decimal).graphs.tensors()

        key = [*folder.files, on_nodes, on_edges, self.decimal]
        graphs = GraphStore.from_tensors(cached_tensors("GraphCSV", key, read))
        info = labels.info(
            name=f"GraphCSV({folder.meta_path.resolve().parent.name})",
            node_features=feature_width(graphs.ndata),
            edge_features=feature_width(graphs.edata),
            level="graph",
            inputs={"node_features": on_nodes, "edge_features": on_edges},
        )
        return info, graphs, columns, labels


def _describe_edges(graphs: GraphStore) -> str:
    whole = graphs.take(np.arange(len(graphs)))
    src, dst = whole.src.numpy(), whole.dst.numpy()
    forward, backward = np.unique(src * whole.num_nodes + dst), dst * whole.num_nodes + src
    return (
        f"Edges are directed as listed: {len(src) - len(forward):,} repeat another, "
        f"{len(np.setdiff1d(forward, backward)):,} have no reverse and {(src == dst).sum():,} are self-loops."
    )
