"""A sweep's scores as a CSV file, a Markdown table and a plot. Validation ranks the rows; test only reports."""

import math
import re
import statistics
import textwrap
from pathlib import Path
from typing import Any

from zoo.commands.sweep.plan import Sweep, Variant
from zoo.files import write_atomically
from zoo.training.results import Result, mean_result

Row = dict[str, Any]
SPLITS = ("valid", "test")
_IN_PERCENT = ("accuracy", "balanced_accuracy")


def write_summary(sweep: Sweep, results: dict[str, list[Result]], failures: str, out: Path, figure: str) -> str:
    """Write ``summary.csv``, ``.md`` and a figure from each variant's finished runs. Return the table."""
    from zoo.data.io.tables import write_table
    from zoo.diagnostics.drawing import save_figure, style

    own = [results[variant.name] for variant in sweep.variants]
    firsts = {each[0]["dataset"]: each for each in reversed(own) if each}
    rows = [
        _row(variant, each, firsts[each[0]["dataset"]] if each else [])
        for variant, each in zip(sweep.variants, own, strict=True)
    ]
    _rank(rows, results)
    cells = [["" if value is None else str(value) for value in row.values()] for row in rows]
    write_table(out / "summary.csv", list(rows[0]), cells)
    table, failed = _table(rows), f"\nFailed runs:\n\n{textwrap.indent(failures, '    ')}\n" * bool(failures)
    write_atomically(out / "summary.md", table + failed)
    with style():
        save_figure(_plot(sweep, rows), out / f"summary.{figure}")
    return table


def _row(variant: Variant, results: list[Result], reference: list[Result]) -> Row:
    mean = mean_result(results) if results else {}
    keys = "dataset", "metric", "parameters", "valid", "valid_std", "test", "test_std"
    row: Row = {"name": variant.name, "seeds": len(results), **{key: mean.get(key) for key in keys}, "rank": None}
    theirs = {_run(result): result for result in reference if results is not reference}
    for split, name in zip(SPLITS, ("valid_change", "change"), strict=True):
        pairs = [(own[split], theirs[_run(own)][split]) for own in results if _run(own) in theirs]
        change, margin = paired_difference([a - b for a, b in pairs if None not in (a, b)])
        row |= {name: change, f"{name}_95": margin}
    return row | {"paper": variant.paper}


def _run(result: Result) -> tuple[object, ...]:
    return tuple(result.get(key) for key in ("dataset", "metric", "seed", "fold"))


def paired_difference(differences: list[float]) -> tuple[float | None, float | None]:
    """The mean, and the half-width of its 95% interval by Student's t.

    Example:
        >>> [round(value, 3) for value in paired_difference([1.0, 2.0, 3.0])]
        [2.0, 2.484]
    """
    from scipy.stats import t

    if (count := len(differences)) < 2:
        return differences[0] if count else None, None
    return statistics.fmean(differences), float(t.ppf(0.975, count - 1)) * statistics.stdev(differences) / count**0.5


def _rank(rows: list[Row], results: dict[str, list[Result]]) -> None:
    """Rank by validation, among the rows that have the same data and metric."""
    scored = [row for row in rows if row["seeds"] and not math.isnan(row["valid"])]
    for row in scored:
        rivals = [
            other["valid"] for other in scored if (other["dataset"], other["metric"]) == (row["dataset"], row["metric"])
        ]
        sign = 1 if results[row["name"]][0].get("higher_is_better", row["metric"] not in ("mae", "rmse")) else -1
        row["rank"] = 1 + sum(sign * score > sign * row["valid"] for score in rivals) if len(rivals) > 1 else None


def _scale(row: Row) -> int:
    return 100 if row["metric"] in _IN_PERCENT else 1


def _unit(row: Row) -> str:
    return row["metric"].replace("_", " ") + " (%)" * (row["metric"] in _IN_PERCENT)


def _table(rows: list[Row]) -> str:
    def number(row: Row, value: float, sign: str = "") -> str:
        return f"{_scale(row) * value:{sign}.{2 if _scale(row) == 100 else 4}f}"

    def score(row: Row, key: str) -> str:
        if row[key] is None or not row["seeds"]:
            return ""
        return number(row, row[key]) + (
            f" ± {number(row, row[f'{key}_std'])}" if key in SPLITS and row["seeds"] > 1 else ""
        )

    def change(row: Row, key: str) -> str:
        if (mean := row[key]) is None or (margin := row[f"{key}_95"]) is None:
            return "" if mean is None else number(row, mean, "+")
        return f"{number(row, mean, '+')} ({number(row, mean - margin, '+')} to {number(row, mean + margin, '+')})"

    columns = {
        "recipe": [row["name"] for row in rows],
        "data": [row["dataset"] or "" for row in rows],
        "metric": [_unit(row) if row["seeds"] else "" for row in rows],
        "parameters": [f"{row['parameters']:,}" if row["seeds"] else "" for row in rows],
        "runs": [str(row["seeds"]) for row in rows],
        "rank on valid": [{None: "", 1: "1 (best)"}.get(row["rank"], str(row["rank"])) for row in rows],
        "valid": [score(row, "valid") for row in rows],
        "valid change (95%)": [change(row, "valid_change") for row in rows],
        "test": [score(row, "test") for row in rows],
        "test change (95%)": [change(row, "change") for row in rows],
        "paper": [score(row, "paper") for row in rows],
    }
    shown = [[title, "---", *map(_as_text, cells)] for title, cells in columns.items() if any(cells)]
    firsts = {row["dataset"]: _as_text(row["name"]) for row in reversed(rows) if row["seeds"]}
    first = "the first row with the same data" if len(firsts) > 1 else "".join(firsts.values())
    paired = f"\nChanges are from {first}, paired by seed and fold.\n" * any(columns["test change (95%)"])
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*shown, strict=True)) + paired


def _as_text(cell: str) -> str:
    """Keep Markdown from reading a name as a link, an image, a formula, emphasis or HTML."""
    escaped = re.sub(r"[\\`*\[\]|$~&@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)", r"\\\g<0>", " ".join(cell.split()))
    return escaped.replace("<", "&lt;")


def _plot(sweep: Sweep, rows: list[Row]) -> Any:
    """Curves over the first number that is swept, or else a point for each row."""
    from matplotlib.figure import Figure

    done = [(variant, row) for variant, row in zip(sweep.variants, rows, strict=True) if row["seeds"]]
    swept = [(variant, row) for variant, row in done if variant.values]
    keys = swept[0][0].values if swept else {}
    axis = next((key for key in keys if all(type(each.values[key]) in (int, float) for each, _ in swept)), None)
    curves: dict[str, list[tuple[float, Row]]] = {}
    for variant, row in swept if axis else ():
        others = (f"{key}={value}" for key, value in variant.values.items() if key != axis)
        curves.setdefault(" ".join([variant.group, *others]).strip() or "swept", []).append(
            (variant.values[str(axis)], row)
        )
    figure = Figure((10, 4 if curves else min(1.5 + 0.35 * len(done), 60)), layout="constrained")

    def scores(key: str, chosen: list[Row]) -> list[float]:
        return [math.nan if row[key] is None else _scale(row) * row[key] for row in chosen]

    finished, names = [row for _, row in done], [row["name"] for _, row in done]
    for split, axes in zip(SPLITS, figure.subplots(1, 2, sharex=True, sharey=True), strict=True):
        label = f"{split} {', '.join(dict.fromkeys(map(_unit, finished)))}, mean ± s.d."
        for name, points in curves.items():
            xs, own = map(list, zip(*sorted(points, key=lambda point: point[0]), strict=True))
            axes.errorbar(xs, scores(split, own), scores(f"{split}_std", own), marker="o", capsize=3, label=name)
            axes.set(xlabel=axis, ylabel=label, xscale="log" if 0 < 30 * xs[0] <= xs[-1] else "linear")
        if not curves:
            axes.errorbar(scores(split, finished), names, xerr=scores(f"{split}_std", finished), fmt="o", capsize=3)
            axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
        elif not done[0][0].values:
            axes.axhline(scores(split, finished)[0], color="grey", linestyle="--", label="the base recipe")
        if not curves and split == "test" and any(row["paper"] is not None for row in finished):
            axes.plot(scores("paper", finished), names, "x", label="paper")
        for variant, row in done:
            if row["rank"] == 1 and (variant.values or not curves):
                (score,) = scores(split, [row])
                place = (variant.values[str(axis)], score) if curves else (score, row["name"])
                axes.plot(*place, "k*", markersize=12, zorder=5, label="best on validation")
        axes.grid(alpha=0.3)
    entries = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    figure.legend(entries.values(), entries, loc="outside right center")
    figure.suptitle(
        textwrap.shorten(f"{sweep.name}: {', '.join(dict.fromkeys(row['dataset'] for row in finished))}", 110)
    )
    return figure
