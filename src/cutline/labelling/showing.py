"""One item's verdict, and the tickets behind it."""

from __future__ import annotations

import math
from typing import Any

from cutline.labelling.items import named
from cutline.results.display.text import line_text, verdict_cells
from cutline.results.result import Result, verdicts_of
from cutline.results.verdicts import Verdict
from cutline.storage.tickets import LONGEST_NOTE, Record
from cutline.study import Driver, Study, reads
from cutline.wording import amount_text, counted, percent, printable

# Tickets that were given back brought nothing, and are left out.
_ORDER = ("failed", "told", "open", "retracted", "forgotten")


@reads
def item_report(study: Study, typed: str) -> tuple[Result, Verdict, list[dict[str, Any]]]:
    """The tickets are rows of the history: failed measurements, then the worst values first."""
    driver, (item,) = Driver(study), named(study, [typed])
    records = driver.records_of(driver.items.positions[item])
    sign = -1 if driver.settings.lower_is_better else 1
    shown = sorted((each for each in records if each.state in _ORDER), key=lambda each: _place(each, sign))
    result = study.result()
    return result, result[item], list(map(driver.history_row, shown))


def _place(record: Record, sign: int) -> tuple[int, float]:
    return _ORDER.index(record.state), -math.inf if record.value is None else sign * record.value


def item_text(result: Result, verdict: Verdict, tickets: list[dict[str, Any]]) -> str:
    verdicts = verdicts_of(result)
    item, line = printable(verdict.item, LONGEST_NOTE), line_text(verdicts)
    lines = []
    if verdict.side is not None:
        sure = "settled" if verdict.settled else "not settled"
        side = verdicts.side_text(verdict.side)
        lines.append(f"{item}: {side} ({line}), {percent(verdict.p_correct or 0.0)} sure, {sure}.")
    if (comparison := verdicts.comparison) and verdict.systems and verdict.n:
        for name, own in verdict.systems.items():
            estimate = (
                "" if own.estimate is None else f", with the estimate {comparison.value_text(own.estimate)}"
            )
            lines.append(f"{name}: {counted(own.n, 'value')}{estimate}.")
        if verdict.estimate is not None:
            change = comparison.change_text(verdict.estimate, comparison.resolution)
            lines.append(
                f"Change: {change}. Interval: {comparison.interval_text(verdict.low, verdict.high)}."
            )
    elif verdict.n:
        n, estimate, interval = verdict_cells(verdict)[3:6]
        lines.append(
            f"Values: {n}, with mean {verdict.mean:.6g}. Estimate: {estimate}. Interval: {interval}."
        )
    else:
        lines.append(f"{item} has no value yet.")
    if verdict.item in result.set_aside:
        lines.append("It was set aside, because its measurements keep failing.")
    if tickets:
        lines.append("")
    for row in tickets:
        lines.append(_heading(row))
        note = (row["note"] or "").expandtabs(4)
        lines += [f"    {printable(line, 10 * LONGEST_NOTE)}" for line in note.splitlines()]
    return "\n".join(lines)


def _heading(row: dict[str, Any]) -> str:
    value, state = row["value"], row["state"]
    values = " ".join(
        f"{each:.12g}" for each in (value if isinstance(value, list) else [value]) if each is not None
    )
    what = values if state == "told" else f"{state} ({values})" if values else state
    about = [f"ticket {row['ticket']}", f"repeat {row['repeat']}", row["time"]]
    if row.get("system") is not None:
        what = f"{row['system']}: {what}"
    if row.get("cost") is not None:
        about.append(f"cost {amount_text(row['cost'])}")
    if row.get("rater") is not None:
        about.append(f"by {printable(row['rater'])}")
    return f"{what}  [{', '.join(about)}]"
