"""Inverting an e-value, for many items at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cutline.arrays import Floats, Ints


def rise_to(
    log_e: Callable[[Ints, Floats], Floats], log_level: float, guess: Floats, reach: Floats
) -> Floats:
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
