"""Each formula, against a computation that shares nothing with it."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy import stats

import cutline
from cutline import CutlineError
from cutline.policies import APT, FWT, KLLSA, LSA, UCBE, OptKG, Uniform
from cutline.policies.base import Problem
from cutline.policies.catalogue import bind, parse_policy, policy_name
from cutline.question import Question

SAMPLES = [[1], [0, 0], [1, 0], [1, 1, 0], [1] * 30 + [0] * 11, [0] * 400 + [1] * 399]


def index_of(policy, values, threshold, scale="binary", **question):
    rule = bind(policy, Problem(Question.parse(threshold, scale, **question), 10, 1010), 0.0)
    return rule.rank(len(values), float(np.sum(values)), float(np.dot(values, values)), 0, 0)


@pytest.mark.parametrize(("values", "threshold"), list(itertools.product(SAMPLES, [0.02, 0.5, 0.8])))
def test_the_plain_formulas(values, threshold):
    n, mean = len(values), np.mean(values)
    d = abs(mean - threshold)
    x = (1 + np.sqrt(n * d**2 / (2 * 0.25))) ** 2
    kl = stats.entropy([mean, 1 - mean], [threshold, 1 - threshold])
    for policy, expected in [
        (LSA(), 1.35 * n * d**2 + np.log(np.sqrt(n))),
        (LSA(alpha=4), 4 * n * d**2 + np.log(np.sqrt(n))),
        (APT(0.1), np.sqrt(n * (d + 0.1) ** 2)),
        (UCBE(b=-1, H=50), d - np.sqrt((1010 - 10) / 4 / 50 / n)),
        (Uniform(), n),
        (FWT(), x - np.log(x) + np.log(n)),
        (KLLSA(), 1.35 * n * kl / 2 + np.log(n) / 2),
    ]:
        assert index_of(policy, values, threshold) == pytest.approx(expected, abs=1e-12), policy


@pytest.mark.parametrize(("values", "threshold"), list(itertools.product(SAMPLES, [0.02, 0.5, 0.8])))
@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5), (2, 5)])
def test_opt_kg_is_the_papers_difference_in_high_precision(values, threshold, prior):
    def sureness(a, b):
        below = mpmath.betainc(a, b, 0, threshold, regularized=True)
        return max(below, 1 - below)

    a, b = prior[0] + sum(values), prior[1] + len(values) - sum(values)
    with mpmath.workdps(600):
        expected = -mpmath.log(max(sureness(a + 1, b), sureness(a, b + 1)) - sureness(a, b))
    assert index_of(OptKG(*prior), values, threshold) == pytest.approx(float(expected), rel=1e-9)


def test_other_scales_are_mapped_to_the_papers():
    unit = index_of(LSA(), [0, 0.25, 1], 0.75, (0, 1))
    assert index_of(LSA(), [1, 2, 5], 4, (1, 5)) == pytest.approx(unit)
    assert index_of(LSA(sigma=5), [-10, -7.5, 0], -2.5, "real") == pytest.approx(unit)


def test_a_band_and_a_tolerance_move_the_line():
    assert index_of(LSA(), [1, 1, 0], (0.2, 0.8)) == index_of(LSA(), [1, 1, 0], 0.8)
    assert index_of(LSA(), [1, 1, 0], 0.5, tolerance=0.1) == pytest.approx(index_of(LSA(), [1, 1, 0], 0.4))


@pytest.mark.parametrize("name", ["auto", "lsa:alpha=1", "apt:epsilon=0", "ucbe:b=-1", "optkg:a=0.5,b=0.5"])
def test_a_name_reads_back(name):
    assert policy_name(parse_policy(name)) == name


def test_a_users_function_sees_values_in_their_own_units():
    seen = []
    study = cutline.Study(
        ["a"], threshold=4, scale=(1, 5), budget=3, policy=lambda *evidence: seen.append(evidence) or 0
    )
    study.import_results([("a", 1), ("a", 5)])
    study.ask()
    assert seen[0] == (2, 3, 4, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"policy": "lsa:beta=1"}, "takes alpha=NUMBER"),
        ({"policy": "lsa:alpha=-1"}, "positive"),
        ({"policy": LSA(alpha=math.nan)}, "positive"),
        ({"policy": "lsa:sigma=2"}, "'real' only"),
        ({"policy": "ucbe"}, "must be given H"),
        ({"policy": "optkg", "scale": (0, 5)}, "'binary' only"),
        ({"policy": "optkg", "tolerance": 0.1}, "can't honour"),
        ({"policy": "kl-lsa", "scale": "real"}, "bounded"),
        ({"policy": lambda n, mean: n}, "wrong arguments"),
        ({"policy": 3}, "must be a name"),
    ],
)
def test_a_policy_that_cannot_do_the_job_says_so(options, cause):
    with pytest.raises(CutlineError, match=cause):
        cutline.Study(["ab"], threshold=0.5, budget=5, **options)
