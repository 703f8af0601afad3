"""An early-stopping manager for Inspect AI, which spends an eval's epochs on the doubtful samples."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from cutline.errors import CutlineError, CutlineWarning, brief, import_extra
from cutline.policies.catalogue import DEFAULT_POLICY, PolicySpec
from cutline.question import ScaleSpec, ThresholdSpec
from cutline.study import Study

import_extra("inspect_ai", "inspect", "cutline.integrations.inspect_ai")

# The early-stopping interface doesn't say when a sample has errored; the active sample does.
from inspect_ai.log._samples import sample_active  # noqa: E402
from inspect_ai.scorer import SampleScore, value_to_float  # noqa: E402
from inspect_ai.util import EarlyStop  # noqa: E402

from cutline.integrations._epochs import Epochs  # noqa: E402

if TYPE_CHECKING:
    from inspect_ai.dataset import Sample
    from inspect_ai.log import EvalLog, EvalSpec

    from cutline.result import Result

__all__ = ["AdaptiveEpochs"]


class AdaptiveEpochs:
    """Give it to a task as `early_stopping`. The task's `epochs` is then the most that one sample may get.

    Args:
        threshold: the line for a sample's mean score, or a band `(low, high)`.
        budget: how many epochs may be run in all, over all samples, for each model.
        value: turns an epoch's scores, by scorer, into a number. By default it is the first scorer's score.
        scale, tolerance, policy: as for `Study`.
    """

    def __init__(
        self,
        *,
        threshold: ThresholdSpec,
        budget: int,
        value: Callable[[dict[str, SampleScore]], float | None] | None = None,
        scale: ScaleSpec = "binary",
        tolerance: float = 0.0,
        policy: PolicySpec = DEFAULT_POLICY,
    ) -> None:
        self._settings: dict[str, Any] = {
            "threshold": threshold,
            "budget": budget,
            "scale": scale,
            "tolerance": tolerance,
            "policy": policy,
        }
        # Refuse bad settings here, rather than in the log of a failed eval.
        self._budget = Study([0], **self._settings).budget
        if value is not None and not callable(value):
            raise CutlineError(
                f"value must be a function of an epoch's scores, not {brief(value)}. "
                "For example: lambda scores: scores['match'].score.value == 'C'"
            )
        self._value = value or _first_score
        self._evals: dict[str, Epochs] = {}
        # A task that is run on several models shares its manager, and the hooks don't say which is calling.
        self._current: ContextVar[Epochs] = ContextVar("epochs")

    def result(self, log: EvalLog | None = None) -> Result:
        """The verdicts on the samples, by id. If there were several evals, `log` says which."""
        if log is None and len(self._evals) > 1:
            raise CutlineError(f"This manager ran {len(self._evals)} evals. Say which: result(log).")
        task_id = next(iter(self._evals), "") if log is None else log.eval.task_id
        if task_id not in self._evals:
            raise CutlineError(
                "This manager has not run that eval. Give it to the Task as early_stopping, and call "
                "result() after eval()."
            )
        return self._evals[task_id].result()

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        if task.config.log_samples is False:
            raise CutlineError("Inspect runs every epoch when log_samples is off. Leave it on.")
        if self._budget >= len(samples) * epochs:
            warnings.warn(
                f"A budget of {self._budget:,} covers all {epochs:,} epochs of {len(samples):,} samples, "
                "so none is skipped. Set epochs to about ten times the budget for each sample.",
                CutlineWarning,
                stacklevel=1,
            )
        study = Study([sample.id or 0 for sample in samples], **self._settings)
        current = Epochs(study, epochs)
        if task.task_id in self._evals:
            current.take_over(self._evals[task.task_id])
        self._evals[task.task_id] = current
        self._current.set(current)
        return "cutline"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        attempt = sample_active()
        if await self._current.get().accept(id, epoch, lambda: not attempt or attempt.completed is not None):
            return None
        return EarlyStop(id=id, epoch=epoch)

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        self._current.get().tell(id, epoch, self._value(scores) if scores else None)

    async def complete_task(self) -> dict[str, Any]:
        return self._current.get().result().as_dict()


def _first_score(scores: dict[str, SampleScore]) -> float:
    name, first = next(iter(scores.items()))
    if not isinstance(first.score.value, (str, int, float)):
        raise CutlineError(
            f"Scorer {brief(name)} gave {brief(first.score.value)}, which is not one value. "
            "Give AdaptiveEpochs a `value` function that picks one."
        )
    return value_to_float()(first.score.value)
