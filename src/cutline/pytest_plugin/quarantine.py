"""The quarantine file, and the ordinary run in which its tests can't fail the build."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer
import pytest

from cutline.output import whole_file
from cutline.pytest_plugin.failures import error_line
from cutline.pytest_plugin.fixtures import FixtureWatch, SharedFixture
from cutline.pytest_plugin.names import id_of, names_for, normalised

_COMMENT = re.compile(r"\s+#")
_KEEP = re.compile(r"\s#\s*keep\b", re.IGNORECASE)


@dataclass
class _Line:
    """A line that names tests, with the comments that stand above it."""

    text: str
    above: list[str] = field(default_factory=list)

    @property
    def readings(self) -> dict[str, str]:
        """Each name that it may hold, with the comment after it. A parameter may have a # of its own."""
        ends = [*(match.start() for match in _COMMENT.finditer(self.text)), len(self.text)]
        return {normalised(self.text[:end]): self.text[end:] for end in ends}

    @property
    def names(self) -> set[str]:
        return set(self.readings)


class Quarantine:
    """A line for each test, class, file or folder. A file that doesn't exist is an empty list."""

    def __init__(self, path: Path) -> None:
        self.path, self.exists = path, path.exists()
        try:
            data = path.read_bytes() if self.exists else b""
        except OSError as error:
            raise pytest.UsageError(f"Can't read the quarantine file {path}: {error.strerror}.") from None
        match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16"], threshold=10).best()
        if match is None or "\0" in (text := str(match)):
            raise pytest.UsageError(f"The quarantine file {path} is not UTF-8 text. Save it as that.")
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._header: list[str] = []
        self._lines: list[_Line] = []
        self._footer: list[str] = []
        for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
            if line.startswith(("<<<<<<<", ">>>>>>>")):
                raise pytest.UsageError(f"{path} has a merge conflict at line {number}. Resolve it.")
            if line.startswith("#"):
                (self._footer if self._lines else self._header).append(line)
            elif line:
                self._lines.append(_Line(line, self._footer))
                self._footer = []
        self._index()
        self._saved = self._text() if self.exists else None

    def _index(self) -> None:
        self.names = {name for line in self._lines for name in line.names}
        self._pinned = {name for line in self._lines if _KEEP.search(line.text) for name in line.names}

    def __contains__(self, id_: str) -> bool:
        return not self.names.isdisjoint(names_for(id_))

    def may_clear(self, id_: str) -> bool:
        """Whether a line names this one test, and doesn't say `# keep`."""
        return id_ in self.names and id_ not in self._pinned

    def unmatched(self, ids: Collection[str]) -> list[str]:
        """The lines that name none of these tests."""
        known = {name for id_ in ids for name in names_for(id_)}
        return [line.text for line in self._lines if known.isdisjoint(line.names)]

    def remove(self, is_unwanted: Callable[[set[str]], object]) -> list[str]:
        """Remove the lines whose names are unwanted, unless they say `# keep`, and return them."""
        gone = [line.text for line in self._lines if not _KEEP.search(line.text) and is_unwanted(line.names)]
        self._lines = [line for line in self._lines if line.text not in gone]
        return gone

    def rename(self, renames: dict[str, str], ids: list[str], is_gone: Callable[[str], bool]) -> None:
        """Point each line whose tests have moved at their new place, among `ids`. It keeps its comment."""
        for line in list(self._lines) if renames else ():
            for name, comment in line.readings.items():
                if (moved := [new for old, new in renames.items() if name in names_for(old)]) and is_gone(
                    name
                ):
                    first, *others = _names_of(moved, like=name, among=ids)
                    line.text = first + comment
                    self._lines += [_Line(other + comment) for other in others]
                    break
        self._index()

    def save(self, add: Collection[str]) -> None:
        """Add these tests, and write the list in order if it has changed."""
        lines: dict[str, _Line] = {}
        for line in sorted([*self._lines, *map(_Line, add)], key=lambda line: line.text):
            lines.setdefault(line.text, _Line(line.text)).above += line.above
        self._lines = list(lines.values())
        if (text := self._text()) != self._saved:
            with whole_file(self.path) as draft:
                draft.write_bytes(text.encode())

    def _text(self) -> str:
        body = [text for line in self._lines for text in (*line.above, line.text)]
        return "".join(line + self._newline for line in (*self._header, *body, *self._footer))


def _names_of(tests: list[str], *, like: str, among: list[str]) -> list[str]:
    """One name of the same kind as `like`, such as a class, if it names just these tests. Else their ids."""
    for name in reversed(list(names_for(tests[0]))):
        is_alike = all(name.count(mark) == like.count(mark) for mark in ("::", "[", ".py"))
        if is_alike and {id_ for id_ in among if id_.startswith(name) and name in names_for(id_)} == set(
            tests
        ):
            return [name]
    return tests


def excuse(report: pytest.TestReport) -> None:
    """Make a failure an expected one, which every reporter shows and none holds against the build."""
    report.outcome, report.wasxfail = "skipped", f"in quarantine: {error_line(report)}"


class OrdinaryRun:
    """The plugin for a run that repeats nothing."""

    def __init__(self, config: pytest.Config, path: Path) -> None:
        self._quarantine = Quarantine(path)
        self._fixtures = FixtureWatch(repeating=False)
        self._used_by_others: set[SharedFixture] = set()
        config.pluginmanager.register(self._fixtures, "cutline-fixtures")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        uses = self._fixtures.take() if report.when == "teardown" else {}
        if not (report.failed or uses):
            return report
        if id_of(item) not in self._quarantine:
            self._used_by_others.update(fixture for fixture, use in uses.items() if use.runs)
        elif report.failed and not any(uses[each].error for each in self._used_by_others & uses.keys()):
            excuse(report)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        if report.failed and crashitem in self._quarantine:
            excuse(report)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._quarantine.exists:
            path = self._quarantine.path
            terminalreporter.write_line(f"cutline: {path} doesn't exist, so no test is in quarantine.")
