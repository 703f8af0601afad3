"""The seven public logs that the benchmarks use, each with its question and budget.

Each benchmark takes that folder as an argument:

    for dataset in SETS:
        log = dataset.log(folder)
        question, budget = dataset.question, dataset.budget(log)
        run_experiment(dataset.experiment(log, "lsa"), runs=20)
"""

import csv
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cutline.files import Columns, Log, read_log
from cutline.policies.catalogue import PolicySpec, parse_policy
from cutline.question import Question
from cutline.simulation.runs import Experiment
from cutline.simulation.values import logged


@dataclass(frozen=True)
class Reference:
    """The mean errors to beat at the set's budget: one at a time, and in rounds."""

    singly: float
    in_ten_rounds: float
    in_three_rounds: float


@dataclass(frozen=True)
class Dataset:
    name: str
    scale: str
    threshold: float
    per_item: int
    reference: Reference
    columns: Columns = field(default_factory=Columns)

    @property
    def question(self) -> Question:
        return Question.parse(self.threshold, self.scale)

    def log(self, folder: str | Path) -> Log:
        return read_log(Path(folder) / f"{self.name}.csv", self.question.scale, self.columns)

    def budget(self, log: Log) -> int:
        return self.per_item * len(log.items)

    def experiment(
        self,
        log: Log,
        policy: PolicySpec,
        *,
        budgets: Sequence[int] | None = None,
        rounds: int | None = None,
        seed: int = 0,
    ) -> Experiment:
        """Draws with replacement from the log, at the set's own budget unless others are given."""
        source = logged(log.positions, log.values, log.counts)
        spend = tuple(sorted(budgets or [self.budget(log)]))
        return Experiment(source, self.question, parse_policy(policy), spend, seed, rounds)


AS_PUBLISHED = Columns(("Project", "Test"), yes="NumFailingRuns", no="NumPassingRuns")
SETS = (
    Dataset("test_suite", "binary", 0.02, 50, Reference(12.0, 14.4, 18.2), AS_PUBLISHED),
    Dataset("flaky_tests", "binary", 0.02, 50, Reference(23.6, 25.8, 28.0)),
    Dataset("bird_votes", "binary", 0.5, 10, Reference(10.7, 12.1, 13.0)),
    Dataset("llm_passes", "binary", 0.75, 4, Reference(10.1, 11.4, 14.0)),
    Dataset("book_stars", "1..5", 4.3, 30, Reference(505, 574, 622)),
    Dataset("caption_ratings", "1..3", 1.2, 30, Reference(730, 789, 824)),
    Dataset("voice_scores", "1..5", 3, 30, Reference(1.21, 1.38, 1.67)),
)
BY_NAME = {dataset.name: dataset for dataset in SETS}


@functools.cache
def code_passes(folder: Path) -> dict[str, np.ndarray]:
    """Each model's pass rate on each of 800 tasks."""
    with (folder / "code_passes.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return {model: np.array([float(row[model]) / 10 for row in rows]) for model in list(rows[0])[2:]}


class Coins:
    """Yes/no items with these true means, to draw from as from a log."""

    def __init__(self, means: np.ndarray, samples: int = 1) -> None:
        self.means, self._samples = means, samples

    def __len__(self) -> int:
        return len(self.means)

    def __call__(self, items: np.ndarray, random: np.random.Generator) -> np.ndarray:
        values = 1.0 * (random.random((len(items), self._samples)) < self.means[items, None])
        return values if self._samples > 1 else values[:, 0]
