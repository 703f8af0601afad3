"""A sheet for each rater, and several files told at once."""

import json
import unicodedata
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from cli_files import rows_of, save

from cutline import Study
from cutline.study import Driver


def history():
    with Study.open("s.db") as study:
        return list(study.history())


def told(*keys):
    return sorted(tuple(row[key] for key in keys) for row in history() if row["state"] == "told")


def fill(name, value="yes"):
    save(name, [row | {"value": value} for row in rows_of(name)])


def test_nobody_gets_an_item_twice_and_loads_are_even(desk):
    seen = Counter()
    for number, size, loads in ((1, 7, [2, 2, 3]), (2, 3, [1, 1, 1]), (3, 50, [0, 1, 1])):
        said = desk(
            "ask", "-n", size, "--raters", "r1, r2", "--raters", "r3", "-o", f"{number}_{{rater}}.csv"
        )
        sheets = {rater: rows_of(f"{number}_{rater}.csv") for rater in ("r1", "r2", "r3")}
        assert sorted(map(len, sheets.values())) == loads
        seen.update((row["item"], rater) for rater, rows in sheets.items() for row in rows)
    assert (len(seen), max(seen.values())) == (12, 1)
    assert "has had the raters" in said
    assert {(row["item"], row["rater"]) for row in history()} == set(seen)


def test_several_files_are_told_whole_or_not_at_all(desk):
    desk("ask", "-n", 4, "--raters", "r1,r2", "-o", "{rater}.csv")
    fill("r1.csv")
    save(
        "r2.csv",
        [
            {"ticket": row["ticket"], "item": "d" if row["item"] == "a" else "a", "value": 1}
            for row in rows_of("r2.csv")
        ],
    )
    assert "r2.csv, line" in desk("tell", "r1.csv", "r2.csv", status=2)
    assert told("rater") == []
    save("r2.csv", [{"ticket": row["ticket"], "value": "no"} for row in rows_of("r2.csv")])
    desk("tell", "r1.csv", "r2.csv", "r1.csv")
    assert told("rater", "value") == [("r1", 1), ("r1", 1), ("r2", 0), ("r2", 0)]


def test_one_workbook_has_a_tab_for_each_rater_and_offers_the_answers(desk):
    desk("ask", "-n", 6, "--raters", "r1,r2", "-o", "b.xlsx")
    book = openpyxl.load_workbook("b.xlsx")
    assert book.sheetnames == ["r1", "r2"]
    for sheet, answer in zip(book, ("yes", "maybe"), strict=True):
        (rule,) = sheet.data_validations.dataValidation
        assert (rule.formula1, str(rule.sqref)) == ('"yes,no,skip"', "D2:D4")
        for line in range(2, 5):
            sheet.cell(line, 4, answer)
    book.save("b.xlsx")
    assert "b.xlsx, sheet 'r2', row 2" in desk("tell", "b.xlsx", status=2)
    assert "may hold answers" in desk("ask", "-n", 2, "--raters", "r1,r2", "-o", "b.xlsx", status=2)
    desk("tell", "b.xlsx", "--label", "maybe=0")
    assert told("rater", "value") == [("r1", 1)] * 3 + [("r2", 0)] * 3


@pytest.mark.parametrize(("scale", "expected"), [("1..5", '"1,2,3,4,5,skip"'), ("0..100", "0.0")])
def test_a_workbook_offers_the_values_of_a_range(empty_desk, scale, expected):
    empty_desk.init("--scale", scale, "--threshold", 3)
    empty_desk("ask", "-n", 2, "-o", "b.xlsx")
    assert openpyxl.load_workbook("b.xlsx").active.data_validations.dataValidation[0].formula1 == expected


def test_one_table_names_the_raters_and_can_be_written_again(desk):
    desk("ask", "-n", 4, "--raters", "r1,r2", "-o", "b.csv")
    desk("ask", "--open", "-o", "{rater}.csv")
    for rater in ("r1", "r2"):
        own = {row["ticket"] for row in rows_of("b.csv") if row["rater"] == rater}
        assert {row["ticket"] for row in rows_of(f"{rater}.csv")} == own != set()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "{rater}.csv"], "no rater is named"),
        (["--raters", "r1,r1"], "twice"),
        (["--raters", "r1,,r2"], "A rater is a name"),
        (["--raters", "r1,R1", "-o", "{rater}.csv"], "only in case"),
        (["--raters", "../r1", "-o", "{rater}.csv"], "file's name"),
        (["--raters", "r[1]", "-o", "b.xlsx"], "tab's name"),
        (["--raters", "r1,r2", "-o", "{rater}/b.csv"], "can't be written"),
        (["--hide", "txet"], "only 'item', 'text'"),
    ],
)
def test_a_bad_request_issues_nothing(desk, words, message):
    assert message in desk("ask", "-n", 4, *words, status=2)
    assert history() == []


def test_hidden_columns(desk):
    desk("ask", "-n", 2, "--hide", "Text", "--hide", "item", "-o", "b.csv")
    assert list(rows_of("b.csv")[0]) == ["ticket", "value"]


def test_rows_without_tickets_fill_their_own_rater_s(desk):
    desk("ask", "-n", 8, "--raters", "r1,r2", "-o", "b.csv")
    Path("r.csv").write_text("item,value,who\na,0,r2\nb,1,r3\n")
    assert "--rater-column" in desk("tell", "r.csv", status=2)
    desk("tell", "r.csv", "--rater-column", "who")
    assert (told("item", "rater"), desk.state()["pending"]) == ([("a", "r2"), ("b", "r3")], 7)


def test_a_corrected_export_keeps_each_answer_with_its_rater(desk):
    Path("r.csv").write_text("item,value,who\na,1,r1\na,0,r2\n")
    desk("tell", "r.csv")
    desk("tell", "r.csv", "--rater-column", "who", "--replace")
    Path("r.csv").write_text("item,value,who\na,0,r1\na,1,r2\na,1,r3\n")
    assert "1 new, 2 corrected" in desk("tell", "r.csv", "--rater-column", "who", "--replace")
    assert told("rater", "value") == [("r1", 0), ("r2", 1), ("r3", 1)]


def run(name, /, **columns):
    rows = [
        {"item": item, "value": 1, **{key: f"{cell}{item}" for key, cell in columns.items()}}
        for item in "abc"
    ]
    Path(name).write_text("\n".join(map(json.dumps, rows)))
    return name


def test_two_runs_with_the_same_scores_both_count(desk):
    desk("tell", run("one.jsonl", run="x"))
    assert "3 new" in desk("tell", run("one.jsonl", run="y"))
    assert "3 new" not in desk("tell", run("copy.jsonl", run="x"), "one.jsonl")
    assert desk.state()["spent"] == 6


def test_each_rater_s_file_counts_once(desk):
    for rater in ("r1", "r2", "r1"):
        save("r.csv", [{"item": item, "value": 1, "Rater": rater} for item in "ab"])
        desk("tell", "r.csv")
    assert told("item", "rater") == [("a", "r1"), ("a", "r2"), ("b", "r1"), ("b", "r2")]
    save("r.csv", [{"item": "a", "value": 0, "rater": "r2"}])
    assert "--append" in desk("tell", "r.csv", status=2)


def test_a_file_that_may_be_a_copy_is_not_guessed_at(desk):
    desk("tell", run("one.jsonl", status="sent"))
    assert "--append" in desk("tell", run("two.jsonl", status="paid"), status=2)
    desk("tell", "two.jsonl", "--replace")
    assert "Nothing changed" in desk("tell", "two.jsonl")
    assert desk.state()["spent"] == 3


def test_files_told_together_follow_the_same_rules(desk):
    for name, values in (("one.csv", "1100"), ("two.csv", "1010"), ("copy.csv", "1010")):
        save(name, [{"item": item, "value": value} for item, value in zip("abcd", values, strict=True)])
    assert "Leave one out" in desk("tell", "two.csv", "copy.csv", status=2)
    for _ in range(2):
        desk("tell", "one.csv", "two.csv", "--append")
    desk("tell", "one.csv", "two.csv", "--replace")
    assert desk.state()["spent"] == 8


@pytest.mark.parametrize("both", [False, True])
def test_an_accent_that_is_stored_apart(empty_desk, both):
    joined, apart = "Café", unicodedata.normalize("NFD", "Café")
    save("items.csv", [{"item": item} for item in [joined, apart][: 1 + both]])
    empty_desk.init()
    save("r.csv", [{"item": apart, "value": 1}])
    empty_desk("edit", "--add-items", "r.csv")
    empty_desk("tell", "r.csv")
    assert empty_desk.counts() == ({joined: 0, apart: 1} if both else {joined: 1})


def test_several_values_for_a_ticket(empty_desk):
    Study(list("abcd"), threshold=0.5, budget=9, samples=3, policy="uniform", storage="s.db").close()
    first, second = empty_desk.ask(2)
    save(
        "r.csv", [row | {"value": value} for row, value in ((first, 1), (second, 0), (first, 1), (first, 0))]
    )
    for _ in range(2):
        empty_desk("tell", "r.csv")
    assert told("value") == [([0],), ([1, 1, 0],)]
    save("more.csv", [first | {"value": 1}] * 4)
    assert "more than the 3 values" in empty_desk("tell", "more.csv", status=2)
    Path("log.csv").write_text("item,value,count\nd,1,7\n")
    for _ in range(2):
        empty_desk("tell", "log.csv")
    assert (empty_desk.state()["spent"], sum(empty_desk.counts().values())) == (5, 11)
    empty_desk("status", "--history", "h.csv")
    assert len(rows_of("h.csv")) == 11


def test_what_each_answer_cost(empty_desk):
    empty_desk.init("--costs", 2)
    rows = empty_desk.ask(2)
    save("r.csv", [row | {"value": 1, "paid": paid} for row, paid in zip(rows, ("0.5", ""), strict=True)])
    assert "Spent 2.50 of 100" in empty_desk("tell", "r.csv", "--cost-column", "paid")


def test_a_rater_is_retracted_by_name_and_stays_so(desk):
    desk("ask", "-n", 4, "--raters", "r1,r2", "-o", "b.csv")
    fill("b.csv")
    desk("tell", "b.csv")
    assert "no rater 'r9'" in desk("edit", "--retract-rater", "r9", status=2)
    assert "retracted: 2" in desk("edit", "--retract-rater", "r2")
    desk("tell", "b.csv", "--rater-column", "rater")
    desk("status", "--history", "h.csv")
    assert {(row["rater"], row["state"]) for row in rows_of("h.csv")} == {("r1", "told"), ("r2", "retracted")}


def test_a_sheet_shows_no_feature_even_of_items_that_came_later(empty_desk):
    rows = [
        {"item": item, "text": "x", "meta": {"size": k}, "Score": k / 9, "price": 2}
        for k, item in enumerate("abc")
    ]
    Path("first.jsonl").write_text("\n".join(map(json.dumps, rows[:2])))
    Path("more.jsonl").write_text(json.dumps(rows[2] | {"price": 5}))
    empty_desk.init(
        "--feature", "score", "--feature", "meta.size", "--cost-column", "price", items="first.jsonl"
    )
    empty_desk("edit", "--add-items", "more.jsonl", "--cost-column", "price")
    assert "91 left" in empty_desk("ask", "-n", 3, "-o", "b.csv").replace(".00", "")
    assert list(rows_of("b.csv")[0]) == ["ticket", "item", "text", "price", "value"]
    with Study.open("s.db") as study:
        assert Driver(study).items.columns["feature:meta.size"].tolist() == [0, 1, 2]


def test_repeats_by_one_rater_are_named(desk):
    Path("r.csv").write_text("item,value,who\n" + "a,1,r1\n" * 10 + "a,1,r2\n")
    assert "same rater on one item: 9 answers, from 'r1'" in desk("tell", "r.csv", "--rater-column", "who")
    assert [(row["rater"], row["answers"]) for row in desk.state()["raters"]] == [("r1", 10), ("r2", 1)]
    assert "agreement" in desk("status")


def test_a_known_rater_in_another_case_is_warned_of(desk):
    desk("ask", "-n", 2, "--raters", "r1", "-o", "1.csv")
    assert "new rater" not in desk("ask", "-n", 2, "--raters", "r1,r2", "-o", "2.csv")
    said = desk("ask", "-n", 2, "--raters", "R1", "-o", "3.csv")
    assert "'R1' is a new rater, and may get items that 'r1' has had" in said


def test_one_rater_s_repeats_in_a_column_called_rater_settle_nothing(desk):
    save("1.csv", [{"item": "a", "rater": "r1", "value": 1}] * 30)
    desk("tell", "1.csv")
    assert not desk.state()["items"][0]["settled"]


def test_a_column_called_cost_is_the_bill_but_the_items_own_is_not(empty_desk):
    save("items.csv", [{"item": item, "cost": 2, "rater": "a judge"} for item in "ab"])
    empty_desk.init("--cost-column", "cost")
    rows = empty_desk.ask(2)
    assert list(rows[0]) == ["ticket", "item", "cost_2", "rater_2", "value"]
    save("r.csv", [row | {"value": 1, "Cost": "$0.25"} for row in rows])
    assert "Spent 0.50 of 100" in empty_desk("tell", "r.csv")


def test_a_skipped_item_costs_nothing_and_goes_to_someone_else(desk):
    desk("ask", "-n", 4, "--raters", "r1", "-o", "b.csv")
    rows = rows_of("b.csv")
    save("b.csv", [row | {"value": value} for row, value in zip(rows, ["Skip", "?", 1, 0], strict=True)])
    assert "2 new, 2 skipped.\nSpent 2 of 100; 0 open" in desk("tell", "b.csv", "--label", "?=skip")
    assert "the 4 answers" in desk("tell", "b.csv", "--label", "?=skip")
    assert "r1 0, r2 4" in desk("ask", "-n", 8, "--raters", "r1,r2", "-o", "c.csv")


def test_a_suspect_or_retracted_rater_gets_no_sheet_unsaid(empty_desk):
    save("items.csv", [{"item": k} for k in range(60)])
    empty_desk.init()
    answers = [
        (k, rater, k // 2 % 2 if rater == "r4" else k % 2)
        for k in range(60)
        for rater in ("r1", "r2", "r3", "r4")
    ]
    save("old.csv", [{"item": k, "rater": rater, "value": value} for k, rater, value in answers])
    empty_desk("tell", "old.csv", "--free")
    said = empty_desk("ask", "-n", 2, "--raters", "r1,r4", "-o", "1.csv")
    assert "'r4' is suspect" in said and "'r1'" not in said
    empty_desk("edit", "--retract-rater", "r4")
    assert "'r4' has had 60 answers retracted" in empty_desk("ask", "-n", 2, "--raters", "r4", "-o", "2.csv")


def test_a_rater_s_name_stays_text_in_the_terminal(desk):
    name = "r\x1b[2J"
    said = desk("ask", "-n", 2, "--raters", name, "-o", "b.csv")
    fill("b.csv")
    said += desk("tell", "b.csv") + desk("status") + desk("show", rows_of("b.csv")[0]["item"])
    said += desk("edit", "--retract-rater", name)
    assert "\x1b" not in said and said.count(r"r\x1b[2J") == 4
