"""What is called after each epoch."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from torch import nn

from zoo.errors import ZooError


class Callback(ABC):
    """The base of a block for ``train.callbacks``. From Python, a function of ``(figures, model)`` will do too.

    It runs in the first process, in evaluation mode and without gradients. If it has ``state_dict`` and
    ``load_state_dict``, its state is saved and resumed with the run.
    """

    def start(self, folder: Path | None, epoch: int, model: nn.Module) -> None:  # noqa: B027
        """Called before training, with the number of epochs that are done. Later ones may have been seen before."""

    @abstractmethod
    def __call__(self, figures: dict[str, Any], model: nn.Module) -> None:
        """``figures`` is the epoch's line of ``metrics.jsonl``."""


class TensorBoard(Callback):
    """Write each epoch's figures for TensorBoard. It needs ``pip install "spectral-zoo[tensorboard]"``.

    Args:
        folder: Where the events go, relative to the run folder.
    """

    def __init__(self, folder: str = "tensorboard") -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise ZooError("it needs one more package: pip install 'spectral-zoo[tensorboard]'") from error
        self.folder, self._open = folder, SummaryWriter

    def start(self, folder: Path | None, epoch: int, model: nn.Module) -> None:
        self.writer = self._open(str((folder or Path()) / self.folder), purge_step=epoch + 1 if epoch else None)

    def __call__(self, figures: dict[str, Any], model: nn.Module) -> None:
        for name in figures.keys() - {"epoch"}:
            self.writer.add_scalar(name, figures[name], figures["epoch"])
        self.writer.flush()
