"""How calls are made: what counts as a failure, how fast they may start, and when one is tried again."""

from __future__ import annotations

import random
import time
from typing import Any, NamedTuple, TypeAlias

import tenacity

from cutline.errors import positive_number, whole_number

FIRST_BACKOFF, LONGEST_BACKOFF = 1.0, 60.0
MOST_RETRIES = 100
LONGEST_REASON = 500
# Timers wake a little late. Making up for this much keeps the rate, without allowing a burst.
_TIMER_SLACK = 0.002


class Failure(NamedTuple):
    """A call that gave no value. A `fatal` one ends the run with its error."""

    reason: str
    error: BaseException | None = None
    fatal: bool = False

    @classmethod
    def of(cls, error: BaseException, *, fatal: bool = False) -> Failure:
        # The reason is stored and printed, so control characters are spelled out.
        text = repr(str(error)[:LONGEST_REASON])[1:-1]
        return cls(type(error).__name__ + (text and f": {text}"), error, fatal)


Outcome: TypeAlias = float | Failure


class Pace:
    """Spaces the starts of calls evenly."""

    def __init__(self, rate_limit: float) -> None:
        self._interval = 1 / positive_number("rate_limit", rate_limit)
        self._next = -float("inf")

    def delay(self) -> float:
        """Seconds until a call may start."""
        return max(self._next - time.monotonic(), 0.0)

    def start(self) -> None:
        self._next = max(self._next, time.monotonic() - _TIMER_SLACK) + self._interval


def retry_rules(retries: int) -> dict[str, Any] | None:
    """Tenacity's arguments for a function that returns an `Outcome`; None if nothing is retried."""
    if not (retries := whole_number("retries", retries, least=0, most=MOST_RETRIES)):
        return None
    backoff = tenacity.wait_exponential(multiplier=FIRST_BACKOFF, max=LONGEST_BACKOFF)
    # Tenacity's own jitter draws from the global generator, which a user's simulation may have seeded.
    jitter = random.Random()
    return {
        "stop": tenacity.stop_after_attempt(retries + 1),
        "wait": lambda state: backoff(state) * jitter.uniform(0.5, 1),
        "retry": tenacity.retry_if_result(lambda outcome: isinstance(outcome, Failure) and not outcome.fatal),
        "retry_error_callback": lambda state: state.outcome.result(),
    }
