"""Checkpoints that a release wrote must give the same predictions in every later one. Add files; never replace them."""

import json
from pathlib import Path

import dgl
import pytest
import torch

from zoo.prediction import Predictor

FOLDER = Path(__file__).parent / "golden/checkpoints_format_1"


def predictions(file):
    """For a path with a triangle near one end, which has no symmetry."""
    g = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3, 4, 5, 1], [1, 2, 3, 4, 5, 6, 3])))
    g.ndata["feat"] = torch.eye(3)[[0, 1, 2, 2, 0, 1, 1]]
    return Predictor(file, "cpu").predict_graphs(g).filter(like="prob_").iloc[:, 0].tolist()


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.safetensors")), ids=lambda file: file.stem)
def test_a_released_checkpoint_predicts_as_it_did(file):
    expected = json.loads((FOLDER / "predictions.json").read_text())[file.stem]
    assert predictions(file) == pytest.approx(expected, rel=1e-3, abs=0)
