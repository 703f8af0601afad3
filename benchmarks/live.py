"""Live studies on a log, for the benchmarks that need more than the simulator gives."""

import numpy as np

import cutline


class Draws:
    """Draws with replacement from each item's logged values. `means` is the truth."""

    def __init__(self, log):
        order = np.argsort(log.positions, kind="stable")
        self._values, self._ends = log.values[order], np.cumsum(log.counts[order])
        self._sizes = np.bincount(log.positions, log.counts).astype(np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self.means = np.bincount(log.positions, log.values * log.counts) / self._sizes

    def __len__(self):
        return len(self.means)

    def __call__(self, items, random):
        places = self._starts[items] + random.integers(self._sizes[items])
        return self._values[np.searchsorted(self._ends, places, "right")]


def run_study(draws, seed, batch, **settings):
    """Ask for `batch` tickets at a time until the study ends. The items are numbered."""
    random, study = np.random.default_rng(seed), cutline.Study(range(len(draws)), seed=seed, **settings)
    while tickets := study.ask(batch):
        values = draws(np.array([ticket.item for ticket in tickets]), random)
        study.tell_many(zip(tickets, values.tolist(), strict=True))
    return study.result()
