"""Time the zoo beside the authors' way of computing each model."""

from argparse import ArgumentParser, Namespace

from zoo.benchmark import SUITES, Options


def define(parser: ArgumentParser) -> None:
    parser.epilog = "suites:\n" + "\n".join(f"  {name:<12}{about}" for name, about in SUITES.items())
    parser.add_argument("words", nargs="*", metavar="[SUITE] CASE", help="a suite (default: step), then its cases")
    parser.add_argument("--device", default=Options.device, help="cpu or cuda (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=Options.repeats, metavar="N", help="timed rounds")
    parser.add_argument("--batch-size", type=int, metavar="N", help="graphs in a batch")


def run(args: Namespace) -> None:
    from zoo.benchmark.table import print_suite

    print_suite(args.words, Options(device=args.device, repeats=args.repeats, batch_size=args.batch_size))
