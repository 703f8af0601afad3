"""A user looks after every result, and stops at the moment that makes the verdicts look worst."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from cutline import Study
from cutline.guarantees.intervals import Bounds, Guarantee, Proof
from cutline.guarantees.tests import MeanTests
from cutline.question import NO_SIDE, Question
from cutline.scales.evidence import Evidence, distinct

ALPHA, HAIR, LOOKS = 0.1, 1e-6, 250


def coins(random, means, shape):
    return (random.random(shape) < means).astype(float)


def ratings(random, means, shape):
    return 1.0 + random.binomial(4, (means - 1) / 4, shape)


def rare_zeros(random, means, shape):
    """Long stretches have no variance at all."""
    return coins(random, 0.97, shape) * means / 0.97


def normals(random, means, shape):
    return random.normal(means, 7, shape)


class Case(NamedTuple):
    question: Question
    draw: object
    close: tuple[float, ...]
    clear: float


CASES = {
    "binary": Case(Question.parse(0.5), coins, (0.5 - HAIR, 0.5 + HAIR), 0.9),
    "binary, rare": Case(Question.parse(0.05), coins, (0.05 - HAIR, 0.05 + HAIR), 0.5),
    "tolerance": Case(Question.parse(0.5, tolerance=0.1), coins, (0.4 - HAIR, 0.6 + HAIR), 0.9),
    "range": Case(Question.parse(3.5, (1, 5)), ratings, (3.5 - HAIR, 3.5 + HAIR), 2),
    "range, skewed": Case(Question.parse(0.6, (0, 1)), rare_zeros, (0.6 - HAIR, 0.6 + HAIR), 0.2),
    "real": Case(Question.parse(10, "real"), normals, (10 - HAIR, 10 + HAIR), 20),
    "band": Case(Question.parse((0.3, 0.7)), coins, (0.3 - HAIR, 0.3 + HAIR, 0.7 - HAIR, 0.7 + HAIR), 0.95),
}
cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def paths(case, means):
    """The evidence on each item after each of its results, as LOOKS × items rows."""
    values = case.draw(np.random.default_rng(0), means, (LOOKS, len(means)))
    n = np.repeat(np.arange(1, LOOKS + 1), len(means))
    return Evidence(n, values.cumsum(axis=0).ravel(), (values**2).cumsum(axis=0).ravel())


def cutline_method(question, evidence):
    firsts, groups = distinct(evidence.n, evidence.total, evidence.squares)
    proof = Bounds(question, Guarantee(1 - ALPHA), MeanTests(question, evidence.take(firsts))).proof
    return Proof(proof.side[groups], proof.log_e[groups])


def repeated_z_test(question, evidence):
    """Two-sided, and from 30 values on. With 1/p in the place of an e-value, e-BH is the usual BH."""
    side = question.side_by_mean(evidence)
    low, high = np.array(question.right_for)[side].T
    error = np.sqrt(evidence.scatter / np.maximum(evidence.n - 1, 1) / evidence.n) + 1e-12
    log_p = math.log(2) + stats.norm.logsf(np.minimum(evidence.mean - low, high - evidence.mean) / error)
    shown = (log_p <= math.log(ALPHA)) & (evidence.n >= 30)
    return Proof(np.where(shown, side, NO_SIDE), np.where(shown, -log_p, -np.inf))


def worst_stops(case, method, *, close, clear, runs, strict=False):
    """The share of wrong settled verdicts (if strict, whether there is one), less α, in standard errors.

    With hindsight, each item is stopped where its wrong verdict looks best, which no real user can beat.
    """
    means = np.column_stack([np.resize(case.close, (runs, close)), np.full((runs, clear), case.clear)])
    proof = method(case.question, paths(case, means.ravel()))
    side, log_e = (column.reshape(LOOKS, runs, -1) for column in proof)
    wrong = (side != NO_SIDE) & case.question.is_wrong(side, means)
    stopped = np.where(wrong, log_e, -np.inf).max(axis=0)
    # Right verdicts lower the bar for the wrong ones.
    stopped[:, close:] = np.where(wrong.any(axis=0), stopped, log_e[-1])[:, close:]
    # The z-test is not helped by cutline's extra caution on "real".
    rule = case.question if method is cutline_method else CASES["binary"].question
    settled = np.array([Guarantee(1 - ALPHA, strict).settled(rule, run) for run in stopped])
    assert settled[:, close:].sum() >= 0.95 * runs * clear
    errors = (settled & wrong.any(axis=0)).sum(axis=1)
    share = errors > 0 if strict else errors / np.maximum(settled.sum(axis=1), 1)
    return (share.mean() - ALPHA) / (max(share.std(), 1e-9) / math.sqrt(runs))


@cases
@pytest.mark.parametrize(
    "crowd",
    [
        {"close": 1, "clear": 0, "runs": 800},
        {"close": 8, "clear": 2, "runs": 120},
        {"close": 6, "clear": 1, "runs": 200, "strict": True},
    ],
    ids=["alone", "among others", "strict"],
)
def test_the_guarantee_survives_the_worst_stop_and_a_repeated_z_test_does_not(case, crowd):
    assert worst_stops(case, cutline_method, **crowd) < 0
    assert worst_stops(case, repeated_z_test, **crowd) > 2


@cases
def test_an_interval_holds_the_mean_at_every_look(case):
    runs = 200
    evidence = paths(case, np.full(runs, case.close[0]))
    firsts, groups = distinct(evidence.n, evidence.total, evidence.squares)
    low, high = Bounds(
        case.question, Guarantee(1 - ALPHA), MeanTests(case.question, evidence.take(firsts))
    ).interval
    missed = ((low > case.close[0]) | (high < case.close[0]))[groups].reshape(LOOKS, runs)
    assert missed.any(axis=0).mean() <= ALPHA + 2 * math.sqrt(ALPHA * (1 - ALPHA) / runs)


@pytest.mark.parametrize("name", ["binary", "range", "real", "band"])
def test_a_live_study_that_stops_as_soon_as_it_can_keeps_the_guarantee(name):
    question, draw, close, _ = CASES[name]
    random, runs, wrong = np.random.default_rng(2), 60, 0
    for mean in np.resize(close, runs):
        study = Study(
            ["a"],
            threshold=question.threshold,
            scale=str(question.scale),
            budget=100,
            policy="uniform",
            confidence=1 - ALPHA,
            until="settled",
        )
        for value in draw(random, mean, 100):
            study.tell_many([(ticket, value) for ticket in study.ask()])
        verdict = study.result()["a"]
        assert verdict.settled or verdict.n == 100
        wrong += verdict.settled and question.is_wrong(question.sides.index(verdict.side), mean)
    assert wrong <= ALPHA * runs


def test_a_lone_item_that_never_fails_is_settled_under_two_percent_within_300_runs():
    study = Study(["test"], threshold=0.02, budget=1000, until="settled")
    while tickets := study.ask():
        study.tell(tickets[0], 0)
    verdict = study.result()["test"]
    assert (verdict.side, verdict.settled) == ("below", True)
    assert verdict.high < 0.02
    # No valid test can do with fewer than 149.
    assert 149 <= verdict.n <= 300


def test_passes_that_return_before_the_failures_settle_nothing():
    study = Study(["test"], threshold=0.02, budget=300)
    tickets = study.ask(300)
    study.tell_many((ticket, 0) for ticket in tickets[:285])
    early = study.result()["test"]
    assert not early.settled
    assert early.high > 0.05
    study.tell_many((ticket, 0) for ticket in tickets[285:])
    assert study.result()["test"].settled
