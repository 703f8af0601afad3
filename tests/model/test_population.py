import numpy as np
import pytest
from scipy import stats

from cutline.model.population import fit_population
from cutline.question import Question
from cutline.scales.evidence import Evidence


def evidence_of(values):
    return Evidence(np.full(len(values), values.shape[1]), values.sum(axis=1), (values**2).sum(axis=1))


def yes_no(means, repeats):
    return evidence_of((np.random.default_rng(1).random((len(means), repeats)) < means[:, None]) * 1.0)


def test_few_items_get_the_posterior_under_jeffreys_prior():
    evidence = yes_no(np.linspace(0.3, 0.9, 8), 25)
    posterior = fit_population(Question.parse(0.7), evidence).posterior(evidence)
    exact = stats.beta(evidence.total + 0.5, 25.5 - evidence.total)
    np.testing.assert_allclose(posterior.right[:, 1], exact.sf(0.7), atol=0.005)
    np.testing.assert_allclose(posterior.mean, exact.mean(), atol=0.005)


@pytest.mark.parametrize(("a", "b", "threshold"), [(12, 4, 0.8), (0.5, 20, 0.02)])
def test_many_items_get_the_posterior_under_their_true_population(a, b, threshold):
    evidence = yes_no(np.random.default_rng(0).beta(a, b, 20_000), 40)
    posterior = fit_population(Question.parse(threshold), evidence).posterior(evidence)
    exact = stats.beta(evidence.total + a, 40 + b - evidence.total)
    unlearned = stats.beta(evidence.total + 0.5, 40.5 - evidence.total)
    # Forty values an item don't pin the population down, so some distance remains however many there are.
    for found, wanted, default in [
        (posterior.right[:, 1], exact.sf(threshold), unlearned.sf(threshold)),
        (posterior.mean, exact.mean(), unlearned.mean()),
    ]:
        assert np.abs(found - wanted).mean() < np.abs(default - wanted).mean() / 2


def test_normal_items_are_shrunk_as_the_exact_posterior_is():
    random = np.random.default_rng(0)
    evidence = evidence_of(random.normal(random.normal(10, 1, (5000, 1)), 2, (5000, 4)))
    posterior = fit_population(Question.parse(11, "real"), evidence).posterior(evidence)
    exact = stats.norm((10 + evidence.mean) / 2, np.sqrt(0.5))
    assert np.abs(posterior.mean - exact.mean()).mean() < 0.08
    assert np.abs(posterior.right[:, 1] - exact.sf(11)).mean() < 0.03
