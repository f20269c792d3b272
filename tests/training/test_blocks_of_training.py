"""Losses, optimisers, averaging, augmentation and callbacks that a recipe chooses."""

import copy
import json
import sys

import dgl
import pytest
import torch

import zoo
from tests import processes, toys
from tests.toys import RECIPE, Pool, paths
from zoo.data.dataset import Split
from zoo.data.store import GraphStore
from zoo.data.transformed import augment_split
from zoo.errors import ZooError
from zoo.training import trainer
from zoo.training.checkpoint import load_checkpoint
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep

SGA = ["data._block_=tests.toys.Paths", "vars.dim=8", "vars.layers=1", "vars.attention_dropout=0", "train.epochs=4"]
EVERYTHING = [
    "train.loss={_block_: torch.nn.CrossEntropyLoss, label_smoothing: 0.1}",
    "train.metrics=[mcc, roc_auc]",
    "train.ema=0.8",
    "train.augment=[{_block_: dgl.DropEdge, p: 0.2}]",
    "train.callbacks=[tests.toys.Shrink]",
]
OPTIMIZERS = ["muon", "{_block_: torch.optim.SGD, momentum: 0.9}", "{_block_: torch.optim.NAdam}"]


def state(folder):
    return load_checkpoint(folder / "resume.safetensors")[0]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_all_of_them_resume_bit_for_bit(tmp_path, optimizer, monkeypatch):
    def stop(figures, model):
        if figures["epoch"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    keys = [*SGA, *EVERYTHING, f"train.optimizer={optimizer}"]
    whole = zoo.train("sga_graphs", keys, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        zoo.train("sga_graphs", keys, out=tmp_path / "cut", callbacks=[stop])
    with pytest.raises(ZooError, match=r"train\.augment\.0\.p was 0\.2"):
        zoo.train("sga_graphs", [*keys, "train.augment=[]"], out=tmp_path / "cut", resume=True)
    assert zoo.train("sga_graphs", keys, out=tmp_path / "cut", resume=True) | {"seconds": 0} == whole | {"seconds": 0}
    torch.testing.assert_close(state(tmp_path / "cut"), state(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", OPTIMIZERS[:2])
def test_two_processes_end_where_one_does(tmp_path, optimizer):
    keys = ["vars.dropout=0", "data.graphs=30", *EVERYTHING, f"train.optimizer={optimizer}"]
    two, _ = processes.in_group(2, processes.train_plainly, RECIPE, keys, tmp_path / "two")
    assert two["test_roc_auc"] == zoo.train(RECIPE, keys, out=tmp_path / "one")["test_roc_auc"]
    torch.testing.assert_close(state(tmp_path / "two"), state(tmp_path / "one"), rtol=1e-4, atol=1e-5)


def test_muon_moves_the_layers_matrices_along_their_polar_factor_and_the_rest_as_adamw():
    torch.manual_seed(0)
    model = zoo.LayerStack(
        [zoo.GrokFormerLayer(6, attention=zoo.LinearAttention(6, heads=2))], encoder=zoo.FeatureEncoder(2, 6)
    )
    models = {name: copy.deepcopy(model) for name in ("muon", "adamw")}
    grads = {name: torch.randn_like(weight) for name, weight in model.named_parameters()}
    for name, own in models.items():
        step = TrainStep(own, toys.task(), TrainSettings(optimizer=name, lr=0.1, weight_decay=0.5, clip=None))
        for key, weight in own.named_parameters():
            weight.grad = grads[key]
        step.update()
    for key, before in model.named_parameters():
        moved = (0.95 * before - models["muon"].get_parameter(key)) / 0.1
        if key.startswith("layers") and before.dim() == 2:
            u, _, v = torch.linalg.svd(grads[key], full_matrices=False)
            values = u.T @ moved @ v.T / (0.2 * max(before.shape) ** 0.5)
            torch.testing.assert_close(values, values.diag().diag(), rtol=0, atol=1e-3)
            assert 0.6 < values.diag().min() <= values.diag().max() < 1.25
        else:
            torch.testing.assert_close(models["muon"].get_parameter(key), models["adamw"].get_parameter(key))


def test_a_torch_optimiser_does_what_it_does_alone():
    torch.manual_seed(0)
    ours, (batch, labels) = Pool(2, 2), paths(9).take(range(9))
    theirs = copy.deepcopy(ours)
    step = TrainStep(ours, toys.task(), TrainSettings(lr=0.1, clip=None), lambda weights: torch.optim.RMSprop(weights))
    alone = torch.optim.RMSprop(theirs.parameters(), lr=0.1)
    for _ in range(3):
        step(batch, labels)
        alone.zero_grad()
        torch.nn.functional.cross_entropy(theirs(batch), labels).backward()
        alone.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-5)


def test_the_averaged_weights_are_validated_and_saved_and_training_goes_on_from_the_others(tmp_path):
    seen = {"plain": [], "averaged": []}
    for name, own in seen.items():
        keys = ["train.batch_size=31", "train.ema=0.5" if name == "averaged" else "train.ema=null"]
        note = lambda figures, model, own=own: own.append(model.head.weight.clone())  # noqa: E731
        result = zoo.train(RECIPE, keys, out=tmp_path / name, callbacks=[note])
    shares = 0.5 ** torch.arange(6.0).flip(0)
    torch.testing.assert_close(seen["averaged"][-1], torch.stack(seen["plain"], -1) @ shares / shares.sum())
    assert zoo.load(tmp_path / "averaged").network.head.weight.equal(seen["averaged"][result["best_epoch"] - 1])


def test_augmentation_is_drawn_each_epoch_and_reaches_only_the_training_graphs(tmp_path):
    edges = {True: [], False: []}

    def note(module, inputs):
        if isinstance(module, Pool):
            edges[module.training].append(inputs[0].num_edges)

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        zoo.train(RECIPE, ["train.batch_size=31", "train.augment=[dgl.DropEdge]"], out=tmp_path)
    whole = {len(split.graphs.src) for split in (paths(31, seed) for seed in range(3))}
    assert set(edges[False]) == whole and len(set(edges[True])) > 3 and max(edges[True]) < 0.7 * max(whole)


def test_labels_of_nodes_follow_them_through_an_augmentation():
    g = dgl.rand_graph(20, 40)
    g.ndata["feat"] = torch.arange(20)
    split = Split(GraphStore.from_graphs([g]), torch.arange(20), "node")
    drawn = augment_split(split, [dgl.NodeShuffle(), dgl.DropNode(0.3)], [], seed=0)
    assert drawn.labels.equal(drawn.graphs.ndata["feat"]) and len(drawn.labels) < 20
    assert split.graphs.ndata["feat"].equal(split.labels)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("transforms=[{_block_: dgl.DropEdge}]", r"DropEdge is random\. Put it in train\.augment"),
        ("train.loss=mse", "a multiclass task takes cross_entropy"),
        ("train.metrics=[acuracy]", "not 'acuracy'"),
        ("train.optimizer={_block_: torch.optim.SGD, lr: 1}", r"train\.lr"),
        ("train.optimizer={_block_: torch.optim.SGD, momentun: 1}", "Did you mean 'momentum'"),
        ("train.callbacks=[torch.nn.ReLU]", "not a Callback class"),
        ("train.fold=1", r"below train\.folds"),
    ],
)
def test_a_wrong_choice_is_named_before_training(tmp_path, key, message):
    with pytest.raises(ZooError, match=message):
        zoo.train(RECIPE, [key], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_metric_for_which_lower_is_better_selects_its_lowest_epoch(tmp_path):
    data = [(g, g.num_nodes() / 3) for g in dgl.unbatch(paths(40).graphs.take(range(40)).to_dgl())]
    result = zoo.train(RECIPE, ["train.metrics=[mse, r2]", "train.loss=huber"], data=data, out=tmp_path)
    log = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert (
        result["valid"]
        == result["valid_mse"]
        == min(line["valid"] for line in log)
        < max(line["valid"] for line in log)
    )


def test_results_of_old_code_are_not_taken_for_those_of_new(tmp_path, monkeypatch):
    def run(helper, comment=""):
        (tmp_path / "my_helper.py").write_text(f"{comment}\ndef bend(x):\n    return {helper}\n")
        for name in "my_helper", "my_block":
            sys.modules.pop(name, None)
        return zoo.train(RECIPE, ["train.loss=my_block.Loss", "train.epochs=1"], out=tmp_path / "run", resume=True)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "my_block.py").write_text(
        "import torch\nfrom my_helper import bend\nclass Loss(torch.nn.CrossEntropyLoss):\n"
        "    def forward(self, x, y):\n        return super().forward(bend(x), y)\n"
    )
    assert run("x") == run("x", "# only a comment")
    with pytest.raises(ZooError, match="the source of my_helper has changed"):
        run("2 * x")
