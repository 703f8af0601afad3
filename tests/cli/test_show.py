import json

import pytest

from cutline import Study


@pytest.fixture
def path(tmp_path):
    options = {"threshold": 0.5, "budget": 10, "costs": 0.5, "samples": 3, "policy": "uniform"}
    with Study([7, "other"], storage=tmp_path / "s.db", **options) as study:
        study.pause(["other"])
        good, bad, failed, wrong, released, _ = study.ask(6)
        study.tell(good, [1, 1, 1], note="fine", cost=0.25)
        study.tell(bad, [0, 1], note="line one\n\x1b[31mline two", rater="r1")
        study.fail(failed, "timed out")
        study.tell(wrong, [0])
        study.retract(wrong), study.release(released)
    return tmp_path / "s.db"


def test_failures_come_first_with_their_notes(cli, path):
    shown = cli("show", path, "7")
    verdict, tickets = shown.out.split("\n\n")
    assert (
        shown.status == 0 and verdict.startswith("7: above (threshold 0.5)") and "5, with mean 0.8" in verdict
    )
    assert [line.partition("  [")[0] for line in tickets.splitlines()] == [
        *("failed", "    timed out"),
        *("0 1", "    line one", "    \\x1b[31mline two"),
        *("1 1 1", "    fine"),
        "open",
        "retracted (0)",
    ]
    assert "by r1" in tickets and "cost 0.25" in tickets


def test_json_has_the_verdict_and_the_tickets(cli, path):
    shown = json.loads(cli("show", path, "7", "--json").out)
    assert (shown["item"], shown["n"], shown["mean"], shown["failed"]) == (7, 5, 0.8, 1)
    assert [row["value"] for row in shown["tickets"]] == [None, [0, 1], [1, 1, 1], None, [0]]


def test_an_item_with_no_value_and_one_that_is_unknown(cli, path):
    assert "other has no value yet" in cli("show", path, "other").out
    assert json.loads(cli("show", path, "other", "--json").out)["tickets"] == []
    unknown = cli("show", path, "absent")
    assert unknown.status == 2 and "no item 'absent'" in unknown.err


def test_where_lower_is_better_the_highest_values_come_first(cli, tmp_path):
    keywords = {"systems": ("old", "new"), "scale": "positive", "threshold": 1.05, "budget": 1}
    with Study(["a"], storage=tmp_path / "s.db", **keywords) as study:
        study.import_results([("a", 2), ("a", 9), ("a", 4)], system="new")
    tickets = json.loads(cli("show", tmp_path / "s.db", "a", "--json").out)["tickets"]
    assert [ticket["value"] for ticket in tickets] == [9, 4, 2]
