"""Best guesses about medians, from the logarithms of values that have heavy tails.

An item's logarithms are replaced by Huber's pseudo-values (Bickel 1976),

    y = m + clip(x − m, ±k·s) / (the share of the x that are not clipped),

where m is Huber's estimate and s a robust deviation. Their mean is m, and their variance is that of m times
n, so the model of normal values applies to them. k falls as n^(−1/4), which takes m to the median whatever
the shape.

No estimate can tell that an item's only value was a stall. Let η be the share of all the values that miss
their item's median by as much as this item lies from the line, one way. If it has ℓ more values on its side
of the line than on the other, the odds that they mislead are the population's odds against that side, times
(η/(1 − η))^ℓ. That much of its posterior is moved across the line.
"""

from __future__ import annotations

import bisect
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.belief import Belief
from cutline.model.estimates import Estimate, Whole
from cutline.model.posteriors import PopulationPosteriors, Posteriors
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.scales.real import Real

# k for one value, which is about Huber's usual 1.345.
_CLIP = 1.5
# Huber's estimate misses the median of a lopsided shape, so it gets the variance of a sample median: for
# normal values π/2, where its own is about 1.2.
_AS_A_MEDIAN = 1.3
# The median of |x| for a standard normal x.
_QUARTILE = 0.6745
# An item's own deviation is shrunk toward the usual one by this many values.
_SHRINKAGE = 2.0
# Within this many usual deviations of a line, the normal model is trusted alone.
_BODY = 3.0
# Before any value is repeated, 2% noise is assumed, and a stall one way in one value of twenty.
_USUAL_DEVIATION, _PRIOR_STALLS, _PRIOR_VALUES = 0.02, 0.5, 10.0
# An item counts toward the tail as at most this many values, or those near the line would decide it alone.
_MOST_VALUES = 10
# Values that still disagree after this many are noisy, and not stalls.
_ENOUGH_VALUES = 6
# Crossing each value with more neighbours than this, each way, gains next to nothing.
_NEIGHBOURS = 8
_DISTANCES = np.geomspace(_BODY, 1e4, 40)


class Tails(NamedTuple):
    """What all the items together show of the noise in a logarithm.

    Attributes:
        deviation: the usual one, which ignores stalls.
        shares: η, at each of `_DISTANCES` times that.
        fences: Tukey's, around the items' medians. A lone value outside them may well be a stall.
    """

    deviation: float
    shares: list[float]
    fences: list[float]

    @classmethod
    def of(cls, logs: Sequence[Floats]) -> Tails:
        steps = _steps(logs)
        # Sizes, and times that are rounded, often tie. The longer all of them do, the less noise there is.
        moves, deviation = np.abs(steps[steps != 0]), _USUAL_DEVIATION / max(len(steps), 1)
        if len(moves):
            deviation = float(np.median(moves)) / _QUARTILE / math.sqrt(2)
        # A long step comes of a stall in either of its two values, either way.
        beyond = (np.abs(steps)[:, None] > _DISTANCES * deviation).sum(axis=0) / 4
        shares = (beyond + _PRIOR_STALLS) / (len(steps) + _PRIOR_VALUES)
        medians = [statistics.median(each.tolist()) for each in logs if len(each)]
        low, high = np.quantile(medians or [0.0], [0.25, 0.75]).tolist()
        return cls(deviation, shares.tolist(), [low - 1.5 * (high - low), high + 1.5 * (high - low)])

    def needs_another(self, logs: list[float]) -> bool:
        """Whether an item's estimate may be a stall: it has one outlying value, or a few that disagree."""
        if len(logs) == 1:
            return not self.fences[0] <= logs[0] <= self.fences[1]
        if not 1 < len(logs) < _ENOUGH_VALUES:
            return False
        # The narrowest range that holds more than half of the values.
        logs = sorted(logs)
        half = min(high - low for low, high in zip(logs, logs[len(logs) // 2 :], strict=False))
        return half > 2 * _BODY * self.deviation


def _steps(logs: Sequence[Floats]) -> Floats:
    """The differences between each item's first few values, one after another."""
    return np.concatenate([np.zeros(0), *(np.diff(each[:_MOST_VALUES]) for each in logs if len(each) > 1)])


def _misses(logs: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each value less its item's median, where that has three or more, and the weight that it counts with."""
    repeated = [each for each in logs if len(each) > 2]
    misses = [each - statistics.median(each.tolist()) for each in repeated]
    counts = np.array(list(map(len, repeated)), np.int64)
    return np.concatenate([np.zeros(0), *misses]), np.repeat(np.minimum(_MOST_VALUES / counts, 1.0), counts)


class Summary(NamedTuple):
    """The sums of an item's pseudo-values, and the log-likelihood ratio of their being on the wrong side."""

    n: int
    total: float
    squares: float
    log_ratio: float


def in_logs(question: Question) -> Question:
    edges = tuple(map(math.log, question.edges))
    tolerance = math.log1p(question.tolerance / question.edges[-1])
    return replace(question, scale=Real(), edges=edges, tolerance=tolerance)


def summary(logs: list[float], firsts: list[float], edges: tuple[float, ...], tails: Tails) -> Summary:
    """The sums are taken about the first edge. With ratios, `firsts` has the logarithms of their divisors."""
    if not (n := len(logs)):
        return Summary(0, 0.0, 0.0, -math.inf)
    crossed = _crossed(logs, firsts) if len(firsts) >= _ENOUGH_VALUES else None
    logs = sorted(logs)
    # Of two middle values that disagree, the one nearer a line claims less.
    centre = min(logs[(n - 1) // 2], logs[n // 2], key=lambda x: min(abs(x - edge) for edge in edges))
    own = sorted(abs(x - centre) for x in logs)[(n - 1) // 2] / _QUARTILE
    reach = _CLIP * n**-0.25 * math.sqrt((n * own**2 + _SHRINKAGE * tails.deviation**2) / (n + _SHRINKAGE))
    for _ in range(2):
        low, high = bisect.bisect_left(logs, centre - reach), bisect.bisect_right(logs, centre + reach)
        if inside := logs[low:high]:
            centre = min(max((sum(inside) + reach * (n - high - low)) / len(inside), logs[0]), logs[-1])
    clipped = sum(min((x - centre) ** 2, reach**2) for x in logs)
    # One more value counts as inside, since the share of a few values is too erratic to divide by.
    scatter = _AS_A_MEDIAN * clipped * ((n + 1) / (len(inside) + 1)) ** 2
    if crossed is not None:
        # Under a drift only the true pairs can be trusted, so the others move the estimate by little.
        error = math.sqrt(scatter) / n
        centre = min(max(crossed, centre - error), centre + error)

    line = min(edges, key=lambda edge: abs(centre - edge))
    distance, log_ratio = abs(centre - line) / tails.deviation, -math.inf
    if distance > _BODY:
        share = tails.shares[bisect.bisect_right(_DISTANCES, distance) - 1]
        lead = (n - 2 * bisect.bisect_left(logs, line)) * (1 if centre >= line else -1)
        log_ratio = max(lead, 0) * math.log(share / (1 - share))
    mean = centre - edges[0]
    return Summary(n, n * mean, scatter + n * mean * mean, log_ratio)


def _crossed(logs: list[float], firsts: list[float]) -> float:
    """The Hodges–Lehmann estimate: the median ratio of each value to the other system's near it in time.

    On timings it takes about two thirds of the calls that the pairs alone would.
    """
    n, first = len(logs), np.array(firsts)
    reach = min((n - 1) // 2, _NEIGHBOURS)
    others = first[(np.arange(n) + np.arange(-reach, reach + 1)[:, None]) % n]
    ratios = np.sort(logs + first - others, axis=None)
    return float(ratios[(len(ratios) - 1) // 2] + ratios[len(ratios) // 2]) / 2


class Logs(NamedTuple):
    """For each item, the logarithms of its values or ratios, and with ratios those of their divisors."""

    values: list[Floats]
    firsts: list[Floats]


def summaries(logs: Logs, edges: tuple[float, ...], tails: Tails) -> tuple[Evidence, Floats]:
    """Every item's sums, and its log-likelihood ratio."""
    found = [
        summary(each.tolist(), firsts.tolist(), edges, tails) for each, firsts in zip(*logs, strict=True)
    ]
    n, total, squares, log_ratios = np.array(found).T
    return Evidence(n.astype(np.int64), total, squares, edges[0]), log_ratios


@dataclass(frozen=True, eq=False)
class MedianBelief:
    """`logs` is the belief about the logarithms of the medians."""

    question: Question
    logs: Belief
    tails: Tails

    @property
    def shares(self) -> dict[str, float]:
        return self.logs.shares

    @functools.cached_property
    def across(self) -> Floats:
        """Shape (sides, cells): the population of all the items, outside each side."""
        population = self.logs.without_tolerance().pooled(
            1 if self.logs.strata is None else len(self.logs.strata)
        )
        return np.asarray(population.weights * (1 - population.is_right.T))

    def chance_misled(self, sides: Ints | int, log_ratios: Floats | float) -> Floats:
        """That an item's values are on this side of a line only through stalls."""
        against = self.across.sum(axis=1).clip(1e-9, 1 - 1e-9)[sides]
        odds = np.minimum(against / (1 - against) * np.exp(log_ratios), 1.0)
        return np.asarray(odds / (1 + odds))


class MedianPosteriors(Posteriors):
    """The normal model's posteriors, mixed with the chance of having been misled."""

    def __init__(self, belief: MedianBelief, logs: Logs) -> None:
        self.question, self._belief, self._logs = belief.question, belief, logs.values
        sums, log_ratios = summaries(logs, belief.logs.question.edges, belief.tails)
        self._normal = PopulationPosteriors(belief.logs, sums)
        self.state_of, self._sides = self._normal.state_of, belief.logs.question.side_by_mean(sums)
        self._misled = belief.chance_misled(self._sides, log_ratios)
        self._across = belief.across / belief.across.sum(axis=1, keepdims=True).clip(1e-300)

    def _mixed(self, normal: Floats, across: Floats, items: Ints | slice = slice(None)) -> Floats:
        return np.asarray(normal + self._misled[items, None] * (across[self._sides[items]] - normal))

    @functools.cached_property
    def right(self) -> Floats:
        return self._mixed(self._normal.right, self._across @ self._belief.logs.populations[0].is_right)

    @property
    def above(self) -> Floats:
        is_above = self._belief.logs.without_tolerance().populations[0].is_right[:, -1:]
        return self._mixed(self._normal.above[:, None], self._across @ is_above)[:, 0]

    @property
    def mean(self) -> Floats:
        """The posterior's geometric mean. With several values, no prior moves it outside them."""
        ends = np.array(
            [(min(each), max(each)) if len(each) > 1 else (-np.inf, np.inf) for each in self._logs]
        )
        return np.asarray(np.exp(self._normal.mean.clip(*ends.T)))

    @property
    def walls(self) -> Floats:
        return np.asarray(np.exp(self._normal.walls.clip(-230, 230)))

    def by_cell(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        an_item_of = np.unique(self.state_of, return_index=True)[1]
        for rows, counts, chances in self._normal.by_cell():
            yield rows, counts, self._mixed(chances, self._across, an_item_of[rows])

    def whole(self, confidence: float) -> Whole:
        """Its mean is the geometric mean of the medians."""
        mean, counts, has_heap = self._normal.whole(confidence)
        # The counts allow for the items that may have misled.
        strictly = self._belief.logs.without_tolerance()
        normal = PopulationPosteriors(strictly, self._normal.evidence).right
        moves = (self._mixed(normal, self._across @ strictly.populations[0].is_right) - normal).sum(axis=0)
        widened = [
            count
            if count.estimate is None
            else Estimate(
                min(max(count.estimate + move, 0.0), len(self.state_of)),
                max(count.low + min(round(2 * move), 0), 0),
                min(count.high + max(round(2 * move), 0), len(self.state_of)),
            )
            for count, move in zip(counts, moves.tolist(), strict=True)
        ]
        return Whole(self._from_logs(mean, self._logs, confidence), widened, has_heap)

    def average(
        self, confidence: float, among: Ints | None = None, of: Callable[[Floats], Floats] | None = None
    ) -> Estimate:
        logs = self._logs if among is None else [self._logs[position] for position in among.tolist()]
        return self._from_logs(self._normal.average(confidence, among, of), logs, confidence)

    def _from_logs(self, mean: Estimate, logs: Sequence[Floats], confidence: float) -> Estimate:
        """The normal model goes by the usual noise, but the error of a sum is that of its noisiest terms.

        So the interval also allows for the mean square of the noise, and for the bias of lone values, whose
        mean isn't their median. Noise that would have put a value past the fences has been measured again.
        """
        from scipy.special import ndtri

        if mean.estimate is None:
            return Estimate(None, 0.0, math.inf)
        n, width = np.array([len(each) for each in logs if len(each)]), np.ptp(self._belief.tails.fences)
        steps, (misses, weights) = _steps(self._logs).clip(-width, width), _misses(self._logs)
        deviation = math.sqrt(steps @ steps / 2 / max(len(steps), 1) * np.sum(1 / n)) / len(n)
        bias = abs(weights @ misses.clip(-width, width)) / max(weights.sum(), 1) * np.mean(n == 1)
        reach = math.hypot(mean.high - mean.estimate, ndtri((1 + confidence) / 2) * deviation, bias)
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(mean.estimate + np.array([0, -reach, reach])).tolist())
