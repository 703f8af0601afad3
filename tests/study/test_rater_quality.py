"""What a result says about its raters, and weighing them."""

import json
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sheets import ask_shared

from cutline import CutlineError, Study, compare

RATERS = ["r1", "r2", "r3", "r4", "r5"]


def imported(rows, items, **settings):
    study = Study(items, **{"threshold": 0.5, "budget": 500, **settings})
    study.import_results((item, value, None, None, rater) for item, rater, value in rows)
    return study


def by_name(study):
    return {row["rater"]: row for row in study.result().raters}


def test_agreement_and_lean_are_against_the_other_raters():
    random = np.random.default_rng(0)
    votes = {
        item: {rater: int(random.integers(1, 6)) for rater in RATERS[: 2 + item % 4]} for item in range(12)
    }
    rows = [(item, rater, value) for item in votes for rater, value in votes[item].items()]
    found = by_name(imported([*rows, (12, "r6", 3)], range(13), scale=(1, 5), threshold=3))
    for rater in RATERS:
        pairs = [
            [(own[a], own[b]) for a, b in permutations(own, 2) if a == rater]
            for own in votes.values()
            if rater in own
        ]
        assert found[rater]["answers"] == len(pairs)
        agreement = np.mean([np.mean([(a >= 3) == (b >= 3) for a, b in item]) for item in pairs])
        lean = np.mean([np.mean([a - b for a, b in item]) for item in pairs])
        assert (found[rater]["agreement"], found[rater]["lean"]) == pytest.approx((agreement, lean))
    assert (found["r6"]["agreement"], found["r6"]["suspect"]) == (None, False)


def test_a_careless_rater_stands_out_and_one_with_hard_items_does_not():
    random, suspects, agreements = np.random.default_rng(0), Counter(), []
    rates = np.concatenate([random.choice([0.05, 0.95], 200), np.full(100, 0.5)])
    for _ in range(20):
        rows = [
            (item, rater, random.random() < (0.5 if rater == "r3" else rate))
            for item, rate in enumerate(rates)
            for rater in [*RATERS, *(["hard"] if rate == 0.5 and item % 2 else [])]
        ]
        found = by_name(each := imported(rows, range(300)))
        if found["r3"]["suspect"]:
            study = each
        suspects.update(name for name, row in found.items() if row["suspect"])
        agreements.append([found[name]["agreement"] for name in ("hard", "r3")])
    assert np.mean(agreements, axis=0).max() < 0.55
    # A suspect is named at a chance of 90%, so a careful rater may be in one study of ten.
    assert suspects.pop("hard", 0) <= stats.binom(20, 0.1).isf(1e-4)
    assert list(suspects) == ["r3"] and suspects["r3"] >= stats.binom(20, 0.9).ppf(1e-4)
    result = study.result()
    assert "suspect" in repr(result) and any("'r3'" in warning for warning in result.warnings)
    assert json.loads(json.dumps(result.as_dict()))["raters"] == result.raters
    study.retract(rater="r3")
    assert "r3" not in by_name(study)


@pytest.mark.parametrize("distinct", [False, True])
def test_one_person_s_repeats_settle_nothing(distinct):
    result = imported([("a", f"r{k * distinct}", 1) for k in range(12)], ["a"]).result()
    alone = imported([("a", "r0", 1)], ["a"]).result()["a"]
    assert (result["a"].n, result["a"].settled, result["a"].low == alone.low) == (12, distinct, not distinct)
    assert any("same rater" in warning for warning in result.warnings) != distinct


def test_a_study_without_raters_has_none():
    result = imported([("a", None, 1)], ["a"]).result()
    assert result.raters == [] and "Raters" not in repr(result)


def rounds(weigh_raters, storage=None):
    """Three raters in five answer at random."""
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.5
    study = Study(range(300), threshold=0.5, budget=1200, weigh_raters=weigh_raters, storage=storage)
    for _ in range(4):
        sheets = ask_shared(study, 300, RATERS)
        study.tell_many(
            (ticket, truth[ticket.item] == (random.random() < (0.95 if rater < "r3" else 0.5)))
            for rater, tickets in sheets.items()
            for ticket in tickets
        )
    return study, sum((each.side == "above") != truth[each.item] for each in study.result())


def test_weighing_finds_the_truth(tmp_path):
    (study, wrong), (_, unweighed) = rounds(True, tmp_path / "s.db"), rounds(False)
    assert wrong < unweighed - 2 * np.sqrt(unweighed)
    history = list(study.history())
    loads = Counter(row["rater"] for row in history)
    assert min(loads["r1"], loads["r2"]) > max(loads[rater] for rater in RATERS[2:])
    assert max(Counter((row["item"], row["rater"]) for row in history).values()) == 1
    plain = imported([(row["item"], None, row["value"]) for row in history], range(300)).result()
    with Study.open(tmp_path / "s.db") as reopened:
        result = reopened.result()
    assert result.above != plain.above
    assert result.above == study.result().above


def test_every_number_of_a_weighed_result_is_about_the_truth():
    """Two raters are careful, and three mostly say yes."""
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.2
    rows = [
        (item, rater, random.random() < (0.97 if truth[item] else 0.03 if rater < "r3" else 0.8))
        for item in range(300)
        for rater in RATERS
    ]
    result = imported(rows, range(300), weigh_raters=True).result()
    assert all((v.estimate >= 0.5) == (v.side == "above") and v.estimate == v.p_above for v in result)
    assert result.how_many().low <= min(truth.sum(), len(result.above))
    assert max(truth.sum(), len(result.above)) <= result.how_many().high < 130
    assert result.overall.estimate == pytest.approx(result.how_many().estimate / 300)
    assert not result.settled and "a mistake that they share" in result.warnings[0]
    flipped = imported([(i, r, v and i >= 100) for i, r, v in rows], range(300), weigh_raters=True).result()
    worse = [change.item for change in compare(result, flipped) if change.p_worse > 0.5]
    assert len(worse) > 0.7 * truth[:100].sum() and max(worse) < 100


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": (0, 1)},
        {"threshold": 0.8},
        {"tolerance": 0.1},
        {"samples": 2},
        {"until": "settled"},
    ],
)
def test_what_weighing_cannot_honour(settings):
    with pytest.raises(CutlineError, match="weigh_raters"):
        Study(["a", "b"], **{"threshold": 0.5, "budget": 9, "weigh_raters": True, **settings})


@pytest.mark.parametrize("weigh_raters", [False, True])
def test_two_careless_answers_that_agree_leave_an_item_in_doubt(weigh_raters):
    random = np.random.default_rng(0)
    rows = [
        (item, rater, item % 2 if rater < "r4" else random.random() < 0.5)
        for item in range(60)
        for rater in RATERS
    ]
    rows += [("careless", "r4", 1), ("careless", "r5", 1), ("careful", "r1", 1)]
    study = imported(rows, [*range(60), "careless", "careful"], weigh_raters=weigh_raters)
    study.pause(range(60))
    assert study.ask()[0].item == ("careless" if weigh_raters else "careful")


def test_an_exact_rater_is_never_overruled_and_shows_the_mistakes_that_a_crowd_shares():
    """All five raters are misled by a sixth of the items."""
    random = np.random.default_rng(0)
    truth, misleads = random.random(900) < 0.5, random.random(900) < 1 / 6
    rows = [
        (k, name, truth[k] ^ misleads[k] ^ (random.random() < 0.05)) for k in range(900) for name in RATERS
    ]
    study = imported(rows, range(900), exact=["expert"])

    def errors(result):
        return sum((each.side == "above") != truth[each.item] for each in result)

    assert errors(study.result()) > 3 * study.result().expected_errors
    assert "Ask 'expert' for more" in study.result().warnings[0]
    for _ in range(3):
        study.tell_many((each, truth[each.item]) for each in study.ask(100, rater="expert"))
    result, known = study.result(), [row["item"] for row in study.history() if row["rater"] == "expert"]
    assert result.settled == sorted(known) and not any(
        "passes for the truth" in each for each in result.warnings
    )
    assert all(result[k].p_above == truth[k] for k in known)
    assert 0.55 < result.expected_errors / errors(result) < 1.7
    chosen = result.select(0.95)
    assert truth[chosen].mean() > 0.95 - 4 * (0.95 * 0.05 / len(chosen)) ** 0.5
    assert not {each.item for each in study.ask(200, rater="r6")} & set(known)
    with pytest.raises(CutlineError, match="two exact values"):
        study.import_results([(known[0], not truth[known[0]], None, None, "expert")])


def test_weighed_raters_use_features():
    random = np.random.default_rng(0)
    score = random.normal(size=600)
    truth, wrong = score + random.normal(0, 0.4, 600) > 0, {}
    for features in (None, {"score": score}):
        study = Study(range(600), threshold=0.5, budget=750, weigh_raters=True, features=features)
        for _ in range(5):
            for tickets in ask_shared(study, 150, RATERS).values():
                study.tell_many((each, truth[each.item] ^ (random.random() < 0.2)) for each in tickets)
        wrong[bool(features)] = sum((each.side == "above") != truth[each.item] for each in study.result())
    assert wrong[True] < 0.65 * wrong[False]
