"""What the kinds of value for two systems share: the settings that they take, and how tickets make pairs.

An item's mean is the second system's less the first's, or on scale "positive" their ratio.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError
from cutline.items import Items
from cutline.items.features import earlier_of
from cutline.scales.evidence import Evidence
from cutline.values.observed import Entry, Observed


class Pairs(NamedTuple):
    """An item's values of each system, in order of issue. One that is still out is NaN."""

    first: list[float]
    second: list[float]

    @classmethod
    def of(cls, entries: Iterable[Entry], values_of: Callable[[Entry], list[float]]) -> Pairs:
        pairs = cls([], [])
        for entry in entries:
            pairs[entry.system or 0].extend(values_of(entry))
        return pairs

    def complete(self) -> list[tuple[float, float]]:
        """The i-th value of one system with the i-th of the other, where both are in."""
        return [pair for pair in zip(self.first, self.second, strict=False) if not math.isnan(sum(pair))]

    @property
    def out(self) -> int:
        """How many pairs wait for a ticket."""
        both = sum(math.isnan(a + b) for a, b in zip(self.first, self.second, strict=False))
        shorter = min(len(self.first), len(self.second))
        return both + sum(map(math.isnan, self.first[shorter:] + self.second[shorter:]))


def values_or_gaps(samples: int) -> Callable[[Entry], list[float]]:
    """A ticket's values; or while it is out, NaN for each that it may bring."""
    return lambda entry: [math.nan] * samples if entry.state == "open" else entry.values


def entries_by_item(observed: Observed) -> list[list[Entry]]:
    found: list[list[Entry]] = [[] for _ in range(len(observed.items))]
    for entry in observed.entries():
        found[entry.position].append(entry)
    return found


class Turn(NamedTuple):
    """The system that an item's next ticket is for. It `is_owed` if it completes a pair that has begun."""

    system: int
    is_owed: bool


def next_turn(
    entries: Sequence[Entry], values_of: Callable[[Entry], list[float]], size: int, key: str
) -> Turn:
    """A system that is a ticket's `size` behind catches up. Otherwise a coin that `key` seeds starts a pair.

    The coin makes any effect of going first, or of a drift, as likely to favour one system as the other.
    """
    lead, owed = 0, None
    for entry in entries:
        if brought := len(values_of(entry)):
            begins_pair = owed is None and abs(lead) < size and not entry.free
            owed = int(not entry.system) if begins_pair else None
            lead += brought if entry.system else -brought
    if owed is not None:
        return Turn(owed, True)
    if abs(lead) >= size:
        return Turn(int(lead < 0), False)
    return Turn(random.Random(f"{key} {len(entries)}").getrandbits(1), False)


def refuse_what_needs_sums(settings: Mapping[str, Any]) -> None:
    """The paper's policies go by the mean of an item's values, all taken together."""
    what = "systems" if settings["systems"] else "scale 'positive'"
    if settings["policy"] not in ("auto", "uniform"):
        raise CutlineError(f"With {what} the policy must be 'auto' or 'uniform', not {settings['policy']!r}.")


def refuse_earlier(items: Items) -> None:
    if earlier_of(items):
        raise CutlineError(
            "earlier can't be used with systems, or with scale 'positive'. To start from values that you "
            "have, import them; to use an earlier result's estimates, give them as a feature."
        )


def sums_of(values: Sequence[Sequence[float] | Floats]) -> Evidence:
    """From a list of values for each item."""
    n = np.array(list(map(len, values)), np.int64)
    item_of, flat = np.repeat(np.arange(len(n)), n), np.concatenate([np.zeros(0), *values])
    total, squares = (np.bincount(item_of, each, len(n)).astype(np.float64) for each in (flat, flat**2))
    return Evidence(n, total, squares)


class BySystem(NamedTuple):
    """Arrays of shape (K, 2): each system's count of values, and its estimate, or NaN if it has none."""

    n: Ints
    estimate: Floats

    @classmethod
    def of(cls, pairs: Sequence[Pairs], average: Callable[[list[float]], float]) -> BySystem:
        told = [[value for value in values if not math.isnan(value)] for pair in pairs for values in pair]
        estimates = [average(values) if values else math.nan for values in told]
        return cls(np.reshape(list(map(len, told)), (-1, 2)), np.reshape(estimates, (-1, 2)))
