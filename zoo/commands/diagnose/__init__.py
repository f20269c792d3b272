"""Print the weight spectra of a run, and write its report.html and CSV files."""

from argparse import ArgumentParser, Namespace

from zoo.commands.arguments import add_format
from zoo.stack import require_dgl


def define(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_DIR", help="a run folder, or any .safetensors file")
    parser.add_argument("--out", metavar="DIR", help="default: the run folder, or NAME-diagnosis beside the file")
    parser.add_argument("--all", action="store_true", help="print every matrix, not only the attention's")
    add_format(parser, default=None)


def run(args: Namespace) -> None:
    require_dgl()
    from zoo.commands.diagnose.reading import diagnose

    diagnose(args.run, args.out, every_matrix=args.all, figures=args.format)
