"""A second opinion on the population, which a list has to survive.

The fitted population is smooth. If many items in fact share one mean just outside the line, a smooth fit
spreads some of them across it, and takes the luckiest for items that qualify. So the population is fitted
again with a free weight on every cell: the nonparametric maximum likelihood estimate (Kiefer and Wolfowitz
1956), by EM from the smooth fit. It is too rough to decide an item's side, but it keeps any heap that the
values show.

Few values can't place a heap exactly. So where `heaps` finds one, and in a search, which ends too soon to
rule one out, a pseudo-count is added just outside the line. The fit then puts nearly as many items there as
the values allow.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cutline.model.belief import Belief
from cutline.model.heaps import LIKELY, heaps_outside
from cutline.model.mixture import mixture_weights
from cutline.model.population import States
from cutline.scales.evidence import Evidence

# EM is slow along the directions that the values hardly tell apart. More steps than this changed no list.
_STEPS = 200
# The smooth fit counts as this many items. Where it is right, lists are then up to a tenth shorter.
_PRIOR_ITEMS = 3.0


def refitted(belief: Belief, evidence: Evidence, side: int, pseudo_count: float = 0.0) -> Belief:
    """`pseudo_count` items are added just outside the `side`, or one if a heap likely lies there."""
    # A pseudo-count can halve a list, so a heap that is merely possible is not enough.
    pseudo_count = pseudo_count or float(bool(heaps_outside(belief, evidence, side, LIKELY)))
    is_outside = belief.populations[0].is_right[:, side] < 0.5
    borders = is_outside & ~(np.r_[True, is_outside[:-1]] & np.r_[is_outside[1:], True])
    populations, measured = [], max(np.count_nonzero(evidence.n), 1)
    for population, members in belief.members(belief.strata_of(len(evidence))):
        sample = States.of(population, evidence.take(members))
        imagined = pseudo_count * sample.counts.sum() / measured * borders / max(borders.sum(), 1)
        weights = mixture_weights(
            sample.likelihood, sample.counts, _PRIOR_ITEMS * population.weights + imagined, _STEPS
        )
        populations.append(replace(population, weights=weights))
    return replace(belief, populations=tuple(populations))
