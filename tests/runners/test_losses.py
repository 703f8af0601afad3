"""Whatever ends a run, what it paid for is kept and counted, and no secret gets out."""

import asyncio
import itertools
import os
import re
import shutil
import signal
import subprocess
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import httpx
import numpy as np
import pytest
from kills import FORK

import cutline
from cutline import Halted, Measurement, StorageError, Study
from cutline.runners import parallel
from cutline.storage.sql.store import SqlStore

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning", "ignore:.*multi-threaded.*fork")
KEY = "Zq7xW2pL9v"


def http_error(status):
    request = httpx.Request("GET", f"https://host.invalid/v1?key={KEY}&alt=json")
    try:
        httpx.Response(status, request=request).raise_for_status()
    except httpx.HTTPStatusError as error:
        return error


@pytest.mark.parametrize(
    ("error", "readable"),
    [
        (http_error(401), "key=***&alt=json"),
        (subprocess.CalledProcessError(1, ["judge", "--api-key", KEY, "q1"]), "q1"),
    ],
)
def test_a_key_in_an_error_is_neither_stored_nor_shown(classify, script, tmp_path, error, readable):
    with pytest.warns(cutline.CutlineWarning) as warned:
        measure = script(1, error, Measurement(0, note=f"sent token={KEY}"))
        classify(measure, ["a"], budget=3, storage=tmp_path / "s.db")
    with pytest.raises(Halted) as halted:
        classify(script(*[error] * 4), ["a"], budget=9)
    stored = (tmp_path / "s.db").read_bytes().decode(errors="replace")
    for text in (str(warned[0].message), "".join(traceback.format_exception(halted.value)), stored):
        assert KEY not in text and readable in text


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("way", ["threads", "async"])
def test_a_first_ctrl_c_waits_for_the_calls_in_flight(ctrl_c, capsys, way):
    def seconds():
        if (number := next(started)) == 7:
            ctrl_c()
        return 0.2 * (number >= 4)

    async def ask(item):
        return await asyncio.sleep(seconds(), 0)

    started, options = itertools.count(), {"threshold": 0.5, "budget": 99, "workers": 4, "policy": "lsa"}
    with pytest.raises(KeyboardInterrupt) as caught:
        if way == "threads":
            cutline.classify(lambda _: time.sleep(seconds()) or 0, range(9), **options)
        else:
            asyncio.run(cutline.aclassify(ask, range(9), **options))
    result = (caught.value if way == "threads" else caught.value.__context__).result
    assert (next(started), result.spent, result.failed, result.pending) == (8, 8, 0, 0)
    assert "Waiting for 4 calls" in capsys.readouterr().err


def test_a_subprocess_that_ctrl_c_kills_gives_no_value(ctrl_c):
    def measure(item, ticket):
        if ticket.repeat == 0:
            return 1
        ctrl_c()
        return subprocess.run(["sh", "-c", "sleep 0.2; kill $$"]).returncode == 0

    with pytest.raises(KeyboardInterrupt) as caught:
        cutline.classify(measure, ["a"], threshold=0.5, budget=2, timeout=60, pass_ticket=True)
    assert (caught.value.result["a"].n, caught.value.result.spent) == (1, 1)


def test_nor_does_one_that_dies_just_before_the_signal_is_handled(ctrl_c, monkeypatch):
    def measure(item, ticket):
        if ticket.repeat == 0:
            return subprocess.run(["sh", "-c", "kill $$"]).returncode == 0
        ctrl_c()
        return time.sleep(0.2) or 1

    monkeypatch.setattr(parallel, "_SIGNAL_DELAY", 60)
    with pytest.raises(KeyboardInterrupt) as caught:
        cutline.classify(measure, ["a"], threshold=0.5, budget=2, timeout=60, pass_ticket=True)
    assert (caught.value.result["a"].n, caught.value.result["a"].mean) == (1, 1)


def test_calls_in_flight_are_kept_when_one_exits():
    def measure(item):
        together.wait(60)
        if not item:
            raise SystemExit
        return time.sleep(0.1) or 1

    together = threading.Barrier(3)
    with pytest.raises(SystemExit) as caught, pytest.warns(cutline.CutlineWarning, match="saved in"):
        cutline.classify(measure, range(3), threshold=0.5, budget=9, workers=3)
    assert caught.value.result.above[-2:] == [1, 2] and caught.value.result.spent == 2


def test_values_that_the_storage_refuses_are_on_the_error(classify, cli, tmp_path, monkeypatch):
    def refuse(self):
        if self._unwritten:
            raise StorageError("The disk is full.")

    def measure(some):
        if next(calls):
            monkeypatch.setattr(SqlStore, "_write_records", refuse)
        return [Measurement(1, note="paid")] * len(some)

    calls = itertools.count()
    with pytest.raises(StorageError, match="`unsaved` has 50 results") as caught:
        classify(measure, range(10), budget=500, batch=50, storage=tmp_path / "s.db")
    monkeypatch.undo()
    (copy,) = re.findall(r"also in (\S+\.csv)", str(caught.value))
    assert "50 new" in cli("tell", shutil.copy(tmp_path / "s.db", tmp_path / "other.db"), copy).out
    with Study.open(tmp_path / "s.db") as study:
        assert study.tell_many(caught.value.unsaved) == 50
        assert [(row["value"], row["note"]) for row in study.history()] == [(1, "paid")] * 100


@pytest.mark.parametrize("last", ["yes", KeyboardInterrupt])
def test_a_study_in_memory_is_saved_where_the_error_says(classify, script, last):
    with pytest.raises((cutline.CutlineError, KeyboardInterrupt)) as caught:
        classify(script(1, 0, 1, last if last == "yes" else last()), ["a"], budget=9, policy="auto")
    (path,) = re.findall(r"saved in (\S+\.db)", "".join(traceback.format_exception_only(caught.value)))
    with Study.open(path) as study:
        assert [row["value"] for row in study.history()][:3] == [1, 0, 1]
    result = classify(lambda _: 1, ["a"], budget=9, policy="auto", storage=path)
    assert (result.spent, result["a"].n) == (9, 9 - (last == "yes"))


@pytest.mark.parametrize(
    ("error", "billed"), [(TimeoutError(), 1), (http_error(500), 1), (http_error(429), 0)]
)
def test_a_try_that_may_have_been_billed_is_charged(classify, short_backoff, error, billed):
    def measure(item):
        bills.append(0.01 * billed if len(bills) % 3 < 2 else 0.01)
        return 1 if len(bills) % 3 == 0 else error

    bills = []
    result = classify(measure, range(3), budget=0.1, costs=0.01, retries=3)
    assert sum(bills) == pytest.approx(result.spent) and 0.07 < result.spent <= 0.1


def refused(item):
    if item == "raises":
        raise http_error(400)
    return Measurement(http_error(400)) if item == "returns" else 1


def test_an_error_that_cannot_be_pickled_fails_only_its_call():
    items = ["fine", "raises", "returns"]
    with ProcessPoolExecutor(1, FORK) as pool, pytest.warns(match=r"': HTTPStatusError: Client error '400"):
        result = cutline.classify(refused, items, threshold=0.5, budget=7, executor=pool, policy="uniform")
    assert result.unmeasured == items[1:] and result["fine"].failed == 0


def test_a_list_of_one_value_is_that_value(classify, script):
    result = classify(script([True], np.array([0]), (None,), []), ["a"], budget=4)
    assert (result["a"].n, result["a"].mean, result.failed) == (2, 0.5, 2)
