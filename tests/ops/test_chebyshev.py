import numpy as np
import pytest
import torch

from zoo.ops import chebyshev, sparse
from zoo.ops.adjacency import Adjacency
from zoo.ops.chebyshev import cpu


@pytest.fixture(autouse=True)
def cut_into_parts(monkeypatch):
    monkeypatch.setattr(cpu, "SHARED_FROM", 0)


def problem(nodes, width, terms):
    torch.manual_seed(0)
    src, dst = torch.randint(nodes - 1, (2, 30 * nodes))
    return src, dst, torch.randn(terms, dtype=torch.float64), *torch.randn(2, nodes, width)


@pytest.mark.parametrize("backend", ["kernel", "dgl.sparse", "torch"])
@pytest.mark.parametrize(("width", "terms"), [(1, 1), (3, 2), (8, 9), (19, 30)])
def test_the_series_matches_numpy_on_the_eigenvalues(backend, width, terms, monkeypatch):
    if backend == "torch":
        monkeypatch.setattr(sparse, "dgl_sparse", lambda: None)
    src, dst, coefficients, x, probe = problem(400, width, terms)
    dense = np.zeros((400, 400))
    dense[src, dst] = dense[dst, src] = 1
    scale = dense.sum(1).clip(1) ** -0.5
    values, vectors = np.linalg.eigh(scale[:, None] * dense * scale)
    polynomials, spectrum = np.polynomial.chebyshev.chebvander(values, terms - 1), vectors.T @ x.numpy()

    untouched, run = x.clone(), cpu.series if backend == "kernel" else chebyshev.series
    out, dots = run(Adjacency.from_edges(src, dst, 400), coefficients, x, probe)
    np.testing.assert_allclose(out, vectors @ ((polynomials @ coefficients.numpy())[:, None] * spectrum), atol=1e-4)
    np.testing.assert_allclose(dots, (spectrum * (vectors.T @ probe.numpy())).sum(1) @ polynomials, 1e-5, 1e-3)
    assert x.equal(untouched)


def test_the_number_of_threads_does_not_change_a_bit():
    src, dst, *arguments = problem(2000, 3, 10)
    results, before = [], torch.get_num_threads()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(cpu.series(Adjacency.from_edges(src, dst, 2000), *arguments))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize(("order", "frequency"), [(1, 8), (3, 8), (6, 16), (10, 8)])
def test_an_expansion_stays_close_over_the_whole_spectrum(order, frequency):
    coefficients = chebyshev.expand(lambda lam: torch.sin(frequency * lam**order), tolerance=2e-6)
    grid = np.linspace(0, 2, 2001)
    series = np.polynomial.chebyshev.chebval(1 - grid, coefficients.numpy())
    np.testing.assert_allclose(series, np.sin(frequency * grid**order), atol=3e-5)
