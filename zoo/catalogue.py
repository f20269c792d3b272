"""What the zoo says about itself: its entries, a recipe, and the stack that it runs on."""

import platform
from collections.abc import Sequence
from pathlib import Path

import torch
from dgl.transforms import BaseTransform

import zoo
from zoo.config.recipe import SHIPPED, load_recipe
from zoo.data.dataset import Dataset
from zoo.experiment import Experiment
from zoo.stack import dgl_sparse, installed_version
from zoo.training.device import choose_device, describe_device


def listing() -> str:
    """Each entry and shipped recipe with the first line of its documentation."""
    entries = [entry for name in zoo.__all__ if isinstance(entry := getattr(zoo, name), type)]
    groups = {
        title: {entry.__name__: _first_line(entry.__doc__ or "") for entry in entries if issubclass(entry, kind)}
        for title, kind in [("Blocks", torch.nn.Module), ("Transforms", BaseTransform), ("Datasets", Dataset)]
    }
    for title, folder in [("Recipes", SHIPPED), ("Ablations", SHIPPED / "ablations"), ("Sweeps", SHIPPED / "sweeps")]:
        groups[title] = {path.stem: _first_line(path.read_text("utf-8")) for path in sorted(folder.glob("*.yaml"))}
    width = max(len(name) for group in groups.values() for name in group)
    return "\n\n".join(
        "\n".join([title, *(f"  {name:<{width}}  {about}" for name, about in group.items())])
        for title, group in groups.items()
    )


def describe_recipe(name: str | Path, overrides: Sequence[str]) -> str:
    experiment = Experiment(load_recipe(name, overrides), "cpu")
    return f"{experiment.resolved(experiment.settings)}# {experiment.parameters:,} parameters"


def describe_stack() -> str:
    device = choose_device()
    compiler = "triton" if device.type == "cuda" else "numba"
    version = installed_version(compiler)
    return "\n".join([
        f"spectral-zoo {zoo.__version__}, Python {platform.python_version()}",
        f"torch {torch.__version__}, DGL {installed_version('dgl')}",
        f"device: {describe_device(device)}",
        f"kernels: {compiler} {version}; sparse algebra: {'dgl.sparse' if dgl_sparse() else 'torch'}",
    ])  # fmt: skip


def _first_line(text: str) -> str:
    return text.lstrip("# \n").partition("\n")[0].replace("``", "")
