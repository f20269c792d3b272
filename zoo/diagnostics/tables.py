"""The findings as tables: rounded for reading, and unrounded for CSV."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from zoo.diagnostics.activations import effective_rank
from zoo.diagnostics.findings import Findings, locate
from zoo.diagnostics.weights import FALSE_ALARM_RATE, WeightSpectrum

Row = dict[str, Any]


def layer_table(findings: Findings, names: Iterable[str]) -> list[list[str]]:
    """Dolan and Li's Tables 1-3 with a row for each matrix, below a header. Columns marked 0 are before training."""
    before = ["alpha 0", "error 0", "tail 0", "spikes 0"] if findings.start else []
    table = [["matrix", "layer", "shape", *before, "alpha", "error", "tail", "spikes", "cut-off", "chance", "verdict"]]
    for name in names:
        fit, (role, layer) = findings.weights[name], locate(name)
        row = [role, str(layer or ""), "x".join(map(str, fit.shape))]
        row += (_figures(findings.start.get(name)) if before else []) + _figures(fit)
        if fit.chance:
            table.append([*row, f"{fit.xmin:.3g}", f"{fit.chance.low:.2f}-{fit.chance.high:.1f}", fit.verdict])
        else:
            table.append([*row, "-", "-", f"no fit: {fit.reason}"])
    return table


def as_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]]) for row in table
    )


def summary(findings: Findings) -> str:
    verdicts = [fit.verdict for fit in findings.weights.values() if fit.alpha is not None]
    text = f"The verdict is 'learned' for {verdicts.count('learned')} of {len(verdicts)} fitted matrices"
    if findings.epoch is not None:
        text += f" at epoch {findings.epoch}, the best"
    if findings.start:
        text += f", and for {[fit.verdict for fit in findings.start.values()].count('learned')} before training"
    text += f". Chance alone gives it to at most {FALSE_ALARM_RATE:.0%} of matrices, on average."
    if faulty := findings.faulty:
        text += f" No fit for {len(faulty)} of the matrices that are large enough, such as {faulty[0]}: "
        text += f"{findings.weights[faulty[0]].reason}."
    return text


def csv_tables(findings: Findings) -> dict[str, list[Row]]:
    """The rows of each CSV file that has any."""
    tables = {
        "spectra.csv": list(_weight_rows(findings)),
        "activations.csv": list(_activation_rows(findings)),
        "learned.csv": list(_learned_rows(findings)),
        "metrics.csv": findings.history,
    }
    return {name: rows for name, rows in tables.items() if rows}


def _figures(fit: WeightSpectrum | None) -> list[str]:
    if fit is None or fit.alpha is None:
        return ["-"] * 4
    return [f"{fit.alpha:.2f}", f"{fit.alpha_error:.2f}", str(fit.tail_size), str(fit.mp_spikes)]


def _weight_rows(findings: Findings) -> Iterator[Row]:
    epochs: dict[Any, dict[str, WeightSpectrum]] = {epoch: record.weights for epoch, record in findings.records.items()}
    for epoch, weights in sorted((epochs | {findings.epoch: findings.weights}).items()):
        for name, fit in weights.items():
            low, median, high = fit.chance or (None,) * 3
            yield {
                "epoch": epoch,
                "matrix": name,
                "layer": locate(name)[1],
                "shape": "x".join(map(str, fit.shape)),
                **{key: getattr(fit, key) for key in ("alpha", "alpha_error", "xmin", "tail_size", "ks_distance")},
                "mp_spikes": fit.mp_spikes,
                "mp_upper_edge": fit.mp and fit.mp.upper_edge,
                **{"chance_low": low, "chance_median": median, "chance_high": high},
                "verdict": fit.verdict,
                "reason": fit.reason,
            }


def _activation_rows(findings: Findings) -> Iterator[Row]:
    for epoch, record in findings.records.items():
        for kind, spectra in record.activations._asdict().items():
            for name, values in spectra.items():
                figures = {"largest": float(values[:, 0].mean()), "effective_rank": effective_rank(values)}
                yield {"epoch": epoch, "kind": kind, "module": name} | figures


def _learned_rows(findings: Findings) -> Iterator[Row]:
    for curve in findings.curves:
        for (point, head), value in np.ndenumerate(curve.y):
            yield {
                "quantity": curve.quantity,
                "module": curve.module,
                "head": head if curve.quantity == "scaler" or curve.y.shape[1] > 1 else None,
                "x": None if curve.quantity == "beta" else curve.x[point],
                "value": value,
            }
