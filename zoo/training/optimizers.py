"""Optimisers on one flat buffer, which clip, update and average all weights in a handful of operations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.optim.adam import adam  # type: ignore[attr-defined]
from torch.optim.adamw import adamw  # type: ignore[attr-defined]

from zoo.errors import ZooError
from zoo.training.checkpoint import pack_state, unpack_state
from zoo.training.settings import TrainSettings

MakeOptimizer = Callable[[list[nn.Parameter]], torch.optim.Optimizer]


class Adam:
    """Adam or AdamW. The weights become views of one buffer, so move the model to its device first."""

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        named = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
        if not named:
            raise ZooError("the model has no weights to train")
        self.weights, self.settings = dict(sorted(named, key=lambda item: self._place(item[1]))), settings
        self.flat = torch.cat([weight.detach().flatten() for weight in self.weights.values()])
        for weight, view in zip(self.weights.values(), self._split(self.flat), strict=True):
            weight.data = view.view_as(weight)
        self.gradient, self.zeros = (
            torch.zeros_like(self.flat),
            self.flat.new_zeros(max(own.numel() for _, own in named)),
        )
        self.kept = {
            name: torch.zeros_like(self.flat) for name in ("mean", "variance", *["average"] * bool(settings.ema))
        }
        self.steps = torch.zeros((), device=self.flat.device)
        self.lr = torch.tensor(float(settings.lr), device=self.flat.device)  # a tensor, so a CUDA graph sees changes

    @torch.no_grad()
    def step(self) -> Tensor:
        """Update the weights from their gradients, clear those, and return their norm before clipping."""
        parts = [self.zeros[: own.numel()] if own.grad is None else own.grad.flatten() for own in self.weights.values()]
        norm = torch.cat(parts, out=self.gradient).norm()
        if self.settings.clip is not None:
            self.gradient.div_(((norm + 1e-6) / self.settings.clip).clamp(min=1))
        self._update()
        if decay := self.settings.ema:  # corrected as Adam's moments are, so that the first weights leave no trace
            self.kept["average"].lerp_(self.flat, (1 - decay) / (1 - decay**self.steps))
        for weight in self.weights.values():
            weight.grad = None
        self._touch()
        return norm

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the model the averaged weights for a while, if there are any."""
        if not self.settings.ema:
            yield
            return
        trained = self.flat.clone()
        try:
            self.flat.copy_(self.kept["average"])
            self._touch()
            yield
        finally:
            self.flat.copy_(trained)
            self._touch()

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of the state, under the weights' names, so that a saved one does not depend on the buffer's order."""
        return self._named_state(self.steps.clone(), {name: flat.clone() for name, flat in self.kept.items()})

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, view in self._named_state(self.steps, self.kept).items():
            view.copy_(state.get(name, torch.zeros(())))  # a weight that was frozen when this was saved has none

    def _place(self, weight: Tensor) -> tuple[object, ...]:
        """Round sizes come first, so that matrices start at the aligned addresses that fast kernels need."""
        return (-(weight.numel() & -weight.numel()),)

    def _update(self, start: int = 0) -> None:
        fused, parts = self.flat.is_cuda, (self.flat, self.gradient, self.kept["mean"], self.kept["variance"])
        (adam if self.settings.optimizer == "adam" else adamw)(
            *([part[start:]] for part in parts), [], [self.steps],
            foreach=False, fused=fused, capturable=fused, amsgrad=False, maximize=False,
            lr=self.lr if fused else self.lr.item(), weight_decay=self.settings.weight_decay,
            beta1=0.9, beta2=0.999, eps=1e-8,
        )  # fmt: skip

    def _touch(self) -> None:
        """Autograd and caches tell a changed weight by its version, which a change through the buffer leaves alone."""
        for weight in self.weights.values():
            torch.autograd.graph.increment_version(weight)

    def _named_state(self, steps: Tensor, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"steps": steps} | {
            f"{kind}/{name}": view
            for kind, flat in kept.items()
            for name, view in zip(self.weights, self._split(flat), strict=True)
        }

    def _split(self, flat: Tensor) -> list[Tensor]:
        return flat.split_with_sizes([weight.numel() for weight in self.weights.values()])


class Muon(Adam):
    """Muon (Jordan et al., 2024) for the linear maps of the model's layers, and AdamW for the rest.

    Each matrix moves along its Nesterov momentum with all singular values brought near 1. The step is scaled to the
    size of AdamW's (Liu et al., arXiv:2502.16982), so one rate and one weight decay serve both.
    """

    MOMENTUM, SIZE = 0.95, 0.2

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        maps = [part.weight for part in getattr(model, "layers", model).modules() if isinstance(part, nn.Linear)]
        maps = maps if hasattr(model, "layers") else maps[1:-1]
        self.matrices = {weight for weight in maps if weight.requires_grad and min(weight.shape) > 1}
        super().__init__(model, settings)
        shapes = (tuple(weight.shape) for weight in self.weights.values() if weight in self.matrices)
        self.stacks = [(len(list(same)), *shape) for shape, same in groupby(shapes)]

    def _place(self, weight: Tensor) -> tuple[object, ...]:
        return weight not in self.matrices, *super()._place(weight), weight.shape

    def _update(self, start: int = 0) -> None:
        for count, rows, columns in self.stacks:
            parts = (
                flat[start : start + count * rows * columns] for flat in (self.flat, self.gradient, self.kept["mean"])
            )
            weights, gradient, momentum = (part.view(count, rows, columns) for part in parts)
            direction = orthogonalized(gradient.lerp(momentum.lerp_(gradient, 1 - self.MOMENTUM), self.MOMENTUM))
            step = direction.mul_(self.SIZE * max(rows, columns) ** 0.5).add_(weights, alpha=self.settings.weight_decay)
            weights.addcmul_(step, self.lr, value=-1)
            start += weights.numel()
        super()._update(start)


def orthogonalized(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which keep each matrix's singular vectors and bring its values near 1.

    Example:
        >>> orthogonalized(torch.tensor([[[30.0, 0], [0, -1]]])).round()
        tensor([[[ 1.,  0.],
                 [ 0., -1.]]])
    """
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-20)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class TorchOptimizer(Adam):
    """Any optimiser of ``torch.optim``, with the same clipping, schedule and averaging."""

    def __init__(self, model: nn.Module, settings: TrainSettings, make: MakeOptimizer) -> None:
        super().__init__(model, settings)
        self.inner = make([weight for weight in model.parameters() if weight.requires_grad])
        del self.kept["mean"], self.kept["variance"]

    def state_dict(self) -> dict[str, Tensor]:
        return super().state_dict() | pack_state(self.inner.state_dict(), "torch")

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.inner.load_state_dict(unpack_state(state, "torch"))

    def _update(self, start: int = 0) -> None:
        for weight, view in zip(self.weights.values(), self._split(self.gradient), strict=True):
            weight.grad = None if weight.grad is None else view.view_as(weight)
        for group in self.inner.param_groups:
            group["lr"] = self.lr.item()
        self.inner.step()
        self.steps += 1


def make_optimizer(model: nn.Module, settings: TrainSettings, make: MakeOptimizer | None) -> Adam:
    if make:
        return TorchOptimizer(model, settings, make)
    return (Muon if settings.optimizer == "muon" else Adam)(model, settings)
