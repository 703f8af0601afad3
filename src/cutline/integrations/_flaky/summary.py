"""The plugin's section of pytest's summary."""

from __future__ import annotations

from dataclasses import dataclass, field

from cutline.display.text import CLOSEST_CALLS, amount, printable, text_table
from cutline.integrations._flaky.options import Options
from cutline.integrations._flaky.tally import Tally
from cutline.verdicts import Verdict

_WIDEST_ID = 300


@dataclass
class Findings:
    """`shaky` tests failed in this session, but are not below the line."""

    options: Options
    spent: int
    below: list[tuple[Tally, Verdict]] = field(default_factory=list)
    shaky: list[tuple[Tally, Verdict]] = field(default_factory=list)
    judged: int = 0
    skipped: int = 0
    never_run: int = 0
    expected_errors: float = 0.0

    def add(self, test: Tally, verdict: Verdict, is_below: bool) -> None:
        if test.skipped and not test.runs:
            self.skipped += 1
        elif not verdict.n:
            self.never_run += 1
        else:
            self.judged += 1
            self.expected_errors += 1 - _chance_below(verdict) if is_below else _chance_below(verdict)
            if is_below or test.failed:
                (self.below if is_below else self.shaky).append((test, verdict))

    def lines(self) -> list[str]:
        line = f"{100 * self.options.threshold:.10g}%"
        lines = [f"Made {self.spent:,} of {self.options.budget:,} runs."]
        if self.skipped:
            lines.append(f"Left out as skipped or xfail: {self.skipped:,}.")
        if self.never_run:
            lines.append(f"Never run, so not judged: {self.never_run:,}.")
        if self.shaky:
            closest = sorted(self.shaky, key=lambda row: -_chance_below(row[1]))[:CLOSEST_CALLS]
            lines += ["", f"Failed at times, but not below {line}: {len(self.shaky):,}.", _table(closest)]
            if others := len(self.shaky) - len(closest):
                lines.append(f"… and {others:,} further from the line.")
        lines += [
            "",
            f"Below {line}: {len(self.below):,} of {self.judged:,} tests. "
            f"Expected wrong verdicts: {amount(self.expected_errors)}.",
        ]
        if self.below:
            lines.append(_table(sorted(self.below, key=lambda row: row[1].estimate or 0.0)))
        return lines


def record_of(test: Tally, verdict: Verdict) -> str:
    earlier = f" ({test.passed:,} of {test.runs:,} in this session)" if verdict.n != test.runs else ""
    return f"Passed {_passes(verdict):,} of {verdict.n:,} runs{earlier}."


def _passes(verdict: Verdict) -> int:
    return round((verdict.mean or 0.0) * verdict.n)


def _chance_below(verdict: Verdict) -> float:
    chance = verdict.p_correct or 0.0
    return chance if verdict.side == "below" else 1 - chance


def _table(rows: list[tuple[Tally, Verdict]]) -> str:
    def cells(test: Tally, verdict: Verdict) -> list[str]:
        chance = _chance_below(verdict)
        return [
            printable(test.id, _WIDEST_ID),
            f"{verdict.n:,}",
            f"{verdict.n - _passes(verdict):,}",
            f"{verdict.estimate:.1%}",
            ">99%" if chance >= 0.995 else "<1%" if chance < 0.005 else f"{chance:.0%}",
            "yes" if verdict.settled else "no",
        ]

    return text_table(
        ("test", "runs", "failed", "pass rate", "chance below", "settled"), [cells(*row) for row in rows]
    )
