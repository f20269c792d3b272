"""Train a recipe."""

from argparse import ArgumentParser, Namespace

from zoo.commands.arguments import add_device, add_recipe, check_recipe


def define(parser: ArgumentParser) -> None:
    add_recipe(parser)
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under runs/)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="draws the weights, the order and any random split")
    seeds.add_argument("--seeds", type=int, nargs="+", metavar="N", help="one run for each seed, and their mean")
    parser.add_argument("--folds", type=int, metavar="N", help="cross-validate, with a fresh model for each fold")
    add_device(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint, if there is one")


def run(args: Namespace) -> None:
    check_recipe(args)
    from zoo import runs

    options = {name: getattr(args, name) for name in ("out", "seed", "seeds", "folds", "device", "resume")}
    runs.train(args.recipe, args.overrides, **options)
