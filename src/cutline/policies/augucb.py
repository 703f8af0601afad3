from __future__ import annotations

import math
from typing import NamedTuple

from cutline.compilable import compilable
from cutline.errors import positive_number
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind
from cutline.policies.choosing import State, check_one_line


@distinct_kind
class AugUCB(NamedTuple):
    """Augmented UCB (Mukherjee, Naveen, Sudarsanam and Ravindran 2017): the least d − 2s.

    In phase m, with ε = 2⁻ᵐ and an item's variance v, s = √(ρ·ψ·(v + 1)·ln(Tε)/(4n)), where
    ψ = Tε/(128·ln²(3/16·K·ln K)). A phase lasts ⌈2ψ·ln(Tε)/ε⌉ pulls for each item that is left at its start.
    The paper drops an item once its index is over 0. Such items come last here, and get only the budget that
    the paper would leave unspent.
    """

    rho: float = 1 / 3
    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> AugUCB:
        check_one_line("AugUCB", problem)
        return AugUCB(positive_number("rho", self.rho), checked_sigma(self.sigma, problem))

    def pick(self, state: State, items: int) -> int:
        if items == 1:
            return 0
        # Every item's column holds the phase and its end, so that any part of the state has them.
        phases, ends = state.memory[0], state.memory[1]
        width, length = _phase(state.budget, items, phases[0])
        if ends[0] == 0:
            ends[:] = items * length
        best, left = _least(state, self.rho * width)
        if state.spent >= ends[0] and phases[0] <= math.log2(state.budget / math.e) / 2:
            phases[:] = phases[0] + 1
            width, length = _phase(state.budget, items, phases[0])
            ends[:] = state.spent + left * length
            best, left = _least(state, self.rho * width)
        return best


@compilable
def _phase(budget: int, items: int, phase: float) -> tuple[float, int]:
    """ψ·ln(Tε), and the phase's length for each item."""
    epsilon = 0.5**phase
    psi = budget * epsilon / (128 * math.log(3 / 16 * items * math.log(items)) ** 2)
    width = psi * math.log(budget * epsilon)
    return width, math.ceil(2 * width / epsilon)


@compilable
def _least(state: State, weight: float) -> tuple[int, int]:
    """The item of least index, and how many have not been dropped."""
    best, least, left = 0, math.inf, 0
    for item in range(len(state.n)):
        two_s = math.sqrt(weight * (state.variance[item] + 1) / state.n[item])
        index = abs(state.mean[item] - state.threshold) - two_s
        left += index <= 0
        if index < least:
            best, least = item, index
    return best, left
