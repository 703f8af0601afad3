"""The runs that two workers make beside one, and what a quarantine list adds to an ordinary run.

    python benchmarks/pytest_speed.py [--seconds 30] [--busy]

The tests sleep for 20 ms. With --busy they compute for 20 ms of CPU time, which needs two idle cores.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = """
import random, time, pytest

@pytest.mark.parametrize("k", range(20))
def test_it(k):
    end = time.thread_time() + 0.02
    while {busy} and time.thread_time() < end:
        pass
    time.sleep(0 if {busy} else 0.02)
    assert random.random() >= 0.01 * k * (k < 5)
"""


def pytest(folder, *options):
    """Its output, and the CPU seconds that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--busy", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(3):
            Path(folder, f"test_{number}.py").write_text(TESTS.format(busy=given.busy))
        hunt = "-pcutline", "-pxdist", f"--cutline-time={given.seconds}s", "--cutline-threshold=98%"
        outs = [pytest(folder, *hunt, f"-n{n}", f"--cutline-study={n}.db")[0] for n in (0, 1, 2)]
        alone, one, two = (int(re.search(r"Made ([\d,]+)", out)[1].replace(",", "")) for out in outs)
        print(f"Runs: {alone:,} without xdist, {one:,} on one worker, {two:,} on two.")
        print(f"Two / one: {two / one:.2f}. Two / without xdist: {two / alone:.2f} (target: at least 1.7).")

        Path(folder, "list.txt").write_text("".join(f"test_0.py::test_it[{k}]\n" for k in range(500)))
        listed = "-pcutline", "--cutline-quarantine=list.txt"
        pairs = [
            [pytest(folder, "test_1.py::test_it[9]", *each)[1] for each in ((), listed)] for _ in range(9)
        ]
        plain, with_list = map(min, zip(*pairs, strict=True))
        print(
            f"CPU time of one test with a list of 500, over pytest without cutline: {with_list / plain:.2f}."
        )


if __name__ == "__main__":
    main()
