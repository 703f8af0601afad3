"""Pull requests, and tests that are renamed, deleted or broken while they are listed."""

import pytest

from cutline import Study
from cutline.pytest_plugin.renames import match_renames

FILES = ("--cutline-study=s.db", "--cutline-quarantine=q.txt", "--junitxml=report.xml")
FLAKY = "def test_flaky(): assert passes('flaky', 3)\n"


def test_a_read_only_hunt_fails_every_time_and_changes_nothing(suite):
    suite.write(test_a="def test_steady(): pass")
    suite.run(5, *FILES)
    suite.write(test_b=FLAKY)
    (suite.folder / "q.txt").write_text("gone.py\n")
    before = [(suite.folder / name).read_bytes() for name in ("s.db", "q.txt")]
    assert suite.run(40, *FILES, "--cutline-read-only").status == 1
    assert suite.verdicts() == {"test_flaky": "newly flaky"}
    assert [(suite.folder / name).read_bytes() for name in ("s.db", "q.txt")] == before
    elsewhere = ("--cutline-study=new/s.db", "--cutline-quarantine=new/q.txt", "--cutline-read-only")
    assert suite.run(5, *elsewhere, "test_a.py").status == 0 and not (suite.folder / "new").exists()


def test_renamed_and_moved_tests_keep_their_evidence_and_their_lines(suite):
    cart = "class Test{}:\n def test_add(self): note('add')\n def test_pay(self): note('pay')\n"
    suite.write(test_a=FLAKY + cart.format("Cart"))
    listed = suite.folder / "q.txt"
    listed.write_text("test_a.py::TestCart  # keep\n# Why.\ntest_a.py::test_flaky  # slow disk\n")
    first = suite.run(60, *FILES).counts
    suite.write(test_a=cart.format("Basket"), test_b=FLAKY.replace("test_flaky", "test_shaky"))
    second = suite.run(9, *FILES)
    assert (second.status, suite.verdicts()) == (0, {"test_shaky": "still flaky"})
    assert listed.read_text() == "test_a.py::TestBasket  # keep\n# Why.\ntest_b.py::test_shaky  # slow disk\n"
    with Study.open("s.db") as study:
        runs = {verdict.item: verdict.n for verdict in study.result() if verdict.n}
    names = {"flaky": "test_b.py::test_shaky", "add": "test_a.py::TestBasket::test_add"}
    assert len(runs) == 3 and all(runs[id_] == (first + second.counts)[key] for key, id_ in names.items())


def test_an_ambiguous_rename_is_not_followed():
    gone = {"a.py::test_one": "x", "a.py::test_two[1]": "y", "a.py::test_two[2]": "y"}
    new = {"a.py::test_b": "x", "a.py::test_c": "x", "b.py::test_2[2]": "y", "b.py::test_2[1]": "y"}
    assert match_renames(gone, new) == {f"a.py::test_two[{k}]": f"b.py::test_2[{k}]" for k in (1, 2)}


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_only_a_whole_hunt_removes_lines_and_only_of_deleted_tests(suite, workers):
    suite.write(
        test_a="""
        @pytest.mark.parametrize("k", [1])
        def test_it(k): pass
        if False:
            def test_on_windows(): pass
        """,
        test_skipped="pytest.skip(allow_module_level=True)",
        test_unreadable="import no_such_module",
    )
    kept = ["test_a.py::test_on_windows", "test_gone.py::test_x  # keep", "test_skipped.py::test_y"]
    kept += ["test_unreadable.py::test_z"]
    lines = sorted([*kept, "old/", "test_a.py::test_deleted", "test_a.py::test_it[2]"])
    (listed := suite.folder / "q.txt").write_text("\n".join(lines))
    hunt = ("--cutline-quarantine=q.txt", "--continue-on-collection-errors")
    for part in (["test_a.py"], ["-k", "it"]):
        suite.run(2, *hunt, *part)
        assert listed.read_text().splitlines() == lines
    suite.run(2, *hunt, "-pxdist", workers)
    assert listed.read_text().splitlines() == kept


@pytest.mark.parametrize("memory", ["--cutline-study=s.db", "--cutline-study="])
def test_a_listed_test_that_breaks_fails_one_hunt(suite, memory):
    suite.write(test_a="def test_it(): assert False")
    (suite.folder / "q.txt").write_text("test_a.py::test_it\n")
    first = suite.run(20, memory, "--cutline-quarantine=q.txt")
    assert first.status == 1 and "this one hunt fails for it" in first.out
    assert suite.run(1, memory, "--cutline-quarantine=q.txt").status == 0
