"""Two systems on a range or on "real": values are paired in order, and the differences are repeats.

The study never sees a value that has no partner yet, so it can't choose which pairs to complete, and the
guarantees for repeats hold as they are.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.guarantees.intervals import Guarantee
from cutline.items import Items
from cutline.model.belief import Belief
from cutline.model.posteriors import Posteriors
from cutline.question import Question
from cutline.scales import Scale
from cutline.scales.range import Range
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Loss
from cutline.values.observed import Entry, Live, Observed, Samples
from cutline.values.repeats import Repeats
from cutline.values.systems import (
    BySystem,
    Pairs,
    Turn,
    entries_by_item,
    next_turn,
    refuse_earlier,
    refuse_what_needs_sums,
    sums_of,
    values_or_gaps,
)


@dataclass(frozen=True)
class PairDifferences(Repeats):
    samples: int

    tickets_per_step = values_per_count = 2

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not settings["systems"]:
            return None
        refuse_what_needs_sums(settings)
        return cls(settings["samples"])

    def check(self, items: Items) -> None:
        refuse_earlier(items)

    def scale_of_means(self, scale: Scale) -> Scale:
        return Range(-scale.width, scale.width) if scale.bounded else scale

    def view(self, observed: Observed) -> Observed:
        pairs = [Pairs.of(entries, values_or_gaps(self.samples)) for entries in entries_by_item(observed)]
        differences, out = list(map(_differences, pairs)), np.array([each.out for each in pairs], np.int64)
        samples = Samples([], {at: np.array(each) for at, each in enumerate(differences) if each})
        return replace(
            observed,
            sums=sums_of(differences),
            out=out,
            kept=pairs,
            samples=lambda: samples,
        )

    def turn(self, entries: Sequence[Entry], key: str) -> Turn:
        return next_turn(entries, values_or_gaps(self.samples), self.samples, key)

    def by_system(self, posteriors: Posteriors, observed: Observed) -> BySystem:
        return BySystem.of(observed.kept, statistics.fmean)

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        return super().live_log_e(question, guarantee, _LiveDifferences(live, self.samples), origin, least)

    def plan(
        self, terms: Terms, belief: Belief, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        return self._of_differences(super().plan(terms, belief, batching, loss, origin))

    def plan_in_turns(self, terms: Terms) -> Plan:
        return self._of_differences(super().plan_in_turns(terms))

    def plan_for_mean(self, terms: Terms, belief: Belief, origin: float) -> Plan:
        return self._of_differences(super().plan_for_mean(terms, belief, origin))

    def _of_differences(self, plan: Plan) -> Plan:
        return plan._replace(state_of=lambda live, at: _LiveDifferences(live, self.samples).sums_of(at))


def _differences(pairs: Pairs) -> list[float]:
    return [second - first for first, second in pairs.complete()]


class _LiveDifferences(NamedTuple):
    live: Live
    samples: int

    def sums_of(self, position: int) -> tuple[int, float, float]:
        differences = _differences(Pairs.of(self.entries_of(position), values_or_gaps(self.samples)))
        return len(differences), sum(differences), sum(each * each for each in differences)

    def entries_of(self, position: int) -> Sequence[Entry]:
        return self.live.entries_of(position)

    def cost_share_of(self, position: int) -> float:
        return self.live.cost_share_of(position)
