from __future__ import annotations

import math
from typing import NamedTuple

from cutline.compilable import compilable
from cutline.policies.base import DEFAULT_SIGMA, Problem, checked_sigma, distinct_kind
from cutline.policies.choosing import State, check_one_line, is_new
from cutline.policies.kl_lsa import bernoulli_kl

# Items that are all but certain take turns.
_LEAST_CHANCE = 1e-300


@distinct_kind
class Thompson(NamedTuple):
    """Thompson sampling for pure exploration: look where a posterior draw contradicts the best guess.

    Draw an item at random, and a mean from its posterior, until that mean falls on the item's less likely
    side; measure that item. So an item is chosen in proportion to its chance of being wrong, and that is how
    it is done here, with one draw. The prior is flat, and on "real" the noise is normal, with sd `sigma`.
    """

    sigma: float = DEFAULT_SIGMA

    def prepared(self, problem: Problem) -> Thompson | NormalThompson:
        check_one_line("Thompson sampling", problem)
        sigma = checked_sigma(self.sigma, problem)
        return Thompson(sigma) if problem.question.scale.bounded else NormalThompson(sigma)

    def pick(self, state: State, items: int) -> int:
        return _draw(state, True)


class NormalThompson(NamedTuple):
    sigma: float

    def pick(self, state: State, items: int) -> int:
        return _draw(state, False)


@compilable
def _draw(state: State, bounded: bool) -> int:
    chances, total = state.memory[0], 0.0
    for item in range(len(state.n)):
        if is_new(state, item):
            chances[item] = chance_wrong(state.n[item], state.mean[item], state.threshold, bounded)
        total += chances[item]
    left = state.rng.random() * total
    for item in range(len(state.n)):
        left -= chances[item]
        if left < 0:
            return item
    return len(state.n) - 1


@compilable
def chance_wrong(n: int, mean: float, line: float, bounded: bool) -> float:
    """The smaller tail of the posterior, for values in [0, 1] or of deviation ½.

    A Beta's tail takes √n steps to sum, so Peizer and Pratt's normal approximation stands for it.
    """
    if bounded:
        yes = n * mean + 0.5
        share = yes / (n + 1)
        # The deviance over the squared distance; at the line, its limit.
        bend = 1 / (line * (1 - line))
        if abs(share - line) > 1e-5:
            bend = 2 * bernoulli_kl(share, line) / (share - line) ** 2
        lead = yes + 1 / 6 - (n + 4 / 3) * line
        z = abs(lead) * math.sqrt(bend / (n + 7 / 6))
    else:
        z = 2 * abs(mean - line) * math.sqrt(n)
    return 0.5 * math.erfc(z / math.sqrt(2)) + _LEAST_CHANCE
