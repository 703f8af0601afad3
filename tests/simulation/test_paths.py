"""The simulator's paths agree with each other, and with a live study."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cutline
from cutline.randomness import item_keys
from cutline.simulation.experiments import experiment_for
from cutline.simulation.runs import batch_sizes, run_block
from cutline.simulation.setups import SETUPS
from cutline.simulation.values import first_values

FORMULAS = [
    "lsa",
    "apt:epsilon=0",
    "apt",
    "ucbe:H=300",
    "ucbe:b=-1,H=300",
    "optkg",
    "uniform",
    "fwt",
    "kl-lsa",
    "evt",
]
YES_NO = {"means": [0.1, 0.42, 0.5, 0.55, 0.55, 0.9, 1.0], "threshold": 0.5}
RATINGS = {"means": [[1, 2, 5], [3, 4], [2, 3, 3, 4, 5], [5], [1, 4]], "scale": (1, 5), "threshold": 3.3}
NORMAL = {"means": [99.0, 99.8, 100.1, 100.4, 103.0], "sd": [1, 2, 1, 0.5, 1], "threshold": 100.0}


def widest_first(n, mean, variance, threshold):
    return abs(mean - threshold) * n / (variance + 0.1)


def assert_paths_agree(experiment, runs):
    fast, plain = (run_block(replace(experiment, by_level=flag), runs) for flag in (True, False))
    np.testing.assert_array_equal(fast.pulls, plain.pulls)
    np.testing.assert_array_equal(fast.errors, plain.errors)


chances = st.one_of(st.floats(0, 1), st.sampled_from([0.0, 0.02, 0.49, 0.5, 0.51, 1.0]))


@pytest.mark.parametrize("policy", FORMULAS)
@settings(max_examples=40)
@given(
    means=st.lists(chances, min_size=1, max_size=12),
    threshold=st.sampled_from([0.5, 0.5, 0.02, 0.8, 1 / 3]),
    budgets=st.lists(st.integers(1, 20_000), min_size=1, max_size=3),
    tolerance=st.sampled_from([0, 0, 0.01]),
    seed=st.integers(0, 2**40),
)
def test_by_level_gives_the_plain_loops_counts(policy, means, threshold, budgets, tolerance, seed):
    experiment = experiment_for(
        means,
        threshold=threshold,
        budgets=budgets,
        tolerance=0 if policy == "optkg" else tolerance,
        policy=policy,
        seed=seed,
    )
    assert_paths_agree(experiment, range(5))


@pytest.mark.parametrize("policy", [*FORMULAS, "ucbe:b=4", "optkg:a=0.5,b=0.5"])
@pytest.mark.parametrize("setup", [1, 2, 3, 5])
def test_by_level_on_the_papers_setups(policy, setup):
    means, budget = SETUPS[setup]
    experiment = experiment_for(means, threshold=0.5, budgets=[budget // 3, budget], policy=policy)
    assert_paths_agree(experiment, range(12 if setup < 3 else 4))


@pytest.mark.parametrize("policy", ["lsa", "apt", "ucbe:H=300", "uniform", "fwt"])
@pytest.mark.parametrize(
    "items",
    [
        RATINGS,
        NORMAL,
        {**NORMAL, "tolerance": 0.05},
        {**RATINGS, "threshold": (2.5, 3.6)},
        {**YES_NO, "threshold": (0.2, 0.8), "tolerance": 0.02},
        {"means": [[0, 1], [0, 0, 1], [1]], "scale": "real", "threshold": 0.45},
    ],
)
def test_by_level_on_other_values_and_questions(policy, items):
    assert_paths_agree(experiment_for(**items, budgets=[3, 70, 5000], policy=policy), range(12))


def test_by_level_where_every_index_is_infinite_or_an_item_is_left_unmeasured():
    experiment = experiment_for(**NORMAL, budgets=[2, 5, 90], policy="lsa:sigma=1e-200")
    assert_paths_agree(experiment, range(5))


def live_counts(experiment, items, policy, batches):
    budget = sum(batches)
    values = first_values(
        experiment.source, item_keys(experiment.seed, range(1), len(items["means"]))[0], budget
    )
    study = cutline.Study(
        range(len(values)),
        threshold=items["threshold"],
        scale=str(experiment.question.scale),
        budget=budget,
        policy=policy,
        seed=experiment.seed,
    )
    for batch in batches:
        study.tell_many([(ticket, values[ticket.item, ticket.repeat]) for ticket in study.ask(batch)])
    result = study.result()
    sides = np.array([experiment.question.sides.index(verdict.side) for verdict in result])
    return [verdict.n for verdict in result], experiment.question.is_wrong(
        sides, experiment.source.means
    ).sum()


MANY = {"means": np.linspace(0.3, 0.99, 80).tolist(), "threshold": 0.8}
CASES = [
    *((policy, YES_NO) for policy in [*FORMULAS, "auto", widest_first]),
    *((policy, items) for policy in ["lsa", "auto", widest_first] for items in (RATINGS, NORMAL)),
    ("thompson", YES_NO),
    ("augucb", RATINGS),
    ("hdoc", NORMAL),
    ("auto", MANY),
    ("auto", {**MANY, "threshold": (0.5, 0.8)}),
]


@pytest.mark.parametrize(("policy", "items"), CASES)
@pytest.mark.parametrize("rounds", [None, 4])
def test_a_study_makes_the_simulators_choices(policy, items, rounds):
    for budget in (len(items["means"]) + 5, 400):
        experiment = experiment_for(**items, budgets=[budget], policy=policy, seed=budget, rounds=rounds)
        simulated = run_block(experiment, range(1))
        counts, errors = live_counts(experiment, items, policy, batch_sizes(budget, rounds or budget))
        assert counts == simulated.pulls[0].tolist()
        assert errors == simulated.errors[0, 0]


@pytest.mark.parametrize("threshold", [0.5, (0.3, 0.6)])
def test_runs_that_share_a_belief_give_what_each_does_alone(threshold):
    experiment = experiment_for(YES_NO["means"], threshold=threshold, budgets=[5, 60, 900], policy="auto")
    together, alone = (
        run_block(experiment, range(9)),
        [run_block(experiment, range(r, r + 1)) for r in range(9)],
    )
    assert experiment.fixed_belief is not None
    np.testing.assert_array_equal(together.errors, np.vstack([each.errors for each in alone]))
    np.testing.assert_array_equal(together.pulls, sum(each.pulls for each in alone))
