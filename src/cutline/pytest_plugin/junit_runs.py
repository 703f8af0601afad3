"""Earlier results from JUnit files, as the first evidence on tests."""

from __future__ import annotations

import glob
import hashlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from cutline.errors import CutlineError, brief
from cutline.wording import counted

_OF_A_HUNT = b'<property name="cutline_runs"'

# The dotted parts that a report's class names have before those of the ids, and the parts that they lack.
_Shift: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass
class JUnitRuns:
    """`runs` has, under each file's digest, a test's id and whether it passed."""

    runs: dict[str, list[tuple[str, bool]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    of_hunts: int = 0

    def describe(self, new: list[str]) -> list[str]:
        """For the summary, once the files with the digests `new` have been imported."""
        left_out = {
            "files that were read before": len(self.runs) - len(new),
            "files that a hunt wrote": self.of_hunts,
            f"cases of no known test, such as {brief(min(self.unmatched, default=''))}": len(self.unmatched),
        }
        runs = sum(len(self.runs[digest]) for digest in new)
        return [
            f"Runs taken from JUnit files: {runs:,}, in {counted(len(new), 'new file')}.",
            *(f"Left out {what}: {count:,}." for what, count in left_out.items() if count),
        ]


def read_junit_runs(paths: list[Path], ids: Collection[str]) -> JUnitRuns:
    if not paths:
        return JUnitRuns()
    from cutline.files.formats.junit import read_cases

    junit, names, seconds = JUnitRuns(), Names(ids), defaultdict[str, list[float]](list)
    for file in _files(paths):
        cases, data = [case for case in read_cases(file) if case.outcome != "skipped"], file.read_bytes()
        # A hunt's cases are verdicts, and not runs.
        if _OF_A_HUNT in data:
            junit.of_hunts += 1
            continue
        runs = junit.runs[hashlib.sha256(data).hexdigest()[:16]] = []
        matches = names.match([f"{case.classname}::{case.name}" for case in cases])
        for case, id_ in zip(cases, matches, strict=True):
            if id_ is None:
                junit.unmatched.append(case.id)
                continue
            runs.append((id_, case.outcome == "passed"))
            seconds[id_] += [] if case.seconds is None else [case.seconds]
    if junit.unmatched and not seconds:
        raise CutlineError(
            f"No case in the files of --cutline-junit is one of these tests. They have names such as "
            f"{brief(junit.unmatched[0])}, and the tests have ids such as {brief(next(iter(ids)))}."
        )
    junit.runs = {digest: runs for digest, runs in junit.runs.items() if runs}
    junit.seconds = {id_: statistics.median(each) for id_, each in seconds.items() if each}
    return junit


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        # Path.glob takes no absolute pattern.
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [
            file for each in matches for file in (sorted(each.rglob("*.xml")) if each.is_dir() else [each])
        ]
        if not files:
            raise CutlineError(f"--cutline-junit: there is no XML file at {path}. Check the path.")
        yield from files


class Names:
    """Finds tests by the ids that a JUnit report gives them."""

    def __init__(self, ids: Collection[str]) -> None:
        from cutline.files.formats.junit import case_id

        self._by_name: defaultdict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for id_ in ids:
            classname, _, name = case_id(id_).partition("::")
            self._by_name[name].append((tuple(classname.split(".")), id_))

    def match(self, cases: list[str]) -> list[str | None]:
        """One report has one --junit-prefix and one root folder, so all its names are shifted alike."""
        found = [dict(self._candidates(case)) for case in cases]
        votes = Counter(shift for candidates in found for shift in candidates)
        most = max(votes.values(), default=0)
        best = [shift for shift, count in votes.items() if count == most]
        exact: _Shift = ((), ())
        shift = exact if exact in votes or len(best) != 1 else best[0]
        return [candidates.get(shift) for candidates in found]

    def _candidates(self, case: str) -> Iterator[tuple[_Shift, str]]:
        classname, _, name = case.partition("::")
        given = tuple(classname.split("."))
        # Some versions of pytest-xdist add a test's group to its name.
        for own, id_ in self._by_name[name] or self._by_name[name.rpartition("@")[0]]:
            shared = min(len(given), len(own))
            if given[-shared:] == own[-shared:]:
                yield (given[:-shared], own[:-shared]), id_
