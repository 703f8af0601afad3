import numpy as np
import pytest
from scipy import stats

from cutline.randomness import item_keys
from cutline.simulation.values import bernoulli, first_values, logged, normal

COUNT = 200_000


def drawn(source, seed=0):
    return first_values(source, item_keys(seed, range(1), len(source.means))[0], COUNT)


def test_yes_no_values_have_their_chance():
    chances = np.array([0, 1e-4, 0.02, 1 / 3, 0.5, 0.505, 0.999, 1])
    for chance, values in zip(chances, drawn(bernoulli(chances)), strict=True):
        assert stats.binomtest(int(values.sum()), COUNT, chance).pvalue > 1e-4


@pytest.mark.parametrize("size", [8, 64, 512])
def test_yes_no_values_are_independent_within_and_across_words(size):
    sums = drawn(bernoulli(np.array([0.3])))[0, : COUNT // size * size].reshape(-1, size).sum(axis=1)
    spread = np.sum((sums - 0.3 * size) ** 2) / (size * 0.21)
    assert abs(spread / len(sums) - 1) < 4 * np.sqrt(2 / len(sums))


def test_items_and_seeds_share_no_values():
    source = bernoulli(np.full(4, 0.4))
    correlations = np.corrcoef(np.r_[drawn(source, 0), drawn(source, 1)]) - np.eye(8)
    assert np.abs(correlations).max() < 4.5 / np.sqrt(COUNT)


def test_normal_values():
    (values,) = drawn(normal(np.array([3.0]), np.array([2.0])))
    assert stats.kstest(values, stats.norm(3, 2).cdf).pvalue > 1e-3


def test_logged_values_come_as_often_as_they_were_seen():
    source = logged(np.array([1, 0, 0, 0, 0]), np.array([7.0, 5, 1, 2, 5]), np.array([9, 3, 1, 2, 4]))
    first, second = drawn(source)
    assert source.means.tolist() == [4, 7] and set(second) == {7}
    assert (
        stats.chisquare([np.sum(first == k) for k in (1, 2, 5)], np.array([1, 2, 7]) * COUNT / 10).pvalue
        > 1e-3
    )
