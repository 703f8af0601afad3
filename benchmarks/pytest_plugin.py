"""The pytest plugin: wrong verdicts, workers, how soon it sees a change, and tests that depend on order.

    python benchmarks pytest_plugin verdicts DATA [--runs 3] [--real]
    python benchmarks pytest_plugin change DATA [--runs 5]
    python benchmarks pytest_plugin speed | search | order [--runs N]

`verdicts` and `change` drive a whole hunt, confirmation included, on drawn outcomes and a clock that only
runs and the starts of processes move. The others, and `verdicts --real`, run real tests by the wall clock.
"""

import argparse
import csv
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest

from cutline import Study
from cutline.pytest_plugin.clock import now
from cutline.pytest_plugin.hunt import CollectedSuite, Hunt
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.runs import Attempt
from cutline.pytest_plugin.stopping import Stop
from cutline.pytest_plugin.store import RunStore
from cutline.pytest_plugin.trials import LETTERS, Trial

THRESHOLD = 0.98
HUNT = ("-pcutline", f"--cutline-threshold={THRESHOLD}", "--junitxml=report.xml")


class DrawnHunt:
    """A plugin that makes a hunt on `tests`, each with a pass rate and seconds. It is its own `Trials`."""

    seconds_to_start, overhead = 1.0, 0.001

    def __init__(self, tests, draws, **options):
        self.tests, self.draws, self.options = tests, draws, Options(THRESHOLD, **options)
        self.clock, self.count, self.hunt = 0.0, 0, None

    def findings(self):
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(now, "__defaults__", (lambda: self.clock,)),
            mock.patch("cutline.pytest_plugin.hunt.Trials", lambda *_: self),
            mock.patch.object(Stop, "at"),
        ):
            quiet = ["--disable-plugin-autoload", "-pno:terminal", "-pno:cacheprovider"]
            pytest.main([folder, f"--rootdir={folder}", "-c/dev/null", *quiet], plugins=[self])
        return {finding.test.id: finding for finding in self.summary.findings}

    def pytest_runtestloop(self, session):
        found = CollectedSuite([Collected(id_, id_, ("", 0, ""), id_) for id_ in self.tests], [])
        stop, store = Stop(), RunStore(self.options.storage, THRESHOLD)
        self.hunt = hunt = Hunt(
            session, self.options, stop, store, found, workers=2 - bool(self.options.seconds)
        )
        while (tickets := hunt.take()) or hunt.has_suspects:
            if not tickets:
                hunt.confirm()
            deadline = self.clock + hunt.seconds_left()
            for ticket in tickets:
                fits = self.clock + hunt.rounds.job(ticket).seconds <= deadline and not hunt.must_pause()
                hunt.record(ticket, self.draw(ticket.item) if fits else Attempt("dropped"))
        self.summary = hunt.finish()
        stop.close()
        return True

    def draw(self, id_):
        rate, seconds = self.tests[id_]
        self.clock += seconds + self.overhead
        return Attempt("passed" if self.draws[id_].random() < rate else "failed", seconds + self.overhead)

    def run(self, steps, most_runs, new_hash_seed=False):
        self.clock, self.count, runs = self.clock + self.seconds_to_start, self.count + 1, []
        deadline = self.clock + self.hunt.seconds_left()
        for step in steps:
            outcomes = ""
            # A real process must know its next run before this one ends, so it stops one run late.
            while len(outcomes) < step.times and not step.is_done(outcomes[:-1]):
                if len(runs) >= most_runs or self.clock > deadline:
                    return Trial(runs)
                runs.append((step.test, self.draw(step.test)))
                outcomes += LETTERS[runs[-1][1].outcome]
        return Trial(runs)


def run_pytest(folder, *options):
    """Its output, and the CPU seconds that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def count_after(label, output):
    return int(re.search(rf"{label} ([\d,]+)", output)[1].replace(",", ""))


def verdicts_in(folder):
    cases = ElementTree.parse(Path(folder, "report.xml")).iter("testcase")
    return {
        case.get("name"): case.find(".//property[@name='cutline_verdict']").get("value") for case in cases
    }


def read(folder, name):
    with (folder / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def with_error(values):
    if len(values) == 1:
        return f"{values[0]:.3g}"
    return f"{np.mean(values):.3g} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2g}"


def logged_tests(folder, mean_seconds=0.01):
    """The tests of flaky_tests.csv with their pass rates and scaled times. Each Java class is a file."""
    runs, passes = Counter(), Counter()
    for row in read(folder, "flaky_tests"):
        runs[row["item"]] += int(row["count"])
        passes[row["item"]] += int(row["count"]) * (row["value"] == "0")
    known = {row["item"]: float(row["seconds"]) for row in read(folder, "test_seconds") if row["seconds"]}
    usual = statistics.median(known[name] for name in runs if name in known)
    scale = mean_seconds / statistics.mean(known.get(name, usual) for name in runs)
    files, suite = defaultdict(lambda: len(files)), read(folder, "test_suite")
    return {
        f"test_{files[suite[int(name[1:])]['Test'].partition('#')[0]]:04}.py::test_{name}": (
            passes[name] / runs[name],
            known.get(name, usual) * scale,
        )
        for name in runs
    }


def draws_for(tests, seed):
    return {id_: random.Random(f"{seed} {id_}") for id_ in tests}


def real_hunt(tests, window):
    """Each test's verdict, and the runs made."""
    with tempfile.TemporaryDirectory() as folder:
        files = defaultdict(lambda: "import random, time\n")
        for id_, (rate, seconds) in tests.items():
            file, name = id_.split("::")
            files[file] += (
                f"def {name}():\n    time.sleep({seconds!r})\n    assert random.random() < {rate!r}\n"
            )
        for file, source in files.items():
            Path(folder, file).write_text(source)
        output, _ = run_pytest(folder, *HUNT, f"--cutline-time={window:.0f}s")
        found = verdicts_in(folder)
    return {id_: found[id_.split("::")[1]] for id_ in tests}, count_after("Made", output)


def verdicts(given, repeats=50):
    """Against equal repeats, in the time that those take."""
    tests, rows = logged_tests(given.data), []
    truth = {id_ for id_, (rate, _) in tests.items() if rate < THRESHOLD}
    window = repeats * sum(seconds + DrawnHunt.overhead for _, seconds in tests.values())
    for seed in range(given.runs or 3):
        if given.real:
            statuses, runs = real_hunt(tests, window)
        else:
            drawn = DrawnHunt(tests, draws_for(tests, seed), seconds=window)
            statuses = {id_: finding.status for id_, finding in drawn.findings().items()}
            runs = drawn.hunt.rounds.runs
        passes = {
            id_: sum(draws.random() < tests[id_][0] for _ in range(repeats))
            for id_, draws in draws_for(tests, seed).items()
        }
        failing = ("newly flaky", "broken", "unconfirmed", "order-dependent")
        wrong = len(truth ^ {id_ for id_, status in statuses.items() if status in failing})
        equal = len(truth ^ {id_ for id_ in tests if passes[id_] / repeats < THRESHOLD})
        rows.append(
            (runs, wrong, equal, wrong / equal, *map(Counter(statuses.values()).__getitem__, failing))
        )
    print(f"{len(tests)} tests, {len(truth)} below {THRESHOLD:.0%}, {window:.0f} s.")
    names = ("runs made", "wrong verdicts", "equal repeats' wrong verdicts", "ratio (target: 0.25)", *failing)
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        print(f"  {name:32}{with_error(values)}")


def change(given, count=100, changes=10, history=1500, quiet_nights=4):
    """Some tests start to fail one run in ten, and as many stop. A night has 100 runs a test."""
    counts = [
        (int(row["NumFailingRuns"]), int(row["NumPassingRuns"])) for row in read(given.data, "test_suite")
    ]
    usual, tally = [passed / (failed + passed) for failed, passed in counts if passed], Counter()
    ids, suites = [f"test_{k // 20}.py::test_{k}" for k in range(count)], given.runs or 5
    for seed in range(suites):
        rng = random.Random(seed)
        chosen = rng.sample(ids, 2 * changes)
        breaking, mending = chosen[:changes], chosen[changes:]
        rates = (
            {id_: rng.choice(usual) for id_ in ids} | dict.fromkeys(breaking, 1) | dict.fromkeys(mending, 0.9)
        )
        caught, cleared = set(), set()
        with tempfile.TemporaryDirectory() as folder:
            storage = f"{folder}/flaky.db"
            with Study(ids, threshold=THRESHOLD, budget=1, storage=storage) as study:
                study.import_results((id_, rng.random() < rates[id_]) for id_ in ids for _ in range(history))
            for night in range(1 - quiet_nights, 3):
                if night == 1:
                    rates |= dict.fromkeys(breaking, 0.9) | dict.fromkeys(mending, 1)
                tests = {id_: (rate, 0.0) for id_, rate in rates.items()}
                findings = DrawnHunt(
                    tests, dict.fromkeys(ids, rng), budget=100 * count, storage=storage
                ).findings()
                for id_, finding in findings.items():
                    if night < 1 or id_ not in chosen:
                        kind = "sound" if rates[id_] >= THRESHOLD else "flaky"
                        tally[kind] += 1
                        tally[kind, "failing"] += finding.is_failing
                        tally[kind, "repaired"] += finding.status == "repaired"
                        tally[kind, "restarted"] += finding.changed
                if night >= 1:
                    caught |= {id_ for id_ in breaking if findings[id_].status.endswith("flaky")}
                    cleared |= {id_ for id_ in mending if findings[id_].status == "repaired"}
                    tally["caught", night] += len(caught)
                    tally["cleared", night] += len(cleared)
    for what in ("caught", "cleared"):
        print(f"Of {suites * changes} {what}: {tally[what, 1]} in one night, {tally[what, 2]} in two.")
    print("The target for both is 95% in two nights.")
    print(f"False alarms: {tally['sound', 'failing']} in {tally['sound']:,} nights of tests above the line.")
    print(f"Wrongly cleared: {tally['flaky', 'repaired']} in {tally['flaky']:,} nights of tests below it.")
    print(f"Needless restarts: {tally['sound', 'restarted']} above, {tally['flaky', 'restarted']} below.")


SLEEPERS = """
import random, time, pytest

@pytest.mark.parametrize("k", range(20))
def test_it(k):
    time.sleep(0.02)
    assert random.random() >= 0.01 * k * (k < 5)
"""


def speed(given):
    """The runs that two workers make beside one, and what a quarantine list adds to an ordinary run."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(3):
            Path(folder, f"test_{number}.py").write_text(SLEEPERS)
        hunt = *HUNT, "-pxdist", "--cutline-time=30s"
        outputs = [run_pytest(folder, *hunt, f"-n{n}", f"--cutline-study={n}.db")[0] for n in (0, 1, 2)]
        alone, one, two = (count_after("Made", output) for output in outputs)
        print(f"Runs: {alone:,} without xdist, {one:,} on one worker, {two:,} on two.")
        print(f"Two / one: {two / one:.2f} (target: 1.7). Two / without xdist: {two / alone:.2f}.")
        Path(folder, "list.txt").write_text("".join(f"test_0.py::test_it[{k}]\n" for k in range(500)))
        choices = (), ("-pcutline", "--cutline-quarantine=list.txt")
        pairs = [
            [run_pytest(folder, "test_1.py::test_it[9]", *each)[1] for each in choices] for _ in range(5)
        ]
        plain, with_list = map(min, zip(*pairs, strict=True))
        print(
            f"CPU time of one test with a list of 500, over pytest without cutline: {with_list / plain:.2f}."
        )


# For each kind, the bodies of its tests in order. "victim" is the one that depends on order.
PLANTS = {
    "polluted": {"victim": "assert not STATE.get(KEY)", "culprit": "STATE[KEY] = 1"},
    "polluted in plain order": {"culprit": "STATE[KEY] = 1", "victim": "assert not STATE.get(KEY)"},
    "needs": {"culprit": "STATE[KEY] = 1", "victim": "assert STATE.pop(KEY)"},
    "polluted at times": {
        "victim": "assert not STATE.get(KEY) or random.random() < 0.5",
        "culprit": "STATE[KEY] = 1",
    },
    "cleaned": {
        "cleaner": "STATE[KEY] = 0",
        "victim": "assert not STATE.get(KEY)",
        "culprit": "STATE[KEY] = 1",
    },
    "itself": {"victim": "assert KEY not in STATE; STATE[KEY] = 1"},
    "flaky": {"flaky": "assert random.random() < 0.8"},
}


def plant(folder, size, kinds, rng):
    """A suite of files with 20 tests each. A planted test is named for its role and its kind's place."""
    tests, free = [(f"test_{k}", "pass") for k in range(size)], rng.sample(range(size), size)
    for number, kind in enumerate(kinds):
        places = sorted(free.pop() for _ in PLANTS[kind])
        for place, (role, body) in zip(places, PLANTS[kind].items(), strict=True):
            tests[place] = f"test_{role}_{number}", body.replace("KEY", str(number))
    Path(folder, "shared.py").write_text("STATE = {}")
    for start in range(0, size, 20):
        functions = "".join(f"def {name}(): {body}\n" for name, body in tests[start : start + 20])
        Path(folder, f"test_{start:03}.py").write_text(
            f"import random\nfrom shared import STATE\n{functions}"
        )


def is_named(output, number):
    return bool(re.search(rf"test_victim_{number}: It .* after \S+::test_culprit_{number}\.", output))


def search(given):
    """The fresh processes that it takes to name a culprit among 500 tests."""
    for kind in ("polluted", "polluted in plain order", "needs"):
        processes, named = [], 0
        for seed in range(given.runs or 3):
            with tempfile.TemporaryDirectory() as folder:
                plant(folder, 500, [kind], random.Random(seed))
                output, _ = run_pytest(folder, *HUNT, "--cutline-budget=5000")
            processes.append(count_after("suspects:", output) if "suspects:" in output else 0)
            named += is_named(output, 0)
        print(f"{kind}: named in {named} of {len(processes)} hunts, with {processes} processes (target: 15).")


def order(given):
    """Suites of 12 tests, with one flaky test and a dependence that plain pytest never shows."""
    kinds, tally = ["polluted", "needs", "polluted at times", "cleaned", "itself"], defaultdict(Counter)
    for seed in range(given.runs or 50):
        kind = kinds[seed % len(kinds)]
        with tempfile.TemporaryDirectory() as folder:
            plant(folder, 12, [kind, "flaky"], random.Random(seed))
            output, _ = run_pytest(folder, *HUNT, "--cutline-budget=600", "--cutline-quarantine=list.txt")
            listed = [line.split("::")[1] for line in Path(folder, "list.txt").read_text().split()]
            tally[kind][verdicts_in(folder)["test_victim_0"]] += 1
        tally[kind]["culprit named"] += is_named(output, 0)
        tally["quarantined"].update("flaky" if name == "test_flaky_1" else "others" for name in listed)
    for kind in kinds:
        print(f"{kind}: {dict(tally[kind])}")
    listed = tally["quarantined"]
    print(f"Quarantined: {listed['flaky']} flaky tests, and {listed['others']} others (target: 0).")


def main():
    parts = {part.__name__: part for part in (verdicts, change, speed, search, order)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds flaky_tests.csv")
    parser.add_argument("--runs", type=int, help="how many hunts, or suites")
    parser.add_argument("--real", action="store_true", help="for verdicts: run real tests that sleep")
    given, start = parser.parse_args(), time.monotonic()
    parts[given.part](given)
    print(f"Took {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
