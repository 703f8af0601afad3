"""A run's failed calls: counting them, warning of them, and halting when every call fails."""

from __future__ import annotations

from collections.abc import Sequence

from cutline.errors import Halted
from cutline.runners.call_errors import without_secrets
from cutline.runners.outage import OutageWatch
from cutline.runners.outcomes import Ended, last_failure
from cutline.study import Driver, Study, Ticket


class Failures:
    """Each system is watched apart, since one may be down while the other works.

    Attributes:
        count: how many tickets have failed in this run.
        is_outage: no call should start. It is not final, since a call in flight may yet give a value.
    """

    def __init__(self, study: Study) -> None:
        driver = Driver(study)
        systems: Sequence[str | None] = driver.settings.systems or [None]
        self._study, self._count_as_values = study, driver.settings.failure_value is not None
        self._watches = {system: OutageWatch(len(driver.items)) for system in systems}
        self._latest: dict[str | None, Ended] = {}
        self._latest_error: Ended | None = None
        self.count, self.is_outage = 0, False

    def resume(self) -> None:
        """Learn which items failed in earlier runs, and give those that were set aside another chance."""
        earlier = self._study.result()
        # With a failure value, failures are among the n values.
        each = self._count_as_values * self._study.samples
        values = {v.item: v.n - v.failed * each for v in earlier if v.n or v.failed}
        broken = [*earlier.set_aside, *(item for item, count in values.items() if not count)]
        for system in self._watches:
            self._watches[system] = OutageWatch(len(earlier), has_worked=any(values.values()), broken=broken)
        self._study.resume(earlier.set_aside)

    def see(self, results: list[Ended]) -> tuple[list[Ticket], list[Ticket]]:
        """Take the stored results of one call. Returns the tickets that worked, and those that failed."""
        worked, failed = [], []
        for ticket, outcome in results:
            if outcome.value is not None:
                worked.append(ticket)
                continue
            self.count += 1
            if not outcome.fatal:
                failed.append(ticket)
                self._latest[ticket.system] = ticket, outcome
                if outcome.error is not None:
                    self._latest_error = ticket, outcome
        if worked:
            self._watches[worked[0].system].worked(worked)
        elif failed:
            self._watches[failed[0].system].failed(failed)
        if failed or self.is_outage:
            self.is_outage = any(watch.is_outage for watch in self._watches.values())
        return worked, failed

    def halt_on_outage(self, how_to_go_on: str) -> None:
        """Raise `Halted` if the run has ended in an outage."""
        for system, watch in self._watches.items():
            if watch.streak and (watch.is_outage or self._was_cut_short(watch)):
                ticket, outcome = self._latest[system]
                message = (
                    f"Halted after {len(watch.streak):,} failed in a row. {last_failure(ticket, outcome)}"
                )
                if self._count_as_values:
                    self._study.retract(*watch.streak)
                    message += " They were not counted as the failure value."
                raise Halted(f"{message} Fix the cause, and {how_to_go_on}.") from without_secrets(
                    outcome.error
                )

    def _was_cut_short(self, watch: OutageWatch) -> bool:
        """A small study runs out of budget, or sets all of its items aside, before a streak gets long."""
        if self._count_as_values or not watch.has_worked:
            return not self._count_as_values
        return watch.spares_no_item and self._study.remaining > 0 and bool(self._study.result().set_aside)

    def warnings(self) -> list[str]:
        """Only calls that raised get one. Returning None or NaN is deliberate."""
        if self._latest_error is None:
            return []
        return [f"Failed measurements: {self.count:,}. {last_failure(*self._latest_error)}"]
