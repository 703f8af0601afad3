"""Values that don't fit the working model must not give numbers that mislead."""

import numpy as np
import pytest
from studies import result_of


def errors_of(result, means, line):
    return sum((verdict.side == "above") != (means[verdict.item] >= line) for verdict in result)


@pytest.mark.parametrize("scale", [(0, 1), "real"])
@pytest.mark.parametrize("others", [{}, {k: [0.6 - k / 100, 0.5 - k / 90] for k in range(40)}])
@pytest.mark.parametrize(("repeats", "least"), [(3, 0.5), (50, 0.99)])
def test_a_constant_on_the_line_is_likely_above_it(scale, others, repeats, least):
    verdict = result_of(others | {"a": [0.7] * repeats}, threshold=0.7, scale=scale)["a"]
    assert verdict.side == "above"
    assert verdict.p_correct == verdict.p_above > least


def test_ties_alone_settle_nothing_on_real():
    result = result_of({"a": [0] * 7, "b": [2.5] * 100}, threshold=0.5, scale="real")
    assert [(v.settled, v.low, v.high) for v in result] == [(False, -np.inf, np.inf)] * 2


@pytest.mark.parametrize(
    ("draw", "warned"),
    [
        (lambda random, means: random.poisson(means), True),
        (lambda random, means: random.poisson(4 * means), True),
        (lambda random, means: random.lognormal(means), True),
        (lambda random, means: random.normal(means), False),
        (lambda random, means: random.normal(100 * means, 30).round(), False),
    ],
)
def test_values_that_are_plainly_not_normal_are_said_to_be(draw, warned):
    values = draw(np.random.default_rng(0), np.repeat(np.linspace(0.1, 2, 100)[:, None], 12, axis=1))
    assert any("normal" in each for each in result_of(values, threshold=1, scale="real").checks) == warned


@pytest.mark.parametrize("scale", ["real", (-1e5, 1e5)])
def test_one_wild_item_does_not_blur_the_rest(scale):
    random = np.random.default_rng(0)
    values = random.normal(random.normal(0, 1, (99, 1)), 1, (99, 20))
    alone, beside = (
        result_of(each, threshold=0, scale=scale, policy="uniform")
        for each in (values, [*values, random.normal(1e4, 1e3, 20)])
    )
    assert beside.expected_errors == pytest.approx(alone.expected_errors, rel=0.15)
    assert beside.overall.high - beside.overall.low == pytest.approx(3.92 * 1e3 / np.sqrt(20) / 100, rel=0.4)


def test_differences_of_two_yes_no_values_expect_the_errors_that_they_make():
    random = np.random.default_rng(0)
    old = random.beta(0.15, 0.15, 2000)
    new = np.where(random.random(2000) < 0.35, random.beta(0.5, 0.5, 2000), old)
    values = 1.0 * (random.random((2000, 8)) < new[:, None]) - (random.random((2000, 8)) < old[:, None])
    result = result_of(values, threshold=-0.25, scale=(-1, 1))
    assert result.expected_errors == pytest.approx(errors_of(result, new - old, -0.25), rel=0.25)


def test_one_value_each_is_said_to_tell_little():
    once, twice = (
        result_of([[k % 2] * n + [0] * (k == 1) * (n - 1) for k in range(50)], threshold=0.5) for n in (1, 2)
    )
    assert "One value an item can't tell" in once.warnings[0] and "can't tell" in repr(once)
    assert not twice.warnings and "can't tell" not in repr(twice)


def test_the_table_explains_an_estimate_across_the_line_from_its_side():
    lows = {k: [1] * 8 + [0] * 12 for k in range(200)} | {-k: [1] * 20 for k in range(1, 100)}
    result = result_of(lows | {"odd": [1, 1, 0, 1, 1, 1]}, threshold=0.5, policy="uniform")
    lines = repr(result).splitlines()
    row = next(line.split() for line in lines if line.startswith("odd"))
    assert (row[1], row[3], row[5][0]) == ("above", f"{result['odd'].p_above:.0%}", "*")
    assert any(line.startswith("* The estimate is an average") for line in lines)
