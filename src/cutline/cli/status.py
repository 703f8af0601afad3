"""`cutline status`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from cutline.cli import GATE_FAILED, GATE_UNSURE
from cutline.cli import _options as options
from cutline.cli._study import StudyArgument, named_study
from cutline.errors import CutlineError, brief, warn


def command(
    study: StudyArgument,
    output: options.VerdictsFile = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every ticket and its outcome to this table.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT",
            help="Exit 1 unless all are above, within, below, not-worse, settled or guaranteed. Repeat it.",
        ),
    ] = None,
    allow: Annotated[int, typer.Option(metavar="N", help="This many items may miss a requirement.")] = 0,
    certainty: Annotated[
        str | None,
        typer.Option(metavar="X", help="Pass or fail only when this sure, such as 90%. Otherwise exit 5."),
    ] = None,
    no_regression: Annotated[
        str | None,
        typer.Option(
            "--no-regression",
            metavar="STUDY[#NAME]",
            help="Exit 1 if an item has surely (90%) crossed the line for the worse since this study.",
        ),
    ] = None,
    max_drop: Annotated[
        str | None,
        typer.Option(
            metavar="X",
            help="How much worse the overall mean may be: than with --no-regression, or between systems.",
        ),
    ] = None,
    lower_is_better: options.LowerIsBetter = False,
    select: Annotated[
        str | None,
        typer.Option(
            metavar="PRECISION",
            help="List the most items of which this share, such as 95%, is above. -o then writes only those.",
        ),
    ] = None,
    side: Annotated[
        str | None,
        typer.Option("--side", metavar="SIDE", help="Select above, within, below, worse or better."),
    ] = None,
    crossing: Annotated[
        str | None,
        typer.Option(metavar="FEATURE", help="Show where the mean crosses the line along this feature."),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option("--at", metavar="FEATURE=VALUE", help="For --crossing, fix another feature. Repeat it."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="FEATURE", help="Give the overall mean for each value of this feature."),
    ] = None,
    pass_at: Annotated[
        list[int] | None,
        typer.Option(metavar="K", help="Give the share that pass within K tries. Repeat it."),
    ] = None,
    json: options.Json = False,
    name: options.Name = "default",
) -> None:
    """Show the verdicts so far, write them to a file, or gate on them."""
    from cutline.labelling.exporting import check_outputs, write_history, write_verdicts
    from cutline.results.changes import overall_text
    from cutline.results.display.breakdown import breakdown_data, breakdown_text
    from cutline.results.display.crossing import crossing_text
    from cutline.results.gate import Gate, outcome_of
    from cutline.results.result import verdicts_of
    from cutline.study import open_without_policy, stored_result
    from cutline.wording import printable

    least = None if certainty is None else options.number("certainty", certainty)
    study, name = named_study(study, name)
    earlier = None if no_regression is None else stored_result(*_earlier(no_regression, study, name))
    drop = None if max_drop is None else options.number("max-drop", max_drop)
    gate = Gate(require or (), allow, least, earlier, lower_is_better, drop)
    if side is not None and select is None:
        raise CutlineError("--side belongs to --select. Add that, such as --select 95%.")
    if at and crossing is None:
        raise CutlineError("--at belongs to --crossing. Add that, such as --crossing size.")
    check_outputs(output, history)
    with open_without_policy(study, name) as opened:
        result = opened.result()
        changes = gate.changes(result)
        findings, selected = gate.findings(result, changes), None
        groups = {} if by is None else result.overall_by(by)
        passes = {k: result.pass_at(k) for k in pass_at or ()}
        if select is not None:
            selected = result.select(options.number("select", select), side=cast(Any, side))
        crossings = None if crossing is None else result.crossing(crossing, at=_fixed(at or []))
        if output is not None:
            write_verdicts(opened, result, output, selected)
        if history is not None:
            write_history(opened, history)
    outcome, tables = outcome_of(findings), breakdown_text(by or "", groups, passes)
    if json:
        document = result.as_dict() | ({} if selected is None else {"selected": selected})
        if crossings is not None:
            document["crossing"] = crossings
        document |= breakdown_data(groups, passes)
        if gate.is_set:
            document["gate"] = {"outcome": outcome, "reasons": [finding.reason for finding in findings]}
        options.print_json(document)
    elif crossing is not None and crossings is not None:
        print(crossing_text(crossing, crossings, verdicts_of(result).confidence), *tables, sep="\n\n")
    elif selected is None or output is not None:
        print(result, *tables, sep="\n\n")
    else:
        sys.stdout.writelines(f"{printable(item, sys.maxsize)}\n" for item in selected)
    if selected is not None:
        typer.echo(f"Selected {len(selected):,} of {len(result):,} items.", err=True)
    if changes is not None:
        typer.echo(overall_text(changes), err=True)
    for warning in result.warnings:
        warn(warning)
    if findings:
        typer.echo("\n".join(finding.reason for finding in findings), err=True)
        raise typer.Exit(GATE_FAILED if outcome == "failed" else GATE_UNSURE)


def _fixed(settings: list[str]) -> dict[str, str]:
    for setting in settings:
        if "=" not in setting:
            raise CutlineError(f"--at takes FEATURE=VALUE, such as effect=0.5, not {brief(setting)}.")
    return {name: value for name, _, value in (setting.partition("=") for setting in settings)}


def _earlier(text: str, study: str, name: str) -> tuple[str, str]:
    storage, own = named_study(text, "default")
    if (os.path.realpath(storage), own) == (os.path.realpath(study), name):
        raise CutlineError(
            "--no-regression names the study itself, so the gate could not fail. Give the earlier study; "
            "if it is in the same storage, as STUDY#NAME."
        )
    return storage, own
