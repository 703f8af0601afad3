"""A guarantee about the set: it holds whatever the scores, and the study ends when it has it."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, hypergeom

from cutline import Study
from cutline.goals.guarantee_audit import Audit, Pool, finding
from cutline.guarantees.mistakes import fewest_drawn
from cutline.results.gate import Gate

BOTH = {"precision": 0.9, "recall": 0.9}


def scored(items, seed=0):
    random = np.random.default_rng(seed)
    log_odds = random.normal(-2, 4, items)
    return random.random(items) < expit(log_odds), expit(log_odds)


def started(scores, guarantee, **settings):
    settings = {"budget": len(scores), "threshold": 0.5, "exact": True, **settings}
    return Study(range(len(scores)), features={"score": scores}, guarantee=guarantee, **settings)


def rounds(study, labels, size):
    count = 0
    while tickets := study.ask(size):
        study.tell_many((ticket, labels[ticket.item]) for ticket in tickets)
        count += 1
    return count


def levels(result, labels):
    above = np.isin(np.arange(len(labels)), result.above)
    right = np.count_nonzero(above & labels)
    return {
        "precision": right / max(above.sum(), 1),
        "recall": right / labels.sum(),
        "accuracy": np.mean(above == labels),
    }


def holds(result, labels, guarantee):
    return all(levels(result, labels)[name] >= level - 1e-9 for name, level in guarantee.items())


def hiding(labels, scores):
    """The score is sure that an eighth of the positives, a little more than may be missed, are negative."""
    return np.where(
        labels & (np.cumsum(labels) % 8 == 0), 0.001, np.where(labels, 0.99, scores.clip(0.001, 0.3))
    )


@pytest.mark.parametrize(
    ("spoil", "guarantee"),
    [
        (lambda labels, scores: np.random.default_rng(1).random(len(labels)), {"accuracy": 0.85}),
        (lambda labels, scores: 1 - scores, BOTH),
        (hiding, {"recall": 0.9}),
    ],
    ids=["useless", "reversed", "hiding"],
)
def test_the_guarantee_fails_in_at_most_a_twentieth_of_runs_however_bad_the_scores(spoil, guarantee):
    (labels, scores), runs, failures = scored(400), 16, 0
    for seed in range(runs):
        study = started(spoil(labels, scores), guarantee, seed=seed)
        rounds(study, labels, 400)
        result = study.result()
        assert result.guaranteed and result.spent < 400
        failures += not holds(result, labels, guarantee)
    assert failures <= binom.isf(1e-4, runs, 0.05)


def test_a_seeded_audit_fails_as_often_as_its_alpha_says_where_the_order_is_useless():
    """That is the worst case, and the bound is exact there. A later audit's failures are its own."""
    items, allowed, found, alpha, runs = 200, 10, 5, 0.2, 1500
    truth, sides = np.arange(items) % 4 == 0, np.zeros(items, np.int64)
    pool = Pool(None, allowed, alpha, fewest_drawn(items, found, allowed, alpha), found)

    def fails(number, seed):
        audit = Audit(number, 0.0, sides, sides + 1, [pool])
        positions, draws = audit.members(pool, seed)
        known = np.isin(np.arange(items), positions[draws])
        shown = finding(audit, None, np.where(known, truth, sides), known, seed)
        return np.count_nonzero(truth[shown.covered]) > shown.mistakes

    first, second = (np.array([fails(number, seed) for seed in range(runs)]) for number in (0, 1))
    exact = hypergeom.cdf(found, items, found + allowed + 1, pool.drawn)
    assert exact <= alpha
    for failed, chance in ((first, exact), (second, exact), (first & second, exact**2)):
        assert abs(failed.mean() - chance) < 4 * np.sqrt(chance * (1 - chance) / runs)


# The mean and the deviation of the labels that each took, over 24 other sets and seeds.
@pytest.mark.parametrize(
    ("guarantee", "usual", "deviation"),
    [
        (BOTH, 1320, 80),
        ({"precision": 0.95}, 770, 50),
        ({"recall": 0.95}, 1570, 120),
        ({"accuracy": 0.95}, 1220, 110),
    ],
)
def test_a_few_rounds_prove_it_for_a_part_of_the_labels(guarantee, usual, deviation):
    spent = []
    for seed in range(5):
        labels, scores = scored(3000, seed)
        study = started(scores, guarantee, confidence=0.999, seed=seed)
        assert rounds(study, labels, 1000) <= 7
        spent.append(study.spent)
    assert np.mean(spent) < usual + 4 * deviation * np.sqrt(1 / len(spent) + 1 / 24)
    result = study.result()
    assert study.done and result.guaranteed and holds(result, labels, guarantee)
    assert min(levels(result, labels).values()) > 0.75
    assert "Proved at 99.9% confidence" in repr(result) and not Gate(["guaranteed"]).findings(result, None)
    assert result.as_dict()["guarantee"] == guarantee and result.as_dict()["guaranteed"] is True


def test_a_budget_that_ends_first_says_what_is_proved_and_what_more_it_takes(stored):
    labels, scores = scored(3000)
    with started(scores, BOTH, budget=300, confidence=0.999, storage=stored) as study:
        rounds(study, labels, 100)
        result = study.result()
    found = result.as_dict()
    assert result.guaranteed is False and "The budget ended before" in result.warnings[0]
    assert min(found["proved"].values()) > 0.3 and holds(result, labels, found["proved"])
    assert (
        f"about {found['more_needed']:,} more items" in Gate(["guaranteed"]).findings(result, None)[0].reason
    )
    with Study.open(stored) as study:
        study.add_budget(2000)
        rounds(study, labels, 200)
        assert study.result().guaranteed and 1 / 3 < (study.spent - 300) / found["more_needed"] < 3


def test_items_that_are_added_or_retracted_undo_the_proof_until_they_are_covered():
    labels, scores = scored(1200)
    study = started(scores[:600], {"accuracy": 0.95}, budget=2000, confidence=0.999)
    rounds(study, labels, 200)
    study.retract(*[row["ticket"] for row in study.history()][:100])
    assert not study.result().guaranteed and not study.done
    rounds(study, labels, 200)
    assert study.result().guaranteed
    study.add_items(range(600, 1200), features={"score": scores[600:]})
    assert not study.result().guaranteed
    rounds(study, labels, 200)
    assert study.result().guaranteed and holds(study.result(), labels, {"accuracy": 0.95})


def test_accuracy_is_proved_quickly_where_no_item_is_above():
    _, scores = scored(1000)
    study = started(scores, {"accuracy": 0.9})
    rounds(study, np.zeros(1000, bool), 20)
    assert study.result().guaranteed and study.spent < 300


def test_items_that_cannot_be_measured_count_as_mistakes():
    labels, scores = scored(600)
    study, is_lost = started(scores, {"accuracy": 0.9}, budget=3000), np.arange(600) % 30 == 0
    while tickets := study.ask(100):
        study.skip(*(each for each in tickets if is_lost[each.item]))
        study.tell_many((each, labels[each.item]) for each in tickets if not is_lost[each.item])
    assert study.result().guaranteed and study.spent < 500
    study = started(scores, {"accuracy": 0.9})
    study.pause(range(100))
    rounds(study, labels, 300)
    assert study.done and not study.result().guaranteed
