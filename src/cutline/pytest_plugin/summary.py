"""A hunt's findings as the plugin's section of pytest's summary, and as Markdown for a CI job's page."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from cutline.pytest_plugin.findings import FAILING, Diagnosis, Status, runs_to_be_steady
from cutline.pytest_plugin.options import Options
from cutline.wording import expected_text, listed, percent, printable, share_text, text_table

_WIDEST = 2000
_ERRORS_SHOWN = 5
# A job's page takes a megabyte at most.
_ROWS_ON_A_PAGE, _ROWS_IN_A_TERMINAL = 50, 10
_HEADINGS = ("test", "runs", "failed", "pass rate", "chance below", "settled", "verdict")
_SECTIONS: dict[Status, str] = {
    "newly flaky": "Newly flaky",
    "broken": "Broken",
    "order-dependent": "Dependent on order",
    "unconfirmed": "Suspect, but not yet confirmed",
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
        """The lowest estimate first."""
        rows = [each for each in self.findings if each.status in statuses]
        return sorted(rows, key=lambda each: each.verdict.estimate or 0.0)

    def _opening(self) -> Iterator[str]:
        yield from self.events
        if skipped := self._with("skipped"):
            yield f"Left out as skipped or xfail: {len(skipped):,}."
        if thin := self._with("too few runs"):
            enough = runs_to_be_steady(self.options.threshold)
            yield f"Passed, but too few runs to judge (under {enough:,}): {len(thin):,}."

    def _not_run(self) -> tuple[str, list[Diagnosis]]:
        rows = [each for each in self.findings if not (each.test.runs or each.test.skipped)]
        return f"Not run in this hunt: {len(rows):,}", rows

    def _sections(self, statuses: Iterable[Status]) -> Iterator[tuple[str, list[Diagnosis]]]:
        for status in statuses:
            if rows := [each for each in self._with(status) if status != "steady" or each.test.failed]:
                yield f"{_SECTIONS[status]}: {len(rows):,}", rows

    def _verdict(self) -> str:
        judged = self._with(*_SECTIONS)
        by_rate = [each for each in judged if each.status not in ("broken", "order-dependent")]
        errors = sum(
            1 - each.verdict.chance_below if each.is_failing else each.verdict.chance_below
            for each in by_rate
        )
        return (
            f"Below {self._line}: {sum(each.is_failing for each in judged):,} of {len(judged):,} tests. "
            f"Expected wrong verdicts: {expected_text(errors)}."
        )

    def lines(self) -> Iterator[str]:
        """The tests below the line come last, where a terminal shows them."""
        title, rows = self._not_run()
        if rows:
            yield from (f"{title}.", *(f"  {_name(each)}" for each in rows), "")
        yield from self._opening()
        for title, rows in self._sections(status for status in _SECTIONS if status not in FAILING):
            yield from ("", f"{title}.", *_table(rows[:_ROWS_IN_A_TERMINAL]))
            yield from _rest(len(rows) - _ROWS_IN_A_TERMINAL, "more")
        yield from ("", self._verdict(), *_table(self._with(*FAILING)))

    def markdown(self) -> str:
        lines = ["", "## Flaky tests", "", self._verdict(), ""]
        lines += [f"- {_text(each)}" for each in self._opening()]
        for title, rows in self._sections(_SECTIONS):
            lines += ["", f"### {title}", ""]
            lines += [_row([*_HEADINGS[:5], "errors and notes"]), _row(["---", *["---:"] * 4, "---"])]
            for each in rows[:_ROWS_ON_A_PAGE]:
                notes = "<br>".join(_notes(each, _code, _text))
                lines.append(_row([_code(each.test.id), *_numbers(each)[:4], notes]))
            lines += ["", *_rest(len(rows) - _ROWS_ON_A_PAGE, "more")]
        title, rows = self._not_run()
        if rows:
            lines += [
                "",
                f"### {title}",
                "",
                *(f"- {_code(each.test.id)}" for each in rows[:_ROWS_ON_A_PAGE]),
            ]
            lines += ["", *_rest(len(rows) - _ROWS_ON_A_PAGE, "more")]
        return "\n".join(lines) + "\n"

    def disagreements(self) -> list[str]:
        """Why the study's own verdicts, which `cutline status` shows, differ from these."""
        passed = [each for each in self.findings if each.verdict.is_below and not each.is_failing]
        reasons = {
            f"Guessed below, but passed by pytest, as they have too few runs to show {self._line} "
            "and failed no more often than it allows": [each for each in passed if each.status != "skipped"],
            "Below, but passed by pytest, as they are now skipped or xfail": [
                each for each in passed if each.status == "skipped"
            ],
            "Not below, but failed by pytest on the runs of its last session": [
                each for each in self.findings if each.is_failing and not each.verdict.is_below
            ],
        }
        return [
            f"{reason} ({len(rows):,}): {listed(rows, 3, _name)}." for reason, rows in reasons.items() if rows
        ]


def _shown(text: str) -> str:
    return printable(text, _WIDEST)


def _name(finding: Diagnosis) -> str:
    return _shown(finding.test.id)


def _numbers(finding: Diagnosis) -> list[str]:
    verdict = finding.verdict
    guesses = (
        [f"{verdict.estimate:.1%}", percent(finding.verdict.chance_below)] if verdict.estimate else ["", ""]
    )
    return [f"{verdict.runs:,}", f"{finding.verdict.failed:,}", *guesses, "yes" if verdict.settled else "no"]


def _table(rows: list[Diagnosis]) -> Iterator[str]:
    """For a terminal, with each test's errors and notes under the table."""
    if rows:
        yield text_table(_HEADINGS, [[_name(each), *_numbers(each), each.status] for each in rows])
    for each in rows:
        yield from (f"  {_name(each)}: {note}" for note in _notes(each, _shown, str))


def _notes(finding: Diagnosis, code: Callable[[str], str], text: Callable[[str], str]) -> Iterator[str]:
    """`code` formats an error, and `text` a sentence."""
    errors = finding.test.errors
    yield from (f"{times:,} × {code(error)}" for error, times in errors[:_ERRORS_SHOWN])
    yield from _rest(len(errors) - _ERRORS_SHOWN, "other errors")
    if finding.changed:
        yield f"{'Changed for the worse' if finding.got_worse else 'Started afresh'}. {finding.record}"
    if finding.fixture:
        yield text(f"Its fixture {finding.fixture.name} fails as it is torn down.")
    if finding.explanation:
        yield text(printable(finding.explanation, _WIDEST))
    if finding.command:
        yield f"To see it fail: {code(finding.command)}"
    if finding.listed and finding.status != "repaired":
        yield "In quarantine."


def _rest(count: int, what: str) -> list[str]:
    return [f"… and {count:,} {what}."] if count > 0 else []


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _code(text: str) -> str:
    """Markdown shows a code span as it is, but a table takes any | for the end of a cell."""
    text = _shown(text).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text or not text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~@$]", r"\\\g<0>", text)
