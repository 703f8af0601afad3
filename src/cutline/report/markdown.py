"""A study's report in Markdown, short enough for a comment on a pull request."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cutline.report import charts, summary
from cutline.report.breakdowns import breakdowns
from cutline.report.facts import Facts
from cutline.report.since import Since, since_earlier
from cutline.report.table import ItemTable
from cutline.report.text import plain_warning
from cutline.results.display.markdown import code, escaped, table_lines
from cutline.wording import printable

_MOST_ROWS = 25
_LEFT_OUT = ("failed", "ticket_cost", "old_side")


def report_markdown(facts: Facts) -> str:
    since, failures = since_earlier(facts), facts.failures
    blocks = [f"### {escaped(summary.headline(facts))}"]
    if failures.are_serious:
        blocks.append(f"{failures.count:,} of {failures.total:,} failed. {failures.remedy}")
        blocks.append(
            "\n".join(f"- {each.count:,} × {code(each.text)}" for each in failures.reasons if each.text)
        )
    if since and since.change and facts.old:
        change = (
            f"**{since.change.title} since {escaped(printable(facts.old.title))}.** {since.change.detail}"
        )
        blocks.insert(0 if since.change.is_worse and not failures.are_serious else len(blocks), change)
    blocks.append(escaped(" ".join(summary.sureness(facts))))
    blocks += [
        f"> {escaped(plain_warning(warning))}" for warning in (*facts.result.warnings, *facts.result.checks)
    ]
    figures = summary.figures(facts)
    blocks.append("\n".join(f"- {escaped(each.label)}: **{each.value}** ({each.remark})" for each in figures))
    blocks += _items(facts, since) if facts.has_verdicts and not facts.is_about_mean else []
    for each in breakdowns(facts):
        rows = [[code(row.name), escaped(row.estimate), row.interval] for row in each.rows]
        blocks += [
            f"**{escaped(each.title)}**",
            escaped(each.caption),
            "".join(table_lines(each.headings, rows)),
        ]
    return "\n\n".join(block.rstrip() for block in blocks if block) + "\n"


def _items(facts: Facts, since: Since | None) -> list[str]:
    """Those that got worse, or else the few that are the answer, or else the lowest."""
    positions: Sequence[int]
    if since and since.chances and since.listed:
        heading, positions, count = "Likeliest to have got worse", since.listed, since.listable
    elif few := charts.the_few(facts):
        heading, positions, count = few.heading, few.positions[:_MOST_ROWS].tolist(), len(few.positions)
    elif facts.comparison:
        return []
    else:
        heading, count = "The lowest items", facts.verdicts.judged
        positions = np.argsort(facts.verdicts.columns["estimate"])[: min(count, _MOST_ROWS)].tolist()
    table = ItemTable(facts, since)
    names = [name for name in table.headings if name not in _LEFT_OUT]
    rows = [
        [code(cells["id"]), *(escaped(cells[name]) for name in names)]
        for cells in map(table.cells, positions)
    ]
    return [
        f"**{escaped(heading)}**" + (f": the first {len(rows)} of {count:,}" if count > len(rows) else ""),
        "".join(table_lines(["Item", *map(table.headings.__getitem__, names)], rows)),
    ]
