"""Predict new molecules or graphs with a trained run."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zoo.commands.arguments import add_device
from zoo.files import STREAMS
from zoo.stack import require_dgl


def define(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_DIR", help="a run folder; one from --seeds predicts as an ensemble")
    parser.add_argument("input", metavar="INPUT", help="a table of SMILES, a CSVDataset folder or a DGL .bin file")
    parser.add_argument(
        "--out", metavar="CSV", required=True, help="the input's columns, then the predictions; - prints them"
    )
    parser.add_argument("--smiles", metavar="COLUMN", help="default: the name it had in training, or smiles")
    parser.add_argument("--decimal", choices=("point", "comma"), help="where a folder's tables do not show their mark")
    add_device(parser)


def run(args: Namespace) -> None:
    require_dgl()
    from zoo.prediction import Predictor

    if args.out == "-" or Path(args.out).parent in STREAMS:  # keeps the table apart from the log
        logging.getLogger("zoo").setLevel(logging.WARNING)
    Predictor(args.run, args.device).predict_file(args.input, args.out, args.smiles, args.decimal)
