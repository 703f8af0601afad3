"""Table 1, and the same test between values of α."""

from __future__ import annotations

import math
from typing import NamedTuple

from scipy import stats

from cutline.paper.experiments import OTHER_ALPHAS, POLICIES, Simulations

PUBLISHED_RUNS = 5000
# The appendix's Table 1: for each setup, LSA against the other policies, in the order of POLICIES.
PUBLISHED_P = {
    1: (1.4e-32, 0.60, 0.95, 1.3e-5, 0, 2.5e-69, 4.1e-225, 7.8e-3, 5.6e-8, 1.1e-295),
    2: (0, 8.9e-21, 1.5e-78, 4.0e-160, 0, 0, 1.6e-251, 2.9e-26, 4.6e-46, 0),
    3: (0, 7.8e-28, 3.6e-88, 1.5e-192, 0, 0, 2.0e-157, 2.1e-24, 6.5e-36, 0),
}
# A published p of 0 has underflowed, so it says only that |t| was at least about this.
UNDERFLOW_T = 40.0
NOISE_LIMIT = 3.0


class PairedTest(NamedTuple):
    """A two-tailed paired t-test at the setup's full budget. t > 0 means that LSA made fewer errors."""

    setup: int
    policy: str
    errors: float
    lsa_errors: float
    t: float
    p: float


class Cell(NamedTuple):
    """A test beside the published one, whose t has no sign.

    `scaled_t` is our |t| scaled to the paper's 5,000 runs, and `z` its distance from `published_t` in
    standard errors.
    """

    ours: PairedTest
    published_p: float
    published_t: float
    scaled_t: float
    z: float

    @property
    def agrees(self) -> bool:
        return abs(self.z) <= NOISE_LIMIT


def table_1(simulations: Simulations, runs: int) -> list[Cell]:
    return [
        compare(_against_lsa(simulations, setup, label), published_p, runs)
        for setup, row in PUBLISHED_P.items()
        for label, published_p in zip(list(POLICIES)[1:], row, strict=True)
    ]


def alpha_tests(simulations: Simulations) -> list[PairedTest]:
    """The appendix says that on Setup 1 no α differs significantly from the others."""
    return [_against_lsa(simulations, 1, label) for label in OTHER_ALPHAS]


def compare(test: PairedTest, published_p: float, runs: int) -> Cell:
    published_t = float(stats.t.isf(published_p / 2, PUBLISHED_RUNS - 1)) if published_p else UNDERFLOW_T
    scaled_t = abs(test.t) * math.sqrt(PUBLISHED_RUNS / runs)
    # A t statistic from n runs has a variance of about 1 + t²/(2n), and both of these are noisy.
    variance = (1 + published_t**2 / (2 * PUBLISHED_RUNS)) * (1 + PUBLISHED_RUNS / runs)
    z = (scaled_t - published_t) / math.sqrt(variance)
    return Cell(test, published_p, published_t, scaled_t, z if published_p else min(z, 0.0))


def _against_lsa(simulations: Simulations, setup: int, label: str) -> PairedTest:
    other, lsa = simulations[setup][label], simulations[setup]["LSA"]
    outcome = other.paired_t_test(lsa)
    errors, lsa_errors = float(other.aggregate_regret[-1]), float(lsa.aggregate_regret[-1])
    return PairedTest(setup, label, errors, lsa_errors, float(outcome.t[-1]), float(outcome.p[-1]))
