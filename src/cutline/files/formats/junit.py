"""JUnit XML, as pytest, Go, Jest and Maven write it: a row for each run of a test.

It is read with expat itself, which streams, gives line numbers and lets entities be refused.
"""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias
from xml.parsers import expat

from cutline.errors import CutlineError, brief, warn
from cutline.files.limits import contents
from cutline.files.records import Row, record_table
from cutline.files.table import Layout, Table
from cutline.files.text import as_utf_8

Outcome: TypeAlias = Literal["passed", "failed", "error", "skipped"]

_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}
# Maven's Surefire lists the other tries of a test inside its one case.
_RETRIES: dict[str, Outcome] = {
    **dict.fromkeys(("flakyFailure", "rerunFailure"), "failed"),
    **dict.fromkeys(("flakyError", "rerunError"), "error"),
}
# What pytest writes as #xNN in a name, since XML can't hold it.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_VALUES = {"passed": 1, "failed": 0, "error": 0, "skipped": None}
_LAYOUT = Layout(details=("classname", "name", "file"))


class Case(NamedTuple):
    """One run of a test. `file` is empty, and `seconds` None, if the report doesn't give it."""

    classname: str
    name: str
    file: str
    outcome: Outcome
    seconds: float | None
    suite: str

    @property
    def id(self) -> str:
        """Jest gives a test's name as its class too."""
        group = self.file if self.classname in ("", self.name) else self.classname
        return f"{group}::{self.name}" if group else self.name


def case_id(node_id: str) -> str:
    """The id that a report gives pytest's `tests/test_a.py::Shop::test_it`: `tests.test_a.Shop::test_it`."""
    file, _, rest = node_id.partition("::")
    path, bracket, parameters = rest.partition("[")
    *classes, function = path.split("::")
    name = _NOT_XML.sub(lambda match: f"#x{ord(match[0]):02X}", function + bracket + parameters)
    return ".".join([file.removesuffix(".py").replace("/", "."), *classes]) + f"::{name.strip()}"


def read_cases(path: str | os.PathLike[str]) -> Iterator[Case]:
    return iter(_Report(os.fspath(path), contents(os.fspath(path)), None).checked().cases)


def table(name: str, data: bytes, wanted: Collection[str], encoding: str | None) -> Table:
    return _table(name, [_Report(name, data, encoding).checked()], wanted)


def folder_table(name: str, wanted: Collection[str], encoding: str | None) -> Table:
    """Every report in a folder or below it, since Maven writes one for each class."""
    paths = map(str, sorted(Path(name).rglob("*.xml")))
    return _table(name, [_Report(path, contents(path), encoding) for path in paths], wanted)


def _table(name: str, reports: list[_Report], wanted: Collection[str]) -> Table:
    def rows() -> Iterator[Row]:
        runs = ((case, report.digest) for report in reports for case in report.cases)
        for number, (case, digest) in enumerate(runs, 1):
            yield Row(
                number, {"item": case.id, "value": _VALUES[case.outcome], **case._asdict(), "run": digest}
            )

    if not any(report.cases for report in reports):
        raise CutlineError(f"{name} has no test cases. Check that it is a JUnit report, and that tests ran.")
    if clash := next((report.clash for report in reports if report.clash), None):
        message = (
            f"Several suites in {name} have a test {brief(clash)}, and they count as one item. To tell them "
            "apart, set JEST_JUNIT_ADD_FILE_ATTRIBUTE=true when Jest runs."
        )
        warn(message)
    return record_table(name, rows, wanted, "case", _LAYOUT)


class _Report:
    """One file's cases. `clash` is a name that tests in two suites have, and nothing else tells apart."""

    def __init__(self, name: str, data: bytes, encoding: str | None) -> None:
        self._name, self.digest = name, hashlib.sha256(data).hexdigest()[:16]
        self.cases: list[Case] = []
        self.clash: str | None = None
        self._root: str | None = None
        self._suites: list[dict[str, str]] = [{}]
        self._homes: dict[str, dict[str, str]] = {}
        self._case: Case | None = None
        self._suite_start = self._counted_twice = 0
        parser = expat.ParserCreate("utf-8" if encoding else None)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = self._refuse_entity
        try:
            parser.Parse(as_utf_8(name, data, encoding) if encoding else data, True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise CutlineError(
                f"{name} is not valid XML ({error}). Check that the run finished, or give --encoding."
            ) from None

    def checked(self) -> _Report:
        if self._root not in ("testsuites", "testsuite"):
            raise CutlineError(
                f"{self._name} is not a JUnit report: it starts with {brief(self._root)}, not 'testsuites'."
            )
        return self

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise CutlineError(
            f"{self._name} declares the XML entity {brief(entity)}, which cutline doesn't expand. "
            "Remove its DOCTYPE."
        )

    def _start(self, tag: str, given: dict[str, str]) -> None:
        self._root, case, suite = self._root or tag, self._case, self._suites[-1]
        if tag == "testsuite":
            self._suites.append(given)
            self._suite_start, self._counted_twice = len(self.cases), 0
        elif tag == "testcase":
            self._case = case = Case(
                given.get("classname", "").strip(),
                given.get("name", "").strip(),
                given.get("file") or suite.get("file", ""),
                "skipped" if given.get("status") in ("notrun", "disabled", "skipped") else "passed",
                _seconds(given.get("time", "")),
                suite.get("name", ""),
            )
            if case.id == case.classname and self._homes.setdefault(case.id, suite) is not suite:
                self.clash = case.id
        elif case and tag in _RETRIES:
            self.cases.append(case._replace(outcome=_RETRIES[tag]))
        elif case and tag in _OUTCOMES and case.outcome not in ("failed", "error"):
            self._case = case._replace(outcome=_OUTCOMES[tag])
            if given.get("message", "").startswith("failed on teardown"):
                self._note_teardown(case)
            # cutline's pytest plugin excuses a listed test's failure as an xfail.
            elif given.get("message", "").startswith("in quarantine: "):
                self._case = case._replace(outcome="failed")

    def _note_teardown(self, case: Case) -> None:
        """pytest gives a failed teardown a second case if the test failed, and else counts the test twice."""
        if any(last.id == case.id and last.outcome == "failed" for last in self.cases[-1:]):
            self._case = None
        else:
            self._counted_twice += 1

    def _end(self, tag: str) -> None:
        if tag == "testsuite":
            suite = self._suites.pop()
            if suite.get("name") == "pytest" and suite.get("tests", "").isdecimal():
                self._mark_reruns(int(suite["tests"]))
        elif tag == "testcase" and self._case:
            self.cases.append(self._case)
            self._case = None

    def _mark_reruns(self, tests: int) -> None:
        """pytest-rerunfailures writes a failed try as a case with no failure, and leaves it uncounted."""
        cases = self.cases
        if len(cases) - self._suite_start + self._counted_twice > tests:
            for k in range(self._suite_start, len(cases) - 1):
                if cases[k].outcome == "passed" and cases[k].id == cases[k + 1].id:
                    cases[k] = cases[k]._replace(outcome="failed")


def _seconds(text: str) -> float | None:
    try:
        # Old versions of Surefire write 1,234.5.
        seconds = float(text.replace(",", "" if "." in text else "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None
