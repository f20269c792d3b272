"""Adam and AdamW on one flat buffer."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam  # type: ignore[attr-defined]
from torch.optim.adamw import adamw  # type: ignore[attr-defined]

from zoo.errors import ZooError
from zoo.training.settings import TrainSettings


class FlatAdam:
    """Clip and update all of a model's weights with a handful of operations, however many tensors it has.

    The weights become views of one buffer, so move the model to its device first. Frozen weights are left alone.
    """

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        named = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
        if not named:
            raise ZooError("the model has no weights to train")
        # Round sizes come first, so that matrices start at the aligned addresses that fast kernels need.
        self.weights = dict(sorted(named, key=lambda item: -(item[1].numel() & -item[1].numel())))
        self.settings = settings
        self.flat = torch.cat([weight.detach().flatten() for weight in self.weights.values()])
        for weight, view in zip(self.weights.values(), self._split(self.flat), strict=True):
            weight.data = view.view_as(weight)
        self.gradient, self.mean, self.variance = (torch.zeros_like(self.flat) for _ in range(3))
        self.steps = torch.zeros((), device=self.flat.device)
        self.lr = torch.tensor(float(settings.lr), device=self.flat.device)  # a tensor, so a CUDA graph sees changes

    @torch.no_grad()
    def step(self) -> Tensor:
        """Update the weights from their gradients, clear those, and return their norm before clipping."""
        parts = []
        for weight in self.weights.values():
            parts.append((torch.zeros_like(weight) if weight.grad is None else weight.grad).reshape(-1))
            weight.grad = None
        norm = torch.cat(parts, out=self.gradient).norm()
        if self.settings.clip is not None:
            self.gradient.mul_((self.settings.clip / (norm + 1e-6)).clamp(max=1))
        fused = self.flat.is_cuda
        (adamw if self.settings.optimizer == "adamw" else adam)(
            [self.flat], [self.gradient], [self.mean], [self.variance], [], [self.steps],
            foreach=False, fused=fused, capturable=fused, amsgrad=False, maximize=False,
            lr=self.lr if fused else self.lr.item(), weight_decay=self.settings.weight_decay,
            beta1=0.9, beta2=0.999, eps=1e-8,
        )  # fmt: skip
        # Autograd and caches tell a changed weight by its version, which an update through the buffer leaves alone.
        for weight in self.weights.values():
            torch.autograd.graph.increment_version(weight)
        return norm

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of the state, under the weights' names, so that a saved one does not depend on the buffer's order."""
        return self._named_state(self.steps.clone(), self.mean.clone(), self.variance.clone())

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, view in self._named_state(self.steps, self.mean, self.variance).items():
            view.copy_(state.get(name, torch.zeros(())))  # a weight that was frozen when this was saved has none

    def _named_state(self, steps: Tensor, mean: Tensor, variance: Tensor) -> dict[str, Tensor]:
        return {"steps": steps} | {
            f"{kind}/{name}": view
            for kind, flat in (("mean", mean), ("variance", variance))
            for name, view in zip(self.weights, self._split(flat), strict=True)
        }

    def _split(self, flat: Tensor) -> list[Tensor]:
        return flat.split_with_sizes([weight.numel() for weight in self.weights.values()])
