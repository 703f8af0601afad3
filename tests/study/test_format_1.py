"""Studies that the first release stored open whole, and go on."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cutline import Study


@pytest.fixture
def old(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    return tmp_path / "old.db"


def evidence(study):
    return [(verdict.item, verdict.n, verdict.mean, verdict.failed) for verdict in study.result()]


def test_every_kind_of_change_is_kept(old):
    odd = 'né, "x"'
    settings = {"tolerance": 0.1, "confidence": 0.9, "strict": True, "max_per_item": 20, "seed": 3}
    with Study(
        ["a", "007", 7, odd], threshold=(2, 4), scale=(1, 5), budget=30, storage=old, name="stars", **settings
    ) as study:
        assert (study.budget, study.spent, study.pending) == (35, 9, 1)
        assert evidence(study) == [
            ("a", 3, pytest.approx(14.5 / 3), 0),
            ("007", 2, 1, 0),
            (7, 0, None, 0),
            (odd, 1, 4, 1),
            ("late", 0, None, 0),
        ]
        assert [(row["item"], row["state"], row["value"], row["note"]) for row in study.history()] == [
            (odd, "retracted", 4, "first"),
            ("007", "told", 1, "first"),
            ("a", "told", 5, "first"),
            (7, "forgotten", 3, "first"),
            (odd, "told", 4, "first"),
            ("007", "told", 1, "first"),
            ("a", "told", 5, "first"),
            (7, "forgotten", 3, "first"),
            (odd, "failed", None, "timed out"),
            ("007", "released", None, None),
            ("a", "open", None, None),
            (7, "released", None, None),
            ("a", "told", 4.5, "pilot"),
        ]
        study.tell("te33ebb3e-11", 5)
        tickets = study.ask(100)
        assert len(tickets) == 25 and "007" not in {ticket.item for ticket in tickets}


def test_large_values_keep_their_precision(old):
    with Study.open(old, name="real") as study:
        assert evidence(study) == [("x", 2, 1e9 + 1.625, 0), ("y", 2, 1e9 - 1.875, 0)]
        assert study.result()["x"].variance == 0.03125
        assert study.result().policy == "lsa:sigma=2"


def test_a_study_run_by_files_remembers_its_columns_and_its_files(old, cli, tmp_path):
    (tmp_path / "again.csv").write_text("item,value\nr1,yes\nr2,no\nr1,yes\n")
    assert cli("tell", old, tmp_path / "again.csv").status == 0
    with Study.open(old) as study:
        assert evidence(study) == [("r1", 2, 1, 0), ("r2", 1, 0, 0)]
    assert "r2,Broke," in cli("ask", old, "-n", 3).out
