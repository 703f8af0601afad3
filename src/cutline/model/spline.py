"""Efron's g-modelling with P-splines: a smooth population of true means, fitted to noisy observations.

The population puts the weight g ∝ default·exp(Bθ) on its cells, where B is a cubic B-spline basis. With Lᵢ
the likelihood of item i's values in each cell, θ maximises

    Σᵢ ln(Lᵢ·g) − ½·θᵀPθ,    P = Σₖ λₖ·Sₖ + ridge·I,

where each Sₖ sums squared differences of θ (Eilers and Marx 1996). The steps are Newton's, with the outer
product of the scores for the information J (BHHH). Between steps, the Fellner–Schall update (Wood and
Fasiolo 2017) moves each λₖ toward the value that maximises the marginal likelihood, under a weak prior:

    λₖ ← (λₖ·tr((P⁻¹ − (J + P)⁻¹)·Sₖ) + 1) / (θᵀSₖθ + 1/λ₀).

The basis is rotated so that every Sₖ, and so P, is diagonal.
"""

from __future__ import annotations

import functools

import numpy as np

from cutline.arrays import Floats, Ints

# Where the data say nothing, this keeps the log-density within about ten of the default's.
_RIDGE = 0.01
# Most fits take 3 to 12 steps. A longer step than this is nearly always halved back.
_MOST_STEPS, _LONGEST_STEP = 60, 8.0
# Strata differ by a coarse spline, with this many intervals along the cells and across the strata.
_ALONG, _ACROSS = 5, 3


def fit_log_spline(
    likelihood: Floats, counts: Floats, strata: Ints, default: Floats, positions: Floats, places: Floats
) -> Floats:
    """The fitted weights, with the shape (strata, cells) of `default`.

    `likelihood` has shape (states, cells). `counts` and `strata` say how many items are in each state, and in
    which stratum. The spline has a knot at each whole number of the cells' `positions`. Several strata share
    it, and add a tensor-product spline that varies smoothly with their `places`.
    """
    basis, bending = _penalised_basis(positions, 2)
    split, several, roughness = basis.shape[1], len(default) > 1, bending[None]
    if several:
        along, along_bending = _penalised_basis(positions / positions[-1] * _ALONG, 1)
        spread = np.r_[(places - places.min()) / max(np.ptp(places), 1e-9), 1] * _ACROSS
        across, across_bending = _penalised_basis(spread, 1)
        # The added constants also penalise a bend that is the same in all cells, or in all strata.
        own = np.kron(along_bending + 0.05, across_bending + 0.2)
        basis, across = np.hstack([basis, along]), across[:-1]
        roughness = np.array([np.r_[bending, 0 * own], np.r_[0 * bending, own]])
    # λ₀. The defaults of several strata are already fitted, and need less bending.
    usual = 10.0 if several else 1.0

    def evaluate(theta: Floats) -> tuple[Floats, Floats, float]:
        exponent = (basis[:, :split] @ theta[:split])[None]
        if several:
            exponent = exponent + across @ (along @ theta[split:].reshape(along.shape[1], -1)).T
        weights = default * np.exp(np.maximum(exponent - exponent.max(axis=1, keepdims=True), -60.0))
        weights /= weights.sum(axis=1, keepdims=True)
        marginal = np.vecdot(likelihood, weights[strata]) if several else likelihood @ weights[0]
        return weights, marginal, float(counts @ np.log(marginal))

    def scores_at(weights: Floats, marginal: Floats) -> Floats:
        """For each state, the posterior mean of the basis less its prior mean."""
        if not several:
            return np.asarray(likelihood @ (weights.T * basis) / marginal[:, None] - weights @ basis)
        scores = (likelihood * weights[strata]) @ basis / marginal[:, None] - (weights @ basis)[strata]
        own = scores[:, split:, None] * across[strata, None, :]
        return np.hstack([scores[:, :split], own.reshape(len(scores), -1)])

    theta, smoothing = np.zeros(roughness.shape[1]), np.full(len(roughness), usual)
    weights, marginal, fit = evaluate(theta)
    for _ in range(_MOST_STEPS):
        penalty, scores = smoothing @ roughness + _RIDGE * usual**0.5, scores_at(weights, marginal)
        gradient = counts @ scores - penalty * theta
        covariance = np.linalg.inv((scores.T * counts) @ scores + np.diag(penalty))
        step = covariance @ gradient
        promised, before = float(gradient @ step), fit - penalty @ theta**2 / 2
        step /= max(np.sqrt(step @ step) / _LONGEST_STEP, 1.0)
        for _ in range(20):
            trial = theta + step
            weights, marginal, fit = evaluate(trial)
            if fit - penalty @ trial**2 / 2 >= before:
                break
            step /= 2
        theta = trial
        freedom = smoothing * (roughness @ (1 / penalty - covariance.diagonal()))
        wanted = (freedom + 1) / (roughness @ theta**2 + 1 / usual)
        # The step promised a twentieth of a unit of log-likelihood, far less than its sampling error.
        if promised < 0.1 * usual and np.abs(np.log(wanted / smoothing)).max() < 0.1 * usual**0.5:
            break
        smoothing = wanted
    return weights


def _penalised_basis(positions: Floats, order: int) -> tuple[Floats, Floats]:
    """The rotated basis at these positions, and the diagonal of S for differences of this order."""
    # scipy.interpolate has the same B-spline, but is several times as slow to import.
    from scipy.ndimage import map_coordinates

    distances = positions[:, None] - np.arange(-1, round(positions[-1]) + 2)
    basis = map_coordinates([1.0], distances[None], order=3, mode="grid-constant", prefilter=False)
    bending, rotation = _eigenvectors(basis.shape[1], order)
    return basis @ rotation, bending


@functools.cache
def _eigenvectors(size: int, order: int) -> tuple[Floats, Floats]:
    differences = np.diff(np.eye(size), order, axis=0)
    return np.linalg.eigh(differences.T @ differences)
