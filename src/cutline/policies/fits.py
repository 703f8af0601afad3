"""A fit of the belief as a study stores it, and how long it lasts."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cutline.arrays import Ints
from cutline.items import Items
from cutline.items.features import has_features
from cutline.model.belief import Belief
from cutline.model.noise import Noise
from cutline.model.population import Population
from cutline.policies.auto import Target, unmeasured_first
from cutline.policies.base import Problem
from cutline.question import Question
from cutline.scales.evidence import Evidence

# A fit lasts until the results grow by a quarter; while they are few, until they double.
_GROWTH, _FEW = 1.25, 1000
# With features a fit costs more. The first comes after this many tickets, or one for a tenth of the items.
_GROWTH_WITH_FEATURES, _FIRST_WITH_FEATURES = 1.5, 32
# With a target, the next fit comes once this share of the way there is gone, but the results must grow a
# little first: by less where a fit is cheap, and may end the study.
_OF_THE_WAY, _LEAST_GROWTH, _LEAST_GROWTH_TO_FIND = 0.3, 0.04, 0.005
# A batch that is at least this share of the budget is a round, and gets a fit of its own.
_ROUND = 0.02


class Request(NamedTuple):
    """With `results` values in, a `batch` of the `remaining` tickets is wanted."""

    results: int
    batch: int
    remaining: int


@dataclass(frozen=True, eq=False)
class Fit:
    """The belief as learned from `results` results; the next fit comes at `due`.

    `cap` is the most that a measurement counts for in a batch. It is None in the last round.
    A large round of a study with costs has the items' `cost_classes`, which scale it.
    `found_in` is a checksum of the evidence, if that has all that the study was to find.
    """

    belief: Belief
    cap: float | None
    results: int
    due: int
    cost_classes: Ints | None = None
    target: Target | None = None
    found_in: int | None = None

    def as_data(self) -> dict[str, Any]:
        """What `from_data` reads back exactly. It is fit for JSON."""
        belief, question = self.belief, self.belief.question
        data = {
            "noise": belief.noise.as_data(),
            "walls": belief.populations[0].walls.tolist(),
            "populations": belief.weights.tolist(),
            "strata": _packed(belief.strata),
            "cap": self.cap,
            "results": self.results,
            "due": self.due,
            "line": question.edges[0] if question.goal.ranks else None,
            "target": self.target and list(self.target),
            "found_in": self.found_in,
            "cost_classes": _packed(self.cost_classes),
        }
        return {key: value for key, value in data.items() if value is not None or key == "cap"}

    @classmethod
    def from_data(cls, question: Question, data: dict[str, Any]) -> Fit:
        question = question.at(data["line"]) if "line" in data else question
        noise, walls = Noise.from_data(data["noise"]), np.array(data["walls"])
        populations = tuple(Population(question, noise, walls, np.array(row)) for row in data["populations"])
        return cls(
            Belief(populations, _unpacked(data.get("strata"))),
            data.get("cap"),
            data.get("results", 0),
            data.get("due", 0),
            _unpacked(data.get("cost_classes")),
            Target(*data["target"]) if "target" in data else None,
            data.get("found_in"),
        )


def _packed(numbers: Ints | None) -> str | None:
    """Short text for a number under 256 for each item."""
    if numbers is None:
        return None
    return base64.b64encode(zlib.compress(numbers.astype(np.uint8).tobytes(), 1)).decode()


def _unpacked(text: str | None) -> Ints | None:
    if text is None:
        return None
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).astype(np.int64)


def checksum(evidence: Evidence) -> int:
    return zlib.crc32(evidence.n.tobytes() + evidence.total.tobytes())


def is_round(batch: int, budget: int) -> bool:
    return batch > 1 and batch >= _ROUND * budget


def is_stale(fit: Fit, request: Request, problem: Problem, evidence: Callable[[], Evidence]) -> bool:
    (results, batch, remaining), budget = request, problem.budget
    if fit.found_in is not None:
        return fit.found_in != checksum(evidence())
    if fit.belief.strata is not None and len(fit.belief.strata) != problem.items:
        return True
    if not fit.results / _GROWTH <= results < fit.due:
        return True
    if is_round(batch, budget):
        return results != fit.results or (batch >= remaining) != (fit.cap is None)
    return fit.cap is None and is_round(remaining, budget)


def next_due(problem: Problem, items: Items, belief: Belief, evidence: Evidence) -> int:
    """At how many results to fit again."""
    results = int(evidence.n.sum())
    if has_features(items):
        first = max(min(problem.items, problem.budget) // 10, _FIRST_WITH_FEATURES) * problem.samples
        return max(math.ceil(results * _GROWTH_WITH_FEATURES), first)
    # While items are getting their first value a fit changes no choice, so few are made.
    waiting = int(np.count_nonzero(evidence.n == 0)) * problem.samples * unmeasured_first(problem, belief)
    first_turn = min(waiting, max(7 * results, _FEW))
    return max(math.ceil(results * _GROWTH), results + max(min(results, _FEW), first_turn, 1))


def due_for_target(problem: Problem, items: Items, target: Target, results: int) -> int:
    """A study that works toward a target fits more often as it nears it."""
    growth = (
        _LEAST_GROWTH_TO_FIND if problem.question.goal.find and not has_features(items) else _LEAST_GROWTH
    )
    return results + math.ceil(max(_OF_THE_WAY * min(target.values, 2 * results), growth * results, 1))
