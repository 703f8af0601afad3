"""One session of the plugin, in real runs of pytest."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

MIXED = """
def test_steady(): note("steady")
def test_flaky(): assert passes("flaky", 4)
def test_close(): assert passes("close", 70)
def test_broken(): assert passes("broken", 1)
"""
BELOW = {"test_a.py::test_flaky", "test_a.py::test_broken"}


def test_the_budget_goes_to_the_close_call_and_those_below_fail(suite):
    suite.write(test_a=MIXED)
    session = suite.run(500, "--junitxml=report.xml")
    assert (session.status, len(session.events), session.below) == (1, 500, BELOW)
    assert session.counts["close"] > 3 * session.counts["broken"]
    assert "2 failed, 2 passed" in session.out
    assert "Still in doubt: 1." in session.out
    cases = ElementTree.parse("report.xml").iter("testcase")
    assert [(case.get("name"), len(case.findall("failure"))) for case in cases] == [
        ("test_steady", 0),
        ("test_flaky", 1),
        ("test_close", 0),
        ("test_broken", 1),
    ]
    assert set(suite.pytest("--last-failed").events) == {"flaky", "broken"}


def test_failures_above_the_line_do_not_fail_the_session(suite):
    suite.write(test_a="def test_rare(): assert passes('rare', 200)")
    session = suite.run(450)
    assert (session.status, session.below) == (0, set())
    assert "450 of 450 runs, 2 failed" in session.out


@pytest.mark.parametrize("budget", [3, 5, 12])
def test_a_few_clean_runs_are_not_held_against_a_test(suite, budget):
    suite.write(test_a="@pytest.mark.parametrize('k', range(5))\ndef test_it(k): note(k)")
    session = suite.run(budget)
    assert (session.status, len(session.events), len(session.counts)) == (0, budget, min(budget, 5))
    missed = "".join(f"  test_a.py::test_it[{k}]\n" for k in (3, 4))
    assert (f"Not run in this hunt: 2.\n{missed}" in session.out) == (budget == 3)
    assert f"too few runs to judge (under 25): {min(budget, 5)}." in session.out


def test_each_repeat_starts_afresh(suite):
    suite.write(
        test_a='''
        SEVEN = 7

        def documented():
            """
            >>> note("doctest"); SEVEN
            7
            """

        @pytest.fixture
        def bag():
            note("bag")
            yield []
            note("emptied")

        def test_function(bag, request, record_property):
            note("function")
            assert not bag and not request.node.user_properties and not request.node.own_markers
            bag.append(1), record_property("a", 1), request.applymarker(pytest.mark.filterwarnings("error"))

        class TestPlain:
            @pytest.fixture(autouse=True)
            def prepare(self):
                assert not vars(self)
                self.prepared = True

            def test_method(self):
                note("method")
                assert self.prepared

        class Case(unittest.TestCase):
            def setUp(self):
                assert not hasattr(self, "used")

            def test_case(self):
                self.used = note("case")
        '''
    )
    session = suite.run(80, "--doctest-modules")
    counts = session.counts
    assert session.status == 0 and "80 of 80 runs, 0 failed" in session.out
    assert min(counts[name] for name in ("doctest", "function", "method", "case")) > 1
    assert counts["bag"] == counts["emptied"] == counts["function"]


def test_wider_fixtures_are_built_once_a_round_or_once_in_all(suite):
    module = """
    @pytest.fixture(scope="module")
    def table(database):
        note("+{0}")
        yield
        note("-{0}")

    @pytest.mark.parametrize("k", range(3))
    def test_it(table, k): note("{0}")
    """
    suite.write(
        conftest="@pytest.fixture(scope='session')\ndef database():\n note('open'); yield; note('close')",
        test_a=module.format("a"),
        test_b=module.format("b"),
    )
    session = suite.run(600)
    counts = session.counts
    assert (session.events[0], session.events[-1], counts["open"]) == ("open", "close", 1)
    assert counts["a"] + counts["b"] == 600
    # A round that starts in the middle of a module ends in it too.
    assert counts["+a"] == counts["-a"] and counts["+b"] == counts["-b"] <= 3 * 14 - counts["+a"]
    alone = suite.run(60, "test_a.py").counts
    assert alone["a"] == 60 and 8 <= alone["+a"] <= 14


def test_output_does_not_grow_with_the_repeats(suite, monkeypatch):
    # The suite runs in this process, where other tests may have left a handler that prints.
    monkeypatch.setattr("logging.root.handlers", [])
    suite.write(
        test_a="""
        import logging, warnings

        def test_noisy():
            print("PRIN" + "TED"), logging.error("LOG" + "GED"), warnings.warn("old")
            assert passes("noisy", 3) and passes("later", 20)
        """
    )
    # pytest 8 also warns that cutline is imported already.
    out = suite.run(300, "-W", "ignore::pytest.PytestAssertRewriteWarning").out
    assert out.count("PRINTED") == out.count("LOGGED") == out.count("def test_noisy") == 1
    assert "1 failed, 1 warning" in out


def test_skips_and_xfails_cost_no_budget(suite):
    suite.write(
        test_a="""
        @pytest.mark.skip
        def test_marked(): note("never")
        def test_real(): note("real")
        def test_skips_itself(): note("skip"); pytest.skip()
        @pytest.mark.xfail
        def test_xpass(): note("xpass")
        @pytest.mark.xfail
        def test_xfail(): note("xfail"); assert False
        """,
        test_b="@unittest.skip('no')\nclass Case(unittest.TestCase):\n def test_it(self): note('never')",
    )
    session = suite.run(50)
    assert (session.status, session.counts) == (0, {"real": 50, "skip": 1, "xfail": 1, "xpass": 1})
    assert "1 passed, 3 skipped, 1 xfailed, 1 xpassed" in session.out
    assert suite.run(1).counts["real"] == 1
    nothing = suite.run(50, "-k", "not real")
    assert nothing.status == 0 and "Made 0 of 50 runs" in nothing.out


def test_a_test_that_skips_now_and_then_is_still_judged(suite):
    suite.write(
        test_a="""
        def test_it():
            if not passes("tried", 3): pytest.skip()
            assert passes("run", 3)

        def test_gives_up():
            if not passes("first", 5) or _turns["first"] > 5: pytest.skip()
        """
    )
    session = suite.run(60)
    assert session.below == {"test_a.py::test_it"}
    assert "Made 60 of 60 runs" in session.out
    assert session.counts["first"] <= 10


def test_errors_in_set_up_tear_down_and_subtests_are_failures(suite):
    suite.write(
        test_a="""
        @pytest.fixture
        def before(): assert passes("before", 3)
        @pytest.fixture
        def after(): yield; assert passes("after", 3)

        def test_before(before): pass
        def test_after(after): pass
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass

        class Case(unittest.TestCase):
            def test_parts(self):
                with self.subTest():
                    assert passes("part", 3)
        """
    )
    session = suite.run(80)
    names = ("test_before", "test_after", "test_strict", "Case::test_parts")
    assert (session.status, session.below) == (1, {f"test_a.py::{name}" for name in names})
    assert "ERROR at setup of test_before" in session.out
    assert "ERROR at teardown of test_after" in session.out


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="the subtests fixture came with pytest 9")
def test_one_failed_subtest_counts_once(suite):
    suite.write(test_a="def test_it(subtests):\n with subtests.test(): assert passes('part', 200)")
    session = suite.run(300)
    assert session.status == 0 and "300 of 300 runs, 1 failed" in session.out


def test_one_error_in_a_wide_fixture_counts_once(suite):
    suite.write(
        test_a="""
        @pytest.fixture(scope="session")
        def server():
            note("start")
            assert __import__("os").path.exists("up") or __import__("os").mkdir("up")

        def test_it(server): pass
        """
    )
    session = suite.run(300)
    assert session.status == 0
    assert "300 of 300 runs, 1 failed" in session.out


def test_k_selects_the_tests(suite):
    suite.write(test_a=MIXED)
    session = suite.run(20, "-k", "steady")
    assert (session.status, session.counts) == (0, {"steady": 20})


@pytest.mark.parametrize(("flag", "runs"), [("-x", 100), ("--maxfail=2", 200)])
def test_maxfail_stops_at_a_failed_run_and_shows_it(suite, flag, runs):
    suite.write(
        test_a="""
        @pytest.fixture(scope="session")
        def database(): yield; note("close")

        def test_it(database): assert passes("run", 100)
        """
    )
    session = suite.run(1000, flag)
    assert (session.status, session.counts) == (1, {"run": runs, "close": 1})
    assert "FAILED test_a.py::test_it" in session.out and "stopping after" in session.out


def test_ctrl_c_tears_down_and_reports_what_is_known(suite):
    suite.write(
        test_a="""
        def test_broken(): assert False

        class Case(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): note("down")

            def test_it(self):
                if not passes("run", 10): raise KeyboardInterrupt
        """
    )
    session = suite.run(500)
    assert (session.status, session.below) == (2, {"test_a.py::test_broken"})
    assert session.events[-2:] == ["run", "down"]


def test_collection_behaves_as_without_the_plugin(suite):
    assert suite.run(10, "--cutline-study=s.db").status == pytest.ExitCode.NO_TESTS_COLLECTED
    suite.write(test_a="def test_it(): note('run')")
    for flag in ("--collect-only", "--setup-plan"):
        session = suite.run(10, "--cutline-study=s.db", flag)
        assert (session.status, session.events) == (0, [])
    suite.write(test_b="import no_such_module")
    session = suite.run(10, "--cutline-study=s.db")
    assert (session.status, session.events) == (pytest.ExitCode.INTERRUPTED, [])
    assert not (suite.folder / "s.db").exists()
    session = suite.run(10, "--continue-on-collection-errors")
    assert (session.status, len(session.events)) == (1, 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cutline-budget=10", "needs both"),
        ("--cutline-study=s.db", "needs both"),
        ("--cutline-budget=0 --cutline-threshold=0.9", "--cutline-budget must be a positive whole number"),
        ("--cutline-budget=9 --cutline-threshold=98", "such as 0.98 or 98%"),
        ("--cutline-budget=9 --cutline-threshold=nan", "such as 0.98 or 98%"),
        ("--cutline-budget=9 --cutline-threshold=high", "such as 0.98 or 98%"),
        ("--cutline-budget=9 --cutline-threshold=0.9 --cutline-forget=x", "--cutline-study"),
        ("--cutline-budget=9 --cutline-threshold=0.9 -p xdist -n2 --dist=each", "mix environments"),
        ("--cutline-time=soon --cutline-threshold=0.9", "such as 90s"),
        ("--cutline-time=1h30 --cutline-threshold=0.9", "such as 90s"),
        ("--cutline-time=0s --cutline-threshold=0.9", "such as 90s"),
        ("--cutline-summary=s.md", "needs both"),
        ("--cutline-time=9 --cutline-threshold=0.9 --cutline-summary=.", "can't write"),
        ("--cutline-time=9 --cutline-threshold=0.9 --cutline-summary=f --cutline-study=f", "their own file"),
    ],
)
def test_bad_options_are_usage_errors(suite, arguments, message):
    suite.write(test_a=MIXED)
    session = suite.pytest(*arguments.split())
    assert (session.status, session.events) == (pytest.ExitCode.USAGE_ERROR, [])
    assert message in session.out


def test_n0_overrides_xdist_in_the_configuration(suite):
    suite.write(test_a=MIXED)
    (suite.folder / "pytest.ini").write_text("[pytest]\naddopts = -p xdist -n auto --dist loadfile")
    assert len(suite.run(20, "-n0").events) == 20


def test_an_ordinary_run_loads_only_the_options(suite):
    suite.write(
        test_a="""
        import sys

        def test_it():
            assert {name for name in sys.modules if name.startswith(("cutline", "numpy"))} == {
                "cutline", "cutline.pytest_plugin", "cutline.pytest_plugin.plugin"
            }
        """
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-p", "cutline"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
