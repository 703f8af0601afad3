from pathlib import Path

import pandas as pd
import pytest
from cli_files import rows_of, save

from cutline import Study


def test_empty_values_leave_their_tickets_open(desk):
    rows = desk.ask(5)
    save(
        "batch.csv",
        [row | {"value": value} for row, value in zip(rows, ["y", "", "N", " ", "NA"], strict=True)],
    )
    said = desk("tell", "batch.csv")
    assert "2 new" in said
    assert "Rows with no value, left out: 3." in said
    assert desk.state()["pending"] == 3
    save("batch.csv", [row | {"value": value} for row, value in zip(rows, "yynyn", strict=True)])
    assert "3 new, 2 already known" in desk("tell", "batch.csv")


@pytest.mark.parametrize("kept", [["ticket", "value"], ["item", "value"], ["ticket", "item", "value"]])
def test_telling_twice_changes_nothing_and_says_so(desk, kept):
    frame = pd.DataFrame(desk.ask(8)).assign(value="pass")[kept]
    frame.to_csv("r.csv", index=False)
    frame[::-1].to_excel("final.xlsx")
    desk("tell", "r.csv")
    before = desk.state()
    assert (before["spent"], before["pending"]) == (8, 0)
    for name in ("r.csv", "final.xlsx"):
        assert "Nothing changed" in desk("tell", name)
    assert desk.state() == before


@pytest.mark.parametrize(("flag", "spent", "mean"), [("--replace", 2, 0), ("--append", 4, 0.5)])
def test_a_corrected_file_without_tickets(desk, flag, spent, mean):
    Path("r.csv").write_text("item,value\na,1\nb,1\n")
    desk("tell", "r.csv")
    Path("r.csv").write_text("item,value\na,0\nb,1\n")
    said = desk("tell", "r.csv", status=2)
    assert "--replace" in said
    assert "--append" in said
    desk("tell", "r.csv", flag)
    assert (desk.state()["spent"], desk.state()["items"][0]["mean"]) == (spent, mean)


@pytest.mark.parametrize("row", ["b,maybe", "b,1,1", "z,1", ",1"])
def test_a_bad_row_is_named_and_nothing_is_stored(desk, row):
    Path("r.csv").write_text(f"item,value\na,1\n{row}\n")
    assert "r.csv, line 3" in desk("tell", "r.csv", status=2)
    assert desk.state()["spent"] == 0


def test_a_crowd_export_with_its_own_columns_and_labels(desk):
    Path("r.csv").write_text("task,worker,label\na,w1,cat\na,w2,Dog\nb,w1,broken\nc,w1,later\n")
    desk(
        *("tell", "r.csv", "--item-column", "task", "--value-column", "label", "--note-column", "worker"),
        *("--label", "cat=1", "--label", "dog=0", "--label", "broken=failed", "--label", "later=empty"),
    )
    desk("status", "--history", "h.csv")
    assert [(row["item"], row["state"], row["value"], row["note"]) for row in rows_of("h.csv")] == [
        ("a", "told", "1.0", "w1"),
        ("a", "told", "0.0", "w2"),
        ("b", "failed", "", "w1"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--label", "maybe"), "WORD=NUMBER"),
        (("--label", "maybe=0.5"), "scale binary"),
        (("--yes-column", "value"), "go together"),
        (("--note-column", "rater"), "no column 'rater'"),
        (("--replace", "--append"), "not both"),
    ],
)
def test_bad_options(desk, arguments, message):
    Path("r.csv").write_text("item,value\na,1\n")
    assert message in desk("tell", "r.csv", *arguments, status=2)


def test_earlier_counts_are_imported_at_no_cost(desk):
    Path("old.csv").write_text("item,passes,failures\na,300,2\nb,0,1\n")
    for _ in range(2):
        desk("tell", "old.csv", "--free", "--yes-column", "passes", "--no-column", "failures")
    assert (desk.counts(), desk.state()["spent"]) == ({"a": 302, "b": 1, "c": 0, "d": 0}, 0)


def test_a_count_past_the_limit_is_refused_at_once(desk):
    Path("r.csv").write_text("item,value,count\na,1,1e11\n")
    assert "limit of 10,000,000 answers" in desk("tell", "r.csv", status=2)


def test_answers_past_the_budget_are_kept_with_a_warning(desk):
    Path("r.csv").write_text("item,value,count\na,1,103\n")
    assert "overspent by 3" in desk("tell", "r.csv")


def test_one_study_s_history_starts_another_without_what_was_retracted(desk):
    rows = desk.ask(4)
    save("r.csv", [row | {"value": 1} for row in rows[:3]])
    desk("tell", "r.csv")
    desk("edit", "--retract", rows[0]["ticket"])
    desk("status", "--history", "h.parquet")
    desk.init("--name", "next")
    assert "2 new" in desk("tell", "h.parquet", "--free", "--name", "next")


def test_a_study_made_in_python_with_integer_ids(empty_desk):
    Study([7, -8], threshold=0.5, budget=9, policy="uniform", storage="s.db").close()
    save("r.csv", [{"item": row["item"], "value": 1} for row in empty_desk.ask(2)])
    empty_desk("tell", "r.csv")
    Path("more.txt").write_text("7\n9\n")
    empty_desk("edit", "--add-items", "more.txt", "--pause", 7)
    assert empty_desk.counts() == {7: 1, -8: 1, 9: 0}


def test_empty_rows_speak_of_tickets_only_if_some_are_open(desk):
    save("log.csv", [{"item": "a", "value": 1}, {"item": "b", "value": ""}])
    assert "left out: 1.\n" in desk("tell", "log.csv", "--free")
    first, second = desk.ask(2)
    save("batch.csv", [first | {"value": 1}, second])
    assert "left out: 1. Unanswered tickets stay open." in desk("tell", "batch.csv")
