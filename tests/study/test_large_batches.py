"""The quick ways to choose and to store a large batch give what the plain ways do."""

import random

import pytest

from cutline import Study
from cutline.study import Driver
from cutline.study.scheduler import Scheduler


def wavy(n, mean, variance, threshold):
    """An index that rises and falls as an item's tickets go out."""
    return (7 * n) % 5 + abs(mean - threshold)


def rounds(**options):
    """The history of a few rounds, with failures, paused items and tickets left out."""
    draws = random.Random(0)
    with Study(range(60), **({"threshold": 0.5, "budget": 900, "policy": "lsa"} | options)) as study:
        for size in (70, 130, 5, 61, 250, 900):
            tickets = study.ask(size)
            values = [None if t.item % 13 == 0 else int(draws.random() < t.item / 60) for t in tickets]
            study.tell_many(list(zip(tickets, values, strict=True))[3:])
            study.pause([size % 60])
        return [(row["item"], row["repeat"], row["state"], row["value"]) for row in study.history()]


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "auto"},
        {"policy": "auto", "features": {"size": list(range(60))}},
        {"policy": "auto", "threshold": None, "top": 5},
        {"policy": "lsa", "max_per_item": 6},
        {"policy": "lsa", "scale": (0, 1), "samples": 3},
        {"policy": "uniform"},
        {"policy": wavy},
    ],
)
def test_choosing_by_groups_gives_the_same_tickets_in_the_same_order(monkeypatch, options):
    firsts, chosen = Scheduler.firsts, []
    monkeypatch.setattr(Scheduler, "firsts", lambda self, n: chosen.append(firsts(self, n)) or chosen[-1])
    by_groups = rounds(**options)
    assert sum(map(bool, chosen)) >= 3
    monkeypatch.setattr(Scheduler, "firsts", lambda self, n: [])
    assert rounds(**options) == by_groups


def test_many_rows_to_a_statement_store_the_same_history(tmp_path):
    assert rounds(storage=tmp_path / "s.db") == rounds()


def test_many_open_tickets_are_read_as_they_are_one_by_one(stored):
    with Study(range(400), threshold=0.5, budget=2000, policy="uniform", storage=stored) as study:
        tickets = study.ask(500) + study.ask(9, lease=600) + study.ask(9, rater="r") + study.ask(600)
        study.tell(tickets[0], 1)
        study.release(tickets[1])
        driver, serials = Driver(study), range(1000, 0, -1)
        assert driver.records(serials) == [driver.records([serial])[0] for serial in serials]
