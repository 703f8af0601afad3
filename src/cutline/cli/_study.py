"""The argument that names a stored study, and the options that describe a new one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from cutline.cli import _options as options
from cutline.cli._sharing import shared_options
from cutline.policies.catalogue import DEFAULT_POLICY

if TYPE_CHECKING:
    from cutline.files import ItemsFile

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A SQLite file, or a PostgreSQL URL.")]


def _settings(
    *,
    threshold: options.Threshold,
    budget: options.Spend,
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
) -> dict[str, Any]:
    """From the options as they were typed to the keywords of `Study`."""
    return locals() | {
        "threshold": options.threshold(threshold),
        "budget": options.amount("budget", budget),
        "costs": None if costs is None else options.number("costs", costs),
        "tolerance": options.number("tolerance", tolerance),
        "confidence": options.number("confidence", confidence),
    }


def with_item_columns(settings: dict[str, Any], found: ItemsFile) -> dict[str, Any]:
    """The keywords of `Study`, with what the file says about its items."""
    return settings | {"costs": options.item_costs(settings["costs"], found.costs)}


with_settings = shared_options("settings", _settings)
