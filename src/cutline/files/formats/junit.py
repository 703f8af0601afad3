"""JUnit XML, as pytest, Go, Jest, Playwright and Maven write it: a row for each run of a test.

It is read with expat itself, which streams, gives line numbers and lets entities be refused.
"""

from __future__ import annotations

import codecs
import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias
from xml.parsers import expat

from cutline.errors import CutlineError, brief, warn
from cutline.files.limits import contents
from cutline.files.records import Row, record_table
from cutline.files.table import Layout, Table
from cutline.files.text import as_utf_8
from cutline.wording import listed

Outcome: TypeAlias = Literal["passed", "failed", "error", "skipped"]

_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}
# Maven's Surefire lists the other tries of a test inside its one case.
_RETRIES: dict[str, Outcome] = {
    **dict.fromkeys(("flakyFailure", "rerunFailure"), "failed"),
    **dict.fromkeys(("flakyError", "rerunError"), "error"),
}
# What pytest writes as #xNN in a name, since XML can't hold it.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
# Many writers leave such characters in a failure's text all the same, most often as colour codes.
_NOT_XML_BYTES = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"
    rb"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[\da-fA-F]));"
)
_SCRIPT = re.compile(r".+\.[cm]?[jt]sx?")
_VALUES = {"passed": 1, "failed": 0, "error": 0, "skipped": None}
_LAYOUT = Layout(details=("classname", "name", "file"))


class Case(NamedTuple):
    """One run of a test. `file` is empty, and `seconds` None, if the report doesn't give it.

    `variant` tells apart tests of one name: it is Playwright's project. `run` is the same
    for the cases of one run of a suite, whichever file they are in.
    """

    classname: str
    name: str
    file: str
    outcome: Outcome
    seconds: float | None
    suite: str
    variant: str
    run: str

    @property
    def id(self) -> str:
        """Jest gives a test's name as its class too."""
        group = self.file if self.classname in ("", self.name) else self.classname
        name = f"{group}::{self.name}" if group else self.name
        return f"{name} [{self.variant}]" if self.variant else name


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
    paths = map(str, without_copies(sorted(Path(name).rglob("*.xml"))))
    return _table(name, [_Report(path, contents(path), encoding) for path in paths], wanted)


def without_copies(paths: Sequence[Path]) -> list[Path]:
    """Leave out TestNG's copies of a run.

    Maven's reports are FOLDER/TEST-*.xml. TestNG writes the same run to FOLDER/junitreports/, and again to
    FOLDER/SUITE/. The first of these three that is among the `paths` is kept.
    """
    maven = {path.parent for path in paths if path.match("TEST-*.xml")}
    testng = {path.parent.parent for path in paths if path.match("junitreports/*.xml")}

    def is_copy(path: Path) -> bool:
        home = path.parent.parent
        if path.match("junitreports/*.xml"):
            return home in maven
        by_suite = home in testng or (home in maven and path.parent.name.lower().endswith("suite"))
        return by_suite and path.match("*.xml") and not path.match("TEST-*")

    if copies := list(filter(is_copy, paths)):
        warn(f"Left out as TestNG's copies of other reports: {listed(copies, 3, str)}.")
    return [path for path in paths if not is_copy(path)]


def _table(name: str, reports: list[_Report], wanted: Collection[str]) -> Table:
    if not (cases := [case for report in reports for case in report.cases]):
        raise CutlineError(f"{name} has no test cases. Check that it is a JUnit report, and that tests ran.")
    # One name in two suites is two tests. Between files, that is so only if it has no class.
    suites = defaultdict(set)
    for number, report in enumerate(reports):
        for case in report.cases:
            suites[case.id, None if case.id == case.name else number].add(case.suite)
    ambiguous = {item for (item, _), names in suites.items() if len(names) > 1}

    def rows() -> Iterator[Row]:
        for number, case in enumerate(cases, 1):
            item = f"{case.id} [{case.suite}]" if case.id in ambiguous else case.id
            yield Row(number, {"item": item, "value": _VALUES[case.outcome], **case._asdict()})

    if clash := next((report.clash for report in reports if report.clash), None):
        raise CutlineError(
            f"Several suites of one name in {name} have a test {brief(clash)}. If those are different tests, "
            "set JEST_JUNIT_ADD_FILE_ATTRIBUTE=true when Jest runs. If repeats, give each run's report."
        )
    return record_table(name, rows, wanted, "case", _LAYOUT)


class _Report:
    """One file's cases. `clash` is a test that Jest lists in two suites which nothing tells apart."""

    def __init__(self, name: str, data: bytes, encoding: str | None) -> None:
        self._name, self._digest = name, _digest(data)
        self.cases: list[Case] = []
        self.clash: str | None = None
        self._root: str | None = None
        self._root_attributes: dict[str, str] = {}
        self._suites: list[dict[str, str]] = [{}]
        self._homes: dict[tuple[str, str], dict[str, str]] = {}
        self._case: Case | None = None
        self._suite_start = self._counted_twice = 0
        recode = encoding or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        parser = expat.ParserCreate("utf-8" if recode else None)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = self._refuse_entity
        try:
            parser.Parse(_NOT_XML_BYTES.sub(b"", as_utf_8(name, data, encoding) if recode else data), True)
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
        if tag == "testsuites":
            self._root_attributes = given
        elif tag == "testsuite":
            # unittest-xml-reporting ends a suite's name with the time.
            path = [suite.get("path"), re.sub(r"-\d{14}$", "", given.get("name", ""))]
            run = _digest(repr(sorted(given.items())).encode()) if "timestamp" in given else suite.get("run")
            self._suites.append(given | {"path": "/".join(filter(None, path)), "run": run or ""})
            self._suite_start, self._counted_twice = len(self.cases), 0
        elif tag == "testcase":
            name = given.get("name", "").strip()
            self._case = case = Case(
                given.get("classname", "").strip(),
                name,
                given.get("file") or suite.get("file", ""),
                "skipped" if given.get("status") in ("notrun", "disabled", "skipped") else "passed",
                _seconds(given.get("time", "")),
                suite.get("path", ""),
                "" if f"[{self._project(suite)}]" in name else self._project(suite),
                suite.get("run") or self._digest,
            )
            if (
                case.id == case.classname
                and self._homes.setdefault((case.id, case.suite), suite) is not suite
            ):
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

    def _project(self, suite: dict[str, str]) -> str:
        """Playwright puts the project where others put the host. Vitest names its root."""
        root = self._root_attributes
        is_playwright = _SCRIPT.fullmatch(suite.get("name", "")) and ("id" in root or not root.get("name"))
        return suite.get("hostname", "") if is_playwright else ""

    def _note_teardown(self, case: Case) -> None:
        """pytest gives a failed teardown a second case if the test failed, and else counts the test twice."""
        if any(last.id == case.id and last.outcome == "failed" for last in self.cases[-1:]):
            self._case = None
        else:
            self._counted_twice += 1

    def _end(self, tag: str) -> None:
        if tag == "testsuite":
            self._mark_reruns(self._suites.pop())
        elif tag == "testcase" and self._case:
            self.cases.append(self._case)
            self._case = None

    def _mark_reruns(self, suite: dict[str, str]) -> None:
        """pytest-rerunfailures writes a failed try as a passing case, and leaves it out of `tests`."""
        cases, start, tests = self.cases, self._suite_start, suite.get("tests", "")
        last = {case.id: k for k, case in enumerate(cases[start:], start)}
        counted = int(tests) - self._counted_twice if tests.isdecimal() else math.inf
        is_pytest = suite.get("name") == "pytest" or self._root_attributes.get("name") == "pytest tests"
        if (is_pytest or len(last) == counted) and len(cases) - start > counted:
            for k, case in enumerate(cases[start:], start):
                if case.outcome == "passed" and k < last[case.id]:
                    cases[k] = case._replace(outcome="failed")
        self._suite_start = len(cases)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _seconds(text: str) -> float | None:
    try:
        # Old versions of Surefire write 1,234.5.
        seconds = float(text.replace(",", "" if "." in text else "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None
