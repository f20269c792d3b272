import pytest
import torch

from zoo.assembly import build_model
from zoo.benchmark.gps import synthetic_batch, with_pyg_layers
from zoo.config.recipe import load_recipe
from zoo.experiment import Experiment
from zoo.training.step import TrainStep
from zoo.training.tasks import task_of

OFFICIAL_COUNTS = {
    "gps_cluster": 502_054,
    "gps_pattern": 337_201,
    "gps_cifar10": 112_726,
    "gps_cifar10_two_layers": 112_726 - (13 * 52**2 + 22 * 52),
    "gps_mnist": 115_394,
    "gps_zinc": 423_717,
}


@pytest.mark.parametrize(("name", "count"), OFFICIAL_COUNTS.items())
def test_recipe_has_the_official_count_and_trains(name, count):
    torch.manual_seed(0)
    experiment = Experiment(load_recipe(name, ["train.lr=1e-5"]), "cpu")  # small enough that a step must descend
    assert experiment.parameters == count
    model, _ = build_model(experiment.recipe, experiment.info)
    step = TrainStep(model, task_of(experiment.info), experiment.settings)
    batch, labels = synthetic_batch(name.removesuffix("_two_layers"), experiment, 2)
    losses = []
    for _ in range(4):
        torch.manual_seed(0)  # the same dropout each time
        losses.append(step(batch, labels))
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("name", ["gps_mnist", "gps_zinc"])
def test_the_benchmark_times_the_same_function_in_pytorch_geometric(name):
    pytest.importorskip("torch_geometric")
    experiment = Experiment(load_recipe(name, ["vars.attention_dropout=0", "vars.layers=2"]), "cpu")
    ours, _ = build_model(experiment.recipe, experiment.info)
    ours.node_encoder.eval()  # no random signs
    batch, _ = synthetic_batch(name, experiment, 3)
    torch.testing.assert_close(ours(batch), with_pyg_layers(ours)(batch), rtol=1e-4, atol=1e-4)
