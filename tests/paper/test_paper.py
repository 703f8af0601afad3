import csv
import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from cutline import theory
from cutline.paper import experiments
from cutline.paper.t_tests import PUBLISHED_P, PairedTest, alpha_tests, compare, table_1
from cutline.paper.tables import alpha_text
from cutline.paper.uniform_gap import uniform_gap
from cutline.simulation.setups import SETUPS


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def comparison(t=0.0, p=1.0, policy="Uniform"):
    return PairedTest(1, policy, 0.0, 0.0, t, p)


@pytest.fixture
def only_setup_1(monkeypatch):
    monkeypatch.setattr(experiments, "SETUPS", {1: SETUPS[1]})
    monkeypatch.setattr("cutline.paper.t_tests.PUBLISHED_P", {1: PUBLISHED_P[1]})


def test_the_command_writes_every_figure_and_table(cli, tmp_path):
    folder = tmp_path / "new" / "folder"
    outcome = cli("paper", "-o", folder, "--runs", 2)
    assert outcome.status == 0
    assert "Setup 6 of 6" in outcome.err
    assert "1.4e-32" in outcome.out
    assert "The paper made 5,000 runs" in outcome.out
    for name in ("figure1", "figure2", "figure3", "figure4", "appendix_c"):
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        pdf = (folder / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
    curves, table = read(folder / "curves.csv"), read(folder / "table1.csv")
    assert (len(curves), len(table), len(read(folder / "alpha.csv"))) == (700, 30, 4)
    assert read(folder / "appendix_c.csv")[0]["budget"] == "7600"
    curve_ends = {(row["setup"], row["policy"]): row["aggregate_regret"] for row in curves}
    for row in table:
        assert row["errors"] == curve_ends[row["setup"], row["policy"]]
        assert row["lsa_errors"] == curve_ends[row["setup"], "LSA"]


def test_setup_1_agrees_with_the_published_table(only_setup_1):
    simulations = experiments.run_all(1000, 0, 1)
    cells = table_1(simulations, 1000)
    assert [cell.ours.policy for cell in cells if not cell.agrees] == []
    expected = stats.ttest_rel(*(simulations[1][label].errors[:, -1] for label in ("Uniform", "LSA")))
    assert cells[-1].ours[-2:] == approx((expected.statistic, expected.pvalue), rel=1e-6, abs=0)
    assert [alpha.policy for alpha in alpha_tests(simulations)] == ["LSA(0.5)", "LSA(1)", "LSA(2)", "LSA(4)"]


def test_policies_draw_independently_and_only_the_seed_changes_them(only_setup_1, monkeypatch):
    monkeypatch.setattr(experiments, "POLICIES", {"first": "uniform", "second": "uniform"})
    monkeypatch.setattr(experiments, "OTHER_ALPHAS", {})
    one, again, other = (
        experiments.run_all(20, seed, workers)[1] for seed, workers in [(0, 1), (0, 2), (1, 1)]
    )
    assert np.array_equal(one["first"].errors, again["first"].errors)
    assert not np.array_equal(one["first"].errors, one["second"].errors)
    assert not np.array_equal(one["first"].errors, other["first"].errors)


def test_a_cell_agrees_only_near_the_published_t():
    p = 2 * stats.t.sf(12, 4999)
    assert compare(comparison(12), p, 5000).z == approx(0, abs=1e-6)
    assert compare(comparison(-6), p, 1250).z == approx(0, abs=1e-6)
    assert not compare(comparison(7), p, 5000).agrees
    assert not compare(comparison(17), p, 5000).agrees
    assert compare(comparison(150), 0, 5000).agrees
    assert not compare(comparison(30), 0, 5000).agrees


def test_z_is_standard_when_both_tables_come_from_one_distribution():
    rng = np.random.default_rng(0)
    published = stats.ttest_1samp(rng.normal(0.3, 1, (400, 5000)), 0, axis=1).pvalue
    ours = stats.ttest_1samp(rng.normal(0.3, 1, (400, 1000)), 0, axis=1).statistic
    z = [compare(comparison(t), p, 1000).z for t, p in zip(ours, published, strict=True)]
    assert np.mean(z) == approx(0, abs=4 / math.sqrt(400))
    assert np.std(z) == approx(1, abs=4 / math.sqrt(800))


def test_the_claim_about_alpha_allows_for_several_tests():
    assert alpha_text([comparison(p=0.04, policy="A"), comparison(p=0.01, policy="B")]).endswith(": B.")


def test_uniform_budget_is_the_least_that_matches_the_allocation():
    gap, hard = uniform_gap(20), theory.hard_instances(20)
    counts = np.arange(1, 1000)
    says_above = stats.binom.sf((counts - 1) // 2, counts, hard.means[0, 0])
    says_below = stats.binom.cdf((counts - 1) // 2, counts, hard.means[0, 1])
    regrets = says_above + 19 * says_below
    assert gap.uniform_budget == 20 * counts[regrets <= 10**gap.log10_allocation_regret][0]
    assert gap.log10_uniform_regret == approx(math.log10(regrets[380 - 1]))


def test_uniforms_handicap_grows_in_proportion_to_the_items():
    small, large = uniform_gap(100), uniform_gap(400)
    assert large.uniform_budget / large.budget == approx(4 * small.uniform_budget / small.budget, rel=0.05)


@pytest.mark.parametrize(
    ("option", "value"), [("--runs", 1), ("--runs", 10**9), ("--workers", 0), ("--seed", -1)]
)
def test_bad_options_are_refused_before_anything_is_made(cli, tmp_path, option, value):
    outcome = cli("paper", "-o", tmp_path / "out", option, value)
    assert outcome.status == 2
    assert option[2:] in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_file_in_the_folders_place_is_refused_before_simulating(cli, tmp_path):
    (tmp_path / "out").write_text("mine")
    outcome = cli("paper", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert outcome.err.startswith("Error: Can't write in the folder")
    assert (tmp_path / "out").read_text() == "mine"
