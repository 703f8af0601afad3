"""`top`, `bottom`, `find` and `until="settled"`."""

import numpy as np
import pytest
from scipy import stats
from studies import coins, finish, result_of

import cutline
from cutline import CutlineError, CutlineWarning, Study

RATES = np.random.default_rng(0).random(100)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"top": 2, "threshold": 0.5}, "top and threshold"),
        ({"bottom": 2, "tolerance": 0.1}, "bottom and tolerance"),
        ({"top": 2, "bottom": 2}, "top and bottom"),
        ({"top": 2, "find": 2}, "top and find"),
        ({"top": 2, "until": "settled"}, "until='settled' and top"),
        ({"find": 2, "threshold": 0.5, "until": "settled"}, "until='settled' and find"),
        ({"find": 2, "threshold": 0.5, "weigh_raters": True}, "with find"),
        ({"find": 2}, "find needs a threshold"),
        ({"precision": 0.9, "threshold": 0.5}, "precision belongs to find"),
        ({"find": 2, "threshold": 0.5, "precision": 90}, "precision must be"),
        ({"find": 6, "threshold": 0.5}, "at most the number of items, 5"),
        ({"top": 5}, "fewer than the number of items, 5"),
        ({"top": 0}, "top must be"),
        ({"top": 1.5}, "top must be"),
        ({}, "Give a threshold"),
    ],
)
def test_questions_that_make_no_sense_are_refused(settings, complaint):
    with pytest.raises(CutlineError, match=complaint):
        Study(range(5), budget=10, **settings)


@pytest.mark.parametrize("top", [1, 3])
def test_chances_of_the_top_agree_with_sampling_the_posteriors(top):
    passes = np.array([3, 8, 10, 11, 12, 14, 15])
    result = result_of([[1] * k + [0] * (20 - k) for k in passes], top=top)
    draws = stats.beta(passes + 0.5, 20.5 - passes).rvs((40_000, 7), random_state=0)
    sampled = (draws >= np.sort(draws)[:, [-top]]).mean(axis=0)
    np.testing.assert_allclose([verdict.p_above for verdict in result], sampled, atol=0.03)
    assert result.above == list(range(7 - top, 7)) and result.threshold is None


def test_exactly_k_even_among_ties_and_fewer_only_with_a_warning():
    tied = result_of([[1, 1]] * 40 + [[0, 1]], bottom=7)
    assert len(tied.below) == 7 and 40 in tied.below and not tied.settled
    assert tied.below[:6] != list(range(6))
    short = result_of([[1], [0], [], []], top=3)
    assert short.above == [0, 1] and "not full" in short.warnings[0]


def test_no_budget_is_sunk_in_ranking_items_that_tie_at_an_end():
    random, most = np.random.default_rng(0), []
    rates = np.where(np.arange(300) % 3, random.integers(1, 11, 300) / 10, 0)
    for _ in range(4):
        hint = rates + random.normal(0, 0.3, 300)
        study = Study(range(300), bottom=20, budget=400, samples=8, features={"hint": hint})
        result = finish(study, lambda items: 1.0 * (random.random((len(items), 8)) < rates[items, None]), 50)
        assert all(result[item].n for item in result.below)
        most.append(max(verdict.n for verdict in result))
    # An even share of all the values among the 20.
    assert np.mean(most) <= 160 + 3 * stats.sem(most)


def test_a_rank_is_settled_only_by_intervals_that_hold_together():
    result = result_of({"a": [1] * 300, "b": [1, 0] * 150, "c": [1, 0] * 150, "d": [0] * 300}, top=2)
    assert result.settled == ["a", "d"]
    assert result_of({"a": [1] * 300, "b": [0] * 300, "unknown": []}, top=1).settled == ["b"]


@pytest.mark.parametrize(("policy", "end"), [("auto", "top"), ("auto", "bottom"), ("lsa", "top")])
def test_the_budget_goes_where_the_line_turns_out_to_be(policy, end):
    means, random = 1000 + np.arange(60) / 5, np.random.default_rng(0)
    study = Study(range(60), scale="real", budget=900, policy=policy, **{end: 10})
    result = finish(study, lambda items: random.normal(means[items]), 150)
    chosen, line = (result.above, 49.5) if end == "top" else (result.below, 9.5)
    assert len(chosen) == 10 and sum((item > line) != (end == "top") for item in chosen) <= 1
    assert sum(v.n for v in result if abs(v.item - line) < 6) > 450


@pytest.mark.parametrize("policy", ["auto", "uniform"])
def test_find_ends_once_enough_can_be_selected(policy):
    rates = np.random.default_rng(0).random(400)
    study = Study(range(400), threshold=0.6, find=20, precision=0.9, budget=5000, policy=policy)
    result = finish(study, coins(rates), 25 if policy == "auto" else 200)
    assert study.done and not result.warnings and result.spent < 3000
    assert len(result.select()) >= 20 and np.mean(rates[result.select()] >= 0.6) >= 0.75
    assert "Found " in repr(result) and result.as_dict()["found"] == result.select(0.9)
    study.forget(result.select())
    assert not study.done and study.ask()


def test_find_takes_a_third_of_what_equal_repeats_do():
    def spent(policy, seed, batch):
        study = Study(
            range(400), threshold=0.6, find=20, precision=0.9, budget=5000, policy=policy, seed=seed
        )
        return finish(study, coins(np.linspace(0, 1, 400), seed), batch).spent

    excess = [spent("auto", seed, 50) - spent("uniform", seed, 200) / 3 for seed in range(6)]
    assert np.mean(excess) < 3 * stats.sem(excess)


def test_find_learns_from_few_items_that_most_qualify():
    rates = np.random.default_rng(0).uniform(0.35, 0.65, 60)
    study = Study(range(60), threshold=(0.2, 0.8), find=25, precision=0.9, budget=5000)
    result = finish(study, coins(rates), 1)
    # Under the broad default an item needs at least five values to be 90% sure, and many are dropped.
    assert len(result.select()) >= 25 and result.spent < 200


def test_a_budget_that_ends_first_says_so_and_gives_what_it_has():
    flips = coins(RATES)
    with pytest.warns(CutlineWarning, match="of 30 sought.*budget has ended"):
        result = cutline.classify(
            lambda item: flips([item])[0], range(100), threshold=0.5, find=30, budget=60
        )
    assert result.spent == 60 and 0 < len(result.select()) < 30


@pytest.mark.parametrize(
    "goal", [{"top": 10}, {"threshold": 0.5, "find": 25}, {"threshold": 0.5, "until": "settled"}]
)
def test_a_reopened_study_goes_on_as_one_that_never_stopped(goal, tmp_path):
    Study(range(100), budget=400, storage=tmp_path / "s.db", **goal).close()
    steady, draw = Study(range(100), budget=400, **goal), coins(RATES)
    for size in (100, 5, 5, 60):
        with Study.open(tmp_path / "s.db") as stored:
            assert not stored.done
            tickets = [study.ask(size) for study in (steady, stored)]
            items = [ticket.item for ticket in tickets[0]]
            assert [ticket.item for ticket in tickets[1]] == items
            values = draw(items).tolist()
            for study, own in zip((steady, stored), tickets, strict=True):
                study.tell_many(zip(own, values, strict=True))
    with pytest.raises(CutlineError, match=r"top .*, not 11"):
        Study(range(100), budget=400, storage=tmp_path / "s.db", top=11)


@pytest.mark.parametrize(
    "goal", [{"top": 10}, {"threshold": 0.5, "find": 10}, {"threshold": 0.5, "until": "settled"}]
)
def test_goals_work_with_features_costs_and_samples(goal):
    random, known = np.random.default_rng(0), {"features": {"hint": RATES + np.sin(np.arange(100)) / 5}}
    study = Study(range(100), budget=300.0, costs=1 + np.arange(100) % 3, samples=8, **known, **goal)
    result = finish(study, lambda items: 1.0 * (random.random((len(items), 8)) < RATES[items, None]), 60)
    chosen = result.above if "top" in goal else result.select() if "find" in goal else result.settled
    assert len(chosen) >= 10 and result.spent <= 300
    assert np.mean([(result[item].side == "above") == (RATES[item] >= 0.5) for item in chosen]) >= 0.9


@pytest.mark.parametrize(("scale", "batch", "runs"), [("binary", 100, 5), ((0, 1), 400, 1), ("real", 400, 1)])
def test_until_settled_proves_more_than_equal_repeats(scale, batch, runs):
    def settled(policy, seed):
        random = np.random.default_rng(seed)
        draws = {
            "binary": coins(RATES, seed),
            (0, 1): lambda items: random.beta(4 * RATES[items], 4 - 4 * RATES[items]),
            "real": lambda items: random.normal(RATES[items], 0.4),
        }
        study = Study(range(100), threshold=0.5, scale=scale, budget=2000, until="settled", policy=policy)
        return len(finish(study, draws[scale], batch).settled)

    auto, equal = np.array([[settled(name, seed) for seed in range(runs)] for name in ("auto", "uniform")])
    # On yes/no values the gain is about 13%, and a single run's is off by 7 points.
    noise = 2 * stats.sem(auto - 1.1 * equal) if runs > 1 else 0.0
    assert auto.mean() >= max(1.1 * equal.mean() - noise, 1.05 * equal.mean(), 30)


def test_until_settled_goes_deep_where_all_items_look_alike():
    # Equal repeats settle none: each item needs 48 clean runs or more, and gets 20.
    study = Study(range(200), threshold=0.1, budget=4000, until="settled")
    assert len(finish(study, coins(np.zeros(200)), 300).settled) >= 55


def test_until_settled_looks_further_for_cheap_proofs_beside_a_low_line():
    # One clean run is nowhere near proof of a rate under 2%, and a few more find the items that fail often.
    study = Study(range(200), threshold=0.02, budget=2500, until="settled")
    assert len(finish(study, coins(np.repeat([0.001, 0.3], 100)), 250).settled) >= 80


def test_a_policy_that_does_not_aim_at_proof_is_warned_of():
    with pytest.warns(CutlineWarning, match="lsa aims at good guesses"):
        Study(range(5), threshold=0.5, budget=10, until="settled", policy="lsa")


def test_a_top_that_reaches_into_rare_rates_looks_for_them_and_does_not_rank_them():
    # The last of the 150 are among 100 items at 1.5%. One yes puts such an item ahead of the rest.
    rates = np.repeat([0.3, 0.015, 0.0], [100, 100, 300])
    result = finish(Study(range(500), top=150, budget=10_000), coins(rates), 1000)
    assert np.mean([verdict.n for verdict in result if rates[verdict.item] == 0]) > 20
    assert max(verdict.n for verdict in result) < 100


def test_find_is_not_fooled_by_many_items_that_just_miss():
    rates, found = np.repeat([0.05, 0.4, 0.9], [200, 160, 40]), []
    for seed in range(3):
        study = Study(range(400), threshold=0.5, find=20, precision=0.9, budget=5000, seed=seed)
        result = finish(study, coins(rates, seed), 50)
        found += [result[item] for item in result.select()]
    # Three passes in a row would do for a smooth population, and here are right three times in four.
    assert np.median([verdict.n for verdict in found]) >= 4
    assert np.mean([rates[verdict.item] > 0.5 for verdict in found]) >= 0.9 - 3 * np.sqrt(0.09 / 60)
