"""The SGA-Former paper's pictures of its two metrics, for any graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from zoo.diagnostics.drawing import BLUE, BRANCH_COLOURS, COLOURS, GREY, ORANGE, WIDTH, shorten
from zoo.diagnostics.operators import operator_spectrum
from zoo.diagnostics.pair_metrics import BRANCHES, distances, kept_pairs, spectral_metrics
from zoo.graph import GraphBatch
from zoo.nn import SGAEnhancer

MAX_LINES = 2000
MAX_INK = 300
"""More lines of full strength than this would fill the panel."""
PANEL = 3.3


@dataclass(frozen=True)
class Subject:
    """A graph to draw."""

    title: str
    graph: GraphBatch
    positions: np.ndarray | None = None
    labels: list[str] | None = None
    """A node's colour follows its label."""
    ks: Sequence[int] = (8,)
    keep: float | Sequence[float] = 0.3
    keep_edges: bool = False
    """These are the settings of the metric that is drawn."""

    @cached_property
    def distances(self) -> np.ndarray:
        return distances(self.graph)

    @cached_property
    def layout(self) -> np.ndarray:
        if self.positions is not None:
            return self.positions
        g = nx.from_numpy_array(self.distances == 1)
        sparse = nx.is_connected(g) and g.number_of_edges() < 2 * len(g)
        return np.array(list((nx.kamada_kawai_layout(g) if sparse else nx.spring_layout(g, seed=0)).values()))


def metrics_on_graph(subject: Subject) -> Figure:
    """Figs. 1, 2, 8 and 9: a line for each pair with a positive value, beside the edges and 1 / distance."""
    ks = subject.ks
    figure, axes = _grid(subject, 1 + len(ks), in_one_row=len(ks) == 1)
    edges = subject.layout[np.argwhere(np.triu(subject.distances == 1))]
    _draw_graph(
        axes[0, 0],
        subject,
        LineCollection(list(edges), colors=GREY, alpha=min(1, 2 * MAX_INK / (len(edges) + 1))),
        _thickest(len(edges)) / 2,
        "edges",
    )
    _draw_pairs(axes[1, 0], subject, 1 / subject.distances.clip(min=1), "1 / distance", "0.2", 1)
    metrics = [spectral_metrics(subject.graph, k) for k in ks]
    highest = max(np.triu(metric, 1).max() for own in metrics for metric in own.values())
    for k, column, own in zip(ks, axes.T[1:], metrics, strict=True):
        for ax, (branch, metric) in zip(column, own.items(), strict=True):
            _draw_pairs(ax, subject, metric, f"{branch}-pass metric, k = {k}", BRANCH_COLOURS[branch], highest)
    return figure


def heat_maps(subject: Subject) -> Figure:
    """Fig. 7."""
    ks = subject.ks
    figure, axes = _grid(subject, len(ks), in_one_row=len(ks) == 1)
    metrics = [spectral_metrics(subject.graph, k) for k in ks]
    limit = max(abs(metric).max() for own in metrics for metric in own.values()) or 1
    for k, column, own in zip(ks, axes.T, metrics, strict=True):
        for ax, (branch, metric) in zip(column, own.items(), strict=True):
            image = ax.imshow(metric, cmap="RdBu_r", vmin=-limit, vmax=limit)
            _matrix_axes(ax, f"{branch}-pass metric, k = {k}")
    figure.colorbar(image, ax=axes, shrink=0.75, label="metric value")
    return figure


def kept_figure(subject: Subject) -> Figure:
    """What the pruner leaves of the attention matrix."""
    ks = subject.ks
    figure, axes = _grid(subject, len(ks), in_one_row=len(ks) == 1)
    kinds = {"pruned": "white", "low only": BLUE, "high only": ORANGE, "both": "0.15"}
    for k, (matrix, drawn) in zip(ks, axes.T, strict=True):
        low, high = kept_pairs(subject.graph, k, subject.keep, subject.keep_edges).values()
        colours = ListedColormap(list(kinds.values()))
        matrix.imshow(low + 2 * high, cmap=colours, vmin=-0.5, vmax=3.5, interpolation="nearest")
        _matrix_axes(matrix, f"keep = {subject.keep}, k = {k}: {(low | high).mean():.0%} of the pairs")
        pairs = _shuffled_pairs(low | high)[:MAX_LINES]
        lines = LineCollection(subject.layout[pairs], colors=colours((low + 2 * high)[tuple(pairs.T)]), alpha=0.6)
        _draw_graph(
            drawn, subject, lines, _thickest(len(pairs)) / 2, f"low keeps {low.mean():.0%}, high {high.mean():.0%}"
        )
    entries = [Patch(facecolor=colour, edgecolor=GREY, label=kind) for kind, colour in kinds.items()]
    figure.legend(handles=entries, loc="outside lower center", ncols=4)
    return figure


def filter_shapes(ks: Sequence[int]) -> Figure:
    """Figs. 5 and 6."""
    figure = Figure(figsize=(WIDTH, 3.2), layout="constrained")
    *filters, scaler = figure.subplots(1, 3)
    eigenvalues, values = np.linspace(0, 2, 401), torch.linspace(-1, 1, 201)
    for ax, branch, base in zip(filters, BRANCHES, (1 - eigenvalues, eigenvalues - 1), strict=True):
        for k in ks:
            ax.plot(eigenvalues, np.mean([base**t for t in range(1, k + 1)], axis=0), label=f"k = {k}")
        ax.set(title=f"{branch}-pass filter", xlabel="eigenvalue λ of the normalised Laplacian", ylabel="response")
    enhancer = SGAEnhancer("low", heads=1).requires_grad_(False)
    for a, b in (-1, 0.5), (-4, 0.5), (-4, 2), (2, 0):
        enhancer.scaler.copy_(torch.tensor([[a], [b]]))
        scaler.plot(values, enhancer.factor(values), label=f"a = {a}, b = {b}")
    scaler.set(title="scaler", xlabel="metric value M", ylabel="factor exp(-ReLU(aM + b))")
    for ax in filters:
        ax.legend(loc="upper center")
    scaler.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def semicircle_figure(subject: Subject) -> Figure:
    figure = Figure(figsize=(WIDTH, 3.2), layout="constrained")
    figure.suptitle(shorten(subject.title, 90))
    spectra = {
        "adjacency matrix": operator_spectrum(subject.graph, "adjacency"),
        "normalised Laplacian": operator_spectrum(subject.graph, "laplacian"),
    }
    for ax, (name, spectrum) in zip(figure.subplots(1, 2), spectra.items(), strict=True):
        bins = int(4 * np.sqrt(len(spectrum.eigenvalues)))
        ax.hist(spectrum.eigenvalues.round(9), bins=bins, density=True, color="0.8", label="eigenvalues")
        if spectrum.ks_distance is not None:
            support = spectrum.centre + spectrum.radius * np.linspace(-1, 1, 201)
            bulk = 1 - spectrum.outliers / len(spectrum.eigenvalues)
            ax.plot(
                support, bulk * spectrum.density(support), label=f"semicircle, KS distance {spectrum.ks_distance:.2f}"
            )
        ax.set(title=f"{name}; outliers: {spectrum.outliers}", xlabel="eigenvalue", ylabel="density", ymargin=0.3)
        ax.legend(loc="upper center", ncols=2)
    return figure


def _grid(subject: Subject, columns: int, in_one_row: bool) -> tuple[Figure, np.ndarray]:
    """Two panels for each column: one above the other, or side by side."""
    rows, across = (1, 2 * columns) if in_one_row else (2, columns)
    figure = Figure(figsize=(1.1 * PANEL * across, 0.9 * PANEL * rows + 0.5), layout="constrained")
    figure.suptitle(shorten(subject.title, 70))
    return figure, figure.subplots(rows, across).reshape(2, columns, order="F")


def _draw_pairs(ax: Axes, subject: Subject, weights: np.ndarray, title: str, colour: str, highest: float) -> None:
    positive = _shuffled_pairs(weights > 1e-12)
    values = weights[tuple(positive.T)].astype(float)
    scale, strongest = Normalize(0, highest or 1), (-values).argsort()[:MAX_LINES]
    shown = strongest[(scale(values[strongest]).data ** 2).cumsum() <= MAX_INK][::-1]  # the strongest go on top
    pairs, values = positive[shown], values[shown]
    lines = LineCollection(subject.layout[pairs], array=values, norm=scale)
    lines.set_cmap(LinearSegmentedColormap.from_list("", ["white", colour]))
    _draw_graph(ax, subject, lines, _thickest(len(positive)) * scale(values).data ** 2, title)
    ax.figure.colorbar(
        lines,
        ax=ax,
        shrink=0.6,
        label="value of the pair" if len(pairs) == len(positive) else f"the {len(pairs)} strongest pairs",
    )


def _draw_graph(ax: Axes, subject: Subject, lines: LineCollection, widths: float | np.ndarray, title: str) -> None:
    lines.set(linewidth=widths)
    ax.add_collection(lines)
    labels = subject.labels or [""] * len(subject.layout)
    kinds, size = list(dict.fromkeys(labels)), np.clip(2500 / len(labels), 8, 130)
    palette = ["white", *COLOURS[2:]]
    colours = [palette[kinds.index(label) % len(palette)] for label in labels]
    xs, ys = subject.layout.T
    ax.scatter(xs, ys, s=size, c=colours, edgecolors="0.2", linewidths=0.6, zorder=3)
    if size > 80:
        for x, y, label in zip(xs, ys, labels, strict=True):
            ax.text(x, y, label, ha="center", va="center_baseline", size=7, zorder=4)
    ax.set(title=title, xmargin=0.07, ymargin=0.07)
    ax.set_aspect("auto" if subject.positions is None else "equal", adjustable="datalim")
    ax.set_axis_off()


def _shuffled_pairs(mask: np.ndarray) -> np.ndarray:
    """Where only some pairs can be drawn, the choice must not favour the first nodes."""
    return np.random.default_rng(0).permutation(np.argwhere(np.triu(mask, 1)))


def _thickest(lines: int) -> float:
    return float(np.clip(28 / np.sqrt(lines + 1), 0.4, 3.5))


def _matrix_axes(ax: Axes, title: str) -> None:
    ax.set(title=title, xlabel="sending node", ylabel="receiving node")
    ax.spines[:].set_visible(True)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
