"""Studies in the places that people really keep them: caches, shares, managed servers and poolers."""

import math
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kills import FORK
from postgres_server import execute, pgbouncer

from cutline import CutlineError, Study
from cutline.storage.sql import database

ITEMS, SETTINGS = ["a", "é", "日本"], {"threshold": 0.5, "budget": 1000, "policy": "lsa"}


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
@pytest.mark.parametrize(("size", "finished"), [(1, 32), (10, 30)])
def test_a_copy_of_the_file_alone_lacks_only_the_round_in_progress(tmp_path, size, finished):
    def run():
        database.CHECKPOINT_CREDIT = math.inf if size == 1 else 0
        study = Study(ITEMS, storage=tmp_path / "s.db", **SETTINGS)
        while True:
            for ticket in study.ask(size):
                study.tell(ticket, 1)
                if study.spent == 33:
                    os.kill(os.getpid(), signal.SIGKILL)

    (killed := FORK.Process(target=run)).start()
    killed.join()
    with Study.open(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")) as copy:
        assert finished <= copy.spent == sum(verdict.n for verdict in copy.result())
    with Study.open(tmp_path / "s.db") as whole:
        assert whole.spent == 33


@pytest.mark.parametrize("path", [r"\\server\share\s.db", r"\\?\UNC\server\share\s.db"])
def test_a_network_share_is_refused_with_the_reason(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for reach in (Study.open, lambda storage: Study(ITEMS, storage=storage, **SETTINGS)):
        with pytest.raises(CutlineError, match=r"network share.*local disk"):
            reach(path)


def test_an_extension_is_not_another_program(postgres):
    url = postgres.new_database()
    execute(url, "CREATE EXTENSION pg_stat_statements")
    with Study(ITEMS, storage=url, **SETTINGS) as study:
        assert len(study.ask(2)) == 2


@pytest.mark.parametrize("limit", ["statement_timeout", "lock_timeout"])
def test_a_tell_waits_for_a_lock_whatever_the_servers_own_limit(postgres, limit):
    import psycopg

    url = postgres.new_database()
    with Study(ITEMS, storage=url, **SETTINGS) as study, psycopg.connect(url) as other:
        (ticket,) = study.ask()
        study.close()
        execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET {limit} = '150ms'")
        other.execute("SELECT FROM cutline_studies FOR UPDATE")
        (release := threading.Timer(0.8, other.commit)).start()
        study.tell(ticket, 1)
        release.join()
        assert study.spent == 1


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_any_text_is_kept_in_a_database_that_is_not_unicode(postgres, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with Study(ITEMS, storage=url, name="été", **SETTINGS) as study:
        study.tell(study.ask()[0], 1, note="✓")
    with Study.open(url, name="été") as study:
        assert (study.items, next(study.history())["note"]) == (ITEMS, "✓")


@pytest.mark.skipif(pgbouncer() is None, reason="PgBouncer is not installed: `apt-get install pgbouncer`")
def test_runners_share_a_study_through_pgbouncer_and_leave_its_sessions_clean(postgres):
    def work(_):
        with Study(ITEMS, storage=url, **SETTINGS | {"budget": 40}) as study:
            told = 0
            while tickets := study.ask(2):
                told += study.tell_many((ticket, 1) for ticket in tickets)
            return told

    with postgres.pooled(postgres.new_database()) as url, ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(work, range(4))) == 40
        for _ in range(2):
            assert execute(url, "SHOW lock_timeout") == [("0",)]
            assert execute(url, "SELECT name FROM pg_prepared_statements") == []
