"""Many processes, kills, full disks and restarts."""

import contextlib
import gc
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from kills import FORK, at_once, kill_and_audit

import cutline
from cutline import StorageError, Study
from cutline.storage.sql import backends
from cutline.storage.sql.database import Database

ITEMS, SETTINGS = list(range(20)), {"threshold": 0.5, "budget": 100, "policy": "lsa"}
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


def test_eight_processes_spend_exactly_the_budget(stored):
    def work():
        study, done = Study(ITEMS, storage=stored, **SETTINGS), []
        while tickets := study.ask():
            study.tell(tickets[0], 1)
            done.append(tickets[0].id)
        return done

    tickets = [ticket for done in at_once(8, work) for ticket in done]
    assert len(tickets) == len(set(tickets)) == 100 and work() == []


def test_32_processes_create_one_study(stored):
    tickets = at_once(32, lambda: Study(ITEMS, storage=stored, **SETTINGS).ask()[0].id)
    token = str(tickets[0]).partition("-")[0]
    assert set(tickets) == {f"{token}-{serial}" for serial in range(1, 33)}


def test_a_forked_child_outlives_its_parents_connection(stored):
    study, closed = Study(ITEMS, storage=stored, **SETTINGS), FORK.Event()
    first, second = study.ask(2)
    told = FORK.Event()

    def child():
        study.tell(first, 1)
        told.set(), closed.wait(60)
        study.tell(second, 1)

    (process := FORK.Process(target=child)).start()
    told.wait(60), study.close(), closed.set(), process.join()
    with Study.open(stored) as reopened:
        assert reopened.spent == 2


def test_a_reader_that_stays_open_holds_up_no_tell(tmp_path):
    with Study(ITEMS, storage=tmp_path / "s.db", **SETTINGS) as study:
        with contextlib.closing(sqlite3.connect(tmp_path / "s.db", isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM cutline_items").fetchone()
            for _ in range(100):
                study.tell(study.ask()[0], 1)
        assert study.spent == 100


def test_commits_are_synced(stored):
    Study(ITEMS, storage=stored, **SETTINGS).close()
    with Study.open(stored) as study:
        run = study._core.store._database.run
        if "://" in stored:
            assert run("SHOW synchronous_commit") == [("on",)]
        else:
            assert (run("PRAGMA synchronous"), run("PRAGMA journal_mode")) == ([(2,)], [("wal",)])


def test_kills_lose_and_double_nothing(stored, tmp_path):
    audit = kill_and_audit(stored, tmp_path / "receipts", kills=10)
    assert audit.pop("acknowledged") >= 1000 and not any(audit.values()), audit


def test_a_study_left_open_is_one_whole_file_at_exit(tmp_path):
    code = "import cutline; s = cutline.Study([1], threshold=0.5, budget=5, storage='s.db'); s.ask(2)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]


def test_a_full_disk_is_named_and_the_study_goes_on_once_there_is_room(tmp_path):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        study = Study(ITEMS, storage=tmp_path / "s.db", **SETTINGS)
        tickets, limits = study.ask(100), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        told = 0
        with pytest.raises(StorageError, match="Free some space"):
            for ticket in tickets:
                study.tell(ticket, 1, note="x" * 20_000)
                told += 1
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        kept = sum(verdict.n for verdict in study.result())
        return told, kept, study.tell_many((ticket, 1) for ticket in tickets)

    ((told, kept, news),) = at_once(1, fill)
    assert 0 < told == kept == 100 - news < 100


def test_a_read_only_file_can_be_read_and_refuses_writes():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "s.db")
        with Study(ITEMS, storage=path, **SETTINGS) as study:
            (ticket,) = study.ask()
            study.result()
        path.chmod(0o444), path.parent.chmod(0o777)
        before = path.read_bytes()

        def write():
            if os.geteuid() == 0:
                os.setuid(65534)
            study = Study.open(path)
            with pytest.raises(StorageError, match=r"readonly.*can be written to"):
                study.tell(ticket, 1)
            return study.spent, study.pending

        assert at_once(1, write) == [(0, 1)] and path.read_bytes() == before


def test_a_lock_that_is_never_freed_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "LOCK_TIMEOUT", 0.1)
    with Study(ITEMS, storage=tmp_path / "s.db", **SETTINGS) as study:
        with contextlib.closing(sqlite3.connect(tmp_path / "s.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StorageError, match="Another program has held it"):
                study.ask()
        assert len(study.ask()) == 1


@pytest.mark.filterwarnings("ignore:Every item gave the same")
def test_a_run_outlasts_a_crash_of_the_server(postgres):
    calls, restart = [], threading.Timer(0.3, postgres.start)

    def measure(item):
        calls.append(item)
        if len(calls) == 30:
            postgres.crash(), restart.start()
        return item % 2

    result = cutline.classify(measure, ITEMS, storage=postgres.new_database(), **SETTINGS)
    restart.join()
    assert sum(verdict.n for verdict in result) == len(calls) == 100


def test_a_server_that_stays_down_is_named(postgres, monkeypatch):
    monkeypatch.setattr(backends, "RESTART_TIMEOUT", 0.1)
    with Study(ITEMS, storage=postgres.new_database(), **SETTINGS) as study:
        (ticket,) = study.ask()
        postgres.crash()
        try:
            with pytest.raises(StorageError, match="Check the URL and the server"):
                study.tell(ticket, 1)
        finally:
            postgres.start()
        study.tell(ticket, 1)
        assert study.spent == 1


@pytest.mark.parametrize("cut_at", ["UPDATE cutline_studies", "COMMIT"])
def test_a_connection_cut_during_a_tell_is_made_again(postgres, monkeypatch, cut_at):
    import psycopg

    url, run, cuts = postgres.new_database(), Database.run, []

    def cutting(database, statement, *parameters):
        if str(statement).startswith(cut_at) and not cuts:
            with psycopg.connect(url) as other:
                cuts.append(run(database, "SELECT pg_backend_pid()")[0][0])
                other.execute("SELECT pg_terminate_backend(%s, 5000)", cuts)
        return run(database, statement, *parameters)

    with Study(ITEMS, storage=url, **SETTINGS) as study:
        (ticket,) = study.ask()
        monkeypatch.setattr(Database, "run", cutting)
        study.tell(ticket, 1)
        assert cuts and (study.spent, study.result()[ticket.item].n) == (1, 1)


def test_ctrl_c_at_any_line_of_a_tell_leaves_the_study_sound(tmp_path):
    def interrupt_at(step):
        steps = iter(range(step, -1, -1))

        def trace(frame, event, argument):
            if "/cutline/study/" not in frame.f_code.co_filename or frame.f_code.co_name == "transaction":
                return None
            if event == "line" and next(steps, None) == 0:
                raise KeyboardInterrupt
            return trace

        return trace

    with Study(ITEMS, storage=tmp_path / "s.db", threshold=0.5, budget=10_000, policy="lsa") as study:
        tracer, interrupted = sys.gettrace(), 0
        for step in range(10_000):
            (ticket,) = study.ask()
            gc.disable(), sys.settrace(interrupt_at(step))
            try:
                study.tell(ticket, 1)
                break
            except KeyboardInterrupt:
                interrupted += 1
            finally:
                sys.settrace(tracer), gc.enable()
            study.tell(ticket, 1)
        with Study.open(tmp_path / "s.db") as reopened:
            assert sum(verdict.n for verdict in reopened.result()) == reopened.spent == interrupted + 1 > 50
            assert reopened._core.state.tallies == study._core.state.tallies
