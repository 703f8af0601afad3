"""The audit, and cost as a feature."""

import numpy as np
import pytest
from studies import coins, finish

from cutline import Study
from cutline.items import Items
from cutline.policies.audit import Audit
from cutline.randomness import seeded_order
from cutline.scales.evidence import Evidence
from cutline.values.observed import Observed

RATES = (np.arange(400) + 0.5) / 400


def test_the_audit_spends_its_share_on_unmeasured_items_in_the_seeded_order():
    n, costs = np.arange(1000) % 2, np.full(1000, 2.0)
    observed = Observed(Items(list(range(1000))), Evidence(n, 0.0 * n, 0.0 * n), 0 * n, costs, seed=3)
    audit = Audit().extended(observed, 2000)
    positions = audit.waiting
    assert audit.spent == 100 and len(positions) == 50
    assert positions == [k for k in seeded_order(3, 1000).tolist() if not n[k]][:50]
    assert audit.extended(observed, 2000) == audit


def test_dear_items_are_not_taken_to_be_like_the_cheap_ones():
    random, costs = np.random.default_rng(0), 0.002 + 0.018 * (1 - RATES)
    study = Study(range(400), threshold=0.8, budget=2, samples=8, costs=costs)
    result = finish(study, lambda items: 1.0 * (random.random((len(items), 8)) < RATES[items, None]), 100)
    assert result.overall.low < 0.5 < result.overall.high < 0.7
    assert any(verdict.n for verdict in result if verdict.item < 200)
    assert len(result.above) == pytest.approx(80, abs=35)
    assert "go with their cost" in result.checks[0] and result.checks[0] in repr(result)


def test_costs_that_say_nothing_about_the_means_change_nothing():
    costs = 1 + np.arange(400) % 4
    result = finish(Study(range(400), threshold=0.5, budget=4000, costs=costs), coins(RATES), 700)
    assert not result.helped and not any("cost" in line for line in result.checks)


def test_a_reopened_study_audits_as_one_that_never_stopped(tmp_path):
    settings = {"threshold": 0.5, "budget": 3000, "costs": np.geomspace(1, 30, 400), "seed": 5}
    Study(range(400), storage=tmp_path / "s.db", **settings).close()
    steady, draw, asked = Study(range(400), **settings), coins(np.full(400, 0.5)), []
    for size in (40, 3, 40):
        with Study.open(tmp_path / "s.db") as stored:
            tickets = [study.ask(size) for study in (steady, stored)]
            items = [ticket.item for ticket in tickets[0]]
            assert [ticket.item for ticket in tickets[1]] == items
            values, asked = draw(items).tolist(), asked + items
            for study, own in zip((steady, stored), tickets, strict=True):
                study.tell_many(zip(own, values, strict=True))
    assert set(seeded_order(5, 400)[:2].tolist()) <= set(asked)
