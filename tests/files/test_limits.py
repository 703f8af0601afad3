import zipfile

import openpyxl
import pytest

from cutline import CutlineError
from cutline.files import items, limits, parquet, read_items, text, write_table, xlsx


def refused(path, message):
    with pytest.raises(CutlineError, match=f"past the limit of {message}"):
        read_items(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as stream:
        stream.truncate(limits.LARGEST_FILE + 1)
    refused(tmp_path / "a.csv", "2,000,000,000 bytes")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_the_length_of_a_cell(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_table(path, [{"item": "x" * limits.LONGEST_CELL}])
    assert len(read_items(path).ids[0]) == limits.LONGEST_CELL
    write_table(path, [{"item": "x" * (limits.LONGEST_CELL + 1)}])
    refused(path, "1,000,000 characters in a cell")


def test_a_line_of_nothing_but_separators(tmp_path):
    (tmp_path / "a.csv").write_text("item,b\n" + "," * 21_000_000)
    refused(tmp_path / "a.csv", "20,000,000 characters in a line")


def test_columns(tmp_path):
    write_table(tmp_path / "a.csv", [], ["item", *map(str, range(limits.MOST_COLUMNS))])
    refused(tmp_path / "a.csv", "16,384 columns")


@pytest.mark.parametrize(
    ("module", "limit", "suffix"),
    [(text, "MOST_ROWS", ".csv"), (parquet, "MOST_ROWS", ".parquet"), (items, "MOST_ITEMS", ".csv")],
)
def test_rows_and_items(tmp_path, monkeypatch, module, limit, suffix):
    monkeypatch.setattr(module, limit, 3)
    path = tmp_path / f"a{suffix}"
    write_table(path, ({"item": k} for k in range(3)))
    assert len(read_items(path).ids) == 3
    write_table(path, ({"item": k} for k in range(4)))
    refused(path, "3 ")


def test_a_workbook_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "LARGEST_WORKBOOK", 10**6)
    write_table(tmp_path / "a.xlsx", [{"item": "a"}])
    with zipfile.ZipFile(tmp_path / "a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    refused(tmp_path / "a.xlsx", "1,000,000 bytes in a workbook")


def test_a_workbook_that_understates_its_size(tmp_path):
    write_table(tmp_path / "a.xlsx", [{"item": "a"}])
    with zipfile.ZipFile(tmp_path / "a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
        archive.getinfo("xl/sharedStrings.xml").file_size = 10
    with pytest.raises(CutlineError, match="can't be read as a workbook"):
        read_items(tmp_path / "a.xlsx")


def test_a_stray_cell_in_the_far_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "item", "x"
    book.save(tmp_path / "a.xlsx")
    refused(tmp_path / "a.xlsx", "50,000,000 cells")


def test_what_excel_cannot_hold_is_not_cut_short(tmp_path, monkeypatch):
    with pytest.raises(CutlineError, match="32,767 characters"):
        write_table(tmp_path / "a.xlsx", [{"item": "x" * 32_768}])
    with pytest.raises(CutlineError, match="32,767 characters"):
        write_table(tmp_path / "a.xlsx", [{"item": "🙂" * 20_000}])
    with pytest.raises(CutlineError, match="16,384 columns"):
        write_table(tmp_path / "a.xlsx", [], list(map(str, range(16_385))))
    monkeypatch.setattr(xlsx, "EXCEL_ROWS", 3)
    with pytest.raises(CutlineError, match="3 rows in an Excel sheet"):
        write_table(tmp_path / "a.xlsx", [{"item": "x"}] * 3)
    assert not list(tmp_path.iterdir())
