"""The pytest plugin against equal repeats in the same time, on real pytest tests.

    python benchmarks/pytest_plugin.py DATA [--runs 4] [--per-test 50] [--mean-ms 10]

The tests fail at the rates of flaky_tests.csv, and sleep for their times in test_seconds.csv, scaled down.
The plugin gets the time that plain pytest's loop needs to run every test --per-test times, and pays for its
own start from that.
"""

import argparse
import csv
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cutline import Study

THRESHOLD = 0.98
TARGET = 0.25

CONFTEST = """
import pathlib, time, pytest

@pytest.fixture(scope="session")
def runs():
    runs, start = [], time.perf_counter()
    yield runs
    pathlib.Path("counts.txt").write_text(f"{len(runs)} {time.perf_counter() - start}")
"""
TEST = """
draws_{name} = random.Random("{seed} {name}")

def test_{name}(runs):
    runs.append(None)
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


def session(tests, seed, *options):
    """The tests that fail, the runs made, the seconds in the loop and the seconds in all."""
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), defaultdict(lambda: "import random, time\n")
        for name, (rate, seconds, file) in tests.items():
            files[file] += TEST.format(name=name, seed=seed, rate=rate, seconds=seconds, plain=not options)
        (folder / "conftest.py").write_text(CONFTEST)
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
        start = time.perf_counter()
        done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
        took = time.perf_counter() - start
        assert done.returncode in (0, 1), done.stdout + done.stderr
        runs, loop = map(float, (folder / "counts.txt").read_text().split())
        failed = ElementTree.parse(folder / "r.xml").iterfind(".//testcase[failure]")
        return {case.get("name").removeprefix("test_") for case in failed}, runs, loop, took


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
    given = parser.parse_args()
    tests, seeds = load(given.data, given.mean_ms / 1000), range(given.runs)
    truth = {name for name, (rate, *_) in tests.items() if rate < THRESHOLD}
    window = given.per_test * min(session(tests, 0)[2] for _ in range(2))
    options = f"--cutline-time={window:.1f}s", f"--cutline-threshold={THRESHOLD}"
    with ThreadPoolExecutor(given.at_once) as pool:
        below, runs, _, took = zip(*pool.map(lambda seed: session(tests, seed, *options), seeds), strict=True)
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
