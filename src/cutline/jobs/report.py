"""Writing a stored study's report, with a forecast of what more budget would buy."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cutline.errors import CutlineError
from cutline.policies.auto.prices import outlook
from cutline.report.page import report_html
from cutline.result import Result, analysis_of
from cutline.study import open_without_policy

_MORE_BUDGET = (0.25, 0.5, 1, 3)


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
    with open_without_policy(storage, name) as study:
        result = study.result()
        page = report_html(result, study.history(), _forecast(result), title)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise CutlineError(
            f"{path} can't be written: {error.strerror}. Check that its folder exists and has room."
        ) from None
    return result


def _forecast(result: Result) -> list[tuple[int, float]]:
    """Pairs of a round number of extra measurements and the wrong verdicts then expected, from none up."""
    values = int(analysis_of(result).evidence.n.sum())
    if not values:
        return []
    extras = sorted({max(int(float(f"{share * values:.2g}")), 1) for share in _MORE_BUDGET})
    return [(0, result.expected_errors), *zip(extras, errors_with_more(result, extras), strict=True)]


def errors_with_more(result: Result, extras: Sequence[int]) -> list[float]:
    """The expected wrong verdicts after each number of further measurements, spent as `auto` spends them.

    It takes the learned prior as true, and lets items trade budget freely, so it leans hopeful for few items.
    """
    evidence = analysis_of(result).evidence
    demand, errors = outlook(analysis_of(result).belief, evidence)
    # The lattice is coarse, so it supplies the fall in errors, and the result supplies the level.
    level = result.expected_errors if evidence.n.all() else errors[0]
    behind = max(int(evidence.n.sum()), 1)
    fall = np.interp(np.log(behind + np.array(extras)), np.log(behind + demand), np.log(errors + 1e-12))
    first = np.log(errors[0] + 1e-12)
    return [float(value) for value in level * np.exp(fall - first)]
