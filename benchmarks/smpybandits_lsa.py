"""Print SMPyBandits' pulls a second under LSA, for the means given. It runs in that package's environment.

This is its policy and arms in a bare loop, which is faster than its own evaluator.
"""

import sys
import time

import numpy as np
from SMPyBandits.Arms import Bernoulli
from SMPyBandits.Policies.IndexPolicy import IndexPolicy

PULLS = 30_000


class LSA(IndexPolicy):
    """SMPyBandits takes the largest index."""

    def computeAllIndex(self):
        n = np.maximum(self.pulls, 1)
        self.index[:] = -1.35 * n * (self.rewards / n - 0.5) ** 2 - 0.5 * np.log(n)
        self.index[self.pulls < 1] = np.inf


arms = [Bernoulli(float(mean)) for mean in sys.argv[1:]]
policy = LSA(len(arms))
policy.startGame()
start = time.thread_time()
for step in range(PULLS):
    arm = policy.choice()
    policy.getReward(arm, arms[arm].draw(step))
print(PULLS / (time.thread_time() - start))
