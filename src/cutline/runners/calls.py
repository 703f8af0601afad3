"""When calls start: the rate limit, the waits before retries, and the pauses that a server asks for."""

from __future__ import annotations

import heapq
import itertools
import math
import random
import time
from typing import NamedTuple

from cutline.study import Ticket

FIRST_BACKOFF, LONGEST_BACKOFF = 1.0, 60.0
# A server that asks for a longer pause, or for more of them with no value between, halts the run.
LONGEST_PAUSE, MOST_PAUSES = 3600.0, 30
# Timers wake a little late. Making up for this much keeps the rate, without allowing a burst.
_TIMER_SLACK = 0.002


class Call(NamedTuple):
    """One call of `measure`. Its tickets have failed `tries` times before."""

    tickets: list[Ticket]
    tries: int = 0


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
        if self._interval:
            self._next_start = max(self._next_start, time.monotonic() - _TIMER_SLACK) + self._interval
        return heapq.heappop(self._waiting)[2]
