"""Tickets for named raters."""

import time

import numpy as np
import pytest
from sheets import ask_shared

from cutline import CutlineError, Study
from cutline.study.raters import Shares

SETTINGS = {"threshold": 0.5, "budget": 100, "policy": "uniform"}


def items(tickets):
    return sorted(ticket.item for ticket in tickets)


def test_a_rater_gets_no_item_twice_from_any_copy_of_the_study(stored):
    with Study(range(5), storage=stored, **SETTINGS) as one, Study.open(stored) as two:
        first = one.ask(2, rater="r1")
        one.tell(first[0], 1)
        one.retract(first[0])
        expired = two.ask(1, rater="r1", lease=1e-3)
        time.sleep(0.01)
        rest = one.ask(9, rater="r1")
        assert items(first + expired + rest) == [0, 1, 2, 3, 4]
        assert two.ask(9, rater="r1") == [] and len(two.ask(9, rater="r2")) == 5
        two.release(rest[0])
        two.tell(first[1], 0)
        two.forget([first[1].item])
        assert items(one.ask(9, rater="r1")) == items([rest[0], first[1]])
        assert len(one.ask(9)) == 9


def rated(study):
    return [(row["rater"], row["value"]) for row in study.history() if row["state"] == "told"]


def test_an_answer_is_the_asked_raters_unless_another_is_named():
    study = Study(["a", "b", "c"], **SETTINGS)
    mine, taken, _ = study.ask(3, rater="r1")
    study.tell(mine, 1)
    study.tell(taken, 0, rater="r2")
    study.import_results([(mine.item, 0, None, None, "r2")])
    assert rated(study) == [("r1", 1), ("r2", 0), ("r2", 0)]
    assert [row["rater"] for row in study.history()] == ["r1", "r2", "r1", "r2"]
    assert len(study.ask(9, rater="r2")) == 1
    with pytest.raises(CutlineError, match="already has the rater 'r1'"):
        study.tell(mine, 1, rater="r3")
    study.retract(rater="r2")
    assert rated(study) == [("r1", 1)] and study.result()[mine.item].mean == 1
    with pytest.raises(CutlineError, match="no rater 'r9'"):
        study.retract(mine, rater="r9")
    assert len(rated(study)) == 1
    with pytest.raises(CutlineError, match="A rater is a name"):
        study.ask(rater=" ")


@pytest.mark.parametrize("rater", ["r1", None])
def test_one_raters_samples_do_not_count_as_independent_in_silence(rater):
    study = Study(["a"], samples=10, **SETTINGS)
    study.tell(study.ask(rater=rater)[0], [1] * 9 + [0])
    assert any("one person's answers" in line for line in study.result().warnings) == bool(rater)


def test_a_round_is_shared_evenly():
    study = Study(range(10), **SETTINGS)
    first = ask_shared(study, 20, ["r1", "r2", "r3"])
    assert sorted(map(len, first.values())) == [6, 7, 7]
    second = ask_shared(study, 50, ["r1", "r2", "r3"])
    assert all(items(first[rater] + second[rater]) == list(range(10)) for rater in first)
    with pytest.raises(CutlineError, match="each rater once"):
        ask_shared(study, 2, ["r1", "r1"])


def test_a_result_that_is_named_with_its_rater_is_retracted_once(tmp_path):
    with Study(["a"], threshold=0.5, budget=5, policy="lsa", storage=tmp_path / "s.db") as study:
        (ticket,) = study.ask(rater=0)
        study.tell(ticket, None)
        study.retract(ticket, rater=0)
        assert study.result().failed == 0


def test_asking_for_a_rater_reads_only_the_histories_of_the_items_that_come_up(stored, monkeypatch):
    with Study(range(300), storage=stored, **SETTINGS) as study:
        study.import_results(
            [(item, 1, None, None, "r1") for item in range(300) if item != 7 for _ in range(item // 5 + 1)]
            + [(7, 1, None, None, "r2")] * 2
        )
        store, read = type(study._core.store), []
        records = store._records
        monkeypatch.setattr(store, "_records", lambda *given: read.extend(found := records(*given)) or found)
        assert items(study.ask(rater="r1")) == [7]
        assert 0 < len(read) < 30


def test_an_escape_in_a_raters_name_stays_text():
    study = Study(["a"], **SETTINGS)
    study.import_results([("a", 1, None, None, "r\x1b[2J")] * 2)
    text = repr(study.result()) + "".join(study.result().warnings)
    assert "\x1b" not in text and text.count(r"r\x1b[2J") == 2


def test_a_skipped_item_costs_nothing_and_goes_to_someone_else(stored):
    with Study(["a"], storage=stored, **SETTINGS) as study:
        (ticket,) = study.ask(rater="r1")
        study.skip(ticket)
        study.skip(ticket)
        assert (study.spent, study.pending, study.ask(rater="r1")) == (0, 0, [])
        (answered,) = study.ask(rater="r2")
        study.tell(answered, 1)
        with pytest.raises(CutlineError, match="can't be skipped"):
            study.skip(answered)
        study.skip(*study.ask())
        assert study.ask() == [] and study.spent == 1
        assert [row["state"] for row in study.history()] == ["skipped", "told", "skipped"]


def test_raters_who_are_far_ahead_get_the_right_items_without_passing_over_their_own_again(monkeypatch):
    study = Study(range(400), **SETTINGS | {"budget": 1000})
    had = {"r1": set(range(300)), "r2": set(range(200, 350)), "r3": set()}
    study.import_results((item, 1, None, None, rater) for rater in had for item in had[rater])
    study.import_results((item, 1) for item in range(300, 400) for _ in range(5))
    counts, looked_at, contains = np.array([each.n for each in study.result()]), [], Shares.__contains__
    monkeypatch.setattr(Shares, "__contains__", lambda self, at: looked_at.append(at) or contains(self, at))
    for rater in ["r1", "r2", "r1", "r3"] * 20:
        (ticket,) = study.ask(rater=rater)
        assert counts[ticket.item] == min(counts[k] for k in range(400) if k not in had[rater])
        study.tell(ticket, 1)
        had[rater].add(ticket.item)
        counts[ticket.item] += 1
    assert len(looked_at) < 2500
    study.forget([7])
    assert items(study.ask(rater="r1")) == [7]
