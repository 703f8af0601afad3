from __future__ import annotations

from typing import Annotated

import typer

from cutline.cli import _means as given
from cutline.cli import _options as options
from cutline.cli._outputs import Outputs, Table
from cutline.errors import CutlineError


def command(
    setup: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="A setup of the paper, 1 to 6. Repeat it for more.", min=1, max=6),
    ] = None,
    means: given.Means = None,
    means_file: given.MeansFile = None,
    sd: given.Sd = None,
    threshold: Annotated[
        str | None,
        typer.Option(metavar="X", help="The line, or a band such as 0.2..0.8.", show_default="a setup's own"),
    ] = None,
    budget: options.Budgets = None,
    points: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Add this many even steps up to the largest budget.",
            show_default="10, for a plot of one budget",
        ),
    ] = None,
    tolerance: options.Tolerance = "0",
    policy: options.Policies = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A name for each --policy, in their order. It may hold $math$."),
    ] = None,
    rounds: options.Rounds = None,
    runs: options.Runs = 1000,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    output: Table = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Compare policies on items whose true means are known."""
    from cutline.cli._policies import policies_from
    from cutline.simulation import simulate

    given.only_one(**{"--setup": setup or None, "--means": means, "--means-file": means_file})
    budgets, outputs = sorted(set(options.budgets(budget))), Outputs(output, plot, as_json)
    if not setup and (threshold is None or not budgets):
        raise CutlineError("Give --threshold and --budget: only the paper's setups have their own.")
    policies = policies_from(policy, ["auto", "lsa", "uniform"])
    if label and not len(set(label)) == len(label) == len(policy or ()):
        raise CutlineError("Give each --policy one --label, with no two alike; or give none.")
    items, deviations = given.read(means, means_file, sd)
    names = [f"Setup {number}" for number in dict.fromkeys(setup or ())]
    found = simulate(
        names[0] if len(names) == 1 else names or items,
        sd=deviations,
        threshold=None if threshold is None else options.threshold(threshold),
        budgets=budgets or None,
        points=(10 if plot and len(budgets) <= 1 else 1) if points is None else points,
        policy=dict(zip(label, policies, strict=True)) if label else policies,
        runs=runs,
        seed=seed,
        tolerance=options.number("tolerance", tolerance),
        rounds=rounds,
        workers=workers,
        progress=True,
    )
    outputs.give(found)
