import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutline import CutlineError, Study
from cutline.guarantees.intervals import Guarantee
from cutline.items import Items
from cutline.question import Question
from cutline.results.analysis import Analysis
from cutline.results.result import Result
from cutline.results.verdicts import Spending
from cutline.scales.evidence import Evidence
from cutline.values.observed import Observed


def result_of(values, **options):
    study = Study(values, **{"threshold": 0.5, "budget": 10, "policy": "lsa"} | options)
    study.import_results([(item, value) for item in values for value in values[item]])
    return study.result()


def from_sums(question, n, total, squares, out, policy, guarantee):
    evidence = Evidence(np.array(n), np.array(total, float), np.array(squares, float))
    spending = Spending(10**9, 0, np.array(out), np.zeros(len(n), np.int64), [])
    observed = Observed(Items(list(range(len(n)))), evidence, spending.out)
    return Result(Analysis(question, observed, policy, guarantee=guarantee), spending)


def run(chances, **options):
    random = np.random.default_rng(0)
    study = Study(range(len(chances)), **{"threshold": 0.5, "budget": 5000, "policy": "lsa"} | options)
    while tickets := study.ask():
        study.tell(tickets[0], random.random() < chances[tickets[0].item])
    assert study.done
    return study.result()


def check_consistent(verdict, question):
    if verdict.n == 0:
        assert (verdict.side, verdict.settled, verdict.p_correct) == (None, False, None)
        return
    side, cuts = question.sides.index(verdict.side), (-math.inf, *question.edges, math.inf)
    assert verdict.low <= verdict.mean <= verdict.high
    assert verdict.low <= verdict.estimate <= verdict.high
    assert 0 <= verdict.p_correct <= 1
    assert verdict.low <= cuts[side + 1] and verdict.high >= cuts[side]
    shown = [low < verdict.low and verdict.high < high for low, high in question.right_for]
    assert shown[side] or not (any(shown) or verdict.settled)


@settings(max_examples=200)
@given(
    scale=st.sampled_from(["binary", (0, 1), "real"]),
    threshold=st.sampled_from([0.125, 0.5, 0.875, (0.25, 0.75), (0.375, 0.625)]),
    tolerance=st.sampled_from([0, 0.01, 0.1]),
    policy=st.sampled_from(["auto", "lsa"]),
    guarantee=st.builds(Guarantee, st.sampled_from([0.5, 0.95, 0.999]), st.booleans()),
    items=st.lists(
        st.tuples(
            st.lists(st.integers(0, 8), max_size=8),
            st.sampled_from([1, 3, 10, 40, 10_000]),
            st.sampled_from([0, 0, 1, 30]),
            st.sampled_from([1, 1, 200]),
        ),
        min_size=1,
        max_size=6,
    ),
)
def test_side_interval_and_settled_never_contradict(scale, threshold, tolerance, policy, guarantee, items):
    question, rows = Question.parse(threshold, scale, tolerance), []
    for eighths, repeats, out, twins in items:
        values = np.array(eighths) // 5 if scale == "binary" else np.array(eighths) / 8
        rows += [(repeats * len(values), repeats * values.sum(), repeats * values @ values, out)] * twins
    result = from_sums(question, *zip(*rows, strict=True), policy, guarantee)
    for item in np.cumsum([twins for *_, twins in items]).tolist():
        check_consistent(result[item - 1], question)


def test_the_prior_cannot_pick_a_side_of_a_band_that_the_interval_rules_out():
    question = Question.parse((0.3, 0.7))
    n, yes = [1000] * 20_000 + [40], [290] * 20_000 + [23]
    result = from_sums(question, n, yes, yes, [0] * len(n), "auto", Guarantee())
    odd_one = result[20_000]
    assert 0.3 < odd_one.low < 0.7 < odd_one.high
    assert odd_one.side == "within"


def test_auto_guesses_by_the_posterior_and_the_others_by_the_mean():
    n, yes = [50] * 500 + [1], [45] * 500 + [0]
    results = [
        from_sums(Question.parse(0.5), n, yes, yes, [0] * 501, p, Guarantee()) for p in ("auto", "lsa")
    ]
    auto, lsa = (result[500] for result in results)
    assert (auto.side, lsa.side) == ("above", "below")
    assert auto.p_correct == pytest.approx(1 - lsa.p_correct)


@pytest.mark.parametrize("first", [0.3, 7.7, -1234.5])
@pytest.mark.parametrize("value", [0.3, 0.1 + 0.2])
def test_rounding_does_not_settle_a_constant_on_the_threshold(first, value):
    verdict = result_of({"first": [first], "a": [value] * 53}, threshold=0.3, scale="real")["a"]
    assert (verdict.side, verdict.settled) == ("above", False)


def test_spread_that_is_lost_to_rounding_proves_nothing():
    values = {"huge": [1e9], "a": np.random.default_rng(0).normal(0, 1, 20)}
    verdict = result_of(values, threshold=0, scale="real")["a"]
    assert verdict.low < 0 < verdict.high
    assert not verdict.settled


def test_values_near_a_billion_keep_their_precision():
    verdict = result_of({"a": [1e9 + 1, 1e9 + 2] * 20}, threshold=1e9, scale="real")["a"]
    assert (verdict.mean, verdict.settled) == (1e9 + 1.5, True)
    assert verdict.variance == pytest.approx(10 / 39)
    assert 1e9 + 1 < verdict.low < verdict.high < 1e9 + 2


def test_one_yes_and_one_no_give_the_same_open_verdict_in_either_order():
    first, second = (result_of({"a": values})["a"] for values in ([0, 1], [1, 0]))
    assert first == second
    assert (first.side, first.settled) == ("above", False)
    assert first.p_correct == pytest.approx(0.5, abs=0.01)


def test_until_settled_spends_only_on_what_is_open_and_then_ends():
    result = run([0.02, 0.3, 0.75, 1.0], until="settled", policy="uniform")
    assert (result.settled, result.above) == ([0, 1, 2, 3], [2, 3])
    assert result.spent < 1000
    assert result[3].n < 15 < result[1].n


def test_until_settled_ends_with_the_budget_if_an_item_is_on_the_line():
    result = run([0.5, 1.0], until="settled", budget=400)
    assert (result.spent, result.settled) == (400, [1])


def test_a_tolerance_settles_an_item_on_the_line():
    result = run([0.5, 1.0], until="settled", tolerance=0.1)
    assert result.settled == [0, 1]
    assert result.spent < 1500
    assert result[0].low > 0.4 or result[0].high < 0.6
    assert result.expected_errors < 0.01


def test_a_band_is_settled_on_all_three_sides():
    result = run([0.02, 0.5, 0.98], threshold=(0.2, 0.8), until="settled", policy="uniform")
    assert (result.below, result.within, result.above, result.settled) == ([0], [1], [2], [0, 1, 2])


def test_strict_asks_for_more():
    # After n passes the e-value is (2^(n+1) − 1)/(n + 1): 40 takes 8 of them, and 50/0.05 takes 13.
    usual, strict = (run([1.0] * 50, until="settled", strict=strict) for strict in (False, True))
    assert len(usual.settled) == len(strict.settled) == 50
    assert {verdict.n for verdict in strict} == {13}
    assert 8 * 50 <= usual.spent < 10 * 50


def test_max_per_item_caps_each_item_and_ends_the_run():
    result = run([0.5, 0.52, 1.0], max_per_item=25, until="settled")
    assert [verdict.n for verdict in result][:2] == [25, 25]
    assert result.settled == [2]
    study = Study(["a", "b"], threshold=0.5, budget=100, max_per_item=3)
    assert len(study.ask(100)) == 6


def test_a_settled_verdict_reopens_when_the_evidence_turns():
    study = Study(["a"], threshold=0.5, budget=100, until="settled")
    study.import_results([("a", 1)] * 10)
    assert study.done
    study.import_results([("a", 0)] * 5)
    assert not study.result()["a"].settled
    assert study.ask()


def test_lists_lookups_and_closest_calls():
    result = result_of({"sure": [1] * 20, 7: [0, 0, 1], "none": [], "close": [1, 0]})
    assert [verdict.item for verdict in result] == ["sure", 7, "none", "close"]
    assert (result.above, result.below, result.within) == (["sure", "close"], [7], [])
    assert (result.unmeasured, result.settled) == (["none"], ["sure"])
    assert [verdict.item for verdict in result.closest()] == ["close", 7, "sure"]
    assert result.expected_errors == pytest.approx(sum(1 - v.p_correct for v in result if v.n))
    assert 7 in result and "7" not in result
    with pytest.raises(KeyError, match="no item '7'"):
        result["7"]
    with pytest.raises(CutlineError, match="count must be"):
        result.closest(-1)


def test_as_dict_is_strict_json_with_unbounded_intervals():
    result = result_of({"a": [1.5], "b": []}, scale="real")
    document = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert [(row["low"], row["high"], row["mean"]) for row in document["items"]] == [
        (None, None, 1.5),
        (None, None, None),
    ]


def test_identical_repeats_warn_of_a_cache():
    assert "cached" in result_of({"a": [1] * 9, "b": [0] * 9}).warnings[0]
    assert result_of({"a": [1] * 9, "b": [0] * 8 + [1]}).warnings == []


@pytest.mark.parametrize(
    ("values", "settings", "side"),
    [
        ([4] * 20, {"threshold": 4, "scale": (1, 5)}, "above"),
        ([4] * 20, {"threshold": (4, 4.5), "scale": (1, 5)}, "within"),
        ([0.7] * 20, {"threshold": 0.7, "scale": (0, 1)}, "above"),
        ([1] * 80 + [0] * 20, {"threshold": 0.8}, "above"),
    ],
)
def test_a_mean_exactly_on_the_line_is_above_it(values, settings, side):
    study = Study(["a"], budget=1, **settings)
    study.import_results(("a", value) for value in values)
    assert study.result()["a"].side == side
