"""The callback behind ``train.spectra_every``."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from zoo.training.callbacks import Callback
from zoo.training.checkpoint import save_checkpoint
from zoo.training.loader import Loader
from zoo.training.run_folder import SPECTRA

PROBE_GRAPHS = 2


class SpectraRecorder(Callback):
    """Record the spectra of the weights, and of the attention maps and layer outputs on the first validation graphs."""

    def __init__(self, every: int, valid: Loader) -> None:
        self.every, (self.probe, _) = every, next(valid.load([np.arange(min(PROBE_GRAPHS, len(valid.split)))]))

    def start(self, folder: Path | None, epoch: int, model: nn.Module) -> None:
        self.folder = (folder or Path()) / SPECTRA
        self.folder.mkdir(exist_ok=True)
        if not epoch:
            self({"epoch": 0}, model)

    def __call__(self, figures: dict[str, Any], model: nn.Module) -> None:
        from zoo.diagnostics.recording import Record

        if figures["epoch"] % self.every == 0:
            save_checkpoint(self.folder / f"epoch_{figures['epoch']}.safetensors", *Record.of(model, self.probe).pack())
