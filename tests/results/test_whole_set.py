"""`p_above`, `select`, `overall` and `how_many`."""

import json

import numpy as np
import pytest
from scipy import special, stats
from studies import coins, finish, result_of

from cutline import CutlineError, Study


@pytest.mark.parametrize(("threshold", "tolerance"), [(0.6, 0), (0.6, 0.1), ((0.2, 0.6), 0)])
def test_p_above_is_about_the_line_itself(threshold, tolerance):
    result = result_of({"a": [1] * 13 + [0] * 7, "b": []}, threshold=threshold, tolerance=tolerance)
    assert result["a"].p_above == pytest.approx(stats.beta(13.5, 7.5).sf(0.6), abs=0.01)
    assert result["b"].p_above is None


def test_select_keeps_nearly_the_longest_prefix_on_either_side():
    rates = np.random.default_rng(0).random(2000)
    result = result_of(np.random.default_rng(1).random((2000, 12)) < rates[:, None], threshold=0.5)
    for side, truth in (("above", rates >= 0.5), ("below", rates < 0.5)):
        chances = np.array([v.p_above if side == "above" else 1 - v.p_above for v in result])
        chosen, ranked = result.select(precision=0.9, side=side), np.sort(chances)[::-1]
        np.testing.assert_allclose(chances[chosen], ranked[: len(chosen)])
        assert ranked[: len(chosen)].mean() >= 0.9 and ranked[: round(1.2 * len(chosen))].mean() < 0.9
        assert truth[chosen].mean() == pytest.approx(0.9, abs=0.03)


def test_select_takes_nothing_that_is_surely_wrong_or_unknown():
    result = result_of({k: [k < 50] * 30 for k in range(100)} | {"none": []}, threshold=0.5)
    assert sorted(result.select()) == list(range(50))
    assert result_of({"a": [0, 1] * 30, "b": [1] * 60}, threshold=(0.2, 0.8)).select() == ["a"]


@pytest.mark.parametrize("bad", [{"precision": 95}, {"precision": 0}, {"precision": "x"}, {"side": "within"}])
def test_select_refuses_nonsense(bad):
    with pytest.raises(CutlineError, match=next(iter(bad))):
        result_of({"a": [1]}, threshold=0.5).select(**bad)


def test_overall_covers_after_adaptive_studies_where_pooling_is_far_off():
    rates, found = np.random.default_rng(0).beta(0.3, 0.5, 200), []
    for seed in range(20):
        study = Study(range(200), threshold=0.75, budget=1000, seed=seed)
        result = finish(study, coins(rates, seed), 334)
        overall, count = result.overall, result.how_many()
        pooled = sum(v.n * v.mean for v in result) / 1000
        is_counted = count.low <= (rates >= 0.75).sum() <= count.high
        found.append((overall.estimate - rates.mean(), overall.high - overall.low, pooled, is_counted))
    errors, widths, pooled, counted = np.transpose(found)
    assert pooled.mean() - rates.mean() > 0.1
    assert (np.abs(errors) < widths / 2).sum() >= 17 and counted.sum() >= 17
    assert widths.mean() / 3.92 < 1.6 * np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("centre", [0.5, 30])
def test_after_equal_repeats_overall_is_the_textbook_interval(centre):
    random = np.random.default_rng(0)
    values = random.normal(random.normal(centre, 1, (400, 1)), 2, (400, 5))
    overall, error = result_of(values, threshold=0, scale="real").overall, 2 / np.sqrt(2000)
    assert overall.estimate == pytest.approx(values.mean(), abs=0.6 * error)
    assert overall.high - overall.low == pytest.approx(3.92 * error, rel=0.15)


def test_unmeasured_items_count_and_widen_the_interval():
    values = {k: [k % 4 == 0] * 6 for k in range(100)}
    whole, part = (
        result_of(values | more, threshold=0.5).overall for more in ({}, dict.fromkeys(range(100, 1000), ()))
    )
    assert part.estimate == pytest.approx(0.25, abs=0.02)
    assert part.high - part.low == pytest.approx(3.92 * np.sqrt(0.25 * 0.75 * 0.9 / 100), rel=0.25)
    assert whole.high - whole.low < (part.high - part.low) / 2


def test_nothing_measured_has_no_estimate_and_is_strict_json():
    document = json.loads(
        json.dumps(result_of({"a": []}, threshold=0, scale="real").as_dict(), allow_nan=False)
    )
    assert document["overall"] == {"estimate": None, "low": None, "high": None}
    assert document["how_many"]["above"] == {"estimate": None, "low": 0, "high": 1}


def test_a_rare_rate_is_not_taken_for_zero():
    rates, found = np.repeat([0.05, 0.001], [10, 990]), []
    for seed in range(8):
        overall = finish(Study(range(1000), threshold=0.02, budget=2000), coins(rates, seed), 500).overall
        found.append((overall.estimate, overall.low <= rates.mean() <= overall.high))
    estimates, covers = np.transpose(found)
    # A run sees about three failures, so its estimate is off by about 0.0009.
    assert estimates.min() > 0 and covers.sum() >= 5
    assert estimates.mean() == pytest.approx(rates.mean(), abs=4 * 0.0009 / np.sqrt(8))


def test_items_that_always_pass_may_truly_always_pass():
    overall = result_of([[1] * 10] * 100, threshold=0.5).overall
    assert 0.98 < overall.low < overall.estimate <= overall.high == 1


@pytest.fixture(scope="module")
def heaped():
    """Two fifths of the items lie 0.05 under the line, and a tenth are above it."""
    rates, random = np.repeat([0.05, 0.45, 0.9], [1000, 800, 200]), np.random.default_rng(0)
    return rates, [result_of(random.random((2000, 8)) < rates[:, None], threshold=0.5) for _ in range(16)]


def test_a_list_keeps_its_precision_beside_a_heap(heaped):
    rates, results = heaped
    lists = [result.select(0.9) for result in results]
    right = np.array([np.mean(rates[chosen] > 0.5) for chosen in lists])
    assert np.mean(list(map(len, lists))) > 150
    assert right.mean() > 0.9 - 4 * stats.sem(right)


def test_a_count_allows_for_a_heap_and_says_so(heaped):
    _, results = heaped
    covers = [result.how_many().low <= 200 <= result.how_many().high for result in results]
    is_said = [any("share one mean" in line for line in result.checks) for result in results]
    # The smooth fit alone puts over 400 items above the line, and never covers.
    assert min(sum(covers), sum(is_said)) >= stats.binom(len(results), 0.75).ppf(1e-4)


def test_evenly_spread_rates_are_seldom_taken_for_a_heap():
    rates, random = np.linspace(0, 1, 500), np.random.default_rng(0)
    results = [result_of(random.random((500, 8)) < rates[:, None], threshold=0.5) for _ in range(16)]
    is_said = [any("share one mean" in line for line in result.checks) for result in results]
    assert sum(is_said) <= stats.binom(len(results), 0.15).isf(1e-4)


def test_each_group_gets_its_own_mean_and_an_unmeasured_one_the_whole_scale():
    random, topics = np.random.default_rng(0), np.repeat(["hard", "easy", "new"], [300, 600, 20])
    rates = np.where(topics == "hard", random.beta(1, 4, 920), random.beta(4, 1, 920))
    values = dict(enumerate(random.random((900, 3)) < rates[:900, None])) | dict.fromkeys(range(900, 920), ())
    groups = result_of(values, threshold=0.5).overall_by(dict(enumerate(topics.tolist())))
    assert list(groups) == ["hard", "easy", "new"] and (groups["new"].low, groups["new"].high) == (0, 1)
    for name, members in (("hard", range(300)), ("easy", range(300, 900))):
        error = np.sqrt(np.mean(rates[members] * (1 - rates[members])) / 3 / len(members))
        # After equal repeats the plain mean is unbiased. The items' own estimates lean toward the others.
        assert groups[name].estimate == pytest.approx(np.mean([values[k] for k in members]), abs=0.7 * error)
        assert groups[name].high - groups[name].low == pytest.approx(3.92 * error, rel=0.25)


def test_groups_by_a_feature_keep_their_values_and_items_without_one():
    study = Study(range(6), threshold=0.5, budget=12, features={"level": [1, 1, 2, 2, None, None]})
    result = finish(study, coins(np.full(6, 0.5)), 12)
    assert list(map(repr, result.overall_by("level"))) == ["1", "2", "None"]
    assert list(result.overall_by({0: "a"})) == ["a", None]


@pytest.mark.parametrize(
    ("groups", "complaint"),
    [
        ("topic", "no feature 'topic'"),
        ({"b": 1}, "none of the study's ids"),
        (["a"], "mapping"),
        ({"a": []}, "name"),
    ],
)
def test_groups_that_make_no_sense_are_refused(groups, complaint):
    with pytest.raises(CutlineError, match=complaint):
        result_of({"a": [1]}, threshold=0.5).overall_by(groups)


def test_pass_at_agrees_with_the_unbiased_estimator_after_equal_repeats():
    random = np.random.default_rng(0)
    passes = random.binomial(10, random.beta(0.3, 0.6, 800))
    result = result_of([[1] * k + [0] * (10 - k) for k in passes], threshold=0.75)
    found, unbiased = result.pass_at(5), 1 - stats.hypergeom.pmf(0, 10, passes, 5).mean()
    assert found.estimate == pytest.approx(unbiased, abs=(found.high - found.low) / 4)
    assert 0.02 < found.high - found.low < 0.05 and result.pass_at(1) == result.overall


def test_pass_at_allows_that_predicted_items_are_just_as_predicted():
    random = np.random.default_rng(0)
    x = random.random(2000)
    values = random.random((1000, 6)) < special.expit(4 * x[:1000, None] - 3 + random.normal(0, 2, (1000, 1)))
    measured = result_of(values, threshold=0.5, features={"x": x[:1000]}).pass_at(5)
    result = result_of(dict(enumerate([*values, *[()] * 1000])), threshold=0.5, features={"x": x})
    as_predicted = np.mean([1 - (1 - result[item].estimate) ** 5 for item in result.unmeasured])
    found = result.pass_at(5)
    assert found.low < measured.estimate < found.estimate + 0.05 < (measured.estimate + as_predicted) / 2
    assert found.high > (measured.estimate + as_predicted) / 2


def test_pass_at_needs_a_count_of_tries_and_yes_no_values():
    with pytest.raises(CutlineError, match="k must be"):
        result_of({"a": [1]}, threshold=0.5).pass_at(0)
    with pytest.raises(CutlineError, match="yes/no"):
        result_of({"a": [1]}, threshold=2, scale=(1, 5)).pass_at(2)


@pytest.mark.parametrize("items", [3, 300])
def test_where_every_verdict_is_sure_so_is_the_count(items):
    result = result_of({item: [1] * 28 + [0] * 2 for item in range(items)}, threshold=0.5)
    assert result.expected_errors < 0.02
    assert [(count.low, count.high) for count in map(result.how_many, ("above", "below"))] == [
        (items, items),
        (0, 0),
    ]
