from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.sparse import csr_matrix
from torch import nn

from zoo import FeatureEncoder
from zoo.diagnostics import FALSE_ALARM_RATE, chance_band, model_spectra, weight_spectrum

GOLDEN = np.load(Path(__file__).parents[1] / "golden" / "weightwatcher.npz")
UNTRAINED, PLANTED = ["square", "tall", "small"], ["square_spiked", "wide_spiked"]


def with_spectrum(eigenvalues, rows, rng):
    left, _ = np.linalg.qr(rng.normal(size=(rows, len(eigenvalues))))
    right, _ = np.linalg.qr(rng.normal(size=(len(eigenvalues),) * 2))
    return left * np.sqrt(eigenvalues) @ right


@pytest.mark.parametrize("name", [*UNTRAINED, *PLANTED, "heavy", "low_rank"])
def test_power_law_matches_weightwatcher(name):
    fit = weight_spectrum(torch.from_numpy(GOLDEN[f"{name}_W"]).float())
    np.testing.assert_allclose(fit.eigenvalues, GOLDEN[f"{name}_eigenvalues"], rtol=1e-9, atol=1e-9)
    expected = [GOLDEN[f"{name}_{key}"] for key in ("alpha", "sigma", "xmin", "num_pl_spikes", "D")]
    np.testing.assert_allclose([fit.alpha, fit.alpha_error, fit.xmin, fit.tail_size, fit.ks_distance], expected, 1e-9)


@pytest.mark.parametrize("name", UNTRAINED + PLANTED)
def test_spikes_match_weightwatcher(name):
    fit = weight_spectrum(GOLDEN[f"{name}_W"])
    assert fit.mp_spikes == GOLDEN[f"{name}_num_spikes"]
    assert fit.verdict == ("learned" if name in PLANTED else "like chance")


@pytest.mark.parametrize("alpha", [1.8, 2.5, 4.0, 6.0])
def test_planted_exponents_are_recovered(alpha):
    rng = np.random.default_rng(0)
    fits = [weight_spectrum(with_spectrum(1 + rng.pareto(alpha - 1, 200), 240, rng)) for _ in range(9)]
    assert np.median([fit.alpha for fit in fits]) == pytest.approx(alpha, rel=0.06)
    assert sum(abs(fit.alpha - alpha) < 3 * fit.alpha_error for fit in fits) >= 8


@pytest.mark.parametrize("shape", [(48, 48), (96, 48), (16, 32)])
@pytest.mark.parametrize("init", [nn.init.kaiming_uniform_, nn.init.xavier_normal_])
def test_untrained_matrices_are_rarely_called_learned(shape, init):
    torch.manual_seed(0)
    fits = [weight_spectrum(init(torch.empty(shape))) for _ in range(800)]
    assert np.mean([fit.verdict == "learned" for fit in fits]) <= FALSE_ALARM_RATE
    band, alphas = chance_band(*shape), np.array([fit.alpha for fit in fits])
    assert 0.95 <= np.mean((band.low <= alphas) & (alphas <= band.high)) <= 0.99
    assert np.median(alphas) == pytest.approx(band.median, rel=0.08)


def test_the_marchenko_pastur_fit_finds_the_noise_under_spikes():
    rng = np.random.default_rng(0)
    planted = 0.05 * rng.normal(size=(400, 5)) @ rng.normal(size=(5, 100))
    mp = weight_spectrum(0.1 * rng.normal(size=(400, 100)) + planted).mp
    assert mp.spikes == 5
    assert (mp.lower_edge, mp.upper_edge) == pytest.approx((0.01 * (20 - 10) ** 2, 0.01 * (20 + 10) ** 2), rel=0.04)
    assert quad(mp.density, mp.lower_edge, mp.upper_edge)[0] == pytest.approx(1)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_fit_ignores_scale_and_transposition(scale):
    plain, scaled = weight_spectrum(GOLDEN["wide_spiked_W"]), weight_spectrum(scale * GOLDEN["wide_spiked_W"].T)
    assert (scaled.alpha, scaled.xmin / scale**2) == pytest.approx((plain.alpha, plain.xmin))
    assert (scaled.mp_spikes, scaled.chance) == (plain.mp_spikes, plain.chance)


@pytest.mark.parametrize(
    ("matrix", "reason"),
    [
        (torch.randn(3, 100), "too small"),
        (torch.empty(0, 9), "too small"),
        (torch.zeros(20, 20), "constant"),
        (torch.full((20, 30), 0.3), "constant"),
        (torch.eye(30).to_sparse(), "all equal"),
        (nn.init.orthogonal_(torch.empty(40, 30)), "all equal"),
        (torch.randn(30, 2) @ torch.randn(2, 30), "rank is 2"),
        (torch.randn(20, 20).fill_diagonal_(float("nan")), "not finite"),
        (torch.randn(20, 20).fill_diagonal_(float("inf")), "not finite"),
        (np.eye(20) * 1e200, "too large"),
        (np.full((9, 9), "a", dtype=object), "real numbers"),
        ([[1, 2], [3]], "real numbers"),
        (None, "not a matrix"),
        (torch.randn(50), "not a matrix"),
        (torch.tensor(1.0), "not a matrix"),
        (torch.randn(20, 20, dtype=torch.cfloat), "real numbers"),
        (torch.empty(20, 20, device="meta"), "real numbers"),
    ],
)
def test_odd_matrices_get_a_reason_and_no_number(matrix, reason):
    fit = weight_spectrum(matrix)
    assert reason in fit.reason
    assert fit.verdict == "no fit"
    assert {fit.alpha, fit.alpha_error, fit.xmin, fit.tail_size, fit.mp_spikes, fit.chance} == {None}


@pytest.mark.parametrize("kind", ["uint16", ">f8", "longdouble", "object", "sparse", "reversed", "list"])
def test_any_way_to_store_the_numbers_gives_the_same_fit(kind):
    matrix = np.random.default_rng(0).integers(100, size=(30, 24))
    others = {"sparse": csr_matrix(matrix), "reversed": matrix.astype(float)[::-1], "list": matrix.tolist()}
    stored = others[kind] if kind in others else matrix.astype(kind)
    assert weight_spectrum(stored).alpha == pytest.approx(weight_spectrum(torch.tensor(matrix)).alpha)


def test_query_key_and_value_are_analysed_apart():
    layer = nn.TransformerEncoderLayer(32, 4, 64).bfloat16()
    spectra = model_spectra(layer)
    names = [f"self_attn.{name}" for name in ("query", "key", "value", "out_proj")]
    assert list(spectra) == [*names, "linear1", "linear2"] == list(model_spectra(layer.state_dict()))
    key = layer.self_attn.in_proj_weight[32:64].detach().double()
    np.testing.assert_allclose(spectra["self_attn.key"].eigenvalues[::-1], torch.linalg.svdvals(key) ** 2, atol=1e-12)


def test_embedding_tables_are_analysed_apart():
    spectra = model_spectra(FeatureEncoder([119, 12], dim=32))
    assert {name: fit.shape for name, fit in spectra.items()} == {"table_0": (32, 119), "table_1": (32, 12)}


def test_convolutions_count_and_lazy_layers_do_not():
    spectra = model_spectra(nn.Sequential(nn.Conv2d(4, 16, 3), nn.LazyLinear(8)))
    assert {name: fit.shape for name, fit in spectra.items()} == {"0": (16, 36)}
