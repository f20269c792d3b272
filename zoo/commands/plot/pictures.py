"""``zoo plot``: find a graph, and save the pictures of its spectral metrics."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import dgl
import networkx as nx
import numpy as np
import torch

from zoo.assembly import build_dataset, build_model
from zoo.config.recipe import load_recipe
from zoo.data.chemistry.smiles import parse_smiles
from zoo.data.dataset import Splits
from zoo.data.published.images import Images
from zoo.data.transformed import Transforms, transform_store
from zoo.diagnostics import graph_figures as draw
from zoo.diagnostics.drawing import file_name, save_figure, style
from zoo.diagnostics.expressiveness import tells_apart
from zoo.diagnostics.graph_figures import Subject
from zoo.errors import ZooError
from zoo.graph import GraphBatch, as_batch
from zoo.transforms import SpectralMetricTransform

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
    """A training graph as the recipe's model gets it. If there is just one, ``index`` is the node to draw around."""
    dataset = build_dataset(tree := load_recipe(recipe, overrides))
    splits = dataset.load(seed=tree["train"].get("seed", 0))
    pipeline = build_model(tree, splits.info)[1]
    subject = _training_graph(splits, index, pipeline.per_graph, isinstance(dataset, Images))
    for metric in (metric for metric in pipeline.metrics if isinstance(metric, SpectralMetricTransform)):
        keep = metric.keep if len(set(metric.keep)) > 1 else metric.keep[0]
        return replace(subject, ks=[metric.k], keep=keep, keep_edges=metric.keep_edges)
    log.warning(f"{recipe} has no SpectralMetricTransform, so the pictures show what one would do.")
    return subject


def _training_graph(splits: Splits, index: int, transforms: Transforms, is_image: bool) -> Subject:
    whole = len(splits.train) == 1
    count = int(splits.train.graphs.node_counts[0]) if whole else len(splits.train)
    if not 0 <= index < count:
        raise ZooError(
            f"--index {index}: {splits.info.name} has {'nodes' if whole else 'training graphs'} 0 to {count - 1}"
        )
    own = splits.train if whole else splits.train.select([index])
    graph, labels = replace(own, graphs=transform_store(own.graphs, transforms)).take([0])
    title = splits.info.name if whole else f"{splits.info.name}, training graph {index}"
    if graph.num_nodes > MAX_NODES:
        centre = index if whole else 0
        part = _neighbourhood(graph, centre)
        return Subject(f"{title}, the {part.num_nodes} nodes nearest to node {centre}", part)
    if is_image:
        row, column = graph.ndata["feat"][:, -2:].numpy().T
        order = row.argsort()
        return Subject(f"{title}, nodes from the top down", _renumbered(graph, order), np.c_[column, -row][order])
    if splits.info.level == "node" and not whole and splits.info.class_names:
        order, angles = labels.flatten().numpy().argsort(), np.linspace(0, 2 * np.pi, len(labels), endpoint=False)
        circle, classes = np.c_[np.sin(angles), np.cos(angles)], [f"{float(label):g}" for label in labels[order]]
        return Subject(f"{title}, nodes by class", _renumbered(graph, order), circle, classes)
    return Subject(title, graph)


def save_pictures(subjects: Sequence[Subject], out: Path, suffix: str) -> None:
    """Write each graph's pictures, and say which of the graphs the metrics tell apart."""
    ks = sorted({k for subject in subjects for k in subject.ks})
    with style():
        figures = {"filters": draw.filter_shapes(ks)}
        for number, subject in enumerate(subjects, start=1):
            name = file_name(subject.title)
            name += f"_{number}" * (f"{name}-metrics" in figures)
            figures[f"{name}-metrics"] = draw.metrics_on_graph(subject)
            figures[f"{name}-heat-maps"] = draw.heat_maps(subject)
            figures[f"{name}-kept"] = draw.kept_figure(subject)
            figures[f"{name}-semicircle"] = draw.semicircle_figure(subject)
        for name, figure in figures.items():
            save_figure(figure, out / f"{name}.{suffix}")
            log.info(f"Wrote {out / name}.{suffix}")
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
