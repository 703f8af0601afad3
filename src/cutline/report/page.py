"""A study's report: one HTML file that needs no network."""

from __future__ import annotations

import base64
import functools
import hashlib
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import numpy as np

from cutline.display.ranking import SIDE_COLOURS
from cutline.display.text import amount, printable, verdict_cells
from cutline.evidence import distinct
from cutline.question import Bools
from cutline.report.charts import charts
from cutline.report.failures import commonest_reasons
from cutline.result import Result, analysis_of, verdicts_of
from cutline.verdicts import Verdict, Verdicts

DOUBTFUL_UNDER = 0.9
ROWS_A_PAGE = 25
_CHUNK = 10_000


class Tally(NamedTuple):
    """The verdicts on one side, by how sure they are."""

    side: str
    total: int
    settled: int
    likely: int
    doubtful: int


def report_html(
    result: Result, history: Iterable[dict[str, Any]], forecast: list[tuple[int, float]], title: str
) -> str:
    """`forecast` pairs a number of further measurements with the wrong verdicts to expect after them."""
    verdicts = verdicts_of(result)
    columns, question = verdicts.columns, verdicts.question
    measured = int(np.count_nonzero(columns["n"]))
    doubtful = ~columns["settled"] & (columns["p_correct"] < DOUBTFUL_UNDER)
    script = _source("report.js")
    template = _templates().get_template("report.html")
    return template.render(
        title=title,
        made=datetime.now(UTC),
        result=result,
        question=question,
        guarantee=analysis_of(result).guarantee,
        edges=[f"{edge:.12g}" for edge in question.edges],
        measured=measured,
        values=int(columns["n"].sum()),
        tallies=_tallies(verdicts, doubtful),
        doubtful_under=DOUBTFUL_UNDER,
        forecast=forecast,
        chart=charts(verdicts) if measured else None,
        reasons=commonest_reasons(history, result.failed),
        failing_items=int(np.count_nonzero(columns["failed"])),
        table=_table(verdicts),
        rows_a_page=ROWS_A_PAGE,
        colours=SIDE_COLOURS,
        style=_source("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(amount=amount, printable=printable, whole="{:,}".format, counted=_counted)
    return environment


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _source(name: str) -> str:
    return (resources.files("cutline.report") / "templates" / name).read_text(encoding="utf-8")


def _tallies(result: Verdicts, doubtful: Bools) -> list[Tally]:
    tallies = []
    for number, side in enumerate(result.question.sides):
        here = result.columns["side"] == number
        total, settled, unsure = (
            int(np.sum(here & also)) for also in (True, result.columns["settled"], doubtful)
        )
        tallies.append(Tally(side, total, settled, total - settled - unsure, unsure))
    return tallies


def _table(result: Verdicts) -> dict[str, Any]:
    """The ids, least sure first, and for each the number of its row of cells, which many items share."""
    columns = result.columns
    known = (np.nan_to_num(columns[name]) for name in ("n", "side", "p_correct", "estimate", "low", "high"))
    firsts, groups = distinct(*known, columns["failed"])
    numbers: dict[tuple[str, ...], int] = {}
    row_of_group = [
        numbers.setdefault(_cells(verdict), len(numbers))
        for start in range(0, len(firsts), _CHUNK)
        for verdict in result.take(firsts[start : start + _CHUNK])
    ]
    order = np.argsort(columns["p_correct"], kind="stable")
    return {
        "ids": [printable(result.ids[position], sys.maxsize) for position in order.tolist()],
        "rowOf": np.array(row_of_group)[groups[order]].tolist(),
        "rows": list(numbers),
    }


def _cells(verdict: Verdict) -> tuple[str, ...]:
    """Side, status, chance, estimate, interval, values and failures."""
    if verdict.p_correct is None:
        return "", "unmeasured", "", "", "", "0", f"{verdict.failed:,}"
    _, side, chance, n, estimate, interval, _ = verdict_cells(verdict)
    status = "settled" if verdict.settled else "doubtful" if verdict.p_correct < DOUBTFUL_UNDER else "likely"
    return side, status, chance, estimate, interval, n, f"{verdict.failed:,}"
