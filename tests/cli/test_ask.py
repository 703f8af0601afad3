import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from cli_files import rows_of, save
from hypothesis import given
from hypothesis import strategies as st

from cutline import Study
from cutline.labelling.sheets import spread_out


def test_a_batch_shows_the_items_own_columns_and_no_estimate(desk):
    save("r.csv", [row | {"value": 1} for row in desk.ask(4, "first.csv")])
    desk("tell", "r.csv")
    rows = desk.ask(12)
    assert [list(row) for row in rows] == [["ticket", "item", "text", "value"]] * 12
    assert all((row["text"], row["value"]) == (f"About {row['item']}", "") for row in rows)
    assert all(one["item"] != other["item"] for one, other in pairwise(rows))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=7))
def test_an_item_is_repeated_in_adjacent_rows_only_where_it_must_be(counts):
    positions = np.repeat(np.arange(len(counts)), counts)
    order = spread_out(positions)
    assert sorted(order) == list(range(len(positions)))
    repeats = sum(one == other for one, other in pairwise(positions[order]))
    assert repeats == max(2 * max(counts) - sum(counts) - 1, 0)


def test_an_item_s_tickets_are_spread_through_the_batch():
    positions = np.maximum(np.arange(100), 9)
    fifths = Counter(np.flatnonzero(positions[spread_out(positions)] == 9) // 20)
    assert len(fifths) == 5


def test_the_items_own_value_column_is_not_taken_for_answers(empty_desk):
    save("items.csv", [{"item": "a", "Value": 1, "count": 5, "ticket": "x"}])
    empty_desk.init()
    assert list(empty_desk.ask(1)[0]) == ["ticket", "item", "Value_2", "count_2", "ticket_2", "value"]


def test_without_a_file_the_batch_alone_is_printed(desk, cli):
    outcome = cli("ask", "s.db", "-n", 3)
    assert (outcome.out.splitlines()[0], len(outcome.out.splitlines())) == ("ticket,item,text,value", 4)
    assert "3 tickets" in outcome.err


def test_a_file_is_overwritten_only_once_the_study_has_all_that_is_in_it(desk):
    def refused(name="batch.csv"):
        before = Path(name).read_bytes()
        assert "may hold answers" in desk("ask", "-n", 2, "-o", name, status=2)
        assert Path(name).read_bytes() == before

    rows = desk.ask(2)
    refused()
    refused("items.csv")
    save("batch.csv", [row | {"value": "yes"} for row in rows])
    refused()
    desk("ask", "--open", "-o", "batch.csv", status=2)
    desk("tell", "batch.csv")
    save("batch.csv", [row | {"value": "no"} for row in rows])
    refused()
    save("batch.csv", [row | {"value": "yes", "comment": "blurred"} for row in rows])
    refused()
    save("batch.csv", [row | {"value": "yes"} for row in rows])
    assert "replacing" in desk("ask", "-n", 3, "-o", "batch.csv")
    assert desk.state()["pending"] == 3


@pytest.mark.parametrize("name", ["absent/batch.csv", "batch.pdf", "too_long.xlsx"])
def test_a_batch_that_cannot_be_written_strands_no_tickets(empty_desk, name):
    save("items.csv", [{"item": "a", "text": "x" * 40_000}])
    empty_desk.init()
    empty_desk("ask", "-n", 5, "-o", name, status=2)
    assert (empty_desk.state()["pending"], Path(name).exists()) == (0, False)


def test_a_mislaid_batch_is_written_again_a_week_later(desk, monkeypatch):
    rows = desk.ask(6)
    later = time.time() + 7 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    desk.ask(1, "next.csv")
    desk("edit", "--release", rows_of("next.csv")[0]["ticket"])
    desk("ask", "--open", "-o", "again.csv")
    assert rows_of("again.csv") == rows


def test_the_end_of_the_budget(desk):
    assert len(desk.ask(500)) == 100
    assert "--add-budget" in desk("ask", "-n", 1, "-o", "none.csv")
    assert rows_of("none.csv") == []


@pytest.mark.parametrize("arguments", [(), ("-n", 1, "--open"), ("-n", 0), ("-n", "many")])
def test_how_many_must_be_clear(desk, arguments):
    assert "-n" in desk("ask", *arguments, status=2)


def test_a_workbook_goes_out_and_comes_back(empty_desk):
    ids = ["007", "NA", "1e3", "1.10", "1.1", "=1+1"]
    Path("ids.txt").write_text("\n".join(ids))
    empty_desk.init(items="ids.txt")
    empty_desk("ask", "-n", 6, "-o", "batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    for _, item, value in book.active.iter_rows(min_row=2):
        assert item.data_type == "s"
        assert item.value in ids
        value.value = True
    book.active.delete_cols(1)
    book.save("batch.xlsx")
    empty_desk("tell", "batch.xlsx")
    assert (empty_desk.counts(), empty_desk.state()["pending"]) == (dict.fromkeys(ids, 1), 0)


def test_a_batch_too_long_for_excel_is_refused_before_any_ticket_is_issued(cli, tmp_path):
    study = Study(["a", "b"], threshold=0.5, budget=2_000_000, storage=tmp_path / "s.db")
    outcome = cli("ask", tmp_path / "s.db", "-n", 2_000_000, "-o", tmp_path / "b.xlsx")
    assert "1,048,576 rows" in outcome.err
    assert list(study.history()) == []


def test_a_batch_says_how_to_give_several_samples(empty_desk):
    empty_desk.init("--samples", 4)
    assert "up to 4 values: repeat its row" in empty_desk("ask", "-n", 2, "-o", "batch.csv")
