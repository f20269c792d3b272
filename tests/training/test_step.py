import copy
from functools import partial

import numpy as np
import pytest
import torch

from tests.toys import Pool, paths, task
from zoo.benchmark.step import INFO, case_graphs, case_model, pair_case
from zoo.training.memory import peak_bytes
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep
from zoo.training.tasks import task_of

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


@pytest.mark.parametrize(
    ("device", "dtype"), [("cpu", torch.float32), pytest.param("cuda", torch.bfloat16, marks=pytest.mark.cuda)]
)
def test_bf16_multiplies_in_low_precision_on_a_gpu_and_keeps_float32_weights(device, dtype):
    model, seen = Pool(2, 2).to(device), []
    model.head.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    loss = TrainStep(model, TASK, TrainSettings(precision="bf16"))(
        *(part.to(device) for part in paths(4).take(range(4)))
    )
    assert (seen, loss.dtype, model.head.weight.dtype) == ([dtype], torch.float32, torch.float32)


@pytest.mark.parametrize("edits", [[], ["model.layers.norm=layer"], ["model.layers.norm={_block_: torch.nn.PReLU}"]])
def test_bf16_on_the_cpu_halves_the_pairs_and_keeps_the_loss(edits):
    case, found = pair_case("sga_mnist")._replace(layers=3), {}
    for precision in "fp32", "bf16":
        torch.manual_seed(0)
        model, pipeline = case_model(case, edits)
        step = TrainStep(model, task_of(INFO), TrainSettings(precision=precision))
        work = partial(step, pipeline(case_graphs(case, 2).take(np.arange(2))), torch.tensor([1, 2]))
        found[precision] = work().item(), peak_bytes(work, torch.device("cpu"))
    assert found["bf16"][0] == pytest.approx(found["fp32"][0], rel=0.01)
    assert found["bf16"][1] < 0.9 * found["fp32"][1] or "PReLU" in str(edits)


def test_a_gradient_that_is_not_finite_shows_even_if_the_loss_is_finite():
    model = Pool(2, 2)
    step = TrainStep(model, TASK, TrainSettings())
    model.head.bias.register_hook(lambda gradient: gradient * torch.inf)
    assert step(*paths(4).take(range(4))).isfinite()
    assert step.loss_sum.isnan()
