"""List the blocks, datasets and recipes."""

from argparse import ArgumentParser, Namespace

import zoo
from zoo.config.recipe import SHIPPED
from zoo.stack import require_dgl

PACKAGES = {
    "Blocks": ("nn", "models", "ops"),
    "Transforms": ("transforms",),
    "Datasets": ("data",),
    "Training": ("training",),
    "From Python": ("runs", "evaluation", "trained"),
}
FOLDERS = {"Recipes": SHIPPED, "Ablations": SHIPPED / "ablations", "Sweeps": SHIPPED / "sweeps"}


def define(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    require_dgl()
    from zoo.training.checkpoint import load_checkpoint
    from zoo.training.run_folder import SHIPPED_WEIGHTS

    entries = {name: getattr(zoo, name) for name in zoo.__all__}
    groups = {
        title: {name: entry.__doc__ for name, entry in entries.items() if entry.__module__.split(".")[1] in packages}
        for title, packages in PACKAGES.items()
    }
    for title, folder in FOLDERS.items():
        groups[title] = {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.yaml"))}
    if models := sorted(SHIPPED_WEIGHTS.glob("*.safetensors")):
        groups["Trained models"] = {path.stem: load_checkpoint(path)[1]["about"] for path in models}
    width = max(len(name) for group in groups.values() for name in group)
    lists = (
        "\n".join([title, *(f"  {name:<{width}}  {_first_line(text)}" for name, text in group.items())])
        for title, group in groups.items()
    )
    print(*lists, sep="\n\n")


def _first_line(text: str) -> str:
    return text.lstrip("# \n").partition("\n")[0].replace("``", "")
