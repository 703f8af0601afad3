"""`aim="overall"`, and the bounds that end it."""

import numpy as np
import pytest
from studies import coins, finish

from cutline import CutlineError, Study
from cutline.guarantees.overall import mean_bounds
from cutline.scales import parse_scale
from cutline.scales.evidence import Evidence

BINARY = parse_scale("binary")
# As in an eval, most items nearly always pass or nearly always fail. The mean is 0.6.
RATES = np.repeat([0.0, 0.5, 1.0], [60, 40, 100])


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"aim": "mean"}, "aim must be 'items' or 'overall'"),
        ({"aim": "overall", "top": 2}, "top and aim='overall'"),
        ({"aim": "overall", "threshold": 0.5, "until": "settled"}, "don't go together"),
        ({"aim": "overall", "policy": "lsa"}, "Use policy 'auto'"),
        ({"aim": "overall", "tolerance": 0.1}, "tolerance belongs to a threshold"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, complaint):
    with pytest.raises(CutlineError, match=complaint):
        Study(range(5), budget=10, **settings)


def test_without_a_threshold_the_budget_goes_to_the_items_that_vary():
    result = finish(Study(range(200), aim="overall", budget=2000), coins(RATES), 100)
    n = np.array([verdict.n for verdict in result])
    assert result.spent == 2000 and result.threshold is None and not result.settled
    assert n[RATES == 0.5].mean() > 3 * n[RATES != 0.5].mean() and n.min() >= 2
    assert result.overall.estimate == pytest.approx(0.6, abs=0.02)
    assert result.as_dict()["aim"] == "overall" and "Overall mean: 0." in repr(result)


def test_a_small_budget_takes_a_fair_sample_whatever_the_costs():
    study = Study(range(200), aim="overall", budget=400.0, costs=10 - 9 * RATES)
    measured = [verdict.item for verdict in finish(study, coins(RATES), 30) if verdict.n]
    assert RATES[measured].mean() == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize(
    ("threshold", "side", "most"), [(0.2, "above", 100), (0.67, "below", 1500), ((0.45, 0.75), "within", 700)]
)
def test_it_ends_once_the_mean_is_settled(threshold, side, most):
    study = Study(range(200), aim="overall", threshold=threshold, budget=20_000)
    result = finish(study, coins(RATES), 10)
    assert study.done and result.spent <= most and not result.warnings
    assert result.overall_side == result.as_dict()["overall_side"] == side
    assert repr(result).startswith("The overall mean is settled")


def test_a_mean_on_the_line_spends_the_budget_and_says_so():
    result = finish(Study(range(200), aim="overall", threshold=0.6, budget=1000), coins(RATES), 250)
    assert result.spent == 1000 and result.overall_side is None and "ended before" in result.warnings[0]


def test_real_values_settle_too():
    random, means = np.random.default_rng(0), np.linspace(0, 20, 50)
    study = Study(range(50), aim="overall", threshold=9.5, scale="real", budget=5000)
    result = finish(study, lambda items: random.normal(means[items]), 50)
    assert result.overall_side == "above" and result.spent <= 300


def test_a_stored_study_goes_on_as_one_that_never_stopped(tmp_path):
    settings = {"aim": "overall", "budget": 800}
    Study(range(200), storage=tmp_path / "s.db", **settings).close()
    steady, draw = Study(range(200), **settings), coins(RATES)
    for size in (250, 200, 5, 60):
        with Study.open(tmp_path / "s.db") as stored:
            tickets = [study.ask(size) for study in (steady, stored)]
            items = [ticket.item for ticket in tickets[0]]
            assert [ticket.item for ticket in tickets[1]] == items
            values = draw(items).tolist()
            for study, own in zip((steady, stored), tickets, strict=True):
                study.tell_many(zip(own, values, strict=True))


def test_the_bounds_hold_under_peeking():
    """At an α of a half, failures are frequent enough to count."""
    random, rates, failures = np.random.default_rng(0), np.repeat([0.05, 0.5, 0.95], 10), 0
    for _ in range(40):
        order, totals = random.permutation(30), np.cumsum(random.random((12, 30)) < rates, axis=0)
        totals, lows = np.vstack([np.zeros(30), totals]), []
        for values in range(10, 330, 13):
            n = values // 30 + (order.argsort() < values % 30)
            total = totals[n, np.arange(30)]
            lows.append(mean_bounds(BINARY, Evidence(n, total, total), order, 1, 0.5)[0])
        failures += max(lows) > rates.mean()
        assert max(lows) > rates.mean() - 0.25
    assert failures <= 20


def test_values_that_were_chosen_by_their_outcome_prove_nothing_false():
    # Each item was measured until its first pass, so the items' own means average 0.69, against a true 0.5.
    n = np.random.default_rng(0).geometric(0.5, 5000)
    low, high = mean_bounds(BINARY, Evidence(n, np.ones(5000), np.ones(5000)), np.arange(5000), 1, 0.05)
    assert low < 0.5 < high


def test_items_that_were_left_out_count_as_the_least_favourable():
    n = np.repeat([50, 0], 100)
    order = np.random.default_rng(0).permutation(200)
    low, high = mean_bounds(BINARY, Evidence(n, 1.0 * n, 1.0 * n), order, 1, 0.05)
    assert 0.3 < low < 0.5 and high == 1
