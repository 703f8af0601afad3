"""Exact values: one answer is the truth, as from an expert, or a call at temperature 0.

An item is measured at most once. The others are predicted from their features, and the one whose side is
most in doubt, for its cost, goes next. That is uncertainty sampling (Lewis and Gale 1994).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cutline.arrays import Bools, Floats, Ints, packed, unpacked
from cutline.errors import CutlineError
from cutline.guarantees.intervals import Guarantee
from cutline.guarantees.known import KnownTests
from cutline.guarantees.overall import mean_bounds
from cutline.items import Items
from cutline.items.features import earlier_of, has_features, numeric_features
from cutline.model.glm import inputs_for
from cutline.model.inputs import Inputs
from cutline.model.predictive import ends_of, is_positive, predict_values
from cutline.model.truths import Truths
from cutline.question import Question
from cutline.randomness import seeded_order, uniform_draws
from cutline.scales.evidence import Evidence
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Aim, Finding
from cutline.stopping.ranker import NEVER
from cutline.values.base import Kind
from cutline.values.observed import Live, Observed
from cutline.values.repeats import GROWTH

# The first values are spread over the features' ranges, cut into so many bins, until there are so many.
_BINS, _FIRST_VALUES = 16, 16
# So many of the first values are drawn at random, as this share of them. After that, this smaller share is.
_FIRST_ANCHORS, _SHARE_AT_FIRST, _ANCHOR_SHARE = 24, 0.4, 0.01
# Those random items are placed among this many of the next values.
_LONGEST_ROUND = 20_000
# Fewer new values than this don't move the predictions enough for a new fit.
_FEWEST_NEW = 8
# An index is −ln of what measuring an item is worth. It is kept in 16 bits, in steps of 1/STEPS from −16.
STEPS, _LOWEST = 512, -16
# For the overall mean, this share of the values is drawn evenly, in case the model is wrong about the rest.
_EVEN_SHARE = 0.35


class Indexes(NamedTuple):
    """Each item's index, in steps: to get sides right, to find items on the wanted side, and for the mean."""

    side: Ints
    find: Ints
    mean: Ints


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
        clocks = _clocks(observed.seed, len(values))
        known, deviation = values[truths.known], np.sqrt(predictive.variance)
        if len(known) < _FIRST_VALUES or known.min() == known.max():
            spread = _spread(observed.items)
            worths = [spread / clocks] * 2
            weights = np.ones(len(values)) if not len(known) else np.sqrt(spread)
        else:
            worths = [1 - np.maximum.reduce(truths.right.T), truths.right[:, 1]]
            weights = _EVEN_SHARE + (1 - _EVEN_SHARE) * deviation / deviation.mean()
        worths = [_with_anchors(each, truths.known, observed) for each in worths]
        # Neyman's allocation draws an item in proportion to its deviation over the root of its cost.
        worths.append(weights * np.sqrt(1.0 if observed.costs is None else observed.costs) / clocks)
        return Predicted(question, Indexes(*map(_in_steps, worths)), truths, shares)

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

    def next_due(self, terms: Terms, belief: Predicted, observed: Observed, aim: Aim | None) -> int:
        values = int(observed.sums.n.sum())
        growth = GROWTH if has_features(observed.items) else 2
        return max(math.ceil(values * growth), values + _FEWEST_NEW)

    def is_outgrown(self, belief: Predicted, items: int) -> bool:
        return len(belief.indexes.side) != items

    def plan(
        self, terms: Terms, belief: Predicted, batching: Batching, aim: Aim | None, origin: float
    ) -> Plan:
        return self.plan_once(belief.indexes.find if isinstance(aim, Finding) else belief.indexes.side)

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


def _with_anchors(worth: Floats, known: Bools, observed: Observed) -> Floats:
    """Move items that are drawn at random up the order, each to the place at which it is due.

    Values from near the line alone can't show how fast the chance falls away from it.
    """
    anchors, ahead = _anchors(observed.seed, len(worth)), min(len(worth), _LONGEST_ROUND)
    numbers = np.arange(1, len(anchors) + 1)
    due = np.maximum(numbers / _SHARE_AT_FIRST, (numbers > _FIRST_ANCHORS) * numbers / _ANCHOR_SHARE)
    places = (due - np.count_nonzero(known)).clip(0).astype(np.int64)
    anchors, places = anchors[places < ahead], places[places < ahead]
    costs = np.ones(len(worth)) if observed.costs is None else observed.costs
    order, worth = (
        -np.sort(np.partition(np.where(known, 0.0, -worth / costs), ahead - 1)[:ahead]),
        worth.copy(),
    )
    worth[anchors] = np.maximum(worth[anchors], 1.01 * order[places] * costs[anchors])
    return worth


@functools.lru_cache(maxsize=2)
def _anchors(seed: int, items: int) -> Ints:
    return np.argsort(uniform_draws(seed, 2, items))[: max(_FIRST_ANCHORS, int(_ANCHOR_SHARE * items))].copy()


@functools.lru_cache(maxsize=2)
def _clocks(seed: int, items: int) -> Floats:
    """An exponential time for each item. The least of these over some weights are a sample in proportion."""
    return -np.log(uniform_draws(seed, 1, items))


def _in_steps(worth: Floats) -> Ints:
    index = -np.log(np.maximum(worth, 1e-300))
    return np.asarray(((index - _LOWEST) * STEPS).clip(0, 2**16 - 1), np.int64)


def _spread(items: Items) -> Floats:
    """Weights, with a mean of 1, under which a sample covers each numeric feature's range evenly.

    A classifier's scores heap at 0 and 1, so this finds the few in between, where the sides meet.
    """
    weights = []
    for column in [*numeric_features(items).values(), *(each.estimate for each in earlier_of(items))]:
        edges = np.linspace(np.fmin.reduce(column), np.fmax.reduce(column), _BINS + 1)
        bins = np.searchsorted(edges[1:-1], column)
        rarity = 1 / np.bincount(bins)[bins]
        weights.append(rarity / rarity.mean())
    return np.asarray(np.mean(weights, axis=0)) if weights else np.ones(len(items))
