"""Weighed raters: each item is truly yes or truly no, and an answer counts by its rater's reliability.

`model/weighing.py` learns the raters' weights at each fit. Between fits, an item's log odds are the sum of
its answers' weights, and the item whose odds are nearest to even goes next.

Raters can all be wrong together, so no count of their answers proves anything, and no verdict is settled.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError
from cutline.guarantees.intervals import Guarantee
from cutline.items import Items
from cutline.items.costs import COST
from cutline.items.features import has_features
from cutline.model.truths import Truths
from cutline.model.weighing import Weighing, Weights, weigh
from cutline.question import Question
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Aim
from cutline.stopping.ranker import UNMEASURED
from cutline.values.base import Kind
from cutline.values.observed import Live, Observed
from cutline.values.repeats import GROWTH

# The model takes raters to err independently, but real ones are misled by the same items. So its log odds
# are multiplied by this, which was chosen on the two public logs in docs/benchmarks.md.
_TEMPER = 0.5
# The standard deviations of that factor, and of a shift in all the log odds, for the whole set's intervals.
_TEMPER_DEVIATION, _SHIFT_DEVIATION = 0.25, 0.5
# Fewer new answers than this don't move the weights enough for a new fit.
_FEWEST_NEW = 32


@dataclass(frozen=True, eq=False)
class Weighed:
    """`log_odds` has each item's at the time of the fit. A plan doesn't need them, so they aren't stored."""

    question: Question
    weighing: Weighing
    log_odds: Floats = field(default_factory=lambda: np.zeros(0))
    shares: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Raters(Kind[Weighed]):
    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not settings["weigh_raters"]:
            return None
        if (settings["scale"], settings["threshold"]) != ("binary", 0.5):
            raise CutlineError(
                "weigh_raters needs yes/no values, and a threshold of 0.5. Change those, or leave it out."
            )
        clashes = {
            "a tolerance": settings["tolerance"],
            "find": settings["find"],
            "samples": settings["samples"] != 1,
            "until='settled'": settings["until"] == "settled",
        }
        for what in filter(clashes.get, clashes):
            raise _clash(what)
        return cls()

    def check(self, items: Items) -> None:
        if has_features(items) or COST in items.columns:
            raise _clash("costs, features or earlier studies")

    def fit(self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool) -> Weighed:
        ratings = observed.ratings()
        assert ratings is not None
        return Weighed(question, *weigh(ratings, observed.sums))

    def as_data(self, belief: Weighed) -> dict[str, Any]:
        return belief.weighing._asdict()

    def from_data(self, question: Question, data: dict[str, Any]) -> Weighed:
        by_rater = {name: Weights(*weights) for name, weights in data["by_rater"].items()}
        return Weighed(question, Weighing(data["prior"], by_rater, Weights(*data["usual"])))

    def posteriors(self, belief: Weighed, observed: Observed) -> Truths:
        from scipy.special import expit

        p_yes = expit(_TEMPER * belief.log_odds)
        slopes = p_yes * (1 - p_yes)
        shared = math.hypot(_SHIFT_DEVIATION * slopes.sum(), _TEMPER_DEVIATION * slopes @ belief.log_odds)
        return Truths(belief.question, p_yes, shared**2)

    def predicts(self, observed: Observed) -> bool:
        return False

    def tests(self, question: Question, observed: Observed) -> _NoTests:
        return _NoTests(question.side_by_mean(observed.sums))

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        return lambda position: -math.inf

    def next_due(self, terms: Terms, belief: Weighed, observed: Observed, aim: Aim | None) -> int:
        values = int(observed.sums.n.sum())
        return max(math.ceil(values * GROWTH), values + _FEWEST_NEW)

    def plan(self, terms: Terms, belief: Weighed, batching: Batching, aim: Aim | None, origin: float) -> Plan:
        ranker, state_of = _Ranker(belief.weighing.usual.worth), functools.partial(_state, belief.weighing)
        return Plan(ranker, np.zeros(terms.items, np.int64), state_of=state_of)

    def warnings(self, belief: Weighed, observed: Observed) -> list[str]:
        if not observed.sums.n.any():
            return []
        return [
            "Raters are weighed by how well they agree, so a mistake that they share passes for the truth. "
            "The chances and the expected errors leave such mistakes out, and may be far too sure."
        ]


def _clash(what: str) -> CutlineError:
    return CutlineError(f"weigh_raters can't be used with {what}. Leave one of them out.")


def _state(weighing: Weighing, live: Live, position: int) -> tuple[int, float, float]:
    """The item's count of answers, and its log odds. A rater's answers on it count as one, their mean."""
    n, log_odds = live.sums_of(position)[0], weighing.prior
    answers: defaultdict[str | None, list[float]] = defaultdict(list)
    for entry in live.entries_of(position) if n else ():
        answers[entry.rater] += entry.values
    for rater, values in answers.items():
        no, yes, _ = weighing.of(rater)
        total = no * len(values) + (yes - no) * sum(values)
        log_odds += total / len(values) if rater and values else total
    return n, log_odds, 0.0


class _Ranker(NamedTuple):
    """The distance from even odds, if each open ticket moves the item further by a usual rater's `worth`."""

    worth: float

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        return abs(total) + out * max(self.worth, 0.1) if n or out else UNMEASURED


class _NoTests(NamedTuple):
    apparent_side: Ints

    def log_e(self, line: float, mirrored: bool) -> Floats:
        return np.full(len(self.apparent_side), -np.inf)

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        return np.full(len(self.apparent_side), float(mirrored))
