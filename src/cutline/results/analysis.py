"""From a study's values to its verdicts, by two ways that meet only at the end.

    belief and values  →  posteriors  →  best guesses: side, p_correct, estimate, overall, select
    values alone       →  e-values    →  guarantees:   settled, low, high

The kind of value supplies both, and the goal joins them into a judgement.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cutline.goals.base import Goal, Inference
from cutline.guarantees.intervals import Guarantee
from cutline.items import ItemId
from cutline.items.costs import COST
from cutline.model.belief import Belief
from cutline.model.dear import with_cost
from cutline.model.inputs import by_given_name
from cutline.policies.planning import uses_belief
from cutline.question import Question
from cutline.results.checks import check_lines
from cutline.results.systems import Comparison
from cutline.results.verdicts import Spending, Verdicts
from cutline.values.base import Kind
from cutline.values.observed import Observed
from cutline.values.repeats import Repeats


class Analysis:
    """The `inference` behind a result, and the goal's `judgement`. `failing` items get no prediction."""

    def __init__(
        self,
        question: Question,
        observed: Observed,
        policy: str,
        *,
        goal: Goal = Goal(),  # noqa: B008
        kind: Kind[Any] = Repeats(),  # noqa: B008
        guarantee: Guarantee = Guarantee(),  # noqa: B008
        memory: Any = None,
        failing: Sequence[ItemId] = (),
        belief: Any = None,
    ) -> None:
        self.goal, self.items, self.evidence, self.guarantee = goal, observed.items, observed.sums, guarantee
        self.belief = belief or goal.fit(kind, question, observed, for_result=True)
        self.inference = Inference(kind, self.belief, observed, guarantee, memory)
        self.question, self.policy = self.inference.question, policy

        predicted = np.full(len(self.items), kind.predicts(observed) and self.evidence.n.any())
        predicted[self.items.positions_of(failing)] = False
        by_posterior = uses_belief(policy) or kind.judges_by_posterior(observed)
        self.judgement = goal.judge(self.inference, predicted | (self.evidence.n > 0), by_posterior)
        self.side, self.chance_of = self.judgement.side, self.judgement.chance_of

    @property
    def has_population(self) -> bool:
        """Whether the belief is a `Belief`, on which forecasts and the model of change are built."""
        return isinstance(self.belief, Belief)

    def verdicts(self, spending: Spending, comparison: Comparison | None = None) -> Verdicts:
        evidence, judgement, judged = self.evidence, self.judgement, self.judgement.judged
        low, high = self.inference.bounds.interval
        columns = {
            "n": evidence.n,
            "mean": evidence.mean,
            "side": self.side,
            "p_correct": np.where(judged, judgement.right[np.arange(len(evidence)), self.side], np.nan),
            "estimate": np.where(judged, np.clip(self.inference.posteriors.mean, low, high), np.nan),
            "settled": judgement.settled,
            "low": low,
            "high": high,
            "variance": np.where(evidence.n > 1, evidence.scatter, np.nan) / np.maximum(evidence.n - 1, 1),
            "failed": spending.failed,
            "p_above": np.where(judged, judgement.above, np.nan),
            "predicted": judged & (evidence.n == 0),
        }
        if comparison is not None:
            n, estimates = self.inference.kind.by_system(self.inference.posteriors, self.inference.observed)
            columns |= {"n": n.sum(axis=1), "n_by_system": n, "estimate_by_system": estimates}
        whole = functools.cache(functools.partial(self.goal.whole, self.inference))
        checks = functools.cache(functools.partial(check_lines, self.goal, self.inference, judgement, whole))
        known = (
            with_cost(self.items) if COST in self.belief.shares and COST in self.items.columns else self.items
        )
        confidence, helped = self.guarantee.confidence, by_given_name(self.belief.shares, known)
        return Verdicts(
            self.goal,
            judgement,
            confidence,
            self.items.ids,
            columns,
            spending,
            whole,
            helped,
            comparison,
            checks,
            self.inference.kind.is_exact(None),
        )
