import pandas as pd
import polars as pl
import pytest

from cutline import CutlineError, Study


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_table_is_refused_and_its_column_accepted(frame):
    table = frame({"item": ["a", "b"], "text": ["x", "y"]})
    with pytest.raises(CutlineError, match="column of ids"):
        Study(table, threshold=0.5, budget=2)
    assert Study(table["item"], threshold=0.5, budget=2).items == ["a", "b"]


def test_a_set_has_the_same_order_in_every_process():
    assert Study({*"fedcba", 10, 2}, threshold=0.5, budget=2).items == [2, 10, *"abcdef"]
