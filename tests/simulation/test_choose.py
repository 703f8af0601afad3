"""A user's `choose(state)`, in the simulator and in a live study."""

import functools
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import norm

import cutline
from cutline import CutlineError, CutlineWarning, Study
from cutline.randomness import item_keys
from cutline.simulation.values import bernoulli, first_values
from cutline.study import Driver
from cutline.study.core import Distinct

pytestmark = pytest.mark.filterwarnings("ignore:Numba can't compile")
MEANS = [0.3, 0.45, 0.55, 0.6]
VALUES = first_values(bernoulli(np.array(MEANS)), item_keys(0, range(1), 4)[0], 200)
TURNS = []


def run(policy, **options):
    return cutline.simulate(
        MEANS, **{"threshold": 0.5, "budgets": [60], "policy": policy, "runs": 5, **options}
    )


def study_of(policy, **options):
    return Study(range(4), **{"threshold": 0.5, "budget": 60, "policy": policy, **options})


def answer(study, *batches):
    asked = []
    for batch in batches:
        tickets = study.ask(batch)
        study.tell_many([(ticket, VALUES[ticket.item, ticket.repeat]) for ticket in tickets])
        asked += [ticket.item for ticket in tickets]
    return asked


def noise(state):
    return state.rng.normal()


def restless(state):
    """It draws at random, keeps a memory and calls a helper."""
    best, least = 0, math.inf
    for item in range(len(state.n)):
        index = abs(state.mean[item] - state.threshold) + noise(state) + state.memory[0, item]
        if index < least:
            best, least = item, index
    state.memory[0, best] += state.variance[best] + state.spent / state.budget
    return best


def closest(state):
    return np.argmin(np.abs(state.mean - state.threshold))


@pytest.mark.parametrize("rounds", [None, 4])
def test_python_and_a_study_make_the_same_choices(rounds):
    counts = np.bincount(answer(study_of(restless), *([15] * 4 if rounds else [1] * 60)))
    with pytest.warns(CutlineWarning, match="far more slowly"):
        found = run(functools.partial(restless), runs=1, rounds=rounds)
    assert found.pulls[0].tolist() == counts.tolist()


@pytest.mark.filterwarnings("error")
def test_a_function_that_compiles_makes_those_choices_too():
    counts = np.bincount(answer(study_of(restless), *[1] * 60))
    assert run(restless, runs=1).pulls[0].tolist() == counts.tolist()


class FirstTen:
    def __init__(self):
        self.calls = []

    def __call__(self, state):
        self.calls.append(state.spent)
        return 0 if len(self.calls) <= 10 else state.rng.integers(1, 4)


def first_ten_by_closure():
    calls = 0

    def choose(state):
        nonlocal calls
        calls += 1
        return 0 if calls <= 10 else state.rng.integers(1, 4)

    return choose


def first_ten_by_global(state):
    TURNS.append(state.spent)
    return 0 if len(TURNS) <= 10 else state.rng.integers(1, 4)


@pytest.mark.parametrize("policy", [FirstTen(), first_ten_by_closure(), first_ten_by_global])
def test_each_run_has_state_of_its_own_whatever_the_workers(policy):
    alone = run(policy)
    assert alone.pulls[0, 0] == 11 and not TURNS
    np.testing.assert_array_equal(run(policy, workers=3).pulls, alone.pulls)
    assert run(policy, seed=1).pulls.tolist() != alone.pulls.tolist()


def test_a_policy_that_cannot_be_copied_serves_only_a_live_study():
    policy = FirstTen()
    policy.lock = threading.Lock()
    with pytest.raises(CutlineError, match=r"can't be pickled.*lock"):
        run(policy)
    assert answer(study_of(policy), 4, 3)[4:] == [0, 0, 0]


def test_a_scipy_distribution_is_not_taken_for_randomness():
    def surest_last(n, mean, variance, threshold):
        return norm.cdf(abs(mean - threshold) * n**0.5)

    assert len(answer(study_of(surest_last), 4, 2)) == 6


@pytest.mark.filterwarnings("error")
def test_a_helper_in_a_closure_compiles():
    def last(state):
        return len(state.n) - 1

    assert run(lambda state: last(state)).pulls[0].tolist() == [1, 1, 1, 57]


def test_an_executor_changes_nothing():
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(run("thompson", executor=pool).pulls, run("thompson").pulls)


def test_the_state_is_in_the_users_units_and_counts_open_tickets():
    seen = []

    def choose(state):
        seen.append((*(each.tolist() for each in state[:3]), state.threshold, state.spent, state.budget))
        return 1

    study = Study(["a", "b"], threshold=(2, 4), scale=(1, 5), budget=9, policy=choose)
    for ticket in study.ask(4):
        study.tell(ticket, {"a": 1 + 4 * ticket.repeat, "b": 2}[ticket.item])
    assert not seen
    assert [ticket.item for ticket in study.ask(2)] == ["b", "b"]
    assert seen == [([2, 2], [3, 2], [4, 0], (2, 4), 4, 9), ([2, 3], [3, 2], [4, 0], (2, 4), 5, 9)]


@pytest.mark.parametrize("policy", [restless, "augucb", "thompson", "hdoc"])
def test_a_reopened_study_goes_on_as_if_it_had_stayed_open(policy, tmp_path):
    batches, asked = [4, 1, 9, 20, 26], []
    study_of(policy, storage=tmp_path / "s.db").close()
    for batch in batches:
        with Study.open(tmp_path / "s.db", policy=policy) as study:
            asked += answer(study, batch)
    assert asked == answer(study_of(policy), *batches)


def test_the_studys_rules_bind_the_policy():
    study = study_of(closest, max_per_item=5)
    study.pause([1])
    assert np.bincount(answer(study, 3, *[2] * 10)).tolist() == [5, 0, 5, 5] and study.done
    study = study_of(closest)
    answer(study, 4)
    assert sorted(record.position for record in Driver(study).ask(9, only=Distinct())) == [0, 1, 2, 3]


def test_costs_and_samples_reach_the_state():
    seen = []
    study = Study(
        ["a", "b"],
        threshold=0.5,
        budget=2.0,
        costs=[0.75, 0.25],
        samples=2,
        policy=lambda state: seen.append((state.n.tolist(), state.spent)) or 0,
    )
    study.tell_many([(ticket, [0, 1]) for ticket in study.ask(2)])
    assert [ticket.item for ticket in study.ask(5)] == ["a", "b"]
    assert seen[:2] == [([2, 2], 1.0), ([4, 2], 1.75)]


def overwrites(state):
    state.n[0] = 0
    return 0


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda state: str(state.spent), "returned '4' at spent=4. It must return an item's position"),
        (lambda state: -len(TURNS) - 1, "returned -1 .* from 0 to 3"),
        (overwrites, "overwrites failed at spent=4: ValueError: .*read-only"),
    ],
)
def test_a_bad_choice_is_named_and_costs_nothing(policy, cause):
    with pytest.raises(CutlineError, match=cause):
        run(policy)
    study = study_of(policy)
    answer(study, 4)
    with pytest.raises(CutlineError, match=cause):
        study.ask(3)
    assert (study.spent, study.pending) == (4, 0)


@pytest.mark.filterwarnings("error")
def test_compiled_code_that_reads_past_an_array_fails():
    with pytest.raises(CutlineError, match="failed at spent=4: IndexError"):
        run(lambda state: state.n[state.spent])


OWN = np.random.default_rng(0)


def seldom_random(n, mean, variance, threshold):
    return n + (random.random() < 0.1)


def imports_random(n, mean, variance, threshold):
    from random import gauss

    return gauss(mean, 1)


@pytest.mark.parametrize(
    "policy",
    [
        seldom_random,
        imports_random,
        lambda n, mean, variance, threshold: abs(np.random.beta(1 + n * mean, 1 + n - n * mean) - threshold),
        lambda state: OWN.integers(4) if state.spent > 555 else 0,
        lambda state: np.random.default_rng().integers(4),
    ],
)
@pytest.mark.parametrize("use", [run, study_of])
def test_random_numbers_that_the_seed_does_not_fix_are_refused(policy, use):
    with pytest.raises(CutlineError, match=r"draws random numbers.*state\.rng"):
        use(policy)
