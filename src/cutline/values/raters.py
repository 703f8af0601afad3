"""Weighed raters: each item is truly yes or truly no, and an answer counts by its rater's reliability.

`model/weighing.py` learns the raters' weights at each fit. Between fits, an item's log odds are the sum of
its answers' weights, and the item whose odds are nearest to even goes next.

Raters can all be wrong together, so only an exact rater's answer settles a verdict. Such answers also
calibrate the rest: a logistic regression of the truth on the other raters' log odds gives the chances.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Bools, Floats, Ints, packed, unpacked
from cutline.errors import CutlineError
from cutline.guarantees.intervals import Guarantee
from cutline.guarantees.known import KnownTests
from cutline.items.features import has_features
from cutline.model.glm import inputs_for, regress
from cutline.model.inputs import Inputs, Term
from cutline.model.predictive import Levels, chance_of
from cutline.model.raters import Ratings, split_off
from cutline.model.truths import Truths
from cutline.model.weighing import Weighing, Weights, weigh
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Loss
from cutline.stopping.ranker import NEVER, UNMEASURED
from cutline.values.base import Kind
from cutline.values.observed import Live, Observed
from cutline.values.repeats import GROWTH
from cutline.wording import listed

# The model takes raters to err independently, but real ones are misled by the same items. So its log odds
# are multiplied by this, which was chosen on the two public logs in docs/benchmarks.md.
_TEMPER = 0.5
# Fewer new answers than this don't move the weights enough for a new fit.
_FEWEST_NEW = 32
# With fewer exact answers than this on items that others rated, a tenth of those could be wrong unseen.
_FEWEST_CHECKED = 30
# An item's prior log odds are kept in one byte, in steps of a tenth from −12.8.
_STEPS, _MIDDLE = 10, 128


@dataclass(frozen=True, eq=False)
class Weighed:
    """`priors` has each item's log odds before any answer, in steps. A plan doesn't need the `truths`."""

    question: Question
    weighing: Weighing
    priors: Ints
    truths: Truths | None = None
    shares: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Raters(Kind[Weighed]):
    exact: frozenset[str]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not (settings["weigh_raters"] or settings["exact"]):
            return None
        name = "exact with raters' names" if settings["exact"] else "weigh_raters"
        if (settings["scale"], settings["threshold"]) != ("binary", 0.5):
            raise CutlineError(
                f"{name} needs yes/no values, and a threshold of 0.5. Change those, or leave it out."
            )
        clashes = {
            "a tolerance": settings["tolerance"],
            "find": settings["find"],
            "samples": settings["samples"] != 1,
            "until='settled'": settings["until"] == "settled",
            "systems": settings["systems"],
            "aim='overall'": settings["aim"] == "overall",
            "failure_value": settings["exact"] and settings["failure_value"] is not None,
        }
        for what in filter(clashes.get, clashes):
            raise CutlineError(f"{name} can't be used with {what}. Leave one of them out.")
        return cls(frozenset(settings["exact"] or ()))

    def is_exact(self, rater: str | None) -> bool:
        return rater in self.exact

    def _split(self, observed: Observed) -> tuple[Ratings, Evidence, Floats]:
        ratings = observed.ratings()
        assert ratings is not None
        return split_off(ratings, observed.sums, self.exact)

    def fit(self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool) -> Weighed:
        ratings, sums, truth = self._split(observed)
        inputs = inputs_for(observed.items)
        weighing, priors, log_odds = weigh(ratings, sums, truth, inputs if self.predicts(observed) else None)
        p_yes = _calibrated(np.where(sums.n > 0, _TEMPER, 1.0) * log_odds, sums.n > 0, truth, inputs)
        truths = Truths(
            question, truth, Levels(np.array([0.0, 1.0]), [p_yes]), is_empty=not observed.sums.n.any()
        )
        steps = (np.round(priors * _STEPS) + _MIDDLE).clip(0, 255).astype(np.int64)
        return Weighed(question, weighing, steps, truths)

    def as_data(self, belief: Weighed) -> dict[str, Any]:
        return belief.weighing._asdict() | {"priors": packed(belief.priors)}

    def from_data(self, question: Question, data: dict[str, Any]) -> Weighed:
        by_rater = {name: Weights(*weights) for name, weights in data["by_rater"].items()}
        return Weighed(
            question, Weighing(by_rater, Weights(*data["usual"])), np.asarray(unpacked(data["priors"]))
        )

    def posteriors(self, belief: Weighed, observed: Observed) -> Truths:
        assert belief.truths is not None
        return belief.truths

    def predicts(self, observed: Observed) -> bool:
        return has_features(observed.items)

    def tests(self, question: Question, observed: Observed) -> KnownTests:
        return KnownTests(
            question, self._split(observed)[2], (0.0, 1.0), question.side_by_mean(observed.sums)
        )

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        return lambda at: (
            math.inf
            if any(each.values and self.is_exact(each.rater) for each in live.entries_of(at))
            else -math.inf
        )

    def next_due(self, terms: Terms, belief: Weighed, observed: Observed, loss: Loss | None) -> int:
        values = int(observed.sums.n.sum())
        return max(math.ceil(values * GROWTH), values + _FEWEST_NEW)

    def is_outgrown(self, belief: Weighed, items: int) -> bool:
        return len(belief.priors) != items

    def plan(
        self, terms: Terms, belief: Weighed, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        ranker = _Ranker(belief.weighing.usual.worth, unmeasured_first=not belief.priors.std())
        return Plan(ranker, belief.priors, True, functools.partial(self._state, belief.weighing))

    def _state(self, weighing: Weighing, live: Live, position: int) -> tuple[int, float, float]:
        """The item's count of answers, and their weights' sum. A rater's answers count as one, their mean."""
        answers: defaultdict[str | None, list[float]] = defaultdict(list)
        for entry in live.entries_of(position):
            if entry.rater in self.exact and entry.state != "failed":
                return 1, NEVER, 0.0
            answers[entry.rater] += entry.values
        log_odds = 0.0
        for rater, values in answers.items():
            no, yes, _ = weighing.of(rater)
            total = no * len(values) + (yes - no) * sum(values)
            log_odds += total / len(values) if rater and values else total
        return live.sums_of(position)[0], log_odds, 0.0

    def warnings(self, belief: Weighed, observed: Observed) -> list[str]:
        _, sums, truth = self._split(observed)
        checked = np.count_nonzero(sums.n[~np.isnan(truth)])
        if checked >= _FEWEST_CHECKED or not sums.n[np.isnan(truth)].any():
            return []
        remedy = (
            f"Only {checked} of their items have been checked. Ask {listed(sorted(self.exact))} for more."
            if self.exact
            else "To find out, have an expert check some, in a study with exact=['expert'] (--exact-raters)."
        )
        return [
            "Raters are weighed by how well they agree, so a mistake that they share passes for the truth. "
            f"The chances and the expected errors leave such mistakes out, and may be far too sure. {remedy}"
        ]


def _calibrated(log_odds: Floats, is_rated: Bools, truth: Floats, inputs: Inputs) -> Floats:
    """The chances of yes: the log odds, with a correction that is learned from the known truths.

    A shared mistake makes agreement worth less, and caps what any amount of it is worth. So the correction
    has a term for the log odds, and one that levels off. The features may show where the raters go wrong.
    """
    from scipy.special import expit

    if not len(rows := np.flatnonzero(~np.isnan(truth))):
        return np.asarray(expit(log_odds))
    shapes = np.array([np.ones(len(truth)), log_odds * is_rated, 2 * np.tanh(log_odds) * is_rated])
    terms = [
        Term("groups", "", lambda at: shapes[:, at]),
        *(each._replace(family="curve") for each in inputs.terms),
    ]
    return chance_of(regress(replace(inputs, terms=terms), rows, truth[rows], logistic=True, offset=log_odds))


class _Ranker(NamedTuple):
    """The distance from even odds, if each open ticket moves the item further by a usual rater's `worth`."""

    worth: float
    unmeasured_first: bool

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        if self.unmeasured_first and not (n or out):
            return UNMEASURED
        return abs(total + (stratum - _MIDDLE) / _STEPS) + out * max(self.worth, 0.1)
