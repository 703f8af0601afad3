import numpy as np
import pytest
from brute_force import stopping_problem

import cutline
from cutline.question import Question
from cutline.theory.limit import fewest_errors

MEANS = np.array([0.05, 0.3, 0.3, 0.65, 0.9])


@pytest.mark.parametrize(
    ("threshold", "wrong_if"),
    [(0.5, [MEANS > 0.5, MEANS < 0.5]), ((0.2, 0.8), [MEANS > 0.2, abs(MEANS - 0.5) > 0.3, MEANS < 0.8])],
)
def test_the_limit_is_the_best_bound_over_prices(threshold, wrong_if):
    per_item, costs = 4, stopping_problem(MEANS, np.ones(5), np.array(wrong_if), 40)
    bounds = [min(costs(price, 0, 0)) - price * per_item for price in np.geomspace(0.1, 0.005, 40)]
    limit = fewest_errors(np.repeat(MEANS, 20), Question.parse(threshold), 100 * per_item)
    assert limit == pytest.approx(100 * max(bounds), rel=0.01)


def test_auto_comes_near_the_limit_and_stays_above_it():
    means = np.random.default_rng(0).beta(2, 1, 3000)
    limit = fewest_errors(means, Question.parse(0.8), 30_000)
    found = cutline.simulate(means, threshold=0.8, budgets=[30_000], runs=12)
    assert limit - 3 * found.aggregate_regret_se[0] < found.aggregate_regret[0] < 1.12 * limit


def test_a_population_on_one_side_needs_no_measuring():
    assert fewest_errors(np.array([0.6, 0.7]), Question.parse(0.5), 10) == 0
