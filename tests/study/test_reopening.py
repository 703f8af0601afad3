"""Resuming a stored study, and refusing what isn't one."""

import contextlib
import random
import sqlite3

import pytest
from postgres_server import PASSWORD

from cutline import CutlineError, StorageError, Study

ITEMS = [f"item{k}" for k in range(12)]
SETTINGS = {"threshold": 0.5, "budget": 90}


def by_variance(n, mean, variance, threshold):
    return n - variance


def steps(study, count, batch=1, scale="binary"):
    chosen = []
    for _ in range(count):
        for ticket in study.ask(batch):
            draw = (
                random.Random(f"{ticket.item} {ticket.repeat}").random() + ITEMS.index(ticket.item) / 12 - 0.5
            )
            study.tell(ticket, draw if scale == "real" else draw > 0.5)
            chosen.append(ticket.item)
    return chosen


def execute(storage, sql):
    if "://" not in storage:
        with contextlib.closing(sqlite3.connect(storage, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()
    import psycopg

    with psycopg.connect(storage) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


@pytest.mark.parametrize(
    ("policy", "scale", "batch"),
    [("lsa", "binary", 1), ("auto", "binary", 1), ("auto", "real", 3), (by_variance, "real", 1)],
)
def test_reopening_changes_no_choice(stored, policy, scale, batch):
    settings = SETTINGS | {"policy": policy, "scale": scale, "seed": 5}
    whole = steps(Study(ITEMS, **settings), 60 // batch, batch, scale)
    with Study(ITEMS, storage=stored, **settings) as study:
        parts = steps(study, 30 // batch, batch, scale)
        study.result()
    with Study.open(stored, policy=policy) as study:
        assert parts + steps(study, 30 // batch, batch, scale) == whole


def test_two_handles_take_turns_like_one(stored):
    whole = steps(Study(ITEMS, **SETTINGS), 40)
    with Study(ITEMS, storage=stored, **SETTINGS) as one, Study.open(stored) as other:
        assert [item for study in [one, other] * 20 for item in steps(study, 1)] == whole
        one.add_items(["new"]), one.add_budget(5)
        assert (other.ask()[0].item, other.budget) == ("new", 95)


@pytest.mark.parametrize(
    ("items", "changes", "named"),
    [
        (ITEMS, {"threshold": 0.6}, r"threshold 0\.5, not 0\.6"),
        (ITEMS, {"policy": "lsa", "seed": 1}, "policy 'auto', not 'lsa'; seed 0, not 1"),
        (ITEMS, {"scale": (0, 1)}, "scale 'binary', not"),
        (ITEMS, {"budget": 89}, "a budget of 90, not 89"),
        ([*ITEMS, "extra"], {"budget": 500}, "no item 'extra'"),
        (ITEMS[1:], {}, "left out: 'item0'"),
    ],
)
def test_another_question_is_refused_by_name(stored, items, changes, named):
    Study(ITEMS, storage=stored, **SETTINGS).close()
    with pytest.raises(CutlineError, match=named):
        Study(items, storage=stored, **SETTINGS | changes)
    with Study.open(stored) as study:
        assert (study.items, study.budget) == (ITEMS, 90)


def test_the_first_call_resumes_a_study_that_has_grown(stored):
    with Study(ITEMS, storage=stored, **SETTINGS) as study:
        study.add_items(["new"]), study.add_budget(10)
    for items, budget in [(ITEMS[::-1], 90), (["new", *ITEMS], 100)]:
        with Study(items, storage=stored, threshold=0.5, budget=budget) as study:
            assert (study.items, study.budget) == ([*ITEMS, "new"], 100)


def test_a_larger_budget_raises_it(stored):
    Study(ITEMS, storage=stored, **SETTINGS).close()
    with Study(ITEMS, storage=stored, threshold=0.5, budget=200) as study:
        assert study.remaining == 200
    with pytest.raises(CutlineError, match="a budget of 200, not 90"):
        Study(ITEMS, storage=stored, **SETTINGS)


def test_a_function_must_be_given_again_to_ask_but_not_to_look(stored, cli):
    Study(ITEMS, storage=stored, policy=by_variance, **SETTINGS).close()
    with pytest.raises(CutlineError, match=r"by_variance.*policy="):
        Study.open(stored)
    with pytest.raises(CutlineError, match="not 'lsa'"):
        Study.open(stored, policy="lsa")
    assert (cli("status", stored).status, cli("ask", stored, "-n", 1).status) == (0, 2)


def test_one_storage_holds_many_studies(stored):
    with Study(["a"], storage=stored, name="one", **SETTINGS) as one:
        with Study(["b"], storage=stored, name="two", **SETTINGS) as two:
            two.tell(two.ask()[0], 1)
        assert (one.spent, list(one.history())) == (0, [])
    with pytest.raises(CutlineError, match=r"no study named 'default'\. It has: 'one', 'two'"):
        Study.open(stored)


@pytest.mark.parametrize("reach", [Study.open, lambda storage: Study(ITEMS, storage=storage, **SETTINGS)])
def test_a_newer_format_and_a_foreign_database_are_refused_untouched(stored, tmp_path, reach):
    def refused(cause):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(CutlineError, match=cause):
            reach(stored)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    execute(stored, "CREATE TABLE customers (name TEXT)")
    refused("another program's database")
    execute(stored, "DROP TABLE customers")
    Study(ITEMS, storage=stored, **SETTINGS).close()
    execute(stored, "UPDATE cutline_format SET version = 99")
    refused(r"has format 99.*Upgrade cutline")


def test_paths_that_hold_no_study(tmp_path):
    (tmp_path / "items.csv").write_text("item\na\nb\n" * 100)
    with pytest.raises(CutlineError, match="no study at"):
        Study.open(tmp_path / "typo.db")
    for path, cause in [
        (tmp_path / "items.csv", "not a cutline study"),
        (tmp_path, "not a cutline study"),
        (tmp_path / "no" / "s.db", "folder"),
        ("", "names no file"),
        (":memory:", "names no file"),
        (3, "path or a URL"),
    ]:
        with pytest.raises(CutlineError, match=cause):
            Study(ITEMS, storage=path, **SETTINGS)
    assert [path.name for path in tmp_path.iterdir()] == ["items.csv"]


def test_an_awkward_path_and_its_url_outlast_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Study(ITEMS, storage="a b%20#é?.db", **SETTINGS) as study:
        study.close()
        monkeypatch.chdir("/")
        assert len(study.ask(3)) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["a b%20#é?.db"]
    (tmp_path / "a b%20#é?.db").rename(tmp_path / "s.db")
    with Study.open(f"sqlite:///{tmp_path}/s.db") as study:
        assert study.pending == 3


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://tester:{password}@127.0.0.1:{port}/absent",
        "postgres://tester:wrong{password}@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:{port}/absent?user=tester&password={password}",
        "postgresql://tester:p@{password}@127.0.0.1:{port}/postgres",
        "postgresql://tester:{password}/postgres",
        "postgresql:/tester:{password}@127.0.0.1:{port}/postgres",
        "tester:{password}@127.0.0.1/postgres",
        "host=127.0.0.1 password={password}",
        "mysql://tester:{password}@127.0.0.1:{port}/postgres",
    ],
)
def test_a_password_is_never_printed(postgres, cli, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = address.format(password=PASSWORD, port=postgres.port)
    with pytest.raises(CutlineError) as caught:
        Study(ITEMS, storage=address, **SETTINGS)
    outcome = cli("status", address)
    assert outcome.status in (2, 4) and "Error" in outcome.err and not list(tmp_path.iterdir())
    assert PASSWORD not in str(caught.value) + outcome.err and caught.value.__cause__ is None


def test_a_password_is_never_stored(postgres):
    url = postgres.new_database()
    with Study(ITEMS, storage=url, **SETTINGS) as study:
        assert PASSWORD not in repr(study) + repr(execute(url, "SELECT * FROM cutline_studies"))


def test_a_deleted_file_acknowledges_nothing(tmp_path):
    with Study(ITEMS, storage=tmp_path / "s.db", **SETTINGS) as study:
        (ticket,) = study.ask()
        (tmp_path / "s.db").unlink()
        with pytest.raises(StorageError, match="moved or deleted"):
            study.tell(ticket, 1)
