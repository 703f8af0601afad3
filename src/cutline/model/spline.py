"""Fitting a smooth population of true means to noisy observations of them."""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats, Ints

# Keeps the log-density near the default's where the data say nothing.
_RIDGE = 0.01
_MOST_STEPS = 60
# How strata may differ from one another: the intervals of a coarse spline over the cells, and over them.
_ALONG, _ACROSS = 5, 3


def fit_log_spline(
    likelihood: Floats, counts: Floats, strata: Ints, default: Floats, positions: Floats, places: Floats
) -> Floats:
    """Weights of the form default·exp(spline), by penalised maximum likelihood (Efron's g-modelling).

    `likelihood` has shape (states, cells); `counts` and `strata` say how many items are in each state, and
    of which stratum. `default` and the result have shape (strata, cells). The spline is cubic, with a knot
    at each whole number of the cells' `positions`. Several strata share it, and add a coarse one that varies
    smoothly with their `places`. The penalties are on differences of the coefficients, and the data choose
    how much (the Fellner–Schall update), so there is nothing to tune.
    """
    shared, several = _cubic_basis(positions), len(default) > 1
    along = _cubic_basis(positions / positions[-1] * _ALONG)[:, : None if several else 0]
    across = _cubic_basis(np.r_[(places - places.min()) / max(np.ptp(places), 1e-9), 1] * _ACROSS)[:-1]
    basis, split = np.hstack([shared, along]), shared.shape[1]
    size = split + along.shape[1] * across.shape[1]
    roughness = np.zeros((1 + several, size, size))
    roughness[0, :split, :split] = _differences(split, 2)
    if several:
        roughness[1, split:, split:] = np.kron(
            *(
                _differences(each.shape[1], 1) + ridge * np.eye(each.shape[1])
                for each, ridge in ((along, 0.05), (across, 0.2))
            )
        )
    # A weak prior on the smoothing. The strata's defaults are already fitted, and need less bending.
    usual = 10.0 if several else 1.0

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats, float]:
        own = coefficients[split:].reshape(along.shape[1], across.shape[1])
        exponent = shared @ coefficients[:split] + across @ (along @ own).T
        weights = default * np.exp(np.maximum(exponent - exponent.max(axis=1, keepdims=True), -60.0))
        weights /= weights.sum(axis=1, keepdims=True)
        marginal = (likelihood @ weights.T)[np.arange(len(strata)), strata]
        return weights, marginal, float(counts @ np.log(marginal))

    def scores_at(weights: Floats, marginal: Floats) -> Floats:
        sums = (likelihood * weights[strata]) @ basis if several else likelihood @ (weights.T * basis)
        scores = sums / marginal[:, None] - (weights @ basis)[strata]
        own = scores[:, split:, None] * across[strata, None, :]
        return np.hstack([scores[:, :split], own.reshape(len(scores), -1)])

    coefficients, smoothing = np.zeros(size), np.full(len(roughness), usual)
    weights, marginal, fit = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        penalty = np.tensordot(smoothing, roughness, 1) + _RIDGE * usual**0.5 * np.eye(size)
        scores = scores_at(weights, marginal)
        gradient = counts @ scores - penalty @ coefficients
        covariance = np.linalg.inv((scores.T * counts) @ scores + penalty)
        step = covariance @ gradient
        promised = float(gradient @ step)
        step /= max(np.abs(step).max() / 4, 1.0)
        before = fit - coefficients @ penalty @ coefficients / 2
        for _ in range(20):
            trial = coefficients + step
            weights, marginal, fit = evaluate(trial)
            if fit - trial @ penalty @ trial / 2 >= before:
                break
            step /= 2
        coefficients = trial
        freedom = smoothing * np.sum((np.linalg.inv(penalty) - covariance) * roughness, axis=(1, 2))
        wanted = (freedom + 1) / (roughness @ coefficients @ coefficients + 1 / usual)
        if promised < 0.02 * usual and np.abs(np.log(wanted / smoothing)).max() < 0.1 * usual**0.5:
            break
        smoothing = np.sqrt(wanted * smoothing)
    return weights


def _differences(size: int, order: int) -> Floats:
    """The matrix of the sum of squared differences."""
    differences = np.diff(np.eye(size), order, axis=0)
    return np.asarray(differences.T @ differences)


def _cubic_basis(positions: Floats) -> Floats:
    distance = np.abs(positions[:, None] - np.arange(-1, round(positions[-1]) + 2))
    return np.asarray((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6)
