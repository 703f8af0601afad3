"""A live run halts when the values of many items jump at once."""

import itertools
import re

import numpy as np
import pytest

from cutline import Halted, Study, classify
from cutline.model.jumps import JumpTest

RATES = np.random.default_rng(0).uniform(0.4, 1, 100)


def breaking(after, draw=lambda random, rate: random.random() < rate, broken=0):
    random, calls = np.random.default_rng(1), itertools.count(1)
    return lambda item: draw(random, RATES[item]) if next(calls) <= after else broken


def run(measure, **options):
    return classify(measure, range(100), **{"threshold": 0.8, "budget": 1200} | options)


def start_of(halted):
    return int(re.search(r"near ticket ([\d,]+)", str(halted))[1].replace(",", ""))


def test_a_broken_grader_halts_the_run_and_its_values_settle_nothing(tmp_path):
    path = tmp_path / "study.db"
    with pytest.raises(Halted, match=r"fell at once.*accept_jumps") as caught:
        run(breaking(500), storage=path)
    result, start = caught.value.result, start_of(caught.value)
    assert abs(start - 500) < 30 and result.spent < 650
    assert sum(verdict.n for verdict in result) == start - 1
    assert any("fell at once" in warning for warning in result.warnings)
    with Study.open(path) as study:
        assert all(row["value"] is not None for row in study.history())

    # Still broken, a resumed run knows what the items gave before.
    with pytest.raises(Halted):
        run(breaking(0), storage=path)
    mended = run(breaking(10**9), storage=path)
    assert mended.spent == 1200 and sum(verdict.n for verdict in mended) < 1200 - (result.spent - start)


def test_the_values_can_be_accepted_even_after_a_run_without_storage():
    with pytest.raises(Halted) as caught:
        run(breaking(300))
    accepted = run(
        breaking(0), storage=re.search(r"saved in (\S+\.db)", str(caught.value))[1], accept_jumps=True
    )
    assert sum(verdict.n for verdict in accepted) == 1200


@pytest.mark.parametrize(
    ("options", "draw", "broken", "way"),
    [
        ({"scale": "real"}, lambda random, rate: random.normal(rate, 0.3), 5, "rose"),
        ({"scale": (1, 5), "threshold": 4}, lambda random, rate: 1 + random.binomial(4, rate), 1, "fell"),
        (
            {"threshold": None, "top": 30, "workers": 4},
            lambda random, rate: random.random() < rate,
            0,
            "fell",
        ),
    ],
)
def test_on_any_scale_and_goal(options, draw, broken, way):
    with pytest.raises(Halted, match=way):
        run(breaking(500, draw, broken), **options)


def test_in_rounds():
    measure = breaking(500)
    with pytest.raises(Halted) as caught:
        run(lambda items: list(map(measure, items)), batch=200)
    assert abs(start_of(caught.value) - 500) < 30 and caught.value.result.spent <= 800


def test_one_item_that_changes_is_no_jump():
    test = JumpTest(10)
    values = [(item, 1) for _ in range(50) for item in range(10)] + [(0, 0)] * 200
    assert not any(test.add(ticket, item, value, True) for ticket, (item, value) in enumerate(values))


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.6])
def test_measuring_only_the_lucky_items_again_is_no_jump(rate):
    """The strongest regression to the mean: the items are all alike, and each is measured until it fails."""
    random = np.random.default_rng(0)
    for _ in range(5):
        test, items, tickets = JumpTest(2000), range(2000), itertools.count()
        while items:
            values = {item: random.random() < rate for item in items}
            assert not any(test.add(next(tickets), item, value, True) for item, value in values.items())
            items = [item for item in items if values[item]]
