"""Scale "positive", with one system and with two."""

import itertools
import math

import numpy as np
import pytest
from two_systems import SYSTEMS, imported, spend

import cutline
from cutline import CutlineError, Study


def test_the_question_is_about_the_median_and_not_the_mean():
    random, medians = np.random.default_rng(0), np.array([0.5, 0.7, 1.4, 2.0])
    # The mean of each is three times its median, and so over the line.
    study = Study(range(4), scale="positive", threshold=1.0, budget=6000, until="settled")
    result = spend(study, lambda item, _: medians[item] * random.lognormal(0, 1.5), batch=40)
    assert (result.below, result.settled) == ([0, 1], [0, 1, 2, 3])
    assert result.spent < 6000


def test_the_estimate_tends_to_the_median_of_a_lopsided_shape():
    study = Study(["a"], scale="positive", threshold=5.0, budget=1)
    logs = -np.log1p(-(np.arange(2000) + 0.5) / 2000)
    study.import_results([("a", value) for value in np.exp(logs).tolist()])
    # The logarithms are exponential, with a median of ln 2 and a mean of 1.
    assert study.result()["a"].estimate == pytest.approx(2.0, rel=0.02)


def test_stalls_neither_decide_a_verdict_nor_move_an_estimate():
    random, ratios = np.random.default_rng(0), np.where(np.arange(120) < 12, 1.15, 1.0)

    def seconds(item, system):
        return (
            (item + 1)
            * ratios[item] ** system
            * random.lognormal(0, 0.01)
            * (1 + 9 * (random.random() < 0.03))
        )

    result = spend(Study(range(120), systems=SYSTEMS, scale="positive", threshold=1.05, budget=1200), seconds)
    # One pair in 17 has a stall. An item is misjudged only if its first two or three have, the same way.
    assert len(set(result.worse) ^ set(range(12))) <= 1
    assert np.sum(np.abs(np.log([verdict.estimate for verdict in result] / ratios)) > 0.05) <= 2


def test_a_drift_and_an_effect_of_going_second_settle_nothing_as_changed():
    random, clock = np.random.default_rng(0), itertools.count()

    def seconds(item, system):
        now = next(clock)
        return math.exp(0.15 * math.sin(now / 40) + 0.1 * (now % 2) + random.normal(0, 0.01))

    settings = {"systems": SYSTEMS, "scale": "positive", "threshold": (1 / 1.05, 1.05), "confidence": 0.999}
    result = cutline.classify(seconds, range(8), budget=800, strict=True, until="settled", **settings)
    assert not set(result.settled) - set(result.within)


def test_a_drift_cancels():
    random, clock = np.random.default_rng(0), itertools.count()

    def seconds(item, system):
        return math.exp(next(clock) / 1000 + random.normal(0, 0.005)) * (
            1.1 if (item, system) == (0, "new") else 1
        )

    result = cutline.classify(
        seconds, range(30), systems=SYSTEMS, scale="positive", threshold=1.05, budget=600
    )
    assert (result.worse, result.warnings) == ([0], [])
    assert result.overall.estimate == pytest.approx(1.1 ** (1 / 30), abs=0.005)


def test_the_values_of_one_call_count_as_one():
    study = Study(["a"], scale="positive", threshold=1.0, budget=2, samples=50)
    verdict = spend(study, lambda *_: np.linspace(2, 3, 50))["a"]
    assert (verdict.settled, verdict.low, verdict.estimate) == (False, 0, pytest.approx(2.5))


def test_sizes_that_never_vary():
    sizes = [[100, 100], [100, 106], [4000, 4100], [7, 3]]
    settings = {"systems": SYSTEMS, "scale": "positive", "threshold": 1.05, "until": "settled"}
    result = spend(Study(range(4), budget=400, **settings), lambda item, system: sizes[item][system])
    assert (result.worse, len(result.settled)) == ([1], 4) and result.spent < 100
    assert [verdict.estimate for verdict in result] == pytest.approx([1, 1.06, 1.025, 3 / 7])


def test_values_from_files_are_paired_in_order():
    old, new = [[1, 10, 100, 5, 5]], [[2, 20, 200]]
    result = imported(old, new, scale="positive", threshold=1.05).result()
    assert (result[0].n, result[0].estimate) == (8, pytest.approx(2, rel=0.01))
    assert [(each.n, each.estimate) for each in result[0].systems.values()] == [(5, 5), (3, 20)]
    assert any("drift of the machine isn't cancelled" in warning for warning in result.warnings)


@pytest.mark.parametrize("value", [0, -1.5, math.inf])
def test_a_value_that_is_not_positive_is_refused_and_its_ticket_stays_open(value):
    study = Study(["a"], scale="positive", threshold=1.0, budget=1)
    (ticket,) = study.ask()
    with pytest.raises(CutlineError, match="takes numbers over 0"):
        study.tell(ticket, value)
    study.tell(ticket, 2.0)
    assert study.result().above == ["a"]


def test_a_simulation_refuses_the_scale():
    with pytest.raises(CutlineError, match="take the logarithms"):
        cutline.simulate([1.0, 2.0], threshold=1.5, scale="positive", budgets=[10])
