"""A result as plain data: an array for each field of a verdict. Text, plots and pages are drawn from it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.arrays import Bools, Ints
from cutline.errors import CutlineError
from cutline.goals.base import Goal, Judgement
from cutline.items import ItemId
from cutline.model.checks import Imported
from cutline.model.estimates import Whole
from cutline.question import NO_SIDE, Question, Side
from cutline.results.systems import Comparison, SystemEstimate
from cutline.scales.evidence import lacks_repeats


@dataclass(frozen=True, slots=True)
class Verdict:
    """One item's outcome. Best guesses are None until it is measured or predicted.

    Attributes:
        n, mean, variance: of the values so far. Adaptive sampling biases `mean`: prefer `estimate`.
        side: the best guess.
        p_correct: the chance that the guess is right, under the learned prior.
        estimate: the posterior mean.
        settled: whether the side is backed by a guarantee that needs no prior.
        low, high: an interval for the true mean that stays valid however often one looks.
        failed: how many measurements gave no value.
        p_above: the chance that the true mean is above the line, or above a band.
        predicted: whether the side is a prediction, for an item that has no value.
        systems: with two systems, each one's count and estimate, by name. `n` then counts the values of both,
            and the other numbers are about their difference or ratio.
    """

    item: ItemId
    n: int
    mean: float | None
    side: Side | None
    p_correct: float | None
    estimate: float | None
    settled: bool
    low: float
    high: float
    variance: float | None
    failed: int
    p_above: float | None = None
    predicted: bool = False
    systems: dict[str, SystemEstimate] | None = dataclasses.field(default=None, hash=False)


FIELDS = tuple(field.name for field in dataclasses.fields(Verdict) if field.name != "systems")


@dataclass(frozen=True)
class Spending:
    """`out` and `failed` count tickets, and have shape (K,).

    The amounts are numbers of tickets, or if the study `has_costs`, in their unit.
    """

    budget: float
    spent: float
    out: Ints
    failed: Ints
    set_aside: list[ItemId]
    has_costs: bool = False
    samples: int = 1
    remaining: float = 0
    overspent: float = 0
    warnings: Sequence[str] = ()
    imported: Imported | None = None


@dataclass(frozen=True)
class Verdicts:
    """`columns` has an array for each field but `item`. Sides are numbered, and NaN stands for None.

    `whole` and `checks` are worked out when first called. `helped` has, for each feature and earlier study,
    the share of the variance between the items that it accounts for.
    """

    goal: Goal
    judgement: Judgement
    confidence: float
    ids: list[ItemId]
    columns: dict[str, Any]
    spending: Spending
    whole: Callable[[], Whole]
    helped: dict[str, float]
    comparison: Comparison | None = None
    checks: Callable[[], list[str]] = list
    is_exact: bool = False

    @property
    def lacks_repeats(self) -> bool:
        """Whether the chances are rough, because one noisy value can't show how noisy it is."""
        return not self.is_exact and lacks_repeats(self.columns["n"])

    @property
    def question(self) -> Question:
        return self.judgement.question

    @property
    def sought(self) -> Side:
        return self.question.sides[self.goal.sought]

    @property
    def given_comparison(self) -> Comparison | None:
        """The comparison, if its line was given, so that the sides have names such as "worse"."""
        return None if self.question.is_learned else self.comparison

    def side_text(self, side: Side) -> str:
        return self.given_comparison.word(side) if self.given_comparison else side

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def judged(self) -> int:
        """How many items have a side."""
        return int(np.count_nonzero(self.columns["side"] != NO_SIDE))

    @property
    def expected_errors(self) -> float:
        return float(np.nansum(1 - self.columns["p_correct"]))

    def on(self, side: Side) -> Bools:
        sides = self.question.sides
        return np.asarray(self.columns["side"] == (sides.index(side) if side in sides else len(sides)))

    def ids_of(self, chosen: Bools) -> list[ItemId]:
        return [self.ids[position] for position in np.flatnonzero(chosen).tolist()]

    def closest(self, count: int) -> list[Verdict]:
        return self.take(np.argsort(self.columns["p_correct"], kind="stable")[: min(count, self.judged)])

    def take(self, positions: Ints) -> list[Verdict]:
        verdicts = [Verdict(*row) for row in self.rows(positions)]
        if self.comparison is None:
            return verdicts
        return [
            dataclasses.replace(verdict, systems=self.systems_of(position))
            for verdict, position in zip(verdicts, positions.tolist(), strict=True)
        ]

    def systems_of(self, position: int) -> dict[str, SystemEstimate]:
        """Empty for a study of one system."""
        if self.comparison is None:
            return {}
        counts, estimates = (
            self.columns[f"{name}_by_system"][position].tolist() for name in ("n", "estimate")
        )
        return {
            name: SystemEstimate(n, None if math.isnan(estimate) else estimate)
            for name, n, estimate in zip(self.comparison.names, counts, estimates, strict=True)
        }

    def records(self) -> list[dict[str, Any]]:
        """With systems "old" and "new", each has n_old, estimate_old, n_new and estimate_new too."""
        records = [dict(zip(FIELDS, row, strict=True)) for row in self.rows(np.arange(len(self)))]
        for position, record in enumerate(records if self.comparison else ()):
            for name, system in self.systems_of(position).items():
                record |= {f"n_{name}": system.n, f"estimate_{name}": system.estimate}
        return records

    def changed(self, way: str) -> Bools:
        """Which items are "worse", or "better". With `top`, those of the top whose estimates say so."""
        if (comparison := self.comparison) is None:
            raise CutlineError(f"Only a study of two systems has items that are {way}. Use below or above.")
        if not self.question.is_learned:
            sides = [side for side in self.question.sides if comparison.way_of(side) == way]
            return np.isin(self.columns["side"], list(map(self.question.number_of, sides)))
        if self.goal.is_about_the_mean:
            return np.zeros(len(self), bool)
        sign = 1 if comparison.way(math.inf) == way else -1
        return np.asarray(
            self.on(self.sought) & (sign * (self.columns["estimate"] - comparison.no_change) > 0)
        )

    def rows(self, positions: Ints) -> Iterator[tuple[Any, ...]]:
        """In the order of `FIELDS`."""
        columns = {
            name: column[positions].tolist() for name, column in self.columns.items() if name in FIELDS
        }
        columns["item"] = [self.ids[position] for position in positions.tolist()]
        names = (*self.question.sides, None)
        columns["side"] = [names[side] for side in columns["side"]]
        for name in ("mean", "p_correct", "estimate", "variance", "p_above"):
            columns[name] = [None if math.isnan(value) else value for value in columns[name]]
        return zip(*(columns[name] for name in FIELDS), strict=True)
