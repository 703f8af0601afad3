"""Large studies by files: the time and memory of each command, and of a round.

python benchmarks large commands [ITEMS]     each command, with ten yes/no results an item
python benchmarks large round [TICKETS]      ask and tell, beside the csv and sqlite3 modules alone
"""

import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def cutline(command):
    """CPU seconds, start-up included, and peak gigabytes."""
    child = subprocess.Popen([sys.executable, "-m", "cutline", *command.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def write_items(items):
    """Return a source of random numbers, and each item's chance of a yes."""
    Path("items.txt").write_text("".join(f"item-{k}\n" for k in range(items)))
    random = np.random.default_rng(0)
    return random, random.beta(4, 1.5, items)


def read(name):
    with Path(name).open(newline="") as stream:
        return list(csv.reader(stream))[1:]


def write(name, rows):
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream).writerows([("ticket", "item", "value"), *rows])


def by_hand(batch, number):
    """Store the tickets and write them out; then read the answers and store those."""
    began = time.process_time()
    with sqlite3.connect(f"plain{number}.db") as database:
        database.execute("create table tickets (ticket integer primary key, item text, value real)")
        database.executemany(
            "insert into tickets values (?, ?, null)", ((int(ticket[10:]), item) for ticket, item, _ in batch)
        )
        database.commit()
        write("plain.csv", batch)
        answers = ((float(value), int(ticket[10:])) for ticket, _, value in read("answers.csv"))
        database.executemany("update tickets set value = ? where ticket = ?", answers)
    return time.process_time() - began


def rounds(tickets=300_000):
    random, chances = write_items(tickets // 3)
    cutline(f"init s.db items.txt --threshold 0.75 --budget {3 * tickets}")
    for number in (1, 2):
        asking, _ = cutline(f"ask s.db -n {tickets} -o batch{number}.csv")
        batch = read(f"batch{number}.csv")
        values = random.random(tickets) < chances[[int(item[5:]) for _, item, _ in batch]]
        write("answers.csv", ((*row[:2], int(value)) for row, value in zip(batch, values, strict=True)))
        telling, _ = cutline("tell s.db answers.csv")
        # In order of issue, which is the quickest for it.
        plain = by_hand(sorted(batch, key=lambda row: int(row[0][10:])), number)
        print(
            f"round {number}: ask {asking:.1f} s, tell {telling:.1f} s; csv and sqlite3 {plain:.1f} s; "
            f"ratio {(asking + telling) / plain:.1f}"
        )


def commands(items=100_000):
    random, chances = write_items(items)
    with Path("log.csv").open("w") as log:
        log.write("item,value\n")
        for _ in range(10):
            values = (random.random(len(chances)) < chances).tolist()
            log.writelines(f"item-{k},{value:d}\n" for k, value in enumerate(values))
    for command in (
        f"init s.db items.txt --threshold 0.75 --budget {20 * items}",
        "tell s.db log.csv",
        f"ask s.db -n {items} -o batch.csv",
        "status s.db -o verdicts.csv",
        "report s.db -o report.html",
        f"replay log.csv --threshold 0.75 --budget {5 * items} --runs 2",
        "plan log.csv --threshold 0.75",
    ):
        seconds, gigabytes = cutline(command)
        print(f"{command.split()[0]:6} {seconds:4.0f} s  {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"round": rounds, "commands": commands}[sys.argv[1]](*map(int, sys.argv[2:]))
