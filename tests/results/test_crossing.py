import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

from cutline import CutlineError, Study

EFFECTS, SIZES = (0.1, 0.3, 0.4, 0.6), np.arange(10, 301, 10)
SIZE, EFFECT = (each.ravel() for each in np.meshgrid(SIZES, EFFECTS))


def power(effect, size):
    return stats.norm.cdf(effect * np.sqrt(size / 2) - 1.96)


def enough(effect, line=0.8):
    return 2 * ((1.96 + stats.norm.ppf(line)) / effect) ** 2


def study_of(rates, features, each=100, threshold=0.8, **options):
    """Each item has its expected count of successes, so that an answer's error is the method's own."""
    study = Study(range(len(rates)), threshold=threshold, budget=1, features=features, **options)
    study.import_results([(k, j < round(each * rate)) for k, rate in enumerate(rates) for j in range(each)])
    return study


@pytest.fixture(scope="module")
def grid():
    names = [f"design {k}" for k in range(len(SIZE))]
    return study_of(power(EFFECT, SIZE), {"effect": EFFECT, "size": SIZE, "name": names}).result()


def test_each_effect_gets_its_size_between_the_grids_points(grid):
    none, *rows = grid.crossing("size")
    assert none == {
        "effect": 0.1,
        **dict.fromkeys(["estimate", "low", "high"]),
        "crossings": 0,
        "note": "No crossing from 10 to 300: it stays below the line.",
    }
    for row, effect in zip(
        [*rows, *grid.crossing("size", at={"effect": 0.5})], (*EFFECTS[1:], 0.5), strict=True
    ):
        assert (row["effect"], row["crossings"], row["note"]) == (effect, 1, None)
        assert abs(row["estimate"] - enough(effect)) < (row["high"] - row["low"]) / 3
        assert 0.85 * enough(effect) < row["low"] < enough(effect) < row["high"] < 1.15 * enough(effect)


def test_the_smallest_effect_for_a_size_is_a_crossing_too(grid):
    row = grid.crossing("effect")[9]
    assert type(row["size"]) is int and enough(row["estimate"]) == pytest.approx(row["size"], rel=0.03)


def test_a_band_has_a_row_for_each_edge_and_text_is_a_setting():
    rates = power(np.repeat([0.3, 0.4], 30), np.tile(SIZES, 2))
    features = {"test": ["a"] * 30 + ["b"] * 30, "size": np.tile(SIZES, 2)}
    rows = study_of(rates, features, threshold=(0.5, 0.8)).result().crossing("size")
    assert [(row["test"], row["line"]) for row in rows] == [("a", 0.5), ("a", 0.8), ("b", 0.5), ("b", 0.8)]
    expected = [enough(effect, line) for effect in (0.3, 0.4) for line in (0.5, 0.8)]
    assert [row["estimate"] for row in rows] == pytest.approx(expected, rel=0.04)


def test_a_second_crossing_is_said():
    x = np.linspace(-2, 2, 41)
    (row,) = study_of(special.expit(2 - 2 * x**2), {"x": x}, threshold=0.5).result().crossing("x")
    assert row["crossings"] == 2 and "more than once" in row["note"]
    assert -1.1 < row["low"] < -1 < row["high"] < -0.9


def test_a_step_is_placed_between_its_two_items():
    x = np.arange(60.0)
    (row,) = study_of(np.where(x > 40, 0.95, 0.4), {"x": x}).result().crossing("x")
    assert row["crossings"] == 1 and 40 < row["estimate"] < 41 and row["high"] - row["low"] < 3


def test_a_falling_real_mean_crosses_in_its_own_units():
    sizes, random = np.arange(10, 200, 10), np.random.default_rng(0)
    study = Study(range(19), threshold=2.0, scale="real", budget=1, features={"size": sizes})
    assert study.result().crossing("size")[0]["note"].startswith("Nothing has been measured")
    study.import_results(
        [(k, random.normal(16 / n**0.5, 0.2)) for k, n in enumerate(sizes) for _ in range(30)]
    )
    (row,) = study.result().crossing("size")
    assert abs(row["estimate"] - 64) < row["high"] - row["low"] < 8


def test_an_interval_that_the_range_cuts_short_is_said():
    x = np.arange(20.0)
    (row,) = study_of(0.81 - 0.02 * (19 - x), {"x": x}, each=200).result().crossing("x")
    assert row["high"] in (None, 19) and "may" in row["note"]


@pytest.mark.parametrize(
    ("feature", "at", "message"),
    [
        ("sise", None, "no feature 'sise'. It has 'effect', 'size', 'name'"),
        (["size"], None, "no feature"),
        ("name", None, "'name' is text"),
        ("size", {"size": 20}, "both vary and be fixed"),
        ("size", {"effect": 0.9}, "from 0.1 to 0.6"),
        ("size", {"effect": "large"}, "from 0.1 to 0.6"),
        ("size", {"name": "x"}, "'name' is never 'x'"),
        ("size", [0.5], "at must map"),
    ],
)
def test_bad_input_is_named(grid, feature, at, message):
    with pytest.raises(CutlineError, match=message):
        grid.crossing(feature, at=at)


def boundary(axes):
    (line,) = (each for each in axes.collections if hasattr(each, "levels") and not each.filled)
    return line.get_paths()[0].vertices.T


def test_the_map_of_four_effects_has_the_true_boundary_inside_its_band(grid):
    axes = grid.plot(Figure().subplots(), over=["size", "effect"])
    size, effect = boundary(axes)
    assert size == pytest.approx(enough(effect), rel=0.04)
    (band,) = (each.get_paths()[0] for each in axes.collections if getattr(each, "filled", False))
    assert band.contains_point((enough(0.5), 0.5)) and not band.contains_point((1.3 * enough(0.5), 0.5))


def test_other_features_can_be_fixed_where_no_item_is():
    size, effect, spread = stats.qmc.scale(
        stats.qmc.Halton(3, seed=0).random(150), [10, 0.2, 1], [300, 1, 2]
    ).T
    result = study_of(
        power(effect / spread, size), {"size": size, "effect": effect, "spread": spread}
    ).result()
    size, effect = boundary(result.plot(Figure().subplots(), at={"spread": 1.8}))
    assert size == pytest.approx(enough(effect / 1.8), rel=0.06)
    (row,) = result.crossing("size", at={"effect": 0.6, "spread": 1.5})
    assert row["low"] < enough(0.4) < row["high"] < 1.2 * row["low"]


def test_from_the_shell(cli, tmp_path):
    path = tmp_path / "power.db"
    study_of(power(EFFECT, SIZE), {"effect": EFFECT, "size": SIZE}, each=50, storage=path).close()
    _, heading, none, *rows = cli("status", path, "--crossing", "size").out.splitlines()
    assert heading.split() == ["effect", "size", "95%", "interval"] and "stays below" in none
    assert [float(row.split()[1]) for row in rows] == pytest.approx(enough(np.array(EFFECTS[1:])), rel=0.06)
    (row,) = json.loads(cli("status", path, "--crossing", "size", "--at", "effect=0.5", "--json").out)[
        "crossing"
    ]
    assert row["low"] < enough(0.5) < row["high"]
    assert "FEATURE=VALUE" in cli("status", path, "--crossing", "size", "--at", "0.5").err


def test_exact_labels_that_scatter_give_the_crossing_of_their_trend():
    random = np.random.default_rng(0)
    scores = random.uniform(size=400)
    study = Study(range(400), threshold=0.5, exact=True, budget=1, features={"score": scores})
    study.import_results(list(enumerate((random.random(400) < special.expit(15 * (scores - 0.6))).tolist())))
    (row,) = (result := study.result()).crossing("score")
    assert abs(row["estimate"] - 0.6) < row["high"] - row["low"] < 0.15 and "trend" in row["note"]
    curve = result.plot(Figure().subplots()).lines[0].get_ydata()
    assert curve[0] < 0.1 and curve[-1] > 0.9


@pytest.mark.parametrize(
    ("options", "value", "size"),
    [
        ({"scale": "positive", "threshold": 4.0}, lambda size, system, z: size**2 / 100 * np.exp(z / 10), 20),
        (
            {"scale": "real", "threshold": 1.0, "systems": ("old", "new")},
            lambda size, system, z: (system == "new") * size / 25 + z / 5,
            25,
        ),
    ],
    ids=["a median", "a difference"],
)
def test_other_kinds_of_value_cross_too(options, value, size):
    sizes, random = np.arange(4, 44, 4), np.random.default_rng(0)
    study = Study(range(10), budget=300, policy="uniform", features={"size": sizes}, **options)
    while tickets := study.ask(100):
        study.tell_many([(each, value(sizes[each.item], each.system, random.normal())) for each in tickets])
    (row,) = (result := study.result()).crossing("size")
    assert abs(row["estimate"] - size) < row["high"] - row["low"] < 0.4 * size
    x, curve = result.plot(Figure().subplots()).lines[0].get_data()
    assert np.interp(options["threshold"], curve, x) == pytest.approx(size, rel=0.15)
