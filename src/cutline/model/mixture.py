"""The weights of a mixture whose components are known, by expectation-maximisation (EM).

Let L[s, k] be the likelihood of observation s under component k, n[s] how often s was observed, and a[k] a
pseudo-count. Each step raises Σ_s n[s]·ln Σ_k w[k]·L[s, k] + Σ_k a[k]·ln w[k]:

    w[k] ∝ a[k] + Σ_s n[s] · w[k]·L[s, k] / Σ_j w[j]·L[s, j].
"""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats

# A change of a thousandth in a weight is far below its sampling error.
_TOLERANCE = 1e-3


def mixture_weights(likelihood: Floats, counts: Floats, pseudo_counts: Floats, steps: int = 300) -> Floats:
    """Start from the pseudo-counts, which must be positive, and take at most `steps` steps of EM.

    `likelihood` has shape (observations, components), and each row may be scaled by any factor.
    """
    weights: Floats = pseudo_counts / pseudo_counts.sum()
    for _ in range(steps):
        before, weights = weights, weights * ((counts / (likelihood @ weights)) @ likelihood) + pseudo_counts
        weights /= weights.sum()
        if np.abs(weights / before - 1).max() < _TOLERANCE:
            break
    return weights
