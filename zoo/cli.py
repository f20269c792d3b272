"""The ``zoo`` command. Each sub-command imports what it needs only when it runs, so that ``--help`` is instant."""

import argparse
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from zoo.benchmark import SUITES, Options
from zoo.errors import ZooError, explain
from zoo.stack import require_dgl

log = logging.getLogger("zoo")
Action = Callable[[argparse.Namespace], None]


def train(parser: argparse.ArgumentParser) -> Action:
    """Train a recipe."""
    _add_recipe(parser)
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under runs/)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="draws the weights, the order and any random split")
    seeds.add_argument("--seeds", type=int, nargs="+", metavar="N", help="one run for each seed, and their mean")
    _add_device(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the last checkpoint, if there is one")

    def run(args: argparse.Namespace) -> None:
        _check_recipe(args.recipe, args.overrides)
        from zoo import runs

        options = {name: getattr(args, name) for name in ("out", "seed", "seeds", "device", "resume")}
        runs.train(args.recipe, args.overrides, **options)

    return run


def sweep(parser: argparse.ArgumentParser) -> Action:
    """Train recipes x values x seeds, and tabulate the scores. Run it again to go on where it stopped."""
    parser.add_argument("sweep", metavar="SWEEP", help="a sweep file, or the name of a shipped one")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="applied to every run")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder for all runs (default: runs/SWEEP)")
    parser.add_argument("--base", metavar="RECIPE", help="use this recipe in place of the sweep's base")
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="use these in place of the sweep's seeds")
    parser.add_argument(
        "--devices", "--device", nargs="+", metavar="D", help="one run at a time on each: cuda:0 cuda:1"
    )

    def run(args: argparse.Namespace) -> None:
        from zoo.sweep.plan import read_sweep
        from zoo.sweep.running import run_sweep

        run_sweep(read_sweep(args.sweep, args.overrides, args.base, args.seeds), args.out, args.devices or [None])

    return run


def list_entries(parser: argparse.ArgumentParser) -> Action:
    """List the blocks, datasets and recipes."""

    def run(args: argparse.Namespace) -> None:
        require_dgl()
        from zoo.catalogue import listing

        print(listing())

    return run


def show(parser: argparse.ArgumentParser) -> Action:
    """Print a resolved recipe and its parameter count. Nothing is downloaded."""
    _add_recipe(parser)

    def run(args: argparse.Namespace) -> None:
        _check_recipe(args.recipe, args.overrides)
        from zoo.catalogue import describe_recipe

        print(describe_recipe(args.recipe, args.overrides))

    return run


def predict(parser: argparse.ArgumentParser) -> Action:
    """Predict new molecules or graphs with a trained run."""
    parser.add_argument("run", metavar="RUN_DIR", help="a run folder; one from --seeds predicts as an ensemble")
    parser.add_argument("input", metavar="INPUT", help="a CSV file of SMILES, a CSVDataset folder or a DGL .bin file")
    parser.add_argument("--out", metavar="CSV", required=True, help="the input's columns, then the predictions")
    parser.add_argument("--smiles", metavar="COLUMN", help="default: the name it had in training, or smiles")
    parser.add_argument("--decimal", choices=("point", "comma"), help="where a folder's tables do not show their mark")
    _add_device(parser)

    def run(args: argparse.Namespace) -> None:
        require_dgl()
        from zoo.prediction import Predictor

        Predictor(args.run, args.device).predict_file(args.input, args.out, args.smiles, args.decimal)

    return run


def diagnose(parser: argparse.ArgumentParser) -> Action:
    """Print the weight spectra of a run, and write its report.html and CSV files."""
    parser.add_argument("run", metavar="RUN_DIR", help="a run folder, or any .safetensors file")
    parser.add_argument("--out", metavar="DIR", help="default: the run folder, or NAME-diagnosis beside the file")
    parser.add_argument("--all", action="store_true", help="print every matrix, not only the attention's")

    def run(args: argparse.Namespace) -> None:
        require_dgl()
        from zoo import diagnosis

        diagnosis.diagnose(args.run, args.out, every_matrix=args.all)

    return run


def plot(parser: argparse.ArgumentParser) -> Action:
    """Draw a graph's spectral metrics, the pairs that the pruner keeps, and the filters."""
    graphs = "communities (the default), dodecahedron, desargues, grid, ring or random"
    parser.add_argument("--smiles", nargs="+", default=[], help="molecules")
    parser.add_argument("--generate", nargs="+", default=[], metavar="NAME", help=graphs)
    parser.add_argument("--recipe", nargs="+", metavar=("RECIPE", "key=value"), help="a graph of this recipe's dataset")
    parser.add_argument("--index", type=int, default=0, metavar="N", help="which graph, or which node of a large one")
    parser.add_argument("--k", type=int, nargs="+", default=[8], help="the longest walk; several are set side by side")
    parser.add_argument("--keep", type=float, default=0.3, help="the share of pairs a branch keeps (default: 0.3)")
    parser.add_argument("--out", type=Path, default=Path("plots"), metavar="DIR", help="default: plots")

    def run(args: argparse.Namespace) -> None:
        if not all(1 <= k <= 10_000 for k in args.k) or len(args.k) > 12:
            raise ZooError(f"--k: expected at most 12 numbers from 1 to 10000, got {args.k}")
        if not 0 < args.keep <= 1:
            raise ZooError(f"--keep: expected a share above 0 and at most 1, got {args.keep}")
        require_dgl()
        from zoo import plotting

        subjects = [*map(plotting.from_smiles, args.smiles), *map(plotting.generated, args.generate)]
        subjects += [plotting.from_recipe(args.recipe[0], args.recipe[1:], args.index)] if args.recipe else []
        plotting.save_pictures(
            subjects or [plotting.generated("communities")], args.k, args.keep, args.out.expanduser()
        )

    return run


def benchmark(parser: argparse.ArgumentParser) -> Action:
    """Time the zoo beside the authors' way of computing each model."""
    parser.epilog = "suites:\n" + "\n".join(f"  {name:<12}{about}" for name, about in SUITES.items())
    parser.add_argument("words", nargs="*", metavar="[SUITE] CASE", help="a suite (default: step), then its cases")
    parser.add_argument("--device", default=Options.device, help="cpu or cuda (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=Options.repeats, metavar="N", help="timed rounds")
    parser.add_argument("--batch-size", type=int, metavar="N", help="graphs in a batch")

    def run(args: argparse.Namespace) -> None:
        from zoo.benchmark.table import print_suite

        print_suite(args.words, Options(device=args.device, repeats=args.repeats, batch_size=args.batch_size))

    return run


COMMANDS: dict[str, Callable[[argparse.ArgumentParser], Action]] = {
    "train": train,
    "predict": predict,
    "sweep": sweep,
    "diagnose": diagnose,
    "plot": plot,
    "list": list_entries,
    "show": show,
    "benchmark": benchmark,
}


def _version(args: argparse.Namespace) -> None:
    require_dgl()
    from zoo.catalogue import describe_stack

    print(describe_stack())


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a recipe file, or the name of a shipped one")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="such as train.epochs=3")


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: the GPU if there is one)")


def _check_recipe(name: str, overrides: Sequence[str]) -> None:
    """Report what can be found without torch, which takes seconds to import."""
    from zoo.config.recipe import load_recipe

    recipe = load_recipe(name, overrides)
    from zoo.config.building import construct
    from zoo.training.settings import TrainSettings

    construct(TrainSettings, recipe["train"], "train")
    require_dgl()


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    top = argparse.ArgumentParser(prog="zoo", description="A modular zoo of graph transformers on DGL.")
    top.add_argument("--version", dest="action", action="store_const", const=_version, help="versions, device, kernels")
    top.set_defaults(action=lambda args: top.error("name a command"))
    parsers = top.add_subparsers(metavar="COMMAND")
    for name, define in COMMANDS.items():
        about = define.__doc__
        parser = parsers.add_parser(name, help=about, description=about, formatter_class=argparse.RawTextHelpFormatter)
        parser.set_defaults(action=define(parser))
    command = parsers.choices.get(words[0]) if words else None
    return _report_errors(_parse_command(command, words) if command else top.parse_args(words))


def _parse_command(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Let ``a.b=value`` stand anywhere, even after a list of seeds."""
    takes_overrides = parser.get_default("overrides") is not None
    overrides: list[str] = []
    others: list[str] = []
    for before, word in pairwise(words):
        is_override = takes_overrides and re.match(r"\w+\.[\w.]+=", word) and before != "--out"
        (overrides if is_override else others).append(word)
    args = parser.parse_intermixed_args(others)
    args.overrides = [*getattr(args, "overrides", []), *overrides]
    return args


def _report_errors(args: argparse.Namespace) -> int:
    first = os.environ.get("RANK", "0") == "0"
    if "RANK" in os.environ:  # or every process advises against looking for unused weights
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    logging.raiseExceptions = False  # a run goes on quietly if its output is closed, as by `| head`
    notes, problems, level = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr), log.level
    notes.addFilter(lambda record: record.levelno < logging.WARNING)
    problems.setLevel(logging.WARNING)
    log.handlers += [notes, problems]
    log.setLevel(logging.INFO if first else logging.ERROR)
    if str(Path.cwd()) not in sys.path:  # where a recipe's `_block_: my_module.MyLayer` is found
        sys.path.append(str(Path.cwd()))
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    try:
        args.action(args)
    except BrokenPipeError:  # such as `zoo list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ZooError, OSError) as error:
        log.error(f"error: {explain(error)}", exc_info=bool(os.environ.get("ZOO_TRACEBACK")))
        return 1
    except KeyboardInterrupt:
        log.warning("Interrupted." + " The same command with --resume goes on from here." * hasattr(args, "resume"))
        return 130
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        del log.handlers[-2:]
        log.setLevel(level)
    return 0
