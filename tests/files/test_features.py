"""Columns of features and costs, in an items file and in a log."""

from datetime import date

import numpy as np
import openpyxl
import pytest

from cutline import CutlineError, CutlineWarning
from cutline.files import Columns, read_items, read_log
from cutline.scales import parse_scale

NAMED = Columns(features=("size", "topic"), cost="seconds")
HEADER = "item;size;topic;seconds;value\n"


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        (tmp_path / "a.csv").write_text(HEADER + rows)
        return tmp_path / "a.csv"

    return save


def test_a_feature_is_numbers_or_else_text(saved):
    found = read_items(saved("a;1,5;7;2;\nb;;law;;\nc;N/A;NA;0,5;\n"), NAMED)
    np.testing.assert_equal(found.features["size"], [1.5, np.nan, np.nan])
    assert found.features["topic"].tolist() == ["7", "law", None]
    np.testing.assert_equal(found.costs, [2, np.nan, 0.5])


def test_a_log_gives_each_item_its_feature_and_its_mean_cost(saved):
    log = read_log(saved("a;;x;1;1\nb;2;y;;0\na;3;x;2;0\n"), parse_scale("binary"), NAMED)
    np.testing.assert_equal(log.features["size"], [3, 2])
    np.testing.assert_equal(log.costs, [1.5, np.nan])
    with pytest.raises(CutlineError, match="line 3: topic is 'y' for 'a', but 'x' at line 2"):
        read_log(saved("a;1;x;1;1\na;1;y;1;1\n"), parse_scale("binary"), NAMED)


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ("a;1;x;1;\nb;-inf;x;1;\n", NAMED, "line 3: size is '-inf'"),
        ("a;1;x;$1;\nb;1;x;2 €;\n", NAMED, r"line 3: seconds is '2 €', but an earlier one is in \$"),
        ("a;1;x;$;\n", NAMED, r"line 2: seconds is '\$'"),
        ("a;1;x;-1;\n", NAMED, "line 2: seconds is '-1'"),
        ("a;1;x;1;\n", Columns(features=("length",)), "no column 'length'.*--feature"),
        ("a;1;x;1;\n", Columns(cost="price"), "no column 'price'.*--cost-column"),
    ],
)
def test_an_error_names_the_column(saved, rows, columns, message):
    with pytest.raises(CutlineError, match=message):
        read_items(saved(rows), columns)


def test_a_star_names_several_features(saved):
    assert list(read_items(saved("a;1;x;2;\n"), Columns(features=("s*",))).features) == ["size", "seconds"]


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3", "-"])
def test_a_stray_word_among_a_features_numbers_is_named(saved, cell):
    with pytest.warns(CutlineWarning, match="line 3: size is .*count as unknown") as caught:
        found = read_items(saved(f"a;1;x;1;\nb;{cell};x;1;\nc;2,5;y;1;\n"), NAMED)
    np.testing.assert_equal(found.features["size"], [1, np.nan, 2.5])
    assert len(caught) == 1 and cell in str(caught[0].message)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-01", "2024-03-02", "2024-03-31"),
        ("2024-03-01T02:00+02:00", "2024-03-02 00:00:00", "2024-03-31T00:00Z"),
        ("3/1/2024", "3/2/2024", "3/31/2024"),
        ("01/03/24", "02/03/24", "31/03/24"),
        ("01.03.2024 00:00", "02.03.2024 00:00", "31.03.2024 00:00"),
        ("1-Mar-24", "2-Mar-24", "31-Mar-24"),
        ("March 1, 2024", "March 2, 2024", "March 31, 2024"),
    ],
)
def test_dates_are_quantities(saved, cells):
    rows = "".join(f"{item};{cell};x;1;\n" for item, cell in zip("abcd", (*cells, ""), strict=True))
    days = read_items(saved(rows), NAMED).features["size"] / 86400
    np.testing.assert_equal(days - (date(2024, 3, 1) - date(1970, 1, 1)).days, [0, 1, 30, np.nan])


def test_what_only_looks_like_dates(saved):
    with pytest.raises(CutlineError, match="day or the month first"):
        read_items(saved("a;1/2/2024;x;1;\nb;1/3/2024;x;1;\n"), NAMED)
    assert read_items(saved("a;1.2.10;x;1;\nb;3.11.12;x;1;\n"), NAMED).features["size"][0] == "1.2.10"
    with pytest.warns(CutlineWarning, match="line 4: size is 'soon'"):
        read_items(saved("a;2024-01-01;x;1;\nb;2024-01-02;x;1;\nc;soon;x;1;\n"), NAMED)


@pytest.mark.parametrize("cells", [("$1.50", "-$2", "$ 1,200.00"), ("1,50 EUR", "-2 EUR", "1.200 EUR")])
def test_money_is_a_quantity(saved, cells):
    rows = "".join(f"{item};{cell};x;1;\n" for item, cell in zip("abc", cells, strict=True))
    assert read_items(saved(rows), NAMED).features["size"].tolist() == [1.5, -2, 1200]


def sizes_in_a_workbook(path, cells):
    book = openpyxl.Workbook()
    for row in [("item", "size"), *enumerate(cells)]:
        book.active.append(row)
    book.save(path)
    return read_items(path, Columns(features=("size",))).features["size"].tolist()


def test_a_workbook_s_numbers_say_nothing_of_its_text(tmp_path):
    path = tmp_path / "a.xlsx"
    assert sizes_in_a_workbook(path, [0.5, 1.234, "1.234", "1.200", "2,5"]) == [0.5, 1.234, 1234, 1200, 2.5]
    assert np.diff(sizes_in_a_workbook(path, [date(2024, 3, 1), date(2024, 3, 2)])) == 86400
    with pytest.raises(CutlineError, match=r"row 3: '1\.200' could be 1\.2 or 1200"):
        sizes_in_a_workbook(path, [0.5, "1.200"])


@pytest.mark.parametrize("cells", [("$0.012", "$ 1,200.50", "3"), ("0,012 €", "1.200,50€", "3,000 €")])
def test_a_cost_may_have_its_currency(saved, cells):
    rows = "".join(f"{item};1;x;{cell};\n" for item, cell in zip("abc", cells, strict=True))
    assert read_items(saved(rows), NAMED).costs.tolist() == [0.012, 1200.5, 3]
