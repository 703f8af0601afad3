"""Studies in which one answer is the truth."""

import json

import numpy as np
import pytest
from scipy.special import expit
from studies import finish

from cutline import CutlineError, CutlineWarning, Study, classify, compare


def scored(items=1000, seed=0):
    """Labels, and a score that is too sure of them."""
    random = np.random.default_rng(seed)
    log_odds = random.normal(-1, 3, items)
    return (random.random(items) < expit(log_odds)).astype(int), expit(2 * log_odds)


def exactly(values, budget, **settings):
    calls = []
    result = classify(
        lambda item: calls.append(item) or values[item],
        range(len(values)),
        budget=budget,
        exact=True,
        **settings,
    )
    assert len(set(calls)) == len(calls)
    return result


def wrong(result, labels):
    return sum((each.side == "above") != labels[each.item] for each in result)


def test_the_expected_errors_are_near_the_real_ones():
    """One run's log ratio has a deviation of 0.38, so the limit is five standard errors of the mean."""
    ratios = []
    for seed in range(32):
        labels, scores = scored(seed=seed)
        study = Study(
            range(1000), threshold=0.5, budget=200, exact=True, features={"score": scores}, seed=seed
        )
        result = finish(study, labels.take, 50)
        ratios.append(result.expected_errors / wrong(result, labels))
    assert abs(np.log(ratios).mean()) < np.log(1.4)


def test_a_measured_item_is_certain_and_the_others_are_predicted():
    labels, scores = scored()
    result = exactly(labels, 200, threshold=0.5, features={"score": scores})
    for each in result:
        if each.n:
            assert (each.side == "above") == each.estimate == each.low == each.high == labels[each.item]
        assert (each.settled, each.predicted) == (bool(each.n), not each.n)
        assert (each.p_correct == 1) == bool(each.n)
    by_score = np.count_nonzero((scores >= 0.5) != labels)
    assert wrong(result, labels) < 0.65 * by_score
    assert result.how_many().low <= labels.sum() <= result.how_many().high
    assert result.guaranteed is None and not result.warnings and "rough" not in repr(result)
    assert result.helped["score"] > 0.3 and json.dumps(result.as_dict(), allow_nan=False)


@pytest.mark.parametrize("policy", ["auto", "uniform", "lsa"])
def test_the_study_ends_when_every_item_is_known(policy):
    stars = [1, 2, 3, 4, 5] * 4
    result = exactly(stars, 100, threshold=4, scale=(1, 5), policy=policy)
    assert result.spent == 20 and result.above == [k for k in range(20) if stars[k] >= 4]
    assert [(each.low, each.high) for each in result] == list(zip(stars, stars, strict=True))
    assert (result.overall.low, result.overall.high, result.expected_errors) == (3, 3, 0)


def test_two_different_values_are_an_error_that_names_both():
    study = Study(["a", "b"], threshold=3, scale=(1, 5), budget=9, exact=True)
    late = study.ask(2)
    study.release(*late)
    study.import_results([("a", 4), ("a", 4)])
    (ticket,) = (each for each in late if each.item == "a")
    with pytest.raises(CutlineError, match=r"'a' has two exact values: 4 on ticket .*, and 2\.5 from 'r1'"):
        study.tell(ticket, 2.5, rater="r1")
    with pytest.raises(CutlineError, match="'b' has two exact values: 1, and 5"):
        study.import_results([("b", 1), ("b", 5)])
    assert [each.n for each in study.result()] == [2, 0] and study.pending == 0
    study.forget(["a"])
    study.tell(ticket, 2.5)
    assert study.result()["a"].side == "below"


def test_a_study_that_repeats_exact_values_names_the_keyword():
    with pytest.warns(CutlineWarning, match="give exact=True"):
        classify(lambda item: item % 2, range(10), threshold=0.5, budget=40)


def test_cheap_items_go_first():
    labels, scores = scored()
    costs = np.where(np.arange(1000) % 2, 10.0, 1.0)
    result = exactly(labels, 400, threshold=0.5, features={"score": scores}, costs=costs)
    assert sum(each.n for each in result if each.item % 2 == 0) > 5 * sum(
        each.n for each in result if each.item % 2
    )


def test_find_measures_the_likeliest_items_and_ends():
    labels, scores = scored()
    result = exactly(labels, 500, threshold=0.5, features={"score": scores}, find=60)
    assert result.spent < 120 and len(result.select()) >= 60 and labels[result.select()].mean() > 0.88


@pytest.mark.parametrize("scale", ["real", "positive"])
def test_a_known_value_has_a_rank_that_is_not_certain(scale):
    random = np.random.default_rng(0)
    hint = random.normal(size=400)
    values = hint + random.normal(0, 0.4, 400)
    result = exactly(
        np.exp(values) if scale == "positive" else values, 100, top=30, scale=scale, features={"x": hint}
    )
    assert len(set(result.above) & set(np.argsort(-values)[:30].tolist())) >= 26
    assert any(each.n and 0.5 < each.p_correct < 0.99 for each in result)
    assert not set(result.settled) & set(result.above)
    truth = np.exp(values.mean()) if scale == "positive" else values.mean()
    assert abs(result.overall.estimate - truth) < result.overall.high - result.overall.low < 0.8


def test_a_score_narrows_the_overall_mean_and_a_useless_one_does_no_harm():
    labels, scores = scored(3000)
    plain = 2 * 1.96 * labels.std() / np.sqrt(300)
    for score, most in ((scores, 0.75), (np.random.default_rng(1).random(3000), 1.1)):
        overall = exactly(labels, 300, aim="overall", features={"score": score}).overall
        assert abs(overall.estimate - labels.mean()) < overall.high - overall.low < most * plain


def test_the_overall_mean_settles_early_or_at_the_last_item():
    labels, _ = scored()
    early, late = (
        exactly(labels, 2000, aim="overall", threshold=line) for line in (0.7, labels.mean() - 1e-4)
    )
    assert (early.overall_side, late.overall_side) == ("below", "above") and early.spent < 200


def test_compare_is_sure_of_items_that_both_studies_know():
    old = np.arange(100) / 10
    new = old - 0.01 * (np.arange(100) < 7)
    changes = compare(*(exactly(each, 100, threshold=5, scale="real") for each in (old, new)))
    assert changes.worse == list(range(7)) and not changes.better
    assert [each.p_worse for each in changes] == [1] * 7 + [0] * 93


@pytest.mark.parametrize("seeded", [False, True])
def test_two_systems_measure_an_item_once_each(seeded):
    old = {k: k % 3 > 0 for k in range(90)}
    values, calls = {"old": old, "new": {k: old[k] and k % 5 > 0 for k in old}}, []
    study = Study(old, systems=("old", "new"), threshold=(-0.5, 0.5), budget=500, exact=True)
    if seeded:
        study.import_results([*old.items(), *old.items()], system="old")
    while tickets := study.ask(7):
        calls += [(each.item, each.system) for each in tickets]
        study.tell_many((each, values[each.system][each.item]) for each in tickets)
    assert len(calls) == len(set(calls)) == (90 if seeded else 180)
    result = study.result()
    assert result.below == [k for k in old if old[k] and k % 5 == 0] and len(result.settled) == 90
    with pytest.raises(CutlineError, match="two exact values"):
        study.import_results([(0, True)], system="new")


def test_two_systems_keep_the_raters_rows():
    study = Study(range(4), systems=("old", "new"), threshold=(-0.5, 0.5), budget=8, exact=True)
    while tickets := study.ask(2):
        for each in tickets:
            study.tell(each, each.item % 2, rater=f"for {each.system}")
    rows = study.result().raters
    assert [(each["rater"], each["answers"]) for each in rows] == [("for new", 4), ("for old", 4)]


def test_a_reopened_study_asks_for_the_same_items(stored):
    labels, scores = scored(300)
    settings = {"threshold": 0.5, "budget": 5000, "exact": True, "features": {"score": scores}}
    twin = Study(range(300), **settings)
    Study(range(300), storage=stored, **settings).close()
    for _ in range(4):
        with Study.open(stored) as study:
            batches = [(each, each.ask(7)) for each in (study, twin)]
            assert len({tuple(ticket.item for ticket in tickets) for _, tickets in batches}) == 1
            for each, tickets in batches:
                each.tell_many((ticket, labels[ticket.item]) for ticket in tickets)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exact": "expert"}, "a list of raters' names"),
        ({"samples": 2}, "samples"),
        ({"until": "settled"}, "until='settled'"),
        ({"weigh_raters": True}, "name them"),
        ({"exact": ["expert"], "threshold": 0.8}, "threshold of 0.5"),
        ({"guarantee": {"recall": 90}}, "recall must be over 0 and at most 1"),
        ({"guarantee": {"precision": 0}}, "precision must be over 0"),
        ({"guarantee": {"accuracy": "high"}}, "accuracy"),
        ({"guarantee": {"f1": 0.9}}, "takes a precision, a recall or both"),
        ({"guarantee": {"accuracy": 0.9, "recall": 0.9}}, "or else an accuracy"),
        ({"guarantee": 0.9}, "takes a precision"),
        ({"guarantee": {"recall": 0.9}, "exact": False}, "needs exact=True"),
        ({"guarantee": {"recall": 0.9}, "threshold": (0.2, 0.8)}, "one threshold"),
        ({"guarantee": {"recall": 0.9}, "find": 1}, "don't go together"),
        ({"guarantee": {"recall": 0.9}, "policy": "lsa"}, "chooses its own items"),
    ],
)
def test_what_is_refused(settings, message):
    with pytest.raises(CutlineError, match=message):
        Study(["a", "b"], **{"threshold": 0.5, "budget": 9, "exact": True, **settings})
