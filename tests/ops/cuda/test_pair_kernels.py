import pytest
import torch

from tests.ops.cuda.devices import on_triton_devices
from tests.ops.pair_cases import assert_kernel_matches, example, make_extreme, results, variant
from zoo.nn.layers.trial import compare


def small(kind, **sizes):
    return example(kind, **{"nodes": 6, "pairs": 75} | sizes)


@on_triton_devices
@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        (variant(3, 8), 75),
        (variant(2, 12, stored=21, rates=(0.2, 0.6)), 75),
        (variant(2, 13, rates=(0.5, 0.0), norm="layer"), 75),
        (variant(2, 16, norm=None, rates=(0.7, 0.1)), 75),
        (variant(3, 24, branches=1, rates=(0.0, 0.1), norm="rms"), 75),
        (variant(3, 24, branches=1), 75),
        (variant(5, 1, stored=3, branches=1), 1),
    ],
    ids=lambda kind: "-".join(map(str, kind[:5])) if isinstance(kind, tuple) else "",
)
def test_outputs_and_gradients_match_the_layer(device, kind, pairs):
    assert_kernel_matches(kind, small(kind, pairs=pairs), device=device)


@on_triton_devices
def test_scores_of_any_size_and_empty_rows(device):
    kind = variant(2, 8)
    assert_kernel_matches(kind, make_extreme(small(kind)), tolerance=2e-4, device=device)


@on_triton_devices
def test_a_scale_or_a_bias_may_be_missing(device):
    kind = variant(2, 8)
    case = small(kind)
    case.layer.low.enhancer.scale = case.layer.low.enhancer.bias = case.layer.high.enhancer.bias = None
    assert_kernel_matches(kind, case, device=device)


@on_triton_devices
def test_zero_gates_give_finite_gradients(device):
    kind = variant(2, 8, branches=1)
    case = small(kind)
    for weight in case.layer.low.gate.parameters():
        weight.data.zero_()
    assert_kernel_matches(kind, case, device=device)


@on_triton_devices
def test_a_nan_is_not_hidden(device):
    kind = variant(1, 8, branches=1, norm=None)
    case = small(kind)
    case.inputs["values"][:] = torch.nan
    assert results(case, kind, device)["messages"][0, 1].isnan().all()


@on_triton_devices
@pytest.mark.parametrize(("dtype", "stored", "tolerance"), [(torch.float32, None, 2e-5), (torch.bfloat16, 16, 3e-2)])
def test_padding_and_storage_types(device, dtype, stored, tolerance):
    compare(device, variant(2, 8, stored=stored, rates=(0.2, 0.1), dtype=dtype), tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize(("heads", "head_dim"), [(4, 8), (8, 8), (8, 12), (4, 13), (4, 16), (4, 24), (1, 128)])
def test_a_full_gpu_is_right_and_repeats_itself(heads, head_dim):
    kind, device = variant(heads, head_dim, rates=(0.2, 0.1)), torch.device("cuda", 0)
    case = example(kind, nodes=700, pairs=20_000)
    assert_kernel_matches(kind, case, tolerance=3e-3, device=device)  # of millions of values, a few lie on a kink
    torch.testing.assert_close(*(results(case, kind, device) for _ in range(2)), rtol=0, atol=0)
