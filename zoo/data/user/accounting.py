"""What leaving rows out does to a user's data."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from zoo.data.dataset import PARTS, Account
from zoo.data.io.tables import Columns
from zoo.data.user.label_cells import Target
from zoo.data.user.labels import Labels
from zoo.errors import ZooError


def refuse_losses(columns: Columns, targets: Sequence[Target], labels: Labels, faults: dict[int, str]) -> None:
    """Stop if the rows that cannot be used hold a class, one end of a range, or a large share of the labels."""
    lost, losses = np.isin(np.arange(len(columns.lines)), list(faults)), []
    if lost.sum() >= max(10, len(lost) / 5):
        losses.append("so large a share")
    for name, text, numbers, _ in targets:
        if labels.classes:
            kinds = np.where(np.isnan(numbers), text, numbers)
            gone, kept = Counter(kinds[lost & (text != "")]), Counter(kinds[~lost])
            losses += [f"most of the class {kind} of '{name}'" for kind, n in gone.items() if n > max(1, kept[kind])]
            continue
        ranked = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        for end, order in (("lowest", ranked), ("highest", ranked[::-1])):
            beyond = set(numbers[order[: lost[order].argmin()]])
            if len(beyond) >= 3 or lost[order[: max(10, len(order) // 10)]].sum() > max(5, len(order) // 20):
                losses.append(f"the {end} values of '{name}'")
    if losses:
        raise ZooError(
            f"{len(faults)} of {len(lost)} rows cannot be used, and the model would learn without {losses[0]}:\n"
            f"{examples(columns, faults)}\nMend these rows, or set data.drop=true to train without them."
        )


def examples(columns: Columns, reasons: dict[int, str]) -> str:
    """The first row and the count of each of the commonest reasons."""
    first = {reason: row for row, reason in sorted(reasons.items(), reverse=True)}
    return "\n".join(
        f"  {columns.place(first[reason])}: {reason}" + f" (and {count - 1:,} more)" * (count > 1)
        for reason, count in Counter(reasons.values()).most_common(8)
    )


def describe_rows(columns: Columns, labels: Labels, account: Account) -> list[str]:
    def counts(rows: np.ndarray) -> str:
        return ", ".join(f"{(account.parts[rows] == part).sum():,} {name}" for part, name in enumerate(PARTS))

    used, task = account.parts >= 0, "classification of" if labels.classes else "regression on"
    notes = [f"The task is {task} {', '.join(labels.targets)}; data.task changes that."]
    notes.append(f"Of {len(used):,} rows, {counts(used)}, and {(~used).sum():,} are left out. rows.csv lists each.")
    notes += [examples(columns, dict(account.reasons))] if account.reasons else []
    for name, values, sides in zip(labels.targets, labels.values.T, labels.sides.T, strict=True):
        kinds = [(f"{name} = {kind}", values == at) for at, kind in enumerate(labels.classes or ())]
        notes += [f"  {kind}: {counts(rows)}" for kind, rows in kinds]
        notes += [f"  {name} as a bound, which trains but is not scored: {counts(sides != 0)}"] * int(sides.any())
    return notes
