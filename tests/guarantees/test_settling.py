from types import SimpleNamespace

import numpy as np
import pytest

from cutline.goals.settled import Settled
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.tests import MeanTests
from cutline.items import Items
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.stopping.plans import Terms
from cutline.values.observed import Observed
from cutline.values.repeats import Repeats

ITEMS = 12


def tracker_of(question, guarantee, evidence):
    """It sees later changes to the evidence, as a study's does."""
    live = SimpleNamespace(sums_of=lambda item: [column[item].item() for column in evidence.sums])
    observed = Observed(Items(list(range(len(evidence)))), evidence, 0 * evidence.n)
    return Settled().tracker(
        Terms(question, len(evidence), 100, guarantee=guarantee), Repeats(), lambda: observed, live
    )


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "question",
    [
        Question.parse(0.5),
        Question.parse((0.25, 0.75), tolerance=0.05),
        Question.parse(3, (1, 5), 0.1),
        Question.parse((2, 4), (1, 5)),
        Question.parse(3, "real"),
    ],
    ids=["binary", "binary band", "range", "range band", "real"],
)
def test_the_tracker_agrees_with_a_full_recomputation_at_every_step(question, strict):
    random, guarantee = np.random.default_rng(1), Guarantee(0.9, strict)
    origin = 0.0 if question.scale.is_yes_no else 1.0
    chances = np.linspace(0.03, 0.97, ITEMS)
    n, total, squares = np.zeros(ITEMS, np.int64), np.zeros(ITEMS), np.zeros(ITEMS)
    evidence = Evidence(n, total, squares, origin)
    tracker = tracker_of(question, guarantee, evidence)
    before, ever = set(), set()
    for _ in range(300):
        changed = set(random.integers(ITEMS, size=3).tolist())
        for item in changed:
            if random.random() < 0.04:
                n[item] = total[item] = squares[item] = 0
            values = random.binomial(4 if origin else 1, chances[item], random.integers(1, 5))
            n[item] += len(values)
            total[item] += values.sum()
            squares[item] += values @ values
        reopened = tracker.update(changed)
        settled = guarantee.settled(
            question, Bounds(question, guarantee, MeanTests(question, evidence)).proof.log_e
        )
        now = set(np.flatnonzero(settled).tolist())
        assert {item for item in range(ITEMS) if tracker.is_settled(item)} == now
        assert reopened - changed == before - now - changed
        before, ever = now, ever | now
    assert len(ever) >= 3
    fresh = tracker_of(question, guarantee, evidence)
    assert {item for item in range(ITEMS) if fresh.is_settled(item)} == before


def test_one_item_s_bad_result_reopens_those_that_leaned_on_it():
    # Eight passes give an e-value of 57: enough for two of four items together (40), not for one (80).
    n, yes = [8, 8, 0, 0], [8.0, 8.0, 0.0, 0.0]
    evidence = Evidence(np.array(n), np.array(yes), np.array(yes))
    tracker = tracker_of(Question.parse(0.5), Guarantee(), evidence)
    assert tracker.is_settled(1)
    evidence.n[0] = 9
    assert tracker.update([0]) == {1}
    assert not tracker.is_settled(1)
