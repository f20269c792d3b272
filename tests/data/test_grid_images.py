import numpy as np
import pytest
import scipy.io

from zoo import GridImages
from zoo.runs import train

SIDE = 8
PATH = np.eye(SIDE, k=1) + np.eye(SIDE, k=-1)
GRID = np.kron(PATH, np.eye(SIDE)) + np.kron(np.eye(SIDE), PATH)
IMAGES = np.random.default_rng(0).random((SIDE**2, 3))
INNER = np.pad(np.ones((SIDE - 4, SIDE - 4), np.uint8), 2).reshape(-1, 1)


@pytest.fixture(autouse=True)
def small_grid(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_DATA", str(tmp_path))
    (tmp_path / "grid2d").mkdir()
    scipy.io.savemat(tmp_path / "grid2d/2Dgrid.mat", {"A": GRID.astype(np.uint8), "F": IMAGES, "mask": INNER})


@pytest.mark.parametrize(
    ("name", "response", "tolerance"),
    [
        ("low_pass", lambda lam: np.exp(-10 * lam**2), 1e-6),
        ("high_pass", lambda lam: 1 - np.exp(-10 * lam**2), 1e-6),
        ("band_pass", lambda lam: np.exp(-10 * (lam - 1) ** 2), 1e-6),
        ("band_reject", lambda lam: 1 - np.exp(-10 * (lam - 1) ** 2), 1e-6),
        ("comb", lambda lam: np.abs(np.sin(np.pi * lam)), 1e-5),
    ],
)
def test_the_target_is_the_image_filtered_in_the_eigenbasis(name, response, tolerance):
    scale = GRID.sum(1) ** -0.5
    values, vectors = np.linalg.eigh(np.eye(len(GRID)) - scale[:, None] * GRID * scale)
    expected = np.where(INNER, vectors * response(values) @ vectors.T @ IMAGES[:, [1]], np.nan)
    np.testing.assert_allclose(GridImages(response=name).load(seed=4).train.labels, expected, atol=tolerance)


def test_the_recipe_learns_a_band_pass(tmp_path):
    assert train("grokformer_filter_fitting", ["train.epochs=200"], out=tmp_path / "run", device="cpu")["test"] < 0.01
