"""Every figure and table of the paper, made again and written to a folder."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from cutline.errors import CutlineError, whole_number
from cutline.paper.experiments import run_all
from cutline.paper.figures import save_figures
from cutline.paper.t_tests import alpha_tests, table_1
from cutline.paper.tables import alpha_text, save_tables, table_1_text
from cutline.paper.uniform_gap import ITEM_COUNTS, uniform_gap
from cutline.randomness import checked_seed
from cutline.simulation.experiments import MOST_WORKERS

# The errors of every run are kept, at 6 kB a run.
MOST_RUNS = 100_000


def reproduce(folder: Path, *, runs: int, seed: int, workers: int | None) -> str:
    """Write the figures and their numbers, and return the t-tests as text. No `workers` means every core."""
    runs, seed = whole_number("runs", runs, least=2, most=MOST_RUNS), checked_seed(seed)
    workers = whole_number("workers", _cores() if workers is None else workers, most=MOST_WORKERS)
    # Find out now, not after the simulations, that nothing can be saved.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CutlineError(
            f"Can't write in the folder {folder} ({error}). Choose another with -o."
        ) from error
    simulations = run_all(runs, seed, workers)
    cells, alphas = table_1(simulations, runs), alpha_tests(simulations)
    gaps = [uniform_gap(items) for items in ITEM_COUNTS]
    save_tables(folder, simulations, cells, alphas, gaps)
    save_figures(folder, simulations, gaps)
    ending = f"The figures (PNG and PDF) and their numbers (CSV) are in {folder}"
    return "\n\n".join([table_1_text(cells, runs), alpha_text(alphas), ending])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
