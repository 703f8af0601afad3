"""CPU seconds of the first simulation after installing, and of `cutline plan`, beside another checkout's.

Usage: python benchmarks/waiting.py SRC

SRC is the `src` folder of the other checkout, such as that of commit f163cf3.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from cutline.results.display.text import text_table

FIRST = "import cutline; cutline.simulate([0.4, 0.6], threshold=0.5, budgets=[900], policy='lsa', runs=5)"
PLAN = ["-m", "cutline", "plan", "pilot.csv", "--threshold", "0.8"]


def seconds(source, folder, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": folder}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def waits(source):
    random = np.random.default_rng(0)
    values = random.random((5, 1000)) < random.beta(2, 2, 1000)
    with tempfile.TemporaryDirectory() as folder:
        rows = (f"i{item},{value:d}\n" for row in values.tolist() for item, value in enumerate(row))
        Path(folder, "pilot.csv").write_text("item,value\n" + "".join(rows))
        first = seconds(source, folder, "-c", FIRST)
        seconds(source, folder, *PLAN, "--runs", "2")
        return first, seconds(source, folder, *PLAN)


if __name__ == "__main__":
    ours, theirs = waits(Path(__file__).resolve().parents[1] / "src"), waits(Path(sys.argv[1]).resolve())
    names, targets = ("the first simulation", "plan, 1,000 items"), ("0.5", "0.33")
    rows = [
        (name, f"{one:.1f}", f"{other:.1f}", f"{one / other:.2f}", target)
        for name, one, other, target in zip(names, ours, theirs, targets, strict=True)
    ]
    print(text_table(("", "here", "the other", "ratio", "target"), rows))
