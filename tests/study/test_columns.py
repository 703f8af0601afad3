"""A store keeps the items' columns exactly, without knowing what they mean."""

import numpy as np
import pytest

from cutline import CutlineError, Study
from cutline.items import Items
from cutline.storage.sql import columns
from cutline.study import reads, writes

NAN = float("nan")


@writes
def change(study, ids=(), *, then_refuse=False, **given):
    table = {name: np.array(cells, object if name == "kind" else float) for name, cells in given.items()}
    study._core.add_items(Items(list(ids), table)) if ids else study._core.set_columns(table)
    if then_refuse:
        raise CutlineError("No.")


@reads
def table(study):
    return {name: column.tolist() for name, column in study._core.state.items.columns.items()}


def test_columns_reach_another_process_as_they_grow_and_change(stored, monkeypatch):
    monkeypatch.setattr(columns, "_ROWS_IN_A_PIECE", 2)
    with Study(list("abc"), threshold=0.5, budget=9, storage=stored) as one, Study.open(stored) as other:
        change(one, size=[0.1, 1e300, NAN], kind=["x\0", None, "\ud800"])
        np.testing.assert_equal(table(other), {"size": [0.1, 1e300, NAN], "kind": ["x\0", None, "\ud800"]})
        change(other, "cd", size=[7, 0.5], new=[1, 2])
        change(other, kind=list("pqrs"))
        one.add_items(["e"])
        with pytest.raises(CutlineError):
            change(one, "f", size=[1], then_refuse=True)
        wanted = {"size": [0.1, 1e300, NAN, 0.5, NAN], "kind": [*"pqrs", None], "new": [NAN] * 3 + [2, NAN]}
        with Study.open(stored) as third:
            for study in (one, other, third):
                np.testing.assert_equal(table(study), wanted)
                assert list(table(study)) == list(wanted) and study.items == list("abcde")


def test_single_precision_takes_half_the_room():
    embedding = np.random.default_rng(0).random(1000, np.float32).astype(float)
    ((_, kind, data),) = columns.pieces(embedding, 0)
    assert len(data) == 4000 and (columns.decoded(kind, data) == embedding).all()
