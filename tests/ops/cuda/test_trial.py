import sys

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tests.ops.cuda.devices import on_triton_devices
from tests.ops.pair_cases import CPU, variant
from zoo.nn.layers.trial import compare
from zoo.ops._triton import trial
from zoo.ops.pair_attention import cpu, size_limit


@pytest.fixture(autouse=True)
def forgotten_verdicts():
    yield
    trial.passes.cache_clear()
    trial._refuse.cache_clear()


def passes(heads=2, device=CPU):
    return trial.passes(compare, device, variant(heads, 4, branches=1), 2e-4)


@on_triton_devices
def test_the_kernels_pass(device, caplog):
    assert passes(device=device), caplog.text


def test_a_wrong_gradient_is_refused_with_a_warning(monkeypatch, caplog):
    right = cpu.pair_attention
    monkeypatch.setattr(
        cpu,
        "pair_attention",
        lambda p: right(p._replace(pair_feat=p.pair_feat + (p.pair_feat - p.pair_feat.detach()) / 100)),
    )
    assert not passes()
    assert "the gradient of values is off" in caplog.text


def test_without_triton_the_open_path_is_used(monkeypatch, caplog):
    monkeypatch.setattr(cpu, "pair_attention", lambda p: __import__("triton"))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert not passes() and not passes(heads=4)
    assert caplog.text.count("Using plain torch") == 1 and "triton" in caplog.text


def test_what_is_too_wide_for_the_registers_takes_the_open_path():
    gpu = torch.device("cuda")
    assert not size_limit(gpu, 1, 128) and not size_limit(gpu, 4, 128) and not size_limit(gpu, 2, 64, row_norm=True)
    assert size_limit(gpu, 1, 129) and size_limit(gpu, 3, 64, row_norm=True)


def test_a_trial_leaves_its_caller_alone():
    random_state, x = torch.get_rng_state(), torch.ones(2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        y = checkpoint(lambda x: x * x * passes(), x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.tolist() == [2, 2]
    assert torch.get_rng_state().equal(random_state)
