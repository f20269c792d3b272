"""Small models and splits for the tests of padding and capture."""

import torch

from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.data.dataset import DataInfo, Split
from zoo.data.store import GraphStore


def small_model(recipe, level="graph", loss="cross_entropy", overrides=()):
    torch.manual_seed(0)
    sizes = ["vars.dim=8", "vars.heads=2", "vars.layers=2", "vars.walk_steps=3", "vars.attention_dropout=0"]
    info = DataInfo("small", [4], 2, 3, level, loss, "accuracy")
    return build_model(load_recipe(recipe, [*sizes, *overrides]), info)


def labelled_split(graphs, level="graph", loss="cross_entropy"):
    torch.manual_seed(1)
    for g in graphs:
        g.ndata["feat"], g.edata["feat"] = torch.randint(4, (g.num_nodes(), 1)), torch.randn(g.num_edges(), 2)
    rows = sum(g.num_nodes() for g in graphs) if level == "node" else len(graphs)
    labels = torch.randint(3, (rows,)) if loss.endswith("cross_entropy") else torch.randint(2, (rows, 3)).float()
    return Split(GraphStore.from_graphs(graphs), labels, level)
