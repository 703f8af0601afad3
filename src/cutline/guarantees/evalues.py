"""E-values for "the mean is above a line", and the one-sided bounds that invert them.

They stay valid however often one looks. For "below", mirror the sample and the line.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cutline.question import Floats, Ints, Scale
from cutline.values.evidence import Evidence

_STAKES = 0.9 * 0.5 ** np.arange(10)
_PENALTIES = _STAKES + np.log1p(-_STAKES)
_BETS = list(zip(_STAKES.tolist(), _PENALTIES.tolist(), strict=True))
_LOWEST_LOGIT = -36.0
_UNDER_ONE = math.nextafter(1.0, 0.0)


class Sample(NamedTuple):
    """Arrays of shape (K,): counts, means and sums of squares about the mean.

    A bounded scale is mapped to [0, 1].
    """

    kind: str
    n: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, scale: Scale, evidence: Evidence, out: Ints | int, *, mirrored: bool) -> Sample:
        """On a bounded scale each ticket still `out` counts as the least favourable value.

        Otherwise results that come back early because of their value would prove too much.
        Rounding in the sums is read in the least favourable way too.
        """
        n = evidence.n.astype(np.float64)
        mean = np.where(n > 0, scale.units(mirrored).working(evidence.mean), 0.0)
        scatter = np.maximum(evidence.scatter, 1e-13 * evidence.squares)
        if not scale.bounded:
            # Normal values never tie. Values that do show nothing of their spread, so they count as one.
            n = np.where(evidence.is_tied, 1.0, n)
            return cls(scale.kind, n, mean - 4 * np.spacing(np.abs(mean)), scatter)
        mean = np.clip(mean, 0.0, 1.0)
        share = n / np.maximum(n + out, 1)
        return cls(scale.kind, n + out, mean * share, scatter / scale.width**2 + out * share * mean**2)

    def take(self, positions: Ints) -> Sample:
        return Sample(self.kind, self.n[positions], self.mean[positions], self.scatter[positions])


def log_e_above(sample: Sample, line: Floats) -> Floats:
    """The log of an e-value against every mean at or under `line`."""
    with np.errstate(divide="ignore", over="ignore"):
        if sample.kind == "real":
            lead = sample.mean - line
            spread = np.sqrt(sample.scatter + sample.n * lead**2)
            return _log_e_normal(sample.n, sample.n * lead / np.where(spread > 0, spread, 1.0))
        line = np.minimum(line, _UNDER_ONE)
        return _with_bets(sample, line, _log_e_yes_no(sample, line))


def _log_e_yes_no(sample: Sample, line: Floats) -> Floats:
    """The likelihood ratio, averaged over chances spread evenly above the line."""
    from scipy import special

    yes = sample.n * sample.mean
    no = sample.n - yes
    log_mass = special.betaln(yes + 1, no + 1) + np.log(special.betainc(no + 1, yes + 1, 1 - line))
    return np.asarray(log_mass - yes * np.log(line) - (no + 1) * np.log1p(-line))


def _log_e_yes_no_floor(sample: Sample, line: Floats, log_beta: Floats) -> Floats:
    """Just under `_log_e_yes_no` where that is large, without the incomplete beta function, which is slow.

    The mass under the line is a series, which a geometric one bounds.
    """
    yes = sample.n * sample.mean
    log_whole = log_beta - yes * np.log(line) - (sample.n - yes + 1) * np.log1p(-line)
    under = line * (yes + 2) / ((yes + 1) * (yes + 2 - line * (sample.n + 2)))
    return np.asarray(log_whole + np.log1p(-np.minimum(under * np.exp(-log_whole), 0.5)))


def _with_bets(sample: Sample, line: Floats, log_e: Floats) -> Floats:
    """On a range, average `log_e` with bets that gain from low variance.

    They are Fan's bound on the wealth Π(1 + λy), y = (x − line)/line, averaged over stakes λ.
    """
    if sample.kind != "range":
        return log_e
    lead = sample.mean - line
    sum_y, sum_y2 = sample.n * lead / line, (sample.scatter + sample.n * lead**2) / line**2
    wealth = np.einsum("ij,ik->jk", [_STAKES, _PENALTIES], [sum_y, sum_y2])
    most = np.maximum(wealth.max(axis=0), np.maximum(log_e, -1e300))
    wealth -= most
    np.exp(np.maximum(wealth, -700, out=wealth), out=wealth)
    return np.asarray(most + np.log((wealth.sum(axis=0) / len(_STAKES) + np.exp(log_e - most)) / 2))


def _log_e_normal(n: Floats, ratio: Floats) -> Floats:
    """The one-sided t-test's Bayes factor, which depends on the data through Σ(x − θ)/√Σ(x − θ)² alone."""
    from scipy import special

    slack = np.maximum(n + 1 - ratio**2, 1.0)
    tail = special.stdtr(np.maximum(n, 1), ratio * np.sqrt(n / slack))
    return np.asarray(np.log(2 * tail) + n / 2 * np.log((n + 1) / slack) - np.log(n + 1) / 2)


def log_e_ceiling(kind: str, n: int, mean: float, scatter: float, line: float, tight: bool = False) -> float:
    """No less than `log_e_above` for one item, and a hundred times as quick.

    It takes the tail probabilities as 1, which they nearly are once an e-value is large. Near an end of a
    bounded scale they are small while it is not, so a `tight` ceiling works them out.
    """
    lead = mean - line
    if lead <= 0 or n == 0:
        return 0.0
    sum_y, sum_y2 = n * lead, scatter + n * lead * lead
    if kind == "real":
        slack = max(n + 1 - sum_y * sum_y / (sum_y2 or 1.0), 1.0)
        return math.log(2) + n / 2 * math.log((n + 1) / slack) - math.log(n + 1) / 2
    yes, line = n * min(mean, 1.0), min(line, _UNDER_ONE)
    log_beta = math.lgamma(yes + 1) + math.lgamma(n - yes + 1) - math.lgamma(n + 2)
    log_e = log_beta - yes * math.log(line) - (n - yes + 1) * math.log1p(-line)
    if tight:
        from scipy.special import betainc

        log_e += math.log(betainc(n - yes + 1, yes + 1, 1 - line))
    if kind == "binary":
        return log_e
    logs = [(stake * sum_y + penalty * sum_y2 / line) / line for stake, penalty in _BETS]
    most = max(log_e, *logs)
    bets = sum(math.exp(log_wealth - most) for log_wealth in logs) / len(logs)
    return most + math.log((math.exp(log_e - most) + bets) / 2)


def lower_bound(sample: Sample, log_level: float) -> Floats:
    """The line at which the e-value reaches the level; the end of the scale if it never does."""
    return (_normal_bound if sample.kind == "real" else _bounded_bound)(sample, log_level)


def _normal_bound(sample: Sample, log_level: float) -> Floats:
    counts, groups = np.unique(sample.n, return_inverse=True)
    top = np.sqrt(counts)
    ratio = _solve(lambda at, x: _log_e_normal(counts[at], x), log_level, np.minimum(top, 3.0), top)[groups]
    reachable = np.isfinite(ratio)
    n, squared = sample.n[reachable], ratio[reachable] ** 2
    low = np.full(len(ratio), -np.inf)
    low[reachable] = sample.mean[reachable] - np.sqrt(
        squared * sample.scatter[reachable] / (n * (n - squared))
    )
    return low


def _bounded_bound(sample: Sample, log_level: float) -> Floats:
    from scipy import special

    n = sample.n
    log_beta = special.betaln(n * sample.mean + 1, n - n * sample.mean + 1)
    centre = (n * sample.mean + 0.5) / (n + 1)
    start = np.log(centre / (1 - centre))

    def line(at: Ints | slice, distance: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(distance - start[at])))

    def log_e(at: Ints, distance: Floats) -> Floats:
        part, lines = sample.take(at), line(at, distance)
        return _with_bets(part, lines, _log_e_yes_no_floor(part, lines, log_beta[at]))

    reach = np.where(sample.mean > 0, start - _LOWEST_LOGIT, 0.0)
    guess = np.minimum(np.sqrt((2 * log_level + np.log(n + 1)) / ((n + 1) * centre * (1 - centre))), reach)
    distance = _solve(log_e, log_level, guess, reach)
    return np.asarray(np.minimum(line(slice(None), distance), sample.mean))


def _solve(log_e: Callable[[Ints, Floats], Floats], log_level: float, guess: Floats, reach: Floats) -> Floats:
    """For each element, the x in (0, reach] at which `log_e` rises to the level; infinity if there is none.

    A log e-value is close to a parabola, so the secant method on its square root takes a few steps.
    SciPy's element-wise solver alone would cost more than a whole small result may.
    """
    roots = np.full(len(guess), np.inf)
    at = np.flatnonzero(reach > 0)
    x, reach = guess[at], reach[at]
    under, over = np.zeros(len(at)), np.full(len(at), np.inf)
    floor = np.clip(log_e(at, under), -50.0, log_level - 0.1)
    last_x, last_miss = under, -np.sqrt(log_level - floor)
    for step in range(200):
        if not len(at):
            break
        value = log_e(at, x)
        miss = np.sqrt(np.maximum(value - floor, 0.0)) - np.sqrt(log_level - floor)
        under, over = np.where(miss < 0, x, under), np.where(miss < 0, over, x)
        found = (np.abs(value - log_level) < 1e-6) | (over - under < 1e-13 * x)
        roots[at[found]] = x[found]
        with np.errstate(divide="ignore", invalid="ignore"):
            secant = x - miss * (x - last_x) / (miss - last_miss)
        trusted = (secant > under) & (secant < over) & (step < 12)
        proposal = np.where(trusted, secant, np.where(np.isfinite(over), (under + over) / 2, 4 * x))
        keep = ~found & (under < reach)
        last_x, last_miss, x = x[keep], miss[keep], np.minimum(proposal, reach)[keep]
        at, reach, under, over, floor = at[keep], reach[keep], under[keep], over[keep], floor[keep]
    return roots
