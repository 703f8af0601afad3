"""Studies that the first release left mid-run are migrated on opening, whatever happens meanwhile."""

import json
import os
import signal
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest
from kills import FORK, at_once
from postgres_server import PASSWORD, execute
from sqlalchemy import Engine, event, inspect

from cutline import CutlineError, StorageError, Study
from cutline.storage.sql import schema
from cutline.storage.sql.backends import backend_for

FOLDER = Path(__file__).with_name("format_1")
DUMP = (FOLDER / "mid_run.sql").read_text()
SAID = json.loads((FOLDER / "mid_run.json").read_text())
ITEMS = [f"item{k}" for k in range(12)]
# How each transaction of the first release begins.
OLD_BEGINNING = """
SELECT revision, fit_revision, budget, origin, spent, pending, results, next_serial
FROM cutline_studies WHERE study = 2 AND token = 't0ee3c123'
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


def restore(storage):
    is_file = "://" not in str(storage)
    with closing(sqlite3.connect(storage if is_file else ":memory:")) as source:
        source.executescript(f"PRAGMA journal_mode=WAL; {DUMP}")
        if not is_file:
            import psycopg

            with psycopg.connect(storage) as target:
                target.execute((FOLDER / "postgresql.sql").read_text())
                for table in ("format", "studies", "fits", "items", "tickets"):
                    with target.cursor().copy(f"COPY cutline_{table} FROM STDIN") as copy:
                        for row in source.execute(f"SELECT * FROM cutline_{table}"):
                            copy.write_row(row)
    return storage


@pytest.fixture
def old(stored):
    return restore(stored)


def version(storage):
    return execute(storage, "SELECT version FROM cutline_format")[0][0]


def check_reads_as_released(study, name):
    said, result = SAID[name], study.result().as_dict()
    assert [list(row.values())[:9] for row in study.history()] == said["history"]
    assert [list(ticket) for ticket in study.open_tickets()] == said["open"]
    assert [result[key] for key in ("budget", "spent")] == [
        said["result"][key] for key in ("budget", "spent")
    ]
    for row, released in zip(result["items"], said["result"]["items"], strict=True):
        keys = ("item", "n", "mean", "variance", "failed", "side")
        assert [row[key] for key in keys] == [released[key] for key in keys]


def test_results_history_and_next_tickets_are_those_of_the_release(old):
    for name, said in SAID.items():
        with Study.open(old, name=name) as study:
            check_reads_as_released(study, name)
            # The default policy may get better, so only its tickets' ids are held to.
            fields = 1 if study.result().policy == "auto" else 3
            asked = [list(ticket[:fields]) for _ in range(3) for ticket in study.ask()]
            assert asked == [ticket[:fields] for ticket in said["next"]], name
    assert version(old) == schema.FORMAT


def test_the_call_that_made_a_study_resumes_it_and_its_open_tickets_can_be_told(old):
    with Study(ITEMS, budget=400, storage=old, name="stars", **SAID["stars"]["settings"]) as study:
        study.tell_many((ticket[0], 4) for ticket in SAID["stars"]["open"])
        study.add_items(["late"])
    with Study.open(old, name="stars") as study:
        assert (study.spent, study.pending, study.remaining, study.ask()[0].item) == (46, 0, 354, "late")


def test_names_are_listed_and_a_study_can_be_added(old):
    with pytest.raises(CutlineError, match="It has: 'band', 'binary', 'default'"):
        Study.open(old, name="absent")
    with Study(["a"], threshold=0.5, budget=3, policy="lsa", storage=old, name="later") as study:
        assert len(study.ask(5)) == 3


def test_migrated_tables_have_all_that_fresh_ones_have(old):
    Study.open(old).close()
    with backend_for(old).engine.connect() as connection:
        stored = inspect(connection)
        for name, table in schema.metadata.tables.items():
            columns = {(column["name"], column["nullable"]) for column in stored.get_columns(name)}
            assert {(column.name, column.nullable) for column in table.c} <= columns
            assert {index.name for index in table.indexes} <= {i["name"] for i in stored.get_indexes(name)}


def test_a_kill_at_any_stage_leaves_format_1_whole(old):
    def open_until(last):
        def count(connection, cursor, statement, *_):
            changes.extend([statement] * statement.lstrip().startswith(kinds))
            if len(changes) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        changes, kinds = [], ("ALTER", "CREATE", "DROP", "DELETE", "INSERT", "UPDATE", "COMMIT")
        event.listen(Engine, "before_cursor_execute", count)
        Study.open(old)

    tables = ("studies", "fits", "items", "tickets")
    before = [execute(old, f"SELECT * FROM cutline_{table}") for table in tables]
    for last in range(3, 100, 9):
        (process := FORK.Process(target=open_until, args=(last,))).start()
        process.join()
        if version(old) == schema.FORMAT:
            break
        assert process.exitcode == -signal.SIGKILL
        assert [execute(old, f"SELECT * FROM cutline_{table}") for table in tables] == before
    assert last >= 30
    with Study.open(old, name="lsa") as study:
        check_reads_as_released(study, "lsa")


def test_many_processes_open_it_at_once(old):
    assert len({ticket for (ticket,) in at_once(6, lambda: Study.open(old, name="lsa").ask())}) == 6
    with Study.open(old, name="lsa") as study:
        assert (study.spent, study.pending) == (43, 9)


def test_a_write_of_the_release_is_waited_for(old):
    with backend_for(old).engine.connect() as released:
        released.exec_driver_sql("BEGIN")
        assert released.exec_driver_sql(OLD_BEGINNING).all()
        released.exec_driver_sql("UPDATE cutline_studies SET budget = 444 WHERE study = 2")
        (commit := threading.Timer(0.3, released.exec_driver_sql, ["COMMIT"])).start()
        with Study.open(old, name="binary") as study:
            assert study.budget == 444
        commit.join()


def check_is_only_read(storage):
    with Study(ITEMS, budget=400, storage=storage, name="lsa", **SAID["lsa"]["settings"]) as study:
        check_reads_as_released(study, "lsa")
        with pytest.raises(StorageError, match="can only be read until its owner opens it"):
            study.tell(study.open_tickets()[0], 1)
        assert study.spent == 43
    with pytest.raises(CutlineError, match="It has: 'band'"):
        Study.open(storage, name="absent")


@pytest.mark.parametrize(("file", "folder"), [(0o444, 0o777), (0o444, 0o555), (0o666, 0o555)])
def test_a_read_only_file_is_read_and_left_as_it_is(file, folder, tmp_path):
    def read():
        if os.geteuid() == 0:
            os.setuid(65534)
        try:
            check_is_only_read(path)
        except BaseException as error:
            return repr(error)

    # Whatever that imports must be loaded while the source can still be read.
    Study.open(restore(tmp_path / "other.db"), name="lsa").result().as_dict()
    with tempfile.TemporaryDirectory() as scratch:
        path = restore(Path(scratch, "s.db"))
        before = path.read_bytes()
        path.chmod(file), path.parent.chmod(folder)
        assert at_once(1, read) == [None] and path.read_bytes() == before


def test_other_roles_read_before_the_migration_and_keep_their_rights_after_it(postgres):
    url = restore(postgres.new_database())
    execute(url, f"CREATE ROLE \"other%\" LOGIN PASSWORD '{PASSWORD}'")
    execute(url, 'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "other%"')
    execute(url, "CREATE VIEW budgets AS SELECT name, budget FROM cutline_studies")
    check_is_only_read(other := url.replace("tester", "other%25"))
    check_is_only_read(f"{url}?options=-c%20default_transaction_read_only%3Don")
    assert version(url) == 1
    Study.open(url).close()
    with Study.open(other, name="lsa") as study:
        assert [list(ticket) for ticket in study.ask()] == SAID["lsa"]["next"][:1]
