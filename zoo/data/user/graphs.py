"""A user's own graphs, with labels for whole graphs or for nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from zoo.cache import cached_tensors, from_json, to_json
from zoo.data.io.tables import Columns, loose
from zoo.data.store import GraphStore
from zoo.data.user.base import Sheet, UserDataset
from zoo.data.user.csv_folder import CSVFolder, open_graphs
from zoo.data.user.sources import Contents, Features, Source, graph_faults
from zoo.data.user.splitting import SPLIT_COLUMN
from zoo.errors import ZooError

MAX_CATEGORIES = 100_000


@dataclass(eq=False, kw_only=True)
class UserGraphs(UserDataset):
    node_features: list[str] | None = None
    categorical: bool = False

    def open(self) -> Source:
        if not (source := open_graphs(self.file)):
            raise ZooError(f"{self.file}: expected a folder with a meta.yaml, or a .bin file from dgl.save_graphs")
        return source

    @cached_property
    def contents(self) -> tuple[Contents, Features]:
        source = self.open()
        if not (header := source.headers.get(self.level)):
            raise ZooError(f"{source.files[0]}: labels for whole graphs need a graph_data table")
        if self.wanted == ["label"] and not header.has("label"):  # DGL's own examples also use these
            self.wanted = [next(filter(header.has, ("labels", "glabel")), "label")]
        names, self.sources = self.label_columns(header), source.files
        texts = [name for name in header.texts if name in names or SPLIT_COLUMN.fullmatch(loose(name))]
        chosen = {"node": self.node_features, "edge": vars(self).get("edge_features", [])}
        if self.like and self.keeps_labels:
            chosen = {
                kind: self.like.inputs.get(f"{kind}_features") if own is None else own for kind, own in chosen.items()
            }
        features = {
            kind: source.default_features(kind, [*self.wanted, self.split, *texts]) if own is None else own
            for kind, own in chosen.items()
        }
        if self.level == "node" and {*map(header.find, self.wanted)} & {*map(header.find, features["node"])}:
            raise ZooError(f"data.node_features holds the target '{self.wanted[0]}', which would give the answers away")
        if not isinstance(source, CSVFolder):
            return source.read(self.level, names, features, self.decimal), features

        def pack() -> dict[str, Tensor]:
            graphs, columns = source.read(self.level, names, features, self.decimal)
            return graphs.tensors() | {"columns": to_json(columns[1:])}

        stored = cached_tensors("graphs", [*source.files, self.level, names, features, self.decimal], pack)
        columns = Columns(header.source, *from_json(stored["columns"]))
        return Contents(GraphStore.from_tensors(stored), columns), features

    @cached_property
    def sheet(self) -> Sheet:
        (graphs, columns), features = self.contents
        inputs = {f"{kind}_features": names for kind, names in features.items()}
        facts: dict[str, Any] = {"name": self.name(), "inputs": inputs}
        for kind, data in (("node", graphs.ndata), ("edge", graphs.edata)):
            facts[f"{kind}_features"] = data["feat"].shape[1] if features[kind] and "feat" in data else 0
            if self.categorical and facts[f"{kind}_features"]:
                if (data["feat"] % 1 != 0).any() or not 0 <= data["feat"].min() <= data["feat"].max() < MAX_CATEGORIES:
                    raise ZooError(f"data.categorical needs {kind} features from 0 to {MAX_CATEGORIES - 1}, all whole")
                data["feat"] = data["feat"].long()
                facts[f"{kind}_features"] = (data["feat"].amax(0) + 1).tolist()
        if self.level == "node" and not facts["node_features"]:
            raise ZooError(f"{columns.source}: no column of features. Add 'feat', or a column for each number.")
        if (
            self.version > 1 and not self.categorical and facts["node_features"] >= 100
        ):  # a bag of words has no column that every row needs
            facts["dropout"] = 0.8 * bool(graphs.ndata["feat"].count_nonzero(0).max() < 0.9 * len(graphs.ndata["feat"]))
        faults = graph_faults(graphs, self.level, str(self.path))
        copies = np.arange(len(columns.lines))
        if self.level == "node" and self.version > 1 and len(graphs) >= 10:  # then whole graphs are held out
            copies = np.arange(len(graphs)).repeat(graphs.node_counts.numpy())
        elif self.level == "graph" and self.version > 1 and (same := graphs.copies()).max(initial=0) >= 20:
            copies = same  # with fewer kinds of graph than that, holding some out would leave nothing to learn from
        return Sheet(columns, next(iter(columns.cells.values())), faults, copies, facts)

    def name(self) -> str:
        place = self.file.resolve()
        name = place.stem if self.level == "node" else (place.parent if place.name == "meta.yaml" else place).name
        return f"{type(self).__name__}({name})"

    def graphs(self, rows: list[np.ndarray]) -> tuple[list[GraphStore], dict[str, Any], list[str]]:
        (graphs, _), features = self.contents
        notes = [f"{kind.capitalize()} features: {', '.join(names) or 'none'}." for kind, names in features.items()]
        return [graphs] if self.level == "node" else [*map(graphs.select, rows)], {}, [*notes, graphs.describe_edges()]


@dataclass(eq=False, kw_only=True)
class GraphCSV(UserGraphs):
    """Your own graphs, with a label for each: a ``dgl.data.CSVDataset`` folder, or a file from ``dgl.save_graphs``.

    Edges are directed as listed. The other arguments are those of :class:`zoo.MoleculeCSV`.

    Args:
        path: The folder that holds ``meta.yaml``, or a ``.bin`` file.
        targets: The label columns of the graph table, or keys of the file's labels.
        node_features: The node columns to learn from. By default ``feat``, or without it all but ids, labels and masks.
        edge_features: The same for edges.
        categorical: The features are numbers of categories, such as atom types, and not amounts.
    """

    targets: str | list[str] = "label"
    edge_features: list[str] | None = None


@dataclass(eq=False, kw_only=True)
class CustomGraph(UserGraphs):
    """Your own graph, with labels on some nodes: a ``dgl.data.CSVDataset`` folder, or a file from ``dgl.save_graphs``.

    A node without a label stays in the graph, and can be predicted. Edge features are not read, and ``limit`` has no
    effect. The other arguments are those of :class:`zoo.GraphCSV`.

    Args:
        target: The node column, or ``ndata`` key, with the labels.
    """

    target: str | list[str] = "label"
    fractions: Sequence[float] = (0.6, 0.2, 0.2)

    level = "node"
