"""The weight spectra of a recipe's whole model, beside WeightWatcher with its Marchenko-Pastur fit."""

import contextlib
import io
import warnings
from collections.abc import Iterator

from zoo.assembly import build_dataset, build_model
from zoo.benchmark import Options
from zoo.benchmark.peers import import_peer
from zoo.benchmark.timing import side_by_side
from zoo.config.recipe import load_recipe
from zoo.diagnostics import chance_band, model_spectra


def run(cases: list[str], options: Options) -> Iterator[dict[str, object]]:
    """A case is any recipe."""
    return (_compare(case, options.repeats) for case in cases or ["gps_mnist", "gps_cluster"])


def _compare(case: str, repeats: int) -> dict[str, object]:
    weightwatcher, recipe = import_peer("weightwatcher"), load_recipe(case)
    model, _ = build_model(recipe, build_dataset(recipe).describe())
    matrices = {}

    def theirs() -> None:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            matrices["WeightWatcher"] = len(weightwatcher.WeightWatcher(model=model).analyze(mp_fit=True))

    def ours() -> None:
        matrices["zoo"] = sum(fit.alpha is not None for fit in model_spectra(model).values())

    def ours_with_verdicts() -> object:
        chance_band.cache_clear()
        return [fit.verdict for fit in model_spectra(model).values()]

    ms = side_by_side({"WeightWatcher": theirs, "zoo": ours, "verdicts": ours_with_verdicts}, repeats)
    return {
        "recipe": case,
        "matrices (WeightWatcher, zoo)": f"{matrices['WeightWatcher']}, {matrices['zoo']}",
        "WeightWatcher ms": ms["WeightWatcher"],
        "zoo ms": ms["zoo"],
        "speed-up": ms["WeightWatcher"] / ms["zoo"],
        "with chance bands, ms": ms["verdicts"],
        "speed-up with bands": ms["WeightWatcher"] / ms["verdicts"],
    }
