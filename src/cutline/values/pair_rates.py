"""Two systems with yes/no values. Each ticket goes to the system whose next value is worth more.

Pairing the values would waste many: once the first system is known to pass an item, only the second matters.
`model/pair_population.py` has the prior, `stopping/lookahead.py` the index, and `guarantees/two_rates.py` the
tests.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Ints
from cutline.guarantees.intervals import Bounds, Guarantee
from cutline.guarantees.tests import Tests
from cutline.guarantees.two_rates import TwoRateTests
from cutline.items import Items
from cutline.items.features import has_features
from cutline.model.checks import cautions
from cutline.model.pair_population import (
    FEW_PRIOR_ITEMS,
    RATES,
    Counts,
    PairBelief,
    fit_weights,
    shares_between,
    tilts_for,
)
from cutline.model.pair_posteriors import PairPosteriors
from cutline.model.posteriors import Posteriors
from cutline.question import Question
from cutline.scales import Scale, parse_scale
from cutline.scales.evidence import Evidence
from cutline.scales.range import Range
from cutline.stopping.lookahead import Lookahead, Pair
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Finding, Loss
from cutline.stopping.proving import Proving, proof_index
from cutline.stopping.ranker import UNMEASURED
from cutline.values.base import Kind
from cutline.values.observed import Entry, Live, Observed
from cutline.values.repeats import GROWTH, Repeats
from cutline.values.systems import (
    BySystem,
    Turn,
    entries_by_item,
    next_turn,
    refuse_earlier,
    refuse_what_needs_sums,
    values_or_gaps,
)

# What a unit of an item's sampling variance counts for, in wrong verdicts. At ten values an item, this keeps
# the overall difference about as precise as equal repeats do. Anything from 0.5 to 1.2 gives much the same
# errors.
_VARIANCE_WEIGHT = 0.7
# A fit takes some milliseconds, and a few pairs teach it little.
_LEAST_BETWEEN_FITS = 25


class _Tally(NamedTuple):
    """Of one item, for each system: its values, its yeses, and the values that are still out."""

    n: Pair
    yes: Pair
    out: Pair


_NOTHING = _Tally((0, 0), (0, 0), (0, 0))


@dataclass(frozen=True)
class PairRates(Kind[PairBelief]):
    samples: int

    values_per_count = 2

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if not (settings["systems"] and parse_scale(settings["scale"]).is_yes_no):
            return None
        # The guarantee on the overall difference needs pairs, taken in turns. `PairDifferences` has those.
        if settings["aim"] == "overall" and settings["threshold"] is not None:
            return None
        refuse_what_needs_sums(settings)
        return cls(settings["samples"])

    def check(self, items: Items) -> None:
        refuse_earlier(items)

    def scale_of_means(self, scale: Scale) -> Scale:
        return Range(-1.0, 1.0)

    def _tally(self, entries: Sequence[Entry], before: _Tally = _NOTHING) -> _Tally:
        n, yes, out = map(list, before)
        for entry in entries:
            system, values = entry.system or 0, entry.values
            n[system] += len(values)
            yes[system] += int(sum(values))
            out[system] += self.samples * (entry.state == "open")
        return _Tally((n[0], n[1]), (yes[0], yes[1]), (out[0], out[1]))

    def _running_tally(self) -> Callable[[Live, int], _Tally]:
        """An item's tally, which sums only its latest tickets. Summing all would slow a long study."""
        # By position: how many of its first tickets are closed, the last one's serial, and their tally.
        known: dict[int, tuple[int, int, _Tally]] = {}

        def tally_of(live: Live, position: int) -> _Tally:
            entries, (count, serial, closed) = (
                live.entries_of(position),
                known.get(position, (0, 0, _NOTHING)),
            )
            tally = self._tally(entries[count:], closed)
            is_same = not count or (count <= len(entries) and entries[count - 1].serial == serial)
            # A retraction, a correction or a late answer may have changed the earlier tickets.
            if not is_same or (sum(tally.n), sum(tally.yes)) != live.sums_of(position)[:2]:
                count, closed, tally = 0, _NOTHING, self._tally(entries)
            end = next((at for at in range(count, len(entries)) if entries[at].state == "open"), len(entries))
            known[position] = (
                end,
                entries[end - 1].serial if end else 0,
                self._tally(entries[count:end], closed),
            )
            return tally

        return tally_of

    def view(self, observed: Observed) -> Observed:
        """The sums are of as many pairs as there could be, whose mean is the difference of the rates."""
        tallies = np.array(list(map(self._tally, entries_by_item(observed))), np.int64).reshape(-1, 3, 2)
        n, yes, out = kept = tallies.transpose(1, 2, 0)
        pairs, rates = n.min(axis=0), yes / np.maximum(n, 1)
        mean, variance = rates[1] - rates[0], (rates * (1 - rates)).sum(axis=0)
        sums = Evidence(pairs, pairs * mean, pairs * mean**2 + (pairs > 1) * pairs * variance)
        return replace(observed, sums=sums, out=out.max(axis=0), kept=kept)

    def turn(self, entries: Sequence[Entry], key: str) -> Turn:
        """For a policy that doesn't choose the system. No ticket is owed, since values aren't paired."""
        return next_turn(entries, values_or_gaps(self.samples), self.samples, key)._replace(is_owed=False)

    def fit(
        self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool
    ) -> PairBelief:
        belief = PairBelief(question, fit_weights(Counts(*observed.kept[:2])))
        if not (has_features(observed.items) and observed.sums.n.any()):
            return belief
        # The model of repeats predicts each item's difference from its features and the other items.
        repeats, measured = Repeats(), observed.sums.n > 0
        predictor = repeats.fit(question, observed, for_result=False, learns_early=False)
        nothing = Evidence(0 * observed.sums.n, 0 * observed.sums.total, 0 * observed.sums.squares)
        predicted = repeats.posteriors(predictor, replace(observed, sums=nothing)).mean
        tilts = tilts_for(belief.grid, predicted - predicted[measured].mean())
        return replace(belief, tilts=tilts, shares=predictor.shares)

    def as_data(self, belief: PairBelief) -> dict[str, Any]:
        tilts = None if belief.tilts is None else belief.tilts.tolist()
        return {"weights": belief.weights.tolist(), "tilts": tilts}

    def from_data(self, question: Question, data: dict[str, Any]) -> PairBelief:
        tilts = None if data["tilts"] is None else np.array(data["tilts"])
        return PairBelief(question, np.array(data["weights"]), tilts)

    def posteriors(self, belief: PairBelief, observed: Observed) -> PairPosteriors:
        return PairPosteriors(belief, Counts(*observed.kept[:2]))

    def sceptical_fit(
        self, belief: PairBelief, observed: Observed, side: int, pseudo_count: float = 0.0
    ) -> PairBelief:
        """The default population expects many items to have changed, so here it gets little weight."""
        return replace(belief, weights=fit_weights(Counts(*observed.kept[:2]), FEW_PRIOR_ITEMS))

    def by_system(self, posteriors: Posteriors, observed: Observed) -> BySystem:
        assert isinstance(posteriors, PairPosteriors)
        n = posteriors.counts.n.T
        return BySystem(n, np.where(n > 0, posteriors.rates, np.nan))

    def predicts(self, observed: Observed) -> bool:
        return has_features(observed.items)

    def tests(self, question: Question, observed: Observed) -> Tests:
        n, yes, out = (observed.first_answers or observed).kept
        return TwoRateTests(question, n, yes, out * (observed.out > 0))

    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        tally_of = self._running_tally()
        return lambda position: _log_e(question, guarantee, *tally_of(live, position)[:2])[1]

    def next_due(self, terms: Terms, belief: PairBelief, observed: Observed, loss: Loss | None) -> int:
        pairs = int(observed.sums.n.sum())
        # While items are getting their first values a fit changes no choice.
        waiting = np.count_nonzero(observed.sums.n == 0) * self.samples * (not isinstance(loss, Finding))
        return max(math.ceil(pairs * GROWTH), pairs + max(min(int(waiting), 7 * pairs), _LEAST_BETWEEN_FITS))

    def plan(
        self, terms: Terms, belief: PairBelief, batching: Batching, loss: Loss | None, origin: float
    ) -> Plan:
        question, weight = belief.question, _VARIANCE_WEIGHT
        payoffs = shares_between(tuple(question.right_for)).T.reshape(-1, len(RATES), len(RATES))
        if isinstance(loss, Finding):
            payoffs, weight = np.array([np.full_like(payoffs[1], loss.cutoff), payoffs[1]]), 0.0
        lookahead = Lookahead(belief.grid, payoffs, question.lines, weight, self.samples)
        return self._plan(terms, belief, _Ranker(question, lookahead, loss))

    def plan_for_mean(self, terms: Terms, belief: PairBelief, origin: float) -> Plan:
        """With no verdict at stake, only the variance counts: Neyman's allocation, over items and systems."""
        nothing = np.zeros((1, len(RATES), len(RATES)))
        lookahead = Lookahead(belief.grid, nothing, belief.question.lines, 1.0, self.samples)
        return self._plan(terms, belief, _Ranker(belief.question, lookahead, None))

    def _plan(self, terms: Terms, belief: PairBelief, ranker: _Ranker) -> Plan:
        tilts, tally_of = belief.tilts_of(terms.items).tolist(), self._running_tally()

        def state_of(live: Live, position: int) -> tuple[Any, ...]:
            return tally_of(live, position), live.cost_share_of(position), tilts[position]

        def system_of(live: Live, position: int) -> int:
            return ranker.best(*state_of(live, position))[1]

        strata: Ints = np.zeros(terms.items, np.int64)
        return Plan(ranker, strata, weighs_costs=True, state_of=state_of, system_of=system_of)

    def warnings(self, belief: PairBelief, observed: Observed) -> list[str]:
        return cautions(observed.sums)


@functools.lru_cache(maxsize=100_000)
def _log_e(question: Question, guarantee: Guarantee, n: Pair, yes: Pair) -> tuple[float, float]:
    """For the best supported side; and the same, or −∞ if it shows too little to settle."""
    arrays = np.array([n, yes, (0, 0)])[..., None]
    bounds = Bounds(question, guarantee, TwoRateTests(question, *arrays))
    return float(bounds.log_e[0]), float(bounds.proof.log_e[0])


class _Ranker:
    def __init__(self, question: Question, lookahead: Lookahead, loss: Loss | None) -> None:
        self._question, self._lookahead, self._loss = question, lookahead, loss
        self.best = functools.lru_cache(maxsize=1 << 16)(self._best)

    def rank(self, *state: Any) -> float:
        """The state is that of `_plan`. The tally already has the values that are out."""
        return self.best(*state[:3])[0]

    def _best(self, tally: _Tally, cost_share: float, tilt: float) -> tuple[float, int]:
        """The index, and the system to measure."""
        asked = [n + out for n, out in zip(tally.n, tally.out, strict=True)]
        # An item has no verdict until both systems have a value. Only a search may leave items unmeasured.
        if 0 in asked and any(asked):
            return 2 * UNMEASURED, asked.index(0)
        if not any(asked) and not isinstance(self._loss, Finding):
            return UNMEASURED, 0
        if not isinstance(self._loss, Proving):
            return self._lookahead.best(*tally, cost_share, tilt)

        n = np.array(tally.n)
        rates = (np.array(tally.yes) + 1) / (n + 2)
        variances = rates * (1 - rates)
        gap = min(abs(rates[1] - rates[0] - line) for line in self._question.lines)
        # The expected growth of the log e-value for each value, if they are shared in the best way.
        growth = (gap**2 + (variances / (n + 3)).sum()) / (2 * np.sqrt(variances).sum() ** 2)
        log_e = _log_e(self._question, self._loss.guarantee, tally.n, tally.yes)[0]
        worth = variances / np.square(asked) / [1 - cost_share, cost_share]
        return proof_index(self._loss.level, log_e, float(growth), sum(tally.out)), int(worth.argmax())
