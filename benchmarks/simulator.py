"""Pulls a second under LSA: by level, beside the compiled loop, the values alone, NumPy and SMPyBandits.

Usage: python benchmarks/simulator.py [--smpybandits PYTHON]

PYTHON is the interpreter of an environment with: pip install SMPyBandits 'scipy<1.14' 'numpy<2' setuptools
"""

import argparse
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np

import cutline
from cutline.display.text import text_table
from cutline.randomness import item_keys
from cutline.simulation.experiments import experiment_for
from cutline.simulation.runs import run_block
from cutline.simulation.setups import SETUPS, THRESHOLD
from cutline.simulation.values import binary_digits
from cutline.simulation.words import count_ones, draw_words

TARGETS = {1: 8, 2: 40, 3: 40, 5: 26}
ALPHA, REPEATS = 1.35, 5


def rate(work, pulls, clock=time.thread_time):
    """The best of several tries, so that compiling and other processes count for nothing."""
    times = []
    for _ in range(REPEATS):
        start = clock()
        work()
        times.append(clock() - start)
    return pulls / min(times)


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
    return rate(lambda: count_yeses(keys, np.array(means), pulls), pulls * len(means))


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
    plain, few, many = replace(by_level, by_level=False), 2 * 10**7 // budget, 5000
    assert (run_block(plain, range(few)).pulls == run_block(by_level, range(few)).pulls).all()
    slow = rate(lambda: run_block(plain, range(few)), few * budget)
    fast = rate(lambda: run_block(by_level, range(many)), many * budget)
    rates = fast, slow, values_alone(means), rate(lambda: lockstep(means, 1000), 1000 * 1000)
    other = f"{smpybandits(python, means) / 1e6:.3f}" if python else ""
    return number, *(f"{each / 1e6:,.0f}" for each in rates), other, f"{fast / slow:.1f}", TARGETS[number]


def two_cores():
    (means, budget), runs = SETUPS[2], 20_000
    options = {"threshold": THRESHOLD, "budgets": [budget], "policy": "lsa", "runs": runs}
    one, two = (
        rate(lambda n=n: cutline.simulate(means, workers=n, **options), runs * budget, time.perf_counter)
        for n in (1, 2)
    )
    return two / one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smpybandits", metavar="PYTHON")
    python = parser.parse_args().smpybandits
    headings = ("setup", "by level", "loop", "values alone", "NumPy", "SMPyBandits", "level/loop", "target")
    print(f"Millions of pulls a second on one core, best of {REPEATS}.")
    print(text_table(headings, [list(map(str, on_setup(number, python))) for number in TARGETS]))
    print(f"Two workers on Setup 2: {two_cores():.2f} times one (target 1.7).")


if __name__ == "__main__":
    main()
