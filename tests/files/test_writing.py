import csv
import math
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cutline import CutlineError, Study
from cutline.files import check_writable, read_items, read_table, write_table

FORMATS = [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"]
AWKWARD = [
    *("007", "NA", "1e3", "1.10", "1.1", "TRUE", "null", "2024-03-01", "12345678901234567890", "item"),
    *("=1+1", "+1", "-1", "@a", "'=1", "'", "''", " ", " a", "a ", "\t=1", "sep=;", "a; rm -rf b"),
    *(",", ";", "|", '"', "\\", "\n", "\r", "\r\n", "\x00", "\x1b[31m", "\x85", "\u2028", "\ufeff", "\xa0"),
    *("<script>", "<r>", "</r>", "&amp;", "_x000D_", "_x005F_", "é", "Ã©", "日本語", "🙂", "coding: cp1252"),
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1), min_size=1, max_size=3).map("".join)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=60)
@given(ids=st.lists(texts, min_size=1, max_size=8, unique=True), alone=st.booleans())
@example(ids=AWKWARD, alone=False)
@example(ids=AWKWARD, alone=True)
@example(ids=["<r>a&b</r>"], alone=True)
def test_awkward_ids_come_back_as_they_were(tmp_path_factory, suffix, ids, alone):
    path = tmp_path_factory.getbasetemp() / f"awkward{suffix}"
    write_table(path, ({"item": item, "text": item} for item in ids), ["item"] if alone else None)
    items = read_items(path)
    assert items.ids == ids
    assert items.columns == ({} if alone else {"text": ids})


@pytest.mark.parametrize("formula", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "\r=1+1"])
def test_a_formula_is_text_in_a_spreadsheet(tmp_path, formula):
    for name in ("a.csv", "a.xlsx"):
        write_table(tmp_path / name, [{formula: formula, "n": -1}])
    with (tmp_path / "a.csv").open(newline="") as stream:
        assert list(csv.reader(stream)) == [["'" + formula, "n"], ["'" + formula, "-1"]]
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.data_type for cell in (*sheet[1], *sheet[2])] == ["s", "s", "s", "n"]


def test_only_text_beyond_ascii_gets_a_byte_order_mark(tmp_path):
    for item, expected in (("e", b"item\r\ne\r\n"), ("é", "item\r\né\r\n".encode("utf-8-sig"))):
        write_table(tmp_path / "a.csv", [{"item": item}])
        assert (tmp_path / "a.csv").read_bytes() == expected


def test_pandas_and_polars_take_records_and_every_format(tmp_path):
    study = Study(["a", "b", "c"], threshold=0, scale="real", budget=2, policy="uniform")
    study.import_results([("a", 1.5), ("a", 2.5), ("b", -1)])
    records = study.result().records()
    readers = {
        ".csv": (pd.read_csv, pl.read_csv),
        ".tsv": (pd.read_table, lambda path: pl.read_csv(path, separator="\t")),
        ".jsonl": (lambda path: pd.read_json(path, lines=True), pl.read_ndjson),
        ".xlsx": (
            lambda path: pd.read_excel(path, engine="openpyxl"),
            lambda path: pl.read_excel(path, engine="openpyxl"),
        ),
        ".parquet": (pd.read_parquet, pl.read_parquet),
    }
    frames = [pd.DataFrame(records), pl.DataFrame(records)]
    for suffix, pair in readers.items():
        write_table(tmp_path / f"v{suffix}", records)
        frames += [read(tmp_path / f"v{suffix}") for read in pair]
    for frame in frames:
        assert list(frame["n"]) == [2, 1, 0]
        assert list(frame["mean"])[:2] == [2, -1]
        assert pd.isna(list(frame["mean"])[2])
        assert list(frame["settled"]) == [False] * 3
    for library in (pd, pl):
        assert list(library.DataFrame(list(study.history()))["value"]) == [1.5, 2.5, -1]


@pytest.mark.parametrize("suffix", FORMATS)
def test_types_that_change_down_a_column(tmp_path, suffix):
    ids = [*range(9000), "a", 2**53 + 1, 10**30]
    write_table(tmp_path / f"a{suffix}", ({"item": k, "x": 0.5 if k == "a" else math.inf} for k in ids))
    items = read_items(tmp_path / f"a{suffix}")
    assert items.ids == list(map(str, ids))
    assert items.columns["x"] == [""] * 9000 + ["0.5", "", ""]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_no_records_leave_a_header(tmp_path, suffix):
    write_table(tmp_path / f"a{suffix}", [], ["item", "value"])
    table = read_table(tmp_path / f"a{suffix}")
    assert (table.header, list(table)) == (["item", "value"], [])


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_write_that_fails_leaves_the_old_file(tmp_path, suffix):
    def records():
        yield {"item": "a"}
        raise OSError(28, "No space left on device")

    path = tmp_path / f"a{suffix}"
    path.write_text("old")
    with pytest.raises(CutlineError, match="No space left"):
        write_table(path, records())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_link_and_permissions_are_kept(tmp_path):
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    write_table(tmp_path / "link.csv", [{"item": "a"}])
    assert read_items(tmp_path / "real.csv").ids == ["a"]
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.db", "names no format"),
        ("absent/a.csv", "folder exists"),
        ("folder.csv", "is a folder"),
        ("a.xlsx", r"cutline\[xlsx\]"),
        ("a.parquet", r"cutline\[parquet\]"),
    ],
)
def test_a_bad_path_is_refused_ahead(tmp_path, monkeypatch, name, message):
    (tmp_path / "folder.csv").mkdir()
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(CutlineError, match=message):
        check_writable(tmp_path / name)


def test_text_that_looks_like_a_workbook_s_own_codes(tmp_path):
    ids = ["_x0041_", "_x0041_x0042_", "a_x0041_x0042_x0043_", "_x005F_x0041_"]
    write_table(tmp_path / "a.xlsx", [{"item": item} for item in ids])
    assert [row["item"] for row in read_table(tmp_path / "a.xlsx")] == ids
    with pytest.raises(CutlineError, match="can't be kept in a workbook"):
        write_table(tmp_path / "a.xlsx", [{"item": "_x0041\x01"}])


@pytest.mark.parametrize("cell", ["plain", "", None, 'a "b"', "a\nb", "a\rb", "é b"])
def test_rows_of_text_are_written_as_the_csv_module_would(tmp_path, cell):
    write_table(tmp_path / "ours.csv", [{"a": "x", "b": cell}, {"a": cell, "b": cell}])
    with (tmp_path / "theirs.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("a", "b"), ("x", cell), (cell, cell)])
    ours = (tmp_path / "ours.csv").read_bytes().removeprefix(b"\xef\xbb\xbf")
    assert ours == (tmp_path / "theirs.csv").read_bytes()
