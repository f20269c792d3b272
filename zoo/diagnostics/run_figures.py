"""The figures of a run's report."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from zoo.diagnostics.activations import effective_rank
from zoo.diagnostics.drawing import (
    BLUE,
    BRANCH_COLOURS,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    WIDTH,
    legend,
    panels,
    plain_log_ticks,
    shorten,
)
from zoo.diagnostics.findings import Findings, by_role, locate
from zoo.diagnostics.learned import Curve
from zoo.diagnostics.weights import WeightSpectrum

T = TypeVar("T")

MAX_PANELS = 36
_BAND: dict[str, Any] = {"color": "0.9", "linewidth": 0, "zorder": 0, "label": "chance (95%)"}


def learning_curves(findings: Findings) -> Figure:
    figure = Figure(figsize=(WIDTH, 3), layout="constrained")
    loss, score = figure.subplots(1, 2)
    marker = "." if len(findings.history) <= 50 else ""
    loss.plot(*_logged(findings, "train_loss"), marker=marker, label="training")
    loss.plot(*_logged(findings, "valid_loss"), marker=marker, label="validation")
    score.plot(*_logged(findings, "valid"), marker=marker, color=ORANGE)
    score.axvline(findings.epoch, color=GREY, linestyle=":", label="best epoch")
    for ax, label in (loss, "loss"), (score, f"validation {findings.metric}"):
        ax.set(xlabel="epoch", ylabel=label)
        _whole_numbers(ax)
        ax.legend()
    return figure


def alpha_by_layer(findings: Findings, roles: Mapping[str, dict[int, str]]) -> Figure:
    """Dolan and Li's Fig. 1, with a panel for each role."""
    roles = dict(islice(roles.items(), MAX_PANELS))
    figure, axes = panels(list(roles), "layer", "power-law exponent alpha", most_columns=4)
    for ax, names in zip(axes, roles.values(), strict=True):
        layers, fits = np.array(list(names)), [findings.weights[name] for name in names.values()]
        low, _, high = np.array([fit.chance for fit in fits]).T
        ax.fill_between(np.c_[layers - 0.5, layers + 0.5].ravel(), low.repeat(2), high.repeat(2), **_BAND)
        for level in 2, 4:
            ax.axhline(level, color=GREEN, linewidth=0.7, linestyle="--", label="alpha = 2 and 4")
        if findings.start:
            start = _alphas([findings.start.get(name) for name in names.values()])
            ax.plot(layers, start, "x", color=GREY, markersize=4, label="epoch 0")
        alphas, learned = _alphas(fits), np.array([fit.verdict == "learned" for fit in fits])
        errors = np.array([fit.alpha_error for fit in fits])
        ax.vlines(layers, alphas - errors, alphas + errors, color=BLUE, linewidth=0.8)
        ax.plot(layers[learned], alphas[learned], "o", color=BLUE, markersize=4.5, label="learned")
        ax.plot(
            layers[~learned],
            alphas[~learned],
            "o",
            color=BLUE,
            markersize=4.5,
            mfc="white",
            label="not shown to have learned",
        )
    _alpha_axes(axes[0])
    axes[0].set_xlim(min(map(min, roles.values())) - 0.5, max(map(max, roles.values())) + 0.5)
    legend(figure)
    return figure


def alpha_over_epochs(findings: Findings) -> Figure:
    """Dolan and Li's Fig. 2, with a panel for each layer."""
    roles = dict(islice(findings.attention_roles.items(), len(COLOURS)))
    layers = _spread({layer: layer for layer in sorted({layer for names in roles.values() for layer in names})})
    figure, axes = panels([f"layer {layer}" for layer in layers], "epoch", "power-law exponent alpha")
    for ax, layer in zip(axes, layers, strict=True):
        present = {role: names[layer] for role, names in roles.items() if layer in names}
        for band in filter(None, {findings.weights[name].chance for name in present.values()}):
            ax.axhspan(band.low, band.high, **_BAND)
        for role, name in present.items():
            alphas = _alphas([record.weights.get(name) for record in findings.records.values()])
            colour = COLOURS[list(roles).index(role)]
            ax.plot(list(findings.records), alphas, color=colour, linewidth=1, label=shorten(role, 22))
        twin, last = ax.twinx(), ax is axes[-1] or ax.get_position().x1 > 0.9
        twin.plot(*_logged(findings, "valid"), color="black", linestyle=":", label="validation score")
        twin.spines.right.set_visible(True)
        twin.yaxis.set_major_locator(MaxNLocator(3) if last else NullLocator())
    figure.text(0.995, 0.5, f"validation {findings.metric}", rotation=90, ha="right", va="center", size=10)
    _alpha_axes(axes[0])
    legend(figure)
    return figure


def spectra_with_fits(findings: Findings, names: dict[int, str]) -> Figure:
    """Each layer's eigenvalues against their rank, where a power law is a straight line."""
    fits = {layer: findings.weights[name] for layer, name in _spread(names).items()}
    titles = [f"layer {layer}: alpha {fit.alpha:.2f}" for layer, fit in fits.items()]
    figure, axes = panels(titles, "eigenvalue / mean eigenvalue", "eigenvalues at least this large")
    for ax, fit in zip(axes, fits.values(), strict=True):
        assert fit.mp and fit.alpha and fit.xmin and fit.tail_size
        values, mean, spikes = fit.eigenvalues[::-1], fit.eigenvalues.mean(), fit.mp.spikes
        ranks = np.arange(1, len(values) + 1)
        ax.plot(values[spikes:] / mean, ranks[spikes:], ".", color=BLUE, markersize=3, label="eigenvalues")
        ax.plot(values[:spikes] / mean, ranks[:spikes], "D", color=ORANGE, markersize=2.5, label="spikes")
        # Even steps in the square root, because the density of a square matrix has a pole at 0.
        edges = np.linspace(fit.mp.upper_edge**0.5, fit.mp.lower_edge**0.5, 80) ** 2
        mass = np.append(0, np.cumsum(fit.mp.density((edges[1:] + edges[:-1]) / 2) * -np.diff(edges)))
        ax.plot(
            edges / mean, spikes + 0.5 + mass * fit.mp.bulk_size, color=GREY, zorder=1, label="Marchenko-Pastur fit"
        )
        ends = np.array([fit.xmin, values[0]])
        line = fit.tail_size * (ends / fit.xmin) ** (1 - fit.alpha)
        ax.plot(ends / mean, line, color="black", linewidth=0.9, label="power law, from the cut-off")
    widest = max(fit.eigenvalues[-1] / fit.eigenvalues.mean() for fit in fits.values())
    left = min(0.07, *(0.7 * (fit.xmin or 0) / fit.eigenvalues.mean() for fit in fits.values()))
    tallest = max(len(fit.eigenvalues) for fit in fits.values())
    axes[0].set(xscale="log", yscale="log", xlim=(left, 1.4 * widest), ylim=(0.7, 1.4 * tallest))
    plain_log_ticks(axes[0].xaxis)
    plain_log_ticks(axes[0].yaxis)
    legend(figure)
    return figure


def activation_figure(findings: Findings, kind: str) -> Figure:
    """The last recorded singular values of each layer's attention maps or outputs, and their effective ranks."""
    epochs = sorted({min(findings.records), max(findings.records)})
    # A layer's output has the layer's own name, so it is given a role.
    suffix = ".output" if kind == "outputs" else ""
    spectra = {
        epoch: by_role(
            {name + suffix: rows for name, rows in getattr(findings.records[epoch].activations, kind).items()}
        )
        for epoch in epochs
    }
    figure = Figure(figsize=(WIDTH, 3.2), layout="constrained")
    values, ranks = figure.subplots(1, 2)
    depth = max(map(max, spectra[epochs[-1]].values()))
    shade = ScalarMappable(Normalize(0.5, depth + 0.5), "viridis")
    for colour, (role, layers) in zip(COLOURS, spectra[epochs[-1]].items(), strict=False):
        for layer, rows in layers.items():
            values.plot(
                np.arange(1, rows.shape[1] + 1), rows.mean(0), color=shade.cmap((layer - 0.5) / depth), linewidth=0.9
            )
        for epoch in epochs:
            found, line = spectra[epoch].get(role, {}), "o-" if epoch == epochs[-1] else "x:"
            label = f"{shorten(role, 30)}, epoch {epoch}"
            ranks.plot(list(found), list(map(effective_rank, found.values())), line, color=colour, ms=4, label=label)
    top = values.dataLim.y1 if 0 < values.dataLim.y1 < math.inf else 1
    values.set(xlabel="position in the spectrum", ylabel=f"singular value at epoch {epochs[-1]}")
    values.set(ylim=(1e-4 * top, 2 * top), yscale="log")
    plain_log_ticks(values.yaxis)
    figure.colorbar(shade, ax=values, label="layer", ticks=MaxNLocator(integer=True, min_n_ticks=1))
    ranks.set(xlabel="layer", ylabel="effective rank", ylim=(0, 1.1 * max(1, ranks.dataLim.y1)))
    _whole_numbers(ranks)
    ranks.legend()
    return figure


def beta_figure(curves: list[Curve]) -> Figure:
    figure, (ax,) = panels([""], "layer", "beta: the high-pass share")
    layers = np.arange(1, len(curves) + 1)
    ax.axhline(0.5, color=GREY, linestyle=":", label="before training")
    ax.plot(layers, [curve.y.item() for curve in curves], "o-", color=ORANGE, label="learned")
    ax.set(ylim=(-0.03, 1.03))
    _whole_numbers(ax)
    legend(figure)
    return figure


def scaler_figure(curves: list[Curve]) -> Figure:
    layers: dict[int, list[Curve]] = {}
    for curve in curves:
        layers.setdefault(locate(curve.module)[1] or 1, []).append(curve)
    layers = _spread(layers)
    figure, axes = panels([f"layer {layer}" for layer in layers], "metric value M", "factor exp(-ReLU(aM + b))")
    for ax, branches in zip(axes, layers.values(), strict=True):
        for curve in branches:
            role = locate(curve.module)[0].removesuffix(".enhancer")
            lines = ax.plot(curve.x, curve.y, color=BRANCH_COLOURS.get(role, GREEN), linewidth=0.8)
            lines[0].set_label(f"{role}: a line for each head")
    axes[0].set(ylim=(0, 1.05), xticks=[-0.5, 0, 0.5], xlim=(-1, 1))
    legend(figure)
    return figure


def curve_figure(curves: list[Curve], x: str, y: str) -> Figure:
    curves = curves[:MAX_PANELS]
    titles = [curve.module for curve in curves]
    figure, axes = panels(titles, x, y, most_columns=3)
    for ax, curve in zip(axes, curves, strict=True):
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(curve.x, curve.y, linewidth=1.2)
    return figure


def _logged(findings: Findings, key: str) -> np.ndarray:
    return np.array([(line["epoch"], line.get(key)) for line in findings.history], dtype=float).reshape(-1, 2).T


def _alphas(fits: Sequence[WeightSpectrum | None]) -> np.ndarray:
    return np.array([fit and fit.alpha for fit in fits], dtype=float)


def _spread(layers: dict[int, T]) -> dict[int, T]:
    """Every layer, or every n-th in a model too deep for a panel each."""
    return dict(islice(layers.items(), 0, None, math.ceil(len(layers) / MAX_PANELS)))


def _alpha_axes(ax: Axes) -> None:
    ax.set_yscale("log")
    plain_log_ticks(ax.yaxis, (1, 2, 4))
    _whole_numbers(ax)


def _whole_numbers(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
