import copy

import pytest
import torch

from tests.toys import Pool, paths, task
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep

TASK = task()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("name", "clip"), [("adamw", 0.05), ("adam", None)])
def test_steps_equal_torchs_own_clipping_and_optimiser(name, clip, device):
    torch.manual_seed(0)
    ours, (batch, labels) = Pool(2, 2, dim=6).to(device), paths(9).take(range(9))
    batch, labels, theirs = batch.to(device), labels.to(device), copy.deepcopy(ours)
    step = TrainStep(ours, TASK, TrainSettings(optimizer=name, lr=0.02, weight_decay=0.1, clip=clip))
    kind = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    optimizer = kind(theirs.parameters(), lr=0.02, weight_decay=0.1)
    for _ in range(5):
        step(batch, labels)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(theirs(batch), labels).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip or torch.inf)
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_bf16_computes_in_low_precision_and_keeps_float32_weights():
    model, seen = Pool(2, 2), []
    model.head.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    loss = TrainStep(model, TASK, TrainSettings(precision="bf16"))(*paths(4).take(range(4)))
    assert (seen, loss.dtype, model.head.weight.dtype) == ([torch.bfloat16], torch.float32, torch.float32)


def test_a_gradient_that_is_not_finite_shows_even_if_the_loss_is_finite():
    model = Pool(2, 2)
    step = TrainStep(model, TASK, TrainSettings())
    model.head.bias.register_hook(lambda gradient: gradient * torch.inf)
    assert step(*paths(4).take(range(4))).isfinite()
    assert step.loss_sum.isnan()
