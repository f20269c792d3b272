"""The columns that say whether a measurement is a bound, and in which unit it is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.io.tables import Columns, Header, listing, loose
from zoo.data.user.label_cells import MISSING, SIDES, Target
from zoo.errors import ZooError

WORDS = {"relation": "relation|qualifier|operator|modifier|mod$|sign$", "unit": "units?"}
_LOGARITHM = re.compile(r"(?i:log)|^p[A-Z]|^(?i:p(ic|ec|ki|kd|chembl))")


class Qualifier(NamedTuple):
    kind: str
    column: str
    is_sure: bool
    """False if the column's name ties it to no other."""


def find_qualifier(header: Header, target: str, kind: str, named: str | None) -> list[Qualifier]:
    """``Standard Units`` belongs to ``Standard Value``, and ``Relation IC50`` to ``IC50 (nM)``."""
    if named != "auto":
        return [Qualifier(kind, named, True)] if named else []
    words = {name: re.subn(WORDS[kind], "", loose(name)) for name in header.texts if name != target}
    stems = {name: stem for name, (stem, found) in words.items() if found}

    def owns(column: str, stem: str) -> bool:
        return loose(column).startswith(stem) if stem else loose(column) == "value"

    if own := [name for name, stem in stems.items() if owns(target, stem)]:
        return [Qualifier(kind, max(own, key=len), True)]
    others = [name for name in header.names if not re.search("|".join(WORDS.values()), loose(name))]
    free = [name for name, stem in stems.items() if not any(owns(other, stem) for other in others)]
    return [Qualifier(kind, name, False) for name in free if not (kind == "unit" and _LOGARITHM.search(target))]


def qualified(target: Target, columns: Columns, qualifiers: Sequence[Qualifier], is_alone: bool) -> Target:
    """Add the bounds, and refuse mixed units. A column that may be about something else is asked about."""
    known = ~np.isnan(target.numbers)
    for kind, column, is_sure in qualifiers:
        if not is_sure and len(np.unique(target.numbers[known])) <= 2:
            continue
        marks = np.array([cell.strip("'\" ") for cell in columns.cells[column]], object) * known
        where, way_out = f"{columns.source}: '{column}'", f"If it is about something else, set data.{kind}=null."
        if kind == "unit":
            units = sorted({re.sub("[\xb5\u03bc]", "u", mark) for mark in set(marks) if mark.casefold() not in MISSING})
            if len(units) > 1:
                raise ZooError(f"{where} gives '{target.name}' the units {listing(units)}. Convert them. {way_out}")
        elif (sides := np.array([SIDES.get(mark, 0) for mark in marks])).any():
            if not is_sure and (_LOGARITHM.search(target.name) or not is_alone):
                raise ZooError(
                    f"{where} has bounds. If they hold for '{target.name}', set data.relation={column}. {way_out}"
                )
            target = target._replace(sides=np.where(target.sides != 0, target.sides, sides))
    return target
