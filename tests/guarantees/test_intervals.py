import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutline import CutlineError
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.tests import MeanTests
from cutline.question import NO_SIDE, Question
from cutline.scales.evidence import Evidence

BINARY, REAL = Question.parse(0.5), Question.parse(0, "real")
e_values = st.lists(st.sampled_from([0, 3, 21, 26, 33, 41, 55, 70, 101, 161, 1e9]), min_size=1, max_size=8)


def settled(e, question=BINARY, **options):
    with np.errstate(divide="ignore"):
        return set(np.flatnonzero(Guarantee(**options).settled(question, np.log(e))).tolist())


def bounds(question, *items):
    sums = [[len(values), sum(values), sum(value**2 for value in values)] for values in items]
    n, total, squares = np.array(sums, float).T
    return Bounds(question, Guarantee(), MeanTests(question, Evidence(n.astype(np.int64), total, squares)))


@given(e_values)
def test_e_bh_picks_the_largest_set_that_supports_itself(e):
    items = range(len(e))
    subsets = (subset for size in range(len(e) + 1) for subset in itertools.combinations(items, size))
    consistent = [s for s in subsets if all(e[item] >= len(e) / (0.05 * len(s)) for item in s)]
    assert settled(e) == set(max(consistent, key=len))


@given(e_values)
def test_strict_is_bonferroni(e):
    assert settled(e, strict=True) == {item for item, value in enumerate(e) if value >= len(e) / 0.05}


def test_real_pays_for_stops_that_see_the_scale():
    alpha = math.exp(-Guarantee().log_e_alone(REAL, 1))
    assert alpha * (1 - math.log(alpha)) == pytest.approx(0.05)
    assert (settled([0.99 / alpha], REAL), settled([1.01 / alpha], REAL)) == (set(), {0})


def test_an_item_whose_interval_holds_the_threshold_has_no_e_value():
    proof = bounds(BINARY, [1] * 7, [1] * 8, [0] * 8, []).proof
    assert proof.side.tolist() == [NO_SIDE, 1, 0, NO_SIDE]
    assert np.exp(proof.log_e) == pytest.approx([0, 511 / 9, 511 / 9, 0])


def test_a_band_halves_the_outer_e_values_and_takes_the_smaller_within():
    items = [0] * 60, [0] * 45 + [1] * 55, [1] * 60
    band = bounds(Question.parse((0.2, 0.8)), *items).proof
    low, high = (bounds(Question.parse(edge), *items).proof.log_e for edge in (0.2, 0.8))
    assert band.side.tolist() == [0, 1, 2]
    assert band.log_e == pytest.approx([low[0] - math.log(2), min(low[1], high[1]), high[2] - math.log(2)])


@pytest.mark.parametrize(
    ("value", "band", "side"), [(0.001, (1e-8, 1e-4), 2), (0.999, (0.9999, 1 - 1e-8), 0)]
)
def test_an_interval_beyond_a_whole_band_is_beyond_both_its_edges(value, band, side):
    found = bounds(Question.parse(band, (0, 1)), [value] * 200)
    (low,), (high,) = found.interval
    assert found.proof.side[0] == side
    assert low > band[1] or high < band[0]


@pytest.mark.parametrize("confidence", [0.05, 1, 95, "high", math.nan])
def test_a_confidence_that_makes_no_sense_is_refused(confidence):
    with pytest.raises(CutlineError, match="confidence must be"):
        Guarantee.parse(confidence, False)
