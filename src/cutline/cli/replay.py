from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options
from cutline.cli._columns import Columns, reading_a_log
from cutline.cli._means import pricing_for
from cutline.cli._outputs import Outputs, Table
from cutline.cli._policies import policies_from


@reading_a_log
def command(
    log: Annotated[
        Path,
        typer.Argument(metavar="LOG", help="Past measurements: columns item and value, and maybe count."),
    ],
    threshold: options.Threshold,
    budget: Annotated[
        list[str],
        typer.Option(metavar="N", help="How many tickets; or with costs, how much. Repeat it for more."),
    ],
    scale: options.Scale = "binary",
    tolerance: options.Tolerance = "0",
    policy: options.Policies = None,
    costs: options.Costs = None,
    samples: options.Samples = 1,
    rounds: options.Rounds = None,
    runs: options.RunsBySize = None,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    output: Table = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    *,
    columns: Columns,
) -> None:
    """From a log of past measurements, see how many errors each policy would have made."""
    from cutline.files import read_log
    from cutline.planning.replay import replay_log
    from cutline.question import Question

    question = Question.parse(options.threshold(threshold), scale, options.number("tolerance", tolerance))
    budgets = [options.amount("budget", text) for text in budget]
    outputs = Outputs(output, plot, as_json)
    past = read_log(log, question.scale, columns)
    found = replay_log(
        past,
        question,
        budgets,
        policies_from(policy, ["auto", "lsa", "uniform"]),
        pricing=pricing_for(past.items, past.costs, costs, samples),
        rounds=rounds,
        runs=runs,
        seed=seed,
        workers=workers,
        as_curve=plot is not None,
    )
    outputs.give(found)
