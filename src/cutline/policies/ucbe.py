from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.errors import CutlineError, finite_number, positive_number
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind, gap


@distinct_kind
class UCBE(NamedTuple):
    """Upper Confidence Bound Exploration: d − √(a/n), with a = 4^b·(T − K)/H.

    H = Σ Δ⁻² needs the true gaps. A simulation works it out; a live study must be given `H`, or `a` itself.
    Since `a` depends on the budget T, the policy is not anytime.
    """

    b: float = 0.0
    H: float | None = None
    a: float | None = None
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> UCBE:
        b, sigma = finite_number("b", self.b), checked_sigma(self.sigma, problem)
        if self.a is not None:
            return UCBE(b, None, positive_number("a", self.a), sigma)
        if abs(b) > 100:
            raise CutlineError(f"b must lie between -100 and 100, not {b:g}.")
        hardness = _true_hardness(problem, sigma) if self.H is None else positive_number("H", self.H)
        return UCBE(
            b, None, 4.0**b * max(problem.budget * problem.samples - problem.items, 1) / hardness, sigma
        )

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        return gap(mean, threshold, self.sigma) - math.sqrt(self.a / n)  # type: ignore[operator]


def _true_hardness(problem: Problem, sigma: float) -> float:
    question, means = problem.question, problem.true_means
    if means is None:
        raise CutlineError("In a live study UCBE must be given H, the sum of 1/gap², as in 'ucbe:H=500'.")
    gaps = np.abs(means[:, None] - np.array(question.edges)).min(axis=1) + question.tolerance
    gaps /= question.scale.width if question.scale.bounded else 2 * sigma
    if gaps.min() < 1e-12:
        raise CutlineError("UCBE is undefined when a mean lies on the threshold. Give H, as in 'ucbe:H=500'.")
    return float(np.sum(gaps**-2.0))
