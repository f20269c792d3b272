"""Predict new molecules or graphs with a trained run."""

from argparse import ArgumentParser, Namespace

from zoo.commands.arguments import add_device, quiet_if_piped
from zoo.stack import require_dgl


def define(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder or a shipped model; seeds and folds are averaged")
    parser.add_argument("input", metavar="INPUT", help="a table of SMILES, a CSVDataset folder or a DGL .bin file")
    parser.add_argument(
        "--out", metavar="CSV", required=True, help="the input's columns, then the predictions; - prints them"
    )
    parser.add_argument("--smiles", metavar="COLUMN", help="default: the name it had in training, or smiles")
    parser.add_argument("--decimal", choices=("point", "comma"), help="where a folder's tables do not show their mark")
    parser.add_argument("--embeddings", action="store_true", help="add what the head gets, as emb_0, emb_1, ...")
    add_device(parser)


def run(args: Namespace) -> None:
    require_dgl()
    from zoo.prediction import Predictor

    quiet_if_piped(args.out)
    Predictor(args.run, args.device, embeddings=args.embeddings).predict_file(
        args.input, args.out, args.smiles, args.decimal
    )
