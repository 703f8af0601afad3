"""The weights of a mixture whose components are known, by expectation-maximisation (EM).

Let L[s, k] be the likelihood of observation s under component k, n[s] how often s was observed, and a[k] a
pseudo-count. Each step raises Σ_s n[s]·ln Σ_k w[k]·L[s, k] + Σ_k a[k]·ln w[k]:

    w[k] ∝ a[k] + Σ_s n[s] · w[k]·L[s, k] / Σ_j w[j]·L[s, j].

EM crawls where components overlap, so after every two steps it extrapolates along them, and keeps the jump
if that fits better (SQUAREM, of Varadhan and Roland 2008).
"""

from __future__ import annotations

import math

import numpy as np

from cutline.arrays import Floats

# A change of a thousandth in a weight is far below its sampling error.
_TOLERANCE = 1e-3


def mixture_weights(likelihood: Floats, counts: Floats, pseudo_counts: Floats, steps: int = 300) -> Floats:
    """Start from the pseudo-counts, which must be positive, and take about `steps` steps of EM at most.

    `likelihood` has shape (observations, components), and each row may be scaled by any factor.
    """

    def step(weights: Floats) -> Floats:
        weights = weights * ((counts / (likelihood @ weights)) @ likelihood) + pseudo_counts
        return np.asarray(weights / weights.sum())

    def fit(weights: Floats) -> float:
        return float(counts @ np.log(likelihood @ weights) + pseudo_counts @ np.log(weights))

    weights: Floats = pseudo_counts / pseudo_counts.sum()
    longest = 1.0
    for _ in range(max(steps // 3, 1)):
        once = step(weights)
        twice = step(once)
        # Extrapolating the square roots keeps the weights positive.
        start = np.sqrt(weights)
        move = np.sqrt(once) - start
        bend = np.sqrt(twice) - start - 2 * move
        length = min(max(math.sqrt((move @ move) / max(bend @ bend, 1e-300)), 1.0), longest)
        jumped = step((start + 2 * length * move + length**2 * bend) ** 2 + 1e-300)
        is_better = fit(jumped) >= fit(twice)
        longest = (
            4 * longest if is_better and length == longest else longest if is_better else max(length / 4, 1.0)
        )
        before, weights = weights, jumped if is_better else twice
        if np.abs(weights / before - 1).max() < _TOLERANCE:
            break
    return weights
