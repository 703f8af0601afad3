"""`cutline init`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from cutline.cli import _options as options
from cutline.cli._columns import ItemColumn, columns
from cutline.cli._study import StudyArgument
from cutline.policies.catalogue import DEFAULT_POLICY


def command(
    study: StudyArgument,
    items: Annotated[
        Path, typer.Argument(metavar="ITEMS", help="An id a line, or a table whose columns raters will see.")
    ],
    threshold: options.Threshold,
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
    item_column: ItemColumn = None,
) -> None:
    """Start a study that is run by files: ask writes a batch, and tell reads the answers."""
    from cutline.files import read_items
    from cutline.jobs.labelling.items import add_items
    from cutline.jobs.labelling.sending import balance
    from cutline.study import Study

    found = read_items(items, columns(item_column))
    with Study(
        found.ids,
        threshold=options.threshold(threshold),
        budget=options.count("budget", budget),
        scale=scale,
        policy=policy,
        seed=seed,
        storage=study,
        name=name,
        tolerance=options.number("tolerance", tolerance),
        confidence=options.number("confidence", confidence),
        strict=strict,
        until=cast(Any, until),
        max_per_item=max_per_item,
        failure_value=failure_value,
    ) as opened:
        add_items(opened, found)
        print(f"The study has {len(opened.items):,} items.\n{balance(opened)}")
