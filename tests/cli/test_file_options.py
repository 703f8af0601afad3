"""The options that say how to read a file."""

import json
from pathlib import Path

import polars as pl
import pytest
from cli_files import rows_of


def test_a_wide_sheet_gives_a_value_from_each_column(desk):
    Path("wide.csv").write_text("item,r1,r2,r3\na,1,0,1\nb,0,,0\n")
    desk("tell", "wide.csv", *(word for name in ("r1", "r2", "r3") for word in ("--value-column", name)))
    assert desk.counts() == {"a": 3, "b": 2, "c": 0, "d": 0}


@pytest.mark.parametrize(
    "words",
    [
        *(
            [f"--{name}", "x", f"--{name}", "y"]
            for name in ("note-column", "rater-column", "format", "encoding")
        ),
        ["--label", "x=1", "--label", "X=0"],
    ],
)
def test_no_option_drops_a_repeat(desk, words):
    assert "Keep one" in desk("tell", "items.csv", *words, status=2)


@pytest.mark.parametrize(
    ("conditions", "counts"),
    [
        (["status=approved"], [1, 0, 0]),
        (["status!=Rejected"], [1, 0, 1]),
        (["status=Approved", "status=Submitted"], [1, 0, 1]),
        (["status!=Rejected", "value=0"], [0, 0, 1]),
    ],
)
def test_where(desk, conditions, counts):
    Path("crowd.csv").write_text("item,value,status\na,1,Approved\nb,junk,Rejected\nc,0,Submitted\n")
    desk("tell", "crowd.csv", *(f"--where={condition}" for condition in conditions))
    assert list(desk.counts().values()) == [*counts, 0]


def test_a_slip_in_where_is_named(desk):
    Path("crowd.csv").write_text("item,value,status\na,1,Approved\n")
    assert "only 'Approved'" in desk("tell", "crowd.csv", "--where", "status=Aproved", status=2)
    assert "no column 'state'" in desk("tell", "crowd.csv", "--where", "state=Approved", status=2)
    assert "HEADING=VALUE" in desk("tell", "crowd.csv", "--where", "status", status=2)
    assert "No row of crowd.csv has 'Rejcted'" in desk("tell", "crowd.csv", "--where", "status!=Rejcted")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_dotted_names_and_a_column_of_tickets(desk, name):
    records = [{"in": {"id.x": row["ticket"]}, "out": [{"ok": True}]} for row in desk.ask(3)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    pl.DataFrame(records).write_parquet("a.parquet")
    named = ("--ticket-column", "in.id.x", "--value-column")
    assert "no column 'out.1.ok'" in desk("tell", name, *named, "out.1.ok", status=2)
    assert "0 open" in desk("tell", name, *named, "out.0.ok")


@pytest.mark.parametrize(
    ("encoding", "item"), [("windows-1251", "Привет"), ("GBK", "你好"), ("utf-16-le", "é")]
)
def test_an_encoding_that_is_named(empty_desk, encoding, item):
    Path("a.csv").write_bytes(f"item,value\n{item},1\n".encode(encoding))
    assert "Warning" not in empty_desk.init("--encoding", encoding, items="a.csv")
    empty_desk("tell", "a.csv", "--encoding", encoding)
    assert empty_desk.counts() == {item: 1}


def test_an_encoding_that_is_not(empty_desk):
    Path("a.csv").write_bytes("item\ncafé\n".encode("cp1252"))
    assert "--encoding takes a name" in empty_desk.init("--encoding", "roman9x", items="a.csv", status=2)
    assert "is not text in utf-8" in empty_desk.init("--encoding", "utf-8", items="a.csv", status=2)
    assert "read as Windows-1252" in empty_desk.init(items="a.csv")
    assert list(empty_desk.counts()) == ["café"]


def test_init_takes_a_log_and_shows_raters_no_answer(empty_desk):
    Path("log.csv").write_text("item,text,who,value\nb,x,r1,1\na,y,r1,0\nb,x,r2,1\n")
    said = empty_desk.init(items="log.csv")
    assert "Ids that repeat: 1" in said and "left out: 'who'" in said
    assert list(empty_desk.counts()) == ["b", "a"]
    empty_desk.ask(2)
    assert list(rows_of("batch.csv")[0]) == ["ticket", "item", "text", "value"]
