"""Awkward values, and their planting in documents."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

EDGES = [(1 << bits) + step for bits in (0, 3, 8, 12, 16, 24, 31, 32, 63) for step in (-1, 0, 1)]
VALUES: list[object] = [
    *EDGES,
    *(-1, -(1 << 63), 0.5, -0.0, 5e-324, 1e-30, 1e308, math.inf, -math.inf, math.nan),
    *(None, True, "", "nan", "1e999", "\x1b[2J", "a/b", "é" * 300),
]


def planted(document: Any, values: Sequence[object], chance: Random) -> Any:
    """Change a few entries of nested lists and maps, in place."""
    places = list(_places(document))
    for holder, key in chance.sample(places, min(chance.randint(1, 3), len(places))):
        other, other_key = chance.choice(places)
        options = [chance.choice(values), [], {}, [chance.choice(values)] * chance.randrange(9)]
        options += [chance.choice(values), 0]
        if not isinstance(other[other_key], list | dict):
            options.append(other[other_key])
        if isinstance(holder[key], int | float):
            options += [holder[key] * chance.uniform(0, 2)] * 2
        holder[key] = chance.choice(options)
    return document


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, list | dict):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])
