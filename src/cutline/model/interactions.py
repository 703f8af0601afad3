"""The regression's term for features that act together: a Gaussian kernel, by Nyström's approximation.

With k(x, z) = exp(−|x − z|²/2w²) and centres z_j, the inputs are Λ^(−½)·Uᵀ·k(z, x), where U·Λ·Uᵀ is the
kernel among the centres. Larger eigenvalues belong to smoother functions.
"""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats
from cutline.model.inputs import Inputs, Matrix, Rows, Term, sample_of

# A block of eigenfunctions starts at each of these. In two dimensions they are about the polynomials of one
# degree, and the 28 centres reach degree 6. The regression learns a variance for each block.
_BLOCKS, _CENTRES = (0, 3, 6, 10, 15), 28
# These bound the time of a fit.
_MOST_FEATURES, _POINTS = 12, 1000


class Interactions:
    """Distances weigh each feature by its `importance`, or a few useless ones would hide the rest."""

    def __init__(self, inputs: Inputs, importance: dict[str, float]) -> None:
        names = sorted(inputs.coordinates, key=lambda name: -importance.get(name, 0.0))[:_MOST_FEATURES]
        weights = np.array([importance.get(name, 0.0) for name in names]) + 1e-12
        # A feature with no effect of its own keeps some weight, since it may act only with another.
        weights = weights / weights.sum() + 0.8 / len(names) ** 2
        self._coordinates = {
            name: (inputs.coordinates[name], (weight / weights.sum()) ** 0.5)
            for name, weight in zip(names, weights.tolist(), strict=True)
            if weight > 0.02 * weights.max()
        }
        self._sample = sample_of(np.arange(inputs.items), _POINTS)
        points = self._place(self._sample)
        chosen, gap = farthest_points(points, _CENTRES)
        self._centres, self._width = points[:, chosen], min(4 * gap, 2.0)
        sizes, vectors = np.linalg.eigh(self._kernel(self._centres).astype(np.float64))
        self._basis = (vectors / np.sqrt(np.maximum(sizes, 1e-4 * sizes[-1]))).T[::-1].astype(np.float32)
        blocks = tuple(start for start in _BLOCKS if start < len(sizes))
        for block in np.split(self._basis, blocks[1:]):
            block /= np.sqrt(np.square(block @ self._kernel(points)).sum(axis=0).mean() + 1e-12)
        self.term = Term(
            "interactions", "", lambda rows: self._basis @ self._kernel(self._place(rows)), blocks
        )

    def _place(self, rows: Rows, shuffled: str | None = None) -> Matrix:
        parts = {name: values(rows) * scale for name, (values, scale) in self._coordinates.items()}
        if shuffled is not None:
            parts[shuffled] = np.random.default_rng(0).permutation(parts[shuffled], axis=1)
        return np.concatenate(list(parts.values()), dtype=np.float32)

    def _kernel(self, points: Matrix) -> Matrix:
        return gaussian_kernel(self._centres / self._width, points / self._width)

    def shares(self, coefficients: Floats) -> dict[str, float]:
        """Permutation importance: each feature's share in this term, by how much shuffling it changes."""
        plain, *others = (
            coefficients @ self._basis @ self._kernel(self._place(self._sample, name))
            for name in (None, *self._coordinates)
        )
        changes = np.var(np.array(others) - plain, axis=1) + 1e-30
        return dict(zip(self._coordinates, (changes / changes.sum()).tolist(), strict=True))


def gaussian_kernel(centres: Matrix, points: Matrix) -> Matrix:
    """exp(−|z − x|²/2) for each column z of the centres and x of the points."""
    exponent = centres.T @ points
    exponent -= np.square(centres).sum(axis=0)[:, None] / 2
    exponent -= np.square(points).sum(axis=0) / 2
    # Products of smaller values would be subnormal, and slow.
    return np.asarray(np.exp(np.maximum(exponent, -30.0, out=exponent), out=exponent))


def farthest_points(points: Matrix, count: int) -> tuple[list[int], float]:
    """Columns that cover the points, each the farthest from those before it, and the last one's distance."""
    chosen, nearest, gap = [0], np.full(points.shape[1], np.inf), 1.0
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(points - points[:, chosen[-1:]]).sum(axis=0))
        if nearest.max() < 1e-6:
            break
        chosen.append(int(nearest.argmax()))
        gap = float(np.sqrt(nearest.max()))
    return chosen, gap
