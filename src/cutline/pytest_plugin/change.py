"""Whether a test's past still holds, and which tests to run in order to find out.

On any night a test may draw a fresh failure rate from a broad prior. With m(runs) the chance of some runs
under that prior, the evidence for a change at the start of a night is the likelihood ratio

    L = m(runs before it) · m(runs since) / m(all the runs).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats

# How many of a test's latest nights are remembered as times at which it may have changed.
NIGHTS = 14
# The chance of a change on one night: far higher for a flaky test, which someone may be mending.
_HAZARD_STEADY, _HAZARD_FLAKY = 0.003, 0.1
# The past is dropped when the odds of a change reach this: a ratio of 1,000, or of 30 for a repair.
_ODDS_TO_RESTART = 3.0


class Count(NamedTuple):
    runs: int
    failed: int


class ChangeOutlook(NamedTuple):
    """For each test:

    Attributes:
        crossed: the chance that it has changed sides, unnoticed.
        pace: the share of that chance that one more run would resolve.
        doubt: the chance of being on the less likely side if it hasn't changed.
    """

    crossed: Floats
    pace: Floats
    doubt: Floats


class ChangeModel:
    """Failure rates lie on a grid. Half of the prior is on tests that hardly ever fail."""

    def __init__(self, threshold: float) -> None:
        self._allowed = 1 - threshold
        line = math.log(self._allowed / threshold)
        logits = np.concatenate([[line - 12], line + np.arange(-5.25, max(5 - line, 1), 0.5)])
        self._rates = 1 / (1 + np.exp(-logits))
        # Even in the logarithm of the rate, with some weight for a test that is simply broken.
        weights = (1 - self._rates) / (1 - self._rates[1:]).sum() * 0.45
        weights[0], weights[-1] = 0.5, weights[-1] + 0.05
        self._logs = np.log([self._rates, 1 - self._rates, weights])
        self._flaky = self._rates > self._allowed

    def _posterior(self, counts: Floats) -> tuple[Floats, Floats]:
        """For (runs, failed) on the last axis: ln m, and the weights of the rates."""
        runs, failed = counts[..., :1], counts[..., 1:]
        logs = failed * self._logs[0] + (runs - failed) * self._logs[1] + self._logs[2]
        top = logs.max(axis=-1, keepdims=True)
        weights = np.exp(logs - top)
        total = weights.sum(axis=-1, keepdims=True)
        return (top + np.log(total))[..., 0], weights / total

    def _log_odds(self, before: Floats, whole: Floats) -> Floats:
        """Of a change after the runs `before`, against none."""
        since = whole - before
        was_flaky, is_flaky = (part[..., 1] > self._allowed * part[..., 0] for part in (before, since))
        ratio = self._posterior(before)[0] + self._posterior(since)[0] - self._posterior(whole)[0]
        return np.asarray(ratio + np.log(np.where(was_flaky & ~is_flaky, _HAZARD_FLAKY, _HAZARD_STEADY)))

    def change(self, marks: list[Count], whole: Count) -> Count | None:
        """The mark after which a test has clearly changed, if any. A mark is its count as a night began."""
        if not (marks and 0 < whole.failed < whole.runs):
            return None
        odds = self._log_odds(np.array(marks, float), np.array(whole, float))
        return marks[int(odds.argmax())] if odds.max() >= math.log(_ODDS_TO_RESTART) else None

    def outlook(self, marks: list[list[Count]], wholes: list[Count]) -> ChangeOutlook:
        whole = np.array(wholes, float)
        steady = self._posterior(whole)[1]
        chance_flaky = steady[:, self._flaky].sum(axis=1)
        other_side = self._flaky != (chance_flaky > 0.5)[:, None]
        total, changed = np.ones(len(whole)), np.zeros_like(steady)
        for night in range(max(map(len, marks))):
            rows = [row for row, each in enumerate(marks) if night < len(each)]
            before = np.array([marks[row][night] for row in rows], float)
            odds = np.exp(np.minimum(self._log_odds(before, whole[rows]), 50))
            total[rows] += odds
            changed[rows] += odds[:, None] * self._posterior(whole[rows] - before)[1] * other_side[rows]
        crossed = changed.sum(axis=1)
        old, new = steady @ self._rates, changed @ self._rates / np.maximum(crossed, 1e-300)
        pace = np.clip(np.abs(new - old), self._allowed / 4, 0.25)
        return ChangeOutlook(crossed / total, pace, np.minimum(chance_flaky, 1 - chance_flaky))
