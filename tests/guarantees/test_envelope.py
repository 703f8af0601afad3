"""Guarantees on scale "real", for values as people bring them."""

import numpy as np
import pytest
from studies import finish, result_of

from cutline import Study
from cutline.scales.envelope import envelope_of
from cutline.scales.evidence import Evidence

MEANS = np.linspace(0.2, 6.0, 60)
DRAWS = {
    "stalls": lambda random, means: (
        means * (random.normal(0.7, 0.05, means.shape) + 10 * (random.random(means.shape) < 0.03))
    ),
    "lognormal": lambda random, means: means * random.lognormal(-1.125, 1.5, means.shape),
    "counts": lambda random, means: 1.0 * random.poisson(means),
    "skewed downward": lambda random, means: means + 1 - random.exponential(size=means.shape),
}


def is_flagged(rows):
    sums = Evidence(np.full(len(rows), rows.shape[1]), rows.sum(axis=1), (rows**2).sum(axis=1))
    return envelope_of(list(rows), sums) is not None


@pytest.mark.parametrize("n", [3, 8, 40])
def test_normal_values_pass_for_normal_though_their_spread_grows_with_their_mean(n):
    random, means = np.random.default_rng(n), np.tile(MEANS[:, None], n)
    # The two tests together fail a thousandth of such studies, so 3 of 200 would be one chance in 900.
    assert sum(is_flagged(random.normal(means, 0.3 * means)) for _ in range(200)) < 3


@pytest.mark.parametrize("shape", DRAWS)
def test_intervals_cover_and_settled_verdicts_are_right(shape):
    random, missed, settled, wrong = np.random.default_rng(0), 0, 0, 0
    for n in (8, 20, 400):
        result = result_of(DRAWS[shape](random, np.tile(MEANS[:, None], n)), threshold=1, scale="real")
        assert any("not normal" in line for line in result.checks)
        missed += sum(not verdict.low <= MEANS[verdict.item] <= verdict.high for verdict in result)
        settled += len(result.settled)
        wrong += sum((result[item].side == "above") != (MEANS[item] >= 1) for item in result.settled)
    assert missed <= 0.05 * 3 * len(MEANS) and wrong <= 0.05 * settled and settled >= 10


@pytest.mark.parametrize("policy", ["auto", "uniform"])
def test_a_study_that_goes_on_until_settled_allows_for_stalls(policy):
    random, means = np.random.default_rng(1), np.r_[np.full(6, 1.25), np.full(6, 8.0)]
    study = Study(range(12), threshold=1, scale="real", budget=2500, until="settled", policy=policy)
    study.import_results([(0, 0.9), (0, 0.85), (0, 13.0), (0, 0.88), (0, 0.91), (0, 0.86)])
    result = finish(study, lambda items: DRAWS["stalls"](random, means[items]), 100)
    assert set(range(6, 12)) <= set(result.settled) <= set(result.above)
    assert len(result.settled) == 12 or result.spent == 2500


def test_a_wild_first_value_is_measured_again():
    random, means = np.random.default_rng(0), np.linspace(-2, 2, 40)
    study = Study(range(40), threshold=0, scale="real", budget=600)
    study.import_results([(0, means[0] + 45)])
    study.import_results([(item, random.normal(means[item])) for item in range(1, 40) for _ in range(2)])
    assert study.result()[0].p_correct < 0.95
    assert finish(study, lambda items: random.normal(means[items]), 1)[0].n > 1
