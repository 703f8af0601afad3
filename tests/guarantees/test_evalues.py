import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from cutline.scales import parse_scale
from cutline.scales.evidence import Evidence

LEVEL = math.log(40)
SCALES = {"binary": parse_scale("binary"), "range": parse_scale((0, 1)), "real": parse_scale("real")}


def sample(kind, values, out=0, mirrored=False):
    values = np.asarray(values, float)
    evidence = Evidence(np.array([len(values)]), np.array([values.sum()]), np.array([values @ values]))
    return SCALES[kind].sample(evidence, out, mirrored=mirrored)


def log_e(kind, values, line, **options):
    return SCALES[kind].log_e(sample(kind, values, **options), np.array(line))[0]


def averaged_likelihood_ratio(values, line):
    yes, no = sum(values), len(values) - sum(values)
    ratio = integrate.quad(lambda p: (p / line) ** yes * ((1 - p) / (1 - line)) ** no, line, 1, epsabs=0)
    return ratio[0] / (1 - line)


@pytest.mark.parametrize("line", [0.02, 0.5, 0.98])
@pytest.mark.parametrize(("yes", "no"), [(0, 0), (1, 0), (0, 7), (9, 3), (40, 45), (150, 1)])
def test_binary_matches_numerical_integration(yes, no, line):
    values = [1] * yes + [0] * no
    assert log_e("binary", values, line) == pytest.approx(
        math.log(averaged_likelihood_ratio(values, line)), abs=1e-6
    )


@pytest.mark.parametrize("line", [0.1, 0.55, 0.9])
@pytest.mark.parametrize("shape", [(0.5, 0.3), (30, 20)])
def test_range_averages_the_integral_and_the_bets_and_stays_under_their_true_wealth(shape, line):
    values = np.random.default_rng(0).beta(*shape, 40)
    y, stakes = (values - line) / line, 0.9 / 2 ** np.arange(10)
    bets = np.mean([np.prod(np.exp(stake * y + (stake + math.log(1 - stake)) * y**2)) for stake in stakes])
    assert bets <= np.mean([np.prod(1 + stake * y) for stake in stakes])
    expected = (averaged_likelihood_ratio(values, line) + bets) / 2
    assert log_e("range", values, line) == pytest.approx(math.log(expected), abs=1e-6)


@pytest.mark.parametrize(("n", "shift"), [(2, 1.0), (5, -0.5), (12, 0.9), (40, 0.3)])
def test_real_matches_the_noncentral_t_ratio_under_a_half_normal_effect(n, shift):
    values = np.random.default_rng(n).normal(3 + 2 * shift, 2, n)
    t = stats.ttest_1samp(values, 3).statistic

    def weighted(effect):
        return stats.nct.pdf(t, n - 1, effect * math.sqrt(n)) * stats.halfnorm.pdf(effect)

    effects = np.linspace(0, 6, 601)
    expected = integrate.simpson(weighted(effects), x=effects) / stats.t.pdf(t, n - 1)
    assert log_e("real", values, 3.0) == pytest.approx(math.log(expected), abs=1e-5)


@pytest.mark.parametrize("line", [0.02, 0.3, 0.9])
def test_binary_has_mean_one_on_the_line_and_less_under_it(line):
    e = np.exp([log_e("binary", [1] * yes + [0] * (25 - yes), line) for yes in range(26)])
    assert stats.binom.pmf(range(26), 25, line) @ e == pytest.approx(1)
    assert stats.binom.pmf(range(26), 25, 0.9 * line) @ e < 1


def test_range_has_mean_at_most_one_over_every_outcome():
    points, chances = np.array([0.0, 0.4, 1.0]), np.array([0.1, 0.7, 0.2])
    mean = sum(
        chances[list(drawn)].prod() * math.exp(log_e("range", points[list(drawn)], points @ chances))
        for drawn in itertools.product(range(3), repeat=5)
    )
    assert 0.5 < mean <= 1


@pytest.mark.parametrize("kind", ["binary", "range"])
@pytest.mark.parametrize(("mirrored", "worst"), [(False, 0), (True, 1)])
def test_an_open_ticket_counts_as_the_least_favourable_value(kind, mirrored, worst):
    values = [1, 1, 0, 1] if kind == "binary" else [0.7, 0.9, 0.2, 0.6]
    assert log_e(kind, values, 0.3, out=3, mirrored=mirrored) == pytest.approx(
        log_e(kind, values + [worst] * 3, 0.3, mirrored=mirrored)
    )


@pytest.mark.parametrize("level", [math.log(4), LEVEL])
@pytest.mark.parametrize("shape", [(4, 2), (3, 0.1), (0.6, 0.9)])
@pytest.mark.parametrize("n", [12, 60, 5000])
@pytest.mark.parametrize("kind", SCALES)
def test_the_bound_is_where_the_e_value_reaches_the_level_or_a_hair_wider(kind, n, shape, level):
    values = np.random.default_rng(n).beta(*shape, n)
    values = values.round() if kind == "binary" else values
    start = -100 if kind == "real" else 1e-4
    root = optimize.brentq(lambda line: log_e(kind, values, line) - level, start, values.mean())
    wider = (root - SCALES[kind].lower_bound(sample(kind, values), level)[0]) / (values.mean() - root)
    assert -1e-6 < wider < (2e-4 if level == LEVEL else 3e-3)


@pytest.mark.parametrize(
    ("kind", "values", "end"),
    [("binary", [], 0), ("binary", [0] * 9, 0), ("real", [], -math.inf), ("real", [1, 2, 3], -math.inf)],
)
def test_too_little_evidence_leaves_the_end_of_the_scale(kind, values, end):
    assert SCALES[kind].lower_bound(sample(kind, values), LEVEL)[0] == end


@given(
    kind=st.sampled_from(list(SCALES)),
    values=st.lists(st.integers(0, 20), min_size=1, max_size=8),
    copies=st.sampled_from([1, 10, 1000]),
    line=st.floats(1e-6, 1 - 1e-6),
)
def test_the_ceiling_is_never_under_the_e_value_and_is_close_where_that_is_large(kind, values, copies, line):
    values = np.tile(values, copies) / 20
    one = sample(kind, values.round() if kind == "binary" else values)
    exact = SCALES[kind].log_e(one, np.array(line))[0]
    ceiling = SCALES[kind].log_e_ceiling(int(one.n[0]), one.mean[0], one.scatter[0], line)
    assert ceiling >= exact - 1e-6 * max(1, abs(ceiling))
    if exact > LEVEL:
        assert ceiling == pytest.approx(exact, abs=0.05, rel=1e-3)
