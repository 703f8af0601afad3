"""Fitting a smooth population of true means to noisy observations of them."""

from __future__ import annotations

import numpy as np

from cutline.question import Floats

# Keeps the log-density near the default's where the data say nothing.
_RIDGE = 0.01
_MOST_STEPS = 60


def fit_log_spline(likelihood: Floats, counts: Floats, default: Floats, positions: Floats) -> Floats:
    """Weights of the form default·exp(spline), by penalised maximum likelihood (Efron's g-modelling).

    `likelihood` has shape (states, cells), and `counts` says how many items are in each state. The spline
    is cubic, with a knot at each whole number of the cells' `positions`. The penalty is on its second
    differences, and the data choose how much (the Fellner–Schall update), so there is nothing to tune.
    """
    basis = _cubic_basis(positions)
    size = basis.shape[1]
    differences = np.diff(np.eye(size), 2, axis=0)
    roughness = differences.T @ differences

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats, float]:
        exponent = basis @ coefficients
        weights = default * np.exp(np.maximum(exponent - exponent.max(), -60.0))
        weights /= weights.sum()
        marginal = likelihood @ weights
        return weights, marginal, float(counts @ np.log(marginal))

    coefficients, smoothing = np.zeros(size), 1.0
    weights, marginal, fit = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        penalty = smoothing * roughness + _RIDGE * np.eye(size)
        scores = likelihood @ (weights[:, None] * basis) / marginal[:, None] - weights @ basis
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
        freedom = smoothing * np.sum((np.linalg.inv(penalty) - covariance) * roughness)
        # The two 1s are a weak prior, which holds the smoothing near 1 while the data say little.
        wanted = (freedom + 1) / (coefficients @ roughness @ coefficients + 1)
        if promised < 0.02 and abs(np.log(wanted / smoothing)) < 0.1:
            break
        smoothing = float(np.sqrt(wanted * smoothing))
    return weights


def _cubic_basis(positions: Floats) -> Floats:
    distance = np.abs(positions[:, None] - np.arange(-1, round(positions[-1]) + 2))
    return np.asarray((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6)
