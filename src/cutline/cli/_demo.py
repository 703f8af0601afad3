"""A real job in seconds: a power analysis by simulation, scored against exact power."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from cutline.results.result import Result
from cutline.runners import classify
from cutline.wording import text_table

# The effect size, and the size of each group.
Design: TypeAlias = tuple[float, int]

DESIGNS: dict[str, Design] = {
    f"effect {effect / 100:.2f}, groups of {size}": (effect / 100, size)
    for effect in range(25, 121, 5)
    for size in range(10, 101, 10)
}
POWER, LEVEL, BUDGET, SEEDS = 0.8, 0.05, 3000, 5
FEATURES = dict(zip(("effect", "size"), zip(*DESIGNS.values(), strict=True), strict=True))
_WAYS: dict[str, dict[str, Any]] = {
    "auto, with features": {"features": FEATURES},
    "auto": {},
    "LSA, the paper's": {"policy": "lsa"},
    "equal repeats": {"policy": "uniform"},
}


@functools.cache
def _critical_t(size: int) -> float:
    return float(stats.t.isf(LEVEL / 2, 2 * size - 2))


def rejects(design: Design, random: np.random.Generator) -> bool:
    """Simulate one experiment, and run a two-sided t-test on it."""
    effect, size = design
    control, treated = groups = random.standard_normal((2, size))
    treated += effect
    first, second = groups.sum(axis=1).tolist()
    scatter = control @ control + treated @ treated - (first * first + second * second) / size
    return bool(abs(second - first) > _critical_t(size) * math.sqrt(scatter * size / (size - 1)))


def exact_power(design: Design) -> float:
    effect, size = design
    freedom, shift = 2 * size - 2, effect * math.sqrt(size / 2)
    return float(stats.nct.sf(_critical_t(size), freedom, [shift, -shift]).sum())


def analyse(way: str, seed: int) -> Result:
    """Each design has its own stream of experiments, so that the policies are compared on the same ones."""
    streams = dict(zip(DESIGNS.values(), np.random.default_rng(seed).spawn(len(DESIGNS)), strict=True))

    def measure(design: Design) -> bool:
        return rejects(design, streams[design])

    return classify(measure, DESIGNS, threshold=POWER, budget=BUDGET, seed=seed, progress=False, **_WAYS[way])


def demo() -> Iterator[str]:
    """The paragraphs to print, each as soon as it is known."""
    yield (
        f"Which of {len(DESIGNS)} two-sample t-test designs have power of at least {POWER}?\n"
        f"Each measurement simulates one experiment, and the budget is {BUDGET:,}.\n"
        "cutline is given each design's effect and size as features, and learns the rest."
    )
    first = analyse(next(iter(_WAYS)), 0)
    yield str(first)
    enough = {name for name, design in DESIGNS.items() if exact_power(design) >= POWER}
    rows: list[tuple[str, ...]] = []
    for way in _WAYS:
        results = [first if not (rows or seed) else analyse(way, seed) for seed in range(SEEDS)]
        errors = [len(enough ^ set(result.above)) for result in results]
        rows.append((way, f"{np.mean(errors):.1f} ± {stats.sem(errors):.1f}", " ".join(map(str, errors))))
    yield f"Against exact power from SciPy, over {SEEDS} seeds:\n" + text_table(
        ("policy", "wrong verdicts", "by seed"), rows
    )
