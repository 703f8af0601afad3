"""A study's running totals: all that is needed to go on, without its history."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.evidence import Evidence
from cutline.items import ItemId
from cutline.study.settings import Settings

# Failures in a row after which an item is set aside: sooner if it has never given a value.
TRIES_UNMEASURED, TRIES_MEASURED = 4, 10


@dataclass(slots=True)
class Account:
    """The totals of the whole study. `fit` is a learning policy's latest fit, as JSON data."""

    budget: int
    origin: float | None
    spent: int = 0
    pending: int = 0
    results: int = 0
    next_serial: int = 1
    fit: dict[str, Any] | None = None

    @property
    def remaining(self) -> int:
        return max(self.budget - self.spent - self.pending, 0)


@dataclass(slots=True)
class Ledger:
    """The account, and a list for each of the items' tallies, indexed by position.

    `token` is the part of a ticket's id that names the study. `changed` holds the positions that the
    scheduler has yet to see.
    """

    settings: Settings
    token: str
    account: Account
    items: list[ItemId] = field(default_factory=list)
    positions: dict[ItemId, int] = field(default_factory=dict)
    n: list[int] = field(default_factory=list)
    total: list[float] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)
    out: list[int] = field(default_factory=list)
    issued: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    streak: list[int] = field(default_factory=list)
    paused: list[bool] = field(default_factory=list)
    changed: set[int] = field(default_factory=set)

    @property
    def tallies(self) -> tuple[list[Any], ...]:
        return self.n, self.total, self.squares, self.out, self.issued, self.failed, self.streak, self.paused

    def clear(self) -> None:
        """Drop every item, to load them afresh."""
        self.positions.clear()
        self.changed.clear()
        for column in (self.items, *self.tallies):
            column.clear()

    def extend(self, items: list[ItemId]) -> range:
        """Append items with no evidence, and return their positions."""
        added = range(len(self.items), len(self.items) + len(items))
        self.items += items
        self.positions.update(zip(items, added, strict=True))
        for counts in (self.n, self.out, self.issued, self.failed, self.streak):
            counts += [0] * len(items)
        for sums in (self.total, self.squares):
            sums += [0.0] * len(items)
        self.paused += [False] * len(items)
        return added

    def position_of(self, item: object) -> int:
        try:
            return self.positions[item]  # type: ignore[index]
        except (KeyError, TypeError):
            raise CutlineError(
                f"The study has no item {brief(item)}. Check the id, or add it first."
            ) from None

    def positions_of(self, items: Iterable[ItemId]) -> list[int]:
        return [self.position_of(item) for item in ([items] if isinstance(items, (str, int)) else items)]

    def count_in(self, position: int, value: float) -> None:
        account = self.account
        if account.origin is None:
            account.origin = value
        value -= account.origin
        account.results += 1
        self.n[position] += 1
        self.total[position] += value
        self.squares[position] += value * value

    def recount(self, position: int, values: Iterable[float]) -> None:
        """Sum an item's values afresh: taking one away from the sums would leave its rounding behind."""
        self.account.results -= self.n[position]
        self.n[position], self.total[position], self.squares[position] = 0, 0.0, 0.0
        for value in values:
            self.count_in(position, value)

    def is_set_aside(self, position: int) -> bool:
        return self.streak[position] >= (TRIES_MEASURED if self.n[position] else TRIES_UNMEASURED)

    def evidence(self) -> Evidence:
        origin = self.account.origin or 0.0
        return Evidence(np.array(self.n, np.int64), np.array(self.total), np.array(self.squares), origin)
