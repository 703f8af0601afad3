"""Which tickets go in a call, and when it starts: after the rate limit, a retry's wait or a pause."""

from __future__ import annotations

import heapq
import itertools
import math
import random
import time
from collections import defaultdict
from typing import NamedTuple

from cutline.items import ItemId
from cutline.study import Ticket

FIRST_BACKOFF, LONGEST_BACKOFF = 1.0, 60.0
# Timers wake a little late. Making up for this much keeps the rate, without allowing a burst.
_TIMER_SLACK = 0.002


class Call(NamedTuple):
    """One call of `measure`, or if it `is_pair` two back to back. Its tickets have failed `tries` times."""

    tickets: list[Ticket]
    tries: int = 0
    is_pair: bool = False

    def parts(self) -> list[Call]:
        return [Call([ticket], self.tries) for ticket in self.tickets] if self.is_pair else [self]


def in_pairs(tickets: list[Ticket]) -> list[Call]:
    """Join neighbours that are for one item's two systems. Lone tickets come before an item's pairs."""
    calls, left = [], tickets.copy()
    while left:
        last = left.pop()
        is_pair = bool(left) and left[-1].item == last.item and left[-1].system != last.system
        calls.append(Call([left.pop(), last] if is_pair else [last], 0, is_pair))
    return calls[::-1]


class Schedule:
    """Holds the calls that wait to start, and spaces all starts evenly.

    Attributes:
        is_unused: there is no rate limit, and no call has had to wait.
        pauses: how many a server has asked for since the last value.
    """

    def __init__(self, rate_limit: float | None) -> None:
        self.is_unused, self.pauses = rate_limit is None, 0
        self._interval = 0.0 if rate_limit is None else 1 / rate_limit
        self._next_start = self._paused_until = -math.inf
        self._waiting: list[tuple[float, int, Call]] = []
        self._order = itertools.count()
        # Not the global generator, which a user's simulation may have seeded.
        self._jitter = random.Random()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, call: Call, delay: float = 0.0) -> None:
        self.is_unused = False
        heapq.heappush(self._waiting, (time.monotonic() + delay, next(self._order), call))

    def retry(self, call: Call) -> None:
        backoff = min(FIRST_BACKOFF * 2**call.tries, LONGEST_BACKOFF)
        self.add(Call(call.tickets, call.tries + 1), backoff * self._jitter.uniform(0.5, 1))

    def pause(self, seconds: float) -> None:
        """Start no call for this long. Calls that are turned away together make one pause."""
        now = time.monotonic()
        self.pauses += now >= self._paused_until
        self._paused_until = max(self._paused_until, now + max(seconds, FIRST_BACKOFF / 10))
        self._next_start = max(self._next_start, self._paused_until)

    def pause_left(self) -> float:
        return max(self._paused_until - time.monotonic(), 0.0)

    def delay(self) -> float:
        """Seconds until any call may start."""
        return max(self._next_start - time.monotonic(), 0.0)

    def delay_of_first(self) -> float:
        """Seconds until the first call that waits may start."""
        return max(self._waiting[0][0] - time.monotonic(), self.delay())

    def start_first(self) -> Call:
        call = heapq.heappop(self._waiting)[2]
        if self._interval:
            start = max(self._next_start, time.monotonic() - _TIMER_SLACK)
            self._next_start = start + self._interval * len(call.parts())
        return call


class Batcher:
    """Shares tickets out among calls, so that an item which breaks its whole batch soon has a call to itself.

    A call has one system. After a call on n tickets gives no value, its items go in calls of √n, until
    they give one.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._smaller: dict[tuple[ItemId, str | None], int] = {}

    def split(self, tickets: list[Ticket]) -> list[Call]:
        groups = defaultdict(list)
        for ticket in tickets:
            groups[self._smaller.get((ticket.item, ticket.system), self._size), ticket.system].append(ticket)
        return [Call(some[k : k + n]) for (n, _), some in groups.items() for k in range(0, len(some), n)]

    def failed(self, tickets: list[Ticket]) -> None:
        self._smaller.update(((ticket.item, ticket.system), math.isqrt(len(tickets))) for ticket in tickets)

    def worked(self, tickets: list[Ticket]) -> None:
        for ticket in tickets if self._smaller else ():
            self._smaller.pop((ticket.item, ticket.system), None)
