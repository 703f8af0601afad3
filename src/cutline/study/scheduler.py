"""Which item is next: a heap of indexes, kept in step with the ledger."""

from __future__ import annotations

import functools
import heapq
import struct
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from cutline.guarantees.settling import SettledTracker
from cutline.items import MOST_ITEMS, Items
from cutline.policies.base import UNMEASURED, Problem
from cutline.policies.catalogue import Policy
from cutline.policies.planning import Fit, Request, plan, refit
from cutline.randomness import tie_order
from cutline.study.ledger import Ledger

# From the highest bits down: the index, the tickets out, the place in ties, the position. One integer takes
# a heap of a million items far fewer trips to memory than a tuple does.
_Entry: TypeAlias = int
_BITS = MOST_ITEMS.bit_length()
_POSITION = (1 << _BITS) - 1


def _ordered(index: float) -> int:
    """An integer that sorts as the index does, with room under it for the rest of an entry."""
    size = int.from_bytes(struct.pack(">d", abs(index))) << (64 + 2 * _BITS)
    return -size if index < 0 else size


_UNMEASURED_RANK = _ordered(UNMEASURED)


class Scheduler:
    """Its choices depend on the ledger alone, so that every process, and a reopened study, agrees.

    An entry is never taken out of the heap when its item changes: it is left to be skipped.
    """

    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self._ledger = ledger
        self._policy = policy
        self._basis: object = None
        self._fit: Fit | None = None
        self._fit_data: object = None
        self._rank: Callable[[int, float, float, int, int], int]
        self._strata: list[int] = []
        self._ties: list[int] = []
        self._heap: list[_Entry] = []
        self._current: list[_Entry | None] = []
        self._settled: SettledTracker | None = None

    def prepare(self, batch: int) -> None:
        """Get ready to hand out `batch` tickets."""
        ledger, account = self._ledger, self._ledger.account
        question = ledger.settings.question
        if account.fit is not self._fit_data:
            self._fit = None if account.fit is None else Fit.from_data(question, account.fit)
            self._fit_data = account.fit
        problem = Problem(question, len(ledger.items), account.budget)
        request = Request(account.results, batch, account.remaining)
        fit = refit(self._policy, problem, self._fit, request, Items(ledger.items), ledger.evidence)
        if fit is not None and fit is not self._fit:
            self._fit, account.fit = fit, fit.as_data()
            self._fit_data = account.fit
        basis = (len(ledger.items), account.budget, account.origin, fit)
        if basis != self._basis:
            ranker, strata = plan(self._policy, problem, fit, account.origin or 0.0).for_python()
            index, self._strata = ranker.rank, strata.tolist()

            def rank(n: int, total: float, squares: float, out: int, stratum: int) -> int:
                return _ordered(index(n, total, squares, out, stratum)) + (out << 2 * _BITS)

            # Items with yes/no values or ratings share a few states.
            self._rank = functools.lru_cache(1 << 16)(rank) if question.scale.bounded else rank
            self._rebuild()
            self._basis = basis

    def peek(self) -> int | None:
        """The position of the item to measure next, if any may be."""
        if self._ledger.changed:
            self._catch_up()
        heap, current = self._heap, self._current
        while heap:
            position = heap[0] & _POSITION
            if heap[0] is current[position]:
                if self._settled is None or not self._settled.is_settled(position):
                    return position
                current[position] = None
            heapq.heappop(heap)
        return None

    def _catch_up(self) -> None:
        ledger, heap, current = self._ledger, self._heap, self._current
        due = ledger.changed
        if self._settled is not None:
            due = due | self._settled.update(due, ledger.n, ledger.total, ledger.squares)
        for position in due:
            entry = current[position] = self._entry(position)
            if entry is None:
                continue
            if heap and heap[0] & _POSITION == position:
                heapq.heapreplace(heap, entry)
            else:
                heapq.heappush(heap, entry)
        ledger.changed.clear()
        if len(heap) > 2 * len(current) + 64:
            self._heapify()

    def _rebuild(self) -> None:
        ledger, settings = self._ledger, self._ledger.settings
        if len(self._ties) != len(ledger.items):
            places = tie_order(settings.seed, len(ledger.items)).argsort(kind="stable").argsort()
            self._ties = ((places << _BITS) + np.arange(len(places))).tolist()
        if settings.until_settled:
            self._settled = SettledTracker(settings.question, settings.guarantee, ledger.evidence())
        self._heap = []
        self._current = [self._entry(position) for position in ledger.positions.values()]
        self._heapify()
        ledger.changed.clear()

    def _heapify(self) -> None:
        self._heap = [entry for entry in self._current if entry is not None]
        heapq.heapify(self._heap)

    def _entry(self, position: int) -> _Entry | None:
        ledger = self._ledger
        n, out, streak = ledger.n[position], ledger.out[position], ledger.streak[position]
        most = ledger.settings.max_per_item
        if ledger.paused[position] or (streak and ledger.is_set_aside(position)):
            return None
        if most is not None and n + out >= most:
            return None
        rank = self._rank(n, ledger.total[position], ledger.squares[position], out, self._strata[position])
        if streak and rank == _UNMEASURED_RANK:
            # One that has failed takes its turn after the others that are unmeasured.
            rank = _ordered(UNMEASURED / (1 + streak))
        return rank + self._ties[position]
