"""Serving a study's tickets from a policy that sees every item."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from cutline.arrays import Floats
from cutline.policies.base import Problem
from cutline.policies.catalogue import sees_costs, shown_units
from cutline.policies.choosing import Chooser, StateArrays, choice_keys, moments, seed_generator
from cutline.storage.state import StudyState


class Choices:
    """Keeps the state that the policy is shown in step with the study's. The study stores its memory."""

    def __init__(self, state: StudyState, chooser: Chooser, problem: Problem) -> None:
        self._state, self._problem, self._chooser = state, problem, chooser
        self._arrays = StateArrays(problem.question, shown_units(chooser, problem.question), problem.items)
        self._key = choice_keys(state.settings.seed, range(1))[0]
        self._without_value: set[int] = set()
        self._stored: Floats | None = None
        self._has_picked = False
        self.update(range(problem.items))

    def update(self, positions: Iterable[int]) -> None:
        state, tallies, arrays = self._state, self._state.tallies, self._arrays
        origin, samples = state.totals.origin or 0.0, state.settings.samples
        for position in positions:
            if n := tallies.n[position]:
                self._without_value.discard(position)
                arrays.n[position] = n + tallies.pending[position] * samples
                arrays.mean[position], arrays.variance[position] = moments(
                    arrays.units, origin, n, tallies.total[position], tallies.squares[position]
                )
            else:
                # The policy sees this only for an item that can't be measured: one value, on the line.
                self._without_value.add(position)
                line = arrays.units.working(self._problem.question.edges[0])
                arrays.n[position], arrays.mean[position], arrays.variance[position] = 1, line, 0.0

    def is_ready(self) -> bool:
        """Whether each item has a value, apart from those that are paused or set aside."""
        tallies = self._state.tallies
        return all(tallies.paused[each] or tallies.is_set_aside(each) for each in self._without_value)

    def pick(self, is_allowed: Callable[[int], bool]) -> int:
        """If the policy names an item that isn't allowed, ask it again, showing only those that are."""
        totals, arrays, items = self._state.totals, self._arrays, self._problem.items
        if sees_costs(self._chooser):
            spent, budget = totals.amount(totals.committed), totals.amount(totals.budget)
        else:
            spent, budget = int(arrays.n.sum()), self._problem.budget * self._problem.samples
        shown, self._has_picked = arrays.state._replace(spent=spent, budget=budget), True
        with np.errstate(over="ignore"):
            seed_generator(arrays.seeds, self._key, totals.next_serial - 1)
        position: int = self._chooser.pick(shown, items)
        if is_allowed(position):
            return position
        allowed = list(filter(is_allowed, range(items)))
        part = {name: getattr(shown, name)[..., allowed] for name in ("n", "mean", "variance", "memory")}
        return allowed[int(self._chooser.pick(shown._replace(**part), items))]

    def load_memory(self) -> None:
        """Take what the study has stored, unless that is what was last given to it."""
        stored, memory = self._state.memory, self._arrays.state.memory
        if stored is not self._stored or self._has_picked:
            memory[:], self._stored, self._has_picked = 0.0, stored, False
            if stored is not None:
                memory[:, : stored.shape[1]] = stored

    def memory_to_store(self) -> Floats | None:
        memory = self._arrays.state.memory
        if self._has_picked and (self._stored is not None or memory.any()):
            self._stored = memory.copy()
        self._has_picked = False
        return self._stored
