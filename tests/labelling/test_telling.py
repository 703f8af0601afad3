"""Telling files: nothing is lost and nothing counts twice, whatever they are called."""

import random
from collections import Counter

import pytest

from cutline import CutlineError, Study
from cutline.files import Columns
from cutline.files.table import Table
from cutline.labelling.answers import gather_answers
from cutline.labelling.telling import Receipt, tell_file
from cutline.study import Driver, writes


@pytest.fixture
def study(tmp_path):
    with Study(
        list("abcdefghij"), threshold=0.5, budget=200, policy="uniform", storage=tmp_path / "s.db"
    ) as made:
        yield made


@writes
def tell(study, rows, name="r.csv", **options):
    """Rows are "a1 b0", or tuples of ticket, item and value."""
    if isinstance(rows, str):
        rows = [("", *word) for word in rows.split()]
    cells = [list(map(str, row)) for row in rows]
    table = Table(name, ["ticket", "item", "value"], 1, lambda: [(range(2, len(rows) + 2), cells)])
    answers = gather_answers(Driver(study), [table], Columns(labels={"x": "failed"}))
    return tell_file(Driver(study), name, answers, **options)


def evidence(study):
    told = (row for row in study.history() if row["state"] == "told")
    return " ".join(sorted(f"{row['item']}{row['value']:.0f}" for row in told))


def filled(tickets, value=1.0):
    return [(ticket.id, ticket.item, value) for ticket in tickets]


def test_rows_fill_open_tickets_then_spend_budget(study):
    study.ask(10)
    assert tell(study, "a1 a1 a0 b1") == Receipt(new=4)
    assert (evidence(study), study.spent, study.pending, study.remaining) == ("a0 a1 a1 b1", 4, 8, 188)


@pytest.mark.parametrize("name", ["r.csv", "r.xlsx", "copy of r (1).csv"])
@pytest.mark.parametrize("mode", [None, "replace"])
def test_the_same_rows_in_any_order_under_any_name_change_nothing(study, name, mode):
    tell(study, "a1 a1 b0 cx")
    study.ask(30)
    assert tell(study, "cx b0 a1 a1", name, mode=mode) == Receipt(known=4, same_as="r.csv")
    assert study.spent == 4


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("r.csv", "a1 a1 b1 c1 d0"),
        ("R.xlsx", "a0 j1"),
        ("fixed.csv", "a1 a1 b1 c1 d0"),
        ("inverted.csv", "a0 a0 b1 c0 d1"),
        ("longer.csv", "a1 a1 b0 c1 d0 e1 f1 g1 h1"),
        ("shorter.csv", "a1 b0"),
    ],
)
def test_another_version_asks_then_takes_the_first_one_s_place(study, name, rows):
    tell(study, "a1 a1 b0 c1 d0")
    with pytest.raises(CutlineError, match=r"answers of r\.csv.*--append.*--replace"):
        tell(study, rows, name)
    assert evidence(study) == "a1 a1 b0 c1 d0"
    tell(study, rows, name, mode="replace")
    assert evidence(study) == rows
    assert tell(study, rows, name, mode="replace").known == len(rows.split())


def test_a_correction_costs_nothing_and_leaves_the_next_round_open(study):
    tell(study, "a1 b0 c1 d1")
    study.ask(30)
    receipt = tell(study, "a1 b1 c1", mode="replace")
    assert receipt == Receipt(known=2, corrected=1, retracted=1, same_as="r.csv")
    assert (study.spent, study.pending) == (4, 30)
    retracted = {(row["item"], row["value"]) for row in study.history() if row["state"] == "retracted"}
    assert retracted == {("b", 0), ("d", 1)}


def test_a_second_round_under_the_first_one_s_name(study):
    tell(study, "a1 b0 c1 d1")
    study.ask(30)
    assert tell(study, "e1 e0 f1").new == 3
    assert tell(study, "e1 e0 f1", mode="append").new == 0
    tell(study, "e1 e1 f1", mode="replace")
    tell(study, "a0 b0 c1 d1", mode="replace")
    assert (evidence(study), study.spent) == ("a0 b0 c1 d1 e1 e1 f1", 7)


def test_a_later_round_on_the_same_items_is_never_guessed_at(study):
    tell(study, "a1 a0 b1 b0 c1 c1", "round1.csv")
    study.ask(60)
    with pytest.raises(CutlineError, match="--append"):
        tell(study, "a1 b0", "round2.csv")
    assert tell(study, "a1 b0", "round2.csv", mode="append").new == 2
    with pytest.raises(CutlineError, match=r"could correct any of 'round2\.csv', 'round1\.csv'"):
        tell(study, "a1 b1", "fixed.csv", mode="replace")
    tell(study, "a1 b1", "round2.xlsx", mode="replace")
    assert evidence(study) == "a0 a1 a1 b0 b1 b1 c1 c1"


def test_raters_who_agree_on_every_row(study):
    tell(study, "a1 b0", "r1.csv")
    assert tell(study, "a1 b0", "r2.csv", mode="append").new == 2
    assert tell(study, "a1 b0", "r2.csv", mode="append").new == 0
    study.ask(60)
    assert tell(study, "a1 b0", "r2.csv", mode="append").new == 2
    assert tell(study, "a1 b0", "r2.csv", mode="append").new == 0


def test_an_export_that_holds_several_earlier_files(study):
    tell(study, "a1 b0 c1", "one.csv")
    tell(study, "d1 e0", "two.csv")
    receipt = tell(study, "a1 b0 c1 d1 e0 f1", "all.csv", mode="replace")
    assert receipt == Receipt(new=1, known=5, same_as="one.csv, two.csv")


def test_a_correction_is_not_mistaken_for_an_earlier_file(study):
    tell(study, "a1", "one.csv")
    tell(study, "a0 b1", "two.csv", mode="append")
    tell(study, "a1 b1", "two.csv", mode="replace")
    assert evidence(study) == "a1 a1 b1"


def test_replace_does_not_add_a_file_that_is_like_no_other(study):
    tell(study, "a1 b0", mode="replace")
    with pytest.raises(CutlineError, match="nothing to replace"):
        tell(study, "c1", "other.csv", mode="replace")


def test_what_was_forgotten_does_not_come_back_with_its_file(study):
    tell(study, "a1 b0 c0")
    study.forget(["a"])
    assert tell(study, "a1 b0 c0").new == 0
    tell(study, "a1 b0 c1", mode="replace")
    assert evidence(study) == "b0 c1"


def test_free_rows_spend_nothing_and_fill_no_ticket(study):
    study.ask(10)
    tell(study, "a1 a0", free=True)
    tell(study, "a1 a1 b1", free=True, mode="replace")
    assert (evidence(study), study.spent, study.pending) == ("a1 a1 b1", 0, 10)


@pytest.mark.parametrize("tickets_first", [True, False])
def test_a_file_told_with_its_tickets_and_without(study, tickets_first):
    rows = [(ticket.id, ticket.item, float(k % 3 == 0)) for k, ticket in enumerate(study.ask(25))]
    versions = [rows, [("", item, value) for _, item, value in rows]]
    first, second = versions if tickets_first else versions[::-1]
    assert tell(study, first).new == 25
    assert tell(study, second, "other.csv").known == study.spent == 25


def test_rows_added_by_hand_to_a_batch(study):
    first, *_ = study.ask(10)
    rows = [("", first.item, 0.0), *filled([first])]
    assert tell(study, rows).new == 2
    assert tell(study, rows).known == study.spent == 2


def test_a_changed_ticket_needs_replace(study):
    tickets = study.ask(2)
    tell(study, filled(tickets[1:]))
    with pytest.raises(CutlineError, match=r"line 3: ticket .* already has the value 1.*--replace"):
        tell(study, filled(tickets, 0.0))
    assert study.spent == 1
    assert tell(study, filled(tickets, 0.0), mode="replace") == Receipt(new=1, corrected=1)
    assert (study.spent, study.result()[tickets[1].item].mean) == (2, 0)


def test_a_bad_row_is_named_and_nothing_is_stored(study):
    tickets = study.ask(9)
    good, (last,) = filled(tickets[:8]), tickets[8:]
    foreign = Study(["a"], threshold=0.5, budget=1, policy="uniform").ask()[0]
    for row, message in [
        ((foreign.id, "a", 1.0), "another study"),
        ((last.id + "00", "a", 1.0), "never issued"),
        ((last.id, tickets[0].item, 1.0), "is for item"),
        ((tickets[0].id, "", 0.0), "another answer at r.csv, line 2"),
        (("", "z", 1.0), "no item 'z'"),
    ]:
        with pytest.raises(CutlineError, match=f"line 10: .*{message}"):
            tell(study, [*good, row])
    assert study.spent == 0


def test_ids_that_a_spreadsheet_changed():
    study = Study(["007", "1.10", "1.1", 12], threshold=0.5, budget=9, policy="uniform")
    mangled = {"007": "7", "1.10": "1.1", "1.1": "1,1", 12: "12"}
    assert tell(study, [(ticket.id, mangled[ticket.item], 1.0) for ticket in study.ask(4)]).new == 4
    tell(study, [("", "12", 0.0)], "other.csv", mode="append")
    assert study.result()[12].n == 2
    with pytest.raises(CutlineError, match="no item '7', but has '007'"):
        tell(study, [("", "7", 0.0)], "third.csv")


def test_any_run_of_corrections_leaves_the_last_version(study):
    rng = random.Random(0)
    for _ in range(25):
        words = [rng.choice("abcd") + rng.choice("01") for _ in range(rng.randint(1, 7))]
        tell(study, " ".join(words), mode="replace")
        assert evidence(study) == " ".join(sorted(words))
        assert {v.item: v.n for v in study.result() if v.n} == Counter(word[0] for word in words)
