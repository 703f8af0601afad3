"""Values a second from `classify` with a NumPy `measure`: 100 a call, beside one at a time."""

import time
import warnings

import numpy as np

import cutline

ITEMS, CALLS, SAMPLES = 200, 20_000, 100


def values_a_second(scale, policy, samples):
    """CPU time, with the policy's fits and the result. Both ways make the same number of calls."""
    rng = np.random.default_rng(0)
    means, size = dict(enumerate(rng.uniform(0.2, 0.8, ITEMS).tolist())), samples if samples > 1 else None

    def measure(mean):
        return rng.random(size) < mean if scale == "binary" else rng.normal(mean, 1, size)

    start = time.thread_time()
    result = cutline.classify(
        measure, means, threshold=0.5, budget=CALLS, scale=scale, policy=policy, samples=samples
    )
    return sum(verdict.n for verdict in result) / (time.thread_time() - start)


def main():
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    for scale in ("binary", "real"):
        for policy in ("auto", "lsa"):
            rates = [[values_a_second(scale, policy, size) for size in (1, SAMPLES)] for _ in range(3)]
            one, many = np.max(rates, axis=0)
            print(
                f"{scale}, {policy}: {one:,.0f} and {many:,.0f} a second, {many / one:.0f} times (target 30)"
            )


if __name__ == "__main__":
    main()
