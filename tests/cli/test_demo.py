import numpy as np
import pytest
from scipy import stats

from cutline.cli import _demo as demo


def test_the_quick_t_test_is_scipys():
    for seed in range(200):
        control, treated = np.random.default_rng(seed).standard_normal((2, 20))
        expected = stats.ttest_ind(control, treated + 0.6).pvalue < 0.05
        assert demo.rejects((0.6, 20), np.random.default_rng(seed)) == expected


@pytest.mark.parametrize("design", [(0.25, 10), (0.5, 60), (1.0, 20)])
def test_exact_power_is_the_rate_of_rejection(design):
    random, runs = np.random.default_rng(0), 10_000
    rate = np.mean([demo.rejects(design, random) for _ in range(runs)])
    assert demo.exact_power(design) == pytest.approx(rate, abs=4 * (rate * (1 - rate) / runs) ** 0.5)


def test_the_demo_makes_fewer_errors_than_equal_repeats(cli, monkeypatch):
    monkeypatch.setattr(demo, "SEEDS", 2)
    rows = [line.split() for line in cli("demo").out.strip().splitlines()[-4:]]
    errors = {row[0]: float(row[-5]) for row in rows}
    assert max(errors["auto,"], errors["auto"], errors["LSA,"]) < errors["equal"]
