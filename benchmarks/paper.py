"""Time the whole of `cutline paper`, and check its numbers against the paper and an independent simulation.

Usage: python benchmarks/paper.py [--runs 5000] [--workers 2] [--output FOLDER]
"""

from __future__ import annotations

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cutline.paper.t_tests import NOISE_LIMIT, PUBLISHED_RUNS
from cutline.results.display.text import text_table

TARGET_SECONDS = 120
# Mean errors at the full budget, from a separate implementation. They are text so as to keep their precision.
REFERENCE_POLICIES = ("LSA", "APT(0)", "APT(.05)", "UCBE(-1)", "UCBE(4)", "Opt-KG(1,1)", "Uniform")
REFERENCE_ERRORS = {
    "1": (".028", ".09", ".027", "1.03", ".26", ".036", ".32"),
    "2": (".25", "1.5", ".45", "8.3", ".67", ".38", ".86"),
    "3": (".22", "1.07", ".44", "4.1", ".53", ".32", ".81"),
}
REFERENCE_SE = {"1": 0.002, "2": 0.02, "3": 0.02}


def timed(folder: Path, runs: int, workers: int) -> tuple[float, float, str]:
    """The command's wall time, CPU time and output."""
    options = ["-o", str(folder), "--runs", str(runs), "--workers", str(workers)]
    started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
    printed = subprocess.check_output([sys.executable, "-m", "cutline", "paper", *options], text=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - cpu_before, printed


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def against_reference(folder: Path) -> list[float]:
    """Print our mean errors beside the reference's, and return their distances in standard errors."""
    at_full_budget = {(row["setup"], row["policy"]): row for row in read(folder / "curves.csv")}
    rows, distances = [], []
    for setup, references in REFERENCE_ERRORS.items():
        for policy, reference in zip(REFERENCE_POLICIES, references, strict=True):
            row = at_full_budget[setup, policy]
            errors, se = float(row["aggregate_regret"]), float(row["aggregate_regret_se"])
            rounding_sd = 10.0 ** -len(reference.partition(".")[2]) / math.sqrt(12)
            distances.append((errors - float(reference)) / math.hypot(se, REFERENCE_SE[setup], rounding_sd))
            rows.append((setup, policy, f"{errors:.3f} ± {se:.3f}", reference, f"{distances[-1]:z.1f}"))
    print(text_table(("setup", "policy", "mean errors", "reference", "z"), rows, left=2), end="\n\n")
    return distances


def agreement(distances: list[float]) -> str:
    sizes = [abs(z) for z in distances]
    return f"{sum(size <= NOISE_LIMIT for size in sizes)} of {len(sizes)} (largest |z| {max(sizes):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=PUBLISHED_RUNS)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--output", type=Path, help="keep the figures and tables in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.output or Path(scratch)
        first, _, _ = timed(Path(scratch), 2, arguments.workers)
        wall, cpu, printed = timed(folder, arguments.runs, arguments.workers)
        print(printed)
        means = against_reference(folder)
        cells = [float(row["z"]) for row in read(folder / "table1.csv")]
    rows = [
        ("2 runs, with any compiling", f"{first:.0f} s", ""),
        (
            f"{arguments.runs:,} runs, {arguments.workers} workers",
            f"{wall:.0f} s ({cpu:.0f} s of CPU)",
            f"{TARGET_SECONDS} s for {PUBLISHED_RUNS:,} runs on 2 cores",
        ),
        (f"Table 1 cells within {NOISE_LIMIT:g} standard errors", agreement(cells), "all"),
        (f"mean errors within {NOISE_LIMIT:g} standard errors", agreement(means), "all"),
    ]
    print(text_table(("", "measured", "target"), rows, left=3))


if __name__ == "__main__":
    main()
