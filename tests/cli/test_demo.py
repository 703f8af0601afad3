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


def test_the_demo_finds_the_sizes_better_than_the_first_that_is_enough(cli, monkeypatch):
    monkeypatch.setattr(demo, "SEEDS", 1)
    _, sizes, ways = (part.splitlines() for part in cli("demo").out.strip().split("\n\n"))
    rows = np.array([row.replace("to", "").split() for row in sizes[1:]], float)
    _, estimate, low, high, exact = rows.T
    # Cohen's tables give 64 for an effect of 0.5.
    assert np.ceil(exact[1]) == 64 and (np.abs(estimate - exact) < high - low).all()
    ours, _, first = (float(row.split()[-1].rstrip("%")) for row in ways[2:])
    assert ours < first
