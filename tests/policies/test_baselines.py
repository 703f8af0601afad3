"""Each baseline against its definition, written out step by step, on the simulator's own values."""

import math

import numpy as np
import pytest
from scipy import stats

import cutline
from cutline.policies.thompson import chance_wrong
from cutline.randomness import item_keys
from cutline.simulation.values import first_values, normal

# Normal values leave no ties to break.
MEANS = np.array([0.1, 0.2, 0.25, 0.3, 0.42, 0.47, 0.53, 0.6, 0.75, 0.9])
K, LINE = len(MEANS), 0.5
VALUES = first_values(normal(MEANS, np.full(K, 0.5)), item_keys(0, range(1), K)[0], 3000)


def simulated(policy, budget):
    found = cutline.simulate(MEANS, sd=0.5, threshold=LINE, budgets=[budget], policy=policy, runs=1)
    return found.pulls[0].tolist()


def observed(n):
    sums, squares = (np.array([np.sum(VALUES[i, : n[i]] ** power) for i in range(K)]) for power in (1, 2))
    return sums / n, np.maximum(squares / n - (sums / n) ** 2, 0)


def test_augucb():
    budget, n, active, m, epsilon = 1000, np.ones(K, int), np.ones(K, bool), 0, 1.0

    def psi():
        return budget * epsilon / (128 * math.log(3 / 16 * K * math.log(K)) ** 2)

    def bounds():
        mean, variance = observed(n)
        return mean, np.sqrt(psi() * (variance + 1) * math.log(budget * epsilon) / (3 * 4 * n))

    end = K * math.ceil(2 * psi() * math.log(budget * epsilon) / epsilon)
    while n.sum() < budget:
        mean, s = bounds()
        n[np.where(active, np.abs(mean - LINE) - 2 * s, np.inf).argmin()] += 1
        mean, s = bounds()
        active &= ~((mean + s < LINE - s) | (mean - s > LINE + s))
        if n.sum() >= end and m <= math.floor(math.log2(budget / math.e) / 2):
            m, epsilon = m + 1, epsilon / 2
            end = n.sum() + active.sum() * math.ceil(2 * psi() * math.log(budget * epsilon) / epsilon)
    assert m >= 2 and 0 < active.sum() < K
    assert simulated("augucb", budget) == n.tolist()


def test_evt():
    n = np.full(K, 2)
    while n.sum() < 400:
        mean, variance = observed(n)
        n[np.argmin(np.sqrt(n) * (np.sqrt(variance + np.abs(mean - LINE)) - np.sqrt(variance)))] += 1
    assert simulated("evt", 400) == n.tolist()


def test_hdoc():
    n, active = np.ones(K, int), np.ones(K, bool)
    while n.sum() < 900:
        item = np.where(active, observed(n)[0] + np.sqrt(np.log(n.sum()) / (2 * n)), -np.inf).argmax()
        n[item] += 1
        mean, radius = observed(n)[0][item], math.sqrt(math.log(4 * K * n[item] ** 2 / 0.05) / (2 * n[item]))
        active[item] = not (mean - radius >= LINE or mean + radius < LINE)
    assert not active[-2:].any()
    assert simulated("hdoc", 900) == n.tolist()


def test_hdoc_spends_evenly_once_all_is_decided():
    found = cutline.simulate([0, 1, 1], threshold=0.5, budgets=[300], policy="hdoc", runs=2)
    assert found.pulls.tolist() == [[100] * 3]


@pytest.mark.parametrize("line", [0.02, 0.5, 0.8])
def test_thompsons_chances_are_the_beta_tails(line):
    for n in (1, 2, 5, 20, 1000):
        below = stats.beta.cdf(line, 1 + np.arange(n + 1), 1 + n - np.arange(n + 1))
        exact = np.minimum(below, 1 - below)
        found = np.array([chance_wrong(n, yes / n, line, True) for yes in range(n + 1)])
        np.testing.assert_allclose(found[exact > 1e-3], exact[exact > 1e-3], rtol=0.2 if n < 1000 else 0.01)


@pytest.mark.parametrize("scale", ["binary", "real"])
def test_thompson_chooses_as_drawing_until_a_guess_is_contradicted_does(scale):
    yes, n, draws = np.array([11, 7, 26, 1]), np.array([20, 20, 40, 5]), 3000
    study = cutline.Study(range(4), threshold=LINE, scale=scale, budget=9, policy="thompson")
    study.import_results([(item, int(j < yes[item])) for item in range(4) for j in range(n[item])])
    chosen = []
    for _ in range(draws):
        (ticket,) = study.ask()
        chosen.append(ticket.item)
        study.release(ticket)
    posterior = (
        stats.beta(1 + yes, 1 + n - yes) if scale == "binary" else stats.norm(yes / n, 0.5 / np.sqrt(n))
    )
    contradicts = ((posterior.rvs((200_000, 4), random_state=0) >= LINE) != (yes / n >= LINE)).sum(axis=0)
    assert stats.chisquare(np.bincount(chosen), contradicts / contradicts.sum() * draws).pvalue > 1e-3


@pytest.mark.parametrize("policy", ["augucb", "evt", "thompson", "hdoc"])
def test_sigma_and_the_scale_are_only_a_change_of_units(policy):
    options = {"budgets": [300], "runs": 1}
    wide = cutline.simulate(MEANS * 8, sd=4, threshold=4, policy=f"{policy}:sigma=4", **options)
    assert wide.pulls[0].tolist() == simulated(policy, 300)
    stars, shares = (
        cutline.simulate(
            np.array([[1, 2, 5], [3, 4, 4]]) * k,
            scale=(k, 5 * k),
            threshold=3.25 * k,
            policy=policy,
            **options,
        )
        for k in (1, 4)
    )
    assert stars.pulls.tolist() == shares.pulls.tolist()


@pytest.mark.parametrize("policy", ["augucb", "thompson", "hdoc"])
@pytest.mark.parametrize("question", [{"threshold": (0.2, 0.8)}, {"threshold": 0.5, "tolerance": 0.1}])
def test_what_a_baseline_cannot_honour_is_refused(policy, question):
    with pytest.raises(cutline.CutlineError, match="can't honour a band or a tolerance"):
        cutline.Study(range(4), budget=9, policy=policy, **question)
