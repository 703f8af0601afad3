"""Any two abilities work together, or are refused in words."""

import contextlib
import json
import math
import os
import re
from collections import Counter, defaultdict
from functools import partial

import numpy as np
import pytest
from combinations import ITEMS, LATE_ITEMS, RATERS, REFUSED, Case, covering_rows, last_week
from matplotlib.figure import Figure
from scipy.stats import beta

import cutline
from cutline import CutlineError, Study

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::cutline.CutlineWarning"),
]
# Another seed gives other studies, in which all the pairs meet too.
CASES = [Case(row) for row in covering_rows(int(os.environ.get("CUTLINE_TEST_SEED", 0)))]


def ask(case, study, n, turn):
    return study.ask(n, rater=RATERS[turn % 3] if case.row["raters"] else None)


def tell(case, study, keep=0):
    study.tell_many((each, case.measure(each.item, each)) for each in study.open_tickets()[keep:])


def start(case, study):
    if case.row["imports"]:
        for system in case.systems:
            logs = range(1 if case.row["exact"] else 2)
            rows = [(item, case.values(item, f"log {k}", system)) for item in ITEMS[:5] for k in logs]
            study.import_results(rows, system=system)


def measure(case, study, turn):
    """A round leaves two tickets out."""
    if case.row["pace"] == "singly":
        for k in range(6):
            ask(case, study, 1, turn + k)
            tell(case, study)
    else:
        tell(case, study)
        ask(case, study, 16, turn)
        tell(case, study, keep=2)


def meddle(case, study):
    if case.row["retract"]:
        told = [each for each in study.history() if each["state"] == "told" and not each["free"]]
        study.retract(told[0]["ticket"], rater=told[-1].get("rater"))
    if case.row["add_items"]:
        study.add_items(LATE_ITEMS, **case.columns(LATE_ITEMS))
    if case.row["pause"]:
        study.pause(["i8"])


def finish(case, study):
    tell(case, study)
    # Raters take one more round. Otherwise the study goes on to its end.
    while ask(case, study, 100, turn=2):
        tell(case, study)
        if case.row["raters"]:
            break


STEPS = [start, partial(measure, turn=0), meddle, partial(measure, turn=1), finish]


def timeless(study):
    return [row | {"ticket": row["ticket"].split("-")[1], "time": None} for row in study.history()]


def evidence_in(history):
    """Each item's values. A failure that counts as a value has one."""
    values = defaultdict(list)
    for row in history:
        if row["state"] in ("told", "failed") and row["value"] is not None:
            values[row["item"]] += np.atleast_1d(row["value"]).tolist()
    return values


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def check_spending(case, history, result):
    paid = [row for row in history if not row["free"] and row["state"] not in ("open", "released")]
    assert result.spent == pytest.approx(sum(row.get("cost", 1) for row in paid))
    if case.row["costs"] != "told":
        assert result.spent <= result.budget
    elif result.spent > result.budget:
        assert any("overspent" in warning for warning in result.warnings)
    assert result.failed == sum(row["state"] == "failed" for row in history)
    values = evidence_in(history)
    for verdict in result:
        # On scale "positive" the values of one call are one observation.
        together = case.row["samples"] if case.row["scale"] == "positive" else 1
        assert verdict.n == len(values[verdict.item]) // together
        if case.row["systems"]:
            assert sum(each.n for each in verdict.systems.values()) == verdict.n
        elif case.row["scale"] != "positive":
            assert verdict.mean == (
                pytest.approx(np.mean(values[verdict.item]), abs=1e-5) if verdict.n else None
            )
        assert verdict.n <= len(case.systems) or not case.row["exact"]
        assert verdict.n <= case.keywords.get("max_per_item", math.inf)
    if case.row["raters"]:
        rated = [row for row in paid if row["rater"]]
        assert set(Counter((row["item"], row["rater"], row.get("system")) for row in rated).values()) <= {1}
        answers = Counter(row["rater"] for row in rated if row["state"] == "told")
        assert {each["rater"]: each["answers"] for each in result.raters} == answers


def check_guarantees(case, history, result):
    """They are those of the bare values. Weighed raters are about the truth, of which they prove nothing."""
    if case.row["raters"] == "weighed":
        assert {(each.low, each.high, each.settled) for each in result} == {(0, 1, False)}
        return
    # A pair that lost a value counts for nothing, and bare values don't show which pair that was.
    if case.row["systems"] and (case.row["failures"] or case.row["retract"] or case.row["raters"]):
        return
    items, samples = [verdict.item for verdict in result], case.row["samples"]
    bare = Study(items, budget=1, samples=samples, **case.question)
    counted = [row for row in history if row["state"] in ("told", "failed") and row["value"] is not None]
    for system in case.systems:
        rows = [(row["item"], row["value"]) for row in counted if row.get("system") == system]
        bare.import_results(rows, system=system)
    for verdict, plain in zip(result, bare.result(), strict=True):
        assert (verdict.low, verdict.high) == pytest.approx((plain.low, plain.high), abs=1e-4)
        assert verdict.settled == plain.settled
        assert verdict.side == plain.side or not verdict.settled


def check_guesses(case, result):
    judged = [verdict for verdict in result if verdict.side is not None]
    assert sorted(result.above + result.within + result.below) == sorted(verdict.item for verdict in judged)
    for verdict in judged:
        assert verdict.low <= verdict.estimate <= verdict.high
        assert 0 <= verdict.p_correct <= 1 + 1e-9 and 0 <= verdict.p_above <= 1 + 1e-9
        assert verdict.predicted == (verdict.n == 0) or case.row["systems"]
    assert result.expected_errors == pytest.approx(sum(1 - verdict.p_correct for verdict in judged))
    sides = ["below", "above"] + ["within"] * (case.row["line"] == "band")
    assert sum(result.how_many(side).estimate for side in sides) == pytest.approx(len(result))
    assert result.overall.low <= result.overall.estimate <= result.overall.high
    assert abs(result.overall.estimate - case.middle) < 0.35 * case.spread
    if case.row["line"] is None and (chosen := result.select(0.8, side="above")):
        assert np.mean([result[item].p_above for item in chosen]) >= 0.8 - 1e-9
    if case.row["goal"] in ("top", "bottom"):
        assert len(result.above if case.row["goal"] == "top" else result.below) == 4


def check_the_end(case, study, result):
    """A study that leaves budget unspent has a reason."""
    row = case.row
    is_spent = study.remaining < (0.05 if row["costs"] else 1) * len(case.systems)
    is_found = row["goal"] == "find" and len(result.select()) >= 3
    is_proved = result.guaranteed or result.overall_side
    if is_spent or is_found or is_proved or row["raters"]:
        return
    assert study.done
    most = len(case.systems) if row["exact"] else case.keywords.get("max_per_item", math.inf)
    most -= row["samples"] * (1 if row["exact"] else len(case.systems))
    for verdict in result:
        is_barred = verdict.item in result.set_aside or (row["pause"] and verdict.item == "i8")
        n = verdict.n * (row["samples"] if row["scale"] == "positive" else 1)
        assert is_barred or n > most or (row["goal"] == "settled" and verdict.settled)


def check_result(case, study):
    history, result = list(study.history()), study.result()
    check_spending(case, history, result)
    check_guarantees(case, history, result)
    check_guesses(case, result)
    check_the_end(case, study, result)
    json.dumps([result.as_dict(), history], allow_nan=False)
    assert not re.search(r"\bnan\b", f"{result} {result._repr_html_()}")
    halves = result.overall_by({item: int(item[1:]) % 2 for item in study.items})
    assert all(each.low <= each.estimate <= each.high for each in halves.values()) and len(halves) == 2
    if case.row["systems"] or case.row["scale"] == "positive":
        with pytest.raises(CutlineError, match="can't be used in compare"):
            cutline.compare(result, result)
        return result
    changes = cutline.compare(last_week(case.row["scale"]), result)
    assert len(changes) + len(changes.left_out) == len(result)
    assert all(0 <= each.p_regressed <= each.p_worse <= 1 + 1e-9 - each.p_better for each in changes)
    assert not re.search(r"\bnan\b", f"{changes} {json.dumps(changes.as_dict(), allow_nan=False)}")
    return result


@pytest.mark.parametrize("case", [case for case in CASES if case.row["pace"] != "batch"], ids=str)
def test_a_study_that_is_reopened_at_every_step_ends_as_one_that_never_stopped(case, tmp_path, cli):
    path, unbroken = tmp_path / "study.db", Study(ITEMS, **case.keywords)
    for step in STEPS:
        step(case, unbroken)
        with Study(ITEMS, storage=path, **case.keywords) as resumed:
            step(case, resumed)
            assert timeless(resumed) == timeless(unbroken)
    result = check_result(case, unbroken)

    side = "within" if case.row["line"] == "band" else "above"
    missing = sum(verdict.side != side or verdict.predicted for verdict in result)
    gate = [] if case.row["goal"] == "overall" else ["--require", side, "--allow", max(missing - 1, 0)]
    status = cli("status", path, "--json", *gate)
    # With one miss more than is allowed, the gate may find that it is as likely as not that there is none.
    expected = (1, 5) if missing and gate else (0, 5)
    if case.row["goal"] == "overall_side":
        expected = [{side: 0, None: 5}.get(result.overall_side, 1)]
    assert status.status in expected, status.err
    report = cli("report", path, "-o", tmp_path / "report.html")
    assert report.status == 0, report.err
    assert strict_json(status.out).items() >= json.loads(json.dumps(result.as_dict())).items()


@pytest.mark.parametrize("case", [case for case in CASES if case.row["pace"] == "batch"], ids=str)
def test_classify_in_batches_resumes_after_an_interruption(case, tmp_path, cli):
    path, calls = tmp_path / "study.db", []

    def measure_batch(items, *system_and_tickets):
        tickets = system_and_tickets[-1]
        calls.append(len(items))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return list(map(case.measure, items, tickets))

    def run():
        return cutline.classify(
            measure_batch, ITEMS, batch=6, pass_ticket=True, storage=path, **case.keywords
        )

    with Study(ITEMS, storage=path, **case.keywords) as study:
        start(case, study)
        ask(case, study, 2, turn=0)
        tell(case, study)
        with contextlib.suppress(KeyboardInterrupt):
            run()
        meddle(case, study)
        returned = run()
        result = check_result(case, study)
    assert result.plot(Figure().add_subplot()).has_data()
    assert max(calls, default=0) <= 6 and result.pending == 0
    assert returned.records() == result.records()
    shown = strict_json(cli("show", path, "i2", "--json").out)
    assert shown.items() >= result.as_dict()["items"][2].items()
    told = [ticket for ticket in shown["tickets"] if ticket["state"] == "told" and not ticket["free"]]
    assert len(told) * case.row["samples"] <= shown["n"]
    assert all(ticket["note"] == f"try {ticket['repeat']}" for ticket in told)


@pytest.mark.parametrize("pair", REFUSED, ids=lambda pair: str(Case(dict(pair))))
def test_what_cannot_go_together_is_refused_before_anything_is_stored(pair, tmp_path):
    with pytest.raises(CutlineError, match=REFUSED[pair]):
        Study(ITEMS, storage=tmp_path / "study.db", **Case(dict(pair)).keywords)
    assert not list(tmp_path.iterdir())


def test_find_ends_at_the_same_ticket_however_often_the_study_is_reopened(tmp_path):
    case, path = Case({"policy": "hdoc"}), tmp_path / "study.db"
    keywords = case.keywords | {"find": 5, "precision": 0.9, "budget": 200}
    unbroken = Study(ITEMS, **keywords)
    while not unbroken.done:
        with Study(ITEMS, storage=path, **keywords) as resumed:
            for study in (unbroken, resumed):
                study.tell_many((each, case.measure(each.item, each)) for each in study.ask(3))
            assert (timeless(resumed), resumed.done) == (timeless(unbroken), unbroken.done)
    assert unbroken.remaining and len(unbroken.result().select()) >= 5


@pytest.mark.parametrize("told_apart_by", ["earlier", "costs"])
def test_the_gate_passes_no_item_on_a_prediction(told_apart_by, tmp_path, cli):
    old, new, passes = tmp_path / "old.db", tmp_path / "new.db", [(k, 1) for k in range(6)] * 60
    with Study(range(6), threshold=0.1, budget=1, storage=old) as study:
        study.import_results(passes)
        given = study.result() if told_apart_by == "earlier" else [1, 2, 3, 4, 5, 6]
    with Study(range(6), threshold=0.1, budget=9, storage=new, **{told_apart_by: given}) as study:
        study.import_results(row for row in passes if row[0] != 3)
        assert study.result()[3].predicted and len(study.result().above) == 6
    for gate, status in [
        (["--require", "above"], 5),
        (["--require", "above", "--certainty", "60%"], 5),
        (["--no-regression", old], 5),
    ]:
        assert cli("status", new, *gate).status == status
        assert cli("status", new, *gate, "--allow", 1).status == 0


@pytest.mark.parametrize(("side", "ones"), [("above", 3), ("below", 7)])
def test_the_gate_counts_the_tolerance_between_two_sides_once(side, ones, tmp_path, cli):
    with Study(["a"], threshold=(0.3, 0.7), tolerance=0.1, budget=1, storage=tmp_path / "s.db") as study:
        study.import_results(("a", k < ones) for k in range(10))
    # A lone item has Jeffreys' prior.
    chance, gate = beta.sf(0.2, 3.5, 7.5), ["--require", "within", "--require", side, "--certainty"]
    statuses = [cli("status", tmp_path / "s.db", *gate, chance + gap).status for gap in (-0.02, 0.02)]
    assert statuses == [0, 5]
