"""Small seeded studies of two systems."""

import numpy as np

from cutline import Study

SYSTEMS = ("old", "new")


def spend(study, draw, batch=1):
    """`draw(item, system)` gives a ticket's result, where the system is 0 or 1."""
    while tickets := study.ask(batch):
        study.tell_many([(ticket, draw(ticket.item, int(ticket.system == "new"))) for ticket in tickets])
    return study.result()


def imported(old, new, **settings):
    """From a list of values for each item, under each system."""
    study = Study(range(len(old)), systems=SYSTEMS, **{"budget": 1} | settings)
    for system, values in zip(SYSTEMS, (old, new), strict=True):
        rows = [(item, float(value)) for item, row in enumerate(values) for value in row]
        study.import_results(rows, system=system)
    return study


def checkpoints(items, seed=0):
    """Pass rates, of shape (2, items). Most items are easy or hopeless for both, and a fifth change."""
    random = np.random.default_rng(seed)
    old = random.beta(0.3, 0.3, items)
    return np.array([old, np.where(random.random(items) < 0.2, old * random.random(items), old)])
