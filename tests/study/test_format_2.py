"""Studies that were left mid-run in format 2, and use all that it stores, open whole and go on."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from dumps import restore
from postgres_server import execute

from cutline import Study

FOLDER = Path(__file__).with_name("format_2")
SAID = json.loads((FOLDER / "mid_run.json").read_text())
ITEMS = [f"item{k}" for k in range(12)]
# Best guesses may get better, so only what was given, counted or guaranteed is held to.
SETTINGS = ("threshold", "top", "bottom", "find", "precision", "scale", "policy", "has_costs", "samples")
TOTALS = ("budget", "spent", "remaining", "pending", "failed")
FIELDS = ("item", "n", "mean", "failed", "settled")


def test_history_totals_and_guarantees_are_as_they_were(stored):
    restore(FOLDER, stored)
    for name, said in SAID.items():
        with Study.open(stored, name=name) as study:
            result, then = study.result().as_dict(), said["result"]
            assert [list(row.values())[: len(said["history"][0])] for row in study.history()] == said[
                "history"
            ]
        assert {key: result[key] for key in SETTINGS + TOTALS} == {
            key: then[key] for key in SETTINGS + TOTALS
        }
        for row, old in zip(result["items"], then["items"], strict=True):
            assert [row[key] for key in FIELDS] == old[:5], name
            # With weighed raters the interval is now about the truth, and no longer about the votes.
            assert name == "raters" or [row["low"], row["high"]] == pytest.approx(old[5:], abs=1e-6), name
        assert result["helped"].keys() == then["helped"].keys()
        for rater, old in zip(result["raters"], then["raters"], strict=True):
            assert all(rater[key] == old[key] for key in ("rater", "answers", "open"))


def test_the_call_that_made_each_study_resumes_it_and_it_goes_on(stored):
    restore(FOLDER, stored)
    for name, said in SAID.items():
        if said["settings"] is None:
            continue
        with Study(ITEMS, storage=stored, name=name, **said["settings"]) as study:
            asked = [ticket.item for ticket in study.ask(8)]
            # Only the paper's policies choose as they did. A search that had ended may need more to be sure.
            assert asked == said["next"] if name == "memory" else len(asked) == 8
            study.tell_many((ticket, 1) for ticket in study.open_tickets())
            rows = [row for row in study.history() if not row["free"] and row["state"] != "released"]
            assert (study.spent, study.pending) == (pytest.approx(sum(row.get("cost", 1) for row in rows)), 0)


def test_a_study_run_by_files_remembers_its_cells_files_and_raters(stored, cli, tmp_path):
    study = restore(FOLDER, stored), "--name", "files"
    (tmp_path / "log.csv").write_text("item,value,rater\na,no,r1\nb,yes,r1\nb,yes,r2\n")
    assert cli("tell", *study, tmp_path / "log.csv", "--rater-column=rater").status == 0
    assert [row["n"] for row in json.loads(cli("status", *study, "--json").out)["items"]] == [1, 2]
    assert cli("ask", *study, "-n", 2, "--raters", "r2", "-o", tmp_path / "{rater}.csv").status == 0
    sheet = (tmp_path / "r2.csv").read_text()
    assert "First" in sheet and "Second" not in sheet


def test_what_the_plugin_said_of_its_verdicts_is_kept(stored):
    with Study.open(restore(FOLDER, stored)) as study:
        assert any("test_c.py::test_shelved" in warning for warning in study.result().warnings)


def test_the_plugin_adds_a_night_to_its_study(tmp_path):
    path = restore(FOLDER, tmp_path / "study.db")
    (tmp_path / "test_a.py").write_text("def test_flaky(): pass")
    options = [
        "-p",
        "no:randomly",
        "--cutline-threshold=90%",
        "--cutline-budget=3",
        f"--cutline-study={path}",
    ]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True)
    with Study.open(path) as study:
        added = list(study.history())[len(SAID["default"]["history"]) :]
    told = [(row["item"], row["value"]) for row in added if row["state"] == "told"]
    assert told == [("test_a.py::test_flaky", 1)] * 3, done.stdout + done.stderr


def test_a_reader_who_may_not_migrate_sees_the_whole_study(postgres):
    url = restore(FOLDER, postgres.new_database())
    reader = f"{url}?options=-c%20default_transaction_read_only%3Don"
    for name in ("features", "costs", "raters", "default"):
        with Study.open(reader, name=name) as study:
            assert [row["ticket"] for row in study.history()] == [row[0] for row in SAID[name]["history"]]
            assert study.result().as_dict()["helped"].keys() == SAID[name]["result"]["helped"].keys()
    assert execute(url, "SELECT version FROM cutline_format")[0][0] == 2
    Study.open(url).close()
    assert execute(url, "SELECT version, count(system) FROM cutline_format, cutline_tickets GROUP BY 1")[
        0
    ] == (3, 0)
