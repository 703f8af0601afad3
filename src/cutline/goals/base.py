"""A goal says what a study is after: what it spends on, when it ends, what its chances mean, and its words.

`Goal` itself is the default one: every item's side of a line or a band, with the fewest wrong verdicts.
Any other goal overrides what differs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.settling import SettledTracker
from cutline.guarantees.tests import Tests
from cutline.items import ItemId
from cutline.model.estimates import Whole
from cutline.model.guesses import surest
from cutline.model.posteriors import Posteriors
from cutline.question import NO_SIDE, Question, Side, ThresholdSpec
from cutline.scales import Scale
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Loss
from cutline.values.base import Kind
from cutline.values.observed import Live, Observed
from cutline.wording import counted

DEFAULT_PRECISION = 0.95


@dataclass(frozen=True)
class Inference:
    """What a study's kind of value makes of all that it has `observed`, under one `belief`.

    `memory` is what the goal kept at the study's latest fit.
    """

    kind: Kind[Any]
    belief: Any
    observed: Observed
    guarantee: Guarantee
    memory: Any = None

    @property
    def question(self) -> Question:
        """With the line that was learned, if the study has no threshold."""
        question: Question = self.belief.question
        return question

    @functools.cached_property
    def posteriors(self) -> Posteriors:
        return self.kind.posteriors(self.belief, self.observed)

    @functools.cached_property
    def tests(self) -> Tests:
        return self.kind.tests(self.question, self.observed)

    @functools.cached_property
    def bounds(self) -> Bounds:
        return Bounds(self.question, self.guarantee, self.tests)


class Progress(NamedTuple):
    """Where a study stands on the way to its goal, at a fit.

    Attributes:
        memory: JSON data for the goal to keep. It is given back for the plan, the next fit and the result.
        price: what one more value is worth, if the goal has a loss of its own.
        due: the count of values by which the goal wants to be looked at again.
        is_met: the study is over, until its values change.
    """

    memory: Any = None
    price: float | None = None
    due: int | None = None
    is_met: bool = False


@dataclass(frozen=True)
class Judgement:
    """Each item's verdict. `right`, of shape (K, sides), has the chance that each side is a right answer.

    `cautious` gives a second opinion on the chances of a side. `overall_side` is the side that the mean of
    all the items is settled on, if the goal asks that.
    """

    question: Question
    side: Ints
    right: Floats
    above: Floats
    settled: Bools
    cautious: Callable[[int], Floats] | None = None
    overall_side: Side | None = None

    @property
    def judged(self) -> Bools:
        return np.asarray(self.side != NO_SIDE)

    def chance_of(self, side: int) -> Floats:
        """For each item, the chance that this side is a right answer. NaN for one that has no verdict."""
        return np.where(self.judged, self.right[:, side], np.nan)

    def select(self, side: int, precision: float) -> Ints:
        """The most positions, surest first, of which that share is on the side by both opinions."""
        return surest(self.chance_of(side), precision, self.cautious and self.cautious(side))


@dataclass(frozen=True)
class Goal:
    # The goal's keys in a result's JSON. They are null under any other goal.
    keys: ClassVar[tuple[str, ...]] = ()
    # Whether the goal needs fits under any policy, and whether a fit can end the study.
    needs_fits: ClassVar[bool] = False
    ends_at_a_fit: ClassVar[bool] = False
    # Whether the aim is the fewest wrong verdicts, which a report's forecasts and savings are about.
    minimises_errors: ClassVar[bool] = True
    # Whether the question is about the mean of all the items, and not about each one's.
    is_about_the_mean: ClassVar[bool] = False
    # Whether its plan may skip items on a prediction, so that a share of the budget has to audit those.
    audits: ClassVar[bool] = True
    # The pseudo-count that the sceptical fit behind a list adds just outside the line.
    pseudo_count: ClassVar[float] = 0.0
    # Warnings about the values that don't bear on what the goal asks.
    ignores: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        """The goal, if these settings of a study ask for it."""
        return None

    @property
    def name(self) -> str:
        """The keyword that asks for it."""
        return "threshold"

    @property
    def precision(self) -> float:
        """The default for `select`."""
        return DEFAULT_PRECISION

    def question(self, threshold: ThresholdSpec | None, scale: Scale, tolerance: float) -> Question:
        if threshold is None:
            raise CutlineError(
                "Give a threshold; or in its place top or bottom, with a number of items, or aim='overall'."
            )
        return Question.parse(threshold, scale, tolerance)

    def check(self, items: int) -> None:
        """Refuse a study of too few items."""

    # What it spends on, and when it ends

    def fit(self, kind: Kind[Any], question: Question, observed: Observed, *, for_result: bool) -> Any:
        return kind.fit(question, observed, for_result=for_result, learns_early=False)

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        """With `remaining` tickets of the budget left."""
        return Progress()

    def loss(self, terms: Terms, memory: Any) -> Loss | None:
        """The loss of the stopping problem. None means the default: 1 for a wrong verdict."""
        return None

    def plan(
        self, terms: Terms, kind: Kind[Any], belief: Any, batching: Batching, memory: Any, origin: float
    ) -> Plan:
        return kind.plan(terms, belief, batching, self.loss(terms, memory), origin)

    def room(self, memory: Any) -> int | None:
        """The most values that are worth asking for before the next fit. None is no limit."""
        return None

    def tracker(
        self, terms: Terms, kind: Kind[Any], observe: Callable[[], Observed], live: Live
    ) -> SettledTracker | None:
        """What tells, result by result, which items need no more tickets."""
        return None

    # Its chances

    def judge(self, now: Inference, judged: Bools, by_posterior: bool) -> Judgement:
        """Give the `judged` items a side: by their posteriors, or else by their own values alone.

        A guarantee overrules a guess, and never the other way round.
        """
        question, posteriors, proof = now.question, now.posteriors, now.bounds.proof
        guess = posteriors.likeliest if by_posterior else now.tests.apparent_side
        if by_posterior and question.is_band:
            # An interval can rule one side out without choosing between the others.
            (low, high), cuts = now.bounds.interval, np.array([-np.inf, *question.edges, np.inf])
            possible = (low < cuts[guess + 1]) & (high > cuts[guess])
            guess = np.where(possible, guess, guess + np.sign(now.tests.apparent_side - guess))
        side = np.where(judged, np.where(proof.side == NO_SIDE, guess, proof.side), NO_SIDE)
        settled = now.guarantee.settled(question, proof.log_e)
        return Judgement(
            question, side, posteriors.right, posteriors.above, settled, self.second_opinion(now)
        )

    def second_opinion(self, now: Inference) -> Callable[[int], Floats]:
        """For a side, its chances under the sceptical fit."""
        return functools.cache(functools.partial(self._cautious, now))

    def _cautious(self, now: Inference, side: int) -> Floats:
        belief = now.kind.sceptical_fit(now.belief, now.observed, side, self.pseudo_count)
        sceptical = now if belief is now.belief else replace(now, belief=belief)
        return self.chances(sceptical.posteriors)[:, side]

    def chances(self, posteriors: Posteriors) -> Floats:
        """Shape (K, sides): the chance that each side is a right answer."""
        return posteriors.right

    def whole(self, now: Inference) -> Whole:
        return now.posteriors.whole(now.guarantee.confidence)

    @property
    def sought(self) -> int:
        """The number of the side that is of interest: above a line, or within a band."""
        return 1

    def found(self, judgement: Judgement) -> Ints | None:
        """The positions of the items that a search hands over, surest first. None if it is no search."""
        return None

    def is_met(self, judgement: Judgement) -> bool:
        """Whether the study has what it was after, whatever is left of the budget."""
        return False

    def guaranteed(self, judgement: Judgement) -> bool | None:
        """Whether a claim about the set of verdicts is proved. None if the goal makes no such claim."""
        return None

    # Its words

    def text(self, question: Question) -> str:
        """Such as "threshold 0.8", or "the top 10"."""
        edges = "..".join(f"{edge:.12g}" for edge in question.edges)
        tolerance = f" ± {question.tolerance:.12g}" if question.tolerance else ""
        return f"{'band' if question.is_band else 'threshold'} {edges}{tolerance}"

    def place(self, question: Question, side: str) -> str:
        """Where the items on a side are, such as "above 0.8", or "in the top 10"."""
        edges = [f"{edge:.12g}" for edge in question.edges]
        if side == "within":
            return f"between {edges[0]} and {edges[1]}"
        return f"{side} {edges[-1] if side == 'above' else edges[0]}"

    def side_names(self, question: Question) -> dict[str, str]:
        return {side: side for side in question.sides}

    def headline(self, judgement: Judgement) -> str:
        """The answer, as the title of a page."""
        question, count = judgement.question, int(np.sum(judgement.side == self.sought))
        place = self.place(question, question.sides[self.sought])
        return f"{count:,} of {counted(len(judgement.side), 'item')} {'is' if count == 1 else 'are'} {place}"

    def remarks(self, judgement: Judgement) -> list[str]:
        """Sentences on how far the goal was reached, which come before the counts."""
        return []

    def warnings(self, judgement: Judgement, can_go_on: bool) -> list[str]:
        return []

    def to_go_on(self, judgement: Judgement) -> str | None:
        """What more budget would be for, as in "To settle more". None if it would be for surer verdicts."""
        return None

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        """The values of its `keys`."""
        return {}
