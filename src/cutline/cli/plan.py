from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _means as given
from cutline.cli import _options as options
from cutline.cli._columns import Columns, reading_a_log
from cutline.cli._outputs import Outputs
from cutline.cli._policies import policies_from
from cutline.errors import CutlineError


@reading_a_log
def command(
    threshold: options.Threshold,
    pilot: Annotated[
        Path | None,
        typer.Argument(metavar="[PILOT]", help="A log of a few measurements of each of some items."),
    ] = None,
    means: given.Means = None,
    means_file: given.MeansFile = None,
    sd: given.Sd = None,
    items: Annotated[
        str | None, typer.Option(metavar="N", help="How many items to plan for.", show_default="as given")
    ] = None,
    budget: options.Budgets = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="X", help="Find the budget for this many wrong verdicts: 5, or 1% of the items."
        ),
    ] = None,
    scale: options.Scale = "binary",
    tolerance: options.Tolerance = "0",
    policy: options.Policies = None,
    costs: options.Costs = None,
    samples: options.Samples = 1,
    rounds: options.Rounds = None,
    runs: options.RunsBySize = None,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    plot: options.Plot = None,
    as_json: options.Json = False,
    *,
    columns: Columns,
) -> None:
    """From a pilot, or means that you assume, see the errors that each budget would leave."""
    from cutline.files import read_log
    from cutline.files.items import read_costs, read_features
    from cutline.planning.plan import plan
    from cutline.planning.plan.populations import Assumed, ItemModel, Piloted
    from cutline.question import Question
    from cutline.simulation.items import source_for

    given.only_one(**{"a pilot's log": pilot, "--means": means, "--means-file": means_file})
    outputs = Outputs(None, plot, as_json)
    line, margin = options.threshold(threshold), options.number("tolerance", tolerance)
    population: ItemModel
    if pilot is None:
        centres, deviations = given.read(means, means_file, sd)
        if deviations is None and scale != "binary":
            raise CutlineError(f"Means alone describe yes/no items. For values on scale {scale}, give --sd.")
        question = Question.parse(line, "real" if deviations else "binary", margin)
        if columns.features and means_file is None:
            raise CutlineError("--feature needs a pilot or --means-file, whose column it names.")
        features = read_features(means_file, columns) if means_file and columns.features else {}
        population = Assumed(source_for(centres, deviations, question.scale), features)
        if columns.cost and means_file is None:
            raise CutlineError("--cost-column needs a pilot or --means-file. With --means, give --costs.")
        column = read_costs(means_file, columns.cost) if means_file and columns.cost else None
        pricing = given.pricing_for(range(1, len(centres) + 1), column, costs, samples)
    elif sd is not None:
        raise CutlineError("A pilot shows its own noise, so leave out --sd.")
    else:
        question = Question.parse(line, scale, margin)
        log = read_log(pilot, question.scale, columns)
        population, pricing = (
            Piloted.fit(log, question),
            given.pricing_for(log.items, log.costs, costs, samples),
        )
    count = population.size if items is None else options.count("items", items)
    wrong = None if target is None else options.number("target", target) * (count if "%" in target else 1)
    made = plan(
        population,
        question,
        policies_from(policy, ["auto", "uniform"]),
        count=count,
        budgets=[options.amount("budget", text) for text in budget or ()],
        pricing=pricing,
        target=wrong,
        rounds=rounds,
        runs=runs,
        seed=seed,
        workers=workers,
    )
    outputs.give(made)
