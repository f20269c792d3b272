import csv

import pytest
from scipy import stats

from zoo.commands.sweep import summary
from zoo.commands.sweep.plan import Sweep, Variant


def results(valid, test, **facts):
    common = {"dataset": "mine", "metric": "mse", "higher_is_better": False, "parameters": 1, "seconds": 1} | facts
    each = enumerate(zip(valid, test, strict=True))
    return [common | {"seed": seed, "valid": v, "test": t, "best_epoch": 1, "epochs": 1} for seed, (v, t) in each]


def test_validation_ranks_the_rows_and_changes_are_paired_by_seed(tmp_path):
    variants = [Variant("", {"train.lr": lr}, {}) for lr in (1e-4, 1e-3, 1e-2)]
    scores = [([3, 6, 9], [1, 2, 4]), ([2, 4, 8], [3, 3, 9]), ([4, 5, 9], [0, 0, 0])]
    found = {variant.name: results(*own) for variant, own in zip(variants, scores, strict=True)}
    found[variants[1].name].reverse()
    table = summary.write_summary(sweep := Sweep("s", variants, [0, 1, 2]), found, "", tmp_path, "pdf")
    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [row["rank"] for row in rows] == ["2", "1", "2"]
    low, high = stats.ttest_rel([3, 3, 9], [1, 2, 4]).confidence_interval()
    assert (float(rows[1]["change"]), float(rows[1]["change_95"])) == pytest.approx(
        ((low + high) / 2, (high - low) / 2)
    )
    assert "| 1 (best) | 4.6667 ± 3.0551 | -1.3333 (" in table and f"({low:+.4f} to {high:+.4f})" in table
    assert (tmp_path / "summary.pdf").read_bytes().startswith(b"%PDF")
    drawn = [summary._row(variant, found[variant.name], []) for variant in variants]
    valid, _ = summary._plot(sweep, drawn).axes
    assert valid.get_xscale() == "log"
    assert valid.lines[0].get_ydata().tolist() == pytest.approx([6, 14 / 3, 6])


def test_names_stay_text(tmp_path):
    variants = [Variant("cost_$5_or_$10", {"vars.k": k}, {}) for k in (1, 2)]
    found = {variant.name: results([1], [1], dataset="![x](y.png)$a_$<b>.csv") for variant in variants}
    table = summary.write_summary(Sweep("s", variants, [0]), found, "![x](y.png) ```", tmp_path, "svg")
    assert r"!\[x\](y.png)\$a\_\$&lt;b>.csv" in table
    assert (tmp_path / "summary.md").read_text().endswith("\n\n    ![x](y.png) ```\n")
