"""The pytest plugin against equal repeats in the same time, on real pytest tests.

    python benchmarks/pytest_plugin.py DATA [--runs 4] [--per-test 50] [--mean-ms 10] [--wall | --drawn MS]

The tests fail at the rates of flaky_tests.csv, and sleep for their times in test_seconds.csv, scaled down.
The plugin gets the time that plain pytest's loop needs to run every test --per-test times, and pays for its
own start from that. So that other programs don't disturb it, time is the process's CPU time plus what the
tests would have slept. With --wall they do sleep, and time is the wall clock's. With --drawn no pytest
is run: outcomes are drawn for the plugin's planner, each run takes MS more than its test, planning is free,
and 4% of the time is kept back.
"""

import argparse
import csv
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cutline import Study
from cutline.pytest_plugin.findings import judge
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.rounds import Rounds
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.stopping import now
from cutline.pytest_plugin.tally import Suite

THRESHOLD = 0.98
TARGET = 0.25

CONFTEST = """
import pathlib, time, pytest
from cutline.pytest_plugin.stopping import now

slept = [time.monotonic() - time.process_time()]

def pretend_to_sleep(seconds):
    slept[0] += seconds

if not WALL:
    now.__defaults__ = (lambda: slept[0] + time.process_time(),)
    time.sleep = pretend_to_sleep
times, runs = [now() - time.process_time()], []

@pytest.fixture(scope="session")
def counted():
    times.append(now())
    yield runs
    times.append(now())

def pytest_unconfigure():
    pathlib.Path("counts.txt").write_text(f"{len(runs)} {times[2] - times[1]} {now() - times[0]}")
"""
TEST = """
draws_{name} = random.Random("{seed} {name}")

def test_{name}(counted):
    counted.append(None)
    time.sleep({seconds!r})
    assert {plain} or draws_{name}.random() < {rate!r}
"""


def read(folder, name):
    with (folder / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def load(folder, mean_seconds):
    """For each test its pass rate, its seconds, and the number of its class, which becomes its file."""
    runs, passes = Counter(), Counter()
    for row in read(folder, "flaky_tests"):
        runs[row["item"]] += int(row["count"])
        passes[row["item"]] += int(row["count"]) * (row["value"] == "0")
    known = {row["item"]: float(row["seconds"]) for row in read(folder, "test_seconds") if row["seconds"]}
    usual = statistics.median(known[name] for name in runs if name in known)
    scale = mean_seconds / statistics.mean(known.get(name, usual) for name in runs)
    classes, suite = defaultdict(lambda: len(classes)), read(folder, "test_suite")
    return {
        name: (
            passes[name] / runs[name],
            known.get(name, usual) * scale,
            classes[suite[int(name[1:])]["Test"].partition("#")[0]],
        )
        for name in runs
    }


def session(tests, seed, wall, *options):
    """The tests that fail, the runs made, the seconds in the loop and the seconds in all."""
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), defaultdict(lambda: "import random, time\n")
        for name, (rate, seconds, file) in tests.items():
            files[file] += TEST.format(name=name, seed=seed, rate=rate, seconds=seconds, plain=not options)
        (folder / "conftest.py").write_text(f"WALL = {wall}{CONFTEST}")
        for file, source in files.items():
            (folder / f"test_{file:04}.py").write_text(source)
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--disable-plugin-autoload",
            "-pcutline",
            "--junitxml=r.xml",
        ]
        done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        runs, loop, took = map(float, (folder / "counts.txt").read_text().split())
        failed = ElementTree.parse(folder / "r.xml").iterfind(".//testcase[failure]")
        return {case.get("name").removeprefix("test_") for case in failed}, runs, loop, took


def drawn_session(tests, seed, window, overhead):
    """As `session`, with a clock that only the runs move."""
    names = {f"test_{file:04}.py::{name}": name for name, (*_, file) in tests.items()}
    options, clock = Options(THRESHOLD, None, window, 0.0, "no", None, [], [], None, None), [0.0]
    now.__defaults__ = (lambda: clock[0],)
    suite, night = (
        Suite([Collected(id_, id_, ("", 0, ""), id_) for id_ in names]),
        Night(options, list(names)),
    )
    rounds = Rounds(options, suite, night, workers=1)
    draws = {name: random.Random(f"{seed} {name}") for name in tests}
    while tickets := rounds.take(0.96 * window - clock[0]):
        for ticket in tickets:
            rate, seconds, _ = tests[name := names[ticket.item]]
            clock[0] += seconds + overhead
            outcome = "passed" if draws[name].random() < rate else "failed"
            rounds.record(ticket, Attempt(outcome, seconds + overhead, first=not ticket.repeat))
    night.save()
    below = {names[each.test.id] for each in judge(options, suite, night) if each.is_below}
    return below, rounds.runs, clock[0], clock[0]


def with_equal_repeats(tests, per_test, seed):
    """The tests below the line on the same draws: by their own pass rate, and by cutline's verdict."""
    study = Study(tests, threshold=THRESHOLD, budget=1)
    for name, (rate, *_) in tests.items():
        draws = random.Random(f"{seed} {name}")
        study.import_results((name, draws.random() < rate) for _ in range(per_test))
    result = study.result()
    return {verdict.item for verdict in result if verdict.mean < THRESHOLD}, set(result.below)


def with_error(values):
    return f"{np.mean(values):.3g} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds flaky_tests.csv")
    parser.add_argument("--runs", type=int, default=4, help="how many sessions to average; 2 or more")
    parser.add_argument("--per-test", type=int, default=50, help="how many equal repeats there is time for")
    parser.add_argument("--mean-ms", type=float, default=10, help="the tests' mean time, once scaled")
    parser.add_argument("--at-once", type=int, default=2, help="how many sessions to run side by side")
    parser.add_argument("--wall", action="store_true", help="sleep, and go by the wall clock")
    parser.add_argument("--drawn", type=float, metavar="MS", help="draw outcomes; a run has this overhead")
    given = parser.parse_args()
    tests, seeds = load(given.data, given.mean_ms / 1000), range(given.runs)
    truth = {name for name, (rate, *_) in tests.items() if rate < THRESHOLD}
    if given.drawn is None:
        window = given.per_test * min(session(tests, 0, given.wall)[2] for _ in range(2))
        run, rest = session, (given.wall, f"--cutline-time={window:.1f}s", f"--cutline-threshold={THRESHOLD}")
    else:
        window = given.per_test * len(tests) * (given.mean_ms + given.drawn) / 1000
        run, rest = drawn_session, (window, given.drawn / 1000)
    with ProcessPoolExecutor(given.at_once) as pool:
        sessions = [pool.submit(run, tests, seed, *rest) for seed in seeds]
    below, runs, _, took = zip(*(each.result() for each in sessions), strict=True)
    plugin = np.array([len(found ^ truth) for found in below])
    equal = [with_equal_repeats(tests, given.per_test, seed) for seed in seeds]
    plain, judged = np.array([[len(found ^ truth) for found in pair] for pair in equal]).T

    print(f"{len(tests)} tests, {len(truth)} below {THRESHOLD:.0%}.")
    print(f"In {window:.0f} s the plugin made {np.mean(runs):,.0f} runs. It took at most {max(took):.1f} s.")
    print(f"Wrong verdicts, mean ± standard error of {given.runs} sessions:")
    print(f"  the plugin                             {with_error(plugin)}")
    print(f"  equal repeats                          {with_error(plain)}")
    print(f"  equal repeats, with cutline's verdicts {with_error(judged)}")
    print(f"Plugin / equal repeats: {with_error(plugin / plain)} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
