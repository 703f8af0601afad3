"""The audit's bound on the mistakes that are left, against every draw that it could make."""

import itertools
import math

import numpy as np
import pytest

from cutline.guarantees.mistakes import fewest_drawn, most_found, tail_of, tail_so_far

ITEMS, DRAWN, ALLOWED, ALPHA = 14, 7, 3, 0.2


def chance_of_a_false_bound(wrong, tail):
    false = 0
    for chosen in itertools.combinations(range(ITEMS), DRAWN):
        drawn = np.isin(np.arange(ITEMS), chosen)
        covered, mistakes = tail(drawn)
        false += np.count_nonzero(wrong & covered) > mistakes
    return false / math.comb(ITEMS, DRAWN)


@pytest.mark.parametrize("mistakes", [range(4), range(5), range(0, 14, 2), range(14), range(8, 14)])
def test_the_bound_is_false_in_at_most_alpha_of_all_draws(mistakes):
    wrong, found = np.isin(np.arange(ITEMS), mistakes), most_found(ITEMS, DRAWN, ALLOWED, ALPHA)
    assert chance_of_a_false_bound(wrong, lambda drawn: tail_of(drawn, drawn, wrong, ALLOWED, found)) <= ALPHA


def test_one_more_mistake_in_the_tail_would_be_too_many():
    wrong, found = np.full(ITEMS, True), most_found(ITEMS, DRAWN, ALLOWED, ALPHA) + 1
    assert chance_of_a_false_bound(wrong, lambda drawn: tail_of(drawn, drawn, wrong, ALLOWED, found)) > ALPHA


def test_an_audit_that_is_cut_short_bounds_the_whole_pool():
    random, wrong = np.random.default_rng(0), np.arange(200) < 40
    draws = [random.permutation(200) < 50 for _ in range(150)]
    bounds = np.array([tail_so_far(drawn, drawn, wrong, 0.1).mistakes for drawn in draws])
    left = np.array([np.count_nonzero(wrong & ~drawn) for drawn in draws])
    assert np.mean(left > bounds) < 0.1 + 4 * math.sqrt(0.09 / 150) and np.median(bounds) < 55


def test_with_no_mistake_found_the_audit_is_the_rule_of_three():
    assert fewest_drawn(10**6, 0, 999, 0.05) == pytest.approx(3000, rel=0.005)
    assert most_found(10**6, 2900, 999, 0.05) == -1


def test_a_drawn_item_with_no_value_ends_the_tail_as_a_mistake_would():
    drawn, wrong = np.arange(10) % 3 == 0, np.zeros(10, bool)
    covered, mistakes = tail_of(drawn, drawn & (np.arange(10) != 6), wrong, 2, 0)
    assert np.flatnonzero(covered).tolist() == [1, 2, 4, 5] and mistakes == 2
