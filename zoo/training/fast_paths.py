"""The line of a run's log that says which blocks miss a fast path, and why."""

import re
from collections.abc import Iterable


def describe_slow_blocks(unfused: Iterable[tuple[str, str]], uncaptured: Iterable[tuple[str, str]]) -> str:
    """Each item is a name and a reason. The text is empty if there are none.

    Example:
        >>> describe_slow_blocks([(f"model.layers.{i}", "low: has a hook") for i in range(3)], [])
        'Not fused: model.layers.0,1,2 (low: has a hook).'
    """
    sentences = []
    for title, blocks in ("Not fused", unfused), ("Not captured", uncaptured):
        places: dict[tuple[str, str, str], list[str]] = {}
        for name, reason in blocks:
            before, number, after = re.fullmatch(r"(.*?)((?<=\.)\d+|$)(.*)", name).groups()  # type: ignore[union-attr]
            places.setdefault((before, after, reason), []).append(number)
        parts = [
            f"{before}{','.join(numbers)}{after} ({reason})" for (before, after, reason), numbers in places.items()
        ]
        sentences += [f"{title}: {'; '.join(parts)}."] if parts else []
    return " ".join(sentences)
