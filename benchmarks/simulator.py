"""The simulator's speed, as ratios in one run.

Usage: python benchmarks simulator [--part NAME]... [--other SRC] [--smpybandits PYTHON]

  lsa       pulls a second under LSA: by level, beside the compiled loop, the values alone and NumPy
  choose    a user's compiled choose(state), beside that loop
  workers   two threads beside one
  samples   values a second from classify, at 100 a call beside one a call
  auto      CPU time and errors of simulate(policy="auto"), beside another checkout's
  waiting   CPU time of the first simulation after installing and of `cutline plan`, beside another checkout's

SRC is the src folder of that checkout. PYTHON adds SMPyBandits, and is the interpreter of an environment with
pip install SMPyBandits 'scipy<1.14' 'numpy<2' setuptools
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np

import cutline
from cutline.randomness import item_keys
from cutline.simulation.experiments import experiment_for
from cutline.simulation.outcome import with_error
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS, THRESHOLD
from cutline.simulation.values import bernoulli, binary_digits
from cutline.simulation.words import count_ones, draw_words
from cutline.wording import text_table

ALPHA, REPEATS = 1.35, 7
HERE = Path(__file__).resolve().parents[1] / "src"
# Its policy and arms in a bare loop, which is faster than its own evaluator.
SMPYBANDITS = """
import sys
import time

import numpy as np
from SMPyBandits.Arms import Bernoulli
from SMPyBandits.Policies.IndexPolicy import IndexPolicy

PULLS = 30_000

class LSA(IndexPolicy):
    # SMPyBandits takes the largest index.
    def computeAllIndex(self):
        n = np.maximum(self.pulls, 1)
        self.index[:] = -1.35 * n * (self.rewards / n - 0.5) ** 2 - 0.5 * np.log(n)
        self.index[self.pulls < 1] = np.inf

arms = [Bernoulli(float(mean)) for mean in sys.argv[1:]]
policy = LSA(len(arms))
policy.startGame()
start = time.thread_time()
for step in range(PULLS):
    arm = policy.choice()
    policy.getReward(arm, arms[arm].draw(step))
print(PULLS / (time.thread_time() - start))
"""
AUTO = """
import json, sys, time, cutline
means, budget, runs = json.loads(sys.argv[1])
cutline.simulate([0.4, 0.6], threshold=0.5, budgets=[50], runs=1)
start = time.process_time()
errors = cutline.simulate(means, threshold=0.5, budgets=[budget], runs=runs).errors[:, 0]
print(json.dumps([time.process_time() - start, errors.tolist()]))
"""
FIRST = "import cutline; cutline.simulate([0.4, 0.6], threshold=0.5, budgets=[900], policy='lsa', runs=5)"
PLAN = ["-m", "cutline", "plan", "pilot.csv", "--threshold", "0.8"]


def rates(*jobs, clock=time.thread_time):
    """Each job is some work and its pulls. They take turns, and each one's best time counts, so that
    compiling and other processes count for nothing."""
    best = [math.inf] * len(jobs)
    for _ in range(REPEATS):
        for number, (work, _) in enumerate(jobs):
            start = clock()
            work()
            best[number] = min(best[number], clock() - start)
    return [pulls / seconds for (_, pulls), seconds in zip(jobs, best, strict=True)]


def runs_of(experiment, pulls):
    runs = max(pulls // experiment.budgets[0], 1)
    return lambda: run_block(experiment, range(runs)), runs * experiment.budgets[0]


@numba.njit
def count_yeses(keys, means, pulls):
    yeses, words = 0, np.zeros(8, np.uint64)
    for item in range(len(means)):
        for first in range(0, pulls >> 6, 8):
            draw_words(keys[item], first, binary_digits(means[item]), words)
            for k in range(8):
                yeses += count_ones(words[k])
    return yeses


def values_alone(means):
    keys, pulls = item_keys(0, range(1), len(means))[0], (10**8 // len(means)) >> 9 << 9
    return lambda: count_yeses(keys, np.array(means), pulls), pulls * len(means)


def lockstep(means, steps, runs=1000):
    """Many runs at once. A step renews only the index of the item that each run measured."""
    means, random, rows = np.array(means), np.random.default_rng(0), np.arange(runs)
    n, total = np.zeros((2, runs, len(means)))
    index = np.full(n.shape, -np.inf)
    for _ in range(steps):
        item = index.argmin(axis=1)
        n[rows, item] = count = n[rows, item] + 1
        total[rows, item] = yeses = total[rows, item] + (random.random(runs) < means[item])
        index[rows, item] = ALPHA * count * (yeses / count - THRESHOLD) ** 2 + 0.5 * np.log(count)


def smpybandits(python, means):
    return float(
        subprocess.check_output([python, "-c", SMPYBANDITS, *map(str, means)], text=True).split()[-1]
    )


def on_setup(number, python):
    means, budget = SETUPS[number]
    by_level = experiment_for(means, threshold=THRESHOLD, budgets=[budget], policy="lsa")
    plain = replace(by_level, by_level=False)
    assert (run_block(plain, range(10)).pulls == run_block(by_level, range(10)).pulls).all()
    fast, slow, *others = rates(
        runs_of(by_level, min(5000 * budget, 10**8)),
        runs_of(plain, 2 * 10**6),
        values_alone(means),
        (lambda: lockstep(means, 200), 200 * 1000),
    )
    other = f"{smpybandits(python, means) / 1e6:.3f}" if python else ""
    cells = (f"{each / 1e6:,.0f}" for each in (fast, slow, *others))
    return number, *cells, other, f"{fast / others[0]:.0%}", f"{fast / slow:.1f}"


def lsa_by_memory(state):
    """The built-in loop's work: one index a pull. The last choice is kept in the memory's second row."""
    indexes, first = state.memory[0], state.spent == len(state.n)
    last = int(state.memory[1, 0])
    for item in range(len(indexes)) if first else range(last, last + 1):
        gap = state.mean[item] - state.threshold
        indexes[item] = ALPHA * state.n[item] * gap * gap + 0.5 * math.log(state.n[item])
    best, least = 0, math.inf
    for item in range(len(indexes)):
        if indexes[item] < least:
            best, least = item, indexes[item]
    state.memory[1, 0] = best
    return best


def lsa_by_loop(state):
    best, least = 0, math.inf
    for item in range(len(state.n)):
        gap = state.mean[item] - state.threshold
        index = ALPHA * state.n[item] * gap * gap + 0.5 * math.log(state.n[item])
        if index < least:
            best, least = item, index
    return best


def lsa_by_numpy(state):
    return np.argmin(ALPHA * state.n * (state.mean - state.threshold) ** 2 + 0.5 * np.log(state.n))


def always_first(state):
    return 0


def choose_rows():
    experiments = {
        policy: experiment_for(SETUPS[1].means, threshold=THRESHOLD, budgets=[1000], policy=policy)
        for policy in ("lsa", always_first, lsa_by_memory, lsa_by_loop, lsa_by_numpy)
    }
    for number in (1, 2, 5):
        means, budget = SETUPS[number]
        source = bernoulli(np.array(means))
        each = (
            replace(one, source=source, budgets=(budget,), by_level=False) for one in experiments.values()
        )
        loop, *own = rates(*(runs_of(one, 200_000) for one in each))
        yield [str(number), str(len(means)), *(f"{loop / one:.1f}" for one in own)]


def lsa(arguments):
    headings = [
        "setup",
        "by level",
        "loop",
        "values alone",
        "NumPy",
        "SMPyBandits",
        "level/values",
        "level/loop",
    ]
    print(f"Millions of pulls a second on one core, best of {REPEATS}.")
    print(text_table(headings, [list(map(str, on_setup(k, arguments.smpybandits))) for k in (1, 2, 3, 5)]))


def choose(arguments):
    headings = ("setup", "items", "no work", "one index", "every index", "by NumPy")
    print("The time of a user's choose, as a multiple of the loop's.")
    print(text_table(headings, list(choose_rows())))


def workers(arguments):
    jobs = (
        (lambda n=n: cutline.simulate("Setup 2", policy="lsa", runs=10_000, workers=n), 1) for n in (1, 2)
    )
    one, two = rates(*jobs, clock=time.perf_counter)
    print(f"Two workers on Setup 2: {two / one:.2f} times one.")


def values_a_second(scale, policy, count):
    """CPU time, with the policy's fits and the result, for 20,000 calls on 200 items."""
    rng = np.random.default_rng(0)
    means, size = dict(enumerate(rng.uniform(0.2, 0.8, 200).tolist())), count if count > 1 else None

    def measure(mean):
        return rng.random(size) < mean if scale == "binary" else rng.normal(mean, 1, size)

    start = time.thread_time()
    result = cutline.classify(
        measure, means, threshold=0.5, budget=20_000, scale=scale, policy=policy, samples=count
    )
    return sum(verdict.n for verdict in result) / (time.thread_time() - start)


def samples(arguments):
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    for scale in ("binary", "real"):
        for policy in ("auto", "lsa"):
            one, many = np.max([[values_a_second(scale, policy, n) for n in (1, 100)] for _ in range(3)], 0)
            print(f"{scale}, {policy}: {one:,.0f} and {many:,.0f} values a second, {many / one:.0f} times")


def python_of(source, *words, folder=None):
    """Run Python on a checkout, and return its output and its CPU seconds. A `folder` holds Numba's cache."""
    environment = os.environ | {"PYTHONPATH": str(source)} | ({"NUMBA_CACHE_DIR": folder} if folder else {})
    before = sum(os.times()[2:4])
    printed = subprocess.check_output([sys.executable, *words], cwd=folder, env=environment, text=True)
    return printed, sum(os.times()[2:4]) - before


def auto(arguments):
    cases = {f"Setup {k}": (*SETUPS[k], runs) for k, runs in ((1, 300), (2, 120), (5, 8))}
    cases["1,000 even means"] = np.linspace(0, 1, 1002)[1:-1].tolist(), 20_000, 30
    rows, ratios = [], []
    for name, case in cases.items():
        (ours, errors), (theirs, others) = (
            json.loads(python_of(source, "-c", AUTO, json.dumps(case))[0])
            for source in (HERE, arguments.other)
        )
        ratios.append(theirs / ours)
        wrong = (with_error(np.mean(e), np.std(e, ddof=1) / len(e) ** 0.5) for e in (errors, others))
        rows.append((name, f"{case[2]}", f"{ours:.2f}", f"{theirs:.2f}", f"{ratios[-1]:.1f}", *wrong))
    print(text_table(("", "runs", "seconds", "the other's", "ratio", "errors", "the other's"), rows))
    print(f"The geometric mean of the ratios is {statistics.geometric_mean(ratios):.1f}.")


def waits(source):
    random = np.random.default_rng(0)
    values = random.random((5, 1000)) < random.beta(2, 2, 1000)
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"i{item},{value:d}\n" for row in values.tolist() for item, value in enumerate(row))
        Path(folder, "pilot.csv").write_text("item,value\n" + "".join(rows))
        commands = ["-c", FIRST], [*PLAN, "--runs", "2"], PLAN
        first, _, plan = (python_of(source, "-W", "ignore", *each, folder=folder)[1] for each in commands)
        return first, plan


def waiting(arguments):
    times = zip(
        ("the first simulation", "plan, 1,000 items"), waits(HERE), waits(arguments.other), strict=True
    )
    rows = [(name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}") for name, ours, theirs in times]
    print(text_table(("", "seconds", "the other's", "ratio"), rows))


def main():
    alone, compared = (lsa, choose, workers, samples), (auto, waiting)
    parts = {part.__name__: part for part in alone + compared}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", action="append", choices=parts)
    parser.add_argument("--other", metavar="SRC", type=os.path.abspath)
    parser.add_argument("--smpybandits", metavar="PYTHON")
    arguments = parser.parse_args()
    chosen = [parts[name] for name in arguments.part or ()] or alone + compared * bool(arguments.other)
    if not arguments.other and set(chosen) & set(compared):
        parser.error("auto and waiting need --other")
    for part in chosen:
        part(arguments)


if __name__ == "__main__":
    main()
