"""Which item is next: a heap of indexes, kept in step with the state."""

from __future__ import annotations

import dataclasses
import functools
import heapq
import math
import struct
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import Any, TypeAlias

import numpy as np

from cutline.arrays import Floats
from cutline.guarantees.settling import SettledTracker
from cutline.items import MOST_ITEMS
from cutline.policies.base import Problem
from cutline.policies.catalogue import Policy
from cutline.policies.fits import Fit, Request
from cutline.policies.planning import is_fitted, plan, refit
from cutline.randomness import seeded_order
from cutline.stopping.plans import Plan
from cutline.stopping.ranker import NEVER, OWED, UNMEASURED
from cutline.storage.state import ticks
from cutline.storage.store import Store
from cutline.study.billing import expected_cost, expected_costs, given_costs
from cutline.study.choosing import Choices
from cutline.study.entries import Entries
from cutline.study.observing import observe
from cutline.study.parking import Parking
from cutline.values.systems import Turn

# From the highest bits down: the index, the tickets out, the place in ties, the position. One integer takes
# a heap of a million items far fewer trips to memory than a tuple does.
_Entry: TypeAlias = int
_BITS = MOST_ITEMS.bit_length()
_POSITION = (1 << _BITS) - 1
# Where a plan has floors, this many items are ranked at first.
_FIRST_BLOCK = 256
# Passing over this many items takes about as long as the rest of an ask.
_WORTH_PARKING = 32
# What counts as settled depends on the shape of all the values. So it is worked out afresh when they have
# grown by this factor, and before the study ends.
_RETRACK = 1.25


def _ordered(index: float) -> int:
    """An integer that sorts as the index does, with room under it for the rest of an entry."""
    size = int.from_bytes(struct.pack(">d", abs(index))) << (64 + 2 * _BITS)
    return -size if index < 0 else size


def _with_views(field: Any) -> Any:
    """A ranker with memory views for its arrays, which Python reads much faster."""
    if isinstance(field, np.ndarray):
        return field.data
    is_ranker = isinstance(field, tuple) and hasattr(field, "rank")
    return field._make(map(_with_views, field)) if is_ranker else field


class Scheduler:
    """Its choices depend on the study's state alone, so that every process, and a reopened study, agrees.

    It only reads the state, and must be told of each item whose tallies change, by `rank_again`.
    An item's old entry is never taken out of the heap: it is left to be skipped.
    """

    def __init__(self, store: Store, entries: Entries, policy: Policy) -> None:
        self._state, self._entries, self._policy = store.state, entries, policy
        self._observe = functools.partial(observe, store, entries)
        self._changed: set[int] = set()
        self.rank_again = self._changed.add
        self._most_per_item = store.state.settings.kind.most_per_item or store.state.settings.max_per_item
        self._tickets_per_step = store.state.settings.kind.tickets_per_step
        self._terms: object = None
        self._problem: Problem
        self._basis: object = None
        self._plan: Plan
        self._is_over = self._has_fits = False
        self._rank: Callable[..., int | None]
        self._strata: list[int] = []
        self._audited: set[int] = set()
        self._ties: list[int] = []
        self._heap: list[_Entry] = []
        self._current: list[_Entry | None] = []
        self._passed_over: list[_Entry] = []
        self._parking = Parking()
        self._parked: list[list[_Entry]] = []
        self._rater: str | None = None
        self._floors, self._block = np.zeros(0), _FIRST_BLOCK
        self._unranked_from: _Entry | None = None
        # Entries that wait until at least `_too_costly_from` remains of the budget.
        self._too_costly: list[_Entry] = []
        self._too_costly_from = 0
        self._typical_cost = 1.0
        self._weighs_costs = False
        self._is_serial = True
        self._index: Callable[..., float]
        self._settled: SettledTracker | None = None
        self._tracked_at = 0
        self._choices: Choices | None = None

    def fit_for(self, batch: int) -> Fit | None:
        """The fit by which to hand out `batch` tickets: the study's own, unless a new one is due."""
        state, totals = self._state, self._state.totals
        if (terms := (state.items, totals.budget, totals.has_costs and totals.cost_ratio)) != self._terms:
            self._problem, self._terms = self._posed(), terms
            self._has_fits = self._problem.goal.ends_at_a_fit or is_fitted(self._policy, self._problem)
        if not self._has_fits:
            return None
        remaining = self._tickets(totals.remaining) if totals.has_costs else totals.remaining
        request = Request(totals.values, self._steps(batch), self._steps(remaining))
        return refit(self._policy, self._problem, state.fit, request, self._observe)

    def room(self, fit: Fit, wanted: int) -> int:
        """How many of the `wanted` tickets the goal has a use for, until it has seen more values."""
        settings, totals = self._state.settings, self._state.totals
        if (room := settings.goal.room(fit.memory)) is None:
            return wanted
        return min(
            wanted, fit.results + room * settings.kind.values_per_count - totals.values - totals.pending
        )

    def _steps(self, tickets: int) -> int:
        """Where tickets come in pairs, plans count the pairs."""
        return -(-tickets // self._tickets_per_step)

    def prepare(self, fit: Fit | None, batch: int, rater: str | None = None) -> None:
        """Get ready to hand out `batch` tickets, by what `fit_for` gave. They may all be for one `rater`."""
        totals = self._state.totals
        # Until an item has to be ranked with a ticket out, a much smaller plan gives the same choices.
        self._is_serial &= batch <= 1 and not totals.pending and not (fit and fit.batching.cap is None)
        basis = (self._terms, totals.origin, fit, self._is_serial)
        if basis != self._basis:
            self._rebuild(dataclasses.replace(self._problem, one_at_a_time=self._is_serial), fit)
            self._basis = basis
        elif self._settled and totals.values > _RETRACK * self._tracked_at + len(self._current):
            self._rank_all()
        if self._choices is not None:
            self._choices.load_memory()
        if self._rater is not None and len(self._passed_over) > _WORTH_PARKING:
            for entry in self._passed_over:
                if entry is self._current[position := entry & _POSITION]:
                    self._parking.park(entry, position, self._rater)
            self._passed_over.clear()
        self._rater, self._parked = rater, self._parking.heaps_for(rater) if self._parking.had else []
        if self._too_costly and totals.remaining >= self._too_costly_from:
            self._passed_over += self._too_costly
            self._too_costly = []
        while self._passed_over:
            heapq.heappush(self._heap, self._passed_over.pop())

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
            self._steps(budget),
            samples=settings.samples,
            costs_vary=vary,
            guarantee=settings.assurance,
            max_per_item=settings.max_per_item,
            seed=settings.seed,
            goal=settings.goal,
            kind=settings.kind,
        )

    def _tickets(self, money: int) -> int:
        """Of a typical cost."""
        return max(money // (ticks(self._typical_cost) or 1), 1)

    def policy_memory(self) -> Floats | None:
        """What a policy that sees every item has noted down, for the study to keep."""
        return None if self._choices is None else self._choices.memory_to_store()

    def first(self, barred: Container[int] | None = None, ahead: Iterable[int] = ()) -> int | None:
        """The next item's position, or None. Those `ahead` go first. The `barred` wait until `prepare`."""
        position = self._lowest(barred)
        totals = self._state.totals
        if position is None and self._settled and not totals.pending and self._tracked_at != totals.values:
            self._rank_all()
            position = self._lowest(barred)
        for other in () if position is None else ahead:
            if self._is_allowed(barred, other):
                return other
        if position is None or self._choices is None or not self._choices.is_ready():
            return position
        return self._choices.pick(functools.partial(self._is_allowed, barred))

    def firsts(self, n: int) -> list[int]:
        """What `first` would give `n` times, if each got its ticket. Empty unless this way is the quicker.

        Items in the same state keep their order, so the heap needs only the next of each such group.
        """
        state, tallies = self._state, self._state.tallies
        # With any of these, an item's turn depends on more than its own sums and tickets out.
        is_entangled = self._settled or self._choices or self._plan.state_of or state.settings.systems
        if n < len(self._current) or is_entangled or state.totals.has_costs:
            return []
        if self._lowest(None) is None or self._plan.floors is not None:
            return []
        groups: defaultdict[object, list[_Entry]] = defaultdict(list)
        states = zip(tallies.n, tallies.total, tallies.squares, self._strata, strict=True)
        for entry, sums in zip(self._current, states, strict=True):
            if entry is not None:
                groups[entry >> 2 * _BITS, sums].append(entry)
        # An entry; how many of this batch its item has had; and the item's place in its group.
        heap = sorted((group[0], 0, 0, group) for group in map(sorted, groups.values()))
        chosen: list[int] = []
        while heap and len(chosen) < n:
            entry, had, k, group = heapq.heappop(heap)
            chosen.append(entry & _POSITION)
            if k + 1 < len(group):
                heapq.heappush(heap, (entry - group[k] + group[k + 1], had, k + 1, group))
            if k == 0 and (following := self._entry(chosen[-1], had + 1)) is not None:
                # Even with a lower index, an item's next ticket can't come before this one.
                heapq.heappush(heap, (max(following, entry), had + 1, 0, group))
        return chosen

    def system_for(self, position: int) -> int | None:
        """The system that this item's next ticket is for: 0 or 1. None in a study of one."""
        if not self._state.settings.systems:
            return None
        choose = self._plan.system_of
        return self._turn(position).system if choose is None else choose(self._entries, position)

    def is_owed(self, position: int) -> bool:
        """Whether the item has an incomplete pair, which its next ticket must complete."""
        return self._tickets_per_step == 2 and self._turn(position).is_owed

    def _turn(self, position: int) -> Turn:
        settings = self._state.settings
        return settings.kind.turn(self._entries.entries_of(position), f"{settings.seed} {position}")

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
        if self._is_over:
            return None
        while heap or self._unranked_from is not None or any(self._parked):
            for parked in self._parked:
                if parked and not (heap and heap[0] < parked[0]):
                    heapq.heappush(heap, heapq.heappop(parked))
            if self._unranked_from is not None and not (heap and heap[0] < self._unranked_from):
                self._rank_more()
                continue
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
        """What must remain of the budget for the item's next ticket; to begin a pair, for both."""
        if self._tickets_per_step == 2 and not self.is_owed(position):
            return sum(ticks(expected_cost(self._state, position, system)) for system in (0, 1))
        return ticks(expected_cost(self._state, position, self.system_for(position)))

    def _catch_up(self) -> None:
        heap, current = self._heap, self._current
        due = self._changed
        if self._choices is not None:
            self._choices.update(due)
        if self._settled is not None:
            due = due | self._settled.update(due)
        for position in due if self._parking.had else ():
            self._parking.had.pop(position, None)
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

    def _rebuild(self, problem: Problem, fit: Fit | None) -> None:
        state, settings = self._state, self._state.settings
        # Differences between two systems are summed about 0.
        origin = 0.0 if settings.systems else state.totals.origin or 0.0
        self._plan = planned = plan(self._policy, problem, fit, origin)
        index, samples = _with_views(planned.ranker).rank, settings.samples

        def rank(item: tuple[Any, ...], out: int, stratum: int) -> int | None:
            found = index(*item, out * samples, stratum)
            return None if found == NEVER else _ordered(found) + (out << 2 * _BITS)

        # Items with yes/no values or ratings share a few states.
        cached = functools.lru_cache(1 << 16 if settings.question.scale.bounded else 0)
        self._rank, self._index = cached(rank), cached(index)
        self._weighs_costs = state.totals.has_costs and planned.weighs_costs
        self._is_over = fit is not None and fit.met_by is not None
        self._strata, self._audited = planned.strata.tolist(), set(planned.audited.tolist())
        self._choices = None if planned.chooser is None else Choices(state, planned.chooser, problem)
        if len(self._ties) != len(state.items):
            places = seeded_order(settings.seed, len(state.items)).argsort()
            self._ties = ((places << _BITS) + np.arange(len(places))).tolist()
        self._rank_all()

    def _rank_all(self) -> None:
        state, settings = self._state, self._state.settings
        self._settled = settings.goal.tracker(self._problem, settings.kind, self._observe, self._entries)
        self._tracked_at = state.totals.values
        if self._choices is not None:
            self._choices.update(self._changed)
        self._heap = []
        if (floors := self._plan.floors) is None:
            self._current = [self._entry(position) for position in range(len(state.items))]
            self._unranked_from = None
        else:
            costs = np.log(expected_costs(state) / self._typical_cost) if self._weighs_costs else 0.0
            self._current, self._floors = [None] * len(floors), floors + costs - 1e-9
            self._unranked_from, self._block = _ordered(UNMEASURED), _FIRST_BLOCK
        self._heapify()
        self._changed.clear()

    def _rank_more(self) -> None:
        """Rank the next items by the plan's floors. No entry of the rest is under `_unranked_from`."""
        floors, size = self._floors, min(self._block, len(self._floors)) - 1
        block = np.flatnonzero((floors <= np.partition(floors, size)[size]) & (floors < np.inf))
        floors[block], self._block = np.inf, 4 * self._block
        for position in block.tolist():
            entry = self._current[position] = self._entry(position)
            if entry is not None:
                heapq.heappush(self._heap, entry)
        self._unranked_from = None if (least := float(floors.min())) == np.inf else _ordered(least)

    def _heapify(self) -> None:
        self._heap = [entry for entry in self._current if entry is not None]
        heapq.heapify(self._heap)
        self._passed_over.clear()
        self._too_costly.clear()
        self._parking, self._parked = Parking(), []

    def _entry(self, position: int, more_out: int = 0) -> _Entry | None:
        tallies = self._state.tallies
        n, out, streak = tallies.n[position], tallies.pending[position] + more_out, tallies.streak[position]
        most, samples = self._most_per_item, self._state.settings.samples
        if tallies.paused[position] or (streak and tallies.is_set_aside(position)):
            return None
        if most is not None and n + (out + 1) * samples > most:
            return None
        if self._tickets_per_step == 2:
            if self.is_owed(position):
                return _ordered(OWED) - (out << 2 * _BITS) + self._ties[position]
            out = self._steps(out)
        if (state_of := self._plan.state_of) is None:
            item = n, tallies.total[position], tallies.squares[position]
        else:
            item = state_of(self._entries, position)
        stratum, is_failing = self._strata[position], streak and not (n or out)
        is_audited = not (n or out or streak) and position in self._audited
        if not (self._weighs_costs or is_failing or is_audited):
            rank = self._rank(item, out, stratum)
            return None if rank is None else rank + self._ties[position]
        if (index := self._index(*item, out * samples, stratum)) == NEVER:
            return None
        if is_audited:
            index = UNMEASURED
        elif self._weighs_costs:
            index += math.log(expected_cost(self._state, position) / self._typical_cost)
        if is_failing:
            # One that has failed takes its turn after the others that are unmeasured.
            index = index / (1 + streak) if index == UNMEASURED else index + math.log1p(streak)
        return _ordered(index) + (out << 2 * _BITS) + self._ties[position]
