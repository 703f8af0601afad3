"""One yes/no item's stopping problem, by plain recursion."""

import functools

import numpy as np


def stopping_problem(means, weights, wrong_if, horizon):
    """Give the function from (price, yes, no) to the costs of stopping and of going on.

    `wrong_if` has a row for each side: the means for which it is wrong. At the horizon an item must stop.
    """

    @functools.cache
    def chances(yes, no):
        """Of being wrong on stopping, and of a yes. None for values that no mean gives."""
        posterior = weights * means**yes * (1 - means) ** no
        if not posterior.any():
            return None
        posterior = posterior / posterior.sum()
        return float((wrong_if @ posterior).min()), float(posterior @ means)

    @functools.cache
    def costs(price, yes, no):
        if chances(yes, no) is None:
            return 0.0, np.inf
        stop, chance = chances(yes, no)
        if yes + no == horizon:
            return stop, np.inf
        after_yes, after_no = min(costs(price, yes + 1, no)), min(costs(price, yes, no + 1))
        return stop, price + chance * after_yes + (1 - chance) * after_no

    return costs
