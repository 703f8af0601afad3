"""Best guesses for a question that has a count in place of a line: which items are the top K?"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.items import Items
from cutline.model.belief import STRATA_FOR_PLANS, Belief, fit_belief
from cutline.question import NO_SIDE, Goal, Question
from cutline.randomness import tie_order
from cutline.scales.evidence import Evidence, distinct

_CHUNK = 4096
# A bounded scale's line keeps this share of it from the ends, where many items may tie.
_MARGIN, _WIDEST_MARGIN = 1e-4, 0.02


def fit_with_line(
    question: Question,
    items: Items,
    evidence: Evidence,
    strata: int = STRATA_FOR_PLANS,
    margin: float = _MARGIN,
) -> Belief:
    """`fit_belief`; without a threshold, about the line that has as many items above it as are wanted.

    Cells are finest at the line, so the line and the fit are found in turns. The first turns are cheap ones,
    which leave the features out.
    """
    if not question.goal.ranks:
        return fit_belief(question, items, evidence, strata)
    if evidence.n.any():
        share = question.goal.above(len(evidence)) / len(evidence)
        question = _at(question, float(np.quantile(evidence.mean[evidence.n > 0], 1 - share)), _WIDEST_MARGIN)
    for turns, table in ((3, Items(items.ids)), (2, items)):
        for _ in range(turns):
            belief = fit_belief(question, table, evidence, strata)
            if (line := _better_line(belief, evidence)) is None:
                break
            question = _at(question, line, margin)
    return belief


def margin_for_plans(question: Question, evidence: Evidence) -> float:
    """With n yes/no values for each item that is wanted, rates under 1/n look alike.

    A line nearer to an end would spend the budget on ranking items that tie there, and leave others unseen.
    """
    if not question.goal.ranks or not question.scale.is_yes_no:
        return _MARGIN
    wanted = min(question.goal.size, len(evidence) - question.goal.size)
    return min(max(wanted / max(float(evidence.n.sum()), 1), _MARGIN), _WIDEST_MARGIN)


def _at(question: Question, line: float, margin: float) -> Question:
    scale = question.scale
    if scale.bounded:
        line = min(max(line, scale.low + margin * scale.width), scale.high - margin * scale.width)
    return question.at(line)


def _better_line(belief: Belief, evidence: Evidence) -> float | None:
    """None if the count above the present line is off by little, next to the doubt about it."""
    population, noise = belief.populations[0], belief.noise
    wanted = population.question.goal.above(len(evidence))
    mass, doubt = np.zeros(len(population.means)), 0.0
    for _, counts, chances in _States(belief, evidence).chances():
        above = chances @ population.is_right[:, 1]
        mass, doubt = mass + counts @ chances, doubt + float(counts @ (above * (1 - above)))
    if abs(mass @ population.is_right[:, 1] - wanted) <= 0.1 * doubt + 1e-6:
        return None
    line = np.interp(wanted, np.r_[0.0, np.cumsum(mass[::-1])], population.walls[::-1])
    return float(noise.units.original(noise.mean_at(np.asarray(line))))


def chances_of_top(belief: Belief, evidence: Evidence) -> Floats:
    """Each item's chance of being among the K that are wanted above.

    It is ∫ f(x)·P(fewer than K others exceed x) dx over its posterior f. That count is taken as normal.
    """
    from scipy.special import ndtr

    states, wanted = _States(belief, evidence), belief.question.goal.above(len(evidence))
    mean, variance = np.zeros((2, len(belief.populations[0].means)))
    for _, counts, chances in states.chances():
        exceeds = _exceeds(chances)
        mean, variance = mean + counts @ exceeds, variance + counts @ (exceeds * (1 - exceeds))
    unsure = np.abs(mean - wanted) < 8 * np.sqrt(np.abs(variance)) + 2
    found = np.empty(len(states.counts))
    for rows, _, chances in states.chances():
        own = _exceeds(chances)[:, unsure]
        spread = np.sqrt(np.maximum(variance[unsure] - own * (1 - own), 1e-12))
        room = ndtr((wanted - 0.5 - mean[unsure] + own) / spread)
        found[rows] = chances @ (~unsure & (mean < wanted)) + (chances[:, unsure] * room).sum(axis=1)
    return np.minimum(found, 1.0)[states.of_item]


def top_sides(goal: Goal, merits: list[Floats], judged: Bools) -> Ints:
    """Put as many as are wanted on their side, by the first of the merits, and in a tie by the next."""
    # The top of a file gets no advantage.
    order = np.lexsort([tie_order(0, len(judged)), *merits[::-1]])
    order, wanted = order[judged[order]], int(bool(goal.top))
    sides = np.where(judged, 1 - wanted, NO_SIDE)
    sides[(order[::-1] if goal.top else order)[: goal.size]] = wanted
    return sides


def _exceeds(chances: Floats) -> Floats:
    """The chance of being above each cell's middle."""
    return np.asarray(np.cumsum(chances[:, ::-1], axis=1)[:, ::-1] - chances / 2)


class _States:
    """Items in the same state are worked out once."""

    def __init__(self, belief: Belief, evidence: Evidence) -> None:
        strata = belief.strata_of(len(evidence))
        firsts, self.of_item = distinct(*evidence.sums, strata)
        self.counts = np.bincount(self.of_item)
        self._belief, self._evidence, self._strata = belief, evidence.take(firsts), strata[firsts]

    def chances(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Some states at a time: their numbers, how many items are in each, and their posteriors by cell."""
        for population, members in self._belief.members(self._strata):
            for start in range(0, len(members), _CHUNK):
                rows = members[start : start + _CHUNK]
                chances = population.weights * population.likelihood_of(self._evidence.take(rows))
                yield rows, self.counts[rows], chances / chances.sum(axis=1, keepdims=True)
