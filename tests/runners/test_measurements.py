"""Notes, costs, several values a call, batches, and servers that ask for a pause."""

import asyncio
import email.utils
import itertools
import math
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace
from urllib.error import HTTPError

import httpx
import numpy as np
import pytest
from kills import FORK

import cutline
from cutline import CutlineError, CutlineWarning, Halted, Measurement
from cutline.runners import parallel
from cutline.runners.call_errors import seconds_to_wait
from cutline.runners.retries import MOST_PAUSES

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning", "ignore:.*multi-threaded.*fork")


def history(path, *keys):
    with cutline.Study.open(path) as study:
        return [tuple(row[key] for key in keys) for row in study.history()]


def test_notes_costs_and_lists_are_stored(classify, script, tmp_path):
    measure = script(
        Measurement([1, None, 0], note="mixed", cost=0.25),
        Measurement(None, note="refused", cost=0.5),
        np.array([True, True, True]),
    )
    result = classify(measure, ["a"], budget=1.2, costs=0.1, samples=3, storage=tmp_path / "s.db")
    assert (result["a"].n, result["a"].mean, result.failed, result.spent) == (5, 0.8, 1, 1.125)
    assert history(tmp_path / "s.db", "value", "note", "cost") == [
        ([1, 0], "mixed", 0.25),
        (None, "it gave None\nrefused", 0.5),
        ([1, 1, 1], None, 0.375),
    ]


@pytest.mark.parametrize("cost", [-1, math.inf, math.nan, "0.1"])
def test_a_bad_cost_ends_the_run_and_loses_no_value(classify, script, cost):
    with pytest.raises(CutlineError, match=r"cost of a call on item 'a' must be.*was kept") as caught:
        classify(script(1, Measurement(1, cost=cost)), ["a"], budget=9, costs=1.5, retries=2)
    assert (caught.value.result["a"].n, caught.value.result.spent) == (2, 3)


def test_a_list_that_is_too_long_names_the_remedy_and_stays_in_the_history(classify, script, tmp_path):
    with pytest.raises(CutlineError, match="samples=3") as caught:
        classify(script([1, 0], [1, 0, 1]), ["a"], budget=9, samples=2, storage=tmp_path / "s.db")
    assert caught.value.result["a"].n == 2
    assert history(tmp_path / "s.db", "note")[1][0].endswith("It gave [1, 0, 1]")


def test_a_note_that_is_too_long_loses_its_middle_and_not_its_value(tmp_path):
    long = Measurement(1, note=f"start{'.' * 200_000}end")
    cutline.classify(lambda _: long, ["a"], threshold=0.5, budget=1, storage=tmp_path / "s.db")
    ((value, note),) = history(tmp_path / "s.db", "value", "note")
    assert value == 1 and len(note) <= 100_000 and note.startswith("start") and note.endswith("end")


def test_every_try_that_was_billed_is_spent(classify, script, short_backoff):
    tries = script(Measurement(None, cost=0.25), Measurement(1, cost=1), Measurement(None, cost=0.5), 1)
    spent = classify(tries, ["a"], budget=9, costs=1, retries=1, max_per_item=2).spent
    assert spent == 0.25 + 1 + 0.5 + (0.25 + 1) / 2
    with pytest.raises(KeyboardInterrupt) as caught:
        classify(
            script(Measurement(None, cost=0.25), KeyboardInterrupt()), ["a"], budget=9, costs=1, retries=1
        )
    assert (caught.value.result.spent, caught.value.result.pending) == (0.25, 0)


def test_batches_make_the_choices_of_a_study(classify, chances):
    def measure(some, tickets):
        sizes.append(len(some))
        return np.array([chance > (t.repeat * 0.37) % 1 for chance, t in zip(some, tickets, strict=True)])

    study, sizes = cutline.Study(list(chances), threshold=0.5, budget=100, policy="lsa"), []
    while tickets := study.ask(30):
        study.tell_many(zip(tickets, measure([chances[t.item] for t in tickets], tickets), strict=True))
    result = classify(measure, chances, budget=100, batch=30, pass_ticket=True)
    assert result.records() == study.result().records() and sizes == [30, 30, 30, 10] * 2


@pytest.mark.parametrize("bad", [None, math.nan, ValueError("no"), 7, "yes", [1, 0]])
def test_one_bad_entry_fails_only_its_own_ticket(classify, bad):
    result = classify(lambda some: [1 if item else bad for item in some], range(5), budget=10, batch=5)
    assert (result.unmeasured, result.spent) == ([0], 10)
    assert result.failed == result[0].failed == 10 - sum(verdict.n for verdict in result)


def test_only_the_failed_entries_of_a_batch_are_retried(classify, short_backoff):
    def measure(some):
        seen.append(sorted(some))
        return [None if item == 1 and len(seen) == 1 else 1 for item in some]

    seen = []
    result = classify(measure, range(3), budget=3, batch=3, retries=2)
    assert (seen, result.failed, result.spent) == ([[0, 1, 2], [1]], 0, 3)


@pytest.mark.parametrize("failure_value", [None, 0])
@pytest.mark.parametrize("workers", [1, 4])
def test_an_item_that_breaks_its_batch_harms_no_other(workers, failure_value):
    def measure(some):
        return [item / item for item in some]

    options = {"batch": 16, "workers": workers, "policy": "uniform", "failure_value": failure_value}
    result = cutline.classify(measure, range(20), threshold=0.5, budget=400, **options)
    assert [verdict.mean for verdict in result] == [failure_value] + [1] * 19
    assert result.set_aside == ([0] if failure_value is None else [])


def test_a_batch_that_times_out_once_sets_nothing_aside():
    async def measure(some):
        return await asyncio.sleep(0 if next(made) else 60, [1] * len(some))

    made = itertools.count()
    result = cutline.classify(measure, ["a", "b"], threshold=0.5, budget=60, batch=30, timeout=0.2)
    assert (result.failed, result.spent, result.set_aside) == (30, 60, [])


def test_an_outage_costs_about_two_batches(classify):
    with pytest.raises(Halted, match="ZeroDivisionError") as caught:
        classify(lambda some: 1 / 0, range(500), budget=5000, batch=100)
    assert caught.value.result.spent <= 200 and caught.value.result.pending == 0


@pytest.mark.parametrize("returned", [[1], [1, 1, 1], 1, {"a": 1, "b": 1}, "11", Measurement([1, 1])])
def test_a_batch_that_cannot_be_matched_is_refused(classify, returned):
    with pytest.raises(CutlineError, match="batch of 2 and returned") as caught:
        classify(lambda some: returned, ["a", "b"], budget=9, batch=2, failure_value=0)
    assert (caught.value.result.unmeasured, caught.value.result.spent) == (["a", "b"], 2)


def too_many(seconds):
    return HTTPError("/", 429, "Too Many Requests", {"Retry-After": str(seconds)}, None)


def test_retry_after_is_found_where_clients_put_it():
    def of_httpx(headers):
        request = httpx.Request("GET", "/")
        return httpx.HTTPStatusError("", request=request, response=httpx.Response(429, headers=headers))

    wrapped, own = RuntimeError(), RuntimeError()
    wrapped.__cause__, own.retry_after = too_many(7), 8
    errors = [too_many(60), of_httpx({"retry-after": "2", "Retry-After-Ms": "1500"}), wrapped, own]
    assert list(map(seconds_to_wait, errors)) == [60, 1.5, 7, 8]
    date = email.utils.formatdate(time.time() + 100, usegmt=True)
    assert 90 < seconds_to_wait(of_httpx({"Retry-After": date})) <= 100
    own.retry_after, own.response = None, SimpleNamespace(headers=None)
    assert not any(map(seconds_to_wait, [too_many("soon"), too_many(-1), too_many("inf"), own, OSError()]))


@pytest.mark.parametrize("workers", [1, 4])
def test_the_whole_run_waits_as_asked_and_spends_nothing_on_it(workers):
    async def measure(item):
        starts.append(time.monotonic())
        if len(starts) <= 2 * workers:
            raise too_many(0.2)
        return 1

    starts = []
    result = cutline.classify(measure, range(9), threshold=0.5, budget=20, workers=workers, policy="lsa")
    assert (result.spent, result.failed, len(starts)) == (20, 0, 20 + 2 * workers)
    assert starts[workers] - starts[0] >= 0.2 and starts[2 * workers] - starts[workers] >= 0.2


@pytest.mark.parametrize(("seconds", "message"), [(86400, "86,400 s"), (0, "31 times in a row")])
def test_a_wait_without_end_halts_and_costs_nothing(classify, script, short_backoff, seconds, message):
    with pytest.raises(Halted, match=message) as caught:
        classify(script(1, *[too_many(seconds)] * (MOST_PAUSES + 1)), ["a"], budget=9)
    assert (caught.value.result.spent, caught.value.result.pending) == (1, 0)


def slow_or_limited(some, asked=itertools.count()):  # noqa: B008
    if next(asked) == 1:
        raise too_many(0)
    time.sleep(1.5 * (some == ["slow"]))
    return [Measurement(1, note="done")] * len(some)


@pytest.mark.parametrize("workers", [None, 3])
def test_time_in_an_executors_queue_fails_no_item(workers):
    with ProcessPoolExecutor(1, FORK) as pool, pytest.warns(CutlineWarning, match="TimeoutError"):
        options = {"executor": pool, "timeout": 0.6, "workers": workers, "batch": 1, "policy": "uniform"}
        items = ["a", "b", "slow", "c"]
        result = cutline.classify(slow_or_limited, items, threshold=0.5, budget=5, **options)
    assert (result.unmeasured, result.failed, result.spent) == (["slow"], result["slow"].failed, 5)


def test_an_executor_whose_workers_all_hang_halts(monkeypatch):
    monkeypatch.setattr(parallel, "WAIT_FOR_WORKER", 0.1)
    with ProcessPoolExecutor(1, FORK) as pool, pytest.raises(Halted, match="every worker") as caught:
        cutline.classify(time.sleep, [1], threshold=0.5, budget=5, executor=pool, timeout=0.01)
    assert caught.value.result.spent == 1
