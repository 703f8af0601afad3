"""The pytest plugin against equal repeats, on real pytest tests that fail at the rates of flaky_tests.csv.

python benchmarks/pytest_plugin.py DATA [--runs 4] [--per-test 50]
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from cutline import Study

THRESHOLD = 0.98
TESTS_IN_A_MODULE = 40
TARGET = 0.5

CONFTEST = """
import collections, pathlib, pytest

@pytest.fixture(scope="session")
def counts():
    counts = collections.Counter()
    yield counts
    pathlib.Path("counts.txt").write_text(f"{counts['runs']} {counts['modules']}")

@pytest.fixture(scope="module")
def module(counts):
    counts["modules"] += 1
"""
TEST = """
draws_{name} = random.Random("{seed} {name}")

def test_{name}(counts, module):
    counts["runs"] += 1
    assert draws_{name}.random() < {rate!r}
"""


def pass_rates(folder):
    runs, passes = Counter(), Counter()
    with (folder / "flaky_tests.csv").open() as file:
        for row in csv.DictReader(file):
            runs[row["item"]] += int(row["count"])
            passes[row["item"]] += int(row["count"]) * (row["value"] == "0")
    return {name: passes[name] / runs[name] for name in runs}


def with_the_plugin(rates, per_test, seed):
    """The tests that it fails, and how often it built each module's fixture."""
    names, budget = list(rates), per_test * len(rates)
    starts = range(0, len(names), TESTS_IN_A_MODULE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "conftest.py").write_text(CONFTEST)
        for start in starts:
            chosen = names[start : start + TESTS_IN_A_MODULE]
            tests = "".join(TEST.format(name=name, seed=seed, rate=rates[name]) for name in chosen)
            (folder / f"test_{start:04}.py").write_text(f"import random\n{tests}")
        options = [f"--cutline-budget={budget}", f"--cutline-threshold={THRESHOLD}", "--junitxml=report.xml"]
        plugins = ["--disable-plugin-autoload", "-p", "cutline"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *plugins, *options], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode in (0, 1), done.stdout + done.stderr
        runs, modules = map(int, (folder / "counts.txt").read_text().split())
        assert runs == budget
        failed = ElementTree.parse(folder / "report.xml").iterfind(".//testcase[failure]")
        return {case.get("name").removeprefix("test_") for case in failed}, modules / len(starts)


def with_equal_repeats(rates, per_test, seed):
    """The tests below the line on the same draws: by their own pass rate, and by cutline's verdict."""
    study = Study(rates, threshold=THRESHOLD, budget=1)
    for name, rate in rates.items():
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
    parser.add_argument("--per-test", type=int, default=50, help="the budget for each test")
    given = parser.parse_args()
    rates, seeds, start = pass_rates(given.data), range(given.runs), time.perf_counter()
    truth = {name for name, rate in rates.items() if rate < THRESHOLD}
    with ThreadPoolExecutor(2) as pool:
        sessions = list(pool.map(lambda seed: with_the_plugin(rates, given.per_test, seed), seeds))
    equal = [with_equal_repeats(rates, given.per_test, seed) for seed in seeds]
    plugin = np.array([len(below ^ truth) for below, _ in sessions])
    plain, judged = np.array([[len(below ^ truth) for below in pair] for pair in equal]).T

    print(f"{len(rates)} tests, {len(truth)} below {THRESHOLD:.0%}; {given.per_test * len(rates):,} runs.")
    print(f"Wrong verdicts, mean ± standard error of {given.runs} sessions:")
    print(f"  the plugin                             {with_error(plugin)}")
    print(f"  equal repeats                          {with_error(plain)}")
    print(f"  equal repeats, with cutline's verdicts {with_error(judged)}")
    print(f"Plugin / equal repeats: {with_error(plugin / plain)} (target: at most {TARGET})")
    print(f"Set-ups of each module's fixture: {with_error([builds for _, builds in sessions])}")
    print(f"Took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
