"""Exact values of two systems: an item is measured once with each, and its difference is then known.

On scale "positive" it is their ratio.
"""

from __future__ import annotations

import random
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cutline.errors import CutlineError
from cutline.items import Items
from cutline.model.glm import inputs_for
from cutline.model.inputs import Inputs, inputs_from
from cutline.model.posteriors import Posteriors
from cutline.scales import Scale
from cutline.scales.range import Range
from cutline.stopping.plans import Plan
from cutline.values.exact import Exact
from cutline.values.observed import Entry, Live, Observed
from cutline.values.systems import (
    BySystem,
    Pairs,
    Turn,
    entries_by_item,
    refuse_earlier,
    sums_of,
    values_or_gaps,
)


@dataclass(frozen=True)
class ExactPairs(Exact):
    takes_ratios: bool

    tickets_per_step = values_per_count = 2
    most_per_item = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not (settings["systems"] and Exact.of(settings)):
            return None
        if settings["policy"] != "auto":
            raise CutlineError(
                f"With exact and systems the policy must be 'auto', not {settings['policy']!r}."
            )
        return cls(isinstance(settings["scale"], str) and settings["scale"] == "positive")

    def check(self, items: Items) -> None:
        refuse_earlier(items)

    def scale_of_means(self, scale: Scale) -> Scale:
        return Range(-scale.width, scale.width) if scale.bounded else scale

    def view(self, observed: Observed) -> Observed:
        pairs = [Pairs.of(entries, values_or_gaps(1)) for entries in entries_by_item(observed)]
        both = BySystem.of(pairs, statistics.fmean)
        first, second = both.estimate.T
        changes = second / first if self.takes_ratios else second - first
        sums = sums_of([[] if np.isnan(change) else [change] for change in changes.tolist()])
        return replace(observed, sums=sums, out=np.minimum(observed.out, 1), kept=both)

    def inputs(self, observed: Observed) -> Inputs:
        """Where the first system's values came beforehand, they say much about which items can change."""
        inputs, first = inputs_for(observed.items), observed.kept.estimate[:, 0]
        if 2 * np.count_nonzero(np.isnan(first)) >= np.count_nonzero(observed.sums.n == 0):
            return inputs
        return replace(
            inputs,
            terms=inputs.terms + [each for each in inputs_from({"": first}).terms if each.family == "slope"],
        )

    def turn(self, entries: Sequence[Entry], key: str) -> Turn:
        if len(have := _systems(entries)) != 1:
            return Turn(random.Random(key).getrandbits(1), False)
        last = entries[-1]
        return Turn(1 - have.pop(), not last.free and last.state != "failed")

    def by_system(self, posteriors: Posteriors, observed: Observed) -> BySystem:
        both: BySystem = observed.kept
        return both

    def plan_once(self, steps: Any) -> Plan:
        return super().plan_once(steps)._replace(state_of=_state, floors=None)


def _systems(entries: Sequence[Entry]) -> set[int]:
    """Those that the item has a value of, or a ticket out for."""
    return {entry.system or 0 for entry in entries if entry.state == "open" or entry.values}


def _state(live: Live, position: int) -> tuple[int, float, float]:
    return int(len(_systems(live.entries_of(position))) == 2), 0.0, 0.0
