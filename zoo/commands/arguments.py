"""The arguments that several commands share."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zoo.files import STREAMS
from zoo.stack import require_dgl


def add_recipe(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a recipe file, or the name of a shipped one")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="such as train.epochs=3")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: the GPU if there is one)")


def add_format(parser: ArgumentParser, default: str | None = "png") -> None:
    parser.add_argument("--format", choices=("png", "pdf", "svg"), default=default, help="the kind of file for figures")


def quiet_if_piped(out: str | Path) -> None:
    """Keep results on the standard output apart from the log."""
    if str(out) == "-" or Path(out).parent in STREAMS:
        logging.getLogger("zoo").setLevel(logging.WARNING)


def check_recipe(args: Namespace) -> None:
    """Report what can be found without torch, which takes seconds to import."""
    from zoo.config.recipe import load_recipe

    recipe = load_recipe(args.recipe, args.overrides)
    from zoo.config.building import construct
    from zoo.training.settings import TrainSettings

    construct(TrainSettings, recipe["train"], "train")
    require_dgl()
