"""What is known of each test from one hunt to the next: its evidence, and whether that still holds."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from cutline.pytest_plugin.checks import Check
from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.messages import Count, Row, Ticket
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.search import Search

if TYPE_CHECKING:
    from cutline.pytest_plugin.store import RunStore

# How many of a test's latest nights are kept as possible change points.
_NIGHTS = 14
# A test's evidence is dropped at these odds of a change: a Bayes factor of 1,000, or of 30 for a repair.
_ODDS_TO_RESTART = 3.0
_LONGEST_RUN = 24 * 3600


@dataclass
class Past:
    """What a hunt remembers of a test, beside its evidence. It is stored as JSON.

    Attributes:
        marks: its count as each of its latest nights began.
        flaky: whether it was found below the line, and not cleared since.
        dropped: its count before its latest change.
        clean: the passes that showed that change, if no failure was among them.
        confirmed: whether a fresh process has shown that it is flaky.
        broken: whether it was found broken, and hasn't passed since.
        search: the search for the test that it depends on, or its result.
        digest: of its code, by which it is known after a rename.
        seconds: what a run takes.
        missed: how many hunts in a row ended without running it.
    """

    marks: list[Count] = field(default_factory=list)
    flaky: bool = False
    dropped: Count | None = None
    clean: int = 0
    confirmed: bool = False
    broken: bool = False
    search: Search | None = None
    digest: str | None = None
    seconds: float | None = None
    missed: int = 0

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Past:
        past = cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})
        past.marks = [Count(*mark) for mark in past.marks]
        past.dropped = past.dropped and Count(*past.dropped)
        past.search = past.search and Search(**data["search"])
        # Stored times may come from a frozen clock.
        past.seconds = past.seconds if 0 < (past.seconds or 0) < _LONGEST_RUN else None
        return past

    def as_data(self) -> dict[str, Any]:
        return vars(self) | {"search": self.search and vars(self.search)}


def runs_to_clear(threshold: float) -> int:
    """A test that fails twice as often as the line allows passes so many in a row one time in 40."""
    return math.ceil(math.log(1 / 40, threshold**2))


class Night:
    """One hunt's view of the study. `counts` has the runs that are evidence on each of its tests."""

    def __init__(self, options: Options, store: RunStore, pasts: dict[str, Any], ids: list[str]) -> None:
        self._options, self.store, self._stored = options, store, pasts
        self.past = {id_: Past.from_data(pasts.get(id_, {})) for id_ in ids}
        self.counts: dict[str, Count] = {}
        self.changed: set[str] = set()
        self.unused: list[Ticket] = []
        self._unsaved: list[Row] = []
        start, verdicts = now(), self.store.verdicts()
        self.seconds_to_judge = now() - start
        for id_, past in self.past.items():
            self.counts[id_] = count = Count(verdicts[id_].runs, verdicts[id_].failed)
            past.flaky |= verdicts[id_].is_low(options.threshold)
            # Evidence may have been taken back since, by other means than a hunt.
            marks = [mark for mark in past.marks if 0 <= count.failed - mark.failed <= count.runs - mark.runs]
            past.marks = [*marks, count][-_NIGHTS:] if count.runs else []

    def tell(self, ticket: Ticket, run: Attempt) -> None:
        """The study has it once `save` is called."""
        id_, failed, timed = ticket.item, run.outcome == "failed", self._options.seconds is not None
        self._unsaved.append((ticket.id, not failed, run.error or None, run.seconds if timed else None))
        self.counts[id_] = Count(self.counts[id_].runs + 1, self.counts[id_].failed + failed)

    def save(self) -> None:
        self.store.tell(self._unsaved, self.unused)
        self._unsaved, self.unused = [], []

    def look_for_change(self) -> list[Check]:
        """Restart the tests that have clearly changed, and return a check for each other test with a past."""
        self.save()
        if not (ids := [id_ for id_, past in self.past.items() if past.marks]):
            return []
        found = self.store.changes([self.past[id_].marks for id_ in ids], [self.counts[id_] for id_ in ids])
        checks, least_rate = [], (1 - self._options.threshold) / 4
        for id_, change in zip(ids, found, strict=True):
            count, past = self.counts[id_], self.past[id_]
            if change.odds < _ODDS_TO_RESTART or count.failed in (0, count.runs):
                checks.append(Check(id_, change.crossed, min(max(change.rate, least_rate), 0.25)))
                continue
            # The runs that showed the change go too. They were picked for being extreme, so a guarantee
            # that rested on them would not hold.
            self.restart(id_)
            past.dropped = change.mark
            past.clean = count.runs - change.mark.runs if count.failed == change.mark.failed else 0
            self.changed.add(id_)
        return checks

    def restart(self, id_: str) -> None:
        self.store.forget([id_])
        self.counts[id_], self.past[id_].marks = Count(0, 0), []

    def awaits_clearing(self, id_: str) -> bool:
        quarantine = self._options.quarantine
        return self.past[id_].flaky or (quarantine is not None and quarantine.may_clear(id_))

    def clean_runs(self, id_: str) -> int:
        """How often a test has passed, if it has never failed since its latest change."""
        count = self.counts[id_]
        return 0 if count.failed else count.runs + self.past[id_].clean

    def close(self, remarks: list[str]) -> None:
        self.store.close(self._stored | {id_: past.as_data() for id_, past in self.past.items()}, remarks)
