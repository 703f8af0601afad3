"""The population of a bounded scale when few items are measured, by Bayesian model averaging.

Each model is a beta distribution with point masses at the two ends of the scale:

    g ∝ Beta(a, b) + u·δ₀ + v·δ₁,        result = Σ g · P(a, b, u, v | values), over a grid.

Unlike one best fit, the average stays broad until the values show the shape, so it needs no rule for how
many items are enough.
"""

from __future__ import annotations

import functools

import numpy as np

from cutline.arrays import Floats

# ln a and ln b have a correlated normal prior about Jeffreys' ½. Two deviations reach from 0.025 to 10.
_JEFFREYS, _DEVIATION, _CORRELATION = 0.5, 1.5, 0.5
_LOGS = np.linspace(-2.0, 3.0, 21) * _DEVIATION
# The grid of u and v. Half of their prior is on 0, and the rest makes u/(1 + u) uniform.
_ODDS = np.r_[0.0, np.geomspace(0.03, 300.0, 24)]


def average_shape(walls: Floats, likelihood: Floats, counts: Floats) -> Floats:
    """The posterior mean of the weights on the cells between `walls`, which are on the scale from 0 to 1.

    `likelihood` has shape (states, cells), and `counts` says how many items are in each state.
    """
    betas, log_prior = _betas(walls.tobytes())
    chances = _ODDS / (1 + _ODDS) ** 2
    chances[0] = chances.sum()
    varying, is_low = likelihood @ betas.T, likelihood[:, 0] > likelihood[:, -1]
    # No item's values could come from both ends, so the likelihood splits into a factor for u and one for v.
    low, high = (
        np.log(chances)
        + np.transpose(
            [counts[at] @ np.log(varying[at] + odds * likelihood[at, end, None]) for odds in _ODDS]
        )
        for at, end in ((is_low, 0), (~is_low, -1))
    )
    total = 1 + _ODDS[:, None] + _ODDS
    logs = (log_prior[:, None] + low)[:, :, None] + high[:, None, :] - counts.sum() * np.log(total)
    shares = np.exp(np.maximum(logs - logs.max(), -60.0)) / total
    weights = shares.sum(axis=(1, 2)) @ betas
    weights[[0, -1]] += shares.sum(axis=(0, 2)) @ _ODDS, shares.sum(axis=(0, 1)) @ _ODDS
    return np.asarray(weights / weights.sum())


@functools.lru_cache(maxsize=4)
def _betas(walls: bytes) -> tuple[Floats, Floats]:
    """Shape (betas, cells), and the log of each one's prior chance. The end cells hold the tails."""
    from scipy.special import betainc

    a, b = (each.ravel() for each in np.meshgrid(_LOGS, _LOGS))
    log_prior = -(a * a - 2 * _CORRELATION * a * b + b * b) / (2 * (1 - _CORRELATION**2) * _DEVIATION**2)
    inner = np.frombuffer(walls)[1:-1]
    below = betainc(_JEFFREYS * np.exp(a)[:, None], _JEFFREYS * np.exp(b)[:, None], inner)
    return np.maximum(np.diff(below, prepend=0.0, append=1.0), 1e-30), log_prior
