"""A stored study knows what it measured."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline import CutlineError, Study


@dataclasses.dataclass
class Question:
    prompt: str
    grader: object


def run(storage, items, budget):
    return cutline.classify(
        lambda _: 1, items, threshold=0.5, budget=budget, policy="uniform", storage=storage
    )


def test_an_edited_item_is_refused_until_it_is_forgotten(stored):
    run(stored, {"a": "2 + 2?", "b": "A private prompt"}, 2)
    edited = {"b": "Another", "a": "2 + 2?"}
    with pytest.raises(CutlineError, match=r"other data, for 1 item: 'b'\..*forget.*another name"):
        run(stored, edited, 9)
    with Study.open(stored) as study:
        assert study.budget == 2
        study.forget(["b"])
    assert run(stored, edited, 4).spent == 4
    with pytest.raises(CutlineError, match="'b'"):
        run(stored, edited | {"b": "A private prompt"}, 4)


@pytest.mark.parametrize(
    "make",
    [
        lambda text: {"prompt": text, "tags": {"x", "y"}, "grader": lambda: 1},
        lambda text: Question(text, object()),
        lambda text: [np.array([len(text), 0.5]), b"image"],
        lambda text: pd.Series({"prompt": text}),
    ],
)
def test_only_plain_data_counts_and_only_its_hash_is_kept(tmp_path, make):
    run(tmp_path / "s.db", {"a": make("private")}, 1)
    assert run(tmp_path / "s.db", {"a": make("private")}, 2).spent == 2
    assert b"private" not in (tmp_path / "s.db").read_bytes()
    with pytest.raises(CutlineError, match="other data"):
        run(tmp_path / "s.db", {"a": make("edited")}, 3)


def test_a_study_without_hashes_and_objects_without_one_resume(tmp_path):
    loop = []
    loop.append(loop)
    for budget, items in enumerate([["a"], {"a": object()}, {"a": loop}, {"a": "text"}, ["a"]], 1):
        assert run(tmp_path / "s.db", items, budget).spent == budget


def test_a_finished_study_says_that_nothing_was_measured(tmp_path, recwarn):
    run(tmp_path / "s.db", ["a"], 1)
    assert not [each for each in recwarn if "Nothing" in str(each.message)]
    with pytest.warns(cutline.CutlineWarning, match="Nothing was measured"):
        run(tmp_path / "s.db", ["a"], 1)
