"""What a study promises, wherever it is kept."""

import math
import pickle
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from cutline import CutlineError, Study
from cutline.study import Driver, open_without_policy
from cutline.study.core import Distinct


@pytest.fixture(scope="module")
def shared_database(postgres):
    return postgres.new_database()


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def make(request, tmp_path):
    storage = {"memory": None, "sqlite": tmp_path / "s.db"}.get(request.param)
    if request.param == "postgres":
        storage = request.getfixturevalue("shared_database")
    made = []

    def make(items="abc", **options):
        options = {"threshold": 0.5, "budget": 100, "policy": "lsa"} | options
        made.append(Study(list(items), storage=storage, name=f"{tmp_path.name}-{len(made)}", **options))
        return made[-1]

    yield make
    for study in made:
        # What was stored must be what the process that stored it believed.
        if storage is not None:
            with open_without_policy(storage, f"{tmp_path.name}-{made.index(study)}") as reopened:
                assert reopened._core.state.totals == study._core.state.totals
                assert reopened._core.state.tallies == study._core.state.tallies
                assert reopened.items == study.items
        study.close()


def accounts(study):
    return study.spent, study.pending, study.remaining


def states(study):
    return [row["state"] for row in study.history()]


def tell_all(study, values):
    tickets = study.ask(len(values))
    study.tell_many(zip(tickets, values, strict=True))
    return tickets


def test_ask_gives_exactly_n_tickets_and_never_overspends(make):
    study = make(budget=10)
    first, second = study.ask(7), study.ask(7)
    assert (len(first), len(second), study.ask(), accounts(study)) == (7, 3, [], (0, 10, 0))
    assert len({ticket.id for ticket in first + second}) == 10 and first[0].id[0].isalpha()
    assert sorted(Counter(ticket.item for ticket in first).values()) == [2, 2, 3]
    assert [ticket.repeat for ticket in first + second if ticket.item == "a"][:3] == [0, 1, 2]
    assert not study.done
    study.tell_many((ticket.id, 1) for ticket in first + second)
    assert study.done and accounts(study) == (10, 0, 0)


def test_ids_and_notes_come_back_as_given(make):
    ids = [7, "7", "007", "", "a\0b", "\ud800", "é'; DROP TABLE x; --", 10**30, "%s"]
    study = make(ids)
    tickets = study.ask(len(ids))
    study.tell_many((ticket, 1, f"{ticket.item}\0") for ticket in tickets)
    assert study.result().above == ids
    assert {(row["item"], row["note"]) for row in study.history()} == {(item, f"{item}\0") for item in ids}


def test_items_that_were_never_measured_have_no_side(make):
    study = make(range(10), budget=4)
    tell_all(study, [0] * 4)
    result = study.result()
    assert (len(result.below), len(result.unmeasured)) == (4, 6)


def test_the_order_of_telling_does_not_matter(make):
    forward, backward = make("a"), make("a")
    tell_all(forward, [1, 0])
    tickets = backward.ask(2)
    backward.tell(tickets[1], 0), backward.tell(tickets[0], 1)
    assert forward.result()["a"] == backward.result()["a"]
    assert (forward.result()["a"].side, forward.result()["a"].settled) == ("above", False)


def test_a_ticket_told_twice_counts_once_and_keeps_its_first_value(make):
    study = make("a")
    (ticket,) = tell_all(study, [1])
    assert study.tell_many([(ticket, True), (ticket.id, 1.0)]) == 0
    with pytest.raises(CutlineError, match="already has the value 1"):
        study.tell(ticket, 0)
    assert (study.result()["a"].n, study.result()["a"].mean, study.spent) == (1, 1, 1)


def test_one_invalid_result_stores_none(make):
    study = make(range(100))
    tickets = study.ask(100)
    with pytest.raises(CutlineError, match=rf"Item {tickets[63].item} gave the value 0.7, but scale binary"):
        study.tell_many((ticket, 0.7 if ticket is tickets[63] else 1) for ticket in tickets)
    assert accounts(study) == (0, 100, 0) and set(states(study)) == {"open"}


@pytest.mark.parametrize("value", [6, math.inf, "4", [6]])
def test_a_value_outside_the_scale_is_refused(make, value):
    study = make("a", scale=(1, 5), threshold=3)
    with pytest.raises(CutlineError, match=r"Item 'a' gave the value .* scale 1\.\.5"):
        study.tell(study.ask()[0], value)


def test_tickets_of_other_studies_and_made_up_ones_are_refused(make):
    study, other = make(), make()
    (own,) = study.ask()
    for ticket, cause in [
        (other.ask()[0], "another study"),
        (own.id + "9", "never issued"),
        (3, "not a ticket"),
    ]:
        with pytest.raises(CutlineError, match=cause):
            study.tell(ticket, 1)


@pytest.mark.parametrize(("failure_value", "n", "mean"), [(None, 2, 1), (0, 3, 2 / 3)])
def test_a_failure_is_spent_but_is_no_evidence(make, failure_value, n, mean):
    study = make("a", failure_value=failure_value)
    tell_all(study, [1, math.nan, 1])
    verdict = study.result()["a"]
    assert (verdict.n, verdict.mean, verdict.failed, study.spent) == (n, mean, 1, 3)


def test_a_failed_ticket_that_is_retried_is_charged_once(make):
    study = make("a")
    (ticket,) = study.ask()
    study.fail(ticket, "timed out"), study.fail(ticket, "again"), study.tell(ticket, 1)
    verdict = study.result()["a"]
    assert (verdict.n, verdict.failed, study.spent) == (1, 0, 1)
    assert "timed out" in [row["note"] for row in study.history()]


def test_an_item_that_always_fails_is_set_aside(make):
    study = make(budget=40)
    while tickets := study.ask():
        study.tell(tickets[0], None if tickets[0].item == "b" else 1)
    assert (study.result().set_aside, study.result()["b"].failed, study.spent) == (["b"], 4, 40)


def test_a_released_ticket_returns_its_budget(make):
    study = make(budget=2)
    first, second = study.ask(2)
    study.release(first), study.release(first), study.tell(second, 1)
    assert accounts(study) == (1, 0, 1)
    with pytest.raises(CutlineError, match="retract"):
        study.release(second)


def test_a_lease_expires_and_a_late_result_is_stored_once(make):
    study = make(budget=5)
    lost = study.ask(5, lease=0.01)
    time.sleep(0.02)
    tell_all(study, [1] * 5)
    study.tell(lost[0], 0), study.tell(lost[0], 0)
    assert Counter(states(study)) == {"told": 6, "expired": 4}
    assert [row["ticket"] for row in study.history() if row["late"]] == [lost[0].id]
    assert accounts(study) == (6, 0, 0) and "6 of 5" in str(study.result())


def test_a_renewed_lease_holds(make):
    study = make(budget=2)
    kept, _ = study.ask(2, lease=0.01)
    study.renew(kept, lease=3600)
    time.sleep(0.02)
    assert study.open_tickets()[0] == kept and len(study.ask(2)) == 1


def test_a_retracted_result_leaves_the_evidence_and_stays_in_the_history(make):
    study = make("a")
    tickets = tell_all(study, [1, 1, 0])
    study.retract(tickets[2])
    verdict = study.result()["a"]
    assert (verdict.n, verdict.mean, study.spent, states(study)) == (2, 1, 3, ["told", "told", "retracted"])
    study.tell(tickets[2], 1)
    assert (study.result()["a"].n, study.spent, states(study).count("retracted")) == (3, 3, 1)


def test_values_near_a_billion_keep_their_mean_and_variance(make):
    study, values = make("a", scale="real", threshold=1e9), [1e9 + k for k in (0, 1, 2, 1, 5)]
    tickets = tell_all(study, [*values, -1e15])
    study.retract(tickets[-1])
    assert study.result()["a"].mean == pytest.approx(statistics.mean(values), abs=1e-6)
    assert study._core.state.evidence().scatter[0] / 4 == pytest.approx(statistics.variance(values))


def test_a_forgotten_item_starts_afresh(make):
    study = make("ab")
    tell_all(study, [0] * 6)
    study.forget(["a"])
    assert (study.result().unmeasured, study.spent, states(study).count("forgotten")) == (["a"], 6, 3)
    assert study.ask()[0][1:] == ("a", 3)


def test_imported_results_cost_nothing(make):
    study = make()
    study.import_results([("a", 1), ("a", 0, "last year"), ("b", 1)])
    assert (study.result()["a"].mean, accounts(study), study.ask()[0].item) == (0.5, (0, 0, 100), "c")
    with pytest.raises(CutlineError, match="no item 'z'"):
        study.import_results([("a", 1), ("z", 1)])
    assert study.result()["a"].n == 2


def test_items_and_budget_can_be_added_and_items_paused(make):
    study = make("ab", budget=2)
    tell_all(study, [1, 0])
    study.add_budget(10), study.add_items(["b", "c"]), study.pause(["a", "b"])
    assert {ticket.item for ticket in tell_all(study, [1] * 4)} == {"c"}
    study.pause(["c"])
    assert study.done and study.ask() == []
    study.resume(["a"])
    assert not study.done and study.ask()[0].item == "a" and study.items == ["a", "b", "c"]


@pytest.mark.parametrize("policy", ["lsa", "auto"])
def test_max_per_item_counts_tickets_that_are_out(make, policy):
    study = make(max_per_item=4, policy=policy)
    assert Counter(ticket.item for ticket in study.ask(50)) == dict.fromkeys("abc", 4)


def test_open_tickets_keep_a_verdict_from_being_settled(make):
    study = make("a", threshold=0.02, budget=300)
    tickets = study.ask(300)
    study.tell_many((ticket, 0) for ticket in tickets[:285])
    assert not study.result()["a"].settled
    study.tell_many((ticket, 0) for ticket in tickets[285:])
    assert study.result()["a"].settled


def test_a_policy_that_raises_costs_no_budget(make):
    def index(n, mean, variance, threshold):
        return 1 / (3 - n)

    study = make(policy=index)
    with pytest.raises(CutlineError, match="policy index failed at n=3"):
        study.ask(50)
    assert accounts(study) == (0, 0, 100)


def test_threads_share_a_study(make):
    study, flips = make(range(10), budget=120, policy="auto"), random.Random(0)

    def work(_):
        while tickets := study.ask():
            study.tell(tickets[0], flips.random() < 0.5)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert sum(verdict.n for verdict in study.result()) == study.spent == 120


def test_a_long_history_comes_in_order(make, monkeypatch):
    monkeypatch.setattr("cutline.study.study._PAGE", 700)
    study = make(range(50), budget=3000)
    tickets = study.ask(3000)
    study.tell_many((ticket, 1) for ticket in tickets[::-3])
    assert [row["ticket"] for row in study.history()] == [ticket.id for ticket in tickets]
    assert states(study) == ["open", "open", "told"] * 1000


def test_a_study_knows_its_question(make):
    band = make(threshold=[2, 4], scale="1..5")
    assert (band.threshold, band.scale, make().threshold, make().scale) == ((2, 4), (1, 5), 0.5, "binary")


def test_distinct_tickets_leave_every_item_in_play(make):
    study = make("abcd")
    study.pause(["d"])
    assert sorted(record.position for record in Driver(study).ask(9, only=Distinct([1]))) == [0, 2]
    assert Counter(ticket.item for ticket in study.ask(4)) == {"a": 1, "b": 2, "c": 1}


def test_a_study_is_not_pickled(make):
    with pytest.raises(CutlineError, match="open it there"):
        pickle.dumps(make())
