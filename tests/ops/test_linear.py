import pytest
import torch

from zoo.ops.linear import MIN_ROWS, linear


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (52, 156), (128, 64)])
@pytest.mark.parametrize("relu", [False, True])
def test_the_kernel_matches_float64(inputs, outputs, relu):
    torch.manual_seed(0)
    x = torch.randn(inputs, MIN_ROWS + 43).T  # not contiguous
    given = [tensor.requires_grad_() for tensor in (x, torch.randn(outputs, inputs), torch.randn(outputs))]
    fast, oracle = linear(*given, relu=relu), given[0].double() @ given[1].double().T + given[2]
    oracle, upstream = oracle.relu() if relu else oracle, torch.randn_like(fast)
    assert type(fast.grad_fn).__name__ == "LinearBackward"
    found, expected = ((out, *torch.autograd.grad(out, given, upstream)) for out in (fast, oracle.float()))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
