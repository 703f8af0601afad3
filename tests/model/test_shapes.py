import itertools

import numpy as np
from scipy.stats import beta, binom

from cutline.model import shapes

WALLS = np.r_[0.0, 1e-9, np.linspace(0.02, 0.98, 49), 1 - 1e-9, 1.0]
MEANS = (WALLS[:-1] + WALLS[1:]) / 2


def test_the_average_is_that_of_every_shape_weighed_in_turn(monkeypatch):
    odds = np.array([0.0, 0.5, 3.0])
    monkeypatch.setattr(shapes, "_ODDS", odds)
    likelihood = binom.pmf(np.array([[0], [1], [2], [3]]), np.array([[2], [4], [5], [3]]), MEANS)
    counts, chances = np.array([9.0, 2.0, 3.0, 4.0]), [2 / 9 + 3 / 16, 2 / 9, 3 / 16]
    expected = np.zeros(len(MEANS))
    for a, b in itertools.product(shapes._LOGS, repeat=2):
        varying = np.diff(beta.cdf(WALLS, np.exp(a) / 2, np.exp(b) / 2))
        prior = np.exp(-(a * a - a * b + b * b) / (1.5 * 1.5**2))
        for low, high in itertools.product(range(3), repeat=2):
            weights = varying + np.r_[odds[low], np.zeros(len(MEANS) - 2), odds[high]]
            weights /= weights.sum()
            expected += (
                prior * chances[low] * chances[high] * np.prod((likelihood @ weights) ** counts) * weights
            )
    found = shapes.average_shape(WALLS, likelihood, counts)
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-5)
