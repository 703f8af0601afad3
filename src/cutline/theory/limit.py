"""A lower bound on any policy's expected errors on yes/no items, by Lagrangian relaxation of the budget."""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question

# States further than this many standard errors from every line count as right, which keeps it a bound.
_REACH = 6.0
_MOST_ROWS, _MOST_STATES, _MOST_MEANS = 20_000, 8_000_000, 1000


def fewest_errors(means: Floats, question: Question, budget: int) -> float:
    """A lower bound on the expected errors, for items drawn independently from these true means.

    It holds even for a policy that is told the population. With a price c on each measurement, let V_c be
    the least that one item can cost in errors and measurements. Then K·V_c − c·budget is a bound for every c.
    """
    population, counts = _merged(means, question)
    per_item = budget / len(means)
    prices = np.geomspace(0.5, 1e-8, 19)
    for rows in (500, 2000, _MOST_ROWS):
        # Past 1/(2c) measurements an item has cost more than a wrong guess would.
        bounds = _least_cost(population, counts / len(means), question, prices, min(rows, 0.5 / prices[-1]))
        bounds -= prices * per_item
        best, ratio = prices[bounds.argmax()], prices[0] / prices[1]
        # A longer horizon can only lower the best price.
        prices = np.geomspace(best * ratio, best / max(ratio, 3.0) ** 1.5, 12)
    return max(float(bounds.max()), 0.0) * len(means)


def _merged(means: Floats, question: Question) -> tuple[Floats, Ints]:
    """The distinct means. If they are many, those at nearly the same distance from a line are pooled."""
    population, counts = np.unique(means, return_counts=True)
    if len(population) <= _MOST_MEANS:
        return population, counts
    lines = np.array(question.lines)
    stretched = np.arcsinh((population[:, None] - lines) * 1e4).sum(axis=1)
    bins = np.round(stretched / np.ptp(stretched) * _MOST_MEANS) + np.searchsorted(lines, population, "right")
    groups = np.unique(bins, return_inverse=True)[1]
    pooled = np.bincount(groups, counts)
    return np.bincount(groups, counts * population) / pooled, pooled.astype(np.int64)


def _least_cost(means: Floats, weights: Floats, question: Question, prices: Floats, rows: float) -> Floats:
    """V_c for each price, by backward induction over (measurements n, successes s).

    Everything is multiplied by the chance of the state. An item still open at the horizon counts as right.
    """
    lines, n = question.lines, np.arange(max(math.ceil(rows), 2) + 1)
    reach = _REACH / (2 * np.sqrt(np.maximum(n, 1)))
    lowest = np.floor(n * np.sin(np.maximum(math.asin(math.sqrt(lines[0])) - reach, 0)) ** 2)
    highest = np.ceil(n * np.sin(np.minimum(math.asin(math.sqrt(lines[-1])) + reach, math.pi / 2)) ** 2)
    horizon = int(np.searchsorted(np.cumsum(highest - lowest + 1), _MOST_STATES)) - 1
    lowest, highest = lowest[: horizon + 1].astype(np.int64), highest[: horizon + 1].astype(np.int64)
    sides = np.arange(len(question.sides))
    # For each true mean: its weight if each side is a wrong answer, and then its weight outright.
    kinds = weights[:, None] * np.column_stack(
        [question.is_wrong(sides, means[:, None]), np.ones(len(means))]
    )
    under = _chances(n[1 : horizon + 1], lowest[:-1], means, kinds)
    over = _chances(n[1 : horizon + 1], highest[:-1] + 1, means, kinds)

    last = np.arange(lowest[horizon], highest[horizon] + 1)
    state = np.zeros((len(last), kinds.shape[1] + len(prices)))
    state[:, : kinds.shape[1]] = _chances(np.full(len(last), horizon), last, means, kinds)
    for row in range(horizon - 1, -1, -1):
        first, count = lowest[row], highest[row] - lowest[row] + 1
        later = np.zeros((count + 1, state.shape[1]))
        later[0, : kinds.shape[1]], later[-1, : kinds.shape[1]] = under[row], over[row]
        start, stop = max(lowest[row + 1], first), min(highest[row + 1], first + count) + 1
        later[start - first : stop - first] = state[start - lowest[row + 1] : stop - lowest[row + 1]]
        # Given s successes in row + 1 measurements, the last was a success with chance s/(row + 1).
        was_yes = later * (np.arange(first, first + count + 1) / (row + 1))[:, None]
        state = (later - was_yes)[:-1] + was_yes[1:]
        cost, chance = state[:, kinds.shape[1] :], state[:, len(sides), None]
        np.minimum(cost + prices * chance, state[:, : len(sides)].min(axis=1, keepdims=True), out=cost)
    return np.array(state[0, kinds.shape[1] :])


def _chances(n: Ints, s: Ints, means: Floats, kinds: Floats) -> Floats:
    """The binomial chance of each (n, s), summed over the means with each column of `kinds` as weights."""
    from scipy.special import gammaln

    logs = np.log(np.maximum([means, 1 - means], 1e-300))
    ways = gammaln(n + 1) - gammaln(s + 1) - gammaln(n - s + 1)
    parts = [slice(start, start + 1024) for start in range(0, len(n), 1024)]
    exponents = (np.column_stack([s[part], (n - s)[part]]) @ logs + ways[part, None] for part in parts)
    return np.concatenate([np.exp(np.maximum(exponent, -200.0)) @ kinds for exponent in exponents])
