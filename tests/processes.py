"""Child processes for tests, forked from one that has already imported the zoo, so that each starts at once."""

import multiprocessing
import os
import socket
import traceback
from dataclasses import replace

import torch

from zoo import runs
from zoo.assembly import build_model
from zoo.config.recipe import load_recipe
from zoo.experiment import Experiment
from zoo.training import distributed, trainer
from zoo.training.loader import Loader
from zoo.training.tasks import task_of

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload([__name__, "torch._dynamo"])  # which DistributedDataParallel imports


def in_group(size, function, *arguments):
    """Call a function of this module in ``size`` processes, set up as torchrun would on this machine."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    results = context.Queue()
    members = [
        context.Process(target=_member, args=(rank, size, port, results, function, arguments)) for rank in range(size)
    ]
    try:
        for member in members:
            member.start()
        return [result for _, result in sorted(results.get(timeout=120) for _ in members)]
    finally:
        for member in members:
            member.kill()


def _member(rank, size, port, results, function, arguments):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ["GLOO_SOCKET_IFNAME"] = loopback
    torch.set_num_threads(1)
    try:
        results.put((rank, function(*arguments)))
    except (Exception, KeyboardInterrupt) as error:
        traceback.print_exc()
        results.put((rank, repr(error)))


def gradient_and_score(recipe, overrides):
    """The gradient of the first global batch, and the untrained model's test score and loss."""
    experiment = Experiment(load_recipe(recipe, overrides), "cpu")
    splits, settings, device = experiment.load(0), replace(experiment.settings, clip=None), experiment.device
    distributed.join_processes(device)
    torch.manual_seed(0)
    model, pipeline = build_model(experiment.recipe, splits.info)
    coach = trainer.Trainer(model, task_of(splits.info), settings)
    where = {"rank": distributed.rank(), "world_size": distributed.world_size()}
    train, test = (
        Loader(split, settings.batch_size, pipeline, device, **where) for split in (splits.train, splits.test)
    )
    (scores, loss), graphs = coach.evaluate(test), torch.arange(min(settings.batch_size, len(splits.train))).numpy()
    model.train()
    coach.step.backward(*next(train.load([train.share(graphs)])), train.labels(graphs))
    coach.step.update()
    return coach.step.optimizer.gradient.tolist(), [*scores.values(), loss]


def train(recipe, overrides, out, stop_at=None, started=None):
    """Train or resume with a checkpoint after every epoch, and press Ctrl-C in epoch ``stop_at``."""
    trainer.SECONDS_BETWEEN_CHECKPOINTS, trainer.CHECKPOINT_SHARE = 0, 1e9

    def call_back(self, figures):
        if figures["epoch"] == stop_at:
            raise KeyboardInterrupt

    trainer.Trainer._call_back = call_back
    if started:
        started.send(True)
    return runs.train(recipe, overrides, out=out, device="cpu", resume=True)


def train_plainly(recipe, overrides, out):
    return runs.train(recipe, overrides, out=out, device="cpu")
