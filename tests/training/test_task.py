import math

import numpy as np
import pytest
import torch
from sklearn import metrics

from tests import toys
from zoo.errors import ZooError

LOSSES = ["cross_entropy", "weighted_cross_entropy", "binary", "weighted_binary", "l1", "mse"]
MEAN, STD = [10.0, -2.0, 0.0], [4.0, 0.5, 1.0]


def draw(loss, rows=40):
    """Outputs, and labels of which a quarter are missing."""
    generator = torch.Generator().manual_seed(0)
    outputs, noise, hidden = (torch.randn(rows, 3, generator=generator) for _ in range(3))
    if loss.endswith("cross_entropy"):
        return outputs, noise.argmax(1).masked_fill(hidden[:, 0] > 0.7, -1)
    labels = (noise > 0.4).float() if loss.endswith("binary") else noise * torch.tensor(STD) + torch.tensor(MEAN)
    return outputs, labels.masked_fill(hidden > 0.7, torch.nan)


def task_for(loss, metric=None):
    metric = metric or ("mae" if loss in ("l1", "mse") else "accuracy")
    return toys.task(loss, metric, 3, *((MEAN, STD) if loss in ("l1", "mse") else ()))


def loss_by_hand(loss, outputs, labels):
    if loss.endswith("cross_entropy"):
        known = [(row, label) for row, label in zip(outputs.tolist(), labels.tolist(), strict=True) if label >= 0]
        share = [sum(label == c for _, label in known) / len(known) for c in range(3)]
        weights = [1 - share[label] if loss.startswith("weighted") else 1 for _, label in known]
        return np.average([math.log(sum(map(math.exp, row))) - row[label] for row, label in known], weights=weights)
    terms = []
    for column in range(3):
        known = [(x, y) for x, y in zip(outputs[:, column].tolist(), labels[:, column].tolist(), strict=True) if y == y]
        for x, y in known:
            if loss.endswith("binary"):
                weight = np.mean([other != y for _, other in known]) if loss.startswith("weighted") else 1
                terms.append(weight * math.log1p(math.exp(-x if y else x)))
            else:
                terms.append(abs(x - (y - MEAN[column]) / STD[column]) ** (1 if loss == "l1" else 2))
    return np.mean(terms)


@pytest.mark.parametrize("loss", LOSSES)
def test_loss_matches_its_definition_and_adds_up_over_parts(loss):
    task, (outputs, labels) = task_for(loss), draw(loss)
    expected = pytest.approx(loss_by_hand(loss, outputs, labels), rel=1e-5)
    assert task.loss(outputs, labels).item() == expected
    assert (
        sum(task.loss(outputs[part], labels[part], labels).item() for part in np.split(np.arange(40), [3])) == expected
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_a_batch_without_labels_has_no_loss_and_no_gradient(loss):
    outputs, labels = draw(loss)
    value = task_for(loss).loss(outputs.requires_grad_(), labels.fill_(torch.nan if labels.ndim == 2 else -1))
    assert value == 0
    assert not torch.autograd.grad(value, outputs)[0].any()


@pytest.mark.parametrize(
    ("loss", "metric", "oracle"),
    [
        ("binary", "accuracy", lambda y, x: metrics.accuracy_score(y, x > 0)),
        ("binary", "balanced_accuracy", lambda y, x: metrics.balanced_accuracy_score(y, x > 0)),
        ("binary", "average_precision", metrics.average_precision_score),
        ("binary", "roc_auc", metrics.roc_auc_score),
        ("binary", "f1", lambda y, x: metrics.f1_score(y, x > 0)),
        ("binary", "mcc", lambda y, x: np.corrcoef(y, x > 0)[0, 1]),
        ("mse", "mse", metrics.mean_squared_error),
        ("mse", "r2", lambda y, x: 1 - np.square(y - x).mean() / y.var()),
        ("mse", "spearman", lambda y, x: np.corrcoef(y.argsort().argsort(), x.argsort().argsort())[0, 1]),
        ("l1", "mae", metrics.mean_absolute_error),
        ("mse", "rmse", lambda y, x: metrics.mean_squared_error(y, x) ** 0.5),
    ],
)
def test_metrics_average_over_targets_in_the_users_units(loss, metric, oracle):
    outputs, labels = draw(loss)
    guesses = outputs.numpy() if loss == "binary" else outputs.numpy() * STD + MEAN
    scores = [oracle(y[~np.isnan(y)], x[~np.isnan(y)]) for y, x in zip(labels.numpy().T, guesses.T, strict=True)]
    assert task_for(loss, metric).scores(outputs, labels)[metric] == pytest.approx(np.mean(scores), rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("accuracy", lambda y, p: metrics.accuracy_score(y, p.argmax(1))),
        ("balanced_accuracy", lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1))),
        ("f1", lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro")),
        ("roc_auc", lambda y, p: metrics.roc_auc_score(y, p, multi_class="ovr")),
    ],
)
def test_metrics_of_classes(metric, oracle):
    outputs, labels = draw("cross_entropy")
    expected = oracle(labels[labels >= 0].numpy(), outputs[labels >= 0].softmax(1).numpy())
    assert task_for("cross_entropy", metric).scores(outputs, labels)[metric] == pytest.approx(expected)


def test_a_target_with_one_class_is_left_out_of_ranking_metrics():
    outputs, labels = torch.tensor([[30.0, 1], [40, 2]]), torch.tensor([[0.0, 1], [1, 1]])
    assert toys.task("binary", "roc_auc").scores(outputs, labels) == {"roc_auc": 1}
    assert math.isnan(toys.task("binary", "roc_auc").scores(outputs[:, 1:], labels[:, 1:])["roc_auc"])


@pytest.mark.parametrize("loss", LOSSES)
def test_outputs_of_the_wrong_width_are_refused(loss):
    with pytest.raises(ZooError, match=r"shape \(40, 1\), and this data needs \(40, 3\)"):
        task_for(loss).loss(torch.ones(40, 1), draw(loss)[1])


@pytest.mark.parametrize(
    ("loss", "block"),
    [
        ("cross_entropy", torch.nn.CrossEntropyLoss()),
        ("binary", torch.nn.BCEWithLogitsLoss()),
        ("l1", torch.nn.L1Loss()),
    ],
)
def test_a_loss_block_gets_the_labelled_rows_and_adds_up_over_parts(loss, block):
    task, (outputs, labels) = toys.task(loss, task_for(loss).info.metric, 3, MEAN, STD, block), draw(loss)
    parts = [task.loss(outputs[part], labels[part], labels).item() for part in np.split(np.arange(40), [1, 3])]
    assert [task.loss(outputs, labels).item(), sum(parts)] == pytest.approx([loss_by_hand(loss, outputs, labels)] * 2)


def test_each_metric_knows_its_direction_and_an_unknown_one_is_refused():
    lower = {metric.name for metric in task_for("mse").known_metrics if not metric.higher_is_better}
    assert lower == {"mae", "mse", "rmse"}
    with pytest.raises(ZooError, match=r"a regression task takes mae, mse.* not 'accuracy'"):
        task_for("mse", "accuracy")
