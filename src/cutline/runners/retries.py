"""Trying a failed measurement again, and waiting when a server asks for that."""

from __future__ import annotations

from cutline.errors import Halted, StorageError
from cutline.runners.call_errors import seconds_to_wait, was_refused, without_secrets
from cutline.runners.calls import Call, Schedule
from cutline.runners.outcomes import Ended, Outcome, last_failure, note_of
from cutline.study import Driver, Ticket

# A server that asks for a longer pause, or for more of them with no value between, halts the run.
LONGEST_PAUSE, MOST_PAUSES = 3600.0, 30


class Retries:
    """A ticket gets `most` more tries. A try that a server asked to be made later doesn't count among them.

    In a study with costs, each try that may have been billed is charged, and a ticket is tried again only
    if the budget can pay for that.

    Attributes:
        halt: the error to end the run with, once a server has asked for too much waiting.
    """

    def __init__(self, driver: Driver, schedule: Schedule, most: int, how_to_go_on: str) -> None:
        self._driver, self._schedule, self._most, self._how_to_go_on = driver, schedule, most, how_to_go_on
        self._has_costs = driver.totals.has_costs
        self.halt: Halted | None = None

    def sift(self, call: Call, outcomes: list[Outcome]) -> list[Ended]:
        """Schedule the tickets that get another try, and return the rest."""
        if len(outcomes) == 1 and outcomes[0].value is not None:
            return [(call.tickets[0], outcomes[0])]
        final, retried, postponed = [], [], []
        for ticket, outcome in zip(call.tickets, outcomes, strict=True):
            if outcome.value is None and not outcome.fatal:
                seconds = seconds_to_wait(outcome.error)
                if seconds is not None and self._charge(ticket, outcome, refused=True):
                    postponed.append(ticket)
                    self._pause(seconds, (ticket, outcome))
                    continue
                if call.tries < self._most and self._charge(
                    ticket, outcome, refused=was_refused(outcome.error)
                ):
                    retried.append(ticket)
                    continue
            final.append((ticket, outcome))
        if retried:
            self._schedule.retry(Call(retried, call.tries))
        if postponed:
            self._schedule.add(Call(postponed, call.tries))
        return final

    def _charge(self, ticket: Ticket, outcome: Outcome, *, refused: bool) -> bool:
        """Pay for a failed try, if it may have been billed. Returns whether the ticket can have another."""
        if outcome.cost is None and (refused or not self._has_costs):
            return True
        try:
            return self._driver.charge_try(ticket, outcome.cost, note_of(outcome) or "")
        except StorageError:  # Storing it as a failure will report the cause.
            return False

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
        halt.__cause__ = without_secrets(cause[1].error)
        self.halt = self.halt or halt
