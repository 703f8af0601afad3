"""The steps of Theorem 1's proof, by simulation.

The lemmas have so much slack that most parameters satisfy them trivially. So each test also breaks one of its
lemma's premises, at the same parameters, and sees the conclusion fail.
"""

import math

import numpy as np
import pytest
from pytest import approx

from cutline import CutlineError, Study, theory


def draw(means, runs, length):
    """Yes/no values, with shape (runs, K, length)."""
    return np.random.default_rng(0).random((runs, len(means), length)) < np.array(means)[:, None]


def running_mean(values):
    return values.cumsum(axis=-1) / np.arange(1, values.shape[-1] + 1)


def indexes(values, alpha, log_weight=0.5):
    """ξ: each item's index after 1, 2, … values. With α = 0 it is uniform sampling's."""
    n = np.arange(1, values.shape[-1] + 1)
    return alpha * n * (running_mean(values) - 0.5) ** 2 + log_weight * np.log(n)


def passage(paths, level):
    """τ: how many values it takes for the index to pass `level`; infinity if it doesn't."""
    passed = paths > level
    return np.where(passed.any(axis=-1), passed.argmax(axis=-1) + 1, np.inf)


def highest_level(paths, budget):
    """The most that all indexes reach at once when the smallest goes next: F_C is "this exceeds C"."""
    runs, items, _ = paths.shape
    rows, n = np.arange(runs), np.ones((runs, items), int)
    current = paths[:, :, 0].copy()
    highest = current.min(axis=1)
    for _ in range(budget - items):
        item = current.argmin(axis=1)
        current[rows, item] = paths[rows, item, n[rows, item]]
        n[rows, item] += 1
        highest = np.maximum(highest, current.min(axis=1))
    return highest


def stuck(values):
    """Values that aren't independent: each item repeats its first."""
    return np.broadcast_to(values[..., :1], values.shape)


def test_lemma_14a_the_logarithm_caps_the_passage_time():
    level, values = 2.0, draw([0.5], 2000, 200)
    times = passage(indexes(values, 1.35), level)
    assert math.exp(2 * level) < times.max() <= 2 * math.exp(2 * level)
    assert passage(indexes(values, 1.35, log_weight=0.4), level).max() > 2 * math.exp(2 * level)


def test_lemma_14b_the_passage_time_has_a_thin_tail():
    # The largest α and least k give the largest bound. The level is one where (a) doesn't imply (b).
    alpha, k, gap = 8, 1, 0.2
    level = math.log(1 / gap) + 1.5
    limit = 40 / alpha * (level - math.log(1 / gap) + k) / gap**2
    values, bound = draw([0.5 + gap], 2000, int(limit)), 2 * math.exp(-40 * k / alpha)
    assert np.mean(passage(indexes(values, alpha), level) > limit) <= bound
    assert np.mean(passage(indexes(values, 0), level) > limit) > bound


@pytest.mark.parametrize(("alpha", "k"), [(1.35, 0.05), (8, 0.5)])
def test_lemmas_15_and_3_every_index_passes_the_level_within_the_budget(alpha, k):
    gaps, budget = np.array([0.3, 0.4]), 3000
    level, bound = theory.lsa_level(gaps, budget, alpha) - k, math.exp(-40 * k / alpha)
    values = draw(0.5 + gaps, 200, budget)
    lsa, uniform = indexes(values, alpha), indexes(values, 0)
    assert np.mean(passage(lsa, level).sum(axis=1) > budget) <= bound
    assert np.mean(highest_level(lsa, budget) <= level) <= bound
    assert np.mean(passage(uniform, level).sum(axis=1) > budget) > bound
    assert np.mean(highest_level(uniform, budget) <= level) > bound


def test_lemma_3s_argument_a_study_takes_every_item_to_a_level_before_any_beyond_it():
    level = 2.5
    for values in draw([0.3, 0.48, 0.55, 0.6], 10, 200):
        times = passage(indexes(values, 1.35), level)
        study = Study(range(4), threshold=0.5, budget=int(times.sum()), policy="lsa")
        while not study.done:
            (ticket,) = study.ask(1)
            study.tell(ticket, int(values[ticket.item, ticket.repeat]))
        assert [verdict.n for verdict in study.result()] == times.tolist()


def test_lemma_19s_formula():
    band = theory.confidence_band(4, 6, 2)
    assert band.radius[[0, 1, 3]] ** 2 == approx([6 + 2 * math.log(4), 3 + math.log(2), 1.5])
    assert band.failure == approx(2**3 / (2 - 1) * math.exp(-3))


@pytest.mark.parametrize("arguments", [(0, 1, 1), (2.5, 1, 1), (10**9, 1, 1), (9, 0, 1), (9, 1, -1)])
def test_lemma_19_refuses_input_outside_it(arguments):
    with pytest.raises(CutlineError):
        theory.confidence_band(*arguments)


def test_lemma_19_the_running_mean_stays_in_the_band():
    # Nearly the narrowest band whose bound is under 1, and the noisiest values: some runs do leave it.
    band, values = theory.confidence_band(100, 3.4, 6), draw([0.5], 40_000, 100)

    def share_leaving(values):
        return np.mean((np.abs(running_mean(values) - 0.5) > band.radius).any(axis=-1))

    assert 0 < share_leaving(values) <= band.failure < share_leaving(stuck(values))


def gap_band(gap, budget, alpha, kappa):
    """The band of the event M, for one item: Lemma 19's with L = λ, a = λΔ²/5 − κ/2 and b = 1/(4α)."""
    (share,) = theory.lsa_allocation([gap], budget, alpha)
    assert theory.lsa_level([gap], budget, alpha) > math.log(1 / gap)
    return theory.confidence_band(round(share), share * gap**2 / 5 - kappa / 2, 1 / (4 * alpha))


def stays_inside(values, gap, band):
    return (np.abs(np.abs(running_mean(values) - 0.5) - gap) <= band.radius[: values.shape[-1]]).all(axis=-1)


def test_lemma_16_the_observed_gap_stays_in_the_band():
    alpha, kappa, gap, share = 1.35, 0.5, 0.2, 1400
    band, values = gap_band(gap, 40 * share, alpha, kappa), draw([0.5 + gap], 1000, share)
    q = 2 ** (1 / (8 * alpha))
    assert band.failure == approx(4 * q / (q - 1) * math.exp(-share * gap**2 / 10 + kappa / 4))
    assert np.mean(~stays_inside(values, gap, band)) <= band.failure
    assert np.mean(~stays_inside(stuck(values), gap, band)) > band.failure


def test_lemma_17_an_item_inside_the_band_needs_a_twentieth_of_lambda_to_pass_the_level():
    # The event F says that the item has passed the level, so it has been measured at least τ times.
    alpha, kappa, gap, share = 1.35, 0.5, 0.02, 4000
    level = theory.lsa_level([gap], 40 * share, alpha) - (alpha * kappa + math.log(alpha) + 0.5 - alpha)
    values = draw([0.5 + gap], 4000, share // 20)
    early = passage(indexes(values, alpha), level) < share / 20
    inside = stays_inside(values, gap, gap_band(gap, 40 * share, alpha, kappa))
    assert inside.mean() > 0.5
    assert not early[inside].any()
    assert early[~inside].mean() > 0.1
