"""The tests of a difference of two rates, and of a median, against brute force and exact error rates."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from cutline.guarantees.signs import SignTests
from cutline.guarantees.two_rates import TwoRateTests
from cutline.question import Question
from cutline.scales.positive import Positive

DIFFERENCE, RATIO = Question.parse(0.0, (-1, 1)), Question(Positive(), (1.0,))


def two_rates(n, yes, out=(0, 0)):
    return TwoRateTests(DIFFERENCE, *(np.reshape(each, (2, -1)) for each in (n, yes, out)))


@pytest.mark.parametrize("line", [-0.6, -0.25, 0.0, 0.1])
@pytest.mark.parametrize(
    ("n", "yes"), [((3, 20), (0, 20)), ((40, 7), (11, 6)), ((1, 1), (0, 1)), ((9, 9), (4, 9))]
)
def test_the_e_value_of_two_rates_is_the_mixture_over_the_best_fit_under_the_line(n, yes, line):
    def misfit(first):
        second = min(first + line, yes[1] / n[1])
        return -stats.binom.pmf(yes, n, [first, second]).prod()

    best = optimize.minimize_scalar(misfit, bounds=(max(-line, 0), 1), options={"xatol": 1e-9}).fun
    expected = math.log(stats.betabinom.pmf(yes, n, 0.5, 0.5).prod() / -best)
    assert two_rates(n, yes).log_e(line, False)[0] == pytest.approx(expected, abs=1e-4)
    assert two_rates(n[::-1], yes[::-1]).log_e(-line, True)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.9, 0.65), (0.02, 0.27), (1.0, 0.75)])
def test_no_way_to_choose_the_system_and_to_stop_makes_the_e_value_exceed_one_on_average(rates):
    """Backward induction finds the most that a gambler who peeks could get."""
    most, value = 12, {}
    for n in sorted(itertools.product(range(most + 1), repeat=2), reverse=True):
        yes = np.indices((n[0] + 1, n[1] + 1))
        counts = np.broadcast_to(np.reshape(n, (2, 1, 1)), yes.shape)
        log_e = two_rates(counts, yes, 0 * yes).log_e(rates[1] - rates[0], False)
        options = [np.exp(log_e).reshape(yes.shape[1:])]
        if (later := value.get((n[0] + 1, n[1]))) is not None:
            options.append(rates[0] * later[1:] + (1 - rates[0]) * later[:-1])
        if (later := value.get((n[0], n[1] + 1))) is not None:
            options.append(rates[1] * later[:, 1:] + (1 - rates[1]) * later[:, :-1])
        value[n] = np.max(options, axis=0)
    assert value[0, 0].item() <= 1 + 1e-6


def test_a_bound_on_two_rates_inverts_the_test_and_tickets_that_are_out_only_widen_it():
    tests, level = two_rates((30, 50), (5, 45)), math.log(40)
    low, high = tests.bound(level, False)[0], tests.bound(level, True)[0]
    assert [tests.log_e(low, False)[0], tests.log_e(high, True)[0]] == pytest.approx([level] * 2, abs=1e-5)
    waiting = two_rates((30, 50), (5, 45), (4, 4))
    assert waiting.bound(level, False)[0] < low < 45 / 50 - 5 / 30 < high < waiting.bound(level, True)[0]
    assert [two_rates((0, 0), (0, 0)).bound(level, each)[0] for each in (False, True)] == [-1, 1]


def test_the_sign_test_averages_the_likelihood_ratio_over_rates_above_a_half():
    values = np.array([0.5, 1.0, 1.0, 2, 3, 4, 5, 6, 7, 8])
    tests = SignTests(RATIO, [values, values], np.array([0, 2]))
    # A value on the line, and one that is still out, count against the claim.
    expected = [
        2 * integrate.quad(lambda q, n=n: 2**n * q**7 * (1 - q) ** (n - 7), 0.5, 1)[0] for n in (10, 12)
    ]
    assert np.exp(tests.log_e(1.0, False)) == pytest.approx(expected)


def test_the_interval_of_a_median_is_where_the_sign_test_turns():
    random, level = np.random.default_rng(0), math.log(40)
    values = [random.lognormal(0, 2, n) for n in (0, 3, 8, 30, 200)]
    tests = SignTests(RATIO, values, np.zeros(5, np.int64))
    low, high = tests.bound(level, False), tests.bound(level, True)
    assert (low[:2].tolist(), high[:2].tolist()) == ([0, 0], [math.inf] * 2)
    for item in (2, 3, 4):
        assert tests.log_e(low[item] * 0.999999, False)[item] >= level > tests.log_e(low[item], False)[item]
        assert tests.log_e(high[item] * 1.000001, True)[item] >= level > tests.log_e(high[item], True)[item]
