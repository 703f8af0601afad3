"""`p_above`, `select`, `overall` and `how_many`."""

import json

import numpy as np
import pytest
from scipy import stats
from studies import coins, finish, result_of

from cutline import CutlineError, Study


@pytest.mark.parametrize(("threshold", "tolerance"), [(0.6, 0), (0.6, 0.1), ((0.2, 0.6), 0)])
def test_p_above_is_about_the_line_itself(threshold, tolerance):
    result = result_of({"a": [1] * 13 + [0] * 7, "b": []}, threshold=threshold, tolerance=tolerance)
    assert result["a"].p_above == pytest.approx(stats.beta(13.5, 7.5).sf(0.6), abs=0.01)
    assert result["b"].p_above is None


def test_select_keeps_the_longest_prefix_on_either_side():
    rates = np.random.default_rng(0).random(2000)
    result = result_of(np.random.default_rng(1).random((2000, 12)) < rates[:, None], threshold=0.5)
    for side, truth in (("above", rates >= 0.5), ("below", rates < 0.5)):
        chances = np.array([v.p_above if side == "above" else 1 - v.p_above for v in result])
        chosen, ranked = result.select(precision=0.9, side=side), np.sort(chances)[::-1]
        np.testing.assert_allclose(chances[chosen], ranked[: len(chosen)])
        assert ranked[: len(chosen)].mean() >= 0.9 > ranked[: len(chosen) + 1].mean()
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
