"""Looking up some tickets must not read them all."""

import contextlib
import sqlite3

import pytest
from sqlalchemy.dialects import sqlite

import cutline
from cutline.storage.sql.statements import Statements


@pytest.mark.parametrize(
    "name",
    ["tickets_of_item", "tickets_of_rater", "rated_tickets", "due_tickets"],
)
def test_sqlite_finds_tickets_by_an_index(tmp_path, name):
    cutline.Study(["a"], threshold=0.5, budget=5, policy="uniform", storage=tmp_path / "s.db").close()
    statement = getattr(Statements(sqlite.dialect()), name)
    with contextlib.closing(sqlite3.connect(tmp_path / "s.db")) as database:
        rows = database.execute(f"EXPLAIN QUERY PLAN {statement}", [1] * statement.count("?"))
        plan = "\n".join(row[3] for row in rows)
    assert "INDEX cutline_tickets_" in plan and "PRIMARY KEY (study=?)" not in plan and "SCAN" not in plan
