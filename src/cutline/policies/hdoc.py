from __future__ import annotations

import math
from typing import NamedTuple

from cutline.errors import CutlineError, positive_number
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind
from cutline.policies.choosing import State, check_one_line, is_new


@distinct_kind
class HDoC(NamedTuple):
    """The Hybrid algorithm for the Dilemma of Confidence (Kano et al. 2019).

    It seeks items above the line: after t pulls it measures the one of highest mean + √(ln t/(2n)). An item
    is decided, and left alone, once its mean is √(ln(4K·n²/δ)/(2n)) from the line. The paper stops when all
    are decided; here the rest of the budget goes to the least measured.
    """

    delta: float = 0.05
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> HDoC:
        check_one_line("HDoC", problem)
        if (delta := positive_number("delta", self.delta)) >= 1:
            raise CutlineError(f"delta is a chance of error, so it must be under 1, not {delta:g}.")
        return HDoC(delta, checked_sigma(self.sigma, problem))

    def pick(self, state: State, items: int) -> int:
        # 1/√(2n), or 0 for an item that is decided.
        errors = state.memory[0]
        root, best, highest, fewest = math.sqrt(math.log(state.spent)), -1, -math.inf, 0
        for item in range(len(state.n)):
            n, mean = float(state.n[item]), state.mean[item]
            if is_new(state, item):
                error = 1 / math.sqrt(2 * n)
                radius = math.sqrt(math.log(4 * items * n * n / self.delta)) * error
                errors[item] = error if mean - radius < state.threshold <= mean + radius else 0.0
            if errors[item] and mean + root * errors[item] > highest:
                best, highest = item, mean + root * errors[item]
            if best < 0 and n < state.n[fewest]:
                fewest = item
        return fewest if best < 0 else best
