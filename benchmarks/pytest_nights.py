"""How soon the pytest plugin notices a change, and how often it cries wolf.

    python benchmarks/pytest_nights.py [DATA] [--suites 5] [--tests 200]

The plugin's own planning, study and verdicts are used, but outcomes are drawn and no test is run. Steady
tests never fail; with DATA, they fail as the tests of test_suite.csv do, some of them near the line.
"""

import argparse
import csv
import math
import random
import tempfile
from collections import Counter
from pathlib import Path

from cutline import Study
from cutline.pytest_plugin.findings import BELOW, judge
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.nights import Night
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.rounds import Rounds
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.tally import Suite

THRESHOLD, RUNS_A_NIGHT, RATE = 0.98, 100, 0.1
# Before any change: runs in the study at the start, and then nights of hunting.
HISTORY, QUIET_NIGHTS = 1500, 4


def hunt(rates, rng, *, budget, storage=None):
    """One night's findings on tests with these failure rates."""
    options = Options(THRESHOLD, budget, None, 0.0, "no", storage, [], [], None, None)
    suite = Suite([Collected(id_, id_, ("", 0, ""), id_) for id_ in rates])
    night = Night(options, list(rates))
    # As with several workers, results are saved once a second.
    rounds = Rounds(options, suite, night, workers=2)
    while tickets := rounds.take(math.inf):
        for ticket in tickets:
            rounds.record(ticket, Attempt("failed" if rng.random() < rates[ticket.item] else "passed"))
    night.save()
    findings = judge(options, suite, night)
    night.close([])
    return {finding.test.id: finding for finding in findings}


def one_suite(count, changes, usual_rates, rng, tally):
    ids = [f"test_{k // 20}.py::test_{k}" for k in range(count)]
    chosen = rng.sample(ids, 2 * changes)
    breaking, mending = chosen[:changes], chosen[changes:]
    rates = {id_: rng.choice(usual_rates) for id_ in ids}
    rates |= dict.fromkeys(breaking, 0.0) | dict.fromkeys(mending, RATE)
    with tempfile.TemporaryDirectory() as folder:
        storage = f"{folder}/flaky.db"
        with Study(ids, threshold=THRESHOLD, budget=1, storage=storage) as study:
            study.import_results((id_, rng.random() >= rates[id_]) for id_ in ids for _ in range(HISTORY))
        caught, cleared = set(), set()
        for night in range(1 - QUIET_NIGHTS, 3):
            if night == 1:
                rates |= dict.fromkeys(breaking, RATE) | dict.fromkeys(mending, 0.0)
            findings = hunt(rates, rng, budget=RUNS_A_NIGHT * count, storage=storage)
            for id_, finding in findings.items():
                if night < 1 or id_ not in chosen:
                    kind = "sound" if rates[id_] <= 1 - THRESHOLD else "flaky"
                    tally[kind] += 1
                    tally[kind, finding.status] += 1
                    tally[kind, "restarted"] += finding.changed
            if night >= 1:
                caught |= {id_ for id_ in breaking if findings[id_].status in BELOW}
                cleared |= {id_ for id_ in mending if findings[id_].status == "repaired"}
                tally["caught", night] += len(caught)
                tally["cleared", night] += len(cleared)


def usual_failure_rates(folder):
    if folder is None:
        return [0.0]
    with (folder / "test_suite.csv").open() as file:
        counts = [(int(row["NumFailingRuns"]), int(row["NumPassingRuns"])) for row in csv.DictReader(file)]
    return [failed / (failed + passed) for failed, passed in counts if passed]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds test_suite.csv")
    parser.add_argument("--suites", type=int, default=5)
    parser.add_argument("--tests", type=int, default=200, help="in each suite")
    parser.add_argument(
        "--changes", type=int, default=10, help="how many of them break, and how many are mended"
    )
    given = parser.parse_args()
    rates, tally, changes = usual_failure_rates(given.data), Counter(), given.suites * given.changes
    for seed in range(given.suites):
        one_suite(given.tests, given.changes, rates, random.Random(seed), tally)
    for what in ("caught", "cleared"):
        print(f"Of {changes} {what}: {tally[what, 1]} in one night, {tally[what, 2]} in two (target: 95%).")
    alarms = tally["sound", "newly flaky"] + tally["sound", "broken"]
    print(f"False alarms: {alarms} in {tally['sound']:,} nights of tests above the line.")
    print(f"Wrongly cleared: {tally['flaky', 'repaired']} in {tally['flaky']:,} nights of tests below it.")
    print(f"Needless restarts: {tally['sound', 'restarted']} above, {tally['flaky', 'restarted']} below.")


if __name__ == "__main__":
    main()
