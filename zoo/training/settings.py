"""The ``train`` section of a recipe. It imports no torch, so that mistakes in it are reported at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

from zoo.errors import ZooError

Count = Annotated[int, Gt(0), "a positive integer"]
Positive = Annotated[float, Gt(0), "a positive number"]
NonNegative = Annotated[float, Ge(0), "a number, 0 or more"]
Seed = Annotated[int, Ge(0), Lt(2**32), f"an integer from 0 to {2**32 - 1}"]
Block = dict[str, Any]
"""A mapping with a ``_block_``, not yet built."""
Blocks = Annotated[list[str | Block] | str | Block, "a list of names or blocks"]


@dataclass(frozen=True)
class TrainSettings:
    epochs: Count = 100
    batch_size: Count = 32
    """Graphs in one update, over all processes."""
    optimizer: Annotated[Literal["adamw", "adam", "muon"] | Block, "adamw, adam, muon or a block"] = "adamw"
    lr: NonNegative = 1e-3
    weight_decay: NonNegative = 0.0
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup_epochs: NonNegative = 0
    clip: Positive | None = 1.0
    """The largest norm of the whole gradient."""
    patience: Count | None = None
    """Stop after this many epochs in which ``stop_on`` has not improved on the validation split."""
    stop_on: Literal["metric", "loss"] = "metric"
    precision: Literal["fp32", "bf16"] = "fp32"
    accumulate: Count = 1
    """Cut each batch into this many parts, and add up their gradients."""
    max_pairs: Count | None = None
    """Cut each batch into parts whose graphs have at most this many node pairs, for each process."""
    cpu_memory: Positive | None = None
    """On the CPU, cut a batch that would take more gigabytes than this. Half of the machine's is the most."""
    capture: bool = True
    """On a GPU, replay each step as a CUDA graph if the model allows it."""
    norm_graphs: Annotated[int, Ge(0), "an integer, 0 or more"] = 512
    """Before each validation, measure the batch norms' statistics on this many training graphs. 0 leaves them."""
    spectra_every: Count | None = None
    """Record the spectra of the weights every so many epochs."""
    loss: Annotated[str | Block | None, "a name or a block"] = None
    metrics: Blocks = field(default_factory=list)
    ema: Annotated[Annotated[float, Gt(0), Lt(1)] | None, "a decay above 0 and below 1"] = None
    """Validate and save a moving average of the weights."""
    augment: Blocks = field(default_factory=list)
    callbacks: Blocks = field(default_factory=list)
    init_from: str | None = None
    folds: Annotated[Annotated[int, Ge(2), Le(1000)] | None, "an integer from 2 to 1000"] = None
    fold: Annotated[int, Ge(0)] | None = None
    """Train only this one of the ``folds``."""
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.fold is not None and self.fold >= (self.folds or 0):
            raise ValueError(f"fold counts from 0, and must be below train.folds, which is {self.folds}")

    def rate(self, start: float, end: float) -> float:
        """The learning rate of the step that runs from ``start`` to ``end``, both counted in epochs.

        >>> settings = TrainSettings(epochs=10, lr=1.0, warmup_epochs=2)
        >>> settings.rate(0, 1), settings.rate(2, 3), settings.rate(6, 7)
        (0.5, 1.0, 0.5)
        """
        if start < self.warmup_epochs:
            return self.lr * min(1.0, end / self.warmup_epochs)
        if self.schedule == "constant":
            return self.lr
        return self.lr * (1 + math.cos(math.pi * (start - self.warmup_epochs) / (self.epochs - self.warmup_epochs))) / 2


def check_seeds(seeds: Sequence[int]) -> list[int]:
    if len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
        raise ZooError(f"seeds: expected different integers from 0 to {2**32 - 1}, got {list(seeds)}")
    return list(seeds)
