"""Smooth functions of several features at once: the eigenfunctions of a Gaussian kernel (Nyström)."""

from __future__ import annotations

from typing import Any

import numpy as np

from cutline.arrays import Floats
from cutline.model.inputs import Inputs, Matrix, Rows, Term, sample_of

# A broad kernel and a fine one: their centres, their width in gaps between those, its limit in standard
# deviations of the items, and their bands of functions. The data choose how much each band counts.
KERNELS = ((28, 4.0, 2.0, (0, 3, 6, 10, 15)), (80, 2.0, 1.0, (0, 16, 36)))
_MOST_FEATURES, _POINTS = 12, 1000


class Surface:
    """Distances count each feature by its `importance`, or a few useless ones would hide the rest."""

    def __init__(self, inputs: Inputs, importance: dict[str, float], kernel: tuple[Any, ...]) -> None:
        count, gaps, widest, starts = kernel
        names = sorted(inputs.coordinates, key=lambda name: -importance.get(name, 0.0))[:_MOST_FEATURES]
        weights = np.array([importance.get(name, 0.0) for name in names]) + 1e-12
        weights = weights / weights.sum() + 0.8 / len(names) ** 2
        self._coordinates = {
            name: (inputs.coordinates[name], (weight / weights.sum()) ** 0.5)
            for name, weight in zip(names, weights.tolist(), strict=True)
            if weight > 0.02 * weights.max()
        }
        self._sample = sample_of(np.arange(inputs.items), _POINTS)
        points = self._place(self._sample)
        self._centres, gap = _spread_out(points, count)
        self._width = min(gaps * gap, widest)
        sizes, vectors = np.linalg.eigh(self._kernel(self._centres).astype(np.float64))
        self._basis = (vectors / np.sqrt(np.maximum(sizes, 1e-4 * sizes[-1]))).T[::-1].astype(np.float32)
        bands = tuple(start for start in starts if start < len(sizes))
        for band in np.split(self._basis, bands[1:]):
            band /= np.sqrt(np.square(band @ self._kernel(points)).sum(axis=0).mean() + 1e-12)
        self.term = Term("surface", "", lambda rows: self._basis @ self._kernel(self._place(rows)), bands)

    def _place(self, rows: Rows, shuffled: str | None = None) -> Matrix:
        parts = {name: values(rows) * scale for name, (values, scale) in self._coordinates.items()}
        if shuffled is not None:
            parts[shuffled] = np.random.default_rng(0).permutation(parts[shuffled], axis=1)
        return np.concatenate(list(parts.values()), dtype=np.float32)

    def _kernel(self, points: Matrix) -> Matrix:
        closeness = 2 * self._centres.T @ points
        closeness -= np.square(self._centres).sum(axis=0)[:, None]
        closeness -= np.square(points).sum(axis=0)
        closeness *= 0.5 / self._width**2
        return np.asarray(np.exp(np.maximum(closeness, -30.0, out=closeness), out=closeness))

    def credit(self, coefficients: Floats) -> dict[str, float]:
        """Each feature's share in a surface, by how much shuffling that feature changes it."""
        plain, *others = (
            coefficients @ self._basis @ self._kernel(self._place(self._sample, name))
            for name in (None, *self._coordinates)
        )
        changes = np.var(np.array(others) - plain, axis=1) + 1e-30
        return dict(zip(self._coordinates, (changes / changes.sum()).tolist(), strict=True))


def _spread_out(points: Matrix, count: int) -> tuple[Matrix, float]:
    """Centres that cover the points, each the farthest from those before it, and the last one's distance."""
    chosen, nearest, gap = [0], np.full(points.shape[1], np.inf), 1.0
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(points - points[:, chosen[-1:]]).sum(axis=0))
        if nearest.max() < 1e-6:
            break
        chosen.append(int(nearest.argmax()))
        gap = float(np.sqrt(nearest.max()))
    return points[:, chosen], gap
