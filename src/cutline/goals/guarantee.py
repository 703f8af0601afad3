"""`guarantee`: prove that the items above have some precision and recall, or that the verdicts are accurate.

The study goes through three stages:

1. It measures the most doubtful items, and learns the model, until it has done about half of that work.
2. It fixes the verdicts of the rest, and audits a random sample of them (`guarantee_design.py`).
3. It measures the items that the audit doesn't vouch for (`guarantees/mistakes.py`), and ends.

If the third stage would cost far more than a new audit, it starts one. The audits share α between them.
The bound is exact, so with useless features the claim is false about as often as the first audit's share.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief, finite_number
from cutline.goals.base import Goal, Inference, Judgement, Progress
from cutline.goals.guarantee_audit import Audit, Finding, Pool, finding, grades_of, is_on
from cutline.goals.guarantee_design import Design, design, whole_part
from cutline.guarantees.mistakes import fewest_drawn, most_found
from cutline.items import ItemId
from cutline.question import Question, ThresholdSpec
from cutline.scales import Scale
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.values.base import Kind
from cutline.values.exact_order import STEPS
from cutline.wording import counted, share_text

# The first audit takes this share of α, and each later one that share of what is left.
_FIRST_SHARE, _LATER_SHARE = 0.9, 0.6
# A new audit has to promise this many times fewer values than going on, since its cost is only a forecast.
_WORTH_A_NEW_AUDIT = 1.5
# The model learns from at least this many values, and this share of the audit's size, before the audit.
_FEWEST_VALUES, _OF_THE_AUDIT = 40, 0.15
# Any one right item has a precision of 1. So a set needs this many, as long as the budget can find them.
_FEWEST_FOUND = 10
# Before anything is learned, a round takes at most this share of the budget, or so many values.
_FIRST_ROUND, _SMALL_ROUND = 0.1, 200


def checked_guarantee(name: str, given: object) -> dict[str, float]:
    kinds = set(given) if isinstance(given, Mapping) else set()
    if not (
        isinstance(given, Mapping) and kinds and (kinds <= {"precision", "recall"} or kinds == {"accuracy"})
    ):
        raise CutlineError(
            f"{name} takes a precision, a recall or both, or else an accuracy, as in "
            f"{{'precision': 0.95, 'recall': 0.9}}, not {brief(given)}."
        )
    levels = {kind: finite_number(f"A guarantee's {kind}", given[kind]) for kind in sorted(kinds)}
    for kind, level in levels.items():
        if not 0 < level <= 1:
            raise CutlineError(
                f"A guarantee's {kind} must be over 0 and at most 1, such as 0.9, not {level:g}."
            )
    return levels


@dataclass(frozen=True)
class Proved(Judgement):
    """`shown` has the level that is proved of each measure. The proof needs about so many `more` values."""

    guaranteed: bool = field(kw_only=True)
    shown: dict[str, float] = field(kw_only=True)
    more: int = field(kw_only=True)
    confidence: float = field(kw_only=True)


@dataclass(frozen=True)
class Guaranteed(Goal):
    """Its memory has the `audit`; the `queue` of positions to measure next; and the `room` for values."""

    wanted: Mapping[str, float]

    keys = ("guarantee", "guaranteed", "proved", "more_needed")
    needs_fits = ends_at_a_fit = True
    minimises_errors = audits = False
    name = "guarantee"

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        if settings["guarantee"] is None:
            return None
        if settings["exact"] is not True:
            raise CutlineError(
                "A guarantee needs exact=True (--exact): it counts mistakes, so every answer must be true."
            )
        if settings["policy"] != "auto":
            raise CutlineError("A guarantee chooses its own items to measure. Leave the policy at 'auto'.")
        if settings["failure_value"] is not None:
            raise CutlineError("A guarantee can't take a failure for the truth. Leave failure_value out.")
        return cls(settings["guarantee"])

    def question(self, threshold: ThresholdSpec | None, scale: Scale, tolerance: float) -> Question:
        if threshold is None or tolerance or Question.parse(threshold, scale).is_band:
            raise CutlineError("A guarantee needs one threshold, with no band and no tolerance.")
        return super().question(threshold, scale, tolerance)

    def progress(self, terms: Terms, now: Inference, remaining: int, *, is_last_round: bool) -> Progress:
        state = _State(
            self.wanted, now, now.memory and now.memory["audit"] and Audit.from_data(now.memory["audit"])
        )
        memory, values = dict(now.memory or {"audit": None}), state.values
        # Precision alone is cheapest to prove of a tiny set, so the model first has to find the larger one.
        is_early = list(self.wanted) == ["precision"] and not state.audit and not state.known.all()
        if state.is_proved and not is_early:
            return Progress(memory, is_met=True)
        if state.audit is None:
            planned = state.design(remaining)
            # If the budget can't reach the proof, an audit still has to show what it can reach.
            spare = remaining - min(planned.audit, terms.budget / 2)
            by_doubt = planned.cost - planned.audit
            lacking = max(_FEWEST_VALUES, _OF_THE_AUDIT * planned.audit, (values + by_doubt) / 2) - values
            if is_early and state.found < _FEWEST_FOUND:
                lacking = max(lacking, values / 2)
            if min(lacking, spare) >= 1 and not state.known.all():
                most = (
                    max(by_doubt / 2, 2 * lacking)
                    if values
                    else max(_FIRST_ROUND * terms.budget, _SMALL_ROUND)
                )
                room = math.ceil(min(most, spare))
                return Progress(
                    memory | {"queue": [], "room": room}, due=values + min(math.ceil(lacking), room)
                )
            state, memory = state.audited(planned)
        elif values >= memory["drawn_by"] and not now.observed.out.any():
            planned, cost = state.design(remaining), state.rest().cost
            margin = _WORTH_A_NEW_AUDIT if any(pool.drawn for pool in state.audit.pools) else 1.0
            if margin * planned.cost + _FEWEST_VALUES < cost or planned.cost < remaining / 2 < cost / 2:
                state, memory = state.audited(planned)
        # A new audit isn't stored until a ticket is issued, so it can't end the study before that.
        if values < memory["drawn_by"] and len(queue := state.undone()):
            least = len(queue)
        else:
            queue, least, _ = state.rest()
        return Progress(memory | {"queue": queue.tolist(), "room": len(queue)}, due=values + least)

    def room(self, memory: Any) -> int | None:
        return int(memory["room"]) if memory and "room" in memory else None

    def plan(
        self, terms: Terms, kind: Kind[Any], belief: Any, batching: Batching, memory: Any, origin: float
    ) -> Plan:
        """The queue goes far ahead. Other items come up only in place of one that can't be measured."""
        plan = kind.plan(terms, belief, batching, None, origin)
        if not (queue := memory["queue"]):
            return plan
        steps = plan.strata.copy()
        steps[queue] = np.arange(-len(queue), 0) - 100 * STEPS
        return plan._replace(
            strata=steps, weighs_costs=False, floors=None if plan.floors is None else steps / STEPS
        )

    def judge(self, now: Inference, judged: Bools, by_posterior: bool) -> Proved:
        """Once there is an audit, an unmeasured item keeps the side that was audited."""
        plain, memory = super().judge(now, judged, by_posterior), now.memory or {"audit": None}
        state = _State(self.wanted, now, memory["audit"] and Audit.from_data(memory["audit"]))
        shown, more = state.shown(state.findings), 0.0
        if not state.is_proved:
            early = state.shown(state.findings_so_far()) if state.audit else shown
            # Only the audit as it was designed can end the study, so an early look can't claim the proof.
            shown = shown if _meets(early, self.wanted) else early
            if state.audit is None:
                more = state.design(math.inf).cost
            elif state.values < memory["drawn_by"]:
                more = memory["done_by"] - state.values
            else:
                more = min(
                    state.rest().cost, state.design(math.inf).cost * _WORTH_A_NEW_AUDIT + _FEWEST_VALUES
                )
        return Proved(
            **vars(replace(plain, side=state.sides) if judged.any() else plain),
            guaranteed=state.is_proved and bool(judged.any()),
            shown=shown,
            more=0 if state.is_proved else max(int(float(f"{more:.2g}")), 1),
            confidence=now.guarantee.confidence,
        )

    def is_met(self, judgement: Judgement) -> bool:
        return isinstance(judgement, Proved) and judgement.guaranteed

    def guaranteed(self, judgement: Judgement) -> bool:
        return self.is_met(judgement)

    def remarks(self, judgement: Judgement) -> list[str]:
        assert isinstance(judgement, Proved)
        sure = f"at {share_text(judgement.confidence)} confidence"
        subject = "the verdicts have" if "accuracy" in self.wanted else "the items above have"
        if judgement.guaranteed:
            return [f"Proved {sure}: {subject} {_levels_text(self.wanted)}."]
        if not judgement.judged.any():
            return [f"To prove {sure}: {subject} {_levels_text(self.wanted)}."]
        shown = {name: math.floor(1000 * level) / 1000 for name, level in judgement.shown.items()}
        return [
            f"Not proved: {_levels_text(self.wanted)}. So far, {sure}, {subject} {_levels_text(shown)}. "
            f"The proof would take about {counted(judgement.more, 'more item')}."
        ]

    def warnings(self, judgement: Judgement, can_go_on: bool) -> list[str]:
        if can_go_on or self.is_met(judgement):
            return []
        return [
            "The budget ended before the guarantee was proved. Add to it, and the study goes on from here."
        ]

    def to_go_on(self, judgement: Judgement) -> str:
        return "To prove the guarantee"

    def as_dict(self, judgement: Judgement, ids: Sequence[ItemId]) -> dict[str, Any]:
        assert isinstance(judgement, Proved)
        values = dict(self.wanted), judgement.guaranteed, judgement.shown, judgement.more
        return dict(zip(self.keys, values, strict=True))


def _levels_text(levels: Mapping[str, float]) -> str:
    return " and ".join(f"{name} of at least {share_text(level)}" for name, level in levels.items())


def _meets(shown: Mapping[str, float], wanted: Mapping[str, float]) -> bool:
    return all(shown[name] >= level - 1e-12 for name, level in wanted.items())


class _Rest(NamedTuple):
    """The positions to measure, of which at `least` so many are needed, and what is expected to be spent."""

    queue: Ints
    least: int
    cost: float


class _State:
    """Where a proof stands. `sides` has each measured item's true side, and the others' verdicts."""

    def __init__(self, wanted: Mapping[str, float], now: Inference, audit: Audit | None) -> None:
        self._wanted, self._now, self.audit, n = wanted, now, audit, now.observed.sums.n
        self.known, self.values, self._above = n > 0, int(n.sum()), now.posteriors.above
        self._costs = np.ones(len(n)) if now.observed.costs is None else now.observed.costs
        self.sides = (self._above >= 0.5).astype(np.int64)
        if audit:
            fixed = slice(len(audit.sides))
            self.sides[fixed] = np.where(self.known[fixed], self.sides[fixed], audit.sides)
        self.found = int(self.sides[self.known].sum())
        self._pools = [None] if "accuracy" in wanted else [1, 0] if "recall" in wanted else [1]
        self.findings = [
            finding(audit, side, self.sides, self.known, now.observed.seed) for side in self._pools
        ]
        self.is_proved = _meets(self.shown(self.findings), wanted)

    def findings_so_far(self) -> list[Finding]:
        seed = self._now.observed.seed
        return [finding(self.audit, side, self.sides, self.known, seed, so_far=True) for side in self._pools]

    def shown(self, findings: list[Finding]) -> dict[str, float]:
        """The level of each wanted measure, if there are as many mistakes as the findings allow."""
        above, wrong, missed = int(self.sides.sum()), findings[0].bound, findings[-1].bound
        right = above - wrong
        levels = {
            "accuracy": 1 - wrong / len(self.sides),
            "precision": right / above if above else float(self.known.all()),
            "recall": max(right, 0) / (max(right, 0) + missed) if missed else 1.0,
        }
        return {name: levels[name] for name in self._wanted}

    def _alpha(self) -> tuple[float, float]:
        """What is left of α, and the next audit's part of that."""
        whole = 1 - self._now.guarantee.confidence
        left = self.audit.alpha_left if self.audit else whole
        return left, left * (_FIRST_SHARE if left == whole else _LATER_SHARE)

    def design(self, remaining: float) -> Design:
        above, costs = self._above[~self.known], self._costs[~self.known]
        return design(self._wanted, above, costs, self.found, len(self.known), self._alpha()[1], remaining)

    def _doubt(self, sides: Ints) -> Floats:
        return np.where(sides == 1, 1 - self._above, self._above)

    def audited(self, planned: Design) -> tuple[_State, dict[str, Any]]:
        """The state and the memory, once a new audit is drawn."""
        sides, pools = np.where(self.known, self.sides, self._above >= planned.divide), []
        for side, allowed, alpha, found, _, _ in planned.choices:
            size = int(np.count_nonzero(~self.known & is_on(sides, side)))
            drawn = 0 if found < 0 else fewest_drawn(size, found, allowed, alpha)
            pools.append(
                Pool(side, allowed, alpha, drawn, most_found(size, drawn, allowed, alpha) if drawn else -1)
            )
        grades = grades_of(self._doubt(sides) / self._costs, self.known)
        left = self._alpha()[0] - sum(pool.alpha for pool in pools)
        audit = Audit(self.audit.number + 1 if self.audit else 0, left, sides, grades, pools)
        drawn_by = self.values + sum(pool.drawn for pool in pools)
        done_by = max(self.values + planned.cost, drawn_by)
        memory = {"audit": audit.as_data(), "drawn_by": drawn_by, "done_by": done_by}
        return _State(self._wanted, self._now, audit), memory

    def undone(self) -> Ints:
        """What is left of the draw, with the pools taking turns, so that both advance if it is cut short."""
        parts = [each.undone for each in self.findings]
        turns = np.concatenate([np.linspace(0, 1, len(part)) for part in parts])
        return np.concatenate(parts)[np.argsort(turns, kind="stable")]

    def rest(self) -> _Rest:
        """Measuring an uncovered item takes one off the bound. A covered one does so if it is wrong."""
        wanted, doubt, above = self._wanted, self._doubt(self.sides), int(self.sides.sum())
        first = self.findings[0]
        if "accuracy" in wanted:
            allowed = [whole_part((1 - wanted["accuracy"]) * len(doubt))]
        else:
            allowed = [whole_part((1 - wanted.get("precision", 0.0)) * above)]
        if "recall" in wanted:
            assert self.audit is not None
            allowed[0] = min(allowed[0], self.audit.pools[0].allowed)
            hits = above - min(first.bound, allowed[0])
            allowed.append(whole_part(hits * (1 - wanted["recall"]) / wanted["recall"]))
        parts, least, cost = [], 0, 0.0
        for found, most in zip(self.findings, allowed, strict=True):
            excess = found.bound - most
            uncovered, covered = (
                each[np.argsort(-doubt[each] / self._costs[each])]
                for each in (found.uncovered, found.covered)
            )
            if excess <= len(uncovered):
                likely = enough = uncovered[: max(excess, 0)]
            else:
                short, expected = excess - len(uncovered), np.cumsum(doubt[covered])
                likely, enough = (
                    np.r_[
                        uncovered,
                        covered[: min(int(np.searchsorted(expected, count)) + 1, len(covered) - most)],
                    ]
                    for count in (short, short + math.sqrt(short))
                )
            parts.append(enough)
            least, cost = least + max(excess, len(likely) // 3, 0), cost + float(self._costs[likely].sum())
        queue = np.concatenate([first.undone, self.findings[-1].undone, *parts])
        queue = queue[np.sort(np.unique(queue, return_index=True)[1])]
        if not len(queue):
            queue = np.array([np.where(self.known, -1.0, doubt).argmax()])
        return _Rest(queue, min(max(least // 2, 1), len(queue)), cost)
