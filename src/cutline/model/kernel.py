"""The covariance of a smooth surface, and the marginal likelihood by which its parameters are chosen.

    k(x, x′) = s²·exp(−½·Σ_j a_j²·(u_j − u′_j)² − ½·(Σ_j b_j·(u_j − u′_j))²),

where u_j is coordinate j after a Box–Cox transform with the power λ_j. The first sum gives each coordinate a
length scale of its own. The second adds one direction in which the surface may change much faster (a factor
analysis distance). If power depends on effect·√size, say, all the items along a boundary then inform one
another. Each item also has a nugget of its own, with the deviation σ.

The surface is represented by its values at some centres (the subset of regressors). If L·Lᵀ is the kernel
among those, it is β·φ(x) with φ(x) = L⁻¹·k(centres, x) and β ~ N(0, I), which is a ridge regression.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.model.interactions import gaussian_kernel


class Kernel(NamedTuple):
    """s and σ, and for each coordinate a, b and λ."""

    height: float
    nugget: float
    rates: Floats
    direction: Floats
    powers: Floats

    @classmethod
    def of(cls, parameters: Floats) -> Kernel:
        """From the optimiser's vector: ln s, ln σ, ln a, b and λ."""
        rates, direction, powers = parameters[2:].reshape(3, -1)
        return cls(np.exp(parameters[0]), np.exp(parameters[1]), np.exp(rates), direction, powers)

    @property
    def metric(self) -> Floats:
        return np.vstack([np.diag(self.rates), self.direction])


def warped(x: Floats, powers: Floats, standard: int) -> Floats:
    """u, scaled so that its first `standard` columns have a mean of 0 and a deviation of 1."""
    from scipy.special import boxcox

    u = boxcox(x, powers[:, None])
    u -= u[:, :standard].mean(axis=1, keepdims=True)
    return np.asarray(u / (u[:, :standard].std(axis=1, keepdims=True) + 1e-12))


class Basis:
    """`values` is φ at each column of x. `remainder` is the variance there that the centres don't reach."""

    def __init__(self, kernel: Kernel, centres: Floats, x: Floats) -> None:
        count = centres.shape[1]
        self.x = np.hstack([centres, x])
        self.u = warped(self.x, kernel.powers, count)
        self.points = kernel.metric @ self.u
        self.correlation = gaussian_kernel(self.points[:, :count], self.points)
        self.whiten = _inverse_root(np.asarray(self.correlation[:, :count]))
        self.values = kernel.height * self.whiten @ self.correlation[:, count:]
        self.remainder = np.maximum(kernel.height**2 - _squared_lengths(self.values), 0)


class Ridge:
    """The posterior N(`beta`, `root`ᵀ·`root`) of β, given sites τ and ν, and each item's own `variance`."""

    def __init__(self, basis: Floats, precision: Floats, shift: Floats, variance: Floats | float) -> None:
        damping = 1 + precision * variance
        self.weight, target = precision / damping, shift / damping
        scaled = basis * np.sqrt(self.weight)
        self.root = _inverse_root(scaled @ scaled.T + np.eye(len(basis)))
        self.whitened = self.root @ basis
        explained = self.whitened @ target
        self.beta = self.root.T @ explained
        self.mean, self.variance = self.beta @ basis, _squared_lengths(self.whitened)
        self.residual = target - self.weight * self.mean
        own = np.sum(variance * shift * target - np.log(damping))
        self.log_evidence = float((explained @ explained + own) / 2 + np.log(np.diag(self.root)).sum())

    def left_out(self) -> tuple[Floats, Floats]:
        """The surface's mean and variance at each item, had that item not been measured."""
        variance = self.variance / np.maximum(1 - self.weight * self.variance, 1e-9)
        return self.mean - variance * self.residual, variance


def log_evidence(
    parameters: Floats, centres: Floats, x: Floats, precision: Floats, shift: Floats
) -> tuple[float, Floats]:
    """The log marginal likelihood of the sites up to a constant, and its gradient.

    Each `by_…` is the derivative by that quantity, from the basis back to the parameters.
    """
    kernel, count = Kernel.of(parameters), centres.shape[1]
    basis = Basis(kernel, centres, x)
    ridge = Ridge(basis.values, precision, shift, kernel.nugget**2)
    by_basis = np.outer(ridge.beta, ridge.residual) - ridge.root.T @ (ridge.whitened * ridge.weight)
    excess = np.outer(ridge.beta, ridge.beta) + ridge.root.T @ ridge.root - np.eye(count)
    by_exponent = basis.whiten.T @ np.hstack([-excess @ basis.whiten / 2, kernel.height * by_basis])
    by_exponent *= basis.correlation
    points, first = basis.points, basis.points[:, :count]
    by_points = first @ by_exponent - points * by_exponent.sum(axis=0)
    by_points[:, :count] += points @ by_exponent.T - first * by_exponent.sum(axis=1)
    by_metric, by_u = by_points @ basis.u.T, kernel.metric.T @ by_points
    # Each power moves only its own coordinate, so one finite difference serves them all.
    slopes = (warped(basis.x, kernel.powers + 1e-6, count) - basis.u) / 1e-6
    return ridge.log_evidence, np.r_[
        np.trace(excess),
        kernel.nugget**2 * np.sum(ridge.residual**2 - ridge.weight + ridge.weight**2 * ridge.variance),
        np.diag(by_metric) * kernel.rates,
        by_metric[-1],
        np.sum(by_u * slopes, axis=1),
    ]


def _squared_lengths(columns: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", columns, columns))


def _inverse_root(matrix: Floats) -> Floats:
    """L⁻¹, where L·Lᵀ is the matrix."""
    from scipy.linalg.lapack import dtrtri

    # A smooth kernel's matrices are singular to rounding, unless a little is added to the diagonal.
    jitter = 1e-11 * np.trace(matrix) * np.eye(len(matrix))
    return np.asarray(dtrtri(np.linalg.cholesky(matrix + jitter), lower=True)[0])
