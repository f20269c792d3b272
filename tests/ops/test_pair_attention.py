import pytest
import torch

from tests.ops.pair_cases import assert_matches_reference, outputs_and_gradients, random_inputs
from zoo.ops import pair_reference, sparse
from zoo.ops.cpu import pair_attention as cpu
from zoo.ops.dropout import draw_seed, dropout_scale
from zoo.ops.pair_attention import pair_attention


@pytest.mark.parametrize("dropout", [None, (0.3, 0.2)], ids=["plain", "dropout"])
@pytest.mark.parametrize(("heads", "head_dim"), [(8, 8), (8, 12), (4, 13), (4, 16), (4, 24), (3, 4), (1, 5), (16, 2)])
def test_kernel_matches_the_reference(heads, head_dim, dropout):
    assert_matches_reference(cpu.pair_attention, random_inputs(heads, head_dim), dropout)


@pytest.mark.parametrize(
    "options",
    [{"branches": 1}, {"branches": 3}, {"stored": 19}, {"stored": 70}, {"update": False}, {"pairs": 1}, {"nodes": 400}],
    ids=str,
)
def test_kernel_matches_the_reference_in_every_form(options):
    assert_matches_reference(cpu.pair_attention, random_inputs(4, 13, **options), (0.1, 0.1))


def test_no_gradient_passes_where_the_signed_square_root_is_at_zero():
    inputs = random_inputs(4, 13)
    branches = inputs[3]
    branches.pair_weight[:, 0, 5], branches.pair_bias[:, 0, 5] = 0, 0
    assert_matches_reference(cpu.pair_attention, inputs)
    gradient = outputs_and_gradients(cpu.pair_attention, inputs)["gradient of pair_bias"]
    assert not gradient[:, 0, 5].any() and gradient[:, 1, 5].all()


def test_bf16_storage_stays_close_to_the_reference():
    def in_bf16(*args):
        with torch.autocast("cpu", torch.bfloat16):
            attended = pair_attention(*args)
        assert attended.pair_out.dtype == torch.bfloat16
        return attended

    assert_matches_reference(in_bf16, random_inputs(4, 13), tolerance=1e-2)


def test_results_repeat_bit_for_bit_and_agree_across_thread_counts():
    inputs, before = random_inputs(4, 8, pairs=3000), torch.get_num_threads()
    runs = []
    try:
        for threads in (2, 2, 1):
            torch.set_num_threads(threads)
            runs.append(outputs_and_gradients(cpu.pair_attention, inputs, (0.2, 0.1)))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(runs[0], runs[1], rtol=0, atol=0)
    for name, value in runs[0].items():
        assert (value - runs[2][name]).norm() < 1e-5 * value.norm()


def test_more_heads_than_the_kernel_has_lanes():
    assert_matches_reference(pair_attention, random_inputs(20, 2))


def test_reference_is_the_same_without_dgl_sparse(monkeypatch):
    inputs = random_inputs(3, 4)
    expected = outputs_and_gradients(pair_reference.pair_attention, inputs, dtype=torch.float64)
    monkeypatch.setattr(sparse, "dgl_sparse", lambda: None)
    found = outputs_and_gradients(pair_reference.pair_attention, inputs, dtype=torch.float64)
    torch.testing.assert_close(found, expected)


def test_dropout_masks_have_the_rate_and_no_pattern():
    rows, columns = torch.arange(20_000), torch.arange(8)
    torch.manual_seed(0)
    first, second = (dropout_scale(draw_seed(rows.device), rows, columns, 0.3) for _ in range(2))
    assert first.unique().tolist() == [0, 1 / 0.7]
    assert ((first == 0).double().mean(0) - 0.3).abs().max() < 0.015
    correlations = torch.cat([first[1:], first[:-1], second[1:]], dim=1).T.corrcoef() - torch.eye(24)
    assert correlations.abs().max() < 0.035
