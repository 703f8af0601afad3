"""Studies that were left mid-run in format 3, and use all that it added, open whole and go on."""

import json
from pathlib import Path

import pytest
from dumps import restore

from cutline import CutlineError, Study, classify

FOLDER = Path(__file__).with_name("format_3")
SAID = json.loads((FOLDER / "mid_run.json").read_text())
ITEMS = [f"item{k}" for k in range(24)]


def test_history_totals_and_values_are_as_they_were(stored):
    restore(FOLDER, stored)
    for name, said in SAID.items():
        with Study.open(stored, name=name) as study:
            result, columns = study.result(), len(said["history"][0])
            assert [list(row.values())[:columns] for row in study.history()] == said["history"]
            assert [study.budget, study.spent, study.pending, result.failed] == said["totals"]
        for verdict, old in zip(result, said["items"], strict=True):
            assert [verdict.item, verdict.n, verdict.mean] == pytest.approx(old), name


def test_the_call_that_made_each_study_resumes_it_and_it_goes_on(tmp_path):
    path = restore(FOLDER, tmp_path / "study.db")
    for name, said in SAID.items():
        if said["settings"] is not None:
            with Study(ITEMS, storage=path, name=name, **said["settings"]) as study:
                assert study.ask(2), name
                study.tell_many((ticket, 1) for ticket in study.open_tickets())
                assert study.spent > said["totals"][1] and study.pending == 0


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
def test_a_run_remembers_its_items_and_the_values_of_its_jump(stored):
    def run(prompts):
        options = {"threshold": 0.5, "budget": 150, "costs": 1, "policy": "uniform", "accept_jumps": True}
        return classify(lambda _: 0, prompts, storage=stored, name="jump", **options)

    restore(FOLDER, stored)
    prompts = {item: f"Prompt of {item}" for item in ITEMS}
    with pytest.raises(CutlineError, match="for 1 item: 'item3'"):
        run(prompts | {"item3": "Edited"})
    result = run(prompts)
    # One try was billed half, and gave no value.
    assert sum(verdict.n for verdict in result) == len(list(Study.open(stored, name="jump").history())) - 1


def test_commands_remember_their_files_and_their_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    restore(FOLDER, "s.db")
    Path("items.csv").write_text("item,text\na,First\nb,Second\n")
    Path("log.csv").write_text("item,value\na,no\nb,yes\nb,yes\n")
    assert "Nothing changed" in cli("tell", "s.db", "log.csv", "--name=files", "--system=old").out
    run = ["run", "items.csv", "--threshold=0.5", "--budget=9", "--study=s.db", "--name=command", "--"]
    assert "Nothing was measured" in cli(*run, "true", "{text}").err
    assert "another command" in cli(*run, "false", "{text}").err
