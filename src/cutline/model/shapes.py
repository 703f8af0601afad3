"""What a few items say about the population of a bounded scale, as an average over simple shapes.

A shape is a beta distribution, beside some items that always give the lowest value and some that always give
the highest. Each counts by its posterior chance. So, unlike one best fit, the average is broad while the
values leave the shape in doubt, and needs no rule for how many items are enough.
"""

from __future__ import annotations

import functools

import numpy as np

from cutline.question import Floats

# The logs of a beta's two parameters are normal about those of Jeffreys' prior, and correlated.
_JEFFREYS, _DEVIATION, _CORRELATION = 0.5, 1.5, 0.5
_LOGS = np.linspace(-2.0, 3.0, 21) * _DEVIATION
# For each item that varies, how many keep to one end. As likely as not there are none.
_ODDS = np.r_[0.0, np.geomspace(0.03, 300.0, 24)]


def average_shape(walls: Floats, likelihood: Floats, counts: Floats) -> Floats:
    """The posterior mean of the weights on the cells between `walls`, which are on the scale from 0 to 1.

    `likelihood` has shape (states, cells), and `counts` says how many items are in each state.
    """
    betas, log_prior = _betas(walls.tobytes())
    # The share of the items at an end, beside those that vary, is uniform.
    chances = _ODDS / (1 + _ODDS) ** 2
    chances[0] = chances.sum()
    varying, is_low = likelihood @ betas.T, likelihood[:, 0] > likelihood[:, -1]
    # No state could come from both ends, so each end's odds can be weighed on their own states.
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
