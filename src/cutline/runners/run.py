"""The rules of a run, whichever loop makes its calls."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from cutline.errors import CutlineError, Halted, StorageError, warn
from cutline.results.result import Result
from cutline.runners.calls import Batcher, Call, Schedule, in_pairs
from cutline.runners.failures import Failures
from cutline.runners.jumps import JumpWatch, settle_earlier_jump
from cutline.runners.leases import Leases
from cutline.runners.options import RunOptions
from cutline.runners.outcomes import Ended, Outcome, read_batch, read_one, told
from cutline.runners.progress import display_for
from cutline.runners.rescue import attach_unsaved, save_to_file
from cutline.runners.retries import Retries
from cutline.study import Driver, Study, Ticket, writes

# Seconds between looks at a study that other runners share.
_POLL = 0.2


@writes
def _retract(driver: Driver, tickets: list[Ticket]) -> None:
    driver.withdraw(driver.find(tickets), "retracted")


class Run:
    """Stands between a study and a loop, which goes: `take`, call `measure`, `read`, `report`.

    When `take` gives nothing, the loop waits for a call to end or for `wait` seconds. With no call in
    flight and no `wait`, it is over. All of it happens within `running`, which sets `result`.
    """

    result: Result

    def __init__(self, items: Any, settings: Mapping[str, Any], options: RunOptions) -> None:
        self.options = options
        self.wait: float | None = None
        self._objects = items if isinstance(items, Mapping) else None
        self._study = Study(items, **settings)
        self._driver = Driver(self._study)
        self._settings = self._driver.settings
        self._held: set[Ticket] = set()
        self._leases = None if settings.get("storage") is None else Leases(self._study, self._held)
        self._schedule, self._batcher = Schedule(options.rate_limit), Batcher(options.batch or 1)
        self._how_to_go_on = "run again" if self._leases is None else "run the same again to resume"
        self._retries = Retries(self._driver, self._schedule, options.retries, self._how_to_go_on)
        self._failures = Failures(self._study)
        self._runs_pairs = self._settings.paired and options.batch is None
        settle_earlier_jump(self._driver, options.accept_jumps)
        # Where values are paired, a machine's drift is expected, and cancels.
        may_halt = not (options.accept_jumps or self._settings.paired)
        self._jumps = JumpWatch(self._driver) if may_halt else None
        self._spent: float = 0
        self._leased_to_others = 0
        self._fatal: BaseException | None = None
        self._unsaved: list[Ended] = []
        self._shows_progress = self._has_asked = False

    def stop(self, error: BaseException) -> None:
        """Start no more calls, and end with this error once those in flight are stored."""
        self._fatal = self._fatal or error

    def retract(self, tickets: list[Ticket]) -> None:
        """Take back the results of those of these tickets that have one."""
        with contextlib.suppress(StorageError):
            _retract(self._driver, tickets)

    @property
    def is_stopping(self) -> bool:
        return self._fatal is not None or self._failures.is_outage or bool(self._jumps and self._jumps.jump)

    @property
    def is_over(self) -> bool:
        return self.is_stopping or self._study.done

    def take(self, workers: int) -> list[Call]:
        """Calls to start now, on this many idle workers. A call that waits for a retry keeps its worker."""
        schedule, rate_limit, self.wait = self._schedule, self.options.rate_limit, None
        if self.is_stopping:
            return []
        if schedule.is_unused and self.options.batch is None and not self._runs_pairs:
            return [Call([ticket]) for ticket in self._ask(workers)]
        if delay := schedule.delay():
            self.wait = None if self._study.done else delay
            return []
        if (wanted := workers - len(schedule)) > 0:
            for call in self._new_calls(wanted if rate_limit is None else 1):
                schedule.add(call)
        ready: list[Call] = []
        while schedule and len(ready) < workers and not schedule.delay_of_first():
            ready.append(schedule.start_first())
        if ready and rate_limit is not None:
            self.wait = schedule.delay()
        elif schedule:
            self.wait = min(schedule.delay_of_first(), self.wait or math.inf)
        return ready

    def _new_calls(self, n: int) -> list[Call]:
        """About `n` calls. With two systems, they are asked for in even numbers, so that batches are full."""
        if self._runs_pairs:
            return in_pairs(self._ask(2 * n))
        if self.options.batch is None:
            return self._batcher.split(self._ask(n))
        tickets = self._ask((n + (n % 2 if self._settings.systems else 0)) * self.options.batch)
        if tickets and self._settings.systems and not self._driver.totals.unpaired:
            self._driver.mark_unpaired()
        return self._batcher.split(tickets)

    def _ask(self, n: int) -> list[Ticket]:
        try:
            if self._leases is None:
                tickets = list(map(self._driver.ticket, self._driver.ask(n, whole_pairs=self._runs_pairs)))
            else:
                tickets = self._ask_on_lease(self._leases, n)
            if self._shows_progress:
                self._spent = self._study.spent
        except Exception as error:
            self.stop(error)
            return []
        self._held.update(tickets)
        if self._jumps is not None:
            self._jumps.expect(tickets)
        return tickets

    def _ask_on_lease(self, leases: Leases, n: int) -> list[Ticket]:
        tickets = leases.ask(n, whole_pairs=self._runs_pairs)
        self._leased_to_others = 0 if tickets or self._held else len(leases.deadlines())
        if not (tickets or self._held or self._leased_to_others):
            # A lease may have ended between the two looks.
            tickets = leases.ask(n, whole_pairs=self._runs_pairs)
        if len(tickets) < n and (tickets or self._held or self._leased_to_others):
            self.wait = _POLL
        self._has_asked |= bool(tickets or self._leased_to_others)
        return tickets

    def arguments(self, call: Call) -> tuple[Any, ...]:
        """The item, any system, and the ticket if it is wanted. A batch gets lists of items and tickets."""
        objects, first = self._objects, call.tickets[0]
        if self.options.batch is None:
            given = first.item if objects is None else objects[first.item]
        else:
            given = [ticket.item if objects is None else objects[ticket.item] for ticket in call.tickets]
        arguments = (given,) if first.system is None else (given, first.system)
        if self.options.pass_ticket:
            return (*arguments, first if self.options.batch is None else call.tickets.copy())
        return arguments

    def read(self, call: Call, returned: Any) -> list[Outcome]:
        if self.options.batch is None:
            return [read_one(self._settings, call.tickets[0], returned)]
        return read_batch(self._settings, call.tickets, returned)

    def report(self, ended: list[tuple[Call, list[Outcome]]]) -> None:
        """Schedule the retries of calls that have ended, and store the rest in one transaction."""
        final, rows = [], []
        for call, outcomes in ended:
            final.append(self._retries.sift(call, outcomes))
            rows += told(final[-1])
        self._fatal = self._fatal or self._retries.halt
        try:
            if rows:
                self._driver.tell(rows)
        except CutlineError as error:
            self.stop(error)
            self._unsaved += itertools.chain.from_iterable(final)
            return
        for results in final:
            self._count(results)

    def _count(self, results: list[Ended]) -> None:
        """Take note of what one call has stored."""
        for ticket, outcome in results:
            self._held.discard(ticket)
            if self._jumps is not None:
                self._jumps.see(ticket, outcome.value)
            if outcome.fatal:
                self._fatal = self._fatal or outcome.error
        worked, failed = self._failures.see(results)
        if worked:
            self._schedule.pauses = 0
            self._batcher.worked(worked)
        else:
            self._batcher.failed(failed)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """However the loop ends, no ticket stays out, and an exception carries the result."""
        began = time.monotonic()
        with self._study:
            try:
                with contextlib.ExitStack() as stack:
                    if self._leases is not None:
                        self._resume(self._leases)
                        stack.enter_context(self._leases.heartbeat())
                    if show := display_for(self.options.progress):
                        self._shows_progress = True
                        stack.enter_context(show(self._study.budget, self._status))
                    yield
                self._check_ending()
            except BaseException as error:
                for note in [] if isinstance(error, Halted) else self._failures.warnings():
                    error.add_note(note)
                with contextlib.suppress(StorageError):
                    if self._held:
                        self._study.release(*self._held.intersection(self._study.open_tickets()))
                with contextlib.suppress(StorageError):
                    error.result = self._study.result()  # type: ignore[attr-defined]
                if self._leases is None:
                    save_to_file(error, self._driver, time.monotonic() - began)
                attach_unsaved(error, self._unsaved)
                raise
            self.result = self._study.result()
        if self._leases is not None and self._spent and not self._has_asked:
            warn(
                "Nothing was measured: this is the stored result of a study that had already ended. To "
                "measure afresh, give it another name. To go on with it, raise the budget."
            )
        for warning in self._failures.warnings() + self.result.warnings:
            warn(warning)

    def _resume(self, leases: Leases) -> None:
        """Warn of earlier runs' leases, and go on from their failures."""
        study = self._study
        if deadlines := leases.deadlines():
            warn(
                f"Tickets still leased to another run: {len(deadlines):,}. If that run has crashed, they "
                f"expire within {math.ceil(max(deadlines))} s, and this run spends their budget."
            )
        self._spent = study.spent
        if self._spent and self._spent < study.budget:
            self._failures.resume()

    def _check_ending(self) -> None:
        if self._jumps is not None and self._jumps.jump is not None:
            self.stop(self._jumps.halt(*self._jumps.jump))
        if self._fatal is not None:
            raise self._fatal
        self._failures.halt_on_outage(self._how_to_go_on)

    def _status(self) -> tuple[float, str]:
        if seconds := self._schedule.pause_left():
            return self._spent, f"asked to wait {math.ceil(seconds):,} s"
        if self._leased_to_others:
            return self._spent, f"waiting for {self._leased_to_others:,} leased"
        return self._spent, f"{self._failures.count:,} failed" if self._failures.count else ""
