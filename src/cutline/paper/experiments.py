"""The paper's simulations. Each runs once, and serves every figure and table that shows it."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from rich.console import Console

from cutline.simulation import Simulation, simulate
from cutline.simulation.setups import SETUPS

# By setup, then by the paper's name for the policy.
Simulations: TypeAlias = dict[int, dict[str, Simulation]]

POINTS_ON_A_CURVE = 10
POLICIES = {
    "LSA": "lsa:alpha=1.35",
    "APT(0)": "apt:epsilon=0",
    "APT(.025)": "apt:epsilon=0.025",
    "APT(.05)": "apt:epsilon=0.05",
    "APT(.1)": "apt:epsilon=0.1",
    "UCBE(-1)": "ucbe:b=-1",
    "UCBE(0)": "ucbe:b=0",
    "UCBE(4)": "ucbe:b=4",
    "Opt-KG(1,1)": "optkg:a=1,b=1",
    "Opt-KG(.5,.5)": "optkg:a=0.5,b=0.5",
    "Uniform": "uniform",
}
# Figure 4 runs these on Setup 1, beside the usual α = 1.35.
OTHER_ALPHAS = {f"LSA({alpha:g})": f"lsa:alpha={alpha:g}" for alpha in (0.5, 1, 2, 4)}


def run_all(runs: int, seed: int, workers: int) -> Simulations:
    """Run every policy on every setup, with progress on standard error."""
    simulations: Simulations = {}
    console = Console(stderr=True, highlight=False)
    for setup, (means, budget) in SETUPS.items():
        policies = POLICIES | OTHER_ALPHAS if setup == 1 else POLICIES
        console.print(f"Setup {setup} of {len(SETUPS)}: {len(means)} items, budget {budget:,}")
        simulations[setup] = {
            label: simulate(
                f"Setup {setup}",
                points=POINTS_ON_A_CURVE,
                policy={label: policy},
                runs=runs,
                seed=_own_seed(seed, setup, label),
                workers=workers,
                progress=True,
            )[label]
            for label, policy in policies.items()
        }
    return simulations


def _own_seed(seed: int, setup: int, label: str) -> int:
    """Table 1's p-values are those of policies that draw independently. Shared draws would sharpen them."""
    words = np.random.SeedSequence(seed, spawn_key=(setup, *label.encode())).generate_state(1, np.uint64)
    return int(words[0]) >> 1
