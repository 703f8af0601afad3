"""Results as plain text, for a terminal or a log, and as the small table that a notebook shows."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cutline.model.estimates import Estimate
from cutline.question import Question
from cutline.results.systems import Comparison
from cutline.results.verdicts import Spending, Verdict, Verdicts
from cutline.scales.positive import Positive
from cutline.wording import (
    WIDEST_ID,
    amount_text,
    expected_text,
    listed,
    number_text,
    percent,
    printable,
    text_table,
)

CLOSEST_CALLS = 10
_FEATURES_NAMED, _LEAST_HELP = 6, 0.01
_HEADINGS = ("item", "side", "p_correct", "p_above", "n", "estimate", "interval", "settled")
_WIDEST_ID_IN_TABLE = 34
_ACROSS = "* The estimate is an average of what is possible, so in a close call it can be on the other side."


def threshold_text(threshold: float | tuple[float, ...]) -> str:
    edges = threshold if isinstance(threshold, tuple) else (threshold,)
    return "..".join(f"{edge:.12g}" for edge in edges)


def line_text(result: Verdicts) -> str:
    return result.goal.text(result.question)


def count_range(count: Estimate) -> str:
    return f"{count.low:,}" if count.low == count.high else f"{count.low:,} to {count.high:,}"


def spent_text(result: Verdicts) -> str:
    spending = result.spending
    spent = f"Spent {amount_text(spending.spent)} of {amount_text(spending.budget)}"
    if spending.has_costs:
        over = f", {amount_text(spending.overspent)} too much" if spending.overspent else ""
        return f"{spent} in costs{over}, with {result.columns['n'].sum():,} values in hand"
    if spending.samples > 1:
        return f"{spent} tickets, with {result.columns['n'].sum():,} values in hand"
    return f"{spent} measurements"


def summary_lines(result: Verdicts) -> list[str]:
    spending, sides = result.spending, list(reversed(result.question.sides))
    # Between two systems, the bad news comes first.
    if (comparison := result.comparison) and not comparison.lower_is_better:
        sides.reverse()
    counts = [f"{result.on(side).sum():,} {result.side_text(side)}" for side in sides]
    if unmeasured := len(result) - result.judged:
        counts.append(f"{unmeasured:,} unmeasured")
    predicted = result.columns["predicted"].sum()
    unanswered = ((spending.failed.sum(), "failed"), (spending.out.sum(), "out"))
    extras = [f"{count:,} {what}" for count, what in unanswered if count]
    rough = " (rough: one value an item can't tell)" if result.lacks_repeats else ""
    direction = f"; {'lower' if comparison.lower_is_better else 'higher'} is better" if comparison else ""
    return [
        *([comparison.headline(result.whole().mean)] if comparison else []),
        *result.goal.remarks(result.judgement),
        f"{', '.join(counts)} ({line_text(result)}{direction})."
        + (f" Predicted, not measured: {predicted:,}." if predicted else ""),
        f"Expected wrong verdicts: {expected_text(result.expected_errors)}{rough}. "
        f"Settled: {result.columns['settled'].sum():,} of {len(result):,}.",
        spent_text(result) + (f" ({', '.join(extras)})." if extras else "."),
        *whole_lines(result),
        *helped_lines(result),
        *result.checks(),
    ]


def set_aside_warning(spending: Spending) -> list[str]:
    if not (items := spending.set_aside):
        return []
    return [f"Set aside after failing again and again ({len(items):,}): {listed(items, 5)}."]


def overspent_warning(overspent: float, has_costs: bool) -> list[str]:
    if overspent <= 0:
        return []
    cause = "cost more than was expected, or " if has_costs else ""
    amount = amount_text(overspent)
    return [f"The budget is overspent by {amount}, through results that {cause}came late or unasked."]


def helped_lines(result: Verdicts) -> list[str]:
    """How much each feature and earlier study helped."""
    if not (result.helped and result.judged):
        return []
    named = [(printable(name), share) for name, share in result.helped.items()]
    useful = [(name, share) for name, share in named[:_FEATURES_NAMED] if share >= _LEAST_HELP]
    total, rest = sum(result.helped.values()), named[len(useful) :]
    others = (
        ", ".join(name for name, _ in rest) if len(rest) <= _FEATURES_NAMED else f"{len(rest):,} features"
    )
    if total < _LEAST_HELP:
        return [f"No help so far from {others}."]
    parts = [f"{name} {share:.0%}" for name, share in useful]
    if (left := sum(share for _, share in rest)) >= 2 * _LEAST_HELP:
        parts.append(f"{others} {left:.0%} together")
    useless = f" Little or no help from {others}." if rest and left < 2 * _LEAST_HELP else ""
    detail = f": {', '.join(parts)}" if parts else ""
    return [f"What was known beforehand explains {percent(total)} of how the items differ{detail}.{useless}"]


def whole_lines(result: Verdicts) -> list[str]:
    """The overall mean, and how many items are truly on the side that is sought."""
    mean, counts, _ = result.whole()
    if mean.estimate is None:
        return []
    estimate, low, high = estimate_numbers(mean)
    interval = "unbounded" if math.isinf(mean.high) else f"{low} to {high}"
    name = "Geometric mean of the medians" if isinstance(result.question.scale, Positive) else "Overall mean"
    # Between two systems, the overall change has already led the summary.
    overall = "" if result.comparison else f"{name}: {estimate} ({interval}). "
    if result.question.is_learned:
        line = estimate_numbers(replace(mean, estimate=result.question.edges[0]))[0]
        return [f"{overall}The line falls near {line}."]
    sides, comparison = result.question.sides, result.comparison
    side = next((each for each in sides if comparison and comparison.word(each) == "worse"), sides[1])
    return [f"{overall}Truly {result.side_text(side)}: likely {count_range(counts[sides.index(side)])}."]


def estimate_numbers(verdict: Verdict | Estimate) -> list[str]:
    """The estimate and the ends of the interval, to two digits of the interval's width."""
    numbers = verdict.estimate or 0.0, verdict.low, verdict.high
    width = verdict.high - verdict.low
    if not 0 < width < math.inf:
        return [f"{number:z.6g}" for number in numbers]
    if isinstance(verdict, Verdict) and verdict.predicted:
        # Its interval is the whole scale, by which a close call would look the same as the line.
        width /= 10
    places, size = 1 - math.floor(math.log10(width)), max(map(abs, numbers))
    return [number_text(number, places, size) for number in numbers]


def verdict_cells(verdict: Verdict, widest: int = WIDEST_ID) -> tuple[str, ...]:
    """A judged item's id, side, p_correct, n, estimate, interval and whether it is settled."""
    estimate, low, high = estimate_numbers(verdict)
    return (
        printable(verdict.item, widest),
        str(verdict.side),
        percent(verdict.p_correct or 0.0),
        "predicted" if verdict.predicted else f"{verdict.n:,}",
        estimate,
        "unbounded" if math.isinf(verdict.high) else f"{low} to {high}",
        "yes" if verdict.settled else "no",
    )


def _rows(question: Question, verdicts: list[Verdict]) -> tuple[list[tuple[str, ...]], list[str]]:
    """The cells under `_HEADINGS`, and a footnote if any row needs one."""
    rows, marked = [], False
    for verdict in verdicts:
        item, side, p_correct, n, estimate, *rest = verdict_cells(verdict, _WIDEST_ID_IN_TABLE)
        if question.sides[question.side_of(np.array(verdict.estimate))] != side:
            estimate, marked = "*" + estimate, True
        rows.append((item, side, p_correct, percent(verdict.p_above or 0.0), n, estimate, *rest))
    return rows, [_ACROSS] * marked


def _rows_by_system(
    result: Verdicts, comparison: Comparison, verdicts: list[Verdict]
) -> list[tuple[str, ...]]:
    return [
        (
            printable(verdict.item, _WIDEST_ID_IN_TABLE),
            result.side_text(verdict.side or result.sought),
            percent(verdict.p_correct or 0.0),
            *(
                "-" if system.estimate is None else f"{comparison.value_text(system.estimate)} ({system.n:,})"
                for system in (verdict.systems or {}).values()
            ),
            comparison.change_text(verdict.estimate or 0.0, comparison.resolution),
            comparison.interval_text(verdict.low, verdict.high),
            "yes" if verdict.settled else "no",
        )
        for verdict in verdicts
    ]


class _Table(NamedTuple):
    """The first few of `total` items. `rest` describes the others."""

    title: str
    headings: Sequence[str]
    rows: list[tuple[str, ...]]
    notes: list[str]
    total: int
    rest: str = "surer"


def _table(result: Verdicts) -> _Table:
    """The closest calls; or between two systems, the items that got worse, if any did."""
    closest, comparison = result.closest(CLOSEST_CALLS), result.comparison
    if comparison is None:
        return _Table("Closest calls", _HEADINGS, *_rows(result.question, closest), result.judged)
    names = [f"{printable(name, 20)} (n)" for name in comparison.names]
    headings = ("item", "side", "p_correct", *names, "change", "interval", "settled")
    if not len(worse := np.flatnonzero(result.changed("worse"))):
        rows = _rows_by_system(result, comparison, closest)
        return _Table("Closest calls", headings, rows, [], result.judged)
    order = np.argsort(
        result.columns["estimate"][worse] * (-1 if comparison.lower_is_better else 1), kind="stable"
    )
    rows = _rows_by_system(result, comparison, result.take(worse[order[:CLOSEST_CALLS]]))
    return _Table("Worse, the most first", headings, rows, [], len(worse), "more")


def result_text(result: Verdicts) -> str:
    lines, table = summary_lines(result), _table(result)
    if table.rows:
        lines += ["", f"{table.title}:", text_table(table.headings, table.rows, left=2), *table.notes]
        if others := table.total - len(table.rows):
            lines.append(f"… and {others:,} {table.rest}.")
    return "\n".join(lines)


def result_html(result: Verdicts) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        aligned = (
            f'<{tag} style="text-align: {"left" if k < 2 else "right"}">{html.escape(cell)}</{tag}>'
            for k, cell in enumerate(cells)
        )
        return f"<tr>{''.join(aligned)}</tr>"

    first, *others = map(html.escape, summary_lines(result))
    parts = [f"<p><strong>{first}</strong><br>{' '.join(others)}</p>"]
    title, headings, rows, notes, total, _ = _table(result)
    if rows:
        share = f" ({len(rows)} of {total:,})" if len(rows) < total else ""
        parts += [
            f'<table><caption style="text-align: left">{title}{share}</caption>',
            f"<thead>{row('th', headings)}</thead>",
            f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>",
            *(f"<p>{note}</p>" for note in notes),
        ]
    # The classes keep MathJax away from an id with dollar signs.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])
