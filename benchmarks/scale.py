"""CPU time and peak memory of each command, with ten yes/no results an item.

Usage: python benchmarks/scale.py ITEMS...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def write_files(folder, items):
    random = np.random.default_rng(0)
    chances = random.beta(4, 1.5, items)
    (folder / "items.txt").write_text("".join(f"item-{k}\n" for k in range(items)))
    with (folder / "log.csv").open("w") as log:
        log.write("item,value\n")
        for _ in range(10):
            values = (random.random(items) < chances).tolist()
            log.writelines(f"item-{k},{value:d}\n" for k, value in enumerate(values))


def measure(items):
    commands = (
        f"init s.db items.txt --threshold 0.75 --budget {20 * items}",
        "tell s.db log.csv",
        f"ask s.db -n {items} -o batch.csv",
        "status s.db -o verdicts.csv",
        "report s.db -o report.html",
        f"replay log.csv --threshold 0.75 --budget {5 * items} --runs 2",
        "plan log.csv --threshold 0.75",
    )
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), items)
        for command in map(str.split, commands):
            child = subprocess.Popen(
                [sys.executable, "-m", "cutline", *command], cwd=folder, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            assert status == 0, command
            seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
            print(f"{items:>9,}  {command[0]:6} {seconds:4.0f} s  {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(int(argument))
