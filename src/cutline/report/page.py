"""A study's report: one HTML file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import os
import sys
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cutline.display.sample import SIDE_COLOURS
from cutline.display.text import printable, verdict_cells
from cutline.errors import CutlineError
from cutline.evidence import distinct
from cutline.question import Bools
from cutline.report.charts import charts
from cutline.report.failures import commonest_reasons
from cutline.report.markup import templates
from cutline.study import Study

if TYPE_CHECKING:
    from cutline.result import Result, Verdict

DOUBTFUL_UNDER = 0.9
ROWS_A_PAGE = 25
_MORE_BUDGET = (0.25, 0.5, 1, 3)
_CHUNK = 10_000


class Tally(NamedTuple):
    """The verdicts on one side, by how sure they are."""

    side: str
    total: int
    settled: int
    likely: int
    doubtful: int


def write_report(storage: str, name: str, path: Path) -> Result:
    """Write the report of a stored study, and return the result that it shows."""
    # This also keeps a slip of the hand from overwriting a file of results.
    if path.suffix.lower() not in (".html", ".htm"):
        raise CutlineError(
            f"A report is a web page, so it can't be written to {path}. End the name in .html."
        )
    if os.path.realpath(path) == os.path.realpath(storage):
        raise CutlineError(f"{path} is the study itself. Give the report another name.")
    # A database's URL may hold a password, and reports get passed around.
    title = name if name != "default" or "://" in storage else Path(storage).stem
    with Study._open_without_asking(storage, name) as study:
        result = study.result()
        page = report_html(study, result, title)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise CutlineError(
            f"{path} can't be written: {error.strerror}. Check that its folder exists and has room."
        ) from None
    return result


def report_html(study: Study, result: Result, title: str) -> str:
    columns, question = result._columns, result._question
    measured = int(np.count_nonzero(columns["n"]))
    doubtful = ~columns["settled"] & (columns["p_correct"] < DOUBTFUL_UNDER)
    script = _source("report.js")
    template = templates().get_template("report.html")
    return template.render(
        title=title,
        made=datetime.now(UTC),
        result=result,
        question=question,
        guarantee=result._guarantee,
        edges=[f"{edge:.12g}" for edge in question.edges],
        measured=measured,
        values=int(columns["n"].sum()),
        tallies=_tallies(result, doubtful),
        doubtful_under=DOUBTFUL_UNDER,
        forecast=_forecast(result) if measured else [],
        chart=charts(result) if measured else None,
        reasons=commonest_reasons(study.history(), result.failed),
        failing_items=int(np.count_nonzero(columns["failed"])),
        table=_table(result),
        rows_a_page=ROWS_A_PAGE,
        colours=SIDE_COLOURS,
        style=_source("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> str:
    return (resources.files("cutline.report") / "templates" / name).read_text(encoding="utf-8")


def _tallies(result: Result, doubtful: Bools) -> list[Tally]:
    tallies = []
    for number, side in enumerate(result._question.sides):
        here = result._columns["side"] == number
        total, settled, unsure = (
            int(np.sum(here & also)) for also in (True, result._columns["settled"], doubtful)
        )
        tallies.append(Tally(side, total, settled, total - settled - unsure, unsure))
    return tallies


def _forecast(result: Result) -> list[tuple[int, float]]:
    """Pairs of a round number of extra measurements and the wrong verdicts then expected, from none up."""
    from cutline.simulation.forecast import errors_with_more

    values = int(result._columns["n"].sum())
    extras = sorted({max(int(float(f"{share * values:.2g}")), 1) for share in _MORE_BUDGET})
    return [(0, result.expected_errors), *zip(extras, errors_with_more(result, extras), strict=True)]


def _table(result: Result) -> dict[str, Any]:
    """The ids, least sure first, and for each the number of its row of cells, which many items share."""
    columns = result._columns
    known = (np.nan_to_num(columns[name]) for name in ("n", "side", "p_correct", "estimate", "low", "high"))
    firsts, groups = distinct(*known, columns["failed"])
    numbers: dict[tuple[str, ...], int] = {}
    row_of_group = [
        numbers.setdefault(_cells(verdict), len(numbers))
        for start in range(0, len(firsts), _CHUNK)
        for verdict in result._verdicts(firsts[start : start + _CHUNK])
    ]
    order = np.argsort(columns["p_correct"], kind="stable")
    return {
        "ids": [printable(result._items[position], sys.maxsize) for position in order.tolist()],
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
