"""Writing a stored study's report."""

from __future__ import annotations

import dataclasses
import math
import os
import shlex
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from cutline.errors import CutlineError
from cutline.output import whole_file
from cutline.report.facts import Facts, OldStudy
from cutline.report.failures import Failures, failures_of
from cutline.report.forecast import equal_budget, forecast
from cutline.report.markdown import report_markdown
from cutline.report.page import report_html
from cutline.results.changes import compare
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.study import Driver, Study, open_without_policy, reads


def write_report(
    storage: str,
    name: str,
    path: Path,
    *,
    since: tuple[str, str] | None = None,
    lower_is_better: bool = False,
    notes: bool = True,
) -> Result:
    """Write the report of a stored study, and return the result that it shows.

    `since` is the storage and the name of an earlier study to compare with.
    """
    # This also keeps a slip of the hand from overwriting a file of results.
    if path.suffix.lower() not in (".html", ".htm", ".md"):
        raise CutlineError(
            f"A report can't be written to {path}. End the name in .html for a web page, or .md for Markdown."
        )
    if os.path.realpath(path) == os.path.realpath(storage):
        raise CutlineError(f"{path} is the study itself. Give the report another name.")
    with open_without_policy(storage, name) as study:
        facts = _facts(study, storage, name, notes)
        if since is not None:
            old = _old_study(*since)
            changes = (
                compare(old.result, facts.result, lower_is_better=lower_is_better)
                if facts.verdicts.judged
                else None
            )
            facts = dataclasses.replace(facts, old=old, changes=changes)
        is_markdown = path.suffix.lower() == ".md"
        page = report_markdown(facts) if is_markdown else report_html(facts, study, notes=notes)
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
    return facts.result


def write_summary(result: Result, path: Path, failure_value: float | None) -> None:
    """Write the report in Markdown, as far as a result alone shows it: with no reasons for failures."""
    verdicts = verdicts_of(result)
    answered = math.ceil(verdicts.columns["n"].sum() / verdicts.spending.samples)
    failures = Failures(result.failed, answered + result.failed * (failure_value is None))
    nobody = np.zeros(len(result), bool)
    with whole_file(path) as draft:
        text = report_markdown(Facts("", "", result, failure_value, nobody, nobody, failures))
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def _title(storage: str, name: str) -> str:
    return name if name != "default" or "://" in storage else Path(storage).stem


def _old_study(storage: str, name: str) -> OldStudy:
    with open_without_policy(storage, name) as study:
        driver = Driver(study)
        last = driver.records(range(1, driver.totals.next_serial)[-1:])
        time = datetime.fromtimestamp(last[0].time, UTC) if last else None
        return OldStudy(_title(storage, name), time, study.result())


@reads
def _facts(study: Study, storage: str, name: str, notes: bool) -> Facts:
    result, driver = study.result(), Driver(study)
    settings, verdicts, (_, paused, costs) = driver.settings, verdicts_of(result), driver.item_states()
    askable = ~paused
    askable[driver.items.positions_of(result.set_aside)] = False
    if settings.max_per_item is not None:
        askable &= verdicts.columns["n"] + settings.samples <= settings.max_per_item
    if settings.until == "settled":
        askable &= ~verdicts.columns["settled"]
    # Both estimates are of wrong verdicts as the model counts them, in a study that aims at the fewest.
    is_plain = bool(verdicts.judged) and settings.goal.minimises_errors and not settings.systems
    failures = failures_of(driver, notes=notes) if result.failed else Failures()
    is_plain &= analysis_of(result).has_population and not failures.are_serious
    can_grow = (
        is_plain and verdicts.judged == len(verdicts) and askable.any() and settings.max_per_item is None
    )
    # A database's URL may hold a password, and reports get passed around.
    is_url = "://" in storage
    argument = '"$STUDY"' if is_url else shlex.quote(f"./{storage}" if storage.startswith("-") else storage)
    return Facts(
        title=_title(storage, name),
        argument=argument + ("" if name == "default" else f" --name {shlex.quote(name)}"),
        result=result,
        failure_value=settings.failure_value,
        paused=paused,
        askable=askable,
        costs=costs,
        failures=failures,
        forecast=forecast(result, costs, askable) if can_grow else [],
        equal_budget=equal_budget(result, costs) if is_plain and not driver.totals.has_imports else None,
    )
