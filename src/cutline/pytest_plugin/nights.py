"""The study that carries evidence from one hunt to the next."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.items import Items
from cutline.items.costs import COST
from cutline.items.features import FEATURE
from cutline.pytest_plugin.change import NIGHTS, ChangeModel, Count
from cutline.pytest_plugin.junit_runs import JUnitRuns, adopt_cases, import_junit_runs, read_junit_runs
from cutline.pytest_plugin.names import file_of, names_for, normalised, parent_of
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.stopping import now
from cutline.results.display.text import threshold_text
from cutline.results.verdicts import Verdict
from cutline.study import Study, Ticket, core_of, writes
from cutline.study.driving import extra, put_extra, put_remarks

_TESTS, _ENDING = "pytest", "pytest ending"


@dataclass
class Past:
    """What a hunt remembers of a test, beside its evidence. It is stored as JSON.

    Attributes:
        marks: its count as each of its latest nights began.
        flaky: whether it was found below the line, and not cleared since.
        dropped: its count before its latest change.
        clean: the passes that showed that change, if no failure was among them.
        first_failures: in how many hunts or processes in a row its first run failed.
        seconds: what a run takes.
    """

    marks: list[Count] = field(default_factory=list)
    flaky: bool = False
    dropped: Count | None = None
    clean: int = 0
    first_failures: int = 0
    seconds: float | None = None

    def __post_init__(self) -> None:
        self.marks = [Count(*mark) for mark in self.marks]
        self.dropped = self.dropped and Count(*self.dropped)


def is_low(verdict: Verdict, threshold: float) -> bool:
    """A few clean runs can't prove a high pass rate, but they are no reason to fail a test."""
    return verdict.side == "below" and verdict.mean is not None and verdict.mean < threshold


class Night:
    """The study, with only this hunt's tests in play. `counts` has the runs that are evidence on each."""

    def __init__(self, options: Options, ids: list[str]) -> None:
        self.study, forgotten, junit = _study_for(options, ids)
        self.events = import_junit_runs(self.study, junit) if options.junit else []
        self._unused: list[Ticket] = []
        self._timed = options.seconds is not None
        self._unsaved: list[tuple[Ticket, bool, str | None, float | None]] = []
        self.model = ChangeModel(options.threshold)
        self.changed: set[str] = set()
        self._stored: dict[str, Any] = extra(self.study, _TESTS) or {}
        self.seconds_to_end: float = extra(self.study, _ENDING) or 0.0
        for id_ in forgotten:
            self._stored.pop(id_, None)
        self.past = {id_: Past(**self._stored.get(id_, {})) for id_ in ids}
        self.counts: dict[str, Count] = {}
        start = now()
        for verdict in self.study.result():
            if past := self.past.get(id_ := str(verdict.item)):
                self.counts[id_] = count = Count(verdict.n, failures(verdict))
                past.flaky |= is_low(verdict, options.threshold)
                # Evidence may have been taken back since, by other means than a hunt.
                marks = [
                    mark for mark in past.marks if 0 <= count.failed - mark.failed <= count.runs - mark.runs
                ]
                past.seconds = past.seconds or junit.seconds.get(id_)
                past.marks = [*marks, count][-NIGHTS:] if count.runs else []
        self.seconds_to_judge = now() - start

    def tell(self, ticket: Ticket, run: Attempt) -> None:
        """The study has it once `save` is called."""
        id_, failed = str(ticket.item), run.outcome == "failed"
        self._unsaved.append((ticket, not failed, run.error or None, run.seconds if self._timed else None))
        count, past = self.counts[id_], self.past[id_]
        self.counts[id_] = count = Count(count.runs + 1, count.failed + failed)
        if mark := self.model.change(past.marks, count):
            # The runs that showed the change go too. They were picked for being extreme, so a guarantee
            # that rested on them would not hold.
            self.save()
            _start_afresh(self.study, id_)
            self.counts[id_], past.marks, past.dropped = Count(0, 0), [], mark
            past.clean = count.runs - mark.runs if count.failed == mark.failed else 0
            self.changed.add(id_)

    def give_back(self, tickets: Collection[Ticket]) -> None:
        self._unused += tickets

    def save(self) -> None:
        if self._unused:
            self.study.release(*self._unused)
            self._unused.clear()
        if self._unsaved:
            self.study.tell_many(self._unsaved)
            self._unsaved.clear()

    def clean_runs(self, id_: str) -> int:
        """How often a test has passed, if it has never failed since its latest change."""
        count = self.counts[id_]
        return 0 if count.failed else count.runs + self.past[id_].clean

    def close(self, notes: list[str]) -> None:
        with self.study as study:
            _save(study, self._stored | {id_: vars(past) for id_, past in self.past.items()}, notes)

    def remember_ending(self, seconds: float) -> None:
        """What it took from the last run to the end of pytest, so that the next hunt can allow for it."""
        with self.study as study:
            put_extra(study, _ENDING, seconds)


def failures(verdict: Verdict) -> int:
    return verdict.n - round((verdict.mean or 0.0) * verdict.n)


@writes
def _save(study: Study, tests: dict[str, dict[str, Any]], notes: list[str]) -> None:
    core = core_of(study)
    core.store.put_extra(_TESTS, tests)
    put_remarks(core, notes)
    if core.state.totals.has_costs:
        core.state.totals.allow(0)


@writes
def _start_afresh(study: Study, id_: str) -> None:
    """Unlike `forget`, this leaves the test's open tickets to be answered."""
    core = core_of(study)
    core.withdraw(core.store.records_of(core.state.items.position_of(id_)), "forgotten")


def _study_for(options: Options, ids: list[str]) -> tuple[Study, list[str], JUnitRuns]:
    """With the tests that it was asked to forget, and the results to import. A refusal changes nothing."""
    study = _stored(options.storage)
    known = [] if study is None else _checked_items(study, options)
    every = list(dict.fromkeys([*ids, *known]))
    forgotten, junit = _named(options.forget, every), read_junit_runs(options.junit, every)
    if study is None:
        study = Study(ids, threshold=options.threshold, budget=options.budget or 1, storage=options.storage)
    elif options.budget:
        study.add_budget(options.budget)
    # A hunt that was killed left its round open.
    study.release(*study.open_tickets())
    _add_tests(study, ids)
    adopt_cases(study, ids)
    study.forget(forgotten)
    study.pause(set(known).difference(ids))
    study.resume(ids)
    return study, forgotten, junit


def _checked_items(study: Study, options: Options) -> list[str]:
    known = list(map(str, study.items))
    if not all("::" in item for item in known) or study.scale != "binary":
        raise CutlineError(
            "--cutline-study names a study whose items are not tests with pytest's ids. Give another file. "
            "To start one from JUnit reports, add --cutline-junit."
        )
    if (threshold := study.threshold) is None:
        raise CutlineError("--cutline-study names a study that has no threshold. Give another file.")
    if threshold != options.threshold:
        raise CutlineError(
            f"The study's threshold is {threshold_text(threshold)}, not {threshold_text(options.threshold)}. "
            "Give that as --cutline-threshold, or start another --cutline-study."
        )
    return known


@writes
def _add_tests(study: Study, ids: list[str]) -> None:
    """Tests of one file or class tend to be flaky together, so those are their features."""
    core = core_of(study)
    core.add_items(Items(list(ids), {COST: np.ones(len(ids))} if core.state.totals.has_costs else {}))
    every = list(map(str, core.state.items.ids))
    features = {"file": list(map(file_of, every)), "class": list(map(parent_of, every))}
    # A feature that tells no tests apart, or only repeats another, would cost time for nothing.
    if features["class"] == features["file"]:
        del features["class"]
    columns = {
        FEATURE + name: np.array(values, object) for name, values in features.items() if len(set(values)) > 1
    }
    core.set_columns(columns)


def _stored(storage: str | None) -> Study | None:
    if storage is None:
        return None
    try:
        return Study.open(storage)
    except CutlineError:
        return None


def _named(names: list[str], ids: Collection[str]) -> list[str]:
    """The tests that these name, as pytest's own arguments would."""
    found: list[str] = []
    for name in names:
        if not (matches := [id_ for id_ in ids if normalised(name) in names_for(id_)]):
            raise CutlineError(
                f"--cutline-forget={brief(name)} matches no test. "
                f"The study's ids are like {brief(next(iter(ids)))}."
            )
        found += matches
    return found
