"""Columns of features and costs, in an items file and in a log."""

import numpy as np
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
        ("a;1;x;$1;\nb;1;x;2 €;\n", NAMED, r"line 3: seconds is '2 €', but an earlier cost is in \$"),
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


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3", "-", "(1.5)"])
def test_a_stray_word_among_a_features_numbers_is_named(saved, cell):
    with pytest.warns(CutlineWarning, match="line 3: size is .*names of groups") as caught:
        read_items(saved(f"a;1;x;1;\nb;{cell};x;1;\nc;2,5;y;1;\n"), NAMED)
    assert len(caught) == 1 and cell in str(caught[0].message)


@pytest.mark.parametrize("cells", [("$0.012", "$ 1,200.50", "3"), ("0,012 €", "1.200,50€", "3,000 €")])
def test_a_cost_may_have_its_currency(saved, cells):
    rows = "".join(f"{item};1;x;{cell};\n" for item, cell in zip("abc", cells, strict=True))
    assert read_items(saved(rows), NAMED).costs.tolist() == [0.012, 1200.5, 3]
