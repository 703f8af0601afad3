from __future__ import annotations

import math
from typing import NamedTuple

from cutline.compilable import compilable
from cutline.errors import CutlineError, positive_number
from cutline.policies.base import Problem, distinct_kind


@distinct_kind
class OptKG(NamedTuple):
    """Optimistic Knowledge Gradient (Chen, Lin and Zhou 2015), under a Beta(a, b) prior.

    The index is −ln of the most that one more yes/no value could add to the chance of a right guess.
    """

    a: float = 1.0
    b: float = 1.0

    def prepared(self, problem: Problem) -> OptKG:
        question = problem.question
        if not question.scale.is_yes_no:
            raise CutlineError(f"Opt-KG takes scale 'binary' only, not {question.scale}. Use another policy.")
        if question.is_band or question.tolerance:
            raise CutlineError("Opt-KG can't honour a band or a tolerance. Use another policy, such as LSA.")
        return OptKG(positive_number("a", self.a), positive_number("b", self.b))

    def score(self, n: int, mean: float, variance: float, threshold: float) -> float:
        yes, no = self.a + n * mean, self.b + n - n * mean
        # g = θ^A·(1−θ)^B / Beta(A, B). A yes adds g/A to I = P(mean ≥ θ), and a no takes g/B from it.
        log_g = yes * math.log(threshold) + no * math.log(1.0 - threshold) - _log_beta(yes, no)
        # A Beta's median lies within one count of its mean, so out here one value can't turn the guess.
        lead = yes - threshold * (yes + no)
        if lead >= 2.0:
            return math.log(yes) - log_g
        if lead <= -2.0:
            return math.log(no) - log_g
        g = math.exp(log_g)
        if threshold < (yes + 1.0) / (yes + no + 2.0):
            above = 1.0 - g / yes * _beta_series(yes, no, threshold)
        else:
            above = g / no * _beta_series(no, yes, 1.0 - threshold)
        gain = max(g / yes - max(1.0 - 2.0 * above, 0.0), g / no - max(2.0 * above - 1.0, 0.0))
        return -math.log(gain)


@compilable
def _log_beta(a: float, b: float) -> float:
    return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)


@compilable
def _log_gamma(x: float) -> float:
    """Stirling's series. CPython's lgamma and Numba's differ in the last bit, which would reorder ties."""
    shift = 1.0
    while x < 15.0:
        shift *= x
        x += 1.0
    r = 1.0 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    value = (x - 0.5) * math.log(x) - x + 0.5 * math.log(2.0 * math.pi) + series
    return value if shift == 1.0 else value - math.log(shift)


@compilable
def _beta_series(a: float, b: float, x: float) -> float:
    """₂F₁(a + b, 1; a + 1; x). Times x^a·(1−x)^b / (a·Beta(a, b)), it is the incomplete beta function."""
    term, total, k = 1.0, 1.0, 0.0
    while term > 1e-16 * total:
        term *= x * (a + b + k) / (a + 1.0 + k)
        total += term
        k += 1.0
    return total
