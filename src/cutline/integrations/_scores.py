"""Inspect's scores and reducers, as a study needs them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from inspect_ai.scorer import NOANSWER, PARTIAL, SampleScore, value_to_float

from cutline.errors import CutlineError, brief, warn
from cutline.storage.tickets import LONGEST_NOTE
from cutline.study import Measurement

if TYPE_CHECKING:
    from inspect_ai.log import EvalSpec

# Inspect reads any other text that is not a number as 0.
_WORDS = re.compile(rf"[CI{PARTIAL}{NOANSWER}]|(?i:yes|no|true|false)")
_COUNTS_EPOCHS = re.compile(r"(at_least|pass_at|pass_k)(_\d+)?")


def check_reducers(task: EvalSpec) -> None:
    """Only an average means the same over three epochs as over thirty."""
    for name in (each.rpartition("/")[2] for each in task.config.epochs_reducer or ()):
        if name in ("max", "min", "at_least_1"):
            warn(f"Inspect's reducer {name!r} depends on how many epochs ran, which differs among samples.")
        elif _COUNTS_EPOCHS.fullmatch(name) and name not in ("pass_at_1", "pass_k_1"):
            raise CutlineError(
                f"The reducer {name!r} needs the same epochs for every sample, and AdaptiveEpochs runs only "
                "a few of a clear one. Use the reducer 'mean', and put the pass rate that you want in "
                "threshold."
            )


class ScoreReader:
    """Turns the scores of one eval's epochs into measurements."""

    def __init__(
        self,
        task: EvalSpec,
        scorer: str | None,
        value: Callable[[dict[str, SampleScore]], float | None] | None,
        *,
        binary: bool,
    ) -> None:
        self._names = _score_names(task)
        if scorer is not None and self._names and scorer not in self._names:
            raise CutlineError(
                f"The task has no scorer {brief(scorer)}. It has: {', '.join(map(brief, self._names))}."
            )
        self._scorer, self._value, self._binary = scorer or next(iter(self._names), None), value, binary
        self._warned: set[str] = set()

    def read(self, scores: dict[str, SampleScore]) -> Measurement:
        # A task without scorers has a solver that sets the scores.
        self._scorer = self._scorer or next(iter(scores), None)
        chosen = scores.get(self._scorer or "")
        note = None if chosen is None else _note(chosen)
        if self._value is not None and scores:
            try:
                return Measurement(self._value(scores), note)
            except KeyError as error:
                if not any(name in error.args and name not in scores for name in self._names):
                    raise
                return Measurement(None, f"Scorer {error} gave no score.")
        if chosen is None:
            return Measurement(None, f"Scorer {brief(self._scorer)} gave no score.")
        return Measurement(self._number(chosen.score.value), note)

    def _number(self, score: Any) -> float | None:
        if not isinstance(score, (str, int, float)):
            raise CutlineError(
                f"Scorer {brief(self._scorer)} gave {brief(score)}, which is not one value. "
                "Give AdaptiveEpochs a `value` function that picks one."
            )
        if score == PARTIAL and self._binary:
            self._warn_once("Partial credit counts as 0 on the binary scale. For 0.5, set scale=(0, 1).")
            return 0.0
        if isinstance(score, str) and _WORDS.fullmatch(score):
            return value_to_float()(score)
        try:
            return float(score)
        except ValueError:
            self._warn_once(
                "A score that is no number counts as a failed measurement. Give `value` to read it."
            )
            return None

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def _score_names(task: EvalSpec) -> list[str]:
    """The keys of an epoch's scores. Inspect numbers a scorer's repeats."""
    names: list[str] = []
    for scorer in task.scorers or ():
        base = getattr(scorer, "score_name", None) or scorer.name.rpartition("/")[2]
        names.append(next(n for k in range(len(names) + 1) if (n := f"{base}{k or ''}") not in names))
    return names


def _note(scored: SampleScore) -> str | None:
    texts = dict.fromkeys(filter(None, [scored.score.answer, scored.score.explanation]))
    return "\n".join(texts)[:LONGEST_NOTE] or None
