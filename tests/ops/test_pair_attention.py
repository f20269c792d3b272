import pytest
import torch

from tests.ops.pair_cases import assert_kernel_matches, example, make_extreme, results, variant
from zoo.ops import sparse
from zoo.ops.dropout import draw_mask


@pytest.mark.parametrize("rates", [(0.0, 0.0), (0.3, 0.2)], ids=["plain", "dropout"])
@pytest.mark.parametrize(("heads", "head_dim"), [(8, 8), (8, 12), (4, 13), (4, 16), (4, 24), (3, 4), (1, 5), (16, 2)])
def test_kernel_matches_the_layer(heads, head_dim, rates):
    assert_kernel_matches(variant(heads, head_dim, rates=rates))


@pytest.mark.parametrize(
    "options",
    [{"branches": 1}, {"stored": 19}, {"stored": 70}, *({"norm": n} for n in (None, "layer", "rms"))],
    ids=str,
)
@pytest.mark.parametrize("sizes", [{}, {"pairs": 1}, {"nodes": 400}, {"padding": 7}], ids=str)
def test_kernel_matches_the_layer_in_every_form(options, sizes):
    kind = variant(4, 13, rates=(0.1, 0.1), **options)
    assert_kernel_matches(kind, example(kind, **sizes))


@pytest.mark.parametrize(("heads", "head_dim"), [(4, 16), (3, 5)])
def test_scores_of_any_size_and_empty_rows(heads, head_dim):
    """A score of 350 has a float32 error of 3e-5, and softmax passes that on."""
    kind = variant(heads, head_dim, rates=(0.2, 0.0))
    case = make_extreme(example(kind, pairs=900))
    assert_kernel_matches(kind, case, tolerance=2e-4)
    messages = results(case, kind)["messages"].unflatten(2, (heads, -1))
    assert not messages[:, 0].any() and not messages[0, 2].any() and not messages[:, 1, 0].any()


@pytest.mark.parametrize("form", ["heads first", "one column", "strided", "none"])
def test_a_modulation_may_lie_in_memory_in_any_way(form):
    kind = variant(4, 4)
    case = example(kind)
    forms = {
        "heads first": lambda table: table.T.contiguous().T,
        "one column": lambda table: table[:, :1].clone(),
        "strided": lambda table: table.repeat(1, 2)[:, :4],
    }
    for name, enhancer in ("scale", case.layer.low.enhancer), ("bias", case.layer.high.enhancer):
        table = getattr(enhancer, name).data
        setattr(enhancer, name, torch.nn.Parameter(forms[form](table)) if form in forms else None)
    assert_kernel_matches(kind, case)


def test_no_gradient_passes_where_the_signed_square_root_is_at_zero():
    kind = variant(4, 13)
    case = example(kind)
    case.layer.low.gate.weight.data[5], case.layer.low.gate.bias.data[5] = 0, 0
    assert_kernel_matches(kind, case)
    found = results(case, kind)
    assert not found["the gradient of low.gate.bias"][5] and found["the gradient of low.shift.bias"][5]


@pytest.mark.parametrize("norm", ["batch", "layer"])
def test_bf16_storage_stays_close_to_the_layer(norm):
    assert_kernel_matches(variant(4, 13, norm=norm, dtype=torch.bfloat16), tolerance=1e-2)


def test_results_repeat_bit_for_bit_and_agree_across_thread_counts():
    kind, before = variant(4, 8, rates=(0.2, 0.1), norm="layer"), torch.get_num_threads()
    case, runs = example(kind, pairs=3000), []
    try:
        for threads in (2, 2, 1):
            torch.set_num_threads(threads)
            runs.append(results(case, kind))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(runs[0], runs[1], rtol=0, atol=0)
    for name, value in runs[0].items():
        assert (value - runs[2][name]).norm() <= 1e-5 * value.norm()


def test_the_open_path_is_the_same_without_dgl_sparse(monkeypatch):
    kind = variant(3, 4)
    case = make_extreme(example(kind))
    expected = results(case, kind, fused=False)
    monkeypatch.setattr(sparse, "dgl_sparse", lambda: None)
    torch.testing.assert_close(results(case, kind, fused=False), expected)


def test_dropout_masks_have_the_rate_and_no_pattern():
    ones = torch.ones(20_000, 8, dtype=torch.float64)
    torch.manual_seed(0)
    first, second = (draw_mask(0.3, True, ones.device).apply(ones) for _ in range(2))
    assert first.unique().tolist() == [0, 1 / 0.7]
    assert ((first == 0).double().mean(0) - 0.3).abs().max() < 0.015
    correlations = torch.cat([first[1:], first[:-1], second[1:]], dim=1).T.corrcoef() - torch.eye(24)
    assert correlations.abs().max() < 0.035
