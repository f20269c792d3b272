"""Print a resolved recipe and its parameter count. Nothing is downloaded."""

from argparse import ArgumentParser, Namespace

from zoo.commands.arguments import add_recipe, check_recipe


def define(parser: ArgumentParser) -> None:
    add_recipe(parser)


def run(args: Namespace) -> None:
    check_recipe(args)
    from zoo.config.recipe import load_recipe
    from zoo.experiment import Experiment

    experiment = Experiment(load_recipe(args.recipe, args.overrides), "cpu")
    print(f"{experiment.resolved(experiment.settings)}# {experiment.parameters:,} parameters")
