"""The pair kernels against the layer's own code in float64."""

import torch

from zoo.nn.attention.grit_kernel import Variant
from zoo.nn.layers import trial

CPU = torch.device("cpu")


def variant(heads, head_dim, *, branches=2, stored=None, norm="batch", rates=(0.0, 0.0), dtype=torch.float32):
    return Variant(branches, heads, head_dim, stored, norm, rates, dtype, backward=True)


def example(kind, nodes=23, pairs=260, padding=0):
    return trial.example(kind, nodes, pairs, padding)


def make_extreme(case):
    """Biases of +-100, scales up to 50, and biases of -inf: on one head of a whole row, and on all heads of a pair."""
    generator = torch.Generator().manual_seed(2)
    for attention in case.layer.attentions():
        scale, bias = attention.enhancer.scale.data, attention.enhancer.bias.data
        scale.uniform_(-50, 50, generator=generator)
        bias.copy_(100 * torch.randn(bias.shape, generator=generator).sign())
        bias[case.g.dst == 1, 0] = bias[::7] = -torch.inf
    return case


def results(case, kind, device=CPU, fused=True):
    torch.manual_seed(0)
    return trial.outputs_and_gradients(case, kind, device, fused)


def assert_kernel_matches(kind, case=None, tolerance=2e-5, device=CPU):
    case = case or example(kind)
    found, expected = (results(case, kind, device, fused) for fused in (True, False))
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        # Batch norm cancels the bias before it, so that gradient is a sum of terms as large as its weight's.
        cancels = kind.norm == "batch" and name.endswith("pair_out.bias")
        size = expected[name.replace("bias", "weight")] if cancels else value
        error = (found[name] - value).norm() / size.norm().clamp(min=1)
        assert error < tolerance, f"{name}: relative error {error:.1e}"
