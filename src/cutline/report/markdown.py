"""A study's report in Markdown, short enough for a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from cutline.report import breakdowns, charts, summary
from cutline.report.facts import Facts
from cutline.report.since import since_earlier
from cutline.report.table import ItemTable
from cutline.report.text import plain_warning
from cutline.results.display.text import printable
from cutline.wording import counted

_MOST_ROWS, _LONGEST_ID = 25, 200
# Besides Markdown's own, GitHub acts on @name, #12 and :emoji:, and draws $mathematics$.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|~&$]|(?<=[@#])(?=\w)|(?<=:)(?=\w+:|//)")


def report_markdown(facts: Facts) -> str:
    since, failures = since_earlier(facts), facts.failures
    table, blocks = ItemTable(facts, since), [f"### {_escaped(summary.headline(facts))}"]
    if failures.are_serious:
        reasons = [f"- {reason.count:,} × {_code(reason.text)}" for reason in failures.reasons if reason.text]
        blocks += [f"{failures.count:,} of {failures.total:,} failed. {failures.remedy}", "\n".join(reasons)]
    if since and since.change and facts.old:
        title = f"{since.change.title} since {printable(facts.old.title)}."
        blocks.insert(
            0 if since.change.is_worse else len(blocks), f"**{_escaped(title)}** {since.change.detail}"
        )
    blocks.append(_escaped(" ".join(summary.sureness(facts))))
    blocks += [f"> {_escaped(plain_warning(warning))}" for warning in facts.result.warnings]
    figures = summary.figures(facts)
    blocks.append(
        "\n".join(f"- {_escaped(each.label)}: **{each.value}** ({each.remark})" for each in figures)
    )
    columns = [name for name in table.headings if name not in ("status", "failed", "ticket_cost", "old_side")]
    for heading, positions, count in _lists(
        facts, since.listed if since and since.chances else [], since and since.listable
    ):
        rows = [
            [_code(cells["id"]), *(_escaped(cells[name]) for name in columns)]
            for cells in map(table.cells, positions)
        ]
        blocks += [
            f"**{_escaped(heading)}**",
            _table(["Item", *map(table.headings.__getitem__, columns)], rows),
        ]
        if count > len(rows):
            blocks.append(f"These are the first {len(rows)} of {counted(count, 'item')}.")
    for each in breakdowns.breakdowns(facts):
        rows = [[_code(row.name), row.estimate, row.interval] for row in each.rows]
        blocks += [f"**{_escaped(each.title)}**", _table(each.headings, rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _lists(facts: Facts, worse: list[int], listable: int | None) -> list[tuple[str, Sequence[int], int]]:
    """Each list's heading, its first positions, and its full length."""
    if worse:
        return [("Likeliest to have got worse", worse, listable or 0)]
    if not facts.has_verdicts:
        return []
    if few := charts.the_few(facts):
        return [(few.heading, few.positions[:_MOST_ROWS].tolist(), len(few.positions))]
    lowest = np.argsort(facts.verdicts.columns["estimate"], kind="stable")[: facts.verdicts.judged]
    return [] if facts.comparison else [("The lowest items", lowest[:_MOST_ROWS].tolist(), len(lowest))]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [list(map(_escaped, headings)), [":--", *["--:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escaped(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\{found[0]}" if found[0] else "&#8203;", " ".join(text.split()))


def _code(text: str) -> str:
    """A code span, in which nothing is active. Only a table's bars must still be escaped."""
    text = printable(text, _LONGEST_ID).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text or ' '}`"
