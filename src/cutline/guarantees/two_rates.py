"""Sequential tests of the difference between two rates, p₁ − p₀, however the values were shared between them.

Let L(p) be the likelihood of one system's yes/no values, and M its average under Jeffreys' prior. At the true
rates, M₀·M₁/(L₀·L₁) is a martingale, whichever system each value was drawn from. So

    E = M₀·M₁ / max{L₀(p₀)·L₁(p₁) : p₁ − p₀ ≤ δ}

is an e-value against every difference at or under δ. The maximum is a root of a cubic (Miettinen and Nurminen
1985). Pairing the values would waste those that one system has more of.
"""

from __future__ import annotations

import numpy as np

from cutline.arrays import Floats, Ints
from cutline.question import Question
from cutline.scales.evidence import distinct

# Halving the range of differences this often leaves an error of 2e-9.
_BISECTIONS = 30


class TwoRateTests:
    """`n`, `yes` and `out` have shape (2, K). A value that is out counts as the least favourable."""

    def __init__(self, question: Question, n: Ints, yes: Ints, out: Ints) -> None:
        firsts, self._state_of = distinct(*n, *yes, *out)
        self._n, self._yes, self._out = n[:, firsts], yes[:, firsts], out[:, firsts]
        rates = np.where(n > 0, yes, np.nan) / np.maximum(n, 1)
        self.apparent_side = question.side_of(rates[1] - rates[0])

    def _least_favourable(self, mirrored: bool) -> tuple[Ints, Ints]:
        """To test for being below a line, the systems change places."""
        order = slice(None, None, -1 if mirrored else 1)
        out = self._out[order]
        return self._n[order] + out, self._yes[order] + out * np.array([[1], [0]])

    def log_e(self, line: float, mirrored: bool) -> Floats:
        return _log_e(*self._least_favourable(mirrored), -line if mirrored else line)[self._state_of]

    def bound(self, log_level: float, mirrored: bool) -> Floats:
        n, yes = self._least_favourable(mirrored)
        low, high = np.full(n.shape[1], -1.0), np.ones(n.shape[1])
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_refuted = _log_e(n, yes, middle) >= log_level
            low, high = np.where(is_refuted, middle, low), np.where(is_refuted, high, middle)
        return (-low if mirrored else low)[self._state_of]


def _log_e(n: Ints, yes: Ints, line: Floats | float) -> Floats:
    from scipy.special import betaln, xlog1py, xlogy

    # The hypothesis holds the observed difference, unless that is over the line.
    observed = yes[1] / np.maximum(n[1], 1) - np.where(n[0] > 0, yes[0] / np.maximum(n[0], 1), 1.0)
    rates = _likeliest_rates(n, yes, np.minimum(line, observed))
    mixture = betaln(yes + 0.5, n - yes + 0.5) - np.log(np.pi)
    return np.asarray((mixture - xlogy(yes, rates) - xlog1py(n - yes, -rates)).sum(axis=0))


def _likeliest_rates(n: Ints, yes: Ints, gap: Floats) -> Floats:
    """The maximum-likelihood rates among those with p₁ − p₀ = `gap`."""
    values, yeses = np.maximum(n.sum(axis=0), 1), yes.sum(axis=0)
    # The cubic p₀³ + a·p₀² + b·p₀ + c, solved by Viète's trigonometric formula.
    a = ((values + n[0]) * gap - values - yeses) / values
    b = ((n[0] * gap - values - 2 * yes[0]) * gap + yeses) / values
    c = yes[0] * gap * (1 - gap) / values
    radius = np.sqrt(np.maximum(a * a / 9 - b / 3, 1e-60))
    cosine = np.clip((a**3 / 27 - a * b / 6 + c / 2) / radius**3, -1.0, 1.0)
    first = 2 * radius * np.cos((np.pi + np.arccos(cosine)) / 3) - a / 3
    first = np.clip(first, np.maximum(-gap, 0.0), np.minimum(1 - gap, 1.0))
    return np.asarray(np.clip([first, first + gap], 1e-15, 1 - 1e-15))
