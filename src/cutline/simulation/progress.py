"""A bar for simulations that someone is waiting for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress

from cutline.errors import whole_number
from cutline.policies.catalogue import policy_name
from cutline.simulation import Simulation
from cutline.simulation.experiments import run_experiment
from cutline.simulation.runs import Experiment


@contextmanager
def bar(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Give the function that advances it. It shows only on a terminal, and leaves no trace."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))


def run_with_progress(experiment: Experiment, runs: int, workers: int) -> Simulation:
    with bar(policy_name(experiment.policy), whole_number("runs", runs)) as advance:
        return run_experiment(experiment, runs, workers=workers, progress=advance)
