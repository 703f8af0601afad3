"""AugUCB and HDoC beside figures that others have published for them.

Usage: python benchmarks baselines
"""

import math

import numba
import numpy as np

import cutline
import cutline.simulation.choosing  # Lets Numba call a policy's `pick`.
from cutline.policies import HDoC
from cutline.policies.choosing import State, StateArrays
from cutline.question import Question
from cutline.scales import Units
from cutline.simulation.outcome import with_error
from cutline.wording import text_table

# Percent of 500 runs with any error after 10,000 pulls, in Experiment 1 of Mukherjee et al. They are from
# the authors' plot data, in Subhojyoti/tbandit_IJCAI on GitHub, under results/budgetTestAP.
AUGUCB = {"augucb": 27.2, "apt": 34.4, "uniform": 93.2}
# The means and line of two settings of Kano et al.'s Table 2, and the mean pulls until each item above is
# decided, and until all are. They are from 1,000 runs of lzt68/Online-Learning-Implementation on GitHub.
HDOC = {
    "Threshold 1": (
        [0.1] * 3 + [0.35, 0.45, 0.55, 0.65] + [0.9] * 3,
        0.5,
        [(112.7, 0.9), (148.3, 0.9), (182.3, 0.9), (728, 7), (5579, 48), (10282, 66)],
    ),
    "Threshold 2": ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0.35, [(230.1, 3.5), (680, 7), (5273, 49), (9929, 65)]),
}


def augucb_rows():
    means = [0.2, 0.25, 0.3, 0.35, 0.45, 0.55, 0.65, 0.7, 0.75, 0.8] + [0.4] * 90
    # The paper calls these variances, and gives the last 90 items 0.4. The authors' code uses them as
    # deviations, and the plot data for equal repeats fit 0.5.
    sd = [0.5] * 5 + [0.6] * 5 + [0.5] * 90
    found = cutline.simulate(means, sd=sd, threshold=0.5, budgets=[10_000], policy=list(AUGUCB), runs=500)
    for policy, published in AUGUCB.items():
        ours = with_error(100 * found[policy].simple_regret[0], 100 * found[policy].simple_regret_se[0])
        error = math.sqrt(published * (100 - published) / 500)
        yield f"Experiment 1, {policy}", ours, with_error(published, error)


@numba.njit
def decision_times(policy, means, n, mean, blank, times):
    """Fill `times` with the pulls made as each item above is decided, and end it with those made in all."""
    items, spent, found, left = len(means), 0, 0, len(means)
    while left:
        state = State(blank.n, blank.mean, blank.variance, blank.threshold, spent, 0, blank.rng, blank.memory)
        item = spent if spent < items else policy.pick(state, items)
        n[item], spent = n[item] + 1, spent + 1
        mean[item] += ((blank.rng.random() < means[item]) - mean[item]) / n[item]
        radius = math.sqrt(math.log(4 * items * n[item] ** 2 / policy.delta) / (2 * n[item]))
        if not mean[item] - radius < blank.threshold <= mean[item] + radius:
            left -= 1
            if mean[item] > blank.threshold and found < len(times) - 1:
                times[found], found = spent, found + 1
    times[-1] = spent


def hdoc_rows(runs=1000):
    rng = np.random.default_rng(0)
    for name, (means, line, published) in HDOC.items():
        times = np.zeros((runs, len(published)))
        for row in times:
            arrays = StateArrays(Question.parse(line), Units(), len(means))
            decision_times(
                HDoC(), np.array(means), arrays.n, arrays.mean, arrays.state._replace(rng=rng), row
            )
        steps = [*(f"{k} found" for k in range(1, len(published))), "all decided"]
        for step, ours, theirs in zip(steps, times.T, published, strict=True):
            yield (
                f"{name}, {step}",
                with_error(ours.mean(), ours.std() / math.sqrt(runs)),
                with_error(*theirs),
            )


if __name__ == "__main__":
    print(text_table(("percent of runs with an error", "here", "published"), list(augucb_rows())), end="\n\n")
    print(text_table(("HDoC's pulls", "here", "published"), list(hdoc_rows())))
