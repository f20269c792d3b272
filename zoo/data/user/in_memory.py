"""Graphs that are given in Python, or by a ``DGLDataset``."""

from dataclasses import dataclass
from typing import Any

import dgl
import numpy as np
import torch

from zoo.data.dataset import PARTS
from zoo.data.user.graphs import GraphCSV
from zoo.data.user.sources import DGLGraphs
from zoo.errors import ZooError


@dataclass(eq=False, kw_only=True)
class InMemory(GraphCSV):
    """What ``zoo.train(data=...)`` is given, or a ``DGLDataset`` that a recipe names.

    The data is a sequence of ``(graph, label)``; one graph or a sequence of graphs with ``label`` in ``ndata``; or a
    tuple of three such sequences, which are the splits. The arguments are those of :class:`zoo.GraphCSV`.

    Args:
        path: What the results call the data. By default it is the name of its class.
    """

    path: str = ""

    def hold(self, data: Any) -> None:
        if data is None:
            raise ZooError(
                "This recipe's graphs were given in Python. Pass them as data= to zoo.train or zoo.evaluate."
            )
        is_split = isinstance(data, tuple) and len(data) == len(PARTS) and not any(map(_is_item, data))
        parts = [[part] if isinstance(part, dgl.DGLGraph) else part for part in (data if is_split else [data])]
        try:
            items = [part[at] for part in parts for at in range(len(part))]
        except (TypeError, KeyError) as error:
            raise ZooError(
                f"data must be a graph or a sequence of (graph, label), got {type(data).__name__}"
            ) from error
        for item in (item for item in items if not _is_item(item) or type(item) is not type(items[0])):
            raise ZooError(f"each item of data must be (graph, label), or each a graph, got {item!r:.200}")
        on_nodes, named = bool(items) and isinstance(items[0], dgl.DGLGraph), getattr(parts[0], "name", None)
        self.path = self.path or type(parts[0]).__name__ + f"({named})" * isinstance(named, str)
        self.level = "node" if on_nodes else "graph"  # type: ignore[misc]
        labels = {} if on_nodes else _columns([label for _, label in items])
        self.source = DGLGraphs(items if on_nodes else [graph for graph, _ in items], labels, self.path)
        if is_split:
            rows = self.source.graphs.node_counts.numpy() if on_nodes else 1
            self.source.add(self.level, "split", np.repeat(PARTS, [*map(len, parts)]).repeat(rows).tolist())
            self.split = "split" if self.split == "auto" else self.split
        if self.task == "auto" and isinstance(classes := getattr(parts[0], "num_classes", 0), int) and classes > 2:
            self.task = "classification"

    def open(self) -> DGLGraphs:
        return self.source

    def name(self) -> str:
        return self.path


def _is_item(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and not isinstance(item[1], dgl.DGLGraph)
    return isinstance(item[0] if is_pair else item, dgl.DGLGraph)


def _columns(labels: list[Any]) -> dict[str, Any]:
    """A label is a number, a name, None, a vector, or a mapping of these."""
    if labels and isinstance(labels[0], dict):
        return {name: _columns([label[name] for label in labels])["label"] for name in labels[0]}
    if any(isinstance(label, str) for label in labels):
        return {"label": ["" if label is None else str(label) for label in labels]}
    rows = [
        torch.as_tensor(np.nan if label is None else label, dtype=torch.float64).flatten().cpu() for label in labels
    ]
    if len(sizes := {len(row) for row in rows}) > 1:
        raise ZooError(f"each graph's label must have one size, got {sorted(sizes)[:5]}. Labels of nodes go in ndata.")
    return {"label": torch.stack(rows).detach()} if rows else {}
