"""Writing a stored study's report, with estimates of what it saved and of what more budget would buy."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cutline.arrays import Bools, Floats
from cutline.errors import CutlineError
from cutline.items.costs import typical_cost
from cutline.output import whole_file
from cutline.report.facts import FEWEST_ERRORS, Facts, two_digits
from cutline.report.page import report_html
from cutline.results.changes import compare
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.scales.evidence import lacks_repeats
from cutline.stopping.prices import outlook, solve
from cutline.study import Driver, Study, open_without_policy, reads

_MORE_BUDGET = (0.25, 0.5, 1, 3)
# With fewer items than this, or a smaller gain, the model can't tell what was saved.
_FEWEST_ITEMS, _LEAST_GAIN = 50, 1.5
# A study whose numbers of values vary by less than this share was itself one of equal repeats.
_LEAST_SPREAD = 0.25


def write_report(
    storage: str,
    name: str,
    path: Path,
    *,
    since: Result | None = None,
    lower_is_better: bool = False,
    notes: bool = True,
) -> Result:
    """Write the report of a stored study, and return the result that it shows."""
    # This also keeps a slip of the hand from overwriting a file of results.
    if path.suffix.lower() not in (".html", ".htm"):
        raise CutlineError(
            f"A report is a web page, so it can't be written to {path}. End the name in .html."
        )
    if os.path.realpath(path) == os.path.realpath(storage):
        raise CutlineError(f"{path} is the study itself. Give the report another name.")
    with open_without_policy(storage, name) as study:
        facts = _facts(study, storage, name)
        if since is not None:
            changes = compare(since, facts.result, lower_is_better=lower_is_better)
            facts = dataclasses.replace(facts, old=since, changes=changes)
        page = report_html(facts, study, notes=notes)
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
    return facts.result


@reads
def _facts(study: Study, storage: str, name: str) -> Facts:
    result, driver = study.result(), Driver(study)
    settings, verdicts, (_, paused, costs) = driver.settings, verdicts_of(result), driver.item_states()
    askable = ~paused
    askable[driver.items.positions_of(result.set_aside)] = False
    if settings.max_per_item is not None:
        askable &= verdicts.columns["n"] + settings.samples <= settings.max_per_item
    if settings.until == "settled":
        askable &= ~verdicts.columns["settled"]
    # Both estimates are of wrong verdicts as the model counts them, in a study that aims at the fewest.
    is_plain = bool(verdicts.judged) and settings.goal.minimises_errors and not settings.weigh_raters
    can_grow = is_plain and askable.any() and settings.max_per_item is None
    # A database's URL may hold a password, and reports get passed around.
    is_url = "://" in storage
    argument = '"$STUDY"' if is_url else shlex.quote(f"./{storage}" if storage.startswith("-") else storage)
    return Facts(
        title=name if name != "default" or is_url else Path(storage).stem,
        argument=argument + ("" if name == "default" else f" --name {shlex.quote(name)}"),
        result=result,
        settings=settings,
        paused=paused,
        askable=askable,
        costs=costs,
        forecast=_forecast(result, costs, askable) if can_grow else [],
        equal_budget=equal_budget(result, costs) if is_plain and not driver.totals.has_imports else None,
    )


def _forecast(result: Result, costs: Floats | None, askable: Bools) -> list[tuple[float, float]]:
    """Pairs of a round amount of extra budget and the wrong verdicts then expected, from none up."""
    n, samples = analysis_of(result).evidence.n, verdicts_of(result).spending.samples
    if costs is None:
        extras = {float(max(int(two_digits(share * n.sum() / samples)), 1)) for share in _MORE_BUDGET}
    else:
        extras = {
            two_digits(max(share * float(n @ costs) / samples, typical_cost(costs))) for share in _MORE_BUDGET
        }
    errors = errors_with_more(result, sorted(extras), costs, askable)
    return [(0, result.expected_errors), *zip(sorted(extras), errors, strict=True)]


def errors_with_more(
    result: Result, extras: Sequence[float], costs: Floats | None = None, askable: Bools | None = None
) -> list[float]:
    """The expected wrong verdicts after each amount of further budget, spent as `auto` spends it.

    It takes the learned prior as true, and lets items trade budget freely, so it leans hopeful for few items.
    """
    analysis, verdicts = analysis_of(result), verdicts_of(result)
    evidence, samples = analysis.evidence, verdicts.spending.samples
    askable = np.ones(len(evidence), bool) if askable is None else askable
    price = 1.0 if costs is None else typical_cost(costs)
    relative = None if costs is None else costs / price
    demand, errors = outlook(analysis.belief, evidence, samples, relative, among=askable)
    # The lattice is coarse, so it gives only the relative fall in errors, from the level that the result has.
    wrong = 1 - verdicts.columns["p_correct"]
    level = errors[0] if np.isnan(wrong[askable]).any() else wrong[askable].sum()
    behind, values = max(int(evidence.n.sum()), 1), np.array(extras) * samples / price
    fall = np.interp(np.log(behind + values), np.log(behind + demand), np.log(errors + 1e-12))
    first = np.log(errors[0] + 1e-12)
    return [float(value) for value in np.nansum(wrong[~askable]) + level * np.exp(fall - first)]


def equal_budget(result: Result, costs: Floats | None = None) -> float | None:
    """What the same number of values for every item would cost, to leave as few wrong verdicts.

    It takes the learned population as true, and lets equal repeats use that too, but not the features.
    None if it can't be estimated, or is hardly more than was spent.
    """
    analysis, verdicts = analysis_of(result), verdicts_of(result)
    items, wrong = len(verdicts), max(result.expected_errors, FEWEST_ERRORS)
    if verdicts.judged < max(0.98 * items, _FEWEST_ITEMS) or lacks_repeats(analysis.evidence.n):
        return None
    n = analysis.evidence.n[analysis.evidence.n > 0]
    if n.std() < _LEAST_SPREAD * n.mean() and analysis.belief.strata is None:
        return None
    solution = solve(analysis.belief.pooled(items))
    # Each row of the lattice is what an item may have shown after so many trials.
    errors = np.minimum.accumulate(items * solution.wrong[1:].sum(axis=1)) + 1e-12
    trials = np.exp(np.interp(-np.log(wrong), -np.log(errors), np.log(solution.lattice.t[1:])))
    tickets = trials * analysis.belief.noise.dispersion / verdicts.spending.samples
    needed = float(tickets * (items if costs is None else costs.sum()))
    return needed if needed >= _LEAST_GAIN * result.spent > 0 else None
