"""Verdicts: each item's side, and how sure it is."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cutline.errors import CutlineError, brief, whole_number
from cutline.evidence import Evidence, distinct
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.items import ItemId
from cutline.model.guesses import choose_sides
from cutline.model.population import fit_population
from cutline.question import NO_SIDE, Bools, Ints, Question, Side

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPEATS_TO_SUSPECT_A_CACHE = 10


@dataclass(frozen=True, slots=True)
class Verdict:
    """One item's outcome. What needs a measurement is None until there is one.

    Attributes:
        n, mean, variance: of the values so far. Adaptive sampling biases `mean`: prefer `estimate`.
        side: the best guess.
        p_correct: the chance that the guess is right, under the learned prior.
        estimate: the posterior mean.
        settled: whether the side is backed by a guarantee that needs no prior.
        low, high: an interval for the true mean that stays valid however often one looks.
        failed: how many measurements gave no value.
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


FIELDS = tuple(field.name for field in dataclasses.fields(Verdict))


@dataclass(frozen=True)
class Spending:
    """`out` and `failed` have shape (K,)."""

    budget: int
    spent: int
    out: Ints
    failed: Ints
    set_aside: list[ItemId]


class UnknownItem(CutlineError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Result:
    """The verdicts at one moment: iterate over them in the order of the items, or look one up by id.

    Attributes:
        expected_errors: how many of the verdicts are likely wrong: the sum of 1 − p_correct.
        budget, spent, pending, failed: counts of measurements.
        set_aside: the items that failed so often that they are no longer asked for.
    """

    def __init__(
        self,
        items: list[ItemId],
        question: Question,
        evidence: Evidence,
        spending: Spending,
        guarantee: Guarantee,
        policy: str,
    ) -> None:
        self._items, self._question, self._evidence, self._guarantee = items, question, evidence, guarantee
        self.policy, self.threshold = policy, question.threshold
        self.budget, self.spent, self.set_aside = spending.budget, spending.spent, spending.set_aside
        self.pending, self.failed = int(spending.out.sum()), int(spending.failed.sum())

        firsts, groups = distinct(evidence.n, evidence.total, evidence.squares, spending.out)
        states = evidence.take(firsts)
        bounds, measured = Bounds(question, guarantee, states, spending.out[firsts]), np.flatnonzero(states.n)
        self._population = fit_population(question, evidence)
        posterior = self._population.posterior(states.take(measured))
        side = choose_sides(question, states, bounds, posterior if policy == "auto" else None)
        low, high = bounds.interval
        p_correct, estimate = np.full((2, len(states)), np.nan)
        p_correct[measured] = posterior.right[np.arange(len(measured)), side[measured]]
        estimate[measured] = np.clip(posterior.mean, low[measured], high[measured])
        self.expected_errors = float(np.nansum(1 - p_correct[groups]))
        self._columns: dict[str, Any] = {
            "n": evidence.n,
            "mean": evidence.mean,
            "side": side[groups],
            "p_correct": p_correct[groups],
            "estimate": estimate[groups],
            "settled": guarantee.settled(question, bounds.proof.log_e[groups]),
            "low": low[groups],
            "high": high[groups],
            "variance": np.where(evidence.n > 1, evidence.scatter, np.nan) / np.maximum(evidence.n - 1, 1),
            "failed": spending.failed,
        }

    @property
    def above(self) -> list[ItemId]:
        return self._on("above")

    @property
    def below(self) -> list[ItemId]:
        return self._on("below")

    @property
    def within(self) -> list[ItemId]:
        """Empty unless the threshold is a band."""
        return self._on("within")

    @property
    def unmeasured(self) -> list[ItemId]:
        return self._where(self._columns["side"] == NO_SIDE)

    @property
    def settled(self) -> list[ItemId]:
        return self._where(self._columns["settled"])

    def _on(self, side: Side) -> list[ItemId]:
        sides = self._question.sides
        return self._where(self._columns["side"] == sides.index(side)) if side in sides else []

    def _where(self, chosen: Bools) -> list[ItemId]:
        return [self._items[position] for position in np.flatnonzero(chosen).tolist()]

    def closest(self, count: int = 10) -> list[Verdict]:
        """The verdicts that are least sure, the least sure first."""
        count = whole_number("count", count, least=0)
        order = np.argsort(self._columns["p_correct"], kind="stable")
        return self._verdicts(order[: min(count, np.count_nonzero(self._evidence.n))])

    @property
    def warnings(self) -> list[str]:
        """What a user should know before trusting the verdicts."""
        evidence, found = self._evidence, []
        repeats = int(np.maximum(evidence.n - 1, 0).sum())
        if repeats >= _REPEATS_TO_SUSPECT_A_CACHE and not evidence.scatter.any():
            found.append(
                "Every item gave the same value on every repeat. If the answers are cached or seeded, "
                "repeats show nothing: vary each call by its ticket's repeat number."
            )
        if self.set_aside:
            names = ", ".join(map(brief, self.set_aside[:5])) + (", …" if len(self.set_aside) > 5 else "")
            found.append(f"Set aside after failing again and again ({len(self.set_aside):,}): {names}.")
        if (over := self.spent + self.pending - self.budget) > 0:
            found.append(f"The budget is overspent by {over:,}, through results that came late or unasked.")
        return found

    def records(self) -> list[dict[str, Any]]:
        """A plain dict for each verdict, which `pandas.DataFrame` and `polars.DataFrame` accept."""
        return [dict(zip(FIELDS, row, strict=True)) for row in self._rows(np.arange(len(self)))]

    def as_dict(self) -> dict[str, Any]:
        """The whole result as JSON data. An unbounded end of an interval is None."""
        records = self.records()
        if not self._question.scale.bounded:
            for record in records:
                record.update((end, None) for end in ("low", "high") if math.isinf(record[end]))
        names = ("above", "within", "below", "unmeasured", "settled")
        return {
            "threshold": list(self.threshold) if isinstance(self.threshold, tuple) else self.threshold,
            "scale": str(self._question.scale),
            "tolerance": self._question.tolerance,
            "confidence": self._guarantee.confidence,
            "policy": self.policy,
            "budget": self.budget,
            "spent": self.spent,
            "pending": self.pending,
            "failed": self.failed,
            "counts": {name: len(getattr(self, name)) for name in names},
            "expected_errors": self.expected_errors,
            "set_aside": self.set_aside,
            "warnings": self.warnings,
            "items": records,
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the items' estimates and intervals against the line, on `ax` or on a new figure."""
        from cutline.display.plot import plot_result

        return plot_result(self, ax)

    def _rows(self, positions: Ints) -> Iterator[tuple[Any, ...]]:
        columns = {name: column[positions].tolist() for name, column in self._columns.items()}
        columns["item"] = [self._items[position] for position in positions.tolist()]
        names = (*self._question.sides, None)
        columns["side"] = [names[side] for side in columns["side"]]
        for name in ("mean", "p_correct", "estimate", "variance"):
            columns[name] = [None if math.isnan(value) else value for value in columns[name]]
        return zip(*(columns[name] for name in FIELDS), strict=True)

    def _verdicts(self, positions: Ints) -> list[Verdict]:
        return [Verdict(*row) for row in self._rows(positions)]

    @functools.cached_property
    def _positions(self) -> dict[ItemId, int]:
        return {item: position for position, item in enumerate(self._items)}

    def __getitem__(self, item: ItemId) -> Verdict:
        if item not in self._positions:
            raise UnknownItem(f"The result has no item {brief(item)}. Look verdicts up by id.")
        return self._verdicts(np.array([self._positions[item]]))[0]

    def __contains__(self, item: object) -> bool:
        return item in self._positions

    def __iter__(self) -> Iterator[Verdict]:
        for start in range(0, len(self), 4096):
            yield from self._verdicts(np.arange(start, min(start + 4096, len(self))))

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        from cutline.display.text import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from cutline.report.markup import notebook_html

        return notebook_html(self)
