"""The rules of a run, whichever loop makes its calls."""

from __future__ import annotations

import contextlib
import inspect
import math
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cutline.errors import CutlineError, CutlineWarning, Halted, StorageError, brief
from cutline.question import Scale
from cutline.result import Result
from cutline.runners.calls import Failure, Outcome, Pace
from cutline.runners.leases import Leases
from cutline.runners.outage import OutageWatch
from cutline.study import Study, Ticket

_POLL = 0.2


class Run:
    """Stands between a study and a loop, which goes: `take`, call, `judge`, `report`.

    When `take` gives nothing, the loop waits for a call to end or for `patience` to pass. With no call
    in flight and no patience, it is over. All of it happens within `conducted`, which sets `result`.
    """

    result: Result

    def __init__(
        self, items: Any, settings: Mapping[str, Any], *, pass_ticket: bool, pace: Pace | None
    ) -> None:
        self.pace = pace
        self.patience: float | None = None
        self._objects = items if isinstance(items, Mapping) else None
        self._pass_ticket = pass_ticket
        self._study = Study(items if self._objects is None else list(items), **settings)
        self._scale = Scale.parse(settings.get("scale", "binary"))
        self._counts_failures = settings.get("failure_value") is not None
        self._held: set[Ticket] = set()
        self._leases = None if settings.get("storage") is None else Leases(self._study, self._held)
        self._watch = OutageWatch(len(self._study.items))
        self._spent: float = 0
        self._failed = self._awaited = 0
        self._latest: tuple[Ticket, Failure] | None = None
        self._latest_error: tuple[Ticket, Failure] | None = None
        self._fatal: BaseException | None = None
        self._watched = False

    def take(self, n: int) -> list[Ticket]:
        """Up to `n` tickets, whose calls may start at once."""
        self.patience = None
        # The calls in flight decide if this is an outage: failures often come back sooner than values.
        if self._fatal is not None or (self._watch.streak and self._watch.is_outage):
            return []
        if self.pace is None:
            return self._ask(n)
        if delay := self.pace.delay():
            self.patience = None if self._study.done else delay
            return []
        if tickets := self._ask(1):
            self.pace.start()
            self.patience = self.pace.delay()
        return tickets

    def _ask(self, n: int) -> list[Ticket]:
        if self._leases is None:
            tickets = self._study.ask(n)
        else:
            tickets = self._leases.ask(n)
            self._awaited = 0 if tickets or self._held else len(self._leases.deadlines())
            if not (tickets or self._held or self._awaited):
                # A lease may have ended between the two looks.
                tickets = self._leases.ask(n)
            if len(tickets) < n and (tickets or self._held or self._awaited):
                self.patience = _POLL
            if self._watched:
                self._spent = self._study.spent
        self._held.update(tickets)
        return tickets

    def arguments(self, ticket: Ticket) -> tuple[Any, ...]:
        subject = ticket.item if self._objects is None else self._objects[ticket.item]
        return (subject, ticket) if self._pass_ticket else (subject,)

    def judge(self, ticket: Ticket, value: Any) -> Outcome:
        """What a call's return value amounts to."""
        try:
            number = self._scale.read(value, ticket.item)
        except CutlineError as error:
            if not inspect.iscoroutine(value):
                return Failure.of(error, fatal=True)
            value.close()
            raise CutlineError(
                "measure returned a coroutine. Define it with `async def`, or use `await aclassify(...)`."
            ) from None
        return Failure(f"it gave {value}") if number is None else number

    def report(self, outcomes: list[tuple[Ticket, Outcome]]) -> None:
        """Store outcomes, in one transaction."""
        rows: list[tuple[Ticket, float | None, str | None]] = []
        for ticket, outcome in outcomes:
            if isinstance(outcome, Failure):
                rows.append((ticket, None, outcome.reason))
            else:
                rows.append((ticket, outcome, None))
        self._study.tell_many(rows)
        self._spent += len(rows)
        for ticket, outcome in outcomes:
            self._held.discard(ticket)
            if isinstance(outcome, Failure):
                self._note(ticket, outcome)
            else:
                self._watch.worked(ticket)

    def _note(self, ticket: Ticket, failure: Failure) -> None:
        self._failed += 1
        if failure.fatal:
            self._fatal = self._fatal or failure.error
            if self._counts_failures:
                self._study.retract(ticket)
            return
        self._watch.failed(ticket)
        self._latest = ticket, failure
        if failure.error is not None:
            self._latest_error = ticket, failure

    @contextlib.contextmanager
    def conducted(self, *, progress: bool) -> Iterator[None]:
        """However the loop ends, no ticket stays out, and an exception carries the result."""
        with self._study:
            try:
                with contextlib.ExitStack() as stack:
                    if self._leases is not None:
                        self._take_over(self._leases)
                        stack.enter_context(self._leases.heartbeat())
                    if progress and sys.stderr is not None and sys.stderr.isatty():
                        from cutline.runners.progress import progress_bar

                        self._watched = True
                        stack.enter_context(progress_bar(self._study.budget, self._status))
                    yield
                self._check_ending()
            except BaseException as error:
                if not isinstance(error, Halted):
                    for note in self._failure_notes():
                        error.add_note(note)
                with contextlib.suppress(StorageError):
                    if self._held:
                        self._give_back()
                with contextlib.suppress(StorageError):
                    error.result = self._study.result()  # type: ignore[attr-defined]
                raise
            self.result = self._study.result()
        for warning in self._failure_notes() + self.result.warnings:
            _warn(warning)

    def _give_back(self) -> None:
        self._study.release(*self._held.intersection(self._study.open_tickets()))

    def _take_over(self, leases: Leases) -> None:
        """Go on from what earlier runs left."""
        study = self._study
        if deadlines := leases.deadlines():
            _warn(
                f"Tickets still leased to another run: {len(deadlines):,}. If that run has crashed, they "
                f"expire within {math.ceil(max(deadlines))} s, and this run spends their budget."
            )
        self._spent = study.spent
        if self._spent and self._spent < study.budget:
            earlier = study.result()
            # With a failure value, failures are among the n values.
            values = {v.item: v.n - v.failed * self._counts_failures for v in earlier if v.n or v.failed}
            broken = [*earlier.set_aside, *(item for item, count in values.items() if not count)]
            self._watch = OutageWatch(len(earlier), has_worked=any(values.values()), broken=broken)
            study.resume(earlier.set_aside)

    def _check_ending(self) -> None:
        if self._fatal is not None:
            raise self._fatal
        watch = self._watch
        if not watch.streak or self._latest is None:
            return
        # A small study runs out of budget, or sets all of its items aside, before a streak gets long.
        cut_short = not watch.has_worked or (watch.spares_no_item and self._study.remaining > 0)
        if not (watch.is_outage or (cut_short and not self._counts_failures)):
            return
        message = f"Halted after {len(watch.streak):,} failed in a row. {_last(*self._latest)}"
        if self._counts_failures:
            self._study.retract(*watch.streak)
            message += " They were not counted as the failure value."
        again = "run again" if self._leases is None else "run the same again to resume"
        raise Halted(f"{message} Fix the cause, and {again}.") from self._latest[1].error

    def _failure_notes(self) -> list[str]:
        """None and NaN are deliberate, but an exception must not pass unseen."""
        if self._latest_error is None:
            return []
        return [f"Failed measurements: {self._failed:,}. {_last(*self._latest_error)}"]

    def _status(self) -> tuple[float, str]:
        if self._awaited:
            return self._spent, f"waiting for {self._awaited:,} leased"
        return self._spent, f"{self._failed:,} failed" if self._failed else ""


def _last(ticket: Ticket, failure: Failure) -> str:
    return f"The last, on item {brief(ticket.item)}: {failure.reason.rstrip('.')}."


def _warn(message: str) -> None:
    """Point at the user's own line."""
    ours = (str(Path(__file__).parent), contextlib.__file__)
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CutlineWarning, stacklevel=level)
