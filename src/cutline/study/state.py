"""The state of a study: all that is needed to go on, without its history.

Events change it (`core.py`), a store saves and loads it, and the scheduler only reads it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args, get_type_hints

import numpy as np

from cutline.evidence import Evidence
from cutline.items import Items
from cutline.study.settings import Settings

# Failures in a row after which an item is set aside: sooner if it has never given a value.
TRIES_UNMEASURED, TRIES_MEASURED = 4, 10


@dataclass
class Totals:
    """The numbers of the whole study. They are stored by name, so a new one needs only a default.

    Attributes:
        origin: the point that sums are taken about. On "real" it is the first value.
        values: how many values count as evidence.
        given_items, given_budget: those of the call that made the study, which can always resume it.
    """

    budget: int
    origin: float | None = None
    spent: int = 0
    pending: int = 0
    values: int = 0
    next_serial: int = 1
    given_items: int = 0
    given_budget: int = 0

    @property
    def remaining(self) -> int:
        return max(self.budget - self.spent - self.pending, 0)


@dataclass(slots=True)
class Tallies:
    """The numbers of each item, by position. They are lists, which a single step reads faster than arrays.

    Attributes:
        n, total, squares: as in `Evidence`.
        pending, issued, failed: counts of tickets.
        streak: failures since the last value.
        bills, billed: how many costs were told, and their sum.
    """

    n: list[int] = field(default_factory=list)
    total: list[float] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    issued: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    streak: list[int] = field(default_factory=list)
    paused: list[bool] = field(default_factory=list)
    bills: list[int] = field(default_factory=list)
    billed: list[float] = field(default_factory=list)

    def lists(self) -> list[list[Any]]:
        return [getattr(self, name) for name in TALLIES]

    def grow(self, count: int) -> None:
        """A new item's tallies are 0, 0.0 or False, by their types."""
        for name, kind in get_type_hints(Tallies).items():
            getattr(self, name).extend([get_args(kind)[0]()] * count)

    def is_set_aside(self, position: int) -> bool:
        return self.streak[position] >= (TRIES_MEASURED if self.n[position] else TRIES_UNMEASURED)


TALLIES = tuple(each.name for each in dataclasses.fields(Tallies))


@dataclass(slots=True)
class StudyState:
    """`token` is the part of a ticket's id that names the study. `fit` is the policy's own JSON data.

    `items` and `fit` are replaced and never altered, so whoever kept one can tell that it has changed.
    """

    settings: Settings
    token: str
    totals: Totals
    items: Items = field(default_factory=lambda: Items([]))
    tallies: Tallies = field(default_factory=Tallies)
    fit: dict[str, Any] | None = None

    def add_items(self, items: Items) -> None:
        self.items = self.items.followed_by(items) if len(self.items) else items
        self.tallies.grow(len(items))

    def count_in(self, position: int, value: float) -> None:
        totals, tallies = self.totals, self.tallies
        if totals.origin is None:
            totals.origin = value
        value -= totals.origin
        totals.values += 1
        tallies.n[position] += 1
        tallies.total[position] += value
        tallies.squares[position] += value * value

    def recount(self, position: int, values: Iterable[float]) -> None:
        """Sum an item's values afresh: taking one away from the sums would leave its rounding behind."""
        tallies = self.tallies
        self.totals.values -= tallies.n[position]
        tallies.n[position], tallies.total[position], tallies.squares[position] = 0, 0.0, 0.0
        for value in values:
            self.count_in(position, value)

    def evidence(self) -> Evidence:
        tallies, origin = self.tallies, self.totals.origin or 0.0
        n, total, squares = np.array(tallies.n, np.int64), np.array(tallies.total), np.array(tallies.squares)
        return Evidence(n, total, squares, origin)
