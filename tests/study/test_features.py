import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

from cutline import CutlineError, CutlineWarning, Study, classify
from cutline.items.features import feature_columns

COUNT = 300
SCORE = np.linspace(-3, 3, COUNT)
RATES = expit(3 * SCORE + np.random.default_rng(0).normal(0, 0.5, COUNT))
SCALES = {"binary": "binary", "range": (0, 1), "real": "real"}


def draw(scale, random, mean):
    if scale == "binary":
        return random.random() < mean
    return random.normal(mean, 0.3) if scale == "real" else random.binomial(4, mean) / 4


def finish(study, rates=RATES, rounds=3, seed=0):
    random, size = np.random.default_rng(seed), -(-study.remaining // rounds)
    while tickets := study.ask(size):
        study.tell_many([(ticket, draw(study.scale, random, rates[ticket.item])) for ticket in tickets])
    return study.result()


def wrong(result, rates=RATES):
    sides = np.where(rates >= result.threshold, "above", "below")
    return sum(verdict.side != sides[verdict.item] for verdict in result)


@pytest.fixture(scope="module")
def with_score():
    return finish(Study(range(COUNT), threshold=0.6, budget=240, features={"score": SCORE}), rounds=4)


def test_clear_items_are_predicted_and_never_measured(with_score):
    result = with_score
    plain = finish(Study(range(COUNT), threshold=0.6, budget=COUNT * 2))
    assert wrong(result) < wrong(plain)
    assert len(result.above) + len(result.below) == COUNT and len(result.unmeasured) > COUNT / 3
    for item in result.unmeasured:
        verdict = result[item]
        assert (verdict.predicted, verdict.settled, verdict.mean, verdict.low, verdict.high) == (
            True,
            False,
            None,
            0,
            1,
        )
        assert verdict.p_correct >= 0.5
    assert sum(verdict.predicted for verdict in result) == len(result.unmeasured)
    assert f"Predicted, not measured: {len(result.unmeasured)}" in str(result)
    assert f"score {result.helped['score']:.0%}" in str(result) and result.helped["score"] > 0.6
    assert json.loads(json.dumps(result.as_dict(), allow_nan=False))["helped"] == result.helped


@pytest.mark.parametrize("scale", ["range", "real"])
def test_a_band_with_tolerance_on_other_scales(scale):
    settings = {"threshold": (0.3, 0.7), "tolerance": 0.02, "scale": SCALES[scale], "budget": 500}
    right = {"below": RATES < 0.32, "within": (RATES > 0.28) & (RATES < 0.72), "above": RATES > 0.68}
    plain, *results = (
        finish(Study(range(COUNT), features=features, **settings), seed=seed)
        for seed, features in enumerate([None] + [{"score": SCORE}] * 5)
    )
    without, *errors = (
        sum(not right[each.side][each.item] for each in result) for result in (plain, *results)
    )
    assert np.mean(errors) < 0.7 * without
    # One error of the fit moves many verdicts, so a run's count has about three times Poisson's variance.
    expected = np.mean([result.expected_errors for result in results])
    assert np.mean(errors) == pytest.approx(expected, abs=4 * (3 * expected / len(results)) ** 0.5)


def test_guarantees_hold_with_features_built_to_mislead():
    """The feature is right for most items, and points the wrong way for those near the line."""
    rates = np.where(np.abs(SCORE) < 1, 0.5 - 0.03 * np.sign(SCORE), expit(3 * SCORE))
    study = Study(range(COUNT), threshold=0.5, budget=9000, features={"score": SCORE})
    result = finish(study, rates)
    missed = sum(not verdict.low <= rates[verdict.item] <= verdict.high for verdict in result)
    assert missed <= 0.05 * COUNT + 3 * (0.05 * COUNT) ** 0.5
    wrongly = sum((result[item].side == "above") != (rates[item] > 0.5) for item in result.settled)
    assert wrongly <= 0.05 * len(result.settled)
    # They are exactly what the same values give with no features.
    blind = Study(range(COUNT), threshold=0.5, budget=1)
    blind.import_results([(row["item"], row["value"]) for row in study.history()])
    assert [(v.settled, v.low, v.high) for v in blind.result()] == [
        (v.settled, v.low, v.high) for v in result
    ]


def test_useless_columns_change_nothing():
    features = {
        "constant": [3] * COUNT,
        "text": [f"prompt {k}" for k in range(COUNT)],
        "unknown": [None] * COUNT,
        "noise": np.random.default_rng(1).normal(size=COUNT),
    }
    first, second = (
        finish(Study(range(COUNT), threshold=0.6, budget=900, features=each)) for each in (None, features)
    )
    assert first.records() == second.records()
    assert "No help so far from constant, text, unknown, noise." in str(second)


def test_a_stored_study_goes_on_as_one_in_memory(stored, with_score):
    settings = {"threshold": 0.6, "budget": 240, "storage": stored}
    Study(range(COUNT), features=pl.DataFrame({"score": SCORE}), **settings).close()
    random = np.random.default_rng(0)
    for _ in range(4):
        with Study.open(stored) as study:
            study.tell_many([(ticket, random.random() < RATES[ticket.item]) for ticket in study.ask(60)])
    with Study(range(COUNT), **settings) as study:
        assert study.result().records() == with_score.records()
    Study(range(COUNT)[::-1], features={"score": SCORE[::-1]}, **settings).close()
    with pytest.raises(CutlineError, match="other values of the feature 'score'"):
        Study(range(COUNT), features={"score": -SCORE}, **settings)
    with pytest.raises(CutlineError, match="no earlier study"):
        Study(range(COUNT), earlier=with_score, **settings)


def test_added_items_are_predicted_from_their_features():
    study = Study(range(COUNT), threshold=0.6, budget=400, features={"score": SCORE})
    finish(study, rounds=2)
    study.add_budget(500)
    study.release(*study.ask())
    study.add_items([0, "low", "high", "unknown"], features={"score": [9, -2.5, 2.5, None]})
    result = study.result()
    assert (result["low"].side, result["high"].side) == ("below", "above")
    assert min(result["low"].p_correct, result["high"].p_correct) > 0.95
    assert not {"low", "high"} & {ticket.item for ticket in study.ask(5)}
    with pytest.raises(CutlineError, match=r"no feature 'scroe'. It has 'score'"):
        study.add_items(["x"], features={"scroe": [1]})
    with pytest.raises(CutlineError, match="'score' is numbers in the study, but text"):
        study.add_items(["x"], features={"score": ["high"]})
    assert "x" not in study.items


def test_an_item_that_only_fails_gets_no_prediction():
    study = Study(range(12), threshold=0.5, budget=80, features={"k": range(12)}, policy="uniform")
    assert not study.result().above + study.result().below
    while tickets := study.ask():
        study.tell(tickets[0], None if tickets[0].item == 3 else 1)
    assert study.result().set_aside == [3] and study.result()[3].side is None


def test_frames_and_mappings_give_the_same_columns():
    given = {
        "size": [1, None, 3],
        "topic": ["a", None, "b"],
        "flag": [True, False, None],
        "day": [datetime.datetime(2020, 1, 1), None, datetime.datetime(2020, 1, 2)],
        "vector": [[1.0, 2.0], None, [3.0, 4.0]],
    }
    ids = ["x", "y", "z"]
    expected = feature_columns(given, ids)
    assert expected["feature:vector[1]"].tolist()[::2] == [2, 4]
    assert expected["feature:day"][2] - expected["feature:day"][0] == 86_400
    by_id = {name: dict(zip(ids[::-1], column[::-1], strict=True)) for name, column in given.items()}
    frame = pd.DataFrame(given)
    for other in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"topic": "category"}),
        pl.DataFrame(given),
        by_id,
    ):
        found = feature_columns(other, ids)
        assert found.keys() == expected.keys()
        for name, column in expected.items():
            np.testing.assert_array_equal(found[name], column)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": {"size": [1, 2]}}, "'size' has 2 values, but there are 3 items"),
        ({"features": {"size": [1, -np.inf, 2]}}, "'size' is -inf for item 'b'"),
        ({"features": pd.DataFrame({"size": [1, 2, np.inf]})}, "'size' is inf for item 'c'"),
        ({"features": {"size": 3}}, "'size' must be a list"),
        ({"features": {"size": [{}, {1: 2}, 3]}}, "'size' holds"),
        ({"features": [1, 2, 3]}, "features must be a mapping"),
        ({"features": {"e": np.zeros((3, 1025))}}, "limit of 1,024"),
        ({"earlier": "old.db"}, "earlier must be a Result"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(CutlineError, match=message):
        Study(["a", "b", "c"], threshold=0.5, budget=9, **options)


def test_an_earlier_study_helps_as_far_as_it_deserves():
    rates = np.random.default_rng(2).uniform(size=COUNT)
    old = finish(Study(range(30, COUNT), threshold=0.5, budget=20 * COUNT), rates)
    settings = {"threshold": 0.55, "budget": 2 * COUNT}
    plain = finish(Study(range(COUNT), **settings), rates, seed=1)
    helped = finish(Study(range(COUNT), earlier=old, **settings), rates, seed=1)
    assert wrong(helped, rates) < 0.6 * wrong(plain, rates)
    assert helped.helped["earlier study"] > 0.5
    unrelated = finish(Study(range(COUNT), earlier=[old], **settings), rates[::-1], seed=1)
    alone = wrong(finish(Study(range(COUNT), **settings), rates[::-1], seed=1), rates[::-1])
    assert wrong(unrelated, rates[::-1]) < alone + 3 * alone**0.5
    assert unrelated.helped["earlier study"] < 0.1
    with pytest.warns(CutlineWarning, match="none of these items"):
        empty = Study(["a"], earlier=old, **settings).result()
    with pytest.warns(CutlineWarning, match="Earlier study 2 has no values"):
        Study([30], earlier=[old, empty], **settings)


@pytest.mark.parametrize("scale", SCALES)
def test_imported_values_that_disagree_get_a_warning(scale):
    random = np.random.default_rng(3)
    rates = random.uniform(size=COUNT)
    for before, warned in ((rates, False), (np.where(random.random(COUNT) < 0.7, rates[::-1], rates), True)):
        study = Study(range(COUNT), threshold=0.5, scale=SCALES[scale], budget=4 * COUNT)
        study.import_results([(k, draw(scale, random, before[k])) for k in range(COUNT) for _ in range(5)])
        assert any("`earlier`" in warning for warning in finish(study, rates).warnings) == warned


def test_the_map_draws_the_boundary_where_it_is(with_score):
    size, effect = (each.ravel() for each in np.meshgrid(np.arange(15.0), np.arange(15.0)))
    study = Study(range(225), threshold=0.5, budget=2000, features={"$size$": size, "effect": effect})
    result = finish(study, expit(size + effect - 14.5))
    axes = result.plot(Figure().subplots())
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$size$", "effect")
    (boundary,) = (each for each in axes.collections if hasattr(each, "levels") and not each.filled)
    assert np.abs(boundary.get_paths()[0].vertices.sum(axis=1) - 14.5).max() < 1
    assert with_score.plot(Figure().subplots()).get_xlabel() == "score"
    for over in (None, []):
        assert (
            "below, predicted"
            in with_score.plot(Figure().subplots(), over=over).get_legend_handles_labels()[1]
        )
    with pytest.raises(CutlineError, match="It has 'score'"):
        with_score.plot(over="length")


def test_from_the_shell(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("items.csv").write_text("item,score\n" + "".join(f"{k},{x}\n" for k, x in enumerate(SCORE)))
    with Study(range(COUNT), threshold=0.6, budget=3000, storage="old.db", name="last week") as old:
        finish(old, rounds=2)
    init = ("init", "new.db", "items.csv", "--threshold", 0.6, "--budget", 200)
    assert "'length'" in cli(*init, "--feature", "length").err
    assert cli(*init, "--feature", "score", "--earlier", "old.db#last week").status == 0
    with Study.open("new.db") as study:
        finish(study, {str(k): rate for k, rate in enumerate(RATES)}, rounds=2)
    changes = json.loads(cli("compare", "old.db#last week", "new.db", "--json", "-o", "changes.csv").out)
    assert (len(changes["items"]), changes["worse"]) == (COUNT, [])
    assert len(Path("changes.csv").read_text().splitlines()) == COUNT + 1
    Path("old.db").unlink()
    status = json.loads(cli("status", "new.db", "--json").out)
    assert status["helped"].keys() == {"score", "earlier study"} and sum(status["helped"].values()) > 0.6
    assert sum(item["predicted"] for item in status["items"]) == status["counts"]["unmeasured"] > 0


def test_a_stray_word_among_numbers_is_named():
    with pytest.warns(CutlineWarning, match="'size' has the text 'n/a' among its numbers"):
        feature_columns({"size": [1, "n/a", 2.5]}, ["a", "b", "c"])


@pytest.mark.filterwarnings("error")
def test_quantities_as_text_are_named_and_labels_are_not():
    ids = [str(k) for k in range(100)]
    for column in ([f"0.{k % 30}" for k in range(100)], [str(7 * k) for k in range(100)]):
        with pytest.warns(CutlineWarning, match="'size' has numbers as text"):
            feature_columns({"size": column}, ids)
    labels = {"id": ids, "class": [str(k % 30) for k in range(100)], "version": ["3.9", "3.10"] * 50}
    assert all(column.dtype == object for column in feature_columns(labels, ids).values())


@pytest.mark.parametrize("ids", [["a", "b", "c"], [0, 1, 2], [30, 10, 20], ["0", "1", "2"]])
@pytest.mark.parametrize(
    "table",
    [
        lambda ids, size: pd.DataFrame({"size": size}, index=ids),
        lambda ids, size: pd.DataFrame({"size": size, "topic": "x", "id": ids}).set_index(["topic", "id"]),
        lambda ids, size: pd.DataFrame({"size": size, "taskId": ids}, index=[1, 2, 0]),
        lambda ids, size: pd.DataFrame({"size": [9, *size]}, index=[99, *ids]),
        lambda ids, size: pl.DataFrame({"item": ids, "size": size}),
        lambda ids, size: {"size": pd.Series(size, index=ids), "other": [1, 2, 0]},
        lambda ids, size: {"item": ids, "size": np.array(size)},
        lambda ids, size: {"size": dict(zip(map(str, ids), size, strict=True))},
    ],
)
def test_rows_that_carry_the_ids_are_matched_by_id(ids, table):
    features = table([ids[2], ids[0], ids[1]], [7.5, 5.5, 6.5])
    assert feature_columns(features, ids)["feature:size"].tolist() == [5.5, 6.5, 7.5]


def test_a_column_of_text_ids_needs_no_special_name_and_an_index_may_lack_some():
    named = pl.DataFrame({"prompt": ["b", "a"], "size": [2, 1]})
    assert feature_columns(named, ["a", "b"], ordered=False)["feature:size"].tolist() == [1, 2]
    partial = pd.DataFrame({"size": [2, 9]}, index=["b", "z"])
    np.testing.assert_array_equal(feature_columns(partial, ["a", "b"])["feature:size"], [np.nan, 2])


@pytest.mark.parametrize("ids", [["a", "b", "c"], [3, 1, 2]])
@pytest.mark.parametrize("index", [None, [2, 0, 1]])
def test_rows_without_ids_are_taken_in_order(ids, index):
    frame = pd.DataFrame({"size": [5, 6, 7]}, index=index)
    assert feature_columns(frame, ids)["feature:size"].tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("ids", "features", "message"),
    [
        ([1, 0], pd.DataFrame({"size": [5, 6]}), "the default index has the same numbers"),
        ([0, 1], pl.DataFrame({"rank": [1, 0]}), "column 'rank' has the same numbers"),
        (["a", "b"], pd.DataFrame({"twin": ["b", "a"]}, index=["a", "b"]), "the index and column 'twin'"),
        (["a", "b"], pd.DataFrame({"size": [5, 6]}, index=["b", "b"]), "the id 'b' 2 times"),
    ],
)
def test_rows_that_could_be_matched_in_two_ways_are_refused(ids, features, message):
    with pytest.raises(CutlineError, match=message):
        feature_columns(features, ids)


def test_a_warning_points_at_the_callers_line_however_deep_it_arises():
    with pytest.warns(CutlineWarning, match="among its numbers") as caught:
        classify(bool, [0, 1], threshold=0.5, budget=2, policy="lsa", features={"length": [1, "long"]})
    assert caught[0].filename == __file__
