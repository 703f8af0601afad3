"""Exact values: one answer is the truth, as from an expert, or a call at temperature 0.

An item is measured at most once. The others are predicted from their features (`model/predictive.py`), and
`exact_order.py` says which goes next.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from cutline.arrays import Ints, packed, unpacked
from cutline.errors import CutlineError
from cutline.guarantees.intervals import Guarantee
from cutline.guarantees.known import KnownTests
from cutline.guarantees.overall import mean_bounds
from cutline.items.features import has_features
from cutline.model.glm import inputs_for
from cutline.model.inputs import Inputs
from cutline.model.predictive import ends_of, is_positive, predict_values
from cutline.model.truths import Truths
from cutline.question import Question
from cutline.randomness import seeded_order
from cutline.scales.evidence import Evidence
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Finding, Loss
from cutline.stopping.ranker import NEVER
from cutline.values.base import Kind
from cutline.values.exact_order import STEPS, Indexes, indexes_of
from cutline.values.observed import Live, Observed
from cutline.values.repeats import GROWTH

# Fewer new values than this don't move the predictions enough for a new fit.
_FEWEST_NEW = 8


@dataclass(frozen=True, eq=False)
class Predicted:
    """A plan needs only the `indexes`, so the rest isn't stored."""

    question: Question
    indexes: Indexes
    truths: Truths | None = None
    shares: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Exact(Kind[Predicted]):
    most_per_item: ClassVar[int | None] = 1
    is_audited = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if settings["exact"] is not True:
            return None
        clashes = {
            "samples, since one value is all that an item has": settings["samples"] != 1,
            "until='settled', since only measuring an item settles it": settings["until"] == "settled",
            "weigh_raters. To trust some raters only, name them, as in exact=['expert']": settings[
                "weigh_raters"
            ],
        }
        for what in filter(clashes.get, clashes):
            raise CutlineError(f"exact=True can't be used with {what}.")
        return cls()

    def is_exact(self, rater: str | None) -> bool:
        return True

    def inputs(self, observed: Observed) -> Inputs:
        return inputs_for(observed.items)

    def fit(
        self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool
    ) -> Predicted:
        values = observed.sums.mean
        predictive, shares = predict_values(question, self.inputs(observed), values)
        truths = Truths(question, values, predictive, is_empty=not observed.sums.n.any())
        return Predicted(question, indexes_of(truths, observed), truths, shares)

    def as_data(self, belief: Predicted) -> dict[str, Any]:
        return {"indexes": [packed(np.r_[each >> 8, each & 255]) for each in belief.indexes]}

    def from_data(self, question: Question, data: dict[str, Any]) -> Predicted:
        halves = (np.reshape(np.asarray(unpacked(each)), (2, -1)) for each in data["indexes"])
        return Predicted(question, Indexes(*(high << 8 | low for high, low in halves)))

    def posteriors(self, belief: Predicted, observed: Observed) -> Truths:
        assert belief.truths is not None
        return belief.truths

    def predicts(self, observed: Observed) -> bool:
        return True

    def tests(self, question: Question, observed: Observed) -> KnownTests:
        values = observed.sums.mean
        return KnownTests(question, values, ends_of(question.scale), question.side_of(values))

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        return lambda position: math.inf if live.sums_of(position)[0] else -math.inf

    def next_due(self, terms: Terms, belief: Predicted, observed: Observed, loss: Loss | None) -> int:
        values = int(observed.sums.n.sum())
        growth = GROWTH if has_features(observed.items) else 2
        return max(math.ceil(values * growth), values + _FEWEST_NEW)

    def is_outgrown(self, belief: Predicted, items: int) -> bool:
        return len(belief.indexes.side) != items

    def plan(
        self, terms: Terms, belief: Predicted, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        return self.plan_once(belief.indexes.find if isinstance(loss, Finding) else belief.indexes.side)

    def plan_for_mean(self, terms: Terms, belief: Predicted, origin: float) -> Plan:
        return self.plan_once(belief.indexes.mean)

    def plan_in_turns(self, terms: Terms) -> Plan:
        return self.plan_once(np.zeros(terms.items, np.int64))._replace(weighs_costs=False)

    def bounds_of_mean(
        self, question: Question, observed: Observed, samples: int, alpha: float
    ) -> tuple[float, float]:
        """The values so far are a random sample, and they also leave less and less that is unknown."""
        values, known = observed.sums.mean, observed.sums.n > 0
        least, most = (float(np.where(known, values, end).mean()) for end in ends_of(question.scale))
        if not question.scale.bounded:
            if is_positive(question.scale) and known.all():
                least = most = math.exp(np.log(values).mean())
            return (least, most) if known.all() else ends_of(question.scale)
        once = Evidence(known.astype(np.int64), np.nan_to_num(values), np.nan_to_num(values) ** 2)
        low, high = mean_bounds(question.scale, once, seeded_order(observed.seed, len(known)), 1, alpha)
        return min(max(low, least), most), max(min(high, most), least)

    def plan_once(self, steps: Ints) -> Plan:
        """Each item is asked for once, in the order of its index."""
        return Plan(_Once(), steps, weighs_costs=True, floors=steps / STEPS)


class _Once:
    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        return NEVER if n or out else stratum / STEPS
