"""Two systems on each scale, with each other ability, and in words."""

import json

import numpy as np
import pytest
from two_systems import SYSTEMS, imported, spend

import cutline
from cutline import CutlineError, Study

ITEMS, WORSE, BETTER = 12, [0, 1, 2], [3, 4]
# For each scale, a band. The draws make every verdict all but certain.
BANDS = {"binary": (-0.5, 0.5), "1..5": (-1.5, 1.5), "real": (-1.5, 1.5), "positive": (0.7, 1.4)}


def draws(scale, samples=1):
    random = np.random.default_rng(0)

    def draw(item, system):
        is_high = float(system == (item in BETTER) if item in WORSE + BETTER else item % 2)
        values = {
            "binary": np.full(samples, is_high),
            "1..5": 1.5 + 3 * is_high + random.uniform(-0.5, 0.5, samples),
            "real": 1000 * item + 3 * is_high + random.normal(0, 0.3, samples),
            "positive": 10.0**item * 2**is_high * random.lognormal(0, 0.03, samples),
        }[scale]
        return values if samples > 1 else values.item()

    return draw


def study_of(scale, **settings):
    return Study(range(ITEMS), **{"systems": SYSTEMS, "scale": scale, "lower_is_better": False} | settings)


ABILITIES = {
    "one at a time": ({}, 1),
    "in two rounds": ({}, 120),
    "samples": ({"samples": 3}, 4),
    "costs by system": ({"costs": {"old": 0.5, "new": np.linspace(1, 2, ITEMS)}}, 4),
    "features": ({"features": {"group": [item in WORSE for item in range(ITEMS)]}}, 16),
    "a tolerance": ({"tolerance": 0.1}, 8),
    "a cap": ({"max_per_item": 10}, 3),
    "equal repeats": ({"policy": "uniform"}, 3),
}


@pytest.mark.parametrize(
    ("scale", "ability"),
    [
        *[("binary", ability) for ability in ABILITIES],
        # The other scales plan as one system does, so they are tried only where pairs make a difference.
        *[("positive", ability) for ability in ("in two rounds", "samples", "costs by system", "a cap")],
        ("1..5", "samples"),
        ("real", "equal repeats"),
    ],
)
def test_a_band(scale, ability):
    settings, batch = ABILITIES[ability]
    study = study_of(scale, threshold=BANDS[scale], budget=240, **settings)
    result = spend(study, draws(scale, settings.get("samples", 1)), batch)
    assert (result.worse, result.better) == (result.below, result.above) == (WORSE, BETTER)
    assert sorted(result.select(0.9, side="worse")) == WORSE
    assert all(verdict.n == sum(each.n for each in verdict.systems.values()) for verdict in result)
    assert json.loads(json.dumps(result.as_dict(), allow_nan=False))["counts"]["worse"] == 3


@pytest.mark.parametrize("scale", ["binary", "real", "positive"])
def test_the_overall_difference_and_that_of_groups(scale):
    result = spend(study_of(scale, aim="overall", budget=240), draws(scale), 24)
    groups = result.overall_by({item: "hit" if item in WORSE else "rest" for item in range(ITEMS)})
    change = {"binary": lambda x: x, "real": lambda x: 3 * x, "positive": lambda x: 2**x}[scale]
    for found, share in ((result.overall, -1 / 12), (groups["hit"], -1), (groups["rest"], 2 / 9)):
        assert abs(found.estimate - change(share)) < found.high - found.low < 0.6

    settled = spend(study_of(scale, aim="overall", threshold=BANDS[scale][0], budget=2000), draws(scale), 24)
    assert settled.overall_side == "above" and settled.spent < 600


@pytest.mark.parametrize("scale", ["binary", "real", "positive"])
def test_the_other_goals(scale):
    assert spend(study_of(scale, bottom=3, budget=120), draws(scale), 8).worse == WORSE
    found = spend(
        study_of(scale, threshold=BANDS[scale][1], find=2, precision=0.9, budget=900), draws(scale), 4
    )
    assert sorted(found.select()) == BETTER and found.spent < 900
    proved = spend(study_of(scale, threshold=BANDS[scale], until="settled", budget=3000), draws(scale), 8)
    assert (len(proved.settled), proved.worse) == (ITEMS, WORSE) and proved.spent < 3000


@pytest.mark.parametrize("scale", ["binary", "positive"])
def test_a_reopened_study_chooses_as_one_that_stayed_open(scale, tmp_path):
    def asked(reopen):
        settings = {"threshold": BANDS[scale], "budget": 90, "storage": tmp_path / f"{reopen}.db"}
        draw, study, order = draws(scale), study_of(scale, **settings), []
        while tickets := study.ask(9):
            order += [(ticket.item, ticket.system) for ticket in tickets]
            study.tell_many([(each, draw(each.item, SYSTEMS.index(each.system))) for each in tickets])
            if reopen:
                study.close()
                study = Study.open(settings["storage"])
        study.close()
        return order

    assert asked(True) == asked(False)


@pytest.mark.parametrize("scale", BANDS)
def test_an_item_with_values_of_one_system_has_no_verdict(scale):
    study = imported([[1, 1], [1]], [[1, 1], []], scale=scale, threshold=BANDS[scale], budget=2)
    assert [verdict.side for verdict in study.result()] == ["within", None]
    assert [(ticket.item, ticket.system) for ticket in study.ask()] == [(1, "new")]


@pytest.mark.parametrize("scale", BANDS)
def test_a_study_with_no_values(scale):
    result = study_of(scale, threshold=BANDS[scale], budget=5).result()
    assert str(result).startswith("No item has a value of both old and new yet.")
    assert json.dumps(result.as_dict(), allow_nan=False) and result.overall.estimate is None


@pytest.mark.parametrize("scale", BANDS)
def test_a_rater_who_repeats_an_answer_proves_nothing_more(scale):
    def result_with(rater_of):
        study, draw = (
            Study([0], systems=SYSTEMS, scale=scale, threshold=BANDS[scale], budget=160),
            draws(scale),
        )
        while tickets := study.ask():
            study.tell(tickets[0], draw(0, SYSTEMS.index(tickets[0].system)), rater=rater_of(tickets[0]))
        return study.result()

    alone, crowd = result_with(lambda _: "judge"), result_with(lambda ticket: f"rater {ticket.repeat}")
    assert (alone.settled, crowd.settled) == ([], [0])
    assert [(row["answers"], row["repeats"], row["agreement"]) for row in alone.raters] == [(160, 158, None)]


def test_a_difference_on_a_range_has_the_guarantee_of_its_paired_values():
    old, new = np.random.default_rng(0).integers(1, 6, (2, 5, 60))
    paired = Study(range(5), scale=(-4, 4), threshold=-1, budget=1)
    paired.import_results([(item, value) for item in range(5) for value in (new - old)[item].tolist()])
    result = imported(old, new, scale=(1, 5), threshold=-1).result()
    assert [(each.low, each.high) for each in result] == [(each.low, each.high) for each in paired.result()]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"systems": ("a", "a")}, "names 'a' twice"),
        ({"systems": ("a", "b", "c")}, "run a study of each against the baseline"),
        ({"systems": "ab"}, "must be two names"),
        ({"systems": ("a", None)}, "must be names"),
        ({"systems": None, "lower_is_better": True}, "Give systems"),
        ({"policy": "lsa"}, "must be 'auto' or 'uniform'"),
        ({"weigh_raters": True, "threshold": 0.5}, "weigh_raters can't be used with systems"),
        ({"max_per_item": 1}, "must be at least 2"),
        ({"threshold": 1.05}, "between -1 and 1"),
        ({"scale": "positive", "threshold": -0.05}, "between 0 and"),
    ],
)
def test_what_is_refused(settings, message):
    with pytest.raises(CutlineError, match=message):
        Study(["ab"], **{"systems": SYSTEMS, "threshold": 0.1, "budget": 9} | settings)


def test_a_comparison_is_no_earlier_study():
    result = imported([[1, 0]], [[1, 1]], threshold=0.1).result()
    with pytest.raises(CutlineError, match="can't be used in compare"):
        cutline.compare(result, result)
    with pytest.raises(CutlineError, match="can't be used as earlier"):
        Study([0], threshold=0.5, budget=9, earlier=result)


@pytest.mark.parametrize(
    ("settings", "headline", "counts", "worse"),
    [
        ({"threshold": (-0.25, 0.25)}, "new is worse than old: -", "6 worse, 3 level, 1 better", 6),
        ({"threshold": -0.25}, "new is worse than old: -", "6 worse, 4 not worse", 6),
        ({"threshold": 0.25}, "new is worse than old: -", "9 not better, 1 better", 0),
        (
            {"threshold": 0.25, "lower_is_better": True},
            "new is better than old: -",
            "1 worse, 9 not worse",
            1,
        ),
    ],
)
def test_the_text_leads_with_the_overall_change(settings, headline, counts, worse):
    old, new = np.repeat([[1] * 9 + [0], [0] * 6 + [1] * 4], 30, axis=1).reshape(2, 10, 30)
    result = imported(old, new, **settings).result()
    first, second, *_ = str(result).splitlines()
    assert first.startswith(f"Overall, {headline}") and " points (" in first
    assert (second.partition(" (")[0], len(result.worse)) == (counts, worse)


def test_names_stay_text_in_a_notebook_and_a_plot():
    figures = pytest.importorskip("matplotlib.figure")
    study = Study(["ab"], systems=("$_$", "<b>"), scale="real", threshold=-1, budget=8)
    while tickets := study.ask():
        study.tell(tickets[0], tickets[0].repeat / 10 + 5 * (tickets[0].system == "$_$"))
    result, figure = study.result(), figures.Figure()
    assert "<b>" not in result._repr_html_()
    axes = result.plot(figure.subplots())
    figure.draw_without_rendering()
    expected = [each.estimate for each in result["ab"].systems.values()]
    assert axes.collections[0].get_offsets().tolist() == [expected]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--require not-worse", 1),
        ("--require not-worse --allow 2 --certainty 90%", 0),
        ("--max-drop 5%", 1),
        ("--max-drop 20%", 5),
        ("--max-drop 40%", 0),
    ],
)
def test_the_gate(flags, status, cli, tmp_path):
    old, new = np.repeat([[1] * 10, [0] * 2 + [1] * 8], 30, axis=1).reshape(2, 10, 30)
    imported(old, new, threshold=(-0.25, 0.25), tolerance=0.01, storage=tmp_path / "s.db").close()
    assert cli("status", tmp_path / "s.db", *flags.split()).status == status
