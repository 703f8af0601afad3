"""The study behind a hunt. Only this module touches it, and what goes in and out is plain data."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from cutline.errors import CutlineError, brief
from cutline.items.costs import COST
from cutline.items.features import FEATURE
from cutline.pytest_plugin.junit_runs import Names, read_junit_runs
from cutline.pytest_plugin.messages import Change, Count, Opening, Round, Row, Standing, Ticket
from cutline.pytest_plugin.names import file_of, names_for, normalised, parent_of
from cutline.pytest_plugin.watching import changes
from cutline.results.verdicts import Verdict
from cutline.storage.tickets import Record
from cutline.study import Driver, Study, writes
from cutline.wording import share_text

# The names of the plugin's own data in a study.
_TESTS, _ENDING, _REPORTS = "pytest", "pytest ending", "pytest reports"


class RunStore:
    def __init__(self, storage: str | None, threshold: float) -> None:
        self._storage, self._threshold = storage, threshold
        self._study: Study

    @property
    def _driver(self) -> Driver:
        return Driver(self._study)

    def begin(self, ids: list[str], budget: int | None, forget: list[str], junit: list[Path]) -> Opening:
        """Open or create the study, with only these tests in play. A refusal changes nothing."""
        study = self._existing()
        known = [] if study is None else list(map(str, study.items))
        every = list(dict.fromkeys([*ids, *known]))
        forgotten, imported = _named(forget, every), read_junit_runs(junit, every)
        if study is None:
            study = Study(ids, threshold=self._threshold, budget=budget or 1, storage=self._storage)
        elif budget:
            study.add_budget(budget)
        self._study, driver = study, Driver(study)
        # A hunt that was killed left its round open.
        study.release(*study.open_tickets())
        study.add_items(ids, costs=[1.0] * len(ids) if driver.totals.has_costs else None)
        self._set_features()
        self._adopt_cases(ids)
        study.forget(forgotten)
        study.pause(set(known).difference(ids))
        study.resume(ids)
        pasts = {id_: past for id_, past in (driver.extra(_TESTS) or {}).items() if id_ not in forgotten}
        for id_, seconds in imported.seconds.items():
            past = pasts.setdefault(id_, {})
            past["seconds"] = past.get("seconds") or seconds
        events = imported.describe(_import_new(study, imported.runs)) if junit else []
        return Opening(pasts, driver.extra(_ENDING) or 0.0, events)

    def _existing(self) -> Study | None:
        try:
            study = None if self._storage is None else Study.open(self._storage)
        except CutlineError:
            study = None
        if study is None:
            return None
        if not all("::" in str(item) for item in study.items) or study.scale != "binary":
            raise CutlineError(
                "--cutline-study names a study whose items are not tests with pytest's ids. Give another "
                "file. To start one from JUnit reports, add --cutline-junit."
            )
        if not isinstance(study.threshold, float):
            raise CutlineError("--cutline-study names a study that has no one threshold. Give another file.")
        if study.threshold != self._threshold:
            raise CutlineError(
                f"The study's threshold is {share_text(study.threshold)}, not {share_text(self._threshold)}. "
                "Give that as --cutline-threshold, or start another --cutline-study."
            )
        return study

    def _set_features(self) -> None:
        """Tests of one file or class tend to be flaky together, so those are their features."""
        ids = list(map(str, self._study.items))
        features = {"file": list(map(file_of, ids)), "class": list(map(parent_of, ids))}
        # A feature that tells no tests apart, or only repeats another, would cost time for nothing.
        if features["class"] == features["file"]:
            del features["class"]
        self._driver.set_columns(
            {FEATURE + name: np.array(each, object) for name, each in features.items() if len(set(each)) > 1}
        )

    def _adopt_cases(self, ids: list[str]) -> None:
        """In a study that `cutline init` made from JUnit reports, move each test's runs to its node id."""
        measured = zip(map(str, self._study.items), self._driver.item_states().n, strict=True)
        if cases := sorted({id_ for id_, n in measured if n and ".py::" not in id_}.difference(ids)):
            matches = zip(cases, Names(ids).match(cases), strict=True)
            self.move_runs({case: id_ for case, id_ in matches if id_})

    def verdicts(self) -> dict[str, Standing]:
        return {str(verdict.item): _standing(verdict) for verdict in self._study.result()}

    def changes(self, marks: list[list[Count]], counts: list[Count]) -> list[Change]:
        return changes(self._driver.settings.question, marks, counts)

    def set_costs(self, costs: dict[str, float], seconds: float | None) -> None:
        """In a timed hunt, `seconds` remain to be spent. Otherwise every cost is 1."""
        driver, usual = self._driver, statistics.median(costs.values())
        if seconds is not None or driver.totals.has_costs:
            driver.set_columns({COST: np.array([costs.get(str(id_), usual) for id_ in driver.items.ids])})
        if seconds is not None:
            driver.set_remaining(seconds)

    def ask(self, first: list[str], limits: Round | None = None) -> list[Ticket]:
        """Tickets for the tests `first`, then for the policy's choices as far as `limits` allow."""
        return _ask(self._driver, first, limits)

    def tell(self, rows: list[Row], unused: list[Ticket]) -> None:
        if unused:
            self._study.release(*(ticket.id for ticket in unused))
        if rows:
            self._study.tell_many(rows)

    def forget(self, ids: Collection[str]) -> None:
        self._study.forget(ids)

    def move_runs(self, new_ids: dict[str, str]) -> None:
        _move_runs(self._study, new_ids)

    def close(self, pasts: dict[str, dict[str, Any]], remarks: list[str]) -> None:
        with self._study as study:
            study.release(*study.open_tickets())
            _save(self._driver, pasts, remarks)

    def put_seconds_to_end(self, seconds: float) -> None:
        with self._study:
            self._driver.put_extra(_ENDING, seconds)


def _standing(verdict: Verdict) -> Standing:
    failed = verdict.n - round((verdict.mean or 0.0) * verdict.n)
    chance_below = 0.5 if verdict.p_above is None else 1 - float(verdict.p_above)
    estimate = None if verdict.estimate is None else float(verdict.estimate)
    return Standing(
        int(verdict.n), failed, verdict.side == "below", chance_below, estimate, bool(verdict.settled)
    )


class _Room:
    """What is left of a round, as the study's `Limit`: it contains the positions that no longer fit."""

    def __init__(self, limits: Round, positions: dict[Any, int]) -> None:
        self.cost_left = limits.cost
        self._tests = {positions[id_]: test for id_, test in limits.tests.items()}
        self._seconds_left: defaultdict[str, float] = defaultdict(lambda: limits.seconds)

    def __contains__(self, position: object) -> bool:
        if self.cost_left <= 0 or position not in self._tests:
            return True
        group, cost = self._tests[position]
        return cost > self._seconds_left[group]

    def take(self, record: Record) -> None:
        group, cost = self._tests[record.position]
        self.cost_left -= cost
        self._seconds_left[group] -= cost


@writes
def _ask(driver: Driver, first: list[str], limits: Round | None) -> list[Ticket]:
    records = driver.ask_for(driver.items.positions_of(first))
    if limits:
        room = _Room(limits, driver.items.positions)
        for record in records:
            room.take(record)
        usual = statistics.median(cost for _, cost in limits.tests.values())
        while room.cost_left > 0:
            wanted = int(min(math.ceil(room.cost_left / usual), limits.runs - len(records)))
            if not (more := driver.ask(wanted, only=room)):
                break
            records += more
    return [Ticket(each.id, str(each.item), each.repeat) for each in map(driver.ticket, records)]


@writes
def _save(driver: Driver, pasts: dict[str, dict[str, Any]], remarks: list[str]) -> None:
    driver.put_extra(_TESTS, pasts)
    driver.put_remarks(remarks)
    if driver.totals.has_costs:
        driver.set_remaining(0)


@writes
def _import_new(study: Study, files: dict[str, list[tuple[str, bool]]]) -> list[str]:
    """Import the runs of those JUnit files that the study hasn't had, and return their digests."""
    known = set(Driver(study).extra(_REPORTS) or ())
    new = [digest for digest in files if digest not in known]
    study.import_results(run for digest in new for run in files[digest])
    Driver(study).put_extra(_REPORTS, sorted(known.union(new)))
    return new


@writes
def _move_runs(study: Study, new_ids: dict[str, str]) -> None:
    driver = Driver(study)
    for old, new in new_ids.items():
        records = driver.records_of(driver.items.positions[old])
        study.import_results((new, each.value, each.note) for each in records if each.state == "told")
    study.forget(new_ids)


def _named(names: list[str], ids: list[str]) -> set[str]:
    """The tests that these name, as pytest's own arguments would."""
    found: set[str] = set()
    for name in names:
        if not (matches := {id_ for id_ in ids if normalised(name) in names_for(id_)}):
            raise CutlineError(
                f"--cutline-forget={brief(name)} matches no test. The study's ids are like {brief(ids[0])}."
            )
        found |= matches
    return found
