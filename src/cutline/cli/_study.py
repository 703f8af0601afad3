"""The argument that names a stored study, and the options that describe a new one."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutline.cli import _options as options
from cutline.cli._options import shared_options
from cutline.cli._policies import policy_from
from cutline.errors import CutlineError
from cutline.policies.catalogue import DEFAULT_POLICY

if TYPE_CHECKING:
    from cutline.files import ItemsFile
    from cutline.results.result import Result

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A SQLite file, or a PostgreSQL URL.")]


def _settings(
    *,
    threshold: Annotated[
        str | None, typer.Option(metavar="X", help="The line: 0.8 or 80%, or a band such as 0.2..0.8.")
    ] = None,
    budget: options.Budget,
    scale: options.Scale = "binary",
    policy: options.Policy = DEFAULT_POLICY,
    seed: options.Seed = 0,
    name: options.Name = "default",
    tolerance: options.Tolerance = "0",
    confidence: options.Confidence = "0.95",
    strict: options.Strict = False,
    until: options.Until = "budget",
    max_per_item: options.MaxPerItem = None,
    failure_value: options.FailureValue = None,
    costs: options.Costs = None,
    samples: options.Samples = 1,
    top: Annotated[int | None, typer.Option(metavar="K", help="No threshold: seek the K highest.")] = None,
    bottom: Annotated[int | None, typer.Option(metavar="K", help="No threshold: seek the K lowest.")] = None,
    find: Annotated[
        int | None, typer.Option(metavar="N", help="End once N items above, or within, can be selected.")
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(metavar="X", help="The share of those that must be right.", show_default="95%"),
    ] = None,
    aim: Annotated[
        str, typer.Option(metavar="WHAT", help="items, or overall: spend on the mean of all the items.")
    ] = "items",
    earlier: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STUDY[#NAME]",
            help="A stored study of such items, to learn from. Repeat it, oldest first.",
        ),
    ] = None,
    weigh_raters: Annotated[
        bool, typer.Option("--weigh-raters", help="Judge what is true, trusting reliable raters more.")
    ] = False,
    systems: Annotated[
        str | None, typer.Option(metavar="OLD,NEW", help="Compare two systems: the second with the first.")
    ] = None,
    lower_is_better: Annotated[
        bool | None,
        typer.Option(
            "--lower-is-better/--higher-is-better",
            help="Which way is better, between two systems.",
            show_default="lower on scale positive, else higher",
        ),
    ] = None,
    exact: Annotated[
        bool,
        typer.Option("--exact", help="One answer is the truth: measure an item once, and predict the rest."),
    ] = False,
    exact_raters: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Only these raters' answers are the truth, such as r1,r2."),
    ] = None,
    guarantee: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND=X",
            help="With --exact: end once precision=95%, recall=90% or accuracy=95% is proved. Repeat it.",
        ),
    ] = None,
) -> dict[str, Any]:
    """From the options as they were typed to the keywords of `Study`."""
    given = dict(locals())
    del given["exact_raters"]
    return given | {
        "exact": exact if exact_raters is None else exact_raters.split(","),
        "guarantee": _guarantee(guarantee) if guarantee else None,
        "policy": policy_from(policy),
        "threshold": None if threshold is None else options.threshold(threshold),
        "precision": None if precision is None else options.number("precision", precision),
        "budget": options.amount("budget", budget),
        "costs": None if costs is None else _costs(costs),
        "systems": None if systems is None else [each.strip() for each in systems.split(",")],
        "earlier": earlier_results(earlier),
        "tolerance": options.number("tolerance", tolerance),
        "confidence": options.number("confidence", confidence),
    }


def _costs(text: str) -> float | dict[str, float]:
    """One guess, or one for each system, as in old=0.01,new=0.02."""
    if "=" not in text:
        return options.number("costs", text)
    parts = (part.rpartition("=") for part in text.split(","))
    return {system.strip(): options.number("costs", cost) for system, _, cost in parts}


def _guarantee(texts: list[str]) -> dict[str, float]:
    pairs = [part.partition("=") for text in texts for part in re.split(r",(?=\s*[A-Za-z])", text)]
    levels = {kind.strip().lower(): options.number("guarantee", level) for kind, sign, level in pairs if sign}
    if len(levels) < len(pairs):
        raise CutlineError("--guarantee takes each kind once, with its level, as in --guarantee recall=90%.")
    return levels


def with_item_columns(settings: dict[str, Any], found: ItemsFile) -> dict[str, Any]:
    """The keywords of `Study`, with what the file says about its items."""
    if not isinstance(costs := settings["costs"], dict):
        costs = options.item_costs(costs, found.costs)
    elif found.costs is not None or set(costs) != set(settings["systems"] or ()):
        raise CutlineError(
            "--costs by name takes one for each of --systems, as in old=1,new=2, and no --cost-column."
        )
    return settings | {"costs": costs, "features": found.features or None}


def earlier_results(studies: list[str] | None) -> list[Result] | None:
    if not studies:
        return None
    from cutline.study import stored_result

    return [stored_result(*named_study(study, "default")) for study in studies]


def named_study(text: str, name: str) -> tuple[str, str]:
    """STUDY#NAME picks one of several in a storage."""
    storage, mark, own = text.rpartition("#")
    return (storage, own) if mark and "@" not in own and not os.path.lexists(text) else (text, name)


with_settings = shared_options("settings", _settings)
