"""`top` and `bottom`: which K items have the highest true means, or the lowest?

The study learns the line that has as many items above it as are wanted, and spends on that line. Exactly K
items are taken, so an item gets in by beating the chance q of the last one in, and not by reaching ½. The
stopping problem is solved for that cutoff: an item ends by being taken, for its chance p, or left, for q.

An item's chance of being among the top K is

    ∫ f(x)·P(fewer than K others exceed x) dx

over its posterior f, with the count of the others taken as normal.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, finite_number, whole_number
from cutline.goals.base import Goal, Inference, Judgement, Progress
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.items import ItemId
from cutline.model.estimates import Estimate, Whole
from cutline.model.population import Population
from cutline.model.posteriors import Posteriors
from cutline.question import NO_SIDE, Question, ThresholdSpec
from cutline.randomness import tie_order
from cutline.scales import Scale
from cutline.stopping.lattice import Lattice
from cutline.stopping.plans import Terms
from cutline.stopping.prices import Stakes, stakes_of_choosing
from cutline.values.base import Kind
from cutline.values.observed import Observed
from cutline.wording import counted

# A bounded scale's line keeps at least this share of it from the ends, where many items may tie.
_MARGIN, _WIDEST_MARGIN = 1e-4, 0.02
# With a cutoff at 0 or 1, no value could change a choice, and every price would be 0.
_LEAST_CUTOFF = 0.02


class Ranking(NamedTuple):
    """An item is put above the line if its chance of being there beats the cutoff."""

    cutoff: float

    def stakes(self, population: Population, lattice: Lattice) -> Stakes:
        payoffs = np.column_stack([np.full(len(population.means), self.cutoff), population.is_right[:, 1]])
        return stakes_of_choosing(population, lattice, payoffs)


@dataclass(frozen=True)
class Top(Goal):
    end: Literal["top", "bottom"]
    size: int

    keys = ("top", "bottom", "line")
    needs_fits = True
    minimises_errors = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if settings["top"] is not None and settings["bottom"] is not None:
            raise CutlineError("top and bottom ask different questions. Give one of them.")
        for end in ("top", "bottom"):
            if settings[end] is not None:
                return cls(end, whole_number(end, settings[end]))
        return None

    @property
    def name(self) -> str:
        return self.end

    def question(self, threshold: ThresholdSpec | None, scale: Scale, tolerance: float) -> Question:
        if threshold is not None or finite_number("tolerance", tolerance):
            extra = "tolerance" if threshold is None else "threshold"
            raise CutlineError(
                f"{self.end} and {extra} don't go together: the line is learned. Leave one out."
            )
        return Question.to_learn(scale)

    def check(self, items: int) -> None:
        if self.size >= items:
            raise CutlineError(
                f"{self.end} must be fewer than the number of items, {items:,}, not {self.size:,}."
            )

    def _above(self, items: int) -> int:
        """How many of the items belong above the learned line."""
        return self.size if self.end == "top" else items - self.size

    def fit(self, kind: Kind[Any], question: Question, observed: Observed, *, for_result: bool) -> Any:
        """A belief is finest near its line, so the line and the belief are fitted in turns.

        The first turns are cheap ones, which leave the features out.
        """
        sums, wanted = observed.sums, self._above(len(observed.items))
        margin = _MARGIN if for_result else self._margin_for_plans(question, int(sums.n.sum()), len(sums))
        if sums.n.any():
            line = float(np.quantile(sums.mean[sums.n > 0], 1 - wanted / len(sums)))
            question = question.inside(line, _WIDEST_MARGIN)
        for turns, seen in ((3, observed.without_features()), (2, observed)):
            for _ in range(turns):
                belief = super().fit(kind, question, seen, for_result=for_result)
                if (better := _better_line(kind.posteriors(belief, seen), wanted)) is None:
                    break
                question = question.inside(better, margin)
        return belief

    def _margin_for_plans(self, question: Question, values: int, items: int) -> float:
        """With n yes/no values for each item that is wanted, rates under 1/n look alike.

        A line nearer to an end would spend the budget on ranking the items that tie there.
        """
        if not question.scale.is_yes_no:
            return _MARGIN
        return min(max(min(self.size, items - self.size) / max(values, 1), _MARGIN), _WIDEST_MARGIN)

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        """The cutoff lies between the chances of the last item in and the first one out."""
        last = terms.items - self._above(terms.items)
        cutoff = np.partition(now.posteriors.right[:, 1], (last - 1, last))[last - 1 : last + 1].mean()
        return Progress(memory=float(np.clip(cutoff, _LEAST_CUTOFF, 1 - _LEAST_CUTOFF)))

    def loss(self, terms: Terms, memory: Any) -> Ranking | None:
        return None if memory is None else Ranking(memory)

    def judge(self, now: Inference, judged: Bools, by_posterior: bool) -> Judgement:
        """Here "above" means among the top, which depends on all the other items too."""
        wanted = self._above(len(judged))
        right, proved = self.chances(now.posteriors), _proved_top(now, wanted)
        above = right[:, 1]
        merits = [np.where(proved == NO_SIDE, 0.5, proved), above, now.posteriors.mean]
        if not by_posterior:
            merits.insert(1, now.observed.sums.mean)
        # Each merit breaks the ties of the one before. The last is random, so a file's order is no help.
        order = np.lexsort([tie_order(0, len(judged)), *merits[::-1]])
        order, side = order[judged[order]], np.where(judged, 1 - self.sought, NO_SIDE)
        side[(order[::-1] if self.end == "top" else order)[: self.size]] = self.sought
        return Judgement(now.question, side, right, above, proved != NO_SIDE, self.second_opinion(now))

    def chances(self, posteriors: Posteriors) -> Floats:
        above = chances_of_top(posteriors, self._above(len(posteriors.state_of)))
        return np.column_stack([1 - above, above])

    def whole(self, now: Inference) -> Whole:
        items = len(now.observed.items)
        counts = (items - self._above(items), self._above(items))
        return Whole(super().whole(now).mean, [Estimate(float(each), each, each) for each in counts])

    @property
    def sought(self) -> int:
        return int(self.end == "top")

    def text(self, question: Question) -> str:
        return f"the {self.end} {self.size:,}"

    def place(self, question: Question, side: str) -> str:
        return f"{'in' if side == question.sides[self.sought] else 'outside'} {self.text(question)}"

    def side_names(self, question: Question) -> dict[str, str]:
        return dict.fromkeys(question.sides, "the rest") | {
            question.sides[self.sought]: f"{self.end} {self.size:,}"
        }

    def headline(self, judgement: Judgement) -> str:
        if judgement.judged.sum() < self.size:
            return super().headline(judgement)
        return f"The {self.end} {self.size:,} of {counted(len(judgement.side), 'item')}"

    def warnings(self, judgement: Judgement, can_go_on: bool) -> list[str]:
        if not 0 < (judged := judgement.judged.sum()) < self.size:
            return []
        return [
            f"Only {counted(int(judged), 'item')} got a verdict, so the {self.end} {self.size:,} is not full."
        ]

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        return {self.end: self.size, "line": judgement.question.edges[0] if judgement.judged.any() else None}


def _better_line(posteriors: Posteriors, wanted: int) -> float | None:
    """The line with `wanted` items above it. None if the present one is as near as chance allows."""
    above = posteriors.right[:, 1]
    if abs(above.sum() - wanted) <= 0.1 * float(above @ (1 - above)) + 1e-6:
        return None
    mass = np.sum([counts @ chances for _, counts, chances in posteriors.by_cell()], axis=0)
    return float(np.interp(wanted, np.r_[0.0, np.cumsum(mass[::-1])], posteriors.walls[::-1]))


def chances_of_top(posteriors: Posteriors, wanted: int) -> Floats:
    """Each item's chance of being among the `wanted` that have the highest true means."""
    from scipy.special import ndtr

    mean, variance = np.zeros((2, len(posteriors.walls) - 1))
    for _, counts, chances in posteriors.by_cell():
        exceeds = _exceeds(chances)
        mean, variance = mean + counts @ exceeds, variance + counts @ (exceeds * (1 - exceeds))
    unsure = np.abs(mean - wanted) < 8 * np.sqrt(np.abs(variance)) + 2
    found = np.empty(posteriors.state_of.max() + 1)
    for rows, _, chances in posteriors.by_cell():
        own = _exceeds(chances)[:, unsure]
        spread = np.sqrt(np.maximum(variance[unsure] - own * (1 - own), 1e-12))
        room = ndtr((wanted - 0.5 - mean[unsure] + own) / spread)
        found[rows] = chances @ (~unsure & (mean < wanted)) + (chances[:, unsure] * room).sum(axis=1)
    return np.asarray(np.minimum(found, 1.0)[posteriors.state_of])


def _exceeds(chances: Floats) -> Floats:
    """The chance of being above each cell's middle."""
    return np.asarray(np.cumsum(chances[:, ::-1], axis=1)[:, ::-1] - chances / 2)


def _proved_top(now: Inference, wanted: int) -> Ints:
    """1 for an item that is shown to be in the top, 0 for one that is shown not to be, or `NO_SIDE`.

    Each item's rank depends on all the others, so their intervals are widened by Bonferroni's correction
    until all hold at once. The chance that any of these verdicts is wrong is then at most 1 − confidence.
    """
    items = len(now.observed.items)
    together = Guarantee(1 - (1 - now.guarantee.confidence) / items)
    low, high = Bounds(now.question, together, now.tests).interval
    beats = np.searchsorted(np.sort(high), low, "left")
    is_beaten_by = items - np.searchsorted(np.sort(low), high, "right")
    return np.select([beats >= items - wanted, is_beaten_by >= wanted], [1, 0], NO_SIDE)
