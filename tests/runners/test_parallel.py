import asyncio
import contextvars
import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import cutline

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
LONG = 60


@pytest.mark.parametrize("with_pool", [False, True])
def test_keeps_exactly_as_many_calls_going_as_there_are_workers(with_pool):
    together, running, counts = threading.Barrier(6), set(), []

    def measure(item, ticket):
        running.add(ticket)
        counts.append(len(running))
        together.wait(LONG)
        running.remove(ticket)
        return 1

    with ThreadPoolExecutor(6) as pool:
        how = {"executor": pool} if with_pool else {"workers": 6}
        result = cutline.classify(measure, range(3), threshold=0.5, budget=30, pass_ticket=True, **how)
        assert pool.submit(int).result() == 0
    assert (result.spent, result.failed, len(counts), max(counts)) == (30, 0, 30, 6)


def test_a_slow_call_holds_up_no_other():
    made, all_made = itertools.count(1), threading.Event()

    def measure(item):
        number = next(made)
        if number == 50:
            all_made.set()
        return number > 1 or all_made.wait(LONG)

    result = cutline.classify(measure, range(5), threshold=0.5, budget=50, workers=2)
    assert [verdict.mean for verdict in result] == [1] * 5


def test_calls_in_flight_are_kept_after_a_value_off_the_scale():
    bad_is_back = threading.Event()

    def measure(item):
        if item:
            return bad_is_back.wait(LONG)
        threading.Timer(0.1, bad_is_back.set).start()
        return "yes"

    with pytest.raises(cutline.CutlineError, match="'yes'") as caught:
        cutline.classify(measure, range(4), threshold=0.5, budget=4, workers=4)
    assert caught.value.result.above == [1, 2, 3]


def test_a_call_that_times_out_has_failed_and_frees_its_worker():
    made, over = itertools.count(), threading.Event()
    with pytest.warns(cutline.CutlineWarning, match="TimeoutError: no value after 0.5 s"):
        result = cutline.classify(
            lambda _: next(made) > 0 or over.wait(LONG), ["a"], threshold=0.5, budget=4, timeout=0.5
        )
    over.set()
    assert (result["a"].n, result.failed) == (3, 1)


def test_a_time_out_cancels_an_async_call_and_holds_if_that_is_ignored(short_backoff):
    made, cancelled = itertools.count(), []

    async def measure(item):
        if next(made) == 0:
            try:
                await asyncio.sleep(LONG)
            except asyncio.CancelledError:
                cancelled.append(item)
                await asyncio.sleep(LONG)
            return 0
        return 1

    result = asyncio.run(cutline.aclassify(measure, ["a"], threshold=0.5, budget=1, timeout=0.5, retries=1))
    assert (cancelled, result["a"].mean, result.failed) == (["a"], 1, 0)


def test_cancelling_aclassify_cancels_its_calls_and_carries_the_result():
    async def main():
        made, me = itertools.count(), asyncio.current_task()

        async def measure(item):
            if (number := next(made)) == 12:
                me.cancel()
            return await asyncio.sleep(0 if number < 10 else LONG, 1)

        with pytest.raises(asyncio.CancelledError) as caught:
            await cutline.aclassify(measure, range(4), threshold=0.5, budget=100, workers=3)
        assert asyncio.all_tasks() == {me}
        return caught.value.result

    result = asyncio.run(main())
    assert (result.spent, result.pending, result.failed) == (10, 0, 0)


def test_a_call_that_is_cancelled_by_another_has_failed():
    async def measure(item, ticket):
        if ticket.repeat == 1:
            raise asyncio.CancelledError
        return 1

    result = asyncio.run(cutline.aclassify(measure, ["a"], threshold=0.5, budget=3, pass_ticket=True))
    assert (result.spent, result.failed) == (3, 1)


def test_either_function_takes_either_kind_of_measure():
    async def measure(item):
        return item

    options = {"threshold": 0.5, "budget": 4, "policy": "lsa"}
    assert cutline.classify(measure, [0, 1], **options).above == [1]
    assert asyncio.run(cutline.aclassify(int, [0, 1], **options)).above == [1]


def test_aclassify_awaits_what_a_lambda_returns():
    run = cutline.aclassify(lambda item: asyncio.sleep(0, item), [0, 1], threshold=0.5, budget=4, workers=2)
    assert asyncio.run(run).above == [1]


def test_classify_works_under_a_running_loop_and_passes_the_context_on():
    value = contextvars.ContextVar("value", default=0)

    async def notebook():
        value.set(1)
        return cutline.classify(lambda _: value.get(), ["a"], threshold=0.5, budget=4, workers=2)

    assert asyncio.run(notebook())["a"].mean == 1


def test_no_thread_is_left():
    before = set(threading.enumerate())
    cutline.classify(lambda _: 1, ["a"], threshold=0.5, budget=200, workers=4)
    ours = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("cutline")]
    for thread in ours:
        thread.join(LONG)
    assert not any(thread.is_alive() for thread in ours)


def test_a_closed_executor_costs_nothing():
    with ThreadPoolExecutor(2) as pool:
        pass
    with pytest.raises(cutline.CutlineError, match="after shutdown") as caught:
        cutline.classify(int, [0, 1], threshold=0.5, budget=10, executor=pool)
    assert (caught.value.result.spent, caught.value.result.pending) == (0, 0)


def test_processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert cutline.classify(
            int, {"no": "0", "yes": "1"}, threshold=0.5, budget=6, executor=pool
        ).above == ["yes"]
        with pytest.raises(cutline.Halted, match=r"pickle|local"):
            cutline.classify(lambda item: 1, range(20), threshold=0.5, budget=100, executor=pool)


def test_dask_repeats_equal_calls_and_reports_failures(tmp_path):
    distributed = pytest.importorskip("distributed")
    home = os.getpid()

    def measure(item):
        if item == "broken":
            raise ValueError("no such design")
        return random.SystemRandom().random() if os.getpid() != home else None

    def measure_batch(items):
        note = f"batch of {len(items)}"
        return [cutline.Measurement([measure(item), measure(item)], note) for item in items]

    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=4, dashboard_address=None) as cluster,
        distributed.Client(cluster) as client,
    ):
        for executor in (client, client.get_executor()):
            # All four are in flight at once, which is when Dask would merge them.
            result = cutline.classify(
                measure, ["a"], threshold=0.5, scale=(0, 1), budget=4, executor=executor
            )
            assert result["a"].n == 4 and result["a"].variance > 1e-9
        options = {"threshold": 0.5, "scale": (0, 1), "budget": 12, "storage": tmp_path / "study.db"}
        cutline.classify(measure_batch, ["a"], batch=3, samples=2, executor=client, **options)
        with cutline.Study.open(options["storage"]) as study:
            assert len({value for row in study.history() for value in row["value"]}) == 24
            assert max(row["note"] for row in study.history()) == "batch of 3"
        pairs = {"systems": ("old", "new"), "scale": "positive", "threshold": 1.05, "executor": client}
        result = cutline.classify(lambda _, system: len(system) + (system == "new"), ["a"], budget=8, **pairs)
        assert result["a"].mean == pytest.approx(4 / 3)
        with pytest.warns(cutline.CutlineWarning, match="no such design"):
            result = cutline.classify(
                measure, ["a", "broken"], threshold=0.5, scale=(0, 1), budget=30, executor=client
            )
    assert result.spent == 30 and result.unmeasured == ["broken"]


HANGS = """
import itertools, signal, sys, threading, cutline
signal.signal(signal.SIGINT, signal.default_int_handler)
made = itertools.count()
def measure(item):
    if next(made) == 0:
        threading.Event().wait()
    return 1
cutline.classify(measure, ["a"], threshold=0.5, budget=3, timeout=0.5)
sys.stderr = sys.stdout
def hang(item):
    print("hung", flush=True)
    threading.Event().wait()
try:
    cutline.classify(hang, ["a"], threshold=0.5, budget=1, workers=2)
except KeyboardInterrupt as stop:
    print(stop.result.spent, stop.result.pending)
"""


def test_hung_calls_let_the_interpreter_exit():
    with subprocess.Popen([sys.executable, "-uc", HANGS], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "hung\n"
            process.send_signal(signal.SIGINT)
            assert "Waiting for 1 call" in next(line for line in process.stdout if "Ctrl-C" in line)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=LONG)[0] == "0 0\n"
        finally:
            process.kill()
    assert process.returncode == 0
