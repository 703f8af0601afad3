"""Workers that are killed at random moments, and an audit of what they left. The benchmark shares this."""

import multiprocessing
import os
import random
import time
from collections import Counter

from cutline import Study

ITEMS = list(range(50))
FORK = multiprocessing.get_context("fork")


def at_once(count, function):
    """What `function` returns or raises in each of several processes, which start together."""
    barrier, outcomes = FORK.Barrier(count), FORK.Queue()

    def run():
        barrier.wait()
        try:
            outcomes.put(function())
        except Exception as error:
            outcomes.put(error)

    processes = [FORK.Process(target=run) for _ in range(count)]
    for process in processes:
        process.start()
    results = [outcomes.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    return results


def value_of(ticket_id):
    return int(ticket_id[-1]) % 2


def work(storage, settings, receipts, ready):
    """Write a ticket's id down only once `tell` has returned."""
    study, sizes = Study(ITEMS, storage=storage, **settings), random.Random(os.getpid())
    book = os.open(receipts, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    ready.send(None)
    while not study.done:
        tickets = study.ask(sizes.choice([1, 1, 5]), lease=0.5)
        study.tell_many((ticket, value_of(ticket.id)) for ticket in tickets)
        os.write(book, "".join(f"{ticket.id}\n" for ticket in tickets).encode())


def kill_and_audit(storage, receipts, kills, policy="lsa"):
    """Return counts of what was acknowledged, and of each kind of fault."""
    context, moments = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["cutline.storage.sql.opening", "cutline.study", "psycopg"])
    settings = {"threshold": 0.5, "budget": 50, "policy": policy}

    def start():
        heard, ready = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(storage, settings, receipts, ready))
        worker.start()
        ready.close()
        heard.recv()
        return worker

    with Study(ITEMS, storage=storage, **settings) as study:
        killed = 0
        while killed < kills:
            # Enough to keep the workers busy until they are killed.
            study.add_budget(max(1000 - study.remaining, 1))
            study.close()
            for worker in [start(), start()]:
                time.sleep(moments.uniform(0, 0.03))
                worker.kill(), worker.join()
                killed += worker.exitcode == -9
        start().join()
        told = [row for row in study.history() if row["state"] == "told"]
        stored, acknowledged = {row["ticket"]: row["value"] for row in told}, receipts.read_text().split()
        counts = Counter(row["item"] for row in told)
        return {
            "acknowledged": len(acknowledged),
            "lost": sum(stored.get(ticket) != value_of(ticket) for ticket in acknowledged),
            "doubled": len(acknowledged) - len(set(acknowledged)),
            "miscounted items": sum(verdict.n != counts[verdict.item] for verdict in study.result()),
            "off budget": sum(not row["late"] for row in told) > study.budget or len(told) != study.spent,
            "unspent": study.remaining + study.pending,
        }
