"""A hunt's time limit, and SIGTERM."""

import os
import signal
import time
from collections import Counter

import pytest

from cutline import Study
from cutline.pytest_plugin import hunt, options, rounds, runs
from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.options import seconds
from cutline.pytest_plugin.stopping import CutShort, Stop

HUNT = ("--cutline-threshold=98%", "--cutline-study=s.db", "--junitxml=report.xml")


def test_times_are_read_as_people_write_them():
    texts = ("90", "90s", "1.5m", "1m30s", "1 min 30 sec", "0.025H", "90000ms")
    assert list(map(seconds, texts)) == pytest.approx([90] * len(texts))


def test_time_goes_where_it_buys_most_and_a_counted_study_carries_on(suite, monkeypatch):
    """The tests move a clock of their own, so that the machine's speed plays no part."""
    clock = [time.monotonic()]
    monkeypatch.setattr(options, "clock", clock, raising=False)
    for module in (hunt, rounds, runs):
        monkeypatch.setattr(module, "now", lambda: clock[0])
    suite.write(
        test_a="""
        from cutline.pytest_plugin.options import clock

        def takes(seconds): clock[0] += seconds

        @pytest.fixture(scope="module")
        def table(): takes(300)

        def test_quick(): takes(10); assert passes("quick", 30)
        def test_slow(): takes(1000); assert passes("slow", 30)
        def test_shares(table): note("shares")
        """
    )
    assert suite.pytest(*HUNT, "--cutline-budget=3").status == 0
    start = clock[0] = time.monotonic()
    counts = suite.pytest(*HUNT, "--cutline-time=3h").counts
    # On this clock the limit can't interrupt the building of the table.
    assert 0.9 * 3 * 3600 < clock[0] - start < 3 * 3600 + 300
    assert counts["quick"] > 20 * counts["slow"] > 0
    assert len(suite.pytest(*HUNT, "--cutline-budget=7").events) == 7
    with Study.open("s.db") as study:
        assert study.result()["test_a.py::test_slow"].n > counts["slow"]
        costs = {round(row["cost"], 3) for row in study.history() if row["item"].endswith("slow")}
        assert costs == {1, 1000}


def test_a_first_night_keeps_time_for_an_ending_that_it_has_not_seen(suite, monkeypatch):
    clock = [start := time.monotonic()]
    monkeypatch.setattr(options, "clock", clock, raising=False)
    for module in (hunt, rounds, runs):
        monkeypatch.setattr(module, "now", lambda: clock[0])
    suite.write(
        test_a="""
        from cutline.pytest_plugin.options import clock

        @pytest.fixture(scope="session")
        def server(): yield; clock[0] += 25

        def test_one(server): clock[0] += 5
        """
    )
    suite.pytest(*HUNT, "--cutline-time=400s")
    assert 350 < clock[0] - start <= 400


def test_place_in_the_suite_does_not_decide_a_share_of_nights_that_overrun(suite, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(options, "clock", clock, raising=False)
    for module in (hunt, rounds, runs):
        monkeypatch.setattr(module, "now", lambda: clock[0])
    # Each run takes longer than the one before, so every plan is too hopeful.
    suite.write(
        test_a="""
        from cutline.pytest_plugin.options import clock

        @pytest.mark.parametrize("k", range(24))
        def test_it(k): clock[0] += 10 * _turns.get("all", 0) + passes("all", 1e9); note(k // 8)
        """
    )
    thirds = Counter()
    for _ in range(6):
        clock[0] = time.monotonic()
        thirds += suite.pytest(*HUNT, "--cutline-time=1500s").counts
    shares = [thirds[third] / thirds["all"] for third in "012"]
    assert thirds["all"] < 6 * 24 and min(shares) > 0.2, shares


def test_the_deadline_interrupts_a_test_that_waits():
    stop = Stop()
    try:
        with pytest.raises(CutShort):
            stop.phase = "test"
            stop.at(now() + 0.01)
            time.sleep(60)
    finally:
        stop.phase = "between"
        stop.close()


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_sigterm_ends_a_hunt_as_its_limit_would(suite, workers):
    handler = signal.getsignal(signal.SIGTERM)
    suite.write(
        test_a="""
        import multiprocessing, os, time

        @pytest.fixture(scope="session")
        def database(): yield; note("close")

        def test_broken(database): assert False

        def test_stops_a_child():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
            child.start(), child.terminate(), child.join()
            assert child.exitcode == -15

        def test_hangs(): os.kill(MAIN, 15); time.sleep(600)
        """.replace("MAIN", str(os.getpid()))
    )
    session = suite.pytest("-pxdist", workers, *HUNT, "--cutline-time=1h", "--cutline-summary=page.md")
    out = session.out
    assert (session.status, session.events) == (1, ["close"]), out
    assert signal.getsignal(signal.SIGTERM) == handler
    outcomes = {name: case["outcome"] for name, case in suite.cases().items()}
    assert outcomes == {"test_broken": "failure", "test_stops_a_child": "passed", "test_hangs": "skipped"}
    assert "Stopped early by SIGTERM" in out and "a run of test_a.py::test_hangs" in out
    assert "### Suspect, but not yet confirmed: 1" in (suite.folder / "page.md").read_text()
