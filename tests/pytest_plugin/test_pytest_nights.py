"""The plugin's study file, from one session to the next."""

import signal
import subprocess
import sys

import pytest

from cutline import Study
from cutline.cli import main

STUDY = "--cutline-study=flaky.db"
STEADY = "def test_steady(): note('steady')\n"
FLAKY = "def test_flaky(): assert passes('flaky', 3)\n"
REPAIRED = "def test_flaky(): note('flaky')\n"
FLAKY_ID = "test_a.py::test_flaky"


def stored(path="flaky.db"):
    with Study.open(path) as study:
        return study.result()


def test_each_night_adds_its_budget_as_tests_come_and_go(suite):
    suite.write(test_a=STEADY + FLAKY)
    first = suite.run(40, STUDY)
    assert (len(first.events), first.below) == (40, {FLAKY_ID})

    suite.write(test_a=STEADY + "def test_new(): note('new')")
    second = suite.run(30, STUDY)
    assert (second.status, len(second.events), set(second.events)) == (0, 30, {"steady", "new"})
    assert "test_flaky" not in second.out

    suite.write(test_a=FLAKY)
    third = suite.run(20, STUDY)
    assert (third.counts, third.below) == ({"flaky": 20}, {FLAKY_ID})
    result = stored()
    assert (result.budget, result.spent, result.pending) == (90, 90, 0)
    assert result[FLAKY_ID].n == first.counts["flaky"] + 20


def test_nights_with_less_budget_than_tests_take_turns(suite):
    suite.write(test_a="@pytest.mark.parametrize('k', range(6))\ndef test_it(k): note(k)")
    assert sorted(event for _ in range(3) for event in suite.run(2, STUDY).events) == list("012345")


def test_change_is_noticed_and_the_history_stays_whole(suite):
    ids = [f"test_a.py::test_{name}" for name in ("steady", "turned", "flaky")]
    with Study(ids, threshold=0.98, budget=1, storage="flaky.db") as study:
        study.import_results(
            [(id_, 1) for id_ in ids[:2]] * 1500 + [(FLAKY_ID, k % 10 > 0) for k in range(100)]
        )
    suite.write(test_a=f"{STEADY}{REPAIRED}def test_turned(): assert passes('turned', 10)")
    session, result = suite.run(250, STUDY), stored()
    assert (session.status, session.below, result.below) == (1, {ids[1]}, [ids[1]])
    assert f"{FLAKY_ID}: Started afresh. Passed" in session.out.partition("Repaired: 1.")[2]
    assert "and 90 of 100 before" in session.out
    assert result[ids[0]].n == 1500 + session.counts["steady"] and session.counts["steady"] > 20
    # No interval rests on the runs that were picked out as a change.
    assert (
        result[ids[1]].n <= session.counts["turned"] - 20 and result[ids[1]].low < 0.9 < result[ids[1]].high
    )
    with Study.open("flaky.db") as study:
        assert sum(row["value"] is not None for row in study.history()) == 3100 + 250


def test_the_study_says_why_it_differs_from_the_plugin(suite):
    suite.write(test_a=STEADY)
    assert suite.run(8, STUDY).status == 0
    assert stored().below and any("passed by pytest" in warning for warning in stored().warnings)
    with Study.open("flaky.db") as study:
        study.import_results([("test_a.py::test_steady", 1)])
        assert not study.result().warnings


def test_junit_files_seed_the_study_once(suite):
    suite.write(
        test_a=f"""{FLAKY}
class TestShop:
    @pytest.mark.parametrize("text", ["a.b::c/d"])
    def test_pay(self, text): assert passes("pay", 1)
"""
    )
    (suite.folder / "q.txt").write_text("test_a.py::TestShop")
    suite.pytest("--junitxml=old/1.xml")
    suite.pytest("--junitxml=old/deep/2.xml", "--junit-prefix=py3", "--cutline-quarantine=q.txt")
    refused = suite.run(1, STUDY, "--cutline-junit=older")
    assert "no XML file" in refused.out and not (suite.folder / "flaky.db").exists()
    first = suite.run(1, STUDY, "--cutline-junit=old", "--junitxml=old/hunt.xml")
    again = suite.run(1, STUDY, "--cutline-junit=old/**/*.xml")
    assert "from JUnit files: 4" in first.out and "from JUnit files: 0" in again.out
    with Study.open("flaky.db") as study:
        seeds = sorted((row["item"], row["value"]) for row in study.history() if row["free"])
    assert seeds == [("test_a.py::TestShop::test_pay[a.b::c/d]", 0)] * 2 + [(FLAKY_ID, 1)] * 2


def test_the_command_line_can_seed_the_study_too(suite):
    def cutline(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main(list(arguments))
        assert not exit_.value.code

    suite.write(test_a=f"class TestShop:\n def test_pay(self): assert False\n{STEADY}")
    suite.pytest("--junitxml=1.xml")
    cutline("init", "flaky.db", "1.xml", "--threshold=98%", "--budget=1")
    cutline("tell", "flaky.db", "1.xml", "--free")
    suite.run(2, STUDY)
    counts = {verdict.item: (verdict.n, verdict.mean) for verdict in stored() if verdict.n}
    assert counts == {"test_a.py::TestShop::test_pay": (2, 0), "test_a.py::test_steady": (2, 1)}

    Study(counts, threshold=0.98, budget=1, storage="hunts.db").close()
    cutline("tell", "hunts.db", "1.xml", "--free")
    assert [(verdict.n, verdict.mean) for verdict in stored("hunts.db")] == [(1, 0), (1, 1)]


def test_a_few_clean_runs_do_not_clear_a_test_but_forgetting_does(suite):
    suite.write(test_a=STEADY + FLAKY)
    before = suite.run(40, STUDY).counts
    suite.write(test_a=STEADY + REPAIRED)
    stale = suite.run(2, STUDY, "--junitxml=report.xml")
    assert (stale.status, stale.below) == (1, {FLAKY_ID})
    assert f"--cutline-forget={FLAKY_ID}" in stale.out
    assert (suite.folder / "report.xml").read_text().count("<failure") == 1

    mistyped = suite.run(10, STUDY, "--cutline-forget=test_a.py::test_fla")
    assert mistyped.status == pytest.ExitCode.USAGE_ERROR and "matches no test" in mistyped.out
    fresh = suite.run(10, STUDY, f"--cutline-forget={FLAKY_ID}")
    result = stored()
    assert (fresh.status, result[FLAKY_ID].n, result.budget) == (0, fresh.counts["flaky"], 52)
    assert result["test_a.py::test_steady"].n > before["steady"]


@pytest.mark.parametrize("budget", [1, 10])
@pytest.mark.parametrize("mark", ["skip", "xfail"])
def test_a_test_in_quarantine_no_longer_fails_the_night(suite, mark, budget):
    suite.write(test_a=STEADY + FLAKY)
    assert suite.run(40, STUDY).status == 1
    suite.write(test_a=f"{STEADY}@pytest.mark.{mark}\n{FLAKY}")
    session = suite.run(budget, STUDY)
    assert (session.status, session.counts["steady"]) == (0, budget)


def test_a_clean_past_does_not_hide_a_test_that_has_broken(suite):
    with Study(["test_a.py::test_it"], threshold=0.98, budget=1, storage="flaky.db") as study:
        study.import_results([("test_a.py::test_it", 1)] * 3000)
    suite.write(test_a=f"def test_it(): assert False\n{STEADY}")
    session = suite.run(20, STUDY)
    assert (session.status, session.below) == (1, {"test_a.py::test_it"})


def test_the_night_after_a_killed_one_runs_exactly_its_budget(suite):
    suite.write(test_a="import os\ndef test_steady():\n passes('steady', 15) or os.kill(os.getpid(), 9)")
    command = [sys.executable, "-m", "pytest", "-p", "cutline", "--cutline-threshold=.98", STUDY]
    assert (
        subprocess.run([*command, "--cutline-budget=100"], capture_output=True).returncode == -signal.SIGKILL
    )
    assert stored().pending
    suite.write(test_a=STEADY)
    assert len(suite.run(30, STUDY).events) == 30
    result = stored()
    assert (result.budget, result.spent, result.pending) == (130, 14 + 30, 0)


def test_ids_stay_the_same_when_the_study_moves_the_rootdir(suite):
    """pytest takes an option's value for a test path, if it is a word apart and the file exists."""
    suite.write(test_a="import os\ndef test_it(): os.chdir('..')")
    for _ in range(2):
        assert suite.run(5, "--cutline-study", "../flaky.db", ".").status == 0
    assert [(verdict.item, verdict.n) for verdict in stored("../flaky.db")] == [("test_a.py::test_it", 10)]


def test_the_wrong_study_is_refused_untouched(suite):
    suite.write(test_a=STEADY)
    Study(["test_a.py::test_steady"], threshold=0.9, budget=5, storage="other.db").close()
    Study(["prompt"], threshold=0.98, budget=5, storage="prompts.db").close()
    (suite.folder / "notes.txt").write_text("not a database, but long enough to be taken for one\n" * 9)
    for name, message in [
        ("other.db", "is 90%, not 98%"),
        ("prompts.db", "not tests"),
        ("notes.txt", "notes.txt"),
    ]:
        before = (suite.folder / name).read_bytes()
        session = suite.run(10, f"--cutline-study={name}")
        assert (session.status, session.events) == (pytest.ExitCode.USAGE_ERROR, [])
        assert message in session.out and "Traceback" not in session.out
        assert (suite.folder / name).read_bytes() == before


@pytest.mark.parametrize(
    ("before", "heading"), [("pass", "Changed for the worse."), ("assert 0", "Started afresh.")]
)
def test_a_change_is_called_worse_only_if_it_is(suite, before, heading):
    suite.write(test_a=f"def test_flaky(): {before}")
    suite.run(40, STUDY)
    suite.write(test_a=FLAKY)
    assert heading in suite.run(60, STUDY).out
