"""Budgets in money: the cap, told costs, what they teach, and exact sums."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

from cutline import CutlineError, Measurement, Study
from cutline.study import Driver, writes

ITEMS = ["a", "b", "c"]


@pytest.fixture(params=["memory", "sqlite"])
def make(request, tmp_path):
    storage = tmp_path / "s.db" if request.param == "sqlite" else None
    usual = {"threshold": 0.5, "policy": "uniform", "storage": storage}
    return lambda items=ITEMS, **settings: Study(items, **usual | settings)


def held(study):
    return {ticket.item: Driver(study).find([ticket])[0].charge for ticket in study.ask(len(study.items))}


@pytest.mark.parametrize(
    "costs",
    [[1, 2, 4], np.array([1, 2, 4]), {"c": 4, "b": Decimal(2), "a": 1.0, "other": None}, iter([1, 2, 4])],
)
def test_costs_come_in_order_or_by_id(costs):
    assert held(Study(ITEMS, threshold=0.5, budget=99, costs=costs, policy="lsa")) == {"a": 1, "b": 2, "c": 4}


def test_a_series_is_matched_by_id_only_if_its_index_is_plainly_the_ids():
    series = pytest.importorskip("pandas").Series
    make = lambda items, costs: held(Study(items, threshold=0.5, budget=99, costs=costs, policy="lsa"))  # noqa: E731
    assert make(["a", "b"], series({"b": 2, "a": 1})) == {"a": 1, "b": 2}
    assert make([1, 0], series([5, 7])) == {1: 5, 0: 7}
    with pytest.raises(CutlineError, match="to_dict"):
        make([0, 1], series([5, 7], index=[1, 0]))


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ([1, -2, 1], "item 'b' must be a positive number, not -2"),
        ([1, np.inf, 1], "item 'b' must be a positive"),
        ([1, np.nan, 1], "item 'b' is missing"),
        ({"a": 1, "b": 1}, "item 'c' is missing"),
        ([1, 0, 1], "item 'b' is 0"),
        ([1, "2", 1], "item 'b' must be"),
        ([1, 2], "2 costs for 3 items"),
        ([1, 2, 3, 4], "more than 3 costs"),
        (1e-13, "another unit"),
        (True, "positive number"),
        ("cheap", "a number, a list"),
    ],
)
def test_bad_costs_are_refused(costs, cause):
    with pytest.raises(CutlineError, match=cause):
        Study(ITEMS, threshold=0.5, budget=1, costs=costs)


def test_a_list_of_costs_needs_items_in_an_order():
    with pytest.raises(CutlineError, match="no order"):
        Study(set(ITEMS), threshold=0.5, budget=1, costs=[1, 2, 3])


@pytest.mark.parametrize("policy", ["auto", "uniform"])
def test_the_cap_is_hard_and_what_is_left_buys_nothing(make, policy):
    costs = {"a": 0.07, "b": 0.3, "c": 5.0}
    study = make(budget=2.0, costs=costs, policy=policy)
    tickets = study.ask(1000)
    total = sum(Decimal(str(costs[ticket.item])) for ticket in tickets)
    assert Decimal("1.93") < total <= 2
    assert (study.spent, study.pending, study.remaining) == (0, len(tickets), float(2 - total))
    assert study.ask() == [] and not study.done
    study.release(tickets.pop())
    tickets += study.ask(9)
    study.tell_many((ticket, 1) for ticket in tickets)
    assert study.done and 1.93 < study.spent <= 2
    study.add_budget(50.5)
    assert "c" in {ticket.item for ticket in study.ask(1000)}


def test_sums_do_not_drift():
    study = Study(ITEMS, threshold=0.5, budget=30 * 0.03 * 1000, costs=0.1 + 0.2, policy="uniform")
    while tickets := study.ask(7):
        study.tell_many((ticket, 1) for ticket in tickets)
    assert (study.spent, study.remaining, sum(v.n for v in study.result())) == (900, 0, 3000)


def test_a_told_cost_replaces_the_expected_one_and_is_learned(make):
    study = make(budget=10, costs=0.1)
    a, b, c = sorted(study.ask(3), key=lambda ticket: ticket.item)
    study.tell(a, 1, cost=0.5)
    assert (study.spent, study.remaining) == (0.5, 9.3)
    study.tell(b, Measurement(0, "why", 0.1))
    study.tell(c, 1)
    assert study.spent == 0.7
    # Nothing was told of c, and the others cost three times the guess.
    assert held(study) == {"a": 0.5, "b": 0.1, "c": 0.3}
    assert {row["item"]: (row["cost"], row["note"]) for row in list(study.history())[:3]}["b"] == (0.1, "why")


def test_an_overspend_is_shown_and_ends_the_study(make):
    study = make(budget=1, costs=0.25)
    for ticket in study.ask(2):
        study.tell(ticket, 1, cost=0.6)
    result = study.result()
    assert study.done and (result.spent, study.remaining, result.as_dict()["overspent"]) == (1.2, 0, 0.2)
    assert "overspent by 0.20" in result.warnings[0] and "Spent 1.20 of 1 " in str(result)


@pytest.mark.parametrize("cost", [-1, np.inf, np.nan, "1"])
def test_a_bad_told_cost_leaves_the_ticket_to_be_told(make, cost):
    study = make(budget=1, costs=0.1)
    (ticket,) = study.ask()
    with pytest.raises(CutlineError, match="cost must be a number, 0 or more"):
        study.tell(ticket, 1, cost=cost)
    study.tell(ticket, 1, cost=0.2)
    assert (study.spent, study.result()[ticket.item].n) == (0.2, 1)


def test_bills_that_come_twice_late_or_for_a_second_try(make):
    study = make(budget=10, costs=1)
    one, two, three = study.ask(3)
    study.tell(one, 1)
    for _ in range(2):
        study.tell(one, 1, cost=0.25)
    with pytest.raises(CutlineError, match=r"already has the cost 0\.25"):
        study.tell(one, 1, cost=0.5)
    study.retract(one)
    study.tell(one, 1, cost=0.5)
    assert study.spent == 0.5
    study.fail(two, "timed out", cost=2)
    for _ in range(2):
        study.tell(two, 1, cost=0.125)
    study.release(three)
    study.tell(three, 0)
    study.import_results([("a", 1, None, 7.0)])
    assert study.spent == 0.5 + 2 + 0.125 + 1
    assert sum(row["cost"] for row in study.history() if not row["free"]) == study.spent


def test_a_study_that_is_never_billed_ends():
    study = Study(ITEMS, threshold=0.5, budget=20, costs=0.1, policy="uniform")
    for count in range(1, 1000):
        study.tell(study.ask()[0], count % 2, cost=0)
        if study.done:
            break
    assert count == 200 and "cost 0" in study.result().warnings[0]


def test_a_cost_told_to_a_study_without_costs_is_kept_and_warned_of(make):
    study = make(budget=5)
    study.tell(study.ask()[0], 1, cost=0.3)
    assert (study.spent, next(study.history())["cost"]) == (1, 0.3)
    assert "counts tickets" in study.result().warnings[0]


def test_added_items_need_costs_unless_there_is_one_guess(make):
    study = make(budget=99, costs=2)
    study.add_items(["d"])
    study.add_items(["a", "e"], costs=[9, 3])
    with pytest.raises(CutlineError, match="'f' has none"):
        study.add_items(["f"])
    assert held(study) == {"a": 2, "b": 2, "c": 2, "d": 2, "e": 3}
    with pytest.raises(CutlineError, match="counts tickets"):
        Study(ITEMS, threshold=0.5, budget=9).add_items(["d"], costs=1)


def test_a_driver_can_give_a_study_costs_later(make):
    study = make(budget=5)
    told, out = study.ask(2)
    study.tell(told, 1)

    @writes
    def switch(study):
        Driver(study).set_columns({"cost": np.full(3, 0.25)})
        Driver(study).set_remaining(1.0)

    switch(study)
    study.tell(out, 1)
    assert (len(study.ask(9)), study.spent, study.budget) == (4, 2, 3)


def test_a_stored_study_resumes_to_the_cent_and_chooses_as_if_it_had_not_stopped(stored):
    rng = np.random.default_rng(0)
    bills, rates = rng.lognormal(-4, 1, 12).round(4) + 0.0001, rng.uniform(size=12)
    settings = {"threshold": 0.5, "budget": 1.37, "costs": np.linspace(0.01, 0.03, 12), "samples": 3}

    def run(reopen):
        rng, asked = np.random.default_rng(1), []
        while tickets := (study := reopen()).ask(15):
            asked += [ticket.item for ticket in tickets]
            study.tell_many((t, rng.random(3) < rates[t.item], None, bills[t.item]) for t in tickets)
            study.close()
        study.close()
        return asked, study.spent

    whole = Study(range(12), **settings)
    asked, spent = run(lambda: Study(range(12), storage=stored, **settings))
    assert (asked, spent) == run(lambda: whole)
    assert spent == float(sum(Decimal(f"{bills[item]:.4f}") for item in asked))
    for change, cause in [
        ({"costs": None, "budget": 9}, "costs, and none"),
        ({"costs": 0.5}, "a cost of 0.01"),
    ]:
        with pytest.raises(CutlineError, match=cause):
            Study(range(12), storage=stored, **settings | change)


def tickets_of(**settings):
    rng, rates, asked = np.random.default_rng(0), np.linspace(0.3, 0.7, 40), []
    study = Study(range(40), threshold=0.5, **settings)
    while tickets := study.ask():
        asked.append(tickets[0].item)
        study.tell(tickets[0], rng.random() < rates[asked[-1]])
    return asked


def test_equal_costs_change_no_choice():
    assert tickets_of(budget=4, costs=0.01) == tickets_of(budget=400)


def test_a_round_gives_a_costly_item_as_many_tickets_as_it_is_worth():
    study = Study(range(40), threshold=0.5, budget=40_000, costs=[1, 1, 1, 30] * 10)
    counts = Counter(ticket.item % 4 for ticket in study.ask(4000))
    assert 2 * 10 < counts[3] < counts[0]


def test_auto_buys_less_of_what_costs_more_and_none_of_what_is_not_worth_it():
    costs = [1, 10] * 20
    costs[0] = 900
    counts = Counter(costs[item] for item in tickets_of(budget=2000, costs=costs))
    assert counts[1] > 3 * counts[10] > 0 == counts[900]


def test_a_budget_that_buys_nothing_is_warned_of(make):
    study = make(budget=0.05, costs={"a": 0.07, "b": 0.3, "c": 5.0})
    assert study.ask() == []
    assert study.result().warnings[0].startswith("The budget of 0.05 buys nothing: the cheapest ticket")
    study.add_budget(0.02)
    assert study.result().warnings == [] and len(study.ask()) == 1
