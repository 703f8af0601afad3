from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cutline.cli import _options as options


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the figures and tables go.")
    ] = Path("paper"),
    runs: options.Runs = 5000,
    workers: Annotated[
        int | None,
        typer.Option("--workers", "-j", metavar="N", help="How many cores to use.", show_default="all"),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Reproduce the figures and tables of "Thresholding Bandit with Optimal Aggregate Regret"."""
    from cutline.paper import reproduce

    print(reproduce(output, runs=runs, seed=seed, workers=workers))
