"""A result as a gate for CI: it passes, it fails, or it can't tell yet."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cutline.arrays import Bools, Floats, Ints
from cutline.errors import CutlineError, brief, whole_number
from cutline.question import NO_SIDE, Side
from cutline.results.analysis import Analysis
from cutline.results.changes import Changes, compare
from cutline.results.earlier import matching_positions
from cutline.results.result import Result, analysis_of, verdicts_of
from cutline.wording import counted, expected_text, listed, percent, share_text

_SIDES: tuple[Side, ...] = ("above", "within", "below")
_NAMED = 10
_CERTAINTY_OF_REGRESSION = 0.9


class Objection(NamedTuple):
    """Why a gate doesn't pass."""

    outcome: Literal["failed", "unsure"]
    reason: str


@dataclass(frozen=True)
class Gate:
    """At most `allow` items may miss each requirement. Several required sides mean any of them.

    With a `certainty`, the gate passes only if it is that likely that no more than `allow` miss, and fails
    only if it can name more than `allow` that are each that likely to. Without one, the best guesses decide.
    Either way, an outcome that is less likely than not becomes "can't tell yet".

    An item regresses if it has crossed the line for the worse since the `earlier` study. That always takes a
    certainty. `max_drop` is how much worse than in that study the overall mean may be.
    A study of two systems needs no earlier one: it can require "not-worse", and a `max_drop` from its first
    system. A prediction passes no item: the one that broke is just what a prediction misses.
    """

    required: Collection[str] = ()
    allow: int = 0
    certainty: float | None = None
    earlier: Result | None = None
    lower_is_better: bool = False
    max_drop: float | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.required) - {*_SIDES, "not-worse", "settled", "guaranteed"}:
            raise CutlineError(
                "--require takes above, within, below, not-worse, settled or guaranteed, not "
                f"{brief(min(unknown))}."
            )
        whole_number("--allow", self.allow, least=0)
        if self.certainty is not None and not 0.5 < self.certainty < 1:
            raise CutlineError(
                f"--certainty must be over 50% and under 100%, not {share_text(self.certainty)}."
            )
        if (self.allow or self.certainty) and not self.is_set:
            raise CutlineError("--allow and --certainty belong to a gate. Add one, such as --require above.")
        if self.lower_is_better and self.earlier is None:
            raise CutlineError("--lower-is-better belongs to --no-regression. Add that, or leave it out.")
        if (self.max_drop or 0) < 0:
            raise CutlineError(f"--max-drop must be 0 or more, not {self.max_drop:g}.")

    @property
    def is_set(self) -> bool:
        return bool(self.required) or self.earlier is not None or self.max_drop is not None

    def changes(self, result: Result) -> Changes | None:
        if self.earlier is None:
            return None
        return compare(self.earlier, result, lower_is_better=self.lower_is_better)

    def findings(self, result: Result, changes: Changes | None) -> list[Objection]:
        sides = [side for side in _SIDES if side in self.required]
        found = self._of_sides(result, sides, "Not " + " or ".join(sides))
        if "not-worse" in self.required:
            found += self._of_sides(result, _not_worse(result), "Worse")
        if "settled" in self.required:
            unsettled = self._by_count(result, "Not settled", ~verdicts_of(result).columns["settled"])
            found += [_unsure(each.reason) if self.certainty else each for each in unsettled]
        if "guaranteed" in self.required and not result.guaranteed:
            if result.guaranteed is None:
                raise CutlineError("--require guaranteed needs a study that was started with --guarantee.")
            analysis = analysis_of(result)
            found.append(Objection("failed", " ".join(analysis.goal.remarks(analysis.judgement))))
        if self.earlier is not None and changes is not None:
            found += self._of_regressions(self.earlier, result, changes)
        if self.max_drop is not None:
            found += self._of_the_mean(result, changes, self.max_drop)
        return list(dict.fromkeys(found))

    def _of_sides(self, result: Result, sides: list[Side], what: str) -> list[Objection]:
        verdicts = verdicts_of(result)
        if not sides:
            return []
        if "within" in sides and not verdicts.question.is_band:
            raise CutlineError(
                "--require within needs a band, and this study has one line. Use above or below."
            )
        if verdicts.goal.is_about_the_mean:
            return _of_overall_side(result, sides)
        measured = analysis_of(result).evidence.n > 0
        misses = np.maximum(1 - _chance_of_any(analysis_of(result), sides), 0.0)
        if self.certainty is not None:
            return self._by_chance(result, what, np.where(measured, misses, np.nan), self.certainty)
        meets = measured & np.any([verdicts.on(side) for side in sides], axis=0)
        # An item that has no verdict at all meets nothing.
        misses = np.nan_to_num(misses, nan=1.0)
        failed, chance = self._by_count(result, what, ~meets), chance_of_at_most(self.allow, misses)
        if bool(failed) == (chance < 0.5):
            return failed
        if not failed:
            return [self._in_doubt(result, what, misses, chance)]
        return [_unsure(f"{failed[0].reason}. But the truth is probably within the limit. Measure more.")]

    def _of_the_mean(self, result: Result, changes: Changes | None, most: float) -> list[Objection]:
        from scipy.special import ndtr, ndtri

        comparison, certainty = verdicts_of(result).comparison, self.certainty or _CERTAINTY_OF_REGRESSION
        if changes is not None:
            overall, no_change, lower_is_better = changes.overall, 0.0, self.lower_is_better
        elif comparison is not None:
            overall, no_change, lower_is_better = (
                result.overall,
                comparison.no_change,
                comparison.lower_is_better,
            )
        else:
            raise CutlineError("--max-drop belongs to --no-regression, or to a study with --systems.")
        if overall.estimate is None:
            return [_unsure("No item has a value to compare.")]
        drop = (overall.estimate - no_change) * (1 if lower_is_better else -1)
        error = (overall.high - overall.low) / (2 * ndtri((1 + verdicts_of(result).confidence) / 2))
        too_much = float(ndtr((drop - most) / max(error, 1e-300)))
        reason = f"It is {percent(too_much)} likely that the overall mean is worse by over {most:g}."
        if too_much >= certainty:
            return [Objection("failed", reason)]
        return [] if too_much <= 1 - certainty else [_unsure(f"{reason} Measure more.")]

    def _of_regressions(self, earlier: Result, result: Result, changes: Changes) -> list[Objection]:
        chances = np.zeros(len(result))
        for position, item in enumerate(verdicts_of(result).ids):
            if item in changes:
                chances[position] = changes[item].p_regressed
        was = matching_positions(analysis_of(earlier).items, verdicts_of(result).ids)
        # An item that is new can't have regressed, but one that wasn't measured again may have.
        is_old = (was >= 0) & (analysis_of(earlier).side[was] != NO_SIDE)
        chances[is_old & (analysis_of(result).evidence.n == 0)] = np.nan
        return self._by_chance(result, "Regressed", chances, self.certainty or _CERTAINTY_OF_REGRESSION)

    def _by_count(self, result: Result, what: str, missing: Bools) -> list[Objection]:
        if missing.sum() <= self.allow:
            return []
        allowed = f", where {self.allow:,} may be" if self.allow else ""
        names = _names(result, np.flatnonzero(missing))
        return [Objection("failed", f"{what}: {missing.sum():,} of {len(result):,} items{allowed}: {names}")]

    def _by_chance(self, result: Result, what: str, misses: Floats, certainty: float) -> list[Objection]:
        """`misses` has each item's chance of missing the requirement, or NaN if nothing is known of it."""
        if verdicts_of(result).lacks_repeats:
            return [_unsure("One value an item shows too little. Measure more.")]
        failed = self._by_count(
            result, f"{what}, with {share_text(certainty)} certainty", misses >= certainty
        )
        if failed and chance_of_at_most(self.allow, np.nan_to_num(misses)) < 0.5:
            return failed
        if (unknown := np.isnan(misses)).sum() > self.allow:
            names = _names(result, np.flatnonzero(unknown))
            return [_unsure(f"Unmeasured: {counted(int(unknown.sum()), 'item')}: {names}")]
        misses = np.where(unknown, 1.0, misses)
        chance = chance_of_at_most(self.allow, misses)
        return [] if chance >= certainty else [self._in_doubt(result, what, misses, chance)]

    def _in_doubt(self, result: Result, what: str, misses: Floats, chance: float) -> Objection:
        doubtful = np.argsort(-misses, kind="stable")[: np.count_nonzero(misses > misses.max() / 10)]
        reason = (
            f"{what}: about {expected_text(misses.sum())} items, and the chance of {self.allow:,} at most is "
            f"{percent(chance)}. Measure more. Most in doubt: {_names(result, doubtful)}"
        )
        return _unsure(reason)


def _of_overall_side(result: Result, sides: list[Side]) -> list[Objection]:
    """Under aim="overall" the threshold is a bar for the overall mean, and not for each item."""
    if result.threshold is None:
        raise CutlineError("--require needs a threshold for the overall mean, and this study has none.")
    if result.overall_side in sides:
        return []
    reason = f"{verdicts_of(result).goal.headline(verdicts_of(result).judgement)}."
    return [
        _unsure(f"{reason} Measure more.") if result.overall_side is None else Objection("failed", reason)
    ]


def _not_worse(result: Result) -> list[Side]:
    comparison, sides = verdicts_of(result).comparison, verdicts_of(result).question.sides
    if comparison is None:
        raise CutlineError("--require not-worse needs a study with --systems. Use --no-regression.")
    fine = [side for side in sides if comparison.way_of(side) != "worse"]
    if len(fine) == len(sides) or comparison.question.is_learned:
        raise CutlineError("--require not-worse needs a threshold that says how much worse counts as worse.")
    return fine


def _chance_of_any(analysis: Analysis, sides: list[Side]) -> Floats:
    question = analysis.question
    if not (question.tolerance and len(sides) == 2 and "within" in sides):
        return np.asarray(np.sum([analysis.chance_of(question.number_of(side)) for side in sides], 0))
    # Neighbouring sides overlap by the tolerance, so their chances don't add up. Together they have one edge.
    is_upper = "above" in sides
    kind, observed = analysis.inference.kind, analysis.inference.observed
    belief = analysis.goal.fit(
        kind, question.at(question.edges[0 if is_upper else 1]), observed, for_result=True
    )
    chances = kind.posteriors(belief, observed).right[:, int(is_upper)]
    return np.where(analysis.judgement.judged, chances, np.nan)


def outcome_of(findings: list[Objection]) -> str:
    return (
        "failed" if any(each.outcome == "failed" for each in findings) else "unsure" if findings else "passed"
    )


def chance_of_at_most(count: int, chances: Floats) -> float:
    """That no more than `count` of some independent events happen."""
    # The events' generating polynomials are multiplied in pairs, so the work grows as K·log K.
    terms = np.column_stack([1 - chances, chances])
    while len(terms) > 1:
        if len(terms) % 2:
            terms = np.vstack([terms, np.eye(1, terms.shape[1])])
        size = 2 * terms.shape[1] - 1
        spectra = np.fft.rfft(terms, size)
        terms = np.fft.irfft(spectra[::2] * spectra[1::2], size)[:, : count + 1]
    return float(terms[0, : count + 1].sum())


def _unsure(reason: str) -> Objection:
    return Objection("unsure", f"Can't tell yet. {reason}")


def _names(result: Result, positions: Ints) -> str:
    ids = verdicts_of(result).ids
    return listed(positions, _NAMED, lambda position: brief(ids[position]))
