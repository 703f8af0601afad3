"""A result as a gate for CI: it passes, it fails, or it can't tell yet."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cutline.display.text import percent
from cutline.errors import CutlineError, brief, whole_number
from cutline.evidence import lacks_repeats
from cutline.question import Bools, Floats, Ints, Side
from cutline.result import Result, analysis_of, verdicts_of

_SIDES: tuple[Side, ...] = ("above", "within", "below")
_NAMED = 10


class Finding(NamedTuple):
    """Why a gate doesn't pass."""

    outcome: Literal["failed", "unsure"]
    reason: str


@dataclass(frozen=True)
class Gate:
    """At most `allow` items may miss each requirement. Several required sides mean any of them.

    With no `certainty`, the best guesses decide. With one, the gate passes only if it is that likely that
    no more than `allow` miss, and fails only if it can name more than `allow` that are each that likely to.
    """

    required: Collection[str] = ()
    allow: int = 0
    certainty: float | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.required) - {*_SIDES, "settled"}:
            raise CutlineError(f"--require takes above, within, below or settled, not {brief(min(unknown))}.")
        whole_number("--allow", self.allow, least=0)
        if self.certainty is not None and not 0.5 < self.certainty < 1:
            raise CutlineError(f"--certainty must be over 50% and under 100%, not {self.certainty:g}.")
        if not self.required and (self.allow or self.certainty):
            raise CutlineError("--allow and --certainty belong to a gate. Add one, such as --require above.")

    def findings(self, result: Result) -> list[Finding]:
        verdicts, found = verdicts_of(result), []
        if "within" in self.required and not verdicts.question.is_band:
            raise CutlineError(
                "--require within needs a band, and this study has one line. Use above or below."
            )
        if sides := [side for side in _SIDES if side in self.required]:
            what = "Not " + " or ".join(sides)
            if self.certainty is None:
                found += self._by_count(result, what, ~np.any([verdicts.on(side) for side in sides], axis=0))
            else:
                right = sum(
                    analysis_of(result).chance_of(verdicts.question.number_of(side)) for side in sides
                )
                found += self._by_chance(result, what, np.maximum(1 - np.asarray(right), 0.0), self.certainty)
        if "settled" in self.required:
            unsettled = self._by_count(result, "Not settled", ~verdicts.columns["settled"])
            found += [_unsure(each.reason) if self.certainty else each for each in unsettled]
        return found

    def _by_count(self, result: Result, what: str, missing: Bools) -> list[Finding]:
        if missing.sum() <= self.allow:
            return []
        allowed = f", where {self.allow:,} may be" if self.allow else ""
        names = _names(result, np.flatnonzero(missing))
        return [Finding("failed", f"{what}: {missing.sum():,} of {len(result):,} items{allowed}: {names}")]

    def _by_chance(self, result: Result, what: str, misses: Floats, certainty: float) -> list[Finding]:
        """`misses` has each item's chance of missing the requirement, or NaN if nothing is known of it."""
        if lacks_repeats(analysis_of(result).evidence.n):
            return [_unsure("One value an item shows too little. Measure more.")]
        if failed := self._by_count(
            result, f"{what}, with {100 * certainty:g}% certainty", misses >= certainty
        ):
            return failed
        unknown = np.isnan(misses)
        misses = np.where(unknown, 1.0, misses)
        if (chance := chance_of_at_most(self.allow, misses)) >= certainty:
            return []
        doubtful = np.argsort(-misses, kind="stable")[: np.count_nonzero(misses > misses.max() / 10)]
        most = f"at most {self.allow:,} may be" if self.allow else "none may be"
        met = (
            f"{unknown.sum():,} are unmeasured"
            if unknown.sum() > self.allow
            else f"that is {percent(chance)} likely"
        )
        return [
            _unsure(f"{what}: {most}, and {met}. Measure more. Most in doubt: {_names(result, doubtful)}")
        ]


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


def _unsure(reason: str) -> Finding:
    return Finding("unsure", f"Can't tell yet. {reason}")


def _names(result: Result, positions: Ints) -> str:
    ids = verdicts_of(result).ids
    return ", ".join(brief(ids[position]) for position in positions[:_NAMED]) + ", …" * (
        len(positions) > _NAMED
    )
