"""What tests and other plugins do can't reach the hunt, and the hunt leaves little behind."""

import os
import time
from pathlib import Path

import pluggy
import pytest

from cutline import Study
from cutline.pytest_plugin.names import relative

HUNT = ("--cutline-threshold=90%", "--junitxml=report.xml")


def test_the_study_is_out_of_reach_of_a_frozen_clock_and_fake_files(suite):
    suite.write(
        test_a="""
        import freezegun, random

        @pytest.fixture(scope="session", autouse=True)
        def fake(fs_session):
            with freezegun.freeze_time("2020-01-01"): yield

        @pytest.fixture(scope="module", autouse=True)
        def frozen():
            with freezegun.freeze_time("2021-01-01"): yield

        def test_steady(): random.seed(0); assert "cutline.study" not in __import__("sys").modules
        def test_flaky(turns=[]): turns.append(1); assert len(turns) % 3
        """
    )
    start = time.time()
    session = suite.apart(
        "-pfakefs", *HUNT, "--cutline-budget=60", "--cutline-time=1h", "--cutline-study=s.db"
    )
    assert (session.status, suite.verdicts()) == (1, {"test_flaky": "newly flaky"}), session.out
    with Study.open("s.db") as study:
        rows = [row for row in study.history() if row["value"] is not None]
    assert len(rows) == 60 and all(0 <= row["cost"] < time.time() - start for row in rows)
    assert not any(str(row["time"]).startswith(("2020", "2021")) for row in rows)


@pytest.mark.parametrize(
    ("options", "decorator"),
    [
        ("-pflaky", "__import__('flaky').flaky(max_runs=3)"),
        ("-ppytest-retry", "pytest.mark.flaky(retries=3)"),
        ("-pretrying", "pytest.mark.filterwarnings('default')"),
    ],
)
def test_a_retry_hides_no_failure(suite, options, decorator, monkeypatch):
    monkeypatch.syspath_prepend(suite.folder)
    monkeypatch.setenv("PYTHONPATH", str(suite.folder), prepend=os.pathsep)
    suite.write(
        test_a=f"@{decorator}\ndef test_it(): assert passes('run', 4), 'lost'",
        retrying="""
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_call(item):
            try:
                return (yield)
            except AssertionError:
                item.runtest()
        """,
    )
    session = suite.pytest(options, *HUNT, "--cutline-budget=40")
    assert (session.status, suite.verdicts()) == (1, {"test_it": "newly flaky"}), session.out
    assert "AssertionError: lost" in session.out


def test_a_run_that_is_cut_in_its_set_up_counts_for_nothing(suite):
    suite.write(
        test_a="""
        import os, time

        @pytest.fixture(autouse=True, scope="module")
        def database():
            if not passes("built", 2): os.kill(os.getpid(), 15), time.sleep(600)

        class Orders(unittest.TestCase):
            def test_it(self): pass
        """
    )
    session = suite.pytest(*HUNT, "--cutline-time=1h")
    assert (session.status, suite.cases()["test_it"]["runs"]) == (0, "1"), session.out


def test_only_the_folders_of_failures_are_kept(suite):
    suite.write(test_a="def test_it(tmp_path): (tmp_path / 'file').touch(); assert passes('run', 50)")
    assert suite.pytest(*HUNT, "--cutline-budget=120", "--basetemp=folders").status == 0
    assert len({path.resolve() for path in suite.folder.glob("folders/*/file")}) == 2


@pytest.mark.parametrize(("module", "version"), [(pytest, "6.2.5"), (pluggy, "1.0.0")])
def test_beside_an_old_pytest_only_the_options_are_refused(suite, monkeypatch, module, version):
    suite.write(test_a="def test_it(): pass")
    monkeypatch.setattr(module, "__version__", version)
    assert suite.pytest().status == 0
    for session in (suite.run(5), suite.pytest("--cutline-quarantine=q.txt")):
        assert session.status == pytest.ExitCode.USAGE_ERROR and "need pytest 7.4" in session.out


def test_a_file_on_another_drive_is_named_by_its_whole_path(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", __import__("ntpath").relpath)
        name = relative(Path("D:/tests/test_a.py"), Path("C:/project"))
    assert name == "D:/tests/test_a.py"
