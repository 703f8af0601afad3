"""Tickets that bring several values."""

import numpy as np
import pytest

from cutline import CutlineError, Measurement, Study

NAN = float("nan")


@pytest.fixture(params=["memory", "sqlite"])
def make(request, tmp_path):
    storage = tmp_path / "s.db" if request.param == "sqlite" else None
    usual = {"threshold": 0.5, "budget": 50, "samples": 4, "policy": "uniform", "storage": storage}
    return lambda **settings: Study(["a"], **usual | settings)


@pytest.mark.parametrize(
    ("told", "kept"),
    [
        ([1, 0, 1, 1], [1, 0, 1, 1]),
        (np.array([True, False]), [1, 0]),
        (np.array([1, 0, NAN, 0])[::-1], [0, 0, 1]),
        (np.ma.array([1, 0, 1], mask=[0, 1, 0]), [1, 1]),
        ((1, None), [1]),
        (np.float32(1), [1]),
        ([], None),
        ([None, NAN], None),
    ],
)
def test_each_value_counts_and_the_ticket_is_spent_once(make, told, kept):
    study = make()
    (ticket,) = study.ask()
    for _ in range(2):
        study.tell(ticket, told)
    verdict, (row,) = study.result()["a"], study.history()
    assert (study.spent, row["value"], verdict.failed) == (1, kept, kept is None)
    assert (verdict.n, verdict.mean) == ((len(kept), np.mean(kept)) if kept else (0, None))


@pytest.mark.parametrize(
    ("told", "cause"),
    [
        ([1] * 5, "5 values.*at most 4.*samples=5"),
        (np.array([1, 0.5]), "0.5"),
        (np.array([1, -1]), "-1"),
        (["1", "0"], "'1'"),
        (np.ones((2, 2)), "takes 0 or 1"),
        ({0, 1}, "takes 0 or 1"),
    ],
)
def test_a_bad_list_leaves_the_ticket_to_be_told(make, told, cause):
    study = make()
    (ticket,) = study.ask()
    with pytest.raises(CutlineError, match=cause):
        study.tell(ticket, told)
    assert (study.pending, study.result()["a"].n) == (1, 0)


def test_a_list_needs_samples():
    study = Study(["a"], threshold=0.5, budget=5)
    with pytest.raises(CutlineError, match="samples=2"):
        study.tell(study.ask()[0], [1, 0])


@pytest.mark.parametrize(("scale", "low"), [((1, 5), 1), ("real", 1e9)])
def test_the_verdict_is_that_of_the_same_values_told_singly(make, scale, low):
    values = low + np.random.default_rng(0).integers(0, 5, (9, 4))
    several, singly = (
        make(scale=scale, threshold=low + 1),
        make(scale=scale, threshold=low + 1, samples=1, name="x"),
    )
    tickets = several.ask(8)
    several.tell_many(zip(tickets, values, strict=False))
    several.import_results([("a", values[8])])
    several.retract(tickets[3])
    singly.import_results(("a", value) for value in np.delete(values, 3, axis=0).ravel())
    assert several.result().records() == singly.result().records()
    with pytest.raises(CutlineError, match=r"already has the value \["):
        several.tell(tickets[0], values[0][:2])


def test_an_open_ticket_weighs_on_the_guarantee_with_all_its_values(make):
    several, singly = make(), make(samples=1, name="x")
    for study, tickets in ((several, 2), (singly, 8)):
        study.import_results([("a", 1)] * 20)
        study.ask(tickets)
    assert several.result()["a"] == singly.result()["a"]


def test_max_per_item_counts_values(make):
    study = make(max_per_item=10)
    study.tell_many(zip(study.ask(9), ([1, 0, 1, 1], [1, 0]), strict=True))
    assert len(study.ask(9)) == 1
    with pytest.raises(CutlineError, match="max_per_item counts values"):
        make(max_per_item=3, name="x")


def test_failure_value_stands_for_each_value_that_failed(make):
    study = make(failure_value=0)
    one, two = study.ask(2)
    study.tell(one, [1, None, 1])
    assert not study.result().warnings
    study.fail(two)
    assert [row["value"] for row in study.history()] == [[1, 0, 1], [0, 0, 0, 0]]
    assert "not independent" in study.result().warnings[0]
    study.tell(two, [1])
    assert (study.result()["a"].n, study.spent) == (4, 2)


@pytest.mark.parametrize("samples", [8, 5000])
def test_auto_spends_on_the_close_call(samples):
    rng, rates = np.random.default_rng(0), {"low": 0.05, "close": 0.501, "high": 0.95}
    study = Study(rates, threshold=0.5, budget=30, samples=samples)
    while tickets := study.ask():
        study.tell(tickets[0], rng.random(samples) < rates[tickets[0].item])
    assert study.result()["close"].n >= 20 * samples


@pytest.mark.parametrize("samples", [1, 2])
def test_a_list_of_measurements_is_refused_with_the_form_to_use(samples):
    study = Study(["a"], threshold=0.5, budget=1, samples=samples, policy="uniform")
    with pytest.raises(CutlineError, match=r"list of Measurements.*Measurement\(\[1, 0, 1\]"):
        study.tell(study.ask()[0], [Measurement(1), Measurement(0)])
