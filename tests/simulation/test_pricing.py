"""Simulations with costs and samples: against a live study, and against exact tails."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cutline
from cutline.randomness import item_keys
from cutline.simulation.experiments import experiment_for
from cutline.simulation.pricing import Pricing
from cutline.simulation.runs import run_block
from cutline.simulation.values import first_values

MEANS = np.array([0.1, 0.42, 0.3, 0.55, 0.6, 0.9])
COSTS = np.array([0.01, 0.2, 0.03, 0.05, 0.5, 0.11])


@pytest.mark.parametrize("policy", ["auto", "uniform"])
@pytest.mark.parametrize(("costs", "samples", "budget"), [(COSTS, 1, 19.99), (COSTS, 3, 7), (None, 3, 60)])
def test_a_study_makes_the_simulators_choices(policy, costs, samples, budget):
    pricing = Pricing.of(costs, samples)
    plain = experiment_for(MEANS, threshold=0.5, budgets=[pricing.steps(budget)], policy=policy, seed=3)
    values = first_values(plain.source, item_keys(3, range(1), 6)[0], 3000).reshape(6, -1, samples)
    study = cutline.Study(
        range(6), threshold=0.5, budget=budget, costs=costs, samples=samples, policy=policy, seed=3
    )
    while tickets := study.ask():
        (ticket,) = tickets
        study.tell(ticket, values[ticket.item, ticket.repeat].squeeze())
    simulated = run_block(replace(plain, pricing=pricing), range(1))
    assert simulated.pulls[0].tolist() == [verdict.n for verdict in study.result()]


@pytest.mark.parametrize(("count", "has_feature"), [(16, False), (60, False), (60, True)])
def test_a_study_audits_the_items_that_the_simulator_does(count, has_feature):
    means = np.linspace(0.02, 0.98, count)
    costs = None if has_feature else np.round(0.02 + 0.5 * (1 - means) ** 2, 2)
    features, budget = ({"x": means}, 150) if has_feature else ({}, count * 0.7)
    pricing = Pricing.of(costs, 1)
    plain = experiment_for(means, threshold=0.8, budgets=[pricing.steps(budget)], policy="auto", seed=3)
    values = first_values(plain.source, item_keys(3, range(1), count)[0], 3000)
    study = cutline.Study(
        range(count), threshold=0.8, budget=budget, costs=costs, features=features or None, seed=3
    )
    while tickets := study.ask():
        study.tell(tickets[0], values[tickets[0].item, tickets[0].repeat])
    simulated, result = (
        run_block(replace(plain, pricing=pricing, features=features), range(1)),
        study.result(),
    )
    assert simulated.pulls[0].tolist() == [verdict.n for verdict in result]
    assert simulated.errors[0, 0] == sum((v.side == "above") != (means[v.item] >= 0.8) for v in result)


def exact_errors(values):
    above = stats.binom.sf(values // 2, values, MEANS)
    return np.where(MEANS < 0.5, above, 1 - above).sum()


@pytest.mark.parametrize("rounds", ["", "--rounds 2"])
def test_replay_spends_money_on_tickets_of_several_values(cli, tmp_path, rounds):
    rows = (f"i{k},1,{p * 100:.0f},{COSTS[k]}\ni{k},0,{100 - p * 100:.0f},\n" for k, p in enumerate(MEANS))
    (tmp_path / "log.csv").write_text("item,value,count,usd\n" + "".join(rows))
    options = (
        f"--threshold 0.5 --budget 4.5 --cost-column usd --samples 3 --policy uniform --runs 600 {rounds}"
    )
    found = json.loads(cli("replay", tmp_path / "log.csv", *options.split(), "--json").out)
    (uniform,) = found["policies"]
    assert (found["budget"], found["limit"]) == (4.5, None)
    assert abs(uniform["errors"] - exact_errors(15)) < 4 * uniform["errors_se"]


def test_plan_counts_its_budgets_in_money(cli, tmp_path):
    (tmp_path / "means.csv").write_text(
        "mean,usd\n" + "".join(f"{m},{c}\n" for m, c in zip(MEANS, COSTS, strict=True))
    )
    target = 1000 * exact_errors(15)
    options = f"--threshold 0.5 --items 6000 --samples 3 --policy uniform --runs 3 --target {target}"
    words = ["plan", "--means-file", tmp_path / "means.csv", *options.split(), "--budget", "4500"]
    found = json.loads(cli(*words, "--budget", "9000", "--cost-column", "usd", "--json").out)
    (uniform,) = found["policies"]
    assert found["budgets"] == [4500, 9000]
    assert uniform["errors"][0] == pytest.approx(target, rel=0.07)
    assert uniform["budget_for_target"] == pytest.approx(4500, rel=0.25)
    assert "whole number" in cli(*words, "--budget", "19.5").err
