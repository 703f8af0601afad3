from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _means as given
from cutline.cli import _options as options
from cutline.errors import CutlineError


def command(
    setup: Annotated[
        int | None, typer.Option(metavar="N", help="One of the paper's setups, 1 to 6.", min=1, max=6)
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
    rounds: options.Rounds = None,
    runs: options.Runs = 1000,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the table, such as to a .csv."),
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Compare policies on items whose true means are known."""
    from cutline.display.curves import check_picture_path, save_curves
    from cutline.files import check_writable, write_table
    from cutline.jobs.comparison import compare, even_steps
    from cutline.simulation.experiments import experiment_for
    from cutline.simulation.setups import SETUPS, THRESHOLD

    given.only_one(**{"--setup": setup, "--means": means, "--means-file": means_file})
    budgets = options.budgets(budget)
    line = None if threshold is None else options.threshold(threshold)
    if setup is not None:
        means = " ".join(map(str, SETUPS[setup].means))
        budgets, line = budgets or [SETUPS[setup].budget], THRESHOLD if line is None else line
    if line is None or not budgets:
        raise CutlineError("Give --threshold and --budget: only the paper's setups have their own.")
    if output:
        check_writable(output)
    if plot:
        check_picture_path(plot)
    if points is None:
        points = 10 if plot and len(budgets) == 1 else 1
    centres, deviations = given.read(means, means_file, sd)
    experiments = [
        experiment_for(
            centres,
            sd=deviations,
            threshold=line,
            budgets=sorted({*budgets, *even_steps(max(budgets), points)}),
            policy=name,
            seed=seed,
            tolerance=options.number("tolerance", tolerance),
            rounds=rounds,
        )
        for name in policy or ["auto", "lsa", "uniform"]
    ]
    found = compare(experiments, runs, workers)
    options.print_json(found.as_dict()) if as_json else print(found)
    if output:
        write_table(output, found.records())
    if plot:
        save_curves(plot, found.simulations)
