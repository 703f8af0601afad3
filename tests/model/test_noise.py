"""Real values whose spread goes with their mean."""

import numpy as np
import pytest
from scipy import integrate, stats

from cutline.model.noise import Noise, fit_noise
from cutline.question import Question
from cutline.scales import Units, parse_scale
from cutline.scales.evidence import Evidence

MEANS = np.linspace(0.6, 1.6, 100)


def noise_of(values):
    evidence = Evidence(np.full(len(values), values.shape[1]), values.sum(axis=1), (values**2).sum(axis=1))
    return fit_noise(Question.parse(1, parse_scale("real"), 0), evidence)


def test_the_likelihood_under_a_curve_is_the_integral_of_the_quasi_score():
    noise = Noise(False, Units(), 1.0, np.inf, ((-1.0, 2.0), (0.5, 2.0)))
    means = np.linspace(-3, 3, 601)
    found = noise.log_likelihood(4.0, np.array([0.7]), means)[0]
    for cell in (150, 370, 600):
        wanted, _ = integrate.quad(lambda u: 4 * (0.7 - u) / noise.relative(np.array(u)), -3, means[cell])
        assert found[cell] - found[0] == pytest.approx(wanted, rel=1e-4)


def test_only_a_spread_that_goes_with_the_mean_gets_a_curve():
    random = np.random.default_rng(0)
    steady = [noise_of(random.normal(MEANS[:, None], 0.3, (100, 30))).curve for _ in range(50)]
    assert sum(curve is not None for curve in steady) <= stats.binom(50, 0.003).isf(1e-4)
    noise = noise_of(random.normal(MEANS[:, None], 0.3 * MEANS[:, None], (100, 30)))
    means = np.array([0.8, 1.4])
    deviations = noise.units.span * np.sqrt(noise.relative(noise.working(means)))
    # About 500 values bear on each point of the curve, which gives its root a standard error of 3%.
    np.testing.assert_allclose(deviations, 0.3 * means, rtol=0.15)
