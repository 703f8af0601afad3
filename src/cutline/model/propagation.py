"""Expectation propagation (EP), which lets a normal model of the items learn from values that aren't normal.

Let θ be an item's mean as a natural parameter, and N(θ; μ, v) its prediction from all the other items (the
cavity). EP replaces the item's likelihood L(θ) by a normal one, its site, with the precision τ and the
shift ν for which

    N(θ; μ, v)·exp(ν·θ − τ·θ²/2)   has the mean and the variance of   N(θ; μ, v)·L(θ).

Adaptive stopping biases an item's plain mean but not its likelihood, so the sites are free of that bias.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.model.noise import Noise
from cutline.scales.evidence import Evidence

# All sites are updated at once, which can oscillate unless each goes only part of the way.
DAMPING = 0.8
# Seven nodes give the moments to about 1% of a standard deviation, as the tests check.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class Prediction(NamedTuple):
    """For every item, a normal distribution of θ that leaves the item's own values out.

    `shares` says how much of the variance between the items each feature accounts for. `is_smooth` says
    that the means were found to be one smooth surface.
    """

    mean: Floats
    deviation: Floats
    shares: dict[str, float]
    is_smooth: bool = False


class Observations(NamedTuple):
    """The measured items' `rows`, and for each the information `t` and the mean `m` of `noise.py`."""

    rows: Ints
    t: Floats
    m: Floats
    noise: Noise

    @classmethod
    def of(cls, noise: Noise, evidence: Evidence) -> Observations:
        rows = np.flatnonzero(evidence.n)
        t, m = noise.information(evidence.take(rows))
        if not noise.bounded:
            # Winsorise at twice the central range, so that one wild item can't bend the fit for the rest.
            low, high = np.quantile(m, [0.02, 0.98])
            m = np.clip(m, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
        return cls(rows, t / noise.relative(m), m, noise)

    def take(self, some: Ints | slice) -> Observations:
        return Observations(self.rows[some], self.t[some], self.m[some], self.noise)

    def sites(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each item's τ and ν, given its cavity."""
        if not self.noise.bounded:
            return self.t, self.t * self.m
        _, moved, narrowed = self._moments(mean, variance)
        precision = np.maximum(1 / narrowed - 1 / variance, 1e-9 / variance)
        return precision, moved * (precision + 1 / variance) - mean / variance

    def log_density(self, mean: Floats, variance: Floats) -> Floats:
        """ln ∫ N(θ; μ, v)·L(θ) dθ, up to a constant for each item: how well its values were predicted."""
        if self.noise.bounded:
            return self._moments(mean, variance)[0]
        variance = variance + 1 / self.t
        return np.asarray(-((self.m - mean) ** 2 / variance + np.log(variance)) / 2)

    def _moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """The log mass, mean and variance of N(θ; μ, v)·L(θ) for a logit, by Gauss–Hermite about the mode."""
        t, m = self.t, self.m
        share = (t * m + 0.5) / (t + 1)
        own = (t + 1) * share * (1 - share)
        mode = (mean / variance + own * np.log(share / (1 - share))) / (1 / variance + own)
        for _ in range(4):
            chance = 1 / (1 + np.exp(np.minimum(-mode, 700.0)))
            curvature = 1 / variance + t * chance * (1 - chance)
            mode += np.clip((t * (m - chance) - (mode - mean) / variance) / curvature, -3.0, 3.0)
        width = 1 / np.sqrt(curvature)
        points = mode + width * _NODES[:, None]
        logs = t * (m * points - np.maximum(points, 0) - np.log1p(np.exp(-np.abs(points))))
        logs -= (points - mean) ** 2 / (2 * variance)
        peak = logs.max(axis=0)
        weights = np.exp(logs - peak) * (_NODE_WEIGHTS * np.exp(_NODES**2 / 2))[:, None]
        mass, first, second = _NODES ** np.arange(3)[:, None] @ weights
        log_mass = peak + np.log(mass * width / np.sqrt(variance))
        return log_mass, mode + width * first / mass, width**2 * (second / mass - (first / mass) ** 2)
