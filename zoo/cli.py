"""The ``zoo`` command: it finds the sub-command in :mod:`zoo.commands`, and turns errors into messages."""

import argparse
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path

from zoo.commands import version
from zoo.errors import ZooError, explain

log = logging.getLogger("zoo")
COMMANDS = ("train", "predict", "eval", "sweep", "diagnose", "plot", "list", "show", "benchmark")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    top = argparse.ArgumentParser(prog="zoo", description="A modular zoo of graph transformers on DGL.")
    top.add_argument("--version", dest="action", action="store_const", const=version.run, help=version.__doc__)
    top.set_defaults(action=lambda args: top.error("name a command"))
    parsers, named = top.add_subparsers(metavar="COMMAND"), bool(words) and words[0] in COMMANDS
    for name in words[:1] if named else COMMANDS:
        command = import_module(f"zoo.commands.{name}")
        about = command.__doc__
        parser = parsers.add_parser(name, help=about, description=about, formatter_class=argparse.RawTextHelpFormatter)
        command.define(parser)
        parser.set_defaults(action=command.run)
    return _report_errors(_parse_command(parser, words) if named else top.parse_args(words))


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
