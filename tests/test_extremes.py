"""Features, earlier studies and compare, on input that is legal but far from usual."""

import json

import numpy as np
import pytest
from studies import result_of

from cutline import Study, compare

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::cutline.CutlineWarning"),
]
STEPS = np.arange(12) - 5.5
NOISE = np.random.default_rng(0).normal(size=(2, 12, 6))
HALF, ZERO = {"threshold": 0.5}, {"threshold": 0, "scale": "real"}
SPLIT, SPREAD = np.repeat(STEPS > 0, 6).reshape(12, 6), 4 * STEPS[:, None] + NOISE[0]
# Each has the items' values, and the study's keywords. An earlier study is given likewise.
CASES = {
    "one item": (SPLIT[-1:], HALF | {"features": {"x": [1]}, "earlier": [(SPLIT[-1:], HALF)]}),
    "two items": (SPREAD[::11], ZERO | {"features": {"x": [1, 2]}, "earlier": [(SPREAD[::11], ZERO)]}),
    "equal values": (0 * SPREAD + 7, ZERO | {"features": {"x": STEPS}, "earlier": [(0 * SPREAD + 7, ZERO)]}),
    "huge feature": (SPLIT, HALF | {"features": {"x": STEPS / 5.5 * 1e100}}),
    "tiny feature": (SPLIT, HALF | {"features": {"x": STEPS * 1e-320}}),
    "two levels": (SPLIT, HALF | {"features": {"x": STEPS > 0}}),
    "all missing": (SPLIT, HALF | {"features": {"x": [None] * 12, "y": [""] * 12, "z": STEPS * np.nan}}),
    "far from 0": (
        1e9 + SPREAD,
        {"threshold": 1e9, "scale": "real", "features": {"x": STEPS}, "earlier": [(SPREAD, ZERO)]},
    ),
    "tiny threshold": (SPLIT, {"threshold": 1e-9, "earlier": [(SPLIT, HALF)]}),
    "other scale, no values, few items": (
        SPLIT,
        HALF | {"earlier": [(SPREAD, ZERO), (SPLIT[:, :0], HALF), (SPLIT[:2], {"top": 1})]},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_finite_and_right(name):
    values, keywords = CASES[name]
    earlier = [result_of(old.astype(float), **settings) for old, settings in keywords.get("earlier", [])]
    study = Study(range(len(values)), budget=10, **keywords | {"earlier": earlier})
    study.import_results((item, float(value)) for item, row in enumerate(values) for value in row)
    assert len(study.ask(10)) == 10
    result = study.result()
    assert all(verdict.side == "above" for verdict in result if verdict.mean > keywords["threshold"])
    assert all(verdict.side == "below" for verdict in result if verdict.mean < keywords["threshold"] - 0.1)
    assert all(0.5 <= verdict.p_correct <= 1 and np.isfinite(verdict.estimate) for verdict in result)
    json.dumps(
        [result.as_dict(), compare(earlier[-1] if earlier else result, result).as_dict()], allow_nan=False
    )


def test_compare_sees_means_that_have_moved_far_outside_their_old_range():
    old, new = (result_of(each[:, :3], **ZERO) for each in (STEPS[:, None] + NOISE[1], 1e4 * SPREAD))
    changes = compare(old, new)
    assert set(changes.worse) >= {0, 1, 2, 3, 4} and set(changes.better) >= {7, 8, 9, 10, 11}
    assert sum(change.p_worse + change.p_better for change in changes) > 11
