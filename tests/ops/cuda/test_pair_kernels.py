import pytest
import torch

from tests.ops.cuda.stand_ins import on_triton_devices
from tests.ops.pair_cases import assert_matches_reference, outputs_and_gradients, random_inputs
from zoo.ops.cuda.pair_attention import pair_attention
from zoo.ops.cuda.pair_trial import Variant, compare


def small_inputs(*sizes, **options):
    inputs = random_inputs(*sizes, **{"nodes": 5, "pairs": 75} | options)
    inputs[3].pair_bias[:, 1] += 0.01  # off the ReLU's kink, where a GPU's approximate root could fall on either side
    return inputs


@pytest.fixture(autouse=True)
def poisoned_memory(monkeypatch):
    """A kernel that reads what none has written then gives NaN."""
    new_empty, empty_like = torch.Tensor.new_empty, torch.empty_like

    def poison(tensor):
        return tensor.fill_(torch.nan) if tensor.is_floating_point() else tensor

    monkeypatch.setattr(torch.Tensor, "new_empty", lambda self, *shape, **options: poison(new_empty(self, *shape)))
    monkeypatch.setattr(torch, "empty_like", lambda like, **options: poison(empty_like(like, **options)))


@on_triton_devices
@pytest.mark.parametrize(
    ("heads", "head_dim", "options", "dropout"),
    [
        (3, 8, {}, None),
        (2, 12, {"stored": 21}, (0.2, 0.6)),
        (2, 13, {}, (0.5, 0.0)),
        (2, 16, {"update": False}, (0.7, 0.1)),
        (3, 24, {"branches": 1}, (0.0, 0.1)),
        (5, 1, {"stored": 3, "branches": 1, "pairs": 1}, None),
    ],
    ids=str,
)
def test_outputs_and_gradients_match_the_reference(device, heads, head_dim, options, dropout):
    assert_matches_reference(pair_attention, small_inputs(heads, head_dim, **options), dropout, device=device)


@on_triton_devices
def test_zero_gates_give_finite_gradients(device):
    inputs = small_inputs(2, 8, branches=1)
    inputs[3].pair_weight[:, 0] = inputs[3].pair_bias[:, 0] = 0
    assert_matches_reference(pair_attention, inputs, device=device)


@on_triton_devices
def test_a_nan_is_not_hidden(device):
    inputs = small_inputs(1, 8, branches=1, update=False)
    inputs[2][:] = torch.nan
    assert outputs_and_gradients(pair_attention, inputs, device=device)["messages"][0, 1].isnan().all()


@on_triton_devices
@pytest.mark.parametrize(("dtype", "skip_dims", "tolerance"), [(torch.float32, 1, 2e-5), (torch.bfloat16, 2, 3e-2)])
def test_padding_and_storage_types(device, dtype, skip_dims, tolerance):
    compare(pair_attention, Variant(2, 2, 8, 16, skip_dims, (0.2, 0.1), dtype, backward=True), device, tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize(("heads", "head_dim"), [(4, 8), (8, 8), (8, 12), (4, 13), (4, 16), (4, 24), (1, 128)])
def test_a_full_gpu_is_right_and_repeats_itself(heads, head_dim):
    inputs = small_inputs(heads, head_dim, nodes=700, pairs=20_000)
    # Among millions of values, a few are within rounding of a kink.
    assert_matches_reference(pair_attention, inputs, (0.2, 0.1), tolerance=3e-3, device="cuda")
    first, second = (outputs_and_gradients(pair_attention, inputs, (0.2, 0.1), device="cuda") for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
