"""Which item is next: a heap of indexes, kept in step with the state."""

from __future__ import annotations

import dataclasses
import functools
import heapq
import math
import struct
from collections.abc import Callable, Container
from typing import Any, TypeAlias

import numpy as np

from cutline.arrays import Floats
from cutline.guarantees.settling import SettledTracker
from cutline.items import MOST_ITEMS
from cutline.model.weighing import Weighing
from cutline.policies.base import Problem
from cutline.policies.catalogue import Policy
from cutline.policies.choosing import is_chooser
from cutline.policies.fits import Fit, Request
from cutline.policies.planning import Plan, is_fitted, plan, refit, uses_belief
from cutline.randomness import tie_order
from cutline.stopping.ranker import UNMEASURED
from cutline.storage.state import StudyState, ticks
from cutline.study.billing import expected_cost, expected_costs, given_costs
from cutline.study.choosing import Choices

# From the highest bits down: the index, the tickets out, the place in ties, the position. One integer takes
# a heap of a million items far fewer trips to memory than a tuple does.
_Entry: TypeAlias = int
_BITS = MOST_ITEMS.bit_length()
_POSITION = (1 << _BITS) - 1


def _ordered(index: float) -> int:
    """An integer that sorts as the index does, with room under it for the rest of an entry."""
    size = int.from_bytes(struct.pack(">d", abs(index))) << (64 + 2 * _BITS)
    return -size if index < 0 else size


def _with_views(field: Any) -> Any:
    """A ranker with memory views for its arrays, which Python reads much faster."""
    if isinstance(field, np.ndarray):
        return field.data
    return field._make(map(_with_views, field)) if hasattr(field, "rank") else field


class Scheduler:
    """Its choices depend on the study's state alone, so that every process, and a reopened study, agrees.

    It only reads the state, and must be told of each item whose tallies change, by `rank_again`.
    An item's old entry is never taken out of the heap: it is left to be skipped.
    """

    def __init__(self, state: StudyState, policy: Policy) -> None:
        self._state, self._policy = state, policy
        self._changed: set[int] = set()
        self.rank_again = self._changed.add
        self._has_fits = is_fitted(policy, state.settings.question)
        self._terms: object = None
        self._problem: Problem
        self._basis: object = None
        self._fit: Fit | None = None
        self._fit_data: dict[str, Any] | None = None
        self._rank: Callable[[int, float, float, int, int], int]
        self._strata: list[int] = []
        self._ties: list[int] = []
        self._heap: list[_Entry] = []
        self._current: list[_Entry | None] = []
        self._passed_over: list[_Entry] = []
        # Entries that wait until at least `_too_costly_from` remains of the budget.
        self._too_costly: list[_Entry] = []
        self._too_costly_from = 0
        self._typical_cost = 1.0
        self._weighs_costs = False
        self._weighing: Weighing | None = None
        self._is_serial = True
        self._index: Callable[[int, float, float, int, int], float]
        self._settled: SettledTracker | None = None
        self._choices: Choices | None = None

    def rank_by(self, weighing: Weighing) -> None:
        """From the next `prepare`, the doubt that weighed raters leave takes the place of the index."""
        self._weighing, self._basis = weighing, None

    def prepare(self, batch: int) -> dict[str, Any] | None:
        """Get ready to hand out `batch` tickets. Returns the fit to keep in the state, which may be new."""
        state, totals = self._state, self._state.totals
        if (terms := (state.items, totals.budget, totals.cost_ratio)) != self._terms:
            self._problem, self._terms = self._posed(), terms
        fit = self._refitted(batch) if self._has_fits else None
        # Until an item has to be ranked with a ticket out, a much smaller plan gives the same choices.
        self._is_serial &= batch <= 1 and not totals.pending and not (fit and fit.cap is None)
        basis = (self._terms, totals.origin, fit, self._is_serial)
        if basis != self._basis:
            problem = dataclasses.replace(self._problem, one_at_a_time=self._is_serial)
            self._rebuild(plan(self._policy, problem, fit, totals.origin or 0.0))
            self._choices = Choices(state, self._policy, problem) if is_chooser(self._policy) else None
            self._basis = basis
        if self._choices is not None:
            self._choices.load_memory()
        if self._too_costly and totals.remaining >= self._too_costly_from:
            self._passed_over += self._too_costly
            self._too_costly = []
        while self._passed_over:
            heapq.heappush(self._heap, self._passed_over.pop())
        return self.policy_data()

    def _refitted(self, batch: int) -> Fit | None:
        state, totals = self._state, self._state.totals
        if state.fit is not self._fit_data and not is_chooser(self._policy):
            self._fit = None if state.fit is None else Fit.from_data(self._problem.question, state.fit)
            self._fit_data = state.fit
        remaining, costs = totals.remaining, None
        if totals.has_costs:
            remaining, costs = self._tickets(remaining), self._relative_costs
        request = Request(totals.values, batch, remaining)
        fit = refit(self._policy, self._problem, self._fit, request, state.items, state.evidence, costs)
        if fit is not None and fit is not self._fit:
            self._fit, self._fit_data = fit, fit.as_data()
        return fit

    def _posed(self) -> Problem:
        state, totals, question = self._state, self._state.totals, self._state.settings.question
        budget, vary = totals.budget, False
        if totals.has_costs:
            typical, vary = given_costs(state.items)
            self._typical_cost = typical * totals.cost_ratio
            budget = self._tickets(budget)
        settings = state.settings
        return Problem(
            question,
            len(state.items),
            budget,
            samples=settings.samples,
            costs_vary=vary,
            proof=settings.guarantee if settings.until == "settled" else None,
            max_per_item=settings.max_per_item,
        )

    def _tickets(self, money: int) -> int:
        """Of a typical cost."""
        return max(money // (ticks(self._typical_cost) or 1), 1)

    def policy_data(self) -> dict[str, Any] | None:
        """What the state is to keep for the policy: its fit, or the memory that its choices have left."""
        return self._fit_data if self._choices is None else self._choices.memory_to_store()

    def _relative_costs(self) -> Floats:
        return expected_costs(self._state) / self._typical_cost

    def first(self, barred: Container[int] | None = None) -> int | None:
        """The position of the item to measure next, if any may be. Barred ones wait until `prepare`."""
        position = self._lowest(barred)
        if position is None or self._choices is None or not self._choices.is_ready():
            return position
        return self._choices.pick(functools.partial(self._is_allowed, barred))

    def _is_allowed(self, barred: Container[int] | None, position: int) -> bool:
        totals = self._state.totals
        return not (
            self._current[position] is None
            or (self._settled is not None and self._settled.is_settled(position))
            or (totals.has_costs and self._ticks(position) > totals.remaining)
            or (barred is not None and position in barred)
        )

    def _lowest(self, barred: Container[int] | None) -> int | None:
        if self._changed:
            self._catch_up()
        heap, current, totals = self._heap, self._current, self._state.totals
        if totals.has_costs and (totals.is_never_billed or not totals.remaining):
            return None
        if self._fit is not None and self._fit.found_in is not None:
            return None
        while heap:
            position = heap[0] & _POSITION
            if heap[0] is current[position]:
                if self._settled is not None and self._settled.is_settled(position):
                    current[position] = None
                elif totals.has_costs and (cost := self._ticks(position)) > totals.remaining:
                    self._too_costly_from = min(cost, self._too_costly_from) if self._too_costly else cost
                    self._too_costly.append(heap[0])
                elif barred is not None and position in barred:
                    self._passed_over.append(heap[0])
                else:
                    return position
            heapq.heappop(heap)
        return None

    def _ticks(self, position: int) -> int:
        return ticks(expected_cost(self._state, position))

    def _catch_up(self) -> None:
        tallies, heap, current = self._state.tallies, self._heap, self._current
        due = self._changed
        if self._choices is not None:
            self._choices.update(due)
        if self._settled is not None:
            due = due | self._settled.update(due, tallies.n, tallies.total, tallies.squares)
        for position in due:
            entry = current[position] = self._entry(position)
            if entry is None:
                continue
            if heap and heap[0] & _POSITION == position:
                heapq.heapreplace(heap, entry)
            else:
                heapq.heappush(heap, entry)
        self._changed.clear()
        if len(heap) > 2 * len(current) + 64:
            self._heapify()

    def _rebuild(self, planned: Plan) -> None:
        state, settings, index = self._state, self._state.settings, _with_views(planned.ranker).rank
        samples = settings.samples

        def rank(n: int, total: float, squares: float, out: int, stratum: int) -> int:
            return _ordered(index(n, total, squares, out * samples, stratum)) + (out << 2 * _BITS)

        # Items with yes/no values or ratings share a few states.
        cached = functools.lru_cache(1 << 16 if settings.question.scale.bounded else 0)
        self._rank, self._index = cached(rank), cached(index)
        self._weighs_costs = state.totals.has_costs and uses_belief(self._policy)
        self._strata = planned.strata.tolist()
        if len(self._ties) != len(state.items):
            places = tie_order(settings.seed, len(state.items)).argsort(kind="stable").argsort()
            self._ties = ((places << _BITS) + np.arange(len(places))).tolist()
        if settings.until == "settled":
            self._settled = SettledTracker(settings.question, settings.guarantee, state.evidence())
        self._heap = []
        self._current = [self._entry(position) for position in range(len(state.items))]
        self._heapify()
        self._changed.clear()

    def _heapify(self) -> None:
        self._heap = [entry for entry in self._current if entry is not None]
        heapq.heapify(self._heap)
        self._passed_over.clear()
        self._too_costly.clear()

    def _entry(self, position: int) -> _Entry | None:
        tallies = self._state.tallies
        n, out, streak = tallies.n[position], tallies.pending[position], tallies.streak[position]
        most, samples = self._state.settings.max_per_item, self._state.settings.samples
        if tallies.paused[position] or (streak and tallies.is_set_aside(position)):
            return None
        if most is not None and n + (out + 1) * samples > most:
            return None
        if self._weighing is not None and (n or out):
            return _ordered(self._weighing.sureness(position, out)) + self._ties[position]
        total, squares, stratum = tallies.total[position], tallies.squares[position], self._strata[position]
        is_failing = streak and not (n or out)
        if not (self._weighs_costs or is_failing):
            return self._rank(n, total, squares, out, stratum) + self._ties[position]
        index = self._index(n, total, squares, out * samples, stratum)
        if self._weighs_costs:
            index += math.log(expected_cost(self._state, position) / self._typical_cost)
        if is_failing:
            # One that has failed takes its turn after the others that are unmeasured.
            index = index / (1 + streak) if index == UNMEASURED else index + math.log1p(streak)
        return _ordered(index) + (out << 2 * _BITS) + self._ties[position]
