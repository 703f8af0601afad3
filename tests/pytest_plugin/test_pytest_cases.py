"""An error that plain pytest shows every time is never hidden, and no test is blamed for another's."""

import re

import pytest

HUNT = ("--cutline-threshold=90%", "--junitxml=report.xml")
SPOILED = """
@pytest.fixture(scope="module")
def table():
    yield
    raise OSError("cannot drop the table")

def test_user(table): pass
def test_late_user(request): request.getfixturevalue("table")
def test_bystander(): pass
"""
ALTERNATING = """
@pytest.fixture(scope="module")
def server(): assert passes("built", 3)

def test_served(server): pass
"""


def outcomes(suite):
    return {name: case["outcome"] for name, case in suite.cases().items()}


def test_errors_of_shared_fixtures_go_to_their_users(suite):
    suite.write(
        test_a=SPOILED,
        test_b=ALTERNATING,
        test_c="""
        @pytest.fixture(scope="session")
        def database():
            yield
            raise OSError("cannot close the database")

        def test_stored(database): pass

        class Case(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise OSError("cannot clean the class")
            def test_member(self): pass

        @pytest.fixture(scope="module", params=["bad", "good"])
        def backend(request): yield; assert request.param == "good"
        def test_on(backend): pass

        def test_last(): pass
        """,
    )
    session = suite.pytest(*HUNT, "--cutline-budget=200", "--cutline-quarantine=q.txt")
    errors = dict.fromkeys(
        ["test_user", "test_late_user", "test_served", "test_stored", "test_member", "test_on[bad]"], "error"
    )
    assert (session.status, outcomes(suite)) == (
        1,
        errors | {"test_bystander": "passed", "test_last": "passed", "test_on[good]": "passed"},
    )
    assert {case["failures"] for case in suite.cases().values() if case["outcome"] == "passed"} == {"0"}
    assert all(text in session.out for text in ("drop the table", "close the database", "clean the class"))
    assert (suite.folder / "q.txt").read_text() == "test_b.py::test_served\n"

    # One run each is as much as plain pytest makes.
    suite.pytest(*HUNT, "--cutline-budget=3", "test_a.py")
    assert outcomes(suite) == {"test_user": "error", "test_late_user": "error", "test_bystander": "passed"}

    alone = suite.pytest(*HUNT, "--cutline-budget=60", "test_b.py")
    assert alone.below == {"test_b.py::test_served"}
    assert 0.55 < float(suite.cases()["test_served"]["estimate"]) < 0.8


def test_xfails_subtests_and_shared_state(suite):
    suite.write(
        test_a="""
        @pytest.mark.xfail(strict=True)
        def test_rarely_passes(): assert not passes("rarely", 40)
        @pytest.mark.xfail(strict=True)
        def test_often_passes(): assert not passes("often", 3)

        class Case(unittest.TestCase):
            @unittest.expectedFailure
            def test_expected(self): assert not passes("expected", 3)

        def test_parts(subtests):
            with subtests.test(): assert False

        @pytest.mark.parametrize("q", [[1]])
        def test_pops(q): q.pop()

        @pytest.fixture(scope="module")
        def cart(): return []
        def test_fills(cart): cart.append(1); assert len(cart) == 1

        def test_cold(): assert _turns.get("warm") or _turns.update(warm=True), "cold cache"
        """
    )
    arguments = (*HUNT, "--cutline-budget=400", "-rA", "--cutline-study=new/s.db")
    session, cases = suite.pytest(*arguments), suite.cases()
    below = (
        "test_often_passes",
        "Case::test_expected",
        "test_parts",
        "test_pops[q0]",
        "test_fills",
        "test_cold",
    )
    assert session.below == {f"test_a.py::{name}" for name in below}
    assert int(cases["test_rarely_passes"]["runs"]) == session.counts["rarely"] > 1
    assert "XFAIL test_a.py::test_rarely_passes" in session.out
    # The subtests fixture came with pytest 9.
    assert f"\n{'FAILED' if pytest.version_tuple >= (9,) else 'ERROR'} test_a.py::test_parts" in session.out
    assert "\nPASSED test_a.py::test_parts" not in session.out
    verdicts = suite.verdicts()
    assert [verdicts[name] for name in ("test_pops[q0]", "test_fills")] == ["order-dependent"] * 2
    assert "test_fills: It passes once, and then fails on the state that its own runs leave" in session.out
    command = re.search("test_fills: To see it fail: pytest (.*)", session.out)[1]
    assert "FAILED test_a.py::test_fills" in suite.pytest(*command.split()).out
    assert verdicts["test_cold"] == "broken" and "× AssertionError: cold cache" in session.out


def test_no_secret_in_a_failure_is_stored_or_shown(suite, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plum-tree-orchard")
    suite.write(
        test_a="""
        import os

        @pytest.fixture(scope="module")
        def client(): yield; raise OSError(f"cannot log out {os.environ['SHOP_TOKEN']}")

        def test_closes(client): pass
        def test_long(): assert False, "x" * 275 + os.environ["SHOP_TOKEN"]
        def test_listed(): assert passes("listed", 3), "GET https://shop.test/?key=" + "Z9" * 8

        def test_calls():
            print(os.environ["SHOP_TOKEN"])
            assert passes("calls", 3), "401 with MAX_TOKENS=100 password=" + "Z9" * 8
        """
    )
    (suite.folder / "q.txt").write_text("test_a.py::test_listed")
    files = ("--cutline-study=s.db", "--cutline-summary=page.md", "--cutline-quarantine=q.txt")
    out = suite.pytest(*HUNT, *files, "--cutline-budget=60", "-rA").out
    kept = "".join(path.read_text("latin-1") for path in suite.folder.iterdir() if path.is_file())
    assert "401 with MAX_TOKENS=100 password=***" in (suite.folder / "page.md").read_text()
    assert "cannot log out ***" in out and "key=***" in out
    assert not re.search("plum|Z9Z9", out + kept)


def test_beside_the_plugins_that_teams_use(suite):
    suite.write(
        shop="def total():\n    return 3\ndef unused():\n    return 4",
        test_a="""
        import asyncio, random, time, hypothesis, pytest_asyncio, shop

        def test_random(): assert random.random() > 0.4

        @pytest.mark.flaky(reruns=3)
        def test_retried(): assert passes("retried", 3)

        @pytest.mark.timeout(0.02, func_only=True)
        def test_hangs(): passes("hangs", 3) or time.sleep(60)

        @pytest_asyncio.fixture(scope="module", loop_scope="module")
        async def loop(): yield asyncio.get_running_loop()

        @pytest.mark.asyncio(loop_scope="module")
        async def test_loop(loop): assert loop is asyncio.get_running_loop() and shop.total()

        explicit = [hypothesis.Phase.explicit]

        class TestProperty:
            @hypothesis.settings(max_examples=1, database=None, deadline=None, phases=explicit)
            @hypothesis.example(1)
            @hypothesis.given(hypothesis.strategies.integers())
            def test_any(self, k): pass

        class TestAsync:
            @pytest.mark.asyncio
            async def test_await(self):
                await asyncio.sleep(0)
                assert passes("await", 3)
        """,
    )
    plugins = [f"-p{name}" for name in ("randomly", "rerunfailures", "pytest_cov", "timeout", "asyncio")]
    options = ("--cutline-budget=200", "--randomly-seed=1", "--reruns=2", "--cov=shop", "--cov-fail-under=50")
    session, cases = suite.apart(*plugins, *HUNT, *options), suite.cases()
    flaky = ("test_random", "test_retried", "test_hangs", "TestAsync::test_await")
    assert (session.status, session.below) == (1, {f"test_a.py::{name}" for name in flaky}), session.out
    assert sum(int(case["runs"]) for case in cases.values()) == 200
    runs = session.counts["retried"]
    assert (
        cases["test_retried"]["runs"] == str(runs) and runs // 3 - int(cases["test_retried"]["failures"]) < 4
    )
    assert cases["test_loop"]["failures"] == "0" and cases["test_random"]["verdict"] == "newly flaky"
    assert "Timeout" in session.out and re.search(r"shop.py +\d+ +\d+ +\d\d%", session.out)
    assert re.search(r"This run had --randomly-seed=\d+", session.out)
