"""Repeats: independent draws of one thing, whose true mean is what counts. This is the default kind.

An item keeps its count of values, their sum and the sum of their squares.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.arrays import packed, unpacked
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.settling import quick_log_e
from cutline.guarantees.tests import Tests, tests_of
from cutline.items.costs import COST, costs_vary
from cutline.items.features import has_features
from cutline.model.belief import STRATA_FOR_PLANS, STRATA_FOR_RESULTS, Belief, fit_belief
from cutline.model.checks import cautions
from cutline.model.noise import Noise
from cutline.model.population import Population, can_learn
from cutline.model.posteriors import PopulationPosteriors, Posteriors
from cutline.model.sceptic import refitted
from cutline.model.skewed import SkewedPosteriors
from cutline.question import Question
from cutline.scales.envelope import Envelope, envelope_of
from cutline.scales.evidence import Evidence
from cutline.stopping.neyman import Neyman
from cutline.stopping.plans import Batching, Plan, Terms, batching_for, plan_by_prices, unmeasured_first
from cutline.stopping.prices import Loss
from cutline.values.base import NEVER_DUE, Kind
from cutline.values.observed import Live, Observed

# Refit when the count of values has grown by `GROWTH`. Under `_FEW` values, wait until it has doubled.
GROWTH, _FEW = 1.25, 1000
# With features a fit costs more. The first comes after this many tickets, or one for a tenth of the items.
_GROWTH_WITH_FEATURES, _FIRST_WITH_FEATURES = 1.5, 32


@dataclass(frozen=True)
class Repeats(Kind[Belief]):
    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        return cls()

    def posed(self, question: Question, observed: Observed) -> Question:
        if question.scale.bounded:
            return question
        varying, drawn = observed.samples()
        return replace(question, envelope=envelope_of([*varying, *drawn.values()], observed.sums))

    def fit(self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool) -> Belief:
        question = self.posed(question, observed)
        strata = STRATA_FOR_RESULTS if for_result else STRATA_FOR_PLANS
        return fit_belief(question, observed.items, observed.sums, strata, learns_early=learns_early)

    def as_data(self, belief: Belief) -> dict[str, Any]:
        return {
            "noise": belief.noise.as_data(),
            "walls": belief.populations[0].walls.tolist(),
            "populations": belief.weights.tolist(),
            "strata": packed(belief.strata),
            "envelope": belief.question.envelope,
        }

    def from_data(self, question: Question, data: dict[str, Any]) -> Belief:
        if envelope := data.get("envelope"):
            question = replace(question, envelope=Envelope(*envelope))
        noise, walls = Noise.from_data(data["noise"]), np.array(data["walls"])
        populations = tuple(Population(question, noise, walls, np.array(row)) for row in data["populations"])
        return Belief(populations, unpacked(data.get("strata")))

    def posteriors(self, belief: Belief, observed: Observed) -> Posteriors:
        if belief.question.envelope is not None:
            return SkewedPosteriors(belief, observed.sums, observed.samples().drawn, observed.costs)
        return PopulationPosteriors(belief, observed.sums, observed.costs)

    def sceptical_fit(
        self, belief: Belief, observed: Observed, side: int, pseudo_count: float = 0.0
    ) -> Belief:
        return refitted(belief, observed.sums, side, pseudo_count)

    def predicts(self, observed: Observed) -> bool:
        items = observed.items
        return has_features(items) or (COST in items.columns and costs_vary(items.columns[COST]))

    def judges_by_posterior(self, observed: Observed) -> bool:
        return has_features(observed.items)

    def tests(self, question: Question, observed: Observed) -> Tests:
        """A rater who answers an item again is no new draw, so only their first answer counts."""
        ratings = observed.ratings()
        return tests_of(question, (ratings and ratings.independent) or observed.sums, observed.out)

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        ceiling = quick_log_e(question, origin, tight=False)

        @functools.lru_cache(maxsize=100_000)
        def log_e(n: int, total: float, squares: float) -> float:
            # Most values leave their item far from settled, which the ceiling shows without arrays.
            if n == 0 or ceiling(n, total, squares) < least:
                return -math.inf
            sums = Evidence(np.array([n]), np.array([total]), np.array([squares]), origin)
            return float(Bounds(question, guarantee, tests_of(question, sums)).proof.log_e[0])

        return lambda position: log_e(*live.sums_of(position))

    def next_due(self, terms: Terms, belief: Belief, observed: Observed, loss: Loss | None) -> int:
        values = int(observed.sums.n.sum())
        # Features that are still of no use once every item has a value must not make the fits any rarer.
        if belief.strata is not None or (has_features(observed.items) and not observed.sums.n.all()):
            first = max(min(terms.items, terms.budget) // 10, _FIRST_WITH_FEATURES) * terms.samples
            return max(math.ceil(values * _GROWTH_WITH_FEATURES), first)
        # With no ticket ever out, the default loss and a given line, only a new belief changes the plan.
        is_plain = terms.one_at_a_time and loss is None and not belief.question.is_learned
        is_plain = is_plain and not (terms.costs_vary or has_features(observed.items))
        if is_plain and not can_learn(belief.question, terms.items):
            return NEVER_DUE
        # While items are getting their first value a fit changes no choice, so few are made.
        waiting = np.count_nonzero(observed.sums.n == 0) * unmeasured_first(terms, belief, loss)
        first_turn = min(int(waiting) * terms.samples, max(7 * values, _FEW))
        return max(math.ceil(values * GROWTH), values + max(min(values, _FEW), first_turn, 1))

    def is_outgrown(self, belief: Belief, items: int) -> bool:
        return belief.strata is not None and len(belief.strata) != items

    def batching(
        self,
        terms: Terms,
        belief: Belief,
        observed: Observed,
        tickets: int,
        price: float | None,
        is_large: bool,
    ) -> Batching:
        return batching_for(
            terms, belief, observed.sums, observed.costs, tickets, price=price, is_large=is_large
        )

    def plan(
        self, terms: Terms, belief: Belief, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        return plan_by_prices(terms, belief, batching, loss, origin)

    def plan_for_mean(self, terms: Terms, belief: Belief, origin: float) -> Plan:
        return Plan(Neyman(belief, origin), belief.strata_of(terms.items), weighs_costs=True)

    def warnings(self, belief: Belief, observed: Observed) -> list[str]:
        return cautions(observed.sums)
