"""Running two systems on one budget."""

import itertools
import os
import pickle
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import pytest
from kills import FORK

import cutline
from cutline import CutlineError, Halted, Measurement, Study

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning", "ignore:.*multi-threaded.*fork")
RATES = {"systems": ("old", "new"), "threshold": -0.25, "policy": "uniform"}
TIMES = RATES | {"scale": "positive", "threshold": 1.05}


def history(path):
    with Study.open(path) as study:
        return list(study.history())


def test_a_ticket_names_its_system_and_unpacks_to_three(stored):
    with Study(["a"], budget=2, storage=stored, **RATES) as study:
        tickets = study.ask(2)
    with Study.open(stored) as study:
        names = [ticket.system for ticket in pickle.loads(pickle.dumps(study.open_tickets()))]
        assert names == [ticket.system for ticket in tickets] == [row["system"] for row in study.history()]
    assert sorted(names) == ["new", "old"] and [(item, k) for _, item, k in tickets] == [("a", 0), ("a", 1)]
    assert Study(["a"], threshold=0.5, budget=1).ask()[0].system is None


def test_imported_values_need_a_known_system():
    study = Study(["a"], budget=2, **RATES)
    for system, message in [(None, "need a system"), ("newer", "no system 'newer'. Give 'old' or 'new'")]:
        with pytest.raises(CutlineError, match=message):
            study.import_results([("a", 1)], system=system)
    with pytest.raises(CutlineError, match="doesn't compare"):
        Study(["a"], threshold=0.5, budget=1).import_results([("a", 1)], system="old")
    study.import_results([("a", 1)] * 3, system="old")
    study.import_results([("a", 0)] * 3, system="new")
    assert (study.result()["a"].mean, study.spent, len(list(study.history()))) == (-1, 0, 6)


@pytest.mark.parametrize("samples", [1, 3])
def test_measure_is_given_the_system(classify, samples):
    def measure(item, system, ticket):
        assert (item, system) == (ticket.item.upper(), ticket.system)
        return [item == "SAME" or system == "old"] * samples

    result = classify(
        measure, {"same": "SAME", "w": "W"}, budget=20, samples=samples, pass_ticket=True, **RATES
    )
    assert ([verdict.mean for verdict in result], result.spent, result.failed) == ([0, -1], 20, 0)
    with pytest.raises(CutlineError, match=r"measure\(item, system\)"):
        cutline.classify(lambda item: 1, ["a"], budget=2, **RATES)


def test_a_batch_has_one_system(classify):
    def measure(items, system, tickets):
        sizes.append(len(items))
        return [1 + (system == "new") + (ticket.system != system) for ticket in tickets]

    sizes = []
    result = classify(measure, range(4), budget=32, batch=8, pass_ticket=True, **TIMES)
    assert sizes == [8] * 4 and [verdict.mean for verdict in result] == pytest.approx([2] * 4)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_pair_runs_back_to_back_on_one_worker_in_random_order(workers, tmp_path):
    def measure(item, system):
        calls.setdefault(threading.get_ident(), []).append((item, system))
        time.sleep(0.001)
        return 1

    calls, options = {}, TIMES | {"budget": 121, "storage": tmp_path / "s.db"}
    with Study(range(6), **options) as study:
        study.import_results([(0, 1)], system="old")
    cutline.classify(measure, range(6), workers=workers, **options)
    # The imported value's partner runs alone.
    first = next(row for row in history(tmp_path / "s.db") if row["item"] == 0 and not row["free"])
    assert first["system"] == "new"
    for own in calls.values():
        if len(own) % 2:
            own.remove((0, "new"))
    pairs = [pair for own in calls.values() for pair in zip(own[::2], own[1::2], strict=True)]
    assert len(pairs) == 60 and all(a[0] == b[0] and a[1] != b[1] for a, b in pairs)
    assert 12 < sum(a[1] == "old" for a, _ in pairs) < 48


def where_it_ran(item, system):
    time.sleep(0.01)
    if (item, system) == ("broken", "new"):
        raise ValueError("no build")
    return Measurement(1, note=str(os.getpid()))


def test_a_pair_stays_in_one_process_and_a_failure_spares_its_other_half(tmp_path):
    with ProcessPoolExecutor(2, FORK) as pool:
        options = TIMES | {"budget": 40, "executor": pool, "storage": tmp_path / "s.db"}
        result = cutline.classify(where_it_ran, ["a", "b", "broken"], **options)
    rows = history(tmp_path / "s.db")
    for item in "ab":
        notes = [row["note"] for row in rows if row["item"] == item]
        assert notes[1::2] == notes[::2][: len(notes) // 2]
    assert {(row["item"], row["system"]) for row in rows if row["state"] == "failed"} == {("broken", "new")}
    assert result.set_aside == ["broken"]


@pytest.mark.parametrize("options", [RATES, TIMES])
def test_one_system_that_is_down_halts_the_run(options):
    with pytest.raises(Halted, match="with system 'new'") as caught:
        cutline.classify(lambda _, system: 1 / (system == "old"), range(100), budget=2000, **options)
    assert caught.value.result.spent < 200


def test_a_time_that_is_not_positive_is_refused_and_its_partner_is_kept(classify, tmp_path):
    values = iter([1, 2, 0, 3])
    with pytest.raises(CutlineError, match=r"value 0.*positive"):
        classify(lambda *_: next(values), ["a"], budget=8, storage=tmp_path / "s.db", **TIMES)
    assert [row["value"] for row in history(tmp_path / "s.db")] == [1, 2, None, 3]


@pytest.mark.parametrize("options", [RATES, TIMES])
def test_each_system_has_its_own_costs(options):
    calls = Counter()
    costs = {"old": 0.01, "new": [0.1, 0.2]}
    result = cutline.classify(
        lambda *call: calls.update([call]) or 1, ["a", "b"], budget=1, costs=costs, **options
    )
    prices = {("a", "new"): 0.1, ("b", "new"): 0.2}
    assert 0.8 < result.spent == pytest.approx(sum(n * prices.get(call, 0.01) for call, n in calls.items()))
    assert result.spent <= 1
    with pytest.raises(CutlineError, match="costs by system must have the keys"):
        Study(["a"], budget=1, costs={"old": 1, "newer": 2}, **options)


def test_each_system_learns_its_own_costs(stored):
    with Study(range(4), budget=100, costs=1, storage=stored, **TIMES) as study:
        for ticket in study.ask(4):
            study.tell(ticket, 1, cost=5 if ticket.system == "new" else 0.5)
    with Study.open(stored) as study:
        for ticket in itertools.islice(iter(lambda: study.ask()[0], None), 8):
            before = study.spent
            study.tell(ticket, 1)
            assert study.spent - before == (5 if ticket.system == "new" else 0.5)
