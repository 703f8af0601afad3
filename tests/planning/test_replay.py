import csv
import json

import numpy as np
import pytest
from scipy import stats

from cutline.planning.budgets import budget_to_reach

CHANCES = np.linspace(0.05, 0.95, 10)


@pytest.fixture
def log(tmp_path):
    rows = [f"i{k},1,{round(p * 100)}\ni{k},0,{round(100 - p * 100)}\n" for k, p in enumerate(CHANCES)]
    (tmp_path / "log.csv").write_text("item,value,count\n" + "".join(rows))
    return tmp_path / "log.csv"


def exact_errors(repeats):
    above = stats.binom.sf(np.ceil(repeats / 2) - 1, repeats, CHANCES)
    return np.where(CHANCES < 0.5, above, 1 - above).sum()


def test_errors_and_the_multiple_agree_with_exact_tails(cli, log):
    options = "--threshold 50% --budget 200 --policy lsa --policy uniform --runs 4000 --json"
    found = json.loads(cli("replay", log, *options.split()).out)
    lsa, uniform = found["policies"]
    assert abs(uniform["errors"] - exact_errors(20)) < 4 * uniform["errors_se"]
    assert exact_errors(round(20 * lsa["uniform_multiple"])) == pytest.approx(lsa["errors"], abs=0.05)
    assert found["limit"] < lsa["errors"] < uniform["errors"] and uniform["uniform_multiple"] == 1


def test_rounds_cost_errors(cli, log):
    def errors(*more):
        options = "--threshold 0.5 --budget 200 --policy lsa --runs 2000 --json"
        return json.loads(cli("replay", log, *options.split(), *more).out)["policies"][0]["errors"]

    assert errors() < errors("--rounds", 2) < errors("--rounds", 1)


def test_the_table_shows_each_policy_and_the_limit(cli, log):
    shown = cli("replay", log, "--threshold", 0.5, "--budget", 100, "--runs", 5).out
    assert [line.split()[0] for line in shown.splitlines()[3:6]] == ["auto", "lsa", "uniform"]
    assert "The limit" in shown


def test_a_thin_log_gets_a_warning(cli, tmp_path):
    (tmp_path / "log.csv").write_text("item,value\na,1\nb,0\n")
    outcome = cli("replay", tmp_path / "log.csv", "--threshold", 0.5, "--budget", 10, "--policy", "lsa")
    assert outcome.status == 0 and "cutline plan" in outcome.err


@pytest.mark.parametrize(
    ("name", "options", "uniform", "lsa"),
    [
        ("flaky_tests", "--threshold 0.02 --budget 40550", 113, 55.2),
        ("bird_votes", "--threshold 0.5 --budget 1080", 16.6, 10.3),
        ("llm_passes", "--threshold 0.75 --budget 3200", 32.1, 13.0),
        ("voice_scores", "--threshold 3 --budget 1860 --scale 1..5", 2.95, 1.69),
    ],
)
def test_real_logs_give_the_figures_of_a_separate_simulation(cli, real_logs, name, options, uniform, lsa):
    policies = "--policy uniform --policy lsa --runs 200 --json"
    found = json.loads(cli("replay", real_logs / f"{name}.csv", *options.split(), *policies.split()).out)
    for score, expected in zip(found["policies"], (uniform, lsa), strict=True):
        # The reference's own noise is up to 5%.
        assert abs(score["errors"] - expected) < 3 * score["errors_se"] + 0.05 * expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--threshold 1.5 --budget 10", "strictly between"),
        ("--threshold 0.5 --budget 2.5", "positive whole number"),
        ("--threshold 0.5 --budget 10 --policy best", "Unknown policy"),
        ("--threshold 0.5 --budget 10 --runs 0", "runs must be"),
        ("--threshold 0.5 --budget 10 --plot curves.doc", "End its name in"),
        ("--threshold 0.5 --budget 10 --value-column score", "no column 'score'"),
    ],
)
def test_bad_input(cli, log, options, cause):
    outcome = cli("replay", log, *options.split())
    assert outcome.status == 2 and cause in outcome.err


def test_a_budget_is_read_off_a_power_law_exactly():
    budgets = [10, 100, 1000]
    errors = 50 / np.sqrt(budgets)
    assert budget_to_reach(2.5, budgets, errors) == pytest.approx(400)
    assert budget_to_reach(1, budgets, errors) is None and budget_to_reach(99, budgets, errors) == 10


def test_each_of_several_budgets_gives_what_it_does_alone(cli, log):
    options = ["replay", log, "--threshold", 0.5, "--policy", "lsa", "--runs", 20, "--json"]
    alone = [json.loads(cli(*options, "--budget", budget).out) for budget in (30, 60)]
    both = json.loads(cli(*options, "--budget", 60, "--budget", 30).out)["replays"]
    for found, expected in zip(both, alone, strict=True):
        assert found.pop("policies")[0] == pytest.approx(expected.pop("policies")[0]) and found == expected


def test_a_table_and_a_plot_hold_the_printed_figures(cli, log, tmp_path):
    options = ["replay", log, "--threshold", 0.5, "--budget", 80, "--policy", "lsa", "--runs", 20]
    (lsa,) = json.loads(cli(*options, "--json").out)["policies"]
    assert cli(*options, "-o", tmp_path / "t.csv", "--plot", tmp_path / "p.svg").status == 0
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert (row["budget"], float(row["errors"])) == ("80", lsa["errors"])
    assert "the limit" in (tmp_path / "p.svg").read_text()
