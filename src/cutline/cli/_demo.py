"""A real job in seconds: a power analysis by simulation, scored against the exact answer."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import optimize, stats

from cutline.results.display.crossing import crossing_cells
from cutline.results.result import Result
from cutline.runners import classify
from cutline.wording import text_table

# The effect size, and the size of each group.
Design: TypeAlias = tuple[float, float]

EFFECTS, SIZES = (0.4, 0.5, 0.6, 0.7), range(10, 130, 2)
DESIGNS: dict[str, Design] = {
    f"effect {effect}, groups of {size}": (effect, size) for effect in EFFECTS for size in SIZES
}
FEATURES = dict(zip(("effect", "size"), zip(*DESIGNS.values(), strict=True), strict=True))
POWER, LEVEL, BUDGET, SEEDS = 0.8, 0.05, 4000, 3


@functools.cache
def _critical_t(size: float) -> float:
    return float(stats.t.isf(LEVEL / 2, 2 * size - 2))


def rejects(design: Design, random: np.random.Generator) -> bool:
    """Simulate one experiment, and run a two-sided t-test on it."""
    effect, size = design
    control, treated = groups = random.standard_normal((2, int(size)))
    treated += effect
    first, second = groups.sum(axis=1).tolist()
    scatter = control @ control + treated @ treated - (first * first + second * second) / size
    return bool(abs(second - first) > _critical_t(size) * math.sqrt(scatter * size / (size - 1)))


def exact_power(design: Design) -> float:
    effect, size = design
    freedom, shift = 2 * size - 2, effect * math.sqrt(size / 2)
    return float(stats.nct.sf(_critical_t(size), freedom, [shift, -shift]).sum())


def exact_size(effect: float) -> float:
    return float(optimize.brentq(lambda size: exact_power((effect, size)) - POWER, SIZES[0], SIZES[-1]))


def analyse(policy: str, seed: int) -> Result:
    """Each design has its own stream of experiments, so that the policies are compared on the same ones."""
    streams = dict(zip(DESIGNS.values(), np.random.default_rng(seed).spawn(len(DESIGNS)), strict=True))

    def measure(design: Design) -> bool:
        return rejects(design, streams[design])

    return classify(
        measure,
        DESIGNS,
        threshold=POWER,
        budget=BUDGET,
        features=FEATURES,
        policy=policy,
        seed=seed,
        progress=False,
    )


def first_enough(result: Result, effect: float) -> float:
    """The usual reading of a grid: the smallest size whose own share of rejections reaches the power."""
    shares = ((size, result[name].mean or 0) for name, (own, size) in DESIGNS.items() if own == effect)
    return next((size for size, share in shares if share >= POWER), SIZES[-1])


def demo() -> Iterator[str]:
    """The paragraphs to print, each as soon as it is known."""
    yield (
        f"How large must each group be for a two-sample t-test to have a power of {POWER}?\n"
        f"There are {len(DESIGNS)} designs: {len(EFFECTS)} effects by {len(SIZES)} sizes. Each measurement "
        f"simulates one experiment,\nand the budget is {BUDGET:,}. cutline is told each design's effect and "
        "size, and learns the rest."
    )
    exact, found = np.array(list(map(exact_size, EFFECTS))), [analyse("auto", 0).crossing("size")]
    cells = zip(map(crossing_cells, found[0]), exact, strict=True)
    rows = [(*settings, size, interval, f"{truth:.1f}") for (settings, size, interval), truth in cells]
    yield text_table(("effect", "size", "95% interval", "exact, from SciPy"), rows)

    found += [analyse("auto", seed).crossing("size") for seed in range(1, SEEDS)]
    equal = [analyse("uniform", seed) for seed in range(SEEDS)]
    ways = {
        "cutline": [[row["estimate"] for row in rows] for rows in found],
        "equal repeats, then cutline's fit": [
            [row["estimate"] for row in each.crossing("size")] for each in equal
        ],
        "equal repeats, first size that is enough": [
            [first_enough(each, d) for d in EFFECTS] for each in equal
        ],
    }
    errors = [
        (way, f"{np.nanmean(np.abs(np.array(sizes, float) / exact - 1)):.1%}") for way, sizes in ways.items()
    ]
    yield f"The same budget spent in other ways, over {SEEDS} seeds:\n" + text_table(
        ("method", "mean error of the size"), errors
    )
