"""Draw a graph's spectral metrics, the pairs that the pruner keeps, and the filters."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from zoo.commands.arguments import add_format
from zoo.errors import ZooError
from zoo.stack import require_dgl


def define(parser: ArgumentParser) -> None:
    graphs = "communities (the default), dodecahedron, desargues, grid, ring or random"
    parser.add_argument("--smiles", nargs="+", default=[], help="molecules")
    parser.add_argument("--generate", nargs="+", default=[], metavar="NAME", help=graphs)
    parser.add_argument("--recipe", nargs="+", metavar=("RECIPE", "key=value"), help="a graph of this recipe's dataset")
    parser.add_argument("--index", type=int, default=0, metavar="N", help="which graph, or which node of a large one")
    parser.add_argument("--k", type=int, nargs="+", help="the longest walk, or several (default: the recipe's, or 8)")
    parser.add_argument("--keep", type=float, help="the share of pairs a branch keeps (default: the recipe's, or 0.3)")
    parser.add_argument("--out", type=Path, default=Path("plots"), metavar="DIR", help="default: plots")
    add_format(parser)


def run(args: Namespace) -> None:
    if args.k and (not all(1 <= k <= 10_000 for k in args.k) or len(args.k) > 12):
        raise ZooError(f"--k: expected at most 12 numbers from 1 to 10000, got {args.k}")
    if args.keep is not None and not 0 < args.keep <= 1:
        raise ZooError(f"--keep: expected a share above 0 and at most 1, got {args.keep}")
    require_dgl()
    from zoo.commands.plot import pictures

    subjects = [*map(pictures.from_smiles, args.smiles), *map(pictures.generated, args.generate)]
    subjects += [pictures.from_recipe(args.recipe[0], args.recipe[1:], args.index)] if args.recipe else []
    given = {name: value for name, value in (("ks", args.k), ("keep", args.keep)) if value}
    subjects = [replace(subject, **given) for subject in subjects or [pictures.generated("communities")]]
    pictures.save_pictures(subjects, args.out.expanduser(), args.format)
