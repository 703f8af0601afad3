"""The audit: a small share of the budget goes to items that the model would skip.

With features or unequal costs, `auto` never measures the items that it feels sure of or finds too dear, so
it could not find out that it is wrong about them. The audit walks through the items in the study's seeded
random order, and gives a first ticket to each that has none, whatever it costs and whatever is predicted for
it. The values count like any others, so the next fit learns from them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cutline.randomness import seeded_order
from cutline.values.observed import Observed

# Errors grow about as the square root of the budget that is lost, so this share adds at most about 2.5%.
_SHARE = 0.05
# Fewer tickets than this would show nothing, so a small study gives a larger share, until it has that many.
_FEWEST, _SHARE_AT_FIRST = 16, 0.2


class Audit(NamedTuple):
    """It has `reached` so many items of the seeded order, and `spent` so many tickets of a typical cost.

    `waiting` has the positions of its items that had no ticket at the latest fit.
    """

    reached: int = 0
    spent: float = 0.0
    waiting: Sequence[int] = ()

    def extended(self, observed: Observed, tickets: float) -> Audit:
        """Go as far as the audit's share allows, once the study will have spent so many `tickets`."""
        allowed = max(_SHARE * tickets, min(_SHARE_AT_FIRST * tickets, _FEWEST))
        is_new = observed.sums.n + observed.out == 0
        costs = np.ones(len(is_new)) if observed.costs is None else observed.costs
        ahead = seeded_order(observed.seed, len(is_new))[self.reached :]
        # An item that costs more than the whole audit is passed over, or it would hold up the rest.
        is_taken = (is_new & (costs <= max(allowed, _FEWEST)))[ahead]
        spent = self.spent + np.r_[0.0, np.cumsum(costs[ahead] * is_taken)]
        steps = max(int(np.searchsorted(spent, allowed, "right")) - 1, 0)
        waiting = [*filter(is_new.__getitem__, self.waiting), *ahead[:steps][is_taken[:steps]].tolist()]
        return Audit(self.reached + steps, float(spent[steps]), waiting)
