"""`aim="overall"`: the mean of all the items' true means.

Without a threshold, the study spends its whole budget where that makes the mean most precise. With one, it
measures the items in turns until the mean is settled on one side, by the bounds of `guarantees/overall.py`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.arrays import Bools
from cutline.errors import CutlineError, finite_number
from cutline.goals.base import Goal, Inference, Judgement, Progress
from cutline.items import ItemId
from cutline.model.checks import ONE_VALUE_EACH
from cutline.question import Question, Side, ThresholdSpec
from cutline.scales import Scale
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.values.base import Kind
from cutline.values.observed import Observed
from cutline.wording import counted

# The bounds are checked whenever the values have grown by this factor, which caps what is spent past the end.
_GROWTH = 1.1
# A learned line keeps this share of a bounded scale from its ends.
_MARGIN = 0.02


@dataclass(frozen=True)
class Overall(Goal):
    """With no threshold. The items' own sides are then of a line at their average."""

    keys = ("aim", "overall_side")
    minimises_errors = audits = False
    is_about_the_mean = True
    name, ignores = "aim='overall'", (ONE_VALUE_EACH,)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if settings["aim"] != "overall":
            return None
        if settings["policy"] not in ("auto", "uniform"):
            raise CutlineError(
                f"Policy {settings['policy']} spends on each item's side, and aim='overall' on their mean. "
                "Use policy 'auto' or 'uniform'."
            )
        return cls() if settings["threshold"] is None else None

    def question(self, threshold: ThresholdSpec | None, scale: Scale, tolerance: float) -> Question:
        if finite_number("tolerance", tolerance):
            raise CutlineError("tolerance belongs to a threshold. Give one, or leave tolerance out.")
        return Question.to_learn(scale)

    def fit(self, kind: Kind[Any], question: Question, observed: Observed, *, for_result: bool) -> Any:
        if observed.sums.n.any():
            question = question.inside(float(observed.sums.measured().mean.mean()), _MARGIN)
        return super().fit(kind, question, observed, for_result=for_result)

    def plan(
        self, terms: Terms, kind: Kind[Any], belief: Any, batching: Batching, memory: Any, origin: float
    ) -> Plan:
        return kind.plan_for_mean(terms, belief, origin)

    def judge(self, now: Inference, judged: Bools, by_posterior: bool) -> Judgement:
        """No item is settled, since a guarantee needs a line that was fixed before the values came."""
        return replace(super().judge(now, judged, by_posterior), settled=np.zeros_like(judged))

    def text(self, question: Question) -> str:
        return "the items' average"

    def place(self, question: Question, side: str) -> str:
        return f"{side} average"

    def headline(self, judgement: Judgement) -> str:
        return f"The overall mean of {counted(len(judgement.side), 'item')}"

    def to_go_on(self, judgement: Judgement) -> str:
        return "To narrow the overall mean's interval"

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        return {"aim": "overall"}


@dataclass(frozen=True)
class OverallSide(Goal):
    """With a threshold. A ticket brings so many `samples`."""

    samples: int

    keys, name, ignores = Overall.keys, Overall.name, Overall.ignores
    needs_fits = ends_at_a_fit = True
    minimises_errors = audits = False
    is_about_the_mean = True

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        asked = settings["aim"] == "overall" and settings["threshold"] is not None
        return cls(settings["samples"]) if asked else None

    def _settled_side(self, now: Inference) -> Side | None:
        # Only a mean inside a band can be wrongly settled in both directions.
        question, alpha = now.question, (1 - now.guarantee.confidence) / len(now.question.edges)
        low, high = now.kind.bounds_of_mean(question, now.observed, self.samples, alpha)
        for side, (start, end) in zip(question.sides, question.right_for, strict=True):
            if start <= low <= high <= end:
                return side
        return None

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        due = math.floor(int(now.observed.sums.n.sum()) * _GROWTH) + 1
        return Progress(due=due, is_met=self._settled_side(now) is not None)

    def plan(
        self, terms: Terms, kind: Kind[Any], belief: Any, batching: Batching, memory: Any, origin: float
    ) -> Plan:
        return kind.plan_in_turns(terms)

    def judge(self, now: Inference, judged: Bools, by_posterior: bool) -> Judgement:
        return replace(super().judge(now, judged, by_posterior), overall_side=self._settled_side(now))

    def is_met(self, judgement: Judgement) -> bool:
        return judgement.overall_side is not None

    def headline(self, judgement: Judgement) -> str:
        if judgement.overall_side is None:
            return f"The overall mean is not yet settled against {self.text(judgement.question)}"
        return f"The overall mean is settled {self.place(judgement.question, judgement.overall_side)}"

    def remarks(self, judgement: Judgement) -> list[str]:
        return [f"{self.headline(judgement)}."]

    def warnings(self, judgement: Judgement, can_go_on: bool) -> list[str]:
        if can_go_on or self.is_met(judgement):
            return []
        return ["The budget ended before the overall mean was settled. Add to it, or give a tolerance."]

    def to_go_on(self, judgement: Judgement) -> str:
        return "To settle the overall mean"

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        return {"aim": "overall", "overall_side": judgement.overall_side}
