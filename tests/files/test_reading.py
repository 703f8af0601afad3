"""A file as people really save it gives the clean file's result, or an error that names the cause."""

import datetime
import gzip
import json
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest

from cutline import CutlineError, CutlineWarning
from cutline.files import Columns, read_items, read_log, read_table
from cutline.scales import parse_scale

CLEAN = "item,value\ncafé,4.5\nnaïve,2\ncafé,1.25\n"
ROWS = [("café", 4.5, 1), ("naïve", 2, 1), ("café", 1.25, 1)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows(path, scale="1..5", **columns):
    log = read_log(path, parse_scale(scale), Columns(**columns))
    return list(zip([log.items[k] for k in log.positions], log.values, log.counts, strict=True))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
    book.save(path)
    return path


SPELLINGS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "quoted decimal commas": 'item,value\ncafé,"4,5"\nnaïve,2\ncafé,"1,25"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "title": "Ratings, week 12; by item, final\nExported: Monday\n\n" + CLEAN,
    "title that names a column": "Item,all of them\n" + CLEAN,
    "title that starts with a quote": '"Best" ratings\n' + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of separators": ",\n" + CLEAN + ",\n,,,\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "an unnamed first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "padded heading": CLEAN.replace("item,value", " Item ,VALUE"),
    "padded cells": CLEAN.replace(",", " , "),
    "no final newline": CLEAN.strip(),
    "two files joined": CLEAN.replace("naïve", "\ufeffitem,value\nnaïve"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_as_the_clean_file(saved, spelling):
    assert rows(saved(SPELLINGS[spelling])) == ROWS


@pytest.mark.parametrize("name", ["items.txt", "items.csv", "items"])
def test_ids_stay_as_typed(saved, name):
    ids = ["007", "NA", "1e3", "1.10", "1.1"]
    assert read_items(saved("\n".join(["item", *ids]), name)).ids == ids


@pytest.mark.parametrize("item", ["€5", "✓", "−2", "a → b", "日本語", "it’s", "🙂"])
def test_a_lone_symbol_in_utf_8_is_not_garbled(saved, item):
    assert read_items(saved(f"item\nplain\n{item}\n")).ids == ["plain", item]


def test_a_list_of_ids_keeps_commas_quotes_and_the_word_item(saved):
    ids = ['"Hi", she said', "a; rm -rf b", "item", "'=1", "x\ty"]
    assert read_items(saved("\n\n".join(ids) + "\r\n", "items.txt")).ids == ids


def test_a_text_file_may_be_a_table(saved):
    items = read_items(saved("Item\ttext\ttext\na\tone\ttwo\n".encode("utf-16"), "items.txt"))
    assert (items.ids, items.details(0)) == (["a"], {"text": "one", "text_2": "two"})


def test_labels(saved):
    words = ["yes", "NO", "TRUE", "false", "Pass", "fail", "Y", "N", "1.0", "0,0", " Maybe"]
    path = saved("item;value\n" + "".join(f"a;{word}\n" for word in words))
    assert [value for _, value, _ in rows(path, "binary", labels={"maybe": 0.0})] == [1, 0] * 5 + [0]


def test_a_label_outranks_a_number(saved):
    assert rows(saved("item,value\na,2\na,1\n"), "binary", labels={"2": 0.0}) == [("a", 0, 1), ("a", 1, 1)]


@pytest.mark.parametrize(
    ("cells", "scale", "numbers"),
    [
        (["80%", "7 %", "0,5"], "0..1", [0.8, 0.07, 0.5]),
        (["1.234,5", "1 234,5", "−2", "1E-3", ",5"], "real", [1234.5, 1234.5, -2, 0.001, 0.5]),
        (["(2,5)", "3-", "４．５"], "real", [-2.5, -3, 4.5]),
        (["1,234"], "real", [1.234]),
        (["1.234"], "1..5", [1.234]),
        (["1.234", "0.5"], "real", [1.234, 0.5]),
        (["1.234", "0,5"], "real", [1234, 0.5]),
    ],
)
def test_numbers_in_a_file_with_semicolons(saved, cells, scale, numbers):
    path = saved("item;value\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert [value for _, value, _ in rows(path, scale)] == numbers


def test_counts_with_thousands_separators(saved):
    assert rows(saved("item;value;count\na;1;10.000\na;2;9.985\n")) == [("a", 1, 10_000), ("a", 2, 9985)]


@pytest.mark.parametrize(
    ("content", "scale", "message"),
    [
        ("item,value\na,1\n\nb,maybe\n", "binary", r"log.csv, line 4: 'b' has the value 'maybe'.*--label"),
        ('item,value\n"a\nb",1\nc,0.7\n', "binary", r"line 4: 'c' has the value '0.7', but scale binary"),
        ("item,value\na,yes\n", "1..5", "line 2.*'yes'"),
        ("item,value\na,inf\n", "real", "line 2.*finite"),
        ("item,value\na,1e999\n", "real", "line 2.*finite"),
        ("item,value\na,80%\n", "0..100", "line 2.*plain numbers"),
        ('item,value\na,"1,234"\n', "real", "line 2: '1,234' could be 1.234 or 1234"),
        ("item;value\na;1.234\n", "real", "line 2: '1.234' could be 1.234 or 1234"),
        ("item,value\na,1\nb,4,5\n", "1..5", "log.csv, line 3 has more cells than the header's 2"),
        ('item,value\na,1\n"b,1\nc,1\n', "binary", "line 3 has a quote"),
        ("item,value\n,1\n", "binary", "line 2 has no item"),
        ("item,value,count\na,1,2.5\n", "binary", "line 2: column 'count' has '2.5'"),
        ("item,value,count\na,1,-1\n", "binary", "a count is a whole number"),
        ("item,value,Value\na,1,0\n", "binary", "2 columns named 'value'"),
        ("Title\ntask;label\na;1\n", "binary", "no column 'item', only 'task', 'label'.*--item-column"),
        ("item,label\na,1\n", "binary", "no column 'value'.*--value-column"),
        ("item,value\n", "binary", "has no values"),
        ("", "binary", "is empty"),
        (" \n,,\n", "binary", "is empty"),
        (gzip.compress(b"item,value", mtime=0), "binary", "compressed"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "binary", "old .xls"),
        (b"PK\x03\x04 cut short", "binary", "can't be read as a workbook"),
        (b"PAR1 cut short PAR1", "binary", "can't be read as Parquet"),
        (b"\x81\x8d\x00\xd8\x90", "binary", "is not text"),
    ],
)
def test_an_error_names_the_cause(saved, content, scale, message):
    with pytest.raises(CutlineError, match=message):
        rows(saved(content), scale)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(CutlineError, match="can't be read"):
            read_table(path)


def test_a_repeated_id_names_both_lines(saved):
    with pytest.raises(CutlineError, match="line 3 repeats the id 'a' of line 1"):
        read_items(saved("a\nb\na\n", "items.txt"))


def test_a_headerless_csv_is_not_guessed_at(saved):
    with pytest.raises(CutlineError, match="--item-column, or add a header row"):
        read_items(saved("id\na\nb\n"))


def test_items_with_no_value_are_left_out_with_a_warning(saved):
    with pytest.warns(CutlineWarning, match="2 rows, 2 items"):
        assert rows(saved("item,value,count\na,,\nb,1,0\nc,2,3\nc,NA,1\n")) == [("c", 2, 3)]


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ("task,worker,label\nx,w1,1\n", {"item": ("task",), "value": "label"}, [("x", 1, 1)]),
        ("INPUT:x\tOUTPUT:y\nx\tno\n", {"item": ("INPUT:x",), "value": "OUTPUT:y"}, [("x", 0, 1)]),
        ("item,ok,bad\nx,7,2\ny,3,\n", {"yes": "ok", "no": "bad"}, [("x", 1, 7), ("x", 0, 2), ("y", 1, 3)]),
        ("suite,test,value,n\ns,t,1,4\n", {"item": ("suite", "test"), "count": "n"}, [("s/t", 1, 4)]),
    ],
)
def test_column_options(saved, content, columns, expected):
    assert rows(saved(content), "binary", **columns) == expected


def test_two_ids_never_join_into_one(saved):
    with pytest.raises(CutlineError, match=r"line 3.*join to the same id"):
        rows(saved("a,b,value\nx/y,z,1\nx,y/z,1\n"), item=("a", "b"))


def test_the_test_suite_log_is_read_as_published(real_logs):
    path = real_logs / "test_suite.csv"
    columns = Columns(item=("Project", "Test"), yes="NumFailingRuns", no="NumPassingRuns")
    log, frame = read_log(path, parse_scale("binary"), columns), pd.read_csv(path)
    assert log.items == list(frame.Project + "/" + frame.Test)
    assert log.counts[log.values == 1].sum() == frame.NumFailingRuns.sum()
    assert log.counts[log.values == 0].sum() == frame.NumPassingRuns.sum()


def test_files_written_by_pandas_and_polars(tmp_path):
    data = {"item": [item for item, _, _ in ROWS], "value": [float(value) for _, value, _ in ROWS]}
    pandas, polars = pd.DataFrame(data), pl.DataFrame(data)
    writers = {
        "pandas.csv": pandas.to_csv,
        "pandas.xlsx": lambda path: pandas.to_excel(path, startrow=2, startcol=1),
        "pandas.parquet": pandas.astype({"item": "category"}).to_parquet,
        "pandas.json": lambda path: pandas.to_json(path, orient="records"),
        "polars.jsonl": polars.write_ndjson,
        "polars.parquet": polars.write_parquet,
        "polars.xlsx": polars.write_excel,
    }
    for name, write in writers.items():
        write(tmp_path / name)
        assert rows(tmp_path / name) == ROWS, name


def test_a_workbook_with_instructions_and_typed_cells(tmp_path):
    table = [["Round 1"], [], ["item", "value"], [7, True], [1.5, 0], [datetime.date(2024, 3, 1), "y"]]
    path = workbook(tmp_path / "a.xlsx", help=[["value", "yes or no"]], blank=[], hidden=table, data=table)
    assert rows(path, "binary") == [("7", 1, 1), ("1.5", 0, 1), ("2024-03-01", 1, 1)]


def test_a_workbook_s_errors_give_the_row_that_excel_shows(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[[], [], [None, "item", "value"], [None, "a", "maybe"]])
    with pytest.raises(CutlineError, match=r"a\.xlsx, row 4"):
        rows(path)


def test_a_sheet_for_each_rater_is_not_silently_dropped(tmp_path):
    table = [["item", "value"], ["a", 1]]
    with pytest.raises(CutlineError, match="several sheets: 'r1', 'r2'"):
        rows(workbook(tmp_path / "a.xlsx", r1=table, r2=table))


def test_json_lines_with_keys_that_come_late(saved):
    lines = [{"item": 1}, {"tags": ["é"], "item": "b"}]
    items = read_items(saved("\n\n".join(map(json.dumps, lines)), "items.jsonl"))
    assert (items.ids, items.columns) == (["1", "b"], {"tags": ["", '["é"]']})


@pytest.mark.parametrize("bad", ['{"item": ', "3", '{"item": "\\ud800"}', '{"item":' + "[" * 10**5])
def test_bad_json_names_the_line(saved, bad):
    with pytest.raises(CutlineError, match=r"items\.jsonl, line 2 is not"):
        read_items(saved(f'{{"item": "a"}}\n{bad}\n', "items.jsonl"))


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", data=[["item"], ["a"]])
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(CutlineError, match=r"cutline\[xlsx\]"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "body"),
    [("a.csv", "item,text\na,x\nb,y"), ("a.txt", "a\nb"), ("a.jsonl", '{"item": "a"}\n{"item": "b"}')],
)
def test_a_markdown_fence_is_not_an_item(tmp_path, name, body):
    (tmp_path / name).write_text(f"```{name[2:]}\n{body}\n```\n")
    assert read_items(tmp_path / name).ids == ["a", "b"]


def test_a_cell_that_names_an_encoding_is_no_declaration(saved):
    assert read_items(saved("item\ncharset=windows-1252\né\n")).ids[1] == "é"


def test_a_log_with_repeats_by_one_rater(saved):
    with pytest.warns(CutlineWarning, match="item and rater of an earlier row: 1"):
        rows(saved("item,value,who\na,1,r1\na,2,r2\na,1,r1\nb,1,r1\n"), rater="who")


def test_a_row_of_totals_is_pointed_out(saved):
    with pytest.raises(CutlineError, match=r"last row .* is 'Total'"):
        read_items(saved("item,cost\na,1\nb,2\nTotal,3\n"))
