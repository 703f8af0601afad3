"""Scale "positive": an item's median, or with two systems the median ratio of the second to the first.

A call is one observation. The values that one process gives share its luck, so a ticket with several counts
as their median. `model/medians.py` makes the best guesses, and `guarantees/signs.py` the guarantees.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Floats
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.signs import SignTests
from cutline.guarantees.tests import Tests
from cutline.items import Items
from cutline.model.medians import Logs, MedianBelief, MedianPosteriors, Tails, in_logs, summaries, summary
from cutline.model.posteriors import Posteriors
from cutline.question import Question
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Loss
from cutline.stopping.proving import Proving, proof_index
from cutline.stopping.ranker import UNMEASURED, Ranker
from cutline.values.base import Kind
from cutline.values.observed import Entry, Live, Observed, Samples
from cutline.values.repeats import Repeats
from cutline.values.systems import (
    BySystem,
    Pairs,
    Turn,
    entries_by_item,
    next_turn,
    refuse_earlier,
    refuse_what_needs_sums,
    sums_of,
)

_OF_LOGS = Repeats()
# So many repeats give the usual deviation to about a fifth.
_FIRST_REPEATS = 40
# What it is worth, in wrong verdicts, to check an estimate that may be a stall. A doubtful verdict on few
# values is worth more, and so goes first on a small budget.
_PRICE_OF_A_CHECK = 0.02


class _Kept(NamedTuple):
    """For each item: its calls by system, and its observations, which with two systems are ratios."""

    pairs: list[Pairs]
    observations: list[Floats]
    logs: Logs


def _call(entry: Entry) -> list[float]:
    if entry.state == "open":
        return [math.nan]
    return values if len(values := entry.values) < 2 else [statistics.median(values)]


@dataclass(frozen=True)
class Medians(Kind[MedianBelief]):
    has_systems: bool
    samples: int

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not (isinstance(settings["scale"], str) and settings["scale"] == "positive"):
            return None
        refuse_what_needs_sums(settings)
        return cls(bool(settings["systems"]), settings["samples"])

    @property
    def tickets_per_step(self) -> int:
        return 1 + self.has_systems

    @property
    def values_per_count(self) -> int:
        return self.tickets_per_step * self.samples

    def check(self, items: Items) -> None:
        refuse_earlier(items)

    def _observations(self, pairs: Pairs) -> list[float]:
        if self.has_systems:
            return [second / first for first, second in pairs.complete()]
        return [value for value in pairs.first if not math.isnan(value)]

    def _state_of(self, live: Live, position: int) -> tuple[list[float], list[float]]:
        pairs = Pairs.of(live.entries_of(position), _call)
        return self._observations(pairs), _log_firsts(pairs)

    def view(self, observed: Observed) -> Observed:
        pairs = [Pairs.of(entries, _call) for entries in entries_by_item(observed)]
        observations = [np.array(self._observations(each)) for each in pairs]
        logs = Logs(list(map(np.log, observations)), [np.array(_log_firsts(each)) for each in pairs])
        return replace(
            observed,
            sums=sums_of(observations),
            out=np.array([each.out for each in pairs], np.int64),
            kept=_Kept(pairs, observations, logs),
            # Pseudo-values are as good as normal, so their shape needs no check.
            samples=lambda: Samples([], {}),
        )

    def turn(self, entries: Sequence[Entry], key: str) -> Turn:
        return next_turn(entries, _call, 1, key)

    def by_system(self, posteriors: Posteriors, observed: Observed) -> BySystem:
        return BySystem.of(observed.kept.pairs, statistics.median)

    def fit(
        self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool
    ) -> MedianBelief:
        of_logs, tails = in_logs(question), Tails.of(observed.kept.logs.values)
        observed = _in_logs(observed, of_logs, tails)
        belief = _OF_LOGS.fit(of_logs, observed, for_result=for_result, learns_early=learns_early)
        return MedianBelief(question, belief, tails)

    def as_data(self, belief: MedianBelief) -> dict[str, Any]:
        return _OF_LOGS.as_data(belief.logs) | {"tails": list(belief.tails)}

    def from_data(self, question: Question, data: dict[str, Any]) -> MedianBelief:
        return MedianBelief(question, _OF_LOGS.from_data(in_logs(question), data), Tails(*data["tails"]))

    def posteriors(self, belief: MedianBelief, observed: Observed) -> Posteriors:
        return MedianPosteriors(belief, observed.kept.logs)

    def sceptical_fit(
        self, belief: MedianBelief, observed: Observed, side: int, pseudo_count: float = 0.0
    ) -> MedianBelief:
        observed = _in_logs(observed, belief.logs.question, belief.tails)
        return replace(belief, logs=_OF_LOGS.sceptical_fit(belief.logs, observed, side, pseudo_count))

    def predicts(self, observed: Observed) -> bool:
        return _OF_LOGS.predicts(observed)

    def tests(self, question: Question, observed: Observed) -> Tests:
        return SignTests(question, (observed.first_answers or observed).kept.observations, observed.out)

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        return lambda at: float(_bounds(question, guarantee, self._state_of(live, at)[0]).proof.log_e[0])

    def next_due(self, terms: Terms, belief: MedianBelief, observed: Observed, loss: Loss | None) -> int:
        """The first repeats teach the noise, and with it which items need no more. So fits come soon then."""
        n = observed.sums.n
        due = _OF_LOGS.next_due(_for_logs(terms), belief.logs, observed, loss)
        repeats = int(n.sum() - np.count_nonzero(n))
        return min(due, int(n.sum() + np.count_nonzero(n == 0)) + max(repeats // 2, _FIRST_REPEATS))

    def is_outgrown(self, belief: MedianBelief, items: int) -> bool:
        return _OF_LOGS.is_outgrown(belief.logs, items)

    def batching(
        self,
        terms: Terms,
        belief: MedianBelief,
        observed: Observed,
        tickets: int,
        price: float | None,
        is_large: bool,
    ) -> Batching:
        observed = _in_logs(observed, belief.logs.question, belief.tails)
        return _OF_LOGS.batching(_for_logs(terms), belief.logs, observed, tickets, price, is_large)

    def plan(
        self, terms: Terms, belief: MedianBelief, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        if isinstance(loss, Proving):
            plan = Plan(
                _ProofRanker(belief.question, loss, self.samples), np.zeros(terms.items, np.int64), True
            )
        else:
            plan = _OF_LOGS.plan(_for_logs(terms), belief.logs, batching, loss, belief.logs.question.edges[0])
            plan = plan._replace(ranker=_Ranker(plan.ranker, belief, self.samples))
        return plan._replace(state_of=self._state_of)

    def plan_in_turns(self, terms: Terms) -> Plan:
        def state_of(live: Live, position: int) -> tuple[int, float, float]:
            return len(self._state_of(live, position)[0]) * self.samples, 0.0, 0.0

        return super().plan_in_turns(terms)._replace(state_of=state_of)

    def bounds_of_mean(
        self, question: Question, observed: Observed, samples: int, alpha: float
    ) -> tuple[float, float]:
        """Medians don't add up, so this is the geometric mean of bounds that hold for all items at once."""
        tests, level = self.tests(question, observed), math.log(len(observed.items) / alpha)
        with np.errstate(divide="ignore"):
            low, high = (float(np.exp(np.log(tests.bound(level, each)).mean())) for each in (False, True))
        return low, high


def _log_firsts(pairs: Pairs) -> list[float]:
    return [math.log(first) for first, _ in pairs.complete()]


def _for_logs(terms: Terms) -> Terms:
    return replace(terms, question=in_logs(terms.question), samples=1)


def _in_logs(observed: Observed, of_logs: Question, tails: Tails) -> Observed:
    return replace(observed, sums=summaries(observed.kept.logs, of_logs.edges, tails)[0])


def _bounds(question: Question, guarantee: Guarantee, observations: list[float]) -> Bounds:
    return Bounds(question, guarantee, SignTests(question, [np.array(observations)], np.zeros(1, np.int64)))


class _Ranker(NamedTuple):
    """A call is worth what the normal model says; or more, if stalls may have put the item on its side."""

    normal: Ranker
    belief: MedianBelief
    samples: int

    def rank(self, *state: Any) -> float:
        observations, firsts, out, stratum = state
        edges, out = self.belief.logs.question.edges, out // self.samples
        logs = list(map(math.log, observations))
        n, total, squares, log_ratio = summary(logs, firsts, edges, self.belief.tails)
        index = self.normal.rank(n, total, squares, out, stratum)
        if not out and self.belief.tails.needs_another(logs):
            index = min(index, -math.log(_PRICE_OF_A_CHECK))
        if log_ratio == -math.inf:
            return index
        side = sum(edges[0] + total / n >= edge for edge in edges)
        # One more call would most likely undo a stall, unless the item already has many.
        price = float(self.belief.chance_misled(side, log_ratio)) / n / (1 + out) ** 2
        return min(index, -math.log(price)) if price else index


class _ProofRanker(NamedTuple):
    question: Question
    loss: Proving
    samples: int

    def rank(self, *state: Any) -> float:
        observations, _, out, _ = state
        if not (observations or out):
            return UNMEASURED
        n = len(observations)
        shares = [(sum(each > line for each in observations) + 1) / (n + 2) for line in self.question.lines]
        # Near ½, a share q adds 2·(q − ½)² to the log e-value with each call. This is its posterior mean.
        growth = 2 * min((share - 0.5) ** 2 + share * (1 - share) / (n + 3) for share in shares)
        log_e = float(_bounds(self.question, self.loss.guarantee, observations).log_e[0])
        return proof_index(self.loss.level, log_e, growth, out // self.samples)
