"""`find`: end once N items can be selected, of which a share `precision` is on the wanted side.

Let p be an item's chance of being on the wanted side. The N selected have Σ(p − precision) ≥ 0, so for
every cutoff q, all the items together have

    Σ max(p − q, 0) ≥ (precision − q)·N.

Raising that sum is the problem of `stopping/prices.py`, in which an item ends by being taken, for p − q, or
left, for 0. A fresh item is one more state, and often has a higher price than a doubtful one. Each q gives
a least number of measurements; the q that gives the largest is the one that binds, and is planned for.

A search ends on few values, which can't tell items that qualify from the luckiest of many that just miss. So
it plans and ends by the second opinion of `model/sceptic.py`, and retests its items until that agrees.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError, whole_number
from cutline.goals.base import DEFAULT_PRECISION, Goal, Inference, Judgement, Progress
from cutline.goals.targets import Target
from cutline.items import ItemId
from cutline.items.features import has_features
from cutline.model.belief import Belief
from cutline.model.guesses import checked_precision, surest
from cutline.question import Question, ThresholdSpec
from cutline.scales import Scale
from cutline.scales.evidence import Evidence, distinct
from cutline.stopping.plans import Terms
from cutline.stopping.prices import Finding, places, solutions
from cutline.values.base import Kind
from cutline.values.observed import Observed
from cutline.wording import counted, share_text

# How far under the precision the cutoffs lie, in log odds.
_DISTANCES = np.array([0.05, 0.2, 0.4, 0.6, 0.85, 1.1, 1.45, 1.9, 2.5])
_LOG_PRICES = (math.log(1e-8), 0.0)
# The values grow by at least this share between fits. Any fit may end the study, so cheap ones come often.
_LEAST_GROWTH, _LEAST_GROWTH_WITH_FEATURES = 0.005, 0.04


@dataclass(frozen=True)
class Find(Goal):
    size: int
    share: float

    keys = ("find", "precision", "found")
    needs_fits = ends_at_a_fit = True
    minimises_errors = False
    name = "find"
    # With a third of this, searches fell 8 points short where many items lay 0.05 outside the line.
    pseudo_count = 1.0

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        size, precision = settings["find"], settings["precision"]
        if size is None and precision is not None:
            raise CutlineError(
                "precision belongs to find. To choose items at the end, use result.select(precision=...) or "
                "`cutline status --select`."
            )
        if size is None:
            return None
        return cls(
            whole_number("find", size),
            checked_precision(DEFAULT_PRECISION if precision is None else precision),
        )

    @property
    def precision(self) -> float:
        return self.share

    def question(self, threshold: ThresholdSpec | None, scale: Scale, tolerance: float) -> Question:
        if threshold is None:
            raise CutlineError("find needs a threshold: the line or band that the items must meet.")
        return super().question(threshold, scale, tolerance)

    def check(self, items: int) -> None:
        if self.size > items:
            raise CutlineError(f"find must be at most the number of items, {items:,}, not {self.size:,}.")

    def fit(self, kind: Kind[Any], question: Question, observed: Observed, *, for_result: bool) -> Any:
        """A search may end before many items are measured, so it learns their population from the first few.

        With features it measures the promising items first, and those don't stand for the rest.
        """
        early = not has_features(observed.items)
        belief = kind.fit(question, observed, for_result=for_result, learns_early=early)
        return belief if for_result else kind.sceptical_fit(belief, observed, self.sought, self.pseudo_count)

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        if self._has_enough(now):
            return Progress(is_met=True)
        sums, costs = now.observed.sums, now.observed.costs
        if not isinstance(now.belief, Belief):
            # With no lattice to forecast by, the middle cutoff serves, and fits come at a steady rate.
            odds = self.share / (1 - self.share) * math.exp(-np.median(_DISTANCES))
            return Target(odds / (1 + odds), 0.0, None).progress(
                int(sums.n.sum()), _LEAST_GROWTH_WITH_FEATURES
            )
        costs, last = (
            np.ones(len(sums)) if costs is None else costs,
            now.memory and Target(*now.memory).parameter,
        )
        target = _best_cutoff(self, now.belief, sums, terms.samples, costs, remaining * terms.samples, last)
        growth = _LEAST_GROWTH_WITH_FEATURES if has_features(now.observed.items) else _LEAST_GROWTH
        return target.progress(int(sums.n.sum()), growth)

    def _has_enough(self, now: Inference) -> bool:
        """Whether a result could select enough, from the items that were measured."""
        observed, measured = now.observed, now.observed.sums.n > 0
        count = len(surest(now.posteriors.right[measured, self.sought], self.share))
        # A result has the last word. With features its fit is finer than a plan's, and may find a few more.
        if count < self.size * (0.9 if has_features(observed.items) else 1):
            return False
        final = replace(now, belief=self.fit(now.kind, now.question, observed, for_result=True))
        return self.is_met(self.judge(final, measured, by_posterior=True))

    def loss(self, terms: Terms, memory: Any) -> Finding | None:
        return None if memory is None else Finding(Target(*memory).parameter)

    def found(self, judgement: Judgement) -> Ints:
        return judgement.select(self.sought, self.share)

    def is_met(self, judgement: Judgement) -> bool:
        return len(self.found(judgement)) >= self.size

    def headline(self, judgement: Judgement) -> str:
        question, count = judgement.question, len(self.found(judgement))
        place = self.place(question, question.sides[self.sought])
        if count < self.size:
            return f"Found {count:,} of the {counted(self.size, 'item')} sought {place}"
        return f"Found {counted(count, 'item')} {place}"

    def _found_text(self, judgement: Judgement) -> str:
        found, side = len(self.found(judgement)), judgement.question.sides[self.sought]
        return f"Found {found:,} {side}, of {self.size:,} sought, at a precision of {share_text(self.share)}"

    def remarks(self, judgement: Judgement) -> list[str]:
        return [f"{self._found_text(judgement)}."]

    def warnings(self, judgement: Judgement, can_go_on: bool) -> list[str]:
        if self.is_met(judgement):
            return []
        remedy = "Measure more" if can_go_on else "The budget has ended. Add to it"
        return [f"{self._found_text(judgement)}: too few. {remedy}, or select at a lower precision."]

    def to_go_on(self, judgement: Judgement) -> str:
        return f"To find the other {self.size - len(self.found(judgement)):,}"

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        found = [ids[position] for position in self.found(judgement).tolist()]
        return {"find": self.size, "precision": self.share, "found": found}


def _best_cutoff(
    goal: Find,
    belief: Belief,
    evidence: Evidence,
    samples: int,
    costs: Floats,
    values: float,
    last: float | None,
) -> Target:
    """The cutoff to plan for, sought near the `last` one; the values still needed; and the price of one.

    If more are needed than the `values` that remain, the cutoff is the one that finds the most with them.
    """
    odds = goal.precision / (1 - goal.precision) * np.exp(-_DISTANCES)
    cutoffs = (odds / (1 + odds)).tolist()

    @functools.cache
    def merit(step: int) -> tuple[float, float, float]:
        """The values needed, up to those that remain; the items still lacking after them; the price."""
        gain, each = _gain(belief, evidence, samples, costs, cutoffs[step]), goal.precision - cutoffs[step]
        spare, price = _least(lambda price: (gain(price) - each * goal.size) / price)
        if -spare < values:
            return -spare, 0.0, price
        most, price = _least(lambda price: gain(price) + price * values)
        return values, goal.size - most / each, price

    best = len(cutoffs) // 2 if last is None else int(np.argmin(np.abs(np.array(cutoffs) - last)))
    for way in (1, -1):
        while 0 <= best + way < len(cutoffs) and merit(best + way) > merit(best):
            best += way
    need, _, price = merit(best)
    return Target(cutoffs[best], max(need, 0.0), price)


def _least(function: Callable[[float], float]) -> tuple[float, float]:
    """The least value, and its price. The function falls and then rises, so a grid can close in on it."""
    low, high = _LOG_PRICES
    for _ in range(6):
        logs, step = np.linspace(low, high, 7, retstep=True)
        found = [function(math.exp(log)) for log in logs]
        best = logs[int(np.argmin(found))]
        low, high = max(best - step, low), min(best + step, high)
    return min(found), math.exp(best)


def _gain(
    belief: Belief, evidence: Evidence, samples: int, costs: Floats, cutoff: float
) -> Callable[[float], float]:
    """For the price of a value, the most that Σ max(p − q, 0) less the cost of getting there can be."""
    solved = solutions(belief, samples, Finding(cutoff))
    held, parts = 0.0, []
    for (population, members), solution in zip(
        belief.members(belief.strata_of(len(evidence))), solved, strict=True
    ):
        nodes, stretch = places(solution.lattice, population, evidence.take(members))
        stretch = stretch * costs[members]
        firsts, groups = distinct(nodes, np.round(2 * np.log(stretch)))
        at, counts = np.unravel_index(nodes[firsts], solution.chance.shape), np.bincount(groups)
        held += float(counts @ (1 - cutoff - solution.wrong[at] / solution.chance[at]))
        weights = np.array([counts, np.bincount(groups, stretch)]) / solution.chance[at]
        parts.append(weights[..., None] * [solution.saved[at], solution.spent[at]])
    saved, spent = np.concatenate(parts, axis=1)
    return lambda price: held + float((saved - price * spent).max(axis=1, initial=0.0).sum())
