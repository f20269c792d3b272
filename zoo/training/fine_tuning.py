"""Starting from the weights of another run."""

import logging
from pathlib import Path

from torch import nn

from zoo.errors import ZooError
from zoo.training.checkpoint import load_checkpoint
from zoo.training.run_folder import best_checkpoints

log = logging.getLogger(__name__)


def parent_checkpoint(name: str) -> Path:
    """Of several seeds, the first."""
    first, *others = best_checkpoints(name)
    if others and first.parent.name.startswith("fold_"):
        raise ZooError(
            f"train.init_from: {name} holds several folds, and each was trained on the others' test rows. "
            f"Name the one to start from, such as {first.parent}."
        )
    return first


def start_from(model: nn.Module, checkpoint: Path) -> None:
    """Copy the weights. A map at either end whose shape follows other data starts afresh; the layers must all fit."""
    saved, own = load_checkpoint(checkpoint)[0], model.state_dict()
    misfits = [
        name for name in own | saved if name not in own or name not in saved or own[name].shape != saved[name].shape
    ]
    if inner := [name for name in misfits if not name.partition(".")[0].endswith(("head", "encoder"))]:
        raise ZooError(
            f"train.init_from: {checkpoint} is of another model: {inner[0]} and {len(inner) - 1} more do not fit. "
            "Use the recipe and the sizes of that run."
        )
    afresh = sorted({name.rpartition(".")[0] for name in misfits if name in own})
    model.load_state_dict({name: saved[name] for name in own if name.rpartition(".")[0] not in afresh}, strict=False)
    log.info(
        f"Starting from {checkpoint}." + f" With another shape, these start afresh: {', '.join(afresh)}." * bool(afresh)
    )
