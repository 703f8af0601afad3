"""`until="settled"`: as many settled verdicts as the budget allows, and an end once all are settled.

`stopping/proving.py` has the loss. The belief only steers the spending, and has no say in what is settled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.goals.base import Goal, Inference, Judgement, Progress
from cutline.goals.targets import Target
from cutline.guarantees.intervals import Bounds
from cutline.guarantees.settling import SettledTracker, least_useful, quick_log_e
from cutline.model.belief import Belief
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.proving import ProofRanker, Proving, best_level
from cutline.values.base import Kind
from cutline.values.observed import Live, Observed

# The share of the remaining budget that the forecast counts on. Forecasts err, and a last round wastes some.
_COUNTED_ON, _COUNTED_ON_IN_LAST_ROUND = 0.75, 0.5
# The values grow by at least this share between fits, which keeps the time for fitting small.
_LEAST_GROWTH = 0.04


@dataclass(frozen=True)
class Settled(Goal):
    minimises_errors = False
    name = "until='settled'"

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        return cls() if settings["until"] == "settled" else None

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        sums, costs, values = now.observed.sums, now.observed.costs, remaining * terms.samples
        if not isinstance(now.belief, Belief):
            # With no lattice to forecast by, count on half of the items being settled together.
            together = 1 if terms.guarantee.strict else max(terms.items / 2, 1)
            level = terms.guarantee.log_e_alone(terms.question, terms.items) - math.log(together)
            return Progress(list(Target(max(level, terms.guarantee.log_level), values, None)))
        level, price = best_level(
            now.belief,
            sums,
            Proving(terms.guarantee, math.inf, terms.max_per_item),
            terms.samples,
            np.ones(len(sums)) if costs is None else costs,
            values * (_COUNTED_ON_IN_LAST_ROUND if is_last_round else _COUNTED_ON),
        )
        return Target(level, values, price).progress(int(sums.n.sum()), _LEAST_GROWTH)

    def loss(self, terms: Terms, memory: Any) -> Proving | None:
        return (
            None
            if memory is None
            else Proving(terms.guarantee, Target(*memory).parameter, terms.max_per_item)
        )

    def plan(
        self, terms: Terms, kind: Kind[Any], belief: Any, batching: Batching, memory: Any, origin: float
    ) -> Plan:
        plan = super().plan(terms, kind, belief, batching, memory, origin)
        if memory is None or not isinstance(belief, Belief):
            return plan
        # An item at the level gets more tickets only once the others are worth under a quarter of the price.
        level, _, price = memory
        log_e, waiting = quick_log_e(belief.question, origin, tight=True), -math.log(price / 4)
        return plan._replace(ranker=ProofRanker(plan.ranker, log_e, level, waiting, batching.cap is None))

    def tracker(
        self, terms: Terms, kind: Kind[Any], observe: Callable[[], Observed], live: Live
    ) -> SettledTracker:
        guarantee, observed = terms.guarantee, observe()
        question = kind.posed(terms.question, observed)
        tests = kind.tests(question, replace(observed, out=0 * observed.out))
        least = least_useful(question, guarantee, terms.items)
        log_e_of = kind.live_log_e(question, guarantee, live, observed.sums.origin, least)
        return SettledTracker(question, guarantee, Bounds(question, guarantee, tests).proof.log_e, log_e_of)

    def is_met(self, judgement: Judgement) -> bool:
        return bool(judgement.settled.all())

    def to_go_on(self, judgement: Judgement) -> str:
        return "To settle more"
