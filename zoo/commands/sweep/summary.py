"""A sweep's scores as a CSV file, a Markdown table and a plot."""

import math
from pathlib import Path
from typing import Any

from zoo.commands.sweep.plan import Sweep, Variant
from zoo.data.io.tables import write_table
from zoo.files import replacing, write_atomically
from zoo.training.results import Result, mean_result

Row = dict[str, Any]
_IN_PERCENT = ("accuracy", "balanced_accuracy")


def write_summary(sweep: Sweep, results: dict[str, list[Result]], failures: str, out: Path) -> str:
    """Write ``summary.csv``, ``.md`` and ``.png`` from each variant's finished runs. Return the table."""
    rows = [_row(variant, results[variant.name]) for variant in sweep.variants]
    reference = rows[0]
    for row in rows[1:]:
        if row["seeds"] and (row["dataset"], row["metric"]) == (reference["dataset"], reference["metric"]):
            row["change"] = row["test"] - reference["test"]
    cells = [["" if value is None else str(value) for value in row.values()] for row in rows]
    write_table(out / "summary.csv", list(reference), cells)
    table = _table(rows)
    write_atomically(out / "summary.md", table + (f"\nFailed runs:\n\n```\n{failures}\n```\n" if failures else ""))
    _plot(sweep, rows, out / "summary.png")
    return table


def _row(variant: Variant, results: list[Result]) -> Row:
    mean = mean_result(results) if results else {}
    facts = {
        key: mean.get(key) for key in ("dataset", "metric", "parameters", "valid", "valid_std", "test", "test_std")
    }
    return {"name": variant.name, "seeds": len(results), **facts, "change": None, "paper": variant.paper}


def _scale(row: Row) -> int:
    return 100 if row["metric"] in _IN_PERCENT else 1


def _unit(row: Row) -> str:
    return row["metric"].replace("_", " ") + " (%)" * (row["metric"] in _IN_PERCENT)


def _table(rows: list[Row]) -> str:
    def score(row: Row, key: str, sign: str = "") -> str:
        if row[key] is None or not row["seeds"]:
            return ""
        digits = 2 if _scale(row) == 100 else 4
        spread = f" ± {_scale(row) * row[f'{key}_std']:.{digits}f}" if f"{key}_std" in row and row["seeds"] > 1 else ""
        return f"{_scale(row) * row[key]:{sign}.{digits}f}{spread}"

    columns = {
        "recipe": [row["name"] for row in rows],
        "data": [row["dataset"] or "" for row in rows],
        "metric": [_unit(row) if row["seeds"] else "" for row in rows],
        "parameters": [f"{row['parameters']:,}" if row["seeds"] else "" for row in rows],
        "seeds": [str(row["seeds"]) for row in rows],
        "valid": [score(row, "valid") for row in rows],
        "test": [score(row, "test") for row in rows],
        f"change from {rows[0]['name']}": [score(row, "change", "+") for row in rows],
        "paper": [score(row, "paper") for row in rows],
    }
    shown = [[title, "---", *cells] for title, cells in columns.items() if any(cells)]
    escaped = ([cell.replace("|", "\\|").replace("<", "&lt;") for cell in line] for line in zip(*shown, strict=True))
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def _plot(sweep: Sweep, rows: list[Row], path: Path) -> None:
    """A curve for each recipe if one number is swept, and otherwise a point for each row."""
    from matplotlib.figure import Figure

    done = [(variant, row) for variant, row in zip(sweep.variants, rows, strict=True) if row["seeds"]]
    swept = [(variant, row) for variant, row in done if variant.values]
    numbers = [value for variant, _ in swept for value in variant.values.values()]
    curves = len(numbers) == len(swept) > 0 and all(type(value) in (int, float) for value in numbers)
    figure = Figure((7, 4 if curves else min(1.5 + 0.35 * len(done), 60)), layout="constrained")
    axes = figure.subplots()
    label = f"test {', '.join(dict.fromkeys(_unit(row) for _, row in done))}, mean ± s.d. over seeds"

    def scores(key: str, chosen: list[tuple[Variant, Row]]) -> list[float]:
        return [math.nan if row[key] is None else _scale(row) * row[key] for _, row in chosen]

    if curves:
        for group in dict.fromkeys(variant.group for variant, _ in swept):
            own = [(variant, row) for variant, row in swept if variant.group == group]
            own.sort(key=lambda item: [*item[0].values.values()])
            x = [value for variant, _ in own for value in variant.values.values()]
            axes.errorbar(
                x, scores("test", own), scores("test_std", own), marker="o", capsize=3, label=group or "swept"
            )
        if not done[0][0].values:
            axes.axhline(scores("test", done)[0], color="grey", linestyle="--", label="the base recipe")
        axes.set(xlabel=next(iter(swept[0][0].values)), ylabel=label)
    else:
        names = [row["name"] for _, row in done]
        axes.errorbar(scores("test", done), names, xerr=scores("test_std", done), fmt="o", capsize=3, label="measured")
        if any(row["paper"] is not None for _, row in done):
            axes.plot(scores("paper", done), names, "x", label="paper")
        axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    axes.set_title(
        f"{sweep.name}: {', '.join(dict.fromkeys(row['dataset'] for _, row in done))}", parse_math=False, wrap=True
    )
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial, dpi=120)
