"""Trying a failed measurement again, and waiting when a server asks for that."""

from __future__ import annotations

import email.utils
import math
import time
from typing import Any

from cutline.errors import Halted
from cutline.runners.calls import Call, Schedule
from cutline.runners.outcomes import Ended, Outcome, last_failure
from cutline.study import Study, Ticket, core_of, cost_held

# A server that asks for a longer pause, or for more of them with no value between, halts the run.
LONGEST_PAUSE, MOST_PAUSES = 3600.0, 30
_MOST_CAUSES = 5


class Retries:
    """A ticket gets `most` more tries. One that a server turned away doesn't count among them.

    Attributes:
        billed: what the failed tries have cost, for the tickets that wait for another.
        halt: the error to end the run with, once a server has asked for too much waiting.
    """

    def __init__(self, study: Study, schedule: Schedule, most: int, how_to_go_on: str) -> None:
        self._study, self._schedule, self._most, self._how_to_go_on = study, schedule, most, how_to_go_on
        self.billed: dict[Ticket, float] = {}
        self.halt: Halted | None = None

    def sift(self, call: Call, outcomes: list[Outcome]) -> list[Ended]:
        """Schedule the tickets that get another try, and return the rest."""
        final, retried, turned_away = [], [], []
        for ticket, outcome in zip(call.tickets, outcomes, strict=True):
            if outcome.value is None and not outcome.fatal:
                seconds = seconds_to_wait(outcome.error)
                if seconds is not None or call.tries < self._most:
                    if outcome.cost is not None:
                        self.billed[ticket] = self.billed.get(ticket, 0.0) + outcome.cost
                    if seconds is None:
                        retried.append(ticket)
                    else:
                        turned_away.append(ticket)
                        self._pause(seconds, (ticket, outcome))
                    continue
            final.append((ticket, self._with_all_bills(ticket, outcome) if self.billed else outcome))
        if retried:
            self._schedule.retry(Call(retried, call.tries))
        if turned_away:
            self._schedule.add(Call(turned_away, call.tries))
        return final

    def _with_all_bills(self, ticket: Ticket, outcome: Outcome) -> Outcome:
        if (earlier := self.billed.pop(ticket, None)) is None:
            return outcome
        cost = outcome.cost
        if cost is None and outcome.value is not None and core_of(self._study).state.totals.has_costs:
            cost = cost_held(self._study, ticket)
        return outcome._replace(cost=earlier + (cost or 0.0))

    def _pause(self, seconds: float, cause: Ended) -> None:
        self._schedule.pause(seconds)
        if seconds > LONGEST_PAUSE:
            asked = f"for {seconds:,.0f} s, which is past the limit of {LONGEST_PAUSE:,.0f}"
        elif self._schedule.pauses > MOST_PAUSES:
            asked = f"{self._schedule.pauses} times in a row"
        else:
            return
        message = f"Halted: asked to wait {asked}. {last_failure(*cause)} Those calls were not charged."
        halt = Halted(f"{message} When the limit has lifted, {self._how_to_go_on}.")
        halt.__cause__ = cause[1].error
        self.halt = self.halt or halt


class AskedToWait(Exception):
    """Carries a `Retry-After` out of another process. HTTP clients' own errors often can't be pickled."""

    def __init__(self, reason: str, retry_after: float) -> None:
        super().__init__(reason, retry_after)
        self.retry_after = retry_after

    def __str__(self) -> str:
        return str(self.args[0])


def seconds_to_wait(error: BaseException | None) -> float | None:
    """The `Retry-After` that an error or its cause carries, in the places where HTTP clients put it."""
    for _ in range(_MOST_CAUSES):
        if error is None:
            break
        found = {"retry-after": getattr(error, "retry_after", None)}
        for holder in (error, getattr(error, "response", None)):
            if hasattr(headers := getattr(holder, "headers", None), "items"):
                found |= {str(name).lower(): value for name, value in headers.items()}  # type: ignore[union-attr]
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            if (seconds := _seconds(found.get(name))) is not None:
                return seconds * unit
        error = error.__cause__
    return None


def _seconds(header: Any) -> float | None:
    """A number, or an HTTP date."""
    try:
        seconds = float(header)
    except (TypeError, ValueError):
        date = email.utils.parsedate_tz(header) if isinstance(header, str) else None
        return None if date is None else max(email.utils.mktime_tz(date) - time.time(), 0.0)
    return seconds if 0 <= seconds < math.inf else None
