import numpy as np
import pytest
from scipy import optimize, special, stats

from cutline.items import Items
from cutline.model.kernel import Basis, Kernel, Ridge, log_evidence
from cutline.model.noise import Noise
from cutline.model.prediction import predict
from cutline.scales import Units
from cutline.scales.evidence import Evidence

SIZE, EFFECT = (each.ravel() for each in np.meshgrid(np.linspace(10, 200, 15), np.linspace(0.2, 0.8, 15)))
LOGITS = special.logit(stats.norm.cdf(EFFECT * np.sqrt(SIZE / 2) - 1.96))
NEAR = np.abs(LOGITS) < 2


@pytest.fixture
def process():
    """A few points, each of them a centre, and their covariance written out by hand."""
    random = np.random.default_rng(0)
    x, parameters = random.uniform(0.5, 2, (2, 9)), np.array([0.5, -1, -0.3, 0.2, 0.4, -0.6, 0.3, -0.5])
    u = stats.zscore([stats.boxcox(x[0], 0.3), stats.boxcox(x[1], -0.5)], axis=1)
    a, b = u[:, :, None] - u[:, None, :]
    covariance = np.exp(1 - ((np.exp(-0.3) * a) ** 2 + (np.exp(0.2) * b) ** 2 + (0.4 * a - 0.6 * b) ** 2) / 2)
    precision, y = random.uniform(1, 5, 9), random.normal(size=9)
    return x, parameters, precision, y, covariance


def test_the_evidence_is_a_normal_density_and_the_gradient_is_its_slope(process):
    x, parameters, precision, y, covariance = process
    value, _ = log_evidence(parameters, x, x, precision, precision * y)
    exact = stats.multivariate_normal.logpdf(y, cov=covariance + np.diag(np.exp(-2) + 1 / precision))
    assert value == pytest.approx(exact - stats.norm.logpdf(y, 0, precision**-0.5).sum(), abs=1e-6)

    def few_centres(parameters):
        return log_evidence(parameters, x[:, :4], x, precision, precision * y)

    gradient = optimize.approx_fprime(parameters, lambda at: few_centres(at)[0], 1e-6)
    assert few_centres(parameters)[1] == pytest.approx(gradient, rel=1e-3, abs=1e-3)


def test_leaving_an_item_out_is_conditioning_on_the_others(process):
    x, parameters, precision, y, covariance = process
    mean, variance = Ridge(
        Basis(Kernel.of(parameters), x, x).values, precision, precision * y, 0.1
    ).left_out()
    weights = np.linalg.solve(covariance[1:, 1:] + np.diag(0.1 + 1 / precision[1:]), covariance[1:, 0])
    assert (mean[0], variance[0]) == pytest.approx((weights @ y[1:], np.e - weights @ covariance[1:, 0]))


def predicted(logits, **features):
    n = np.where(NEAR, 200, 5)
    yes = np.random.default_rng(0).binomial(n, special.expit(logits)).astype(float)
    columns = {f"feature:{name}": x for name, x in ({"size": SIZE, "effect": EFFECT} | features).items()}
    return predict(
        Items(list(range(len(n))), columns), Noise(True, Units(), 1.0, np.inf), Evidence(n, yes, yes)
    )


def test_a_smooth_surface_is_found_though_a_few_items_are_off_it_or_lack_a_feature():
    off, lacking = np.flatnonzero(NEAR)[5::30], np.arange(len(SIZE)) % 50 == 7
    logits = LOGITS.copy()
    logits[off] += 3
    found = predicted(logits, size=np.where(lacking, np.nan, SIZE), junk=np.sin(np.arange(len(SIZE)) ** 2))
    on = NEAR & ~lacking
    # An item's own 200 values would place it to about 0.17.
    assert found.is_smooth and np.sqrt(np.mean((found.mean - LOGITS)[on] ** 2)) < 0.1
    assert found.deviation[on].max() < found.deviation[lacking].min()


def test_items_that_scatter_about_the_surface_are_predicted_no_more_surely_than_that():
    logits = LOGITS + np.random.default_rng(1).normal(0, 0.5, len(SIZE))
    found = predicted(logits)
    scores = ((found.mean - logits) / found.deviation)[NEAR]
    assert np.mean(scores**2) == pytest.approx(1, abs=4 * np.sqrt(2 / len(scores)))


def test_groups_that_no_surface_can_hold_are_left_to_the_regression():
    groups = np.arange(len(SIZE)) % 23
    effects = np.random.default_rng(2).normal(0, 0.6, 23)[groups]
    assert not predicted(LOGITS + effects, group=groups.astype(str).astype(object)).is_smooth
