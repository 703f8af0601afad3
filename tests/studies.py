"""Small seeded studies on known truths."""

import numpy as np

from cutline import Study


def finish(study, draw, batch):
    """`draw` gives values for an array of items, which are numbered."""
    while tickets := study.ask(batch):
        study.tell_many(
            zip(tickets, draw(np.array([ticket.item for ticket in tickets])).tolist(), strict=True)
        )
    return study.result()


def coins(rates, seed=0):
    random = np.random.default_rng(seed)
    return lambda items: 1.0 * (random.random(len(items)) < rates[items])


def result_of(values, **settings):
    """From each item's values, in a mapping or as the rows of an array."""
    values = values if isinstance(values, dict) else dict(enumerate(values))
    study = Study(values, budget=1, **settings)
    study.import_results([(item, value) for item in values for value in values[item]])
    return study.result()
