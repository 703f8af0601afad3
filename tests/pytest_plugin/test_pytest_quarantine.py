"""The quarantine file, the Markdown summary, and options in pytest's configuration."""

import pytest

from cutline.pytest_plugin.quarantine import Quarantine

TESTS = """
def test_new(): assert passes("new", 3), f"took {_turns['new']}.5 s | <b>`late`"
def test_listed(): assert passes("listed", 3)
def test_mended(): pass
def test_pinned(): pass
"""
LISTED = """# Ask before editing.
test_a.py::test_pinned  # keep: only on Windows
# About the mended one.
test_a.py::test_mended
# About the listed one.
test_a.py::test_listed  # slow disk
gone.py
"""
UPDATED = """# Ask before editing.
# About the listed one.
test_a.py::test_listed  # slow disk
test_a.py::test_new
test_a.py::test_pinned  # keep: only on Windows
"""


def test_a_hunt_updates_the_list_and_fails_only_on_what_is_new(suite, monkeypatch):
    suite.write(test_a=TESTS)
    listed, page = suite.folder / "quarantine.txt", suite.folder / "out" / "page.md"
    listed.write_text(LISTED)
    (suite.folder / "pyproject.toml").write_text(
        "[tool.pytest.ini_options]\ncutline_threshold = 0.9\ncutline_quarantine = 'quarantine.txt'\n"
        "cutline_summary = 'out/page.md'\n"
    )
    (suite.folder / "below").mkdir()
    monkeypatch.chdir(suite.folder / "below")
    hunt = ("..", "--cutline-budget=120", "--junitxml=../report.xml")
    assert (suite.pytest(*hunt).status, listed.read_text()) == (1, UPDATED)
    assert {name: (case["outcome"], case["verdict"]) for name, case in suite.cases().items()} == {
        "test_new": ("failure", "newly flaky"),
        "test_listed": ("skipped", "still flaky"),
        "test_mended": ("passed", "repaired"),
        "test_pinned": ("passed", "steady"),
    }
    first = page.read_text()
    sections = {part.partition(":")[0]: part for part in first.split("### ")}
    assert "`test_a.py::test_mended`" in sections["Repaired"]
    failures = suite.cases()["test_new"]["failures"]
    assert f"| {failures} × `` AssertionError: took 3.5 s \\| <b>`late` `` |" in sections["Newly flaky"]

    assert (suite.pytest(*hunt, "-x").status, listed.read_text()) == (0, UPDATED)
    assert page.read_text().startswith(first) and page.read_text().count("## Flaky tests") == 2

    ordinary = suite.pytest("..")
    assert (ordinary.status, ordinary.events) == (0, ["new", "listed"])


def test_an_ordinary_run_excuses_listed_tests_and_stays_light(suite):
    suite.write(
        test_a="""
        import sys

        @pytest.fixture
        def broken(): raise OSError
        @pytest.fixture
        def untidy(): yield; raise OSError

        class TestListed:
            def test_fails(self): assert False
            def test_set_up(self, broken): pass
            def test_tear_down(self, untidy): pass
            def test_parts(self, subtests):
                with subtests.test(): assert False
            @pytest.mark.xfail(strict=True)
            def test_strict(self): pass

        @pytest.mark.parametrize("text", ["a #b"])
        def test_text(text): assert False

        def test_light():
            assert not {"numpy", "scipy", "sqlalchemy", "typer", "rich", "numba"} & set(sys.modules)
        """,
        test_b="""
        @pytest.fixture(scope="module")
        def shared(): yield; raise OSError("cannot drop the table")

        def test_other(shared): pass
        def test_last(): pass
        def test_last_but_unlisted(): assert False
        """,
    )
    lines = ["test_a.py::TestListed", "./test_a.py::test_text[a #b] # why", "test_b.py::test_last"]
    (suite.folder / "q.txt").write_text("\n".join(lines))
    session = suite.apart("--cutline-quarantine=q.txt", "test_a.py")
    assert session.status == 0, session.out
    shared = suite.pytest("--cutline-quarantine=q.txt", "test_b.py", "-k", "not unlisted")
    assert shared.status == 1 and "cannot drop the table" in shared.out
    missing = suite.pytest("--cutline-quarantine=none.txt", "-k", "fails")
    assert missing.status == 1 and "none.txt doesn't exist" in missing.out
    assert suite.pytest("--cutline-quarantine=q.txt", "-k", "unlisted").status == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_list_is_read_as_editors_save_it(tmp_path, encoding):
    path = tmp_path / "q.txt"
    path.write_bytes("tests\\b.py::test_é \r\n\r\n  slow/\r\nslow/\r\n".encode(encoding))
    quarantine = Quarantine(path)
    assert "tests/b.py::test_é[1]" in quarantine and "slow/a.py::test_it" in quarantine
    assert "slower/a.py::test_it" not in quarantine and "tests/b.py::test_éé" not in quarantine
    quarantine.remove({"tests/b.py::test_é"}.intersection)
    quarantine.save(["a.py::test_it"])
    assert path.read_bytes() == b"a.py::test_it\r\nslow/\r\n"


@pytest.mark.parametrize(("content", "message"), [(b"\xe9", "not UTF-8"), (b"a\n<<<<<<< HEAD", "line 2")])
def test_a_damaged_list_is_refused(tmp_path, content, message):
    (tmp_path / "q.txt").write_bytes(content)
    with pytest.raises(pytest.UsageError, match=message):
        Quarantine(tmp_path / "q.txt")
