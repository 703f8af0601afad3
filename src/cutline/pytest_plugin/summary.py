"""A hunt's findings as the plugin's section of pytest's summary, and as Markdown for a CI job's page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cutline.pytest_plugin.findings import Diagnosis, Status
from cutline.pytest_plugin.options import Options
from cutline.results.display.text import CLOSEST_CALLS, printable, text_table
from cutline.wording import expected_text, listed, percent, share_text

_WIDEST = 300
_ERRORS_SHOWN = 5
# A job's page takes a megabyte at most.
_ROWS_ON_A_PAGE = 50
_HEADINGS = ("test", "runs", "failed", "pass rate", "chance below", "settled")
_SECTIONS: dict[Status, str] = {
    "newly flaky": "Newly flaky",
    "broken": "Broken",
    "repaired": "Repaired",
    "in doubt": "Still in doubt",
    "still flaky": "Still flaky",
    "steady": "Failed at times, but above the line",
}


@dataclass
class Summary:
    """`events` are sentences on how the hunt went."""

    options: Options
    findings: list[Diagnosis]
    events: list[str]

    @property
    def _line(self) -> str:
        return share_text(self.options.threshold)

    def _with(self, *statuses: Status) -> list[Diagnosis]:
        return [finding for finding in self.findings if finding.status in statuses]

    def _opening(self) -> Iterator[str]:
        yield from self.events
        if skipped := self._with("skipped"):
            yield f"Left out as skipped or xfail: {len(skipped):,}."
        if never := self._with("not run"):
            yield f"Never run, so not judged: {len(never):,}."
        if unseen := sum(not finding.test.runs for finding in self._judged()):
            yield f"Not run in this session, so judged on their past alone: {unseen:,}."
        if thin := sum(
            not finding.failures and finding.verdict.side == "below" for finding in self._judged()
        ):
            yield f"Never failed, and pass, but have too few runs to show {self._line}: {thin:,}."

    def _judged(self) -> list[Diagnosis]:
        return [finding for finding in self.findings if finding.status not in ("skipped", "not run")]

    def _verdict(self) -> str:
        judged = self._judged()
        by_rate = [each for each in judged if not each.fixture]
        errors = sum(1 - each.chance_below if each.is_below else each.chance_below for each in by_rate)
        return (
            f"Below {self._line}: {sum(each.is_below for each in judged):,} of {len(judged):,} tests. "
            f"Expected wrong verdicts: {expected_text(errors)}."
        )

    def lines(self) -> Iterator[str]:
        yield from self._opening()
        below = sorted((each for each in self.findings if each.is_below), key=_estimate)
        shaky = [each for each in self.findings if each.test.failed and not each.is_below]
        if shaky:
            shaky.sort(key=lambda each: (not each.hint, -each.chance_below))
            shown = shaky[: max(CLOSEST_CALLS, sum(bool(each.hint) for each in shaky))]
            yield from ("", f"Failed at times, but not below {self._line}: {len(shaky):,}.", _table(shown))
            if others := len(shaky) - len(shown):
                yield f"… and {others:,} further from the line."
            for each in shown:
                yield from (f"  {_name(each)}: {text}" for text in (*_errors(each), each.hint) if text)
        unproved = [each for each in self._with("in doubt") if each.past.flaky and not each.test.failed]
        notes = {
            "Repaired": [(each, each.record) for each in self._with("repaired")],
            "Passing, but not yet cleared": [(each, each.record) for each in unproved],
            "Changed for the worse": [(each, each.record) for each in below if each.got_worse],
            "Started afresh, and still below": [
                (each, each.record) for each in below if each.changed and not each.got_worse
            ],
            "Hints": [(each, each.hint) for each in below if each.hint],
        }
        for title, rows in notes.items():
            if rows:
                yield from ("", f"{title}: {len(rows):,}.")
                yield from (f"  {_name(each)}: {text}" for each, text in rows)
        yield from ("", self._verdict())
        if below:
            yield _table(below, quarantine=self.options.quarantine is not None)

    def markdown(self) -> str:
        lines = [
            "",
            "## Flaky tests",
            "",
            self._verdict(),
            "",
            *(f"- {_text(each)}" for each in self._opening()),
        ]
        for status, title in _SECTIONS.items():
            rows = [each for each in self._with(status) if status != "steady" or each.test.failed]
            if not rows:
                continue
            rows.sort(key=_estimate)
            lines += ["", f"### {title}: {len(rows):,}", ""]
            lines += [_row([*_HEADINGS[:-1], "errors and notes"]), _row(["---", *["---:"] * 4, "---"])]
            for each in rows[:_ROWS_ON_A_PAGE]:
                errors = [f"{times:,} × {_code(error)}" for error, times in each.test.errors[:_ERRORS_SHOWN]]
                notes = [*errors, *_more_errors(each), *map(_text, _notes(each))]
                lines.append(_row([_code(each.test.id), *_numbers(each)[:-1], "<br>".join(notes)]))
            if len(rows) > _ROWS_ON_A_PAGE:
                lines += ["", f"… and {len(rows) - _ROWS_ON_A_PAGE:,} more."]
        return "\n".join(lines) + "\n"

    def disagreements(self) -> list[str]:
        """Why the study's own verdicts, which `cutline status` shows, differ from these."""
        passed = [each for each in self.findings if each.verdict.side == "below" and not each.is_below]
        reasons = {
            f"Guessed below, but passed by pytest, as they have too few runs to show {self._line} "
            "and failed no more often than it allows": [each for each in passed if each.status != "skipped"],
            "Below, but passed by pytest, as they are now skipped or xfail": [
                each for each in passed if each.status == "skipped"
            ],
            "Not below, but failed by pytest on the runs of its last session": [
                each for each in self.findings if each.is_below and each.verdict.side != "below"
            ],
        }
        return [
            f"{reason} ({len(rows):,}): {listed(rows, 3, _name)}." for reason, rows in reasons.items() if rows
        ]


def _name(finding: Diagnosis) -> str:
    return printable(finding.test.id, _WIDEST)


def _estimate(finding: Diagnosis) -> float:
    return finding.verdict.estimate or 0.0


def _numbers(finding: Diagnosis) -> list[str]:
    verdict = finding.verdict
    guesses = [f"{verdict.estimate:.1%}", percent(finding.chance_below)] if verdict.estimate else ["", ""]
    return [f"{verdict.n:,}", f"{finding.failures:,}", *guesses, "yes" if verdict.settled else "no"]


def _table(rows: list[Diagnosis], *, quarantine: bool = False) -> str:
    cells = [[_name(each), *_numbers(each)] for each in rows]
    if not quarantine:
        return text_table(_HEADINGS, cells)
    words = ["in quarantine" if each.listed else each.status for each in rows]
    return text_table((*_HEADINGS, ""), [[*row, word] for row, word in zip(cells, words, strict=True)])


def _errors(finding: Diagnosis) -> list[str]:
    shown = [
        f"{times:,} × {printable(error, _WIDEST)}" for error, times in finding.test.errors[:_ERRORS_SHOWN]
    ]
    return shown + _more_errors(finding)


def _more_errors(finding: Diagnosis) -> list[str]:
    others = len(finding.test.errors) - _ERRORS_SHOWN
    return [f"… and {others:,} other errors"] if others > 0 else []


def _notes(finding: Diagnosis) -> Iterator[str]:
    if finding.changed:
        yield finding.record
    if finding.fixture:
        yield f"Its fixture {finding.fixture.name} fails as it is torn down."
    if finding.hint:
        yield finding.hint
    if finding.listed and finding.status != "repaired":
        yield "In quarantine."


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _code(text: str) -> str:
    """Markdown shows a code span as it is, but a table takes any | for the end of a cell."""
    text = printable(text, _WIDEST).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text or not text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~@$]", r"\\\g<0>", text)
