"""An early-stopping manager for Inspect AI, which spends an eval's epochs on the doubtful samples."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from cutline.errors import CutlineError, brief, import_extra, warn
from cutline.masking import masked
from cutline.policies.catalogue import DEFAULT_POLICY, PolicySpec
from cutline.question import ThresholdSpec
from cutline.scales import ScaleSpec
from cutline.study import Driver, Measurement, Study, writes

import_extra("inspect_ai", "inspect", "cutline.integrations.inspect_ai")

# The early-stopping interface doesn't say when a sample has errored; the active sample does.
from inspect_ai.log._samples import sample_active  # noqa: E402
from inspect_ai.util import EarlyStop  # noqa: E402

from cutline.integrations._epochs import Epochs  # noqa: E402
from cutline.integrations._scores import ScoreReader, check_reducers  # noqa: E402

if TYPE_CHECKING:
    from inspect_ai.dataset import Sample
    from inspect_ai.log import EvalLog, EvalSpec
    from inspect_ai.scorer import SampleScore

    from cutline.results.result import Result

__all__ = ["AdaptiveEpochs"]


class _Eval(NamedTuple):
    """One task on one model. `attempts` has those that are running, by sample and epoch."""

    epochs: Epochs
    scores: ScoreReader
    attempts: dict[tuple[str | int, int], Any]


class AdaptiveEpochs:
    """Give it to a task as `early_stopping`. The task's `epochs` is then the most that one sample may get.

    Args:
        threshold: the line for a sample's mean score, or a band `(low, high)`.
        budget: how many epochs may be run in all, over all samples, for each model.
        scorer: the name of the scorer whose score counts. By default it is the task's first.
        value: turns an epoch's scores, by scorer, into a number, where one scorer's score won't do.
        features: a list of keys of the samples' metadata; or columns as for `Study`, a row for each sample.
        name: the study's name in `storage`. `{model}` and `{task}` in it stand for the eval's own.
        scale, tolerance, policy, storage, earlier: as for `Study`.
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
        scorer: str | None = None,
        storage: str | os.PathLike[str] | None = None,
        name: str = "default",
        features: Any = None,
        earlier: Any = None,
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
        self._scorer, self._value, self._features, self._name = scorer, value, features, name
        self._settings |= {"storage": storage, "earlier": earlier}
        self._evals: dict[str, _Eval] = {}
        # A task that is run on several models shares its manager, and the hooks don't say which is calling.
        self._current: ContextVar[_Eval] = ContextVar("eval")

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
        return self._evals[task_id].epochs.result()

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        if task.config.log_samples is False:
            raise CutlineError("Inspect runs every epoch when log_samples is off. Leave it on.")
        check_reducers(task)
        scores = ScoreReader(task, self._scorer, self._value, binary=self._settings["scale"] == "binary")
        if self._budget >= len(samples) * epochs:
            warn(
                f"A budget of {self._budget:,} covers all {epochs:,} epochs of {len(samples):,} samples, "
                "so none is skipped. Set epochs to about ten times the budget for each sample."
            )
        if task.task_id in self._evals and self._settings["storage"] is None:
            study = self._evals[task.task_id].epochs.study
        else:
            study = self._study(task, samples)
        self._evals[task.task_id] = _Eval(Epochs(study, epochs, task.task_id), scores, {})
        self._current.set(self._evals[task.task_id])
        return "cutline"

    def _study(self, task: EvalSpec, samples: list[Sample]) -> Study:
        name = str(self._name).replace("{model}", task.model).replace("{task}", task.task)
        features = None if self._features is None else _columns(self._features, task, samples)
        study = Study(
            {sample.id or 0: _content(sample) for sample in samples},
            name=name,
            features=features,
            **self._settings,
        )
        with study:
            _claim(study, name, task)
        return study

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        current, attempt = self._current.get(), sample_active()
        if await current.epochs.accept(id, epoch, lambda: not attempt or attempt.completed is not None):
            current.attempts[id, epoch] = attempt
            return None
        return EarlyStop(id=id, epoch=epoch)

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        current = self._current.get()
        # A sample that errored has scores too under `score_on_error`.
        attempt = current.attempts.pop((id, epoch), None)
        errors = [event for event in attempt.transcript.events if event.event == "error"] if attempt else []
        if errors:
            current.epochs.tell(id, epoch, Measurement(None, brief(masked(errors[-1].error.message))))
        else:
            current.epochs.tell(id, epoch, current.scores.read(scores))

    async def complete_task(self) -> dict[str, Any]:
        return self._current.get().epochs.finish().as_dict()


def _content(sample: Sample) -> tuple[Any, ...]:
    """What a stored study's samples must keep. Messages get new ids each time, and choices get shuffled."""
    prompt = sample.input if isinstance(sample.input, str) else [(m.role, m.text) for m in sample.input]
    return prompt, sorted(sample.choices) if sample.choices else sample.target


def _columns(features: Any, task: EvalSpec, samples: list[Sample]) -> Any:
    keys = [features] if isinstance(features, str) else features
    if not (isinstance(keys, (list, tuple)) and all(isinstance(key, str) for key in keys)):
        if task.config.sample_shuffle:
            raise CutlineError(
                "sample_shuffle parts the samples from the rows of features. Put the features in each "
                "sample's metadata, and give their keys."
            )
        return features
    for key in keys:
        if not any(key in (sample.metadata or {}) for sample in samples):
            raise CutlineError(f"No sample has {brief(key)} in its metadata. Check the keys in features.")
    return {key: [(sample.metadata or {}).get(key) for sample in samples] for key in keys}


@writes
def _claim(study: Study, name: str, task: EvalSpec) -> None:
    """A study holds one task's scores on one model. Another eval of the same two goes on with it."""
    driver, ours = Driver(study), {"task": task.task, "model": task.model, "id": task.task_id}
    owner = driver.extra("inspect") or ours
    if (owner["task"], owner["model"]) != (task.task, task.model):
        raise CutlineError(
            f"The study {brief(name)} has the scores of {owner['model']} on {owner['task']}, not of "
            f"{task.model} on {task.task}. Give each its own study, as with name='{{task}} {{model}}'."
        )
    if owner["id"] != task.task_id and study.spent:
        warn(
            f"The study {brief(name)} has spent {study.spent:,} of {study.budget:,} in an earlier eval, and "
            "this one goes on from there. To start afresh, give another name."
        )
    driver.put_extra("inspect", ours)
