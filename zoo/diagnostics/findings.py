"""All that is known about one run or weight file, arranged by layer."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from zoo.diagnostics.learned import Curve
from zoo.diagnostics.power_law import MIN_EIGENVALUES
from zoo.diagnostics.recording import Record
from zoo.diagnostics.weights import WeightSpectrum

T = TypeVar("T")

_LAYERED = re.compile(r"((?:.+?\.)??)(\d{1,6})\.(.+)", re.DOTALL)
_ATTENTION = re.compile(r"(^|\.)(query|key|value|out_proj|attention\.out|[qkvo]_proj)$")


@dataclass(frozen=True)
class Findings:
    title: str
    weights: dict[str, WeightSpectrum]
    """Of the best epoch, in a run."""
    epoch: int | None = None
    metric: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    """The lines of ``metrics.jsonl``."""
    records: dict[int, Record] = field(default_factory=dict)
    """By epoch, in order."""
    curves: list[Curve] = field(default_factory=list)

    @property
    def start(self) -> dict[str, WeightSpectrum]:
        """The weights before training, if they were recorded."""
        return self.records[0].weights if 0 in self.records else {}

    @cached_property
    def roles(self) -> dict[str, dict[int, str]]:
        """The names of the fitted matrices, by what they do and then by layer."""
        return by_role({name: name for name, fit in self.weights.items() if fit.alpha is not None})

    @cached_property
    def attention_roles(self) -> dict[str, dict[int, str]]:
        """The query, key, value and output maps; or every role, in a model that has none of those."""
        return {role: names for role, names in self.roles.items() if _ATTENTION.search(role)} or self.roles

    @cached_property
    def faulty(self) -> list[str]:
        """The matrices that have no fit although they are large enough for one."""
        return [name for name, fit in self.weights.items() if fit.reason and min(fit.shape) >= MIN_EIGENVALUES]

    @cached_property
    def headline(self) -> list[str]:
        """What the printed table shows: the attention's matrices, fitted or not, and every faulty one."""
        roles = by_role({name: name for name in self.weights})
        attention = [name for role, names in roles.items() if _ATTENTION.search(role) for name in names.values()]
        if not any(self.weights[name].alpha for name in attention):
            return list(self.weights)
        return list(dict.fromkeys(attention + self.faulty))


def locate(name: str) -> tuple[str, int | None]:
    """Split a name into its role and its layer, counted from 1 as the papers do.

    Example:
        >>> locate("layers.0.attention.key"), locate("decoder.3.ffn.0"), locate("head.network.0")
        (('attention.key', 1), ('decoder.ffn.0', 4), ('head.network.0', None))
    """
    match = _LAYERED.fullmatch(name)
    return (match[1].removeprefix("layers.") + match[3], int(match[2]) + 1) if match else (name, None)


def by_role(named: Mapping[str, T]) -> dict[str, dict[int, T]]:
    """Group what belongs to a layer. In a model without layers, each name is a role in layer 1."""
    places = {name: locate(name) for name in named}
    layered = any(layer for _, layer in places.values())
    roles: dict[str, dict[int, T]] = {}
    for name, (role, layer) in places.items():
        if layer or not layered:
            roles.setdefault(role, {})[layer or 1] = named[name]
    return {role: dict(sorted(layers.items())) for role, layers in roles.items()}
