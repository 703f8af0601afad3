"""Two systems with yes/no values."""

import numpy as np
import pytest
from scipy import stats
from two_systems import SYSTEMS, checkpoints, imported, spend

from cutline import Study
from cutline.model.pair_population import DIFFERENCES, RATES, components, shares_between
from cutline.stopping.lookahead import Lookahead

BAND = (-0.25, 0.25)


def sides_of(differences):
    return np.array(["below", "within", "above"])[np.digitize(differences, BAND)]


def test_it_errs_less_than_equal_repeats_and_knows_how_often():
    rates, random = checkpoints(600), np.random.default_rng(0)
    study = Study(range(600), systems=SYSTEMS, threshold=BAND, budget=6000)
    result = spend(study, lambda item, system: random.random() < rates[system, item], batch=50)
    truth = sides_of(rates[1] - rates[0])
    wrong = np.sum([verdict.side for verdict in result] != truth)
    old, new = random.binomial(5, rates[:, None], (2, 200, 600)) / 5
    assert wrong < 0.7 * np.sum(sides_of(new - old) != truth, axis=1).mean()
    assert abs(wrong - result.expected_errors) < 5 * np.sqrt(result.expected_errors)
    overall = result.overall
    assert abs(overall.estimate - np.diff(rates, axis=0).mean()) < overall.high - overall.low < 0.05


@pytest.mark.parametrize(("items", "factor"), [(10, 0.5), (150, 0.85)])
def test_the_overall_interval_covers_when_every_rate_falls(items, factor):
    random, misses, runs = np.random.default_rng(0), [], 25
    for _ in range(runs):
        rates = random.beta(0.5, 0.5, items) * np.array([[1], [factor]])
        values = random.random((2, items, 4)) < rates[..., None]
        overall = imported(*values, threshold=BAND).result().overall
        misses.append(
            (overall.estimate - np.diff(rates, axis=0).mean()) / (overall.high - overall.low) * 3.92
        )
    # In standard errors, the misses have a root mean square of 1, give or take 0.14.
    assert 0.45 < np.sqrt(np.mean(np.square(misses))) < 1.55


def test_with_many_values_the_chances_are_those_of_two_beta_posteriors():
    yes = np.array([[1500, 1500, 30], [1410, 1330, 0]])
    result = imported(*(np.arange(3000) < yes[..., None]), threshold=-0.04).result()
    old, new = stats.beta.rvs(yes + 0.5, 3000.5 - yes, size=(40_000, 2, 3), random_state=0).swapaxes(0, 1)
    assert [verdict.p_above for verdict in result] == pytest.approx(
        (new - old > -0.04).mean(axis=0), abs=0.015
    )
    assert [verdict.estimate for verdict in result] == pytest.approx((yes[1] - yes[0]) / 3000, abs=1e-3)


def test_a_price_is_the_best_gain_for_each_value_among_the_plans():
    grid, n, yes = np.tensordot(components()[1], components()[0], 1), (3, 2), (3, 1)
    payoffs = shares_between(((-np.inf, -0.25), (-0.25, np.inf))).T.reshape(2, *DIFFERENCES.shape)
    posterior = grid * np.outer(*(stats.binom.pmf(s, count, RATES) for s, count in zip(yes, n, strict=True)))

    def right_after(*more):
        first, second = (stats.binom.pmf(np.arange(k + 1)[:, None], k, RATES) for k in more)
        return (
            np.einsum("ai,cij,bj->abc", first, posterior * payoffs, second).max(axis=2).sum()
            / posterior.sum()
        )

    plans = [(k0, k1) for k0 in (0, 1, 2, 4) for k1 in (0, 1, 2, 4) if k0 + k1]
    price, plan = max(((right_after(*plan) - right_after(0, 0)) / sum(plan), plan) for plan in plans)
    index, system = Lookahead(grid, payoffs, [-0.25], 0.0, 1).best(n, yes, (0, 0), 0.5, 0.0)
    assert (np.exp(-index), system) == (pytest.approx(price), int(plan[1] > plan[0]))


def test_a_system_that_is_well_known_is_left_alone():
    random = np.random.default_rng(0)
    study = Study(range(40), systems=SYSTEMS, threshold=-0.2, budget=400)
    study.import_results([(item, value % 2) for item in range(40) for value in range(100)], system="old")
    result = spend(study, lambda item, system: random.random() < 0.5 - 0.4 * system * (item % 2), batch=10)
    assert sum(verdict.systems["new"].n for verdict in result) > 380


def test_a_retraction_changes_the_next_choices_as_it_does_in_a_reopened_study(tmp_path):
    study = Study(range(3), systems=SYSTEMS, threshold=-0.2, budget=900, storage=tmp_path / "s.db")
    tickets = study.ask(200)
    study.tell_many([(ticket, ticket.repeat % 3 > 0) for ticket in tickets])
    study.release(*study.ask(1))
    study.retract(*[ticket for ticket in tickets if (ticket.item, ticket.system) == (0, "new")][:20])
    asked = study.ask(12)
    study.release(*asked)
    with Study.open(tmp_path / "s.db") as reopened:
        assert [(each.item, each.system) for each in reopened.ask(12)] == [(x.item, x.system) for x in asked]
    study.close()


def test_the_cheaper_system_gets_more_tickets():
    random = np.random.default_rng(0)
    study = Study(range(20), systems=SYSTEMS, threshold=0.0, budget=1500, costs={"old": 1, "new": 9})
    result = spend(study, lambda *_: random.random() < 0.5, batch=5)
    old, new = (sum(verdict.systems[name].n for verdict in result) for name in SYSTEMS)
    # Neyman's allocation goes as one over the square root of the cost.
    assert 2 < old / new < 4.5


def test_features_predict_the_items_that_were_not_reached():
    random, is_hit = np.random.default_rng(0), np.arange(400) % 2
    features = {"topic": np.where(is_hit, "dates", "sums")}
    study = Study(range(400), systems=SYSTEMS, threshold=-0.25, budget=300, features=features)
    result = spend(study, lambda item, system: random.random() < 0.9 - 0.8 * system * is_hit[item], batch=50)
    predicted = [verdict for verdict in result if verdict.predicted]
    assert len(predicted) == 250
    assert np.mean([(verdict.side == "below") == is_hit[verdict.item] for verdict in predicted]) > 0.95
