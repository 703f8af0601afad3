"""The state of a study: all that is needed to go on, without its history.

Events change it (`core.py`), a store saves and loads it, and the scheduler only reads it.
"""

from __future__ import annotations

import dataclasses
import functools
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, whole_number
from cutline.items import Items
from cutline.items.costs import checked_amount
from cutline.policies.fits import Fit
from cutline.scales.evidence import Evidence
from cutline.storage.settings import Settings
from cutline.storage.tickets import Value

# Failures in a row after which an item is set aside: sooner if it has never given a value.
TRIES_UNMEASURED, TRIES_MEASURED = 4, 10
# With costs, money is counted in whole ticks, this many to the unit, so that sums are exact.
TICKS = 10**18
# Fewer free calls in a row than this may be cached answers, and never end a study.
_FREE_CALLS = 100


@functools.lru_cache(maxsize=4096)
def ticks(amount: float) -> int:
    """An amount in ticks. It is rounded to 15 digits first, so that 0.1 + 0.2 counts as 0.3."""
    return int(Decimal(f"{amount:.15g}").scaleb(18, Context(prec=40)))


class Calibration(NamedTuple):
    """Of the items that have been billed: how many, the sums of their first bills and of their given costs,
    and the ratio of those sums when it was last renewed."""

    items: int = 0
    bills: float = 0.0
    guesses: float = 0.0
    ratio: float = 1.0


@dataclass
class Totals:
    """The numbers of the whole study. They are stored by name, so a new one needs only a default.

    Attributes:
        budget, spent: in tickets; or if the study `has_costs`, in ticks.
        origin: the point that sums are taken about. On "real" it is the first value.
        pending: how many tickets are out.
        values: how many values count as evidence.
        given_items, given_budget: those of the call that made the study, which can always resume it.
        held: with costs, what the tickets that are out are expected to cost, in ticks.
        has_bills, has_raters, has_imports: whether any cost was told, rater named and value imported.
        calibrations: each system's `Calibration`, as JSON gives it back. It is replaced, never altered.
        unpaired: some values of two systems were not measured back to back.
        free_calls, free_ticks: the latest run of results that cost 0, and what they were expected to cost.
    """

    budget: int
    origin: float | None = None
    spent: int = 0
    pending: int = 0
    values: int = 0
    next_serial: int = 1
    given_items: int = 0
    given_budget: int = 0
    has_costs: bool = False
    held: int = 0
    has_bills: bool = False
    has_raters: bool = False
    has_imports: bool = False
    calibrations: Sequence[Sequence[Any]] = field(default_factory=lambda: [list(Calibration())])
    unpaired: bool = False
    free_calls: int = 0
    free_ticks: int = 0

    @property
    def cost_ratio(self) -> float:
        """How many times the given costs the bills are, on average over the systems."""
        ratio: float = (self.calibrations[0][-1] + self.calibrations[-1][-1]) / 2
        return ratio

    @property
    def committed(self) -> int:
        """The budget that is spent, or held by open tickets."""
        return self.spent + (self.held if self.has_costs else self.pending)

    @property
    def remaining(self) -> int:
        left = self.budget - self.spent - (self.held if self.has_costs else self.pending)
        return left if left > 0 else 0

    @property
    def is_never_billed(self) -> bool:
        """Whether so many calls in a row have cost 0 that the budget would never end the study."""
        return self.free_calls >= _FREE_CALLS and self.free_ticks >= self.budget

    def amount(self, count: int) -> float:
        """Convert a total, in tickets or ticks, to the amount that users see."""
        return count / TICKS if self.has_costs else count

    def counted(self, name: str, amount: object) -> int:
        """Check a user's amount, and convert it to tickets or ticks."""
        if self.has_costs:
            return ticks(checked_amount(name, amount))
        if isinstance(amount, float) and amount > 0 and amount % 1 > 0:
            raise CutlineError(
                f"{name} must be a positive whole number, not {amount}. It counts tickets, unless the study "
                "is given costs."
            )
        return whole_number(name, amount)

    def allow(self, amount: float) -> None:
        """Set the budget so that this much remains."""
        self.budget = self.committed + (ticks(amount) if self.has_costs else int(amount))

    def count_in_costs(self) -> None:
        """Switch from counting tickets to counting costs. Each earlier ticket has cost 1."""
        self.has_costs, self.held = True, self.pending * TICKS
        self.budget, self.spent = self.budget * TICKS, self.spent * TICKS
        self.given_budget *= TICKS


@dataclass(slots=True)
class Tallies:
    """The numbers of each item, by position. They are lists, which a single step reads faster than arrays.

    Attributes:
        n, total, squares: as in `Evidence`.
        pending, issued, failed: counts of tickets.
        streak: failures since the last value.
        bills, billed: how many costs above 0 were told, and their sum; of the first system, if two.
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
    second_bills: list[int] = field(default_factory=list)
    second_billed: list[float] = field(default_factory=list)

    def bills_of(self, system: int) -> tuple[list[int], list[float]]:
        return (self.second_bills, self.second_billed) if system else (self.bills, self.billed)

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
    """`token` is the part of a ticket's id that names the study. `memory` is a choosing policy's own.

    `items`, `fit` and `memory` are replaced and never altered, so whoever kept one can tell that it changed.
    """

    settings: Settings
    token: str
    totals: Totals
    items: Items = field(default_factory=lambda: Items([]))
    tallies: Tallies = field(default_factory=Tallies)
    fit: Fit | None = None
    memory: Floats | None = None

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

    def count_several(self, position: int, values: array[float]) -> float:
        """Add a ticket's values to the sums, and return their mean."""
        totals, tallies = self.totals, self.tallies
        if totals.origin is None:
            totals.origin = values[0]
        numbers = np.frombuffer(values)
        if totals.origin:
            numbers = numbers - totals.origin
        total = float(np.add.reduce(numbers))
        totals.values += len(values)
        tallies.n[position] += len(values)
        tallies.total[position] += total
        tallies.squares[position] += float(np.add.reduce(numbers * numbers))
        return totals.origin + total / len(values)

    def recount(self, position: int, results: Iterable[Value]) -> None:
        """Sum an item's values afresh: taking one away from the sums would leave its rounding behind."""
        tallies = self.tallies
        self.totals.values -= tallies.n[position]
        tallies.n[position], tallies.total[position], tallies.squares[position] = 0, 0.0, 0.0
        for result in results:
            if isinstance(result, array):
                self.count_several(position, result)
            elif result is not None:
                self.count_in(position, result)

    def evidence(self) -> Evidence:
        tallies, origin = self.tallies, self.totals.origin or 0.0
        n, total, squares = np.array(tallies.n, np.int64), np.array(tallies.total), np.array(tallies.squares)
        return Evidence(n, total, squares, origin)
