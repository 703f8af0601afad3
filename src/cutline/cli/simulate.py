from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _means as given
from cutline.cli import _options as options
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
    rounds: options.Rounds = None,
    runs: options.Runs = 1000,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the table, such as to a .csv or .tex."),
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Compare policies on items whose true means are known."""
    from cutline.cli._policies import policies_from
    from cutline.files import check_writable, write_table
    from cutline.simulation.comparison import Comparison
    from cutline.simulation.experiments import even_steps, experiment_for, with_policies
    from cutline.simulation.league import League
    from cutline.simulation.progress import run_with_progress
    from cutline.simulation.setups import SETUPS, THRESHOLD

    given.only_one(**{"--setup": setup or None, "--means": means, "--means-file": means_file})
    budgets = sorted(set(options.budgets(budget)))
    if not setup and (threshold is None or not budgets):
        raise CutlineError("Give --threshold and --budget: only the paper's setups have their own.")
    is_latex = output is not None and output.suffix.lower() == ".tex"
    if output and not is_latex:
        check_writable(output)
    elif output and not output.parent.is_dir():
        raise CutlineError(f"Can't write {output}: its folder doesn't exist. Make it first.")
    if plot:
        from matplotlib.figure import Figure

        from cutline.simulation.plots import check_picture_path, save_picture

        check_picture_path(plot)
    if points is None:
        points = 10 if plot and len(budgets) <= 1 else 1
    policies, experiments = policies_from(policy, ["auto", "lsa", "uniform"]), {}
    for number in setup or [0]:
        typed = " ".join(map(str, SETUPS[number].means)) if setup else means
        centres, deviations = given.read(typed, means_file, sd)
        largest = budgets[-1] if budgets else SETUPS[number].budget
        experiment = experiment_for(
            centres,
            sd=deviations,
            threshold=THRESHOLD if threshold is None else options.threshold(threshold),
            budgets=sorted({*budgets, *even_steps(largest, points)}),
            policy="uniform",
            seed=seed,
            tolerance=options.number("tolerance", tolerance),
            rounds=rounds,
        )
        experiments[f"Setup {number}"] = with_policies(experiment, policies)
    compared = {
        name: Comparison([run_with_progress(each, runs, workers) for each in of_setup])
        for name, of_setup in experiments.items()
    }
    found = League(compared, budgets) if len(compared) > 1 else next(iter(compared.values()))
    if as_json:
        options.print_json(found.as_dict())
    else:
        details = [f"{name}: {each}" for name, each in compared.items() if each is not found]
        print(*details, found, sep="\n\n")
    if is_latex:
        found.to_latex(output)
    elif output:
        write_table(output, found.records())
    if plot:
        found.plot(figure := Figure())
        save_picture(plot, figure)
