"""Sentences on what a study's checks of its own model have changed. There are none where the model held."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cutline.goals.base import Goal, Inference, Judgement
from cutline.items.costs import COST
from cutline.model.belief import Belief
from cutline.model.estimates import Whole
from cutline.model.guesses import surest
from cutline.wording import counted, share_text

# A list is worth a sentence if it lost this share of its items, and at least this many.
_SHORTER, _FEWEST = 0.2, 3
# A chance from which a side counts as sure.
_SURE = 0.8
_NOT_NORMAL = (
    "The values are not normal: they are skewed, or counts, or a few lie far out. The intervals were widened "
    "to allow for that, and fewer verdicts are settled. For times and sizes, scale 'positive' proves more."
)
_HEAP = "Many items may share one mean near the line, so the count's interval was widened."


def check_lines(goal: Goal, now: Inference, judgement: Judgement, whole: Callable[[], Whole]) -> list[str]:
    on_shape = [_NOT_NORMAL] * (now.question.envelope is not None)
    on_heap = [_HEAP] * whole().has_heap
    return [*on_shape, *_on_cost(now), *_on_predictions(now, judgement), *on_heap, *_on_list(goal, judgement)]


def _on_cost(now: Inference) -> list[str]:
    costs = now.observed.costs
    if costs is None or COST not in now.belief.shares:
        return []
    return [
        "The items' means turned out to go with their cost, so dear items are not taken to be like cheap "
        "ones: each is predicted from those of similar cost."
    ]


def _on_predictions(now: Inference, judgement: Judgement) -> list[str]:
    """Of the measured items whose side was predicted surely, those whose own values overturned it."""
    belief, n = now.belief, now.observed.sums.n
    if not isinstance(belief, Belief) or belief.strata is None or judgement.question.is_learned:
        return []
    predicted = (belief.weights @ belief.populations[0].is_right)[belief.strata]
    is_tested = (n > 0) & (predicted.max(axis=1) >= _SURE)
    is_wrong = is_tested & (judgement.right[np.arange(len(n)), predicted.argmax(axis=1)] <= 1 - _SURE)
    if is_wrong.sum() < max(_FEWEST, is_tested.sum() / 20):
        return []
    return [
        f"Of {counted(int(is_tested.sum()), 'measured item')} whose side looked clear beforehand, "
        f"{is_wrong.sum():,} turned out on another, so the predictions are trusted that much less."
    ]


def _on_list(goal: Goal, judgement: Judgement) -> list[str]:
    side, precision = goal.sought, goal.precision
    plain, checked = len(surest(judgement.chance_of(side), precision)), len(judgement.select(side, precision))
    if plain - checked < max(_FEWEST, _SHORTER * plain):
        return []
    return [
        f"The values don't rule out that many items just miss being {judgement.question.sides[side]}, so a "
        f"list that is {share_text(precision)} right has {checked:,} items, where their chances alone would "
        f"allow {plain:,}."
    ]
