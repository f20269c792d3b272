"""Score a saved run, on its own data or on other data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zoo.commands.arguments import add_device, quiet_if_piped
from zoo.stack import require_dgl


def define(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, a checkpoint, or the name of a shipped model")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="such as data.path=new.csv")
    splits = "train", "valid", "test", "all"
    parser.add_argument("--split", choices=splits, help="default: valid and test; all scores every row, as test")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write JSON with the keys of result.json")
    add_device(parser)


def run(args: Namespace) -> None:
    require_dgl()
    from zoo.evaluation import evaluate
    from zoo.files import writing
    from zoo.training.results import to_json
    from zoo.training.run_folder import require_spare

    if out := args.out and args.out.expanduser():
        require_spare(out, [Path(key.partition("=")[2]).expanduser() for key in args.overrides], args.run)
        quiet_if_piped(out)
    result = evaluate(args.run, args.overrides, split=args.split, device=args.device)
    if out:
        with writing(out) as target, target.open("a", encoding="utf-8") as file:
            print(to_json(result, indent=2), file=file)
