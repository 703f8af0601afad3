"""Hunts on the workers of pytest-xdist."""

from cutline import Study

XDIST = ("-p", "xdist", "-n2", "--junitxml=report.xml")


def test_workers_share_one_study_and_a_crash_is_a_failed_run(suite):
    suite.write(
        test_a="""
        import os, pathlib, time

        def alone(name):
            os.mkdir(name)
            note(os.environ.get("PYTEST_XDIST_WORKER")), time.sleep(0.002)
            os.rmdir(name)

        @pytest.mark.xdist_group("port")
        @pytest.mark.parametrize("k", range(2))
        def test_grouped(k): alone("port")
        def test_single(): alone("single")
        def test_flaky(): assert passes("flaky", 3), "lost"

        def test_crashes():
            note(os.environ.get("PYTEST_XDIST_WORKER")), note("crash")  # It may be all that this worker runs.
            if pathlib.Path("trace.log").read_text().count("crash") == 3: os.kill(os.getpid(), 15)

        @pytest.fixture(scope="session")
        def database():
            yield
            raise OSError("cannot close the database")

        def test_stored(database): pass
        def test_light(): assert "numpy" not in __import__("sys").modules
        """
    )
    session = suite.run(140, *XDIST, "--dist=loadgroup", "--cutline-study=s.db")
    cases = suite.cases()
    assert session.status == 1 and {"gw0", "gw1"} <= set(session.events), session.out
    failures = {name: case["failures"] for name, case in cases.items() if case["failures"] != "0"}
    assert failures.keys() == {"test_flaky", "test_crashes"} and failures["test_crashes"] == "1"
    assert 3 < int(cases["test_crashes"]["runs"]) <= session.counts["crash"]
    assert "Made 140 of 140 runs" in session.out
    assert (cases["test_stored"]["outcome"], cases["test_flaky"]["outcome"]) == ("error", "failure")
    assert "worker crashed" in session.out and "def test_flaky" in session.out
    with Study.open("s.db") as study:
        assert (study.spent, study.pending) == (sum(int(case["runs"]) for case in cases.values()), 0)
        assert "test_a.py::test_grouped[0]" in study.items


def test_a_crash_in_collection_ends_the_hunt(suite):
    suite.write(test_a="import os\nos._exit(1)")
    session = suite.run(10, *XDIST, "-n1")
    assert session.status == 2 and "crashed before it could run a test" in session.out
