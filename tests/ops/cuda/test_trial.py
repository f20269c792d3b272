import sys

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tests.ops.cuda.stand_ins import on_triton_devices
from tests.ops.pair_cases import random_inputs
from zoo.ops import pair_reference
from zoo.ops.cuda import norm, pair_attention, pair_launches, trial


@pytest.fixture(autouse=True)
def forgotten_verdicts():
    yield
    trial.passes.cache_clear()
    trial._refuse.cache_clear()


def supported(heads=2, head_dim=4, device="cpu"):
    _, _, pair_feat, branches, update = random_inputs(heads, head_dim, branches=1)
    return pair_attention.supports(pair_feat.to(device), branches, update, None)


@on_triton_devices
def test_the_kernels_pass(device, caplog):
    assert supported(device=device), caplog.text
    assert norm.supports(torch.ones(3, device=device)), caplog.text


@on_triton_devices
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_the_norm_of_few_rows_matches_the_reference(device, rows):
    norm.trial(device, rows)


def test_a_wrong_gradient_is_refused_with_a_warning(monkeypatch, caplog):
    def wrong(pairs, node_feat, pair_feat, *others):
        return pair_reference.pair_attention(pairs, node_feat, 1.01 * pair_feat - 0.01 * pair_feat.detach(), *others)

    monkeypatch.setattr(pair_launches, "pair_attention", wrong)
    assert not supported()
    assert "the gradient of pair_feat is off" in caplog.text


def test_without_triton_the_reference_is_used(monkeypatch, caplog):
    monkeypatch.delitem(sys.modules, "zoo.ops.cuda.pair_launches")
    monkeypatch.setitem(sys.modules, "triton", None)
    assert not supported() and not supported(heads=4)
    assert caplog.text.count("Using plain torch") == 1 and "triton" in caplog.text


def test_a_head_too_wide_for_the_registers_goes_to_the_reference(monkeypatch):
    monkeypatch.setattr(pair_launches, "pair_attention", pair_reference.pair_attention)
    assert supported(1, 128) and not supported(1, 129)


def test_a_trial_leaves_its_caller_alone(monkeypatch):
    monkeypatch.setattr(pair_launches, "pair_attention", pair_reference.pair_attention)
    _, _, pair_feat, branches, update = random_inputs(2, 4)
    random_state, x = torch.get_rng_state(), torch.ones(2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        y = checkpoint(
            lambda x: x * x * pair_attention.supports(pair_feat, branches, update, None), x, use_reentrant=False
        )
    y.sum().backward()
    assert x.grad.tolist() == [2, 2]
    assert torch.get_rng_state().equal(random_state)
