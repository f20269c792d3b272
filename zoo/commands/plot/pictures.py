"""``zoo plot``: find a graph, and save the pictures of its spectral metrics."""

import logging
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import dgl
import networkx as nx
import numpy as np
import torch

from zoo.config.recipe import load_recipe
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.published.images import Images
from zoo.diagnostics import graph_figures as draw
from zoo.diagnostics.drawing import style
from zoo.diagnostics.expressiveness import tells_apart
from zoo.diagnostics.graph_figures import Subject
from zoo.errors import ZooError
from zoo.experiment import build_dataset
from zoo.files import replacing
from zoo.graph import GraphBatch, as_batch

log = logging.getLogger(__name__)

MAX_NODES = 1000
NEIGHBOURHOOD = 150
"""Nodes drawn of a dataset's graph that has more than MAX_NODES."""

GENERATORS = {
    "communities": lambda: nx.planted_partition_graph(2, 15, p_in=0.5, p_out=0.04, seed=0),
    "dodecahedron": nx.dodecahedral_graph,
    "desargues": nx.desargues_graph,
    "grid": lambda: nx.grid_2d_graph(6, 6),
    "ring": lambda: nx.cycle_graph(16),
    "random": lambda: nx.gnp_random_graph(200, 0.1, seed=0),
}


def from_smiles(smiles: str) -> Subject:
    from rdkit.Chem import GetAdjacencyMatrix, rdDepictor

    try:
        mol = parse_smiles(smiles)
    except ValueError as error:
        raise ZooError(f"--smiles {smiles[:80]!r}: {error}") from error
    rdDepictor.Compute2DCoords(mol)
    graph = as_batch(dgl.graph(np.nonzero(GetAdjacencyMatrix(mol)), num_nodes=mol.GetNumAtoms()))
    symbols = [atom.GetSymbol() for atom in mol.GetAtoms()]
    return Subject(smiles.strip(), graph, mol.GetConformer().GetPositions()[:, :2], symbols)


def generated(name: str) -> Subject:
    if name not in GENERATORS:
        raise ZooError(f"--generate {name}: no such graph. There are: {', '.join(GENERATORS)}")
    g = GENERATORS[name]()
    labels = ["AB"[block] for block in nx.get_node_attributes(g, "block").values()]
    return Subject(name, as_batch(dgl.from_networkx(g)), labels=labels or None)


def from_recipe(recipe: str, overrides: Sequence[str], index: int) -> Subject:
    """A training graph of a recipe's dataset. If that is one graph, ``index`` is the node to draw around."""
    dataset = build_dataset(load_recipe(recipe, overrides))
    splits = dataset.load(seed=0)
    whole = len(splits.train) == 1
    count = int(splits.train.graphs.node_counts[0]) if whole else len(splits.train)
    if not 0 <= index < count:
        raise ZooError(
            f"--index {index}: {splits.info.name} has {'nodes' if whole else 'training graphs'} 0 to {count - 1}"
        )
    graph, labels = splits.train.take([0 if whole else index])
    title = splits.info.name if whole else f"{splits.info.name}, training graph {index}"
    if graph.num_nodes > MAX_NODES:
        centre = index if whole else 0
        part = _neighbourhood(graph, centre)
        return Subject(f"{title}, the {part.num_nodes} nodes nearest to node {centre}", part)
    if isinstance(dataset, Images):
        row, column = graph.ndata["feat"][:, -2:].numpy().T
        order = row.argsort()
        return Subject(f"{title}, nodes from the top down", _renumbered(graph, order), np.c_[column, -row][order])
    if splits.info.level == "node" and not whole and "accuracy" in splits.info.metric:
        order, angles = labels.flatten().numpy().argsort(), np.linspace(0, 2 * np.pi, len(labels), endpoint=False)
        circle, classes = np.c_[np.sin(angles), np.cos(angles)], [f"{float(label):g}" for label in labels[order]]
        return Subject(f"{title}, nodes by class", _renumbered(graph, order), circle, classes)
    return Subject(title, graph)


def save_pictures(subjects: Sequence[Subject], ks: Sequence[int], keep: float, out: Path) -> None:
    """Write each graph's pictures, and say which of the graphs the metrics tell apart."""
    out.mkdir(parents=True, exist_ok=True)
    with style():
        figures = {"filters": draw.filter_shapes(ks)}
        for number, subject in enumerate(subjects, start=1):
            name = re.sub(r"\W+", "_", subject.title, flags=re.ASCII).strip("_")[:60]
            name += f"_{number}" * (f"{name}-metrics" in figures)
            figures[f"{name}-metrics"] = draw.metrics_on_graph(subject, ks)
            figures[f"{name}-heat-maps"] = draw.heat_maps(subject, ks)
            figures[f"{name}-kept"] = draw.kept_figure(subject, ks, keep)
            figures[f"{name}-semicircle"] = draw.semicircle_figure(subject)
        for name, figure in figures.items():
            with replacing(out / f"{name}.png") as partial:
                figure.savefig(partial)
            log.info(f"Wrote {out / name}.png")
    for first, second in combinations(subjects, 2):
        answers = {"shortest paths": tells_apart(first.graph, second.graph, "shortest_path")}
        for k in ks:
            answers[f"low, k = {k}"] = tells_apart(first.graph, second.graph, "low", k)
            answers[f"high, k = {k}"] = tells_apart(first.graph, second.graph, "high", k)
        log.info(f"Does colour refinement tell {first.title} from {second.title}?")
        for metric, apart in answers.items():
            log.info(f"  {metric}: {'yes' if apart else 'no'}")


def _neighbourhood(graph: GraphBatch, centre: int) -> GraphBatch:
    g = dgl.to_bidirected(dgl.graph((graph.src, graph.dst), num_nodes=graph.num_nodes))
    return as_batch(g.subgraph(torch.cat(dgl.bfs_nodes_generator(g, centre))[:NEIGHBOURHOOD], store_ids=False))


def _renumbered(graph: GraphBatch, order: np.ndarray) -> GraphBatch:
    """Put like nodes next to each other, or a heat map shows no structure."""
    new = torch.from_numpy(order.argsort())
    return as_batch(dgl.graph((new[graph.src], new[graph.dst]), num_nodes=graph.num_nodes))
