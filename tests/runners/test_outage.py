import itertools
import random
import threading

import pytest

import cutline
from cutline.runners.outage import OutageWatch

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


@pytest.mark.parametrize("policy", ["lsa", "uniform"])
@pytest.mark.parametrize("failure_value", [None, 0])
@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize("items", [1, 2, 20])
def test_halts_when_a_key_expires(chances, flip, items, workers, failure_value, policy):
    made = itertools.count()

    def measure(chance):
        if next(made) >= 100:
            raise PermissionError("key expired")
        return flip(chance)

    with pytest.raises(cutline.Halted, match="key expired") as caught:
        cutline.classify(
            measure,
            dict(list(chances.items())[:items]),
            threshold=0.5,
            budget=5000,
            workers=workers,
            failure_value=failure_value,
            policy=policy,
        )
    result = caught.value.result
    # A value that is slow to arrive breaks the streak, and the failures before it stay counted.
    assert sum(verdict.n - verdict.failed * (failure_value is not None) for verdict in result) == 100
    assert result.pending == 0
    if workers == 1:
        assert sum(verdict.n for verdict in result) == 100
        assert result.spent <= 131


@pytest.mark.parametrize("failure_value", [None, 0])
@pytest.mark.parametrize(("good", "broken", "breaks_at"), [(1, 3, 0), (60, 25, 0), (2, 1, 50), (10, 3, 50)])
def test_broken_items_among_good_ones_halt_nothing(flip, good, broken, breaks_at, failure_value):
    for seed in range(5):
        made = itertools.count()

        def measure(item, made=made):
            return None if next(made) >= breaks_at and item < broken else flip(0.1)

        result = cutline.classify(
            measure, range(good + broken), threshold=0.05, budget=400, seed=seed, failure_value=failure_value
        )
        assert result.spent == 400 and result.failed


def test_quick_failures_do_not_outvote_a_slow_value():
    failures, enough = itertools.count(1), threading.Event()

    def measure(item):
        if item < 5:
            return enough.wait(30)
        if next(failures) == 25:
            threading.Timer(0.1, enough.set).start()
        return None

    result = cutline.classify(measure, range(30), threshold=0.5, budget=200, workers=30, policy="lsa")
    assert result.spent == 200 and result.above == list(range(5))


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.7])
def test_bad_luck_is_no_outage(rate):
    generator, watch = random.Random(0), OutageWatch(100)
    for step in range(50_000):
        ticket = cutline.Ticket("t", step % 100, 0)
        (watch.failed if generator.random() < rate else watch.worked)([ticket])
        assert not watch.is_outage
    for step in range(100):
        watch.failed([cutline.Ticket("t", step, 0)])
    assert watch.is_outage
