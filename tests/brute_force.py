"""One yes/no item's stopping problem, by plain recursion."""

import functools

import numpy as np


def stopping_problem(means, weights, wrong_if, price, horizon):
    """Give the function from (yes, no) to the costs of stopping and of going on.

    `wrong_if` has a row for each side: the means for which it is wrong. At the horizon an item must stop.
    """

    @functools.cache
    def costs(yes, no):
        posterior = weights * means**yes * (1 - means) ** no
        if not posterior.any():
            return 0.0, np.inf
        posterior = posterior / posterior.sum()
        stop, chance = (wrong_if @ posterior).min(), posterior @ means
        if yes + no == horizon:
            return stop, np.inf
        return stop, price + chance * min(costs(yes + 1, no)) + (1 - chance) * min(costs(yes, no + 1))

    return costs
