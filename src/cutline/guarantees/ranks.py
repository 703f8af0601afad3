"""Which items are surely among the top K, or surely not."""

from __future__ import annotations

import numpy as np

from cutline.evidence import Evidence, distinct
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.question import NO_SIDE, Ints, Question


def proved_sides(question: Question, guarantee: Guarantee, evidence: Evidence, out: Ints) -> Ints:
    """1 for an item that is shown to be in the top, 0 for one that is shown not to be, or `NO_SIDE`.

    Each item's rank depends on all the others, so their intervals are widened until all hold at once. The
    chance that any of these verdicts is wrong is then at most 1 − confidence.
    """
    items, wanted = len(evidence), question.goal.above(len(evidence))
    firsts, state_of = distinct(evidence.n, evidence.total, evidence.squares, out)
    together = Guarantee(1 - (1 - guarantee.confidence) / items)
    low, high = (
        end[state_of] for end in Bounds(question, together, evidence.take(firsts), out[firsts]).interval
    )
    beats = np.searchsorted(np.sort(high), low, "left")
    is_beaten_by = items - np.searchsorted(np.sort(low), high, "right")
    return np.select([beats >= items - wanted, is_beaten_by >= wanted], [1, 0], NO_SIDE)
