"""Estimates of what a study saved, and of what more budget would buy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cutline.arrays import Bools, Floats
from cutline.items.costs import typical_cost
from cutline.report.facts import FEWEST_ERRORS
from cutline.report.text import two_digits
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.scales.evidence import lacks_repeats
from cutline.stopping.prices import outlook, solve

_MORE_BUDGET = (0.25, 0.5, 1, 3)
# With fewer items than this, or a smaller gain, the model can't tell what was saved.
_FEWEST_ITEMS, _LEAST_GAIN = 50, 1.5
# A study whose numbers of values vary by less than this share was itself one of equal repeats.
_LEAST_SPREAD = 0.25


def forecast(result: Result, costs: Floats | None, askable: Bools) -> list[tuple[float, float]]:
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
