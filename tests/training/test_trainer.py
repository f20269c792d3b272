import json
import math

import pytest
import torch

from tests.toys import Pool, paths, task
from zoo.errors import ZooError
from zoo.training.checkpoint import load_checkpoint
from zoo.training.loader import Loader
from zoo.training.run_folder import RunFolder
from zoo.training.settings import TrainSettings
from zoo.training.trainer import Trainer

CPU = torch.device("cpu")


def fit(folder=None, callback=None, scores=None, model=None, **settings):
    """Train on 32 graphs. ``scores`` scripts the validation metric and loss of each epoch."""
    torch.manual_seed(0)
    settings = TrainSettings(**{"epochs": 6, "batch_size": 12, "lr": 0.03} | settings)
    model = Pool(2, 2, **{"dropout": 0.2} if model is None else model)
    run = folder and RunFolder(folder, {})
    trainer = Trainer(
        model, task(), settings, run, [lambda line, model: callback(line["epoch"], model)] * bool(callback)
    )
    if scores:
        trainer.evaluate = lambda batches: ({"accuracy": scores[0][0]}, scores.pop(0)[1])
    shares = settings.max_pairs and paths(32).graphs.node_counts.numpy() ** 2 / settings.max_pairs
    loader = Loader(paths(32), settings.batch_size, lambda batch: batch, CPU, settings.accumulate, shares)
    trainer.fit(loader, loader)
    return trainer


def same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def log_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_the_best_epoch_is_kept_in_memory_and_on_disk(tmp_path):
    seen = {}
    trainer = fit(
        tmp_path,
        lambda epoch, model: seen.update({epoch: {key: value.clone() for key, value in model.state_dict().items()}}),
        scores=[(score, 1.0) for score in (0.5, 0.9, 0.7, 0.9, 0.6, 0.8)],
    )
    weights, facts = load_checkpoint(tmp_path / "best.safetensors")
    assert (list(seen), facts["epoch"]) == ([1, 2, 3, 4, 5, 6], 2)
    same(weights, seen[2])
    same(trainer.model.state_dict(), seen[2])


@pytest.mark.parametrize(("stop_on", "epochs"), [("metric", 3), ("loss", 5)])
def test_early_stopping(stop_on, epochs):
    scores = [(0.9, 3.0), (0.8, 2.0), (0.8, 1.0), (0.8, 1.5), (0.8, 1.5), (1.0, 0.0)]
    standing = fit(scores=scores, patience=2, stop_on=stop_on).last_good.standing
    assert (standing.epoch, standing.best_epoch) == (epochs, 1)


@pytest.mark.parametrize(("score", "logged"), [(1.0, 1.0), (math.nan, None)])
def test_the_loss_picks_the_epoch_when_the_metric_cannot(tmp_path, score, logged):
    assert fit(tmp_path, scores=[(score, loss) for loss in (2, 1, 3)], epochs=3).last_good.standing.best_epoch == 2
    assert log_of(tmp_path)[0]["valid"] == logged


def test_the_logged_rate_warms_up_then_follows_a_cosine(tmp_path):
    fit(tmp_path, batch_size=32, lr=1e-2, warmup_epochs=2)
    expected = [0.5, 1.0, *((1 + math.cos(math.pi * done / 4)) / 2 for done in range(4))]
    assert [100 * line["lr"] for line in log_of(tmp_path)] == pytest.approx(expected)
    assert fit(epochs=2, warmup_epochs=10).last_good.standing.epoch == 2


def test_a_callback_that_draws_random_numbers_changes_nothing():
    same(fit(callback=lambda epoch, model: torch.rand(7)).last_good.model, fit().last_good.model)


def test_ctrl_c_leaves_a_run_that_resumes_bit_for_bit(tmp_path):
    def interrupt(epoch, model):
        if epoch == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, interrupt)
    with (tmp_path / "metrics.jsonl").open("a") as log:
        log.write('{"epoch": 4}\n{"epo')
    epochs = []
    resumed, unbroken = fit(tmp_path, lambda epoch, model: epochs.append(epoch)).last_good, fit().last_good
    assert (epochs, [line["epoch"] for line in log_of(tmp_path)]) == ([4, 5, 6], [1, 2, 3, 4, 5, 6])
    same((resumed.model, resumed.optimizer, resumed.best), (unbroken.model, unbroken.optimizer, unbroken.best))


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_state(tmp_path):
    def poison(epoch, model):
        if epoch == 2:
            model.head.register_forward_hook(lambda module, inputs, output: output * torch.nan)

    with pytest.raises(ZooError, match=r"epoch 3: the training loss .* not finite(.|\n)*train.lr"):
        fit(tmp_path, poison)
    tensors, facts = load_checkpoint(tmp_path / "resume.safetensors")
    assert facts["standing"]["epoch"] == 2
    assert all(tensor.isfinite().all() for tensor in tensors.values())


@pytest.mark.parametrize("cut", [{"accumulate": 5}, {"max_pairs": 70}])
def test_cutting_batches_into_parts_changes_nothing_without_batch_norm(cut):
    whole, parts = fit(model={"norm": False}), fit(model={"norm": False}, **cut)
    torch.testing.assert_close(parts.last_good.model, whole.last_good.model)


def test_evaluation_mode_agrees_with_training_mode_on_the_training_graphs():
    batch, _ = paths(32).take(range(32))

    def gap(**settings):
        model = fit(model={}, batch_size=32, schedule="constant", **settings).model
        return (model.eval()(batch) - model.train()(batch)).abs().max()

    assert gap() < 0.01 < 0.05 < gap(norm_graphs=0)
