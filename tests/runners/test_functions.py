"""What holds whichever loop makes the calls."""

import asyncio
import io
import itertools
import math
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cutline
from cutline import CutlineError, CutlineWarning, Halted
from cutline.runners import calls

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def test_makes_the_choices_of_a_study(classify, chances):
    def measure(chance, ticket):
        return random.Random(f"{ticket.item} {ticket.repeat}").random() < chance

    study = cutline.Study(list(chances), threshold=0.5, budget=300, policy="lsa", seed=3)
    while tickets := study.ask():
        study.tell(tickets[0], measure(chances[tickets[0].item], tickets[0]))
    result = classify(measure, chances, budget=300, seed=3, pass_ticket=True)
    assert result.records() == study.result().records()
    assert (result.spent, result.pending) == (300, 0)


def test_ids_come_back_as_given_from_any_iterable(classify):
    result = classify(
        lambda item: np.float32(item), iter(range(1, 6)), budget=10, scale=(1, 5), threshold=3.5
    )
    assert (result.below, result.above) == ([1, 2, 3], [4, 5])


def test_stops_early_once_all_is_settled(classify, flip):
    result = classify(flip, {"low": 0.05, "high": 0.95}, budget=10_000, until="settled")
    assert len(result.settled) == 2 and result.spent < 200


@pytest.mark.parametrize("failure", [math.nan, None, ValueError("no"), StopIteration(), TimeoutError()])
def test_a_failure_is_spent_but_no_evidence(classify, failure, script):
    result = classify(script(1, failure, 1), ["a"], budget=3)
    assert (result["a"].n, result["a"].mean, result.failed, result.spent) == (2, 1, 1, 3)


def test_failures_can_count_as_a_value(classify, script):
    result = classify(script(1, None, 1, OSError()), ["a"], budget=4, failure_value=0)
    assert (result["a"].n, result["a"].mean, result.failed) == (4, 0.5, 2)


def test_an_exception_is_never_swallowed_in_silence(script):
    with pytest.warns(CutlineWarning, match=r"Failed measurements: 1\. .*'a': OSError: reset\\x1b") as caught:
        cutline.classify(script(1, OSError("reset\x1b"), 0), ["a"], threshold=0.5, budget=3)
    assert caught[0].filename == __file__


def test_an_interrupted_run_tells_why_calls_failed(script):
    with pytest.raises(KeyboardInterrupt) as caught:
        cutline.classify(script(1, OSError("reset"), KeyboardInterrupt()), ["a"], threshold=0.5, budget=3)
    assert "OSError: reset" in caught.value.__notes__[0]


def test_an_item_that_always_fails_is_set_aside(classify, chances, flip):
    with pytest.warns(CutlineWarning, match="Set aside.*'broken'"):
        result = classify(flip, chances | {"broken": None}, budget=200)
    assert result.set_aside == result.unmeasured == ["broken"]
    assert result.spent == 200 and result.failed < 10


def test_warns_of_a_cache(classify):
    with pytest.warns(CutlineWarning, match="cached"):
        classify(lambda item: item % 2, range(5), budget=50)


@pytest.mark.parametrize("failure_value", [None, 0])
@pytest.mark.parametrize("items", [1, 2, 500])
def test_halts_with_the_cause_when_every_call_fails(classify, items, failure_value, script):
    cause = PermissionError("wrong API key")
    with pytest.raises(Halted, match="PermissionError: wrong API key") as caught:
        classify(script(*[cause] * 10), range(items), budget=5000, failure_value=failure_value)
    assert caught.value.__cause__ is cause
    assert caught.value.result.spent <= 10 and len(caught.value.result.unmeasured) == items


def test_halts_when_a_tiny_budget_buys_only_failures(classify):
    with pytest.raises(Halted, match="it gave None"):
        classify(lambda item: None, range(10), budget=3)


def test_a_value_off_the_scale_loses_no_other(classify, script):
    with pytest.raises(CutlineError, match=r"'a'.*0\.7.*scale") as caught:
        classify(script(1, 1, 0.7), ["a"], budget=10, failure_value=0, retries=3)
    result = caught.value.result
    assert (result["a"].n, result["a"].mean, result.spent, result.pending) == (2, 1, 3, 0)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit])
def test_an_interruption_carries_the_result(kind, workers, caplog, script):
    with pytest.raises(kind) as caught:
        cutline.classify(script(1, 0, 1, kind()), ["a"], threshold=0.5, budget=4, workers=workers)
    result = caught.value.result
    assert result.pending == 0 and 3 - (workers - 1) <= result.spent == result["a"].n <= 3
    assert not caplog.records


def test_ctrl_c_waits_until_the_study_has_been_written():
    finished = []

    def index(n, mean, variance, threshold):
        if n == 3:
            signal.raise_signal(signal.SIGINT)
            finished.append(n)
        return n

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            cutline.classify(lambda _: 1, ["a"], threshold=0.5, budget=10, policy=index)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (finished, caught.value.result.spent, caught.value.result.pending) == ([3], 3, 0)


def test_serial_calls_are_made_in_the_calling_thread():
    threads = set()

    def run():
        cutline.classify(
            lambda _: threads.add(threading.get_ident()) or 1, ["a"], threshold=0.5, budget=3, retries=1
        )
        return threading.get_ident()

    with ThreadPoolExecutor(1) as pool:
        assert {run(), pool.submit(run).result()} == threads


def test_a_retried_ticket_is_charged_once(classify, short_backoff, script):
    seen = []
    outcomes = script(OSError(), None, 1, OSError(), OSError(), OSError(), 0)
    state = random.getstate()
    result = classify(
        lambda item, ticket: seen.append(ticket.repeat) or outcomes(item),
        ["a"],
        budget=3,
        retries=2,
        pass_ticket=True,
    )
    assert seen == [0, 0, 0, 1, 1, 1, 2]
    assert (result.spent, result.failed, result["a"].n) == (3, 1, 2)
    assert random.getstate() == state


def test_the_waits_between_tries_grow(classify, monkeypatch, script):
    monkeypatch.setattr(calls, "FIRST_BACKOFF", 0.02)
    starts, outcomes = [], script(None, None, None, 1)
    classify(lambda item: starts.append(time.monotonic()) or outcomes(item), ["a"], budget=1, retries=3)
    assert all(np.diff(starts) >= [0.01, 0.02, 0.04])


@pytest.mark.parametrize("workers", [1, 8])
def test_retries_obey_the_rate_limit(workers, short_backoff):
    tries, starts, began = {}, [], time.monotonic()

    def measure(item, ticket):
        starts.append(time.monotonic() - began)
        return next(tries.setdefault(ticket, iter([None, 1])))

    cutline.classify(
        measure,
        range(3),
        threshold=0.5,
        budget=10,
        workers=workers,
        retries=1,
        rate_limit=50,
        pass_ticket=True,
    )
    assert len(starts) == 20
    assert all(np.sort(starts) >= np.arange(20) / 50 - 0.003)


def test_the_rate_limit_adds_no_wait_after_the_last_call(classify):
    assert classify(lambda _: 1, ["a"], budget=1, rate_limit=1e-6).spent == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"worker": 2}, "no option 'worker'. Did you mean 'workers'"),
        ({"xyz": 2}, "The options are .*max_per_item"),
        ({"workers": 0}, "workers must be a positive whole number"),
        ({"workers": 10**6}, "past the limit of 10,000"),
        ({"executor": ThreadPoolExecutor}, "executor must be"),
        ({"executor": "dask"}, "executor must be"),
        ({"executor": ThreadPoolExecutor(), "measure": asyncio.sleep}, "can't run an async function"),
        ({"timeout": 0}, "timeout must be a positive number"),
        ({"rate_limit": "fast"}, "rate_limit must be a positive number"),
        ({"batch": 0}, "batch must be a positive whole number"),
        ({"retries": -1}, "retries must be"),
        ({"measure": ["a"]}, "measure must be a function"),
        ({"pass_ticket": True}, r"measure\(item, ticket\)"),
        ({"measure": lambda item, ticket: 1}, "pass_ticket is not set"),
        ({"measure": lambda item: asyncio.sleep(0)}, "async def"),
        ({"items": []}, "no items"),
        ({"budget": 2.5}, "budget must be"),
        ({"policy": "best"}, "policy"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(change, message):
    made = itertools.count()
    arguments = {"measure": lambda item: next(made), "items": ["a"], "threshold": 0.5, "budget": 5} | change
    with pytest.raises(CutlineError, match=message):
        cutline.classify(**arguments)
    assert next(made) == 0


def test_prints_nothing_off_a_terminal(capsys, chances, flip):
    cutline.classify(flip, chances, threshold=0.5, budget=50)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("progress", [True, False])
def test_shows_a_bar_on_a_terminal(capsys, monkeypatch, progress):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    cutline.classify(lambda _: print("mine") or 1, ["a"], threshold=0.5, budget=3, progress=progress)
    out, err = capsys.readouterr()
    assert out == "mine\n" * 3
    assert ("3/3" in err) == progress


def test_a_terminal_that_closes_costs_no_result(monkeypatch):
    class Terminal(io.StringIO):
        is_gone = False

        def isatty(self):
            return True

        def write(self, text):
            if self.is_gone:
                raise OSError("Input/output error")

    def measure(item):
        terminal.is_gone = True
        return 1

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    assert cutline.classify(measure, ["a"], threshold=0.5, budget=1).above == ["a"]
