"""A study of two systems, by sheets and by logs."""

import json
from pathlib import Path

import pytest
from cli_files import rows_of, save

from cutline import Study

SETTINGS = ("--systems", "old,new", "--threshold=-0.25", "--budget", 100)


@pytest.fixture
def desk(empty_desk):
    empty_desk("init", "items.csv", *SETTINGS)
    return empty_desk


def told():
    with Study.open("s.db") as study:
        rows = [row for row in study.history() if row["state"] == "told"]
    return sorted((row["system"], row["item"], row["value"]) for row in rows)


def log(folder, model, score, run):
    samples = [{"id": item, "scores": {"match": {"value": score}}} for item in "ab"]
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "log.json").write_text(
        json.dumps({"eval": {"model": model, "run_id": run}, "samples": samples})
    )
    return f"{folder}/log.json"


def test_two_logs_seed_a_study_that_goes_on(desk):
    desk("tell", log("old", "m1", "C", "x"), "--system", "old", "--free")
    assert "for the other system" in desk("tell", "old/log.json", "--system", "new", status=2)
    for _ in range(2):
        desk("tell", log("new", "m2", "C", "y"), "--system", "new", "--free")
    desk("tell", log("new", "m2", "I", "y"), "--system", "new", "--free", "--replace")
    assert told() == [("new", "a", 0), ("new", "b", 0), ("old", "a", 1), ("old", "b", 1)]
    assert "model 'm1'" in desk("tell", log("more", "m1", "C", "z"), "--system", "new", status=2)
    assert "old: 1 value" in desk("show", "a") and "new: 0  [" in desk("show", "a")
    assert len(desk.ask(6)) == 6
    desk("status", "-o", "v.csv")
    assert [rows_of("v.csv")[0][name] for name in ("n_old", "n_new", "text")] == ["1", "1", "About a"]


@pytest.mark.parametrize(
    ("options", "message"), [((), "Add --system old or"), (("--system", "x"), "no system 'x'")]
)
def test_values_need_a_known_system(desk, options, message):
    save("r.csv", [{"item": "a", "value": 1}])
    assert message in desk("tell", "r.csv", *options, status=2)
    assert told() == []


@pytest.mark.parametrize("dropped", ["ticket", "system"])
def test_a_sheet_names_each_row_s_system(desk, dropped):
    rows = [row | {"value": int(row["system"] == "old")} for row in desk.ask(8)]
    save("r.csv", [{key: cell for key, cell in row.items() if key != dropped} for row in rows])
    desk("tell", "r.csv", "--system", "old", status=2)
    assert "0 open" in desk("tell", "r.csv")
    assert told() == sorted((row["system"], row["item"], row["value"]) for row in rows)


def test_a_blind_sheet(desk):
    desk("ask", "-n", 2, "--hide", "system", "-o", "b.csv")
    assert list(rows_of("b.csv")[0]) == ["ticket", "item", "text", "value"]
