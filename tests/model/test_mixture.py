import numpy as np
from scipy import optimize, special, stats

from cutline.model.mixture import mixture_weights


def test_em_finds_the_weights_that_a_general_optimiser_does():
    likelihood = stats.binom.pmf(np.arange(7)[:, None], 6, [0.1, 0.5, 0.9])
    counts, pseudo_counts = np.array([30.0, 18, 9, 12, 8, 3, 4]), np.array([0.5, 1.0, 2.0])

    def loss(logs):
        weights = special.softmax(logs)
        return -counts @ np.log(likelihood @ weights) - pseudo_counts @ np.log(weights)

    best = special.softmax(optimize.minimize(loss, np.zeros(3)).x)
    np.testing.assert_allclose(mixture_weights(likelihood, counts, pseudo_counts), best, atol=1e-3)
