import math
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numba
import numpy as np
import pytest
from scipy import stats

import cutline
from cutline import CutlineError, CutlineWarning, simulate

MEANS = [0.3, 0.45, 0.55, 0.6]


def run(means=MEANS, **options):
    return simulate(means, **{"threshold": 0.5, "budgets": [40, 200], "policy": "lsa", "runs": 60, **options})


def assert_same(one, other):
    np.testing.assert_array_equal(one.errors, other.errors)
    np.testing.assert_array_equal(one.pulls, other.pulls)


def my_lsa(n, mean, variance, threshold):
    d = abs(mean - threshold)
    return 1.35 * n * (d * d) + 0.5 * math.log(n)


@pytest.mark.parametrize("sd", [None, 0.7])
def test_equal_repeats_err_as_often_as_the_exact_tails_say(sd):
    found, means = run(policy="uniform", budgets=[40], runs=20_000, sd=sd), np.array(MEANS)
    above = stats.binom.sf(4, 10, means) if sd is None else stats.norm.sf(0.5, means, sd / math.sqrt(10))
    wrong = np.where(means < 0.5, above, 1 - above)
    assert found.pulls.tolist() == [[10] * 4]
    assert abs(found.aggregate_regret[0] - wrong.sum()) < 4 * found.aggregate_regret_se[0]
    assert abs(found.simple_regret[0] - (1 - np.prod(1 - wrong))) < 4 * found.simple_regret_se[0]


def test_the_statistics_are_scipys():
    one, other = run(), run(policy="uniform")
    expected, test = stats.ttest_rel(one.errors, other.errors), one.paired_t_test(other)
    np.testing.assert_allclose([test.t, test.p], [expected.statistic, expected.pvalue])
    np.testing.assert_allclose(one.aggregate_regret_se, stats.sem(one.errors))
    assert one.paired_t_test(one).p.tolist() == [1, 1]
    with pytest.raises(CutlineError, match="same budgets"):
        one.paired_t_test(run(runs=5))


def test_budgets_keep_their_order_and_are_spent_exactly():
    found = run(budgets=[200, 2, 40, 200])
    assert found.errors.shape == (60, 4) and found.pulls.sum(axis=1) == pytest.approx([200, 2, 40, 200])
    assert found.errors[:, 1].min() >= 2
    np.testing.assert_array_equal(found.errors[:, [2, 0]], run().errors)


def test_ucbe_runs_afresh_for_each_budget():
    np.testing.assert_array_equal(run(policy="ucbe").errors[:, :1], run(policy="ucbe", budgets=[40]).errors)


def test_the_order_of_the_items_tells_nothing():
    pulls = run([0.5] * 4, budgets=[1], runs=4000).pulls[0]
    assert stats.chisquare(pulls * 4000).pvalue > 1e-3


@pytest.mark.parametrize("policy", ["lsa", "auto", my_lsa])
def test_workers_and_executors_change_nothing(policy):
    alone = run(policy=policy)
    assert_same(alone, run(policy=policy, workers=3))
    with ThreadPoolExecutor(2) as pool:
        assert_same(alone, run(policy=policy, executor=pool))
    assert not np.array_equal(alone.errors, run(policy=policy, seed=1).errors)


def test_a_dask_cluster_changes_nothing():
    distributed = pytest.importorskip("distributed")
    weight, expected = 0.5, run()
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert_same(expected, run(executor=client.get_executor()))

        def closure(n, mean, variance, threshold):
            return n * abs(mean - threshold) + weight * math.log(n)

        assert_same(run(policy=closure), run(policy=closure, executor=client.get_executor()))
        with pytest.raises(CutlineError, match="get_executor"):
            run(executor=client)


def test_a_users_function_runs_whether_or_not_it_compiles():
    assert_same(run(), run(policy=my_lsa))
    with pytest.warns(CutlineWarning, match="far more slowly"):
        assert_same(run(runs=5), run(policy=lambda *evidence: my_lsa(*evidence), runs=5))


def test_a_users_function_that_fails_is_named():
    def broken(n, mean, variance, threshold):
        return math.nan if n > 3 else 0.0

    with pytest.raises(CutlineError, match="broken failed at n=4"):
        run(policy=broken)


def test_memory_does_not_grow_with_the_budget():
    def peak(budget):
        tracemalloc.start()
        run(budgets=[budget], runs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    run()
    assert peak(50_000_000) < 1.5 * peak(5000)


def test_a_second_start_compiles_nothing():
    run()
    code = """
import cutline
from cutline.simulation.levels import advance_by_level
cutline.simulate([0.4], threshold=0.5, budgets=[9], policy="lsa", runs=1)
assert advance_by_level.stats.cache_hits and not advance_by_level.stats.cache_misses
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"means": []}, "means must list"),
        ({"means": [0.2, 1.5]}, "between 0 and 1"),
        ({"means": [0.2, math.nan]}, "list of numbers"),
        ({"means": "0.2"}, "means must be a list"),
        ({"means": [[1, 0], []]}, "no values"),
        ({"means": [[1, 3]]}, "scale binary"),
        ({"sd": [1, 2]}, "one for each"),
        ({"scale": (0, 5)}, "Means alone"),
        ({"budgets": 100}, "must be a list"),
        ({"budgets": [0]}, "positive whole number"),
        ({"budgets": [10**13]}, "past the limit"),
        ({"runs": 10**9}, "past the limit"),
        ({"policy": "best"}, "Unknown policy"),
        ({"policy": "ucbe", "means": [0.5, 0.6]}, "undefined"),
        ({"policy": "optkg", "threshold": (0.2, 0.8)}, "can't honour"),
        ({"threshold": 1}, "strictly between"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(CutlineError, match=cause):
        run(**options)


def test_a_simulation_prints_as_a_table():
    found = run()
    assert isinstance(found, cutline.Simulation)
    assert [line.split()[0] for line in repr(found).splitlines()] == ["Simulation", "budget", "40", "200"]


def test_a_users_function_is_compiled_once_for_all_runs():
    def closest(n, mean, variance, threshold):
        return n * abs(mean - threshold)

    with mock.patch("numba.cfunc", wraps=numba.cfunc) as compiler:
        cutline.simulate([0.4, 0.6], threshold=0.5, budgets=[50], policy=closest, runs=20, workers=2)
    assert compiler.call_count == 1
