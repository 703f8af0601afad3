"""Pulls a second under LSA: by level, beside the compiled loop, the values alone, NumPy and SMPyBandits.
Then a user's compiled `choose` beside that loop.

Usage: python benchmarks/simulator.py [--smpybandits PYTHON]

PYTHON is the interpreter of an environment with: pip install SMPyBandits 'scipy<1.14' 'numpy<2' setuptools
"""

import argparse
import math
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np

import cutline
from cutline.randomness import item_keys
from cutline.results.display.text import text_table
from cutline.simulation.experiments import experiment_for
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS, THRESHOLD
from cutline.simulation.values import bernoulli, binary_digits
from cutline.simulation.words import count_ones, draw_words

TARGETS = {1: 8, 2: 40, 3: 40, 5: 26}
ALPHA, REPEATS = 1.35, 7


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
    script = Path(__file__).with_name("smpybandits_lsa.py")
    return float(subprocess.check_output([python, script, *map(str, means)], text=True).split()[-1])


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
    return number, *cells, other, f"{fast / others[0]:.0%}", f"{fast / slow:.1f}", TARGETS[number]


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


def two_cores():
    (means, budget), runs = SETUPS[2], 10_000
    options = {"threshold": THRESHOLD, "budgets": [budget], "policy": "lsa", "runs": runs}
    jobs = ((lambda n=n: cutline.simulate(means, workers=n, **options), runs * budget) for n in (1, 2))
    one, two = rates(*jobs, clock=time.perf_counter)
    return two / one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smpybandits", metavar="PYTHON")
    python = parser.parse_args().smpybandits
    headings = (
        "setup",
        "by level",
        "loop",
        "values alone",
        "NumPy",
        "SMPyBandits",
        "level/values",
        "level/loop",
        "target",
    )
    print(f"Millions of pulls a second on one core, best of {REPEATS}.")
    print(text_table(headings, [list(map(str, on_setup(number, python))) for number in TARGETS]))
    print("The time of a user's choose, as a multiple of the loop's (target 2).")
    print(
        text_table(("setup", "items", "no work", "one index", "every index", "by NumPy"), list(choose_rows()))
    )
    print(f"Two workers on Setup 2: {two_cores():.2f} times one (target 1.7).")


if __name__ == "__main__":
    main()
