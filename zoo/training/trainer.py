"""The one training loop."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.graph import GraphBatch
from zoo.training import distributed
from zoo.training.callbacks import Callback
from zoo.training.checkpoint import pack_state, unpack_state
from zoo.training.heap import return_freed_memory
from zoo.training.loader import Loader
from zoo.training.norm_statistics import batch_norms, measure_statistics
from zoo.training.optimizers import MakeOptimizer
from zoo.training.progress import Progress
from zoo.training.run_folder import RunFolder, Snapshot, Standing
from zoo.training.settings import TrainSettings
from zoo.training.step import TrainStep, autocast
from zoo.training.tasks import Task

SECONDS_BETWEEN_CHECKPOINTS = 2.0
CHECKPOINT_SHARE = 0.02  # of the run's time, at most
STEPS_BETWEEN_CHECKS = 200

Plan = list[list[np.ndarray]]
"""For each update of an epoch, the graphs of each of its parts."""
AnyCallback = Callable[[dict[str, Any], nn.Module], object]


def seed_everything(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (for users' blocks)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


class Trainer:
    """Train a model, and leave it with the weights of its best validation epoch.

    Each epoch draws its random numbers from the seed and its own number alone, so neither a callback nor a
    stop and a resume changes the run.

    Args:
        model: Maps a batch to one row of outputs for each label. It is already on its device.
        folder: Where the log and the checkpoints go. A checkpoint found there is resumed.
    """

    def __init__(
        self,
        model: nn.Module,
        task: Task,
        settings: TrainSettings,
        folder: RunFolder | None = None,
        callbacks: Sequence[AnyCallback] = (),
        optimizer: MakeOptimizer | None = None,
    ) -> None:
        self.model, self.task, self.settings, self.folder, self.callbacks = model, task, settings, folder, callbacks
        self.step = TrainStep(model, task, settings, optimizer)
        self.has_norms = bool(batch_norms(model))
        self.last_good = Snapshot()

    def fit(self, train: Loader, valid: Loader) -> Standing:
        self._restore()
        progress = Progress(self.task.metrics[0].name, self.last_good.standing.epoch, self.settings.epochs)
        next_save = 0.0
        try:
            while not self._finished():
                self._run_epoch(train, valid, progress)
                if (now := time.monotonic()) > next_save:
                    self._save()
                    next_save = now + max(SECONDS_BETWEEN_CHECKPOINTS, (time.monotonic() - now) / CHECKPOINT_SHARE)
        finally:  # also on Ctrl-C, or when the loss is no longer finite
            progress.close()
            return_freed_memory()
            self._save()
        self.model.load_state_dict(self.last_good.best)
        return self.last_good.standing

    @torch.no_grad()
    def evaluate(self, batches: Loader) -> tuple[dict[str, float], float]:
        """Return the metrics and the loss of a split, in evaluation mode."""
        self.model.eval()
        rows = [self._outputs(batch, labels) for batch, labels in self._load(batches, batches.in_order())]
        if distributed.world_size() > 1:
            shares = distributed.gather([[tensor.cpu() for tensor in pair] for pair in rows])
            rows = [
                (out.to(self.step.device), labels.to(self.step.device)) for share in shares for out, labels in share
            ]
        outputs, labels = (torch.cat(column) for column in zip(*rows, strict=True))
        return self.task.scores(outputs, labels), self.task.loss(outputs, labels).item()

    def _load(self, batches: Loader, graphs: list[np.ndarray]) -> Iterator[tuple[GraphBatch, Tensor]]:
        """What :meth:`_update` and :meth:`_outputs` are given. The three change together for CUDA graphs."""
        return batches.load(graphs)

    def _update(self, batch: GraphBatch, labels: Tensor) -> None:
        self.step(batch, labels)

    def _outputs(self, batch: GraphBatch, labels: Tensor) -> tuple[Tensor, ...]:
        with autocast(self.step.device, self.settings.precision):
            return self.model(batch), labels

    def _run_epoch(self, train: Loader, valid: Loader, progress: Progress) -> None:
        start, epoch = time.perf_counter(), self.last_good.standing.epoch + 1
        rng = np.random.default_rng([self.settings.seed, epoch])
        plan = train.shuffled(rng)
        augmented = train.augmented(int(np.random.default_rng([self.settings.seed, epoch, 1]).integers(2**32)))
        seed_everything(int(rng.integers(2**32, size=distributed.world_size())[distributed.rank()]), self.step.device)
        train_loss, lr = self._train(augmented, plan, epoch, progress)
        with self.step.optimizer.averaged():
            if self.has_norms:
                self._measure_norms(train, plan)
            distributed.share(self.model.buffers())  # for layers that keep statistics of their own
            scores, loss = self.evaluate(valid)
            if not math.isfinite(loss):
                raise self._diverged(epoch, "validation loss")
            score, *others = scores.values()
            line = {"epoch": epoch, "train_loss": train_loss, "valid": score, "valid_loss": loss, "lr": lr}
            line |= {f"valid_{name}": value for name, value in scores.items() if others}
            standing, best = self._judge(score, loss)
            self._call_back(line := line | {"seconds": time.perf_counter() - start})
        if self.folder:
            self.folder.log(line)
        state = self.step.optimizer.state_dict()
        for name, callback in self._stateful():
            state |= pack_state(callback.state_dict(), name)
        standing = replace(standing, seconds=standing.seconds + time.perf_counter() - start)
        self.last_good = Snapshot(standing, self._weights(), state, best)
        progress.report(line, last=self._finished())

    def _train(self, batches: Loader, plan: Plan, epoch: int, progress: Progress) -> tuple[float, float]:
        """Run through the training split once. Return the mean loss of its batches, and the last learning rate."""
        loaded = self._load(batches, [batches.share(part) for parts in plan for part in parts])
        self.model.train()
        self.step.loss_sum.zero_()
        for done, parts in enumerate(plan, start=1):
            lr = self.settings.rate(epoch - 1 + (done - 1) / len(plan), epoch - 1 + done / len(plan))
            self.step.optimizer.lr.fill_(lr)
            if len(parts) == distributed.world_size() == 1:
                self._update(*next(loaded))
            else:
                whole = batches.labels(np.concatenate(parts))
                for part in parts:
                    self.step.backward(*next(loaded), whole, last=part is parts[-1])
                self.step.update()
            progress.advance(epoch - 1 + done / len(plan))
            if done % STEPS_BETWEEN_CHECKS == 0 or done == len(plan):
                loss_sum = sum(distributed.gather(self.step.loss_sum.item()))
                if not math.isfinite(loss_sum):
                    raise self._diverged(epoch, "training loss or its gradient")
        return loss_sum / len(plan), lr

    def _measure_norms(self, batches: Loader, plan: Plan) -> None:
        parts = [
            part for parts in plan[: math.ceil(self.settings.norm_graphs / self.settings.batch_size)] for part in parts
        ]
        loaded = batches.load([batches.share(part) for part in parts])
        with autocast(self.step.device, self.settings.precision):
            measure_statistics(self.model, ((batch, len(part)) for (batch, _), part in zip(loaded, parts, strict=True)))

    def _judge(self, score: float, loss: float) -> tuple[Standing, dict[str, Tensor]]:
        """Where the run stands after this epoch, and its best weights."""
        old = self.last_good.standing
        new = replace(old, epoch=old.epoch + 1)
        if loss < old.lowest_loss:
            new = replace(new, lowest_loss=loss, lowest_loss_epoch=new.epoch)
        gain = score - old.best_valid if self.task.metrics[0].higher_is_better else old.best_valid - score
        # The loss decides between equal scores, and where there is no score.
        if gain > 0 or (not gain < 0 and loss < old.best_loss):
            return replace(new, best_epoch=new.epoch, best_valid=score, best_loss=loss), self._weights()
        return new, self.last_good.best

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def _finished(self) -> bool:
        standing = self.last_good.standing
        improved_at = standing.lowest_loss_epoch if self.settings.stop_on == "loss" else standing.best_epoch
        return standing.epoch >= min(self.settings.epochs, improved_at + (self.settings.patience or math.inf))

    def _restore(self) -> None:
        self.last_good = distributed.on_first(lambda: self.folder.restore() if self.folder else Snapshot())
        if done := self.last_good.standing.epoch:
            self.model.load_state_dict(self.last_good.model)
            self.step.optimizer.load_state_dict(self.last_good.optimizer)
        for name, callback in self._stateful():
            if name in self.last_good.optimizer:
                callback.load_state_dict(unpack_state(self.last_good.optimizer, name))

        @torch.no_grad()
        def start() -> None:
            for block in (each for each in self.callbacks if isinstance(each, Callback)):
                block.start(self.folder.path if self.folder else None, done, self.model.eval())

        distributed.on_first(start)

    def _stateful(self) -> list[tuple[str, Any]]:
        return [(f"callback_{at}", each) for at, each in enumerate(self.callbacks) if hasattr(each, "state_dict")]

    def _save(self) -> None:
        if self.folder:
            self.folder.save(self.last_good)

    @torch.no_grad()
    def _call_back(self, figures: dict[str, Any]) -> None:
        def call() -> None:
            for callback in self.callbacks:
                callback(figures.copy(), self.model.eval())

        if self.callbacks:
            distributed.on_first(call)
            distributed.share(self.model.state_dict().values())  # a callback may have changed the weights

    def _diverged(self, epoch: int, what: str) -> ZooError:
        remedies = [f"a lower train.lr than {self.settings.lr:g}"]
        remedies += ["train.clip=1"] * (self.settings.clip is None)
        remedies += ["train.precision=fp32"] * (self.settings.precision != "fp32")
        kept = f"The state after epoch {epoch - 1} is kept." if epoch > 1 else "No epoch had finished."
        return ZooError(
            f"epoch {epoch}: the {what} is not finite. {kept}\nThe likely cause is too large a step: try "
            f"{' or '.join(remedies)}. If that does not help, look for NaN or huge values in the features and labels."
        )
