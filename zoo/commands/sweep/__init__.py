"""Train recipes x values x seeds, and tabulate the scores. Run it again to go on where it stopped."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zoo.commands.arguments import add_format


def define(parser: ArgumentParser) -> None:
    parser.add_argument("sweep", metavar="SWEEP", help="a sweep file, or the name of a shipped one")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="applied to every run")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder for all runs (default: runs/SWEEP)")
    parser.add_argument("--base", metavar="RECIPE", help="use this recipe in place of the sweep's base")
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="use these in place of the sweep's seeds")
    parser.add_argument(
        "--devices", "--device", nargs="+", metavar="D", help="one run at a time on each: cuda:0 cuda:1"
    )
    add_format(parser)


def run(args: Namespace) -> None:
    from zoo.commands.sweep.plan import read_sweep
    from zoo.commands.sweep.running import run_sweep

    sweep = read_sweep(args.sweep, args.overrides, args.base, args.seeds)
    run_sweep(sweep, args.out, args.devices or [None], args.format)
