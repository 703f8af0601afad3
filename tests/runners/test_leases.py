"""Runs on a stored study."""

import itertools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cutline
from cutline import CutlineWarning, Study
from cutline.runners import leases
from cutline.study import Driver

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
ITEMS = ["a", "b", "c"]


@pytest.fixture
def settings(tmp_path):
    return {"threshold": 0.5, "budget": 30, "policy": "lsa", "storage": str(tmp_path / "study.db")}


def lease_deadlines(study):
    return [record.deadline for record in Driver(study).open_records(leased=True)]


def states(settings):
    with Study.open(settings["storage"]) as study:
        return [row["state"] for row in study.history()]


@pytest.mark.parametrize("workers", [1, 4])
def test_the_same_call_resumes_after_ctrl_c(settings, workers):
    made = itertools.count()

    def measure(item):
        if next(made) == 12:
            raise KeyboardInterrupt
        return 1

    with pytest.raises(KeyboardInterrupt) as caught:
        cutline.classify(measure, ITEMS, workers=workers, **settings)
    assert 0 < caught.value.result.spent == states(settings).count("told") < 30
    assert "open" not in states(settings)
    result = cutline.classify(measure, ITEMS, workers=workers, **settings)
    assert result.spent == sum(verdict.n for verdict in result) == 30
    assert cutline.classify(pytest.fail, ITEMS, **settings).records() == result.records()


CRASH = """
import os, sys, threading, cutline
from cutline.runners import leases
leases.LEASE = 2
together = threading.Barrier(3, action=lambda: os._exit(9))
def measure(item, ticket):
    return 1 if ticket.repeat == 0 else together.wait()
cutline.classify(measure, list("abc"), threshold=0.5, budget=30, policy="lsa", storage=sys.argv[1],
                 workers=3, pass_ticket=True)
"""


def test_a_run_resumed_after_a_crash_says_so_and_spends_the_whole_budget(settings):
    assert subprocess.run([sys.executable, "-c", CRASH, settings["storage"]], timeout=60).returncode == 9
    with Study.open(settings["storage"]) as study:
        assert len(lease_deadlines(study)) == 3
        # However long this machine took to get here, the leases are still running.
        study.renew(*study.open_tickets(), lease=2)
    with pytest.warns(CutlineWarning, match="still leased to another run: 3"):
        result = cutline.classify(lambda _: 1, ITEMS, **settings)
    assert (result.spent, result.pending) == (30, 0)
    assert (states(settings).count("expired"), states(settings).count("told")) == (3, 30)


@pytest.mark.parametrize("lease", [None, 3600])
def test_tickets_that_are_no_runners_are_not_waited_for(settings, lease):
    with Study(ITEMS, **settings) as study:
        study.ask(5, lease=lease)
    result = cutline.classify(lambda _: 1, ITEMS, **settings)
    assert (result.spent, result.pending) == (25, 5)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_lease_is_renewed_during_a_long_call(settings, monkeypatch, workers):
    monkeypatch.setattr(leases, "LEASE", 0.2)

    def measure(item):
        with Study.open(settings["storage"]) as study:
            (first,) = lease_deadlines(study)
            while time.time() < first + 30:
                if max(lease_deadlines(study)) > first + leases.LEASE:
                    return 1
                time.sleep(0.05)
        return 0

    assert cutline.classify(measure, ["a"], workers=workers, **settings | {"budget": 1}).above == ["a"]


def test_runners_share_a_study(settings):
    tickets = []

    def measure(item, ticket):
        tickets.append(ticket.id)
        time.sleep(0.01)
        return 1

    def run(workers):
        return cutline.classify(measure, ITEMS, workers=workers, pass_ticket=True, **settings)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [1, 2, 3]))
    assert len(tickets) == len(set(tickets)) == 30
    assert [(result.spent, result.pending) for result in results] == [(30, 0)] * 3


def test_items_set_aside_get_another_chance(settings):
    def stop_late(item):
        if next(made) == 90:
            raise KeyboardInterrupt
        return 1 if item >= 15 else None

    made, settings["budget"] = itertools.count(), 200
    with pytest.raises(KeyboardInterrupt) as caught:
        cutline.classify(stop_late, range(30), **settings)
    assert caught.value.result.set_aside == list(range(15))
    # Those that are still broken come first, and are no outage.
    result = cutline.classify(lambda item: 1 if item >= 14 else None, range(30), **settings)
    assert result.spent == 200 and result.set_aside == result.unmeasured == list(range(14))


@pytest.mark.parametrize("failure_value", [None, 0])
def test_a_halted_run_resumes_with_clean_evidence(settings, failure_value):
    settings["failure_value"] = failure_value
    for _ in range(2):
        with pytest.raises(cutline.Halted, match="resume"):
            cutline.classify(lambda _: 1 / 0, ITEMS, **settings)
    result = cutline.classify(lambda _: 1, ITEMS, **settings)
    assert result.spent == 30 and [verdict.mean for verdict in result] == [1, 1, 1]
