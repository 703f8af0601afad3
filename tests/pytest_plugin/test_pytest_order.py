"""Telling order from chance, and naming the culprit."""

import itertools
import random
import re
import shlex

import pytest
from scipy.stats import fisher_exact

from cutline.pytest_plugin.search import Search, Searcher, p_value

ORDER = """
RECORDS, SETTINGS = {}, {"mode": "a"}

def test_create(): note("run"); RECORDS["k"] = 1
def test_delete(): note("run"); assert RECORDS.pop("k") == 1
def test_victim(): note("run"); assert SETTINGS["mode"] == "a"
def test_polluter(): note("run"); SETTINGS["mode"] = "b"
"""
FILES = ("--cutline-quarantine=q.txt", "--junitxml=report.xml")


def commands(session):
    return [shlex.split(each)[1:] for each in re.findall("To see it fail: (.*)", session.out)]


def test_tests_that_depend_on_order_are_named_with_their_culprits_and_not_listed(suite):
    suite.write(test_a=ORDER)
    session = suite.run(400, *FILES)
    assert (session.status, len(session.events), (suite.folder / "q.txt").read_text()) == (1, 400, "")
    assert suite.verdicts() == {"test_delete": "order-dependent", "test_victim": "order-dependent"}
    assert "test_delete: It fails alone, and passes after test_a.py::test_create." in session.out
    assert "test_victim: It passes alone, and fails after test_a.py::test_polluter." in session.out
    assert [suite.pytest(*command).status for command in commands(session)] == [1, 1]


def test_the_search_works_under_xdist_once_fixtures_are_torn_down(suite):
    suite.write(
        test_a="""
        import os
        STATE = []

        @pytest.fixture(scope="session", autouse=True)
        def port(): os.mkdir("port"); yield; os.rmdir("port")

        def test_polluter(): STATE.append(1)
        def test_victim(): assert not STATE
        """
    )
    session = suite.run(200, "-pxdist", "-n1", *FILES)
    assert "It passes alone, and fails after test_a.py::test_polluter." in session.out
    assert "Made 200 of 200 runs" in session.out and suite.verdicts() == {"test_victim": "order-dependent"}


def test_a_search_goes_on_the_next_night_and_ends_with_the_repair(suite):
    tests = """
    STATE = []

    @pytest.mark.parametrize("k", range(4))
    def test_other(k): STATE.extend([k] * (k == {}))
    def test_victim(): assert not STATE
    """
    suite.write(test_a=tests.format(1))
    first = suite.run(36, "--cutline-study=s.db", *FILES)
    assert (first.status, suite.verdicts()) == (1, {"test_victim": "unconfirmed"})
    assert "goes on with the search" in first.out and not (suite.folder / "q.txt").read_text()
    second = suite.run(80, "--cutline-study=s.db", *FILES)
    assert second.status == 1 and "fails after test_a.py::test_other[1]." in second.out
    suite.write(test_a=tests.format(None))
    assert suite.run(80, "--cutline-study=s.db", *FILES).status == 0


def test_several_suspects_share_two_processes(suite):
    suite.write(
        test_a="""
        @pytest.mark.parametrize("k", range(3))
        def test_flaky(k): assert passes(k, 3)
        def test_broken(): assert False
        """
    )
    session = suite.run(120, *FILES)
    assert "to confirm suspects: 2." in session.out and suite.verdicts()["test_broken"] == "broken"
    assert (suite.folder / "q.txt").read_text().split() == [f"test_a.py::test_flaky[{k}]" for k in range(3)]


def test_a_failure_that_no_fresh_process_has_confirmed_fails_the_hunt_unlisted(suite):
    suite.write(test_a="def test_it(): assert False")
    assert (suite.run(1, *FILES).status, suite.verdicts()) == (1, {"test_it": "unconfirmed"})
    assert not (suite.folder / "q.txt").read_text()


def test_a_single_failure_is_run_again(suite):
    suite.write(test_a="import os\ndef test_it(): assert os.path.exists('seen') or os.mkdir('seen')")
    assert (suite.run(100, *FILES).status, suite.verdicts()) == (0, {})


def test_the_p_value_is_fishers():
    expected = fisher_exact([[4, 6], [0, 22]], alternative="greater").pvalue
    assert p_value(4, 10, 22) == pytest.approx(expected)


def search_among(size, passes, alone="P" * 12, effort=0):
    """`passes` is given the tests that have run in the process so far."""
    processes = []

    def trial(steps):
        processes.append(ran := [])
        outcomes = ""
        for test in (step.test for step in steps for _ in range(step.times)):
            outcomes += "" if test != "suspect" else "P" if passes(ran) else "F"
            ran.append(test)
        return outcomes

    search = Search(alone, list(map(str, range(size))), 0, size, effort)
    return search.culprits if Searcher("suspect", search, trial).find() else None, len(processes)


@pytest.mark.parametrize(
    ("alone", "passes"),
    [
        ("P" * 12, lambda culprit, ran: culprit not in ran),
        ("F" * 12, lambda culprit, ran: culprit in ran),
        # The first of the two to run fills a cache for good.
        ("P" * 12, lambda culprit, ran: culprit not in itertools.takewhile("suspect".__ne__, ran)),
    ],
)
def test_a_culprit_among_500_takes_at_most_13_processes(alone, passes):
    """The hunt adds at most two: for the suspect alone, and for all the candidates together."""
    for culprit in map(str, range(0, 499, 7)):
        culprits, processes = search_among(499, lambda ran: passes(culprit, ran), alone)  # noqa: B023
        assert culprits == [culprit] and processes <= 13


def test_culprits_that_act_together_or_only_at_times():
    assert search_among(50, lambda ran: not {"7", "31"} <= set(ran), effort=1)[0] == ["7", "31"]
    rng = random.Random(0)
    found = [search_among(16, lambda ran: "5" not in ran or rng.random() < 0.5)[0] for _ in range(100)]
    assert found.count(["5"]) > 70 and found.count(["5"]) + found.count(None) == 100


def test_no_culprit_is_named_for_a_flaky_test():
    rng = random.Random(0)
    found = [search_among(16, lambda _: rng.random() > 0.15)[0] for _ in range(1000)]
    # Every search is given a clean run alone, which such a test has one time in seven.
    assert found.count(None) >= 995
