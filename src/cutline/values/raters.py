"""Weighed raters: each item is truly yes or truly no, and an answer counts by its rater's reliability."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.errors import CutlineError
from cutline.items import Items
from cutline.model.belief import Belief
from cutline.model.posteriors import PopulationPosteriors
from cutline.model.weighing import Weighing, weigh
from cutline.question import Question
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Aim
from cutline.stopping.ranker import UNMEASURED
from cutline.values.observed import Observed
from cutline.values.repeats import Repeats


@dataclass(frozen=True, eq=False)
class Weighed(Belief):
    weighing: Weighing = field(kw_only=True)


class _Posteriors(PopulationPosteriors):
    def __init__(self, belief: Weighed, observed: Observed) -> None:
        super().__init__(belief, observed.sums)
        self._yes, self.state_of = belief.weighing.p_yes, np.arange(len(observed.items))
        self._shares = PopulationPosteriors(belief, observed.sums).mean

    @property
    def right(self) -> Floats:
        return np.column_stack([1 - self._yes, self._yes])

    @property
    def mean(self) -> Floats:
        return self._shares

    @property
    def likeliest(self) -> Ints:
        return (self._yes >= 0.5).astype(np.int64)

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        raise NotImplementedError


class _Ranker(NamedTuple):
    weighing: Weighing

    def rank(self, n: int, total: float, squares: float, out: int, stratum: int) -> float:
        return self.weighing.sureness(stratum, out) if n or out else UNMEASURED


@dataclass(frozen=True)
class Raters(Repeats):
    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not settings["weigh_raters"]:
            return None
        if (settings["scale"], settings["threshold"]) != ("binary", 0.5):
            raise CutlineError(
                "weigh_raters needs yes/no values, and a threshold of 0.5. Change those, or leave it out."
            )
        clashes = {
            "a tolerance": settings["tolerance"],
            "find": settings["find"],
            "samples": settings["samples"] != 1,
            "until='settled'": settings["until"] == "settled",
        }
        for what in filter(clashes.get, clashes):
            raise _clash(what)
        return cls()

    def check(self, items: Items) -> None:
        if self.predicts(Observed(items, None, None)) or "cost" in items.columns:  # type: ignore[arg-type]
            raise _clash("costs, features or earlier studies")

    def fit(self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool) -> Belief:
        plain = super().fit(question, observed, for_result=for_result, learns_early=learns_early)
        ratings = observed.ratings()
        assert ratings is not None
        return Weighed(plain.populations, weighing=weigh(ratings, observed.sums))

    def as_data(self, belief: Any) -> dict[str, Any]:
        log_odds, _, usual_worth = belief.weighing
        return super().as_data(belief) | {"log_odds": log_odds.tolist(), "usual_worth": usual_worth}

    def from_data(self, question: Question, data: dict[str, Any]) -> Belief:
        weighing = Weighing(np.array(data.get("log_odds", [])), {}, data.get("usual_worth", 0.0))
        return Weighed(super().from_data(question, data).populations, weighing=weighing)

    def posteriors(self, belief: Any, observed: Observed) -> _Posteriors:
        return _Posteriors(belief, observed)

    def judges_by_posterior(self, observed: Observed) -> bool:
        return True

    def next_due(self, terms: Terms, belief: Belief, observed: Observed, aim: Aim | None) -> int:
        return int(observed.sums.n.sum()) + 1

    def is_outgrown(self, belief: Any, items: int) -> bool:
        return len(belief.weighing.log_odds) != items

    def batching(self, *_: Any) -> Batching:
        return Batching()

    def plan(self, terms: Terms, belief: Any, batching: Batching, aim: Aim | None, origin: float) -> Plan:
        return Plan(_Ranker(belief.weighing), np.arange(terms.items))


def _clash(what: str) -> CutlineError:
    return CutlineError(f"weigh_raters can't be used with {what}. Leave one of them out.")
