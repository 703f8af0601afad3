"""A fit, as a study keeps it, and how long it lasts."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cutline.arrays import packed, unpacked
from cutline.policies.audit import Audit
from cutline.policies.base import Problem
from cutline.question import Question
from cutline.scales.evidence import Evidence
from cutline.stopping.plans import Batching
from cutline.values.base import Kind
from cutline.values.observed import Observed
from cutline.values.repeats import GROWTH

# A batch that is at least this share of the budget is a round, and gets a fit of its own.
_ROUND = 0.02


class Request(NamedTuple):
    """A request for `batch` tickets, with `results` values received and `remaining` tickets left."""

    results: int
    batch: int
    remaining: int


@dataclass(frozen=True, eq=False)
class Fit:
    """The `belief` that the study's kind of value learned from `results` values. The next fit is at `due`.

    `memory` is the goal's own. If the goal was met, `met_by` is a checksum of the values that met it.
    """

    belief: Any
    results: int
    due: int
    batching: Batching = Batching()  # noqa: RUF009
    memory: Any = None
    met_by: int | None = None
    audit: Audit = Audit()  # noqa: RUF009

    def as_data(self, kind: Kind[Any]) -> dict[str, Any]:
        """JSON data that `from_data` reads back exactly."""
        question = self.belief.question
        return kind.as_data(self.belief) | {
            "line": question.edges[0] if question.is_learned else None,
            "results": self.results,
            "due": self.due,
            "cap": self.batching.cap,
            "cost_classes": packed(self.batching.cost_classes),
            "target": self.memory,
            "found_in": self.met_by,
            "audit": list(self.audit),
        }

    @classmethod
    def from_data(cls, kind: Kind[Any], question: Question, data: dict[str, Any]) -> Fit:
        return cls(
            kind.from_data(question if data.get("line") is None else question.at(data["line"]), data),
            data.get("results", 0),
            data.get("due", 0),
            Batching(data.get("cap"), unpacked(data.get("cost_classes"))),
            data.get("target"),
            data.get("found_in"),
            Audit(*data.get("audit", ())),
        )

    def is_stale(self, problem: Problem, request: Request, observe: Callable[[], Observed]) -> bool:
        (results, batch, remaining), is_for_last_round = request, self.batching.cap is None
        if self.met_by is not None:
            return self.met_by != checksum(observe().sums)
        # The count of values falls when some are retracted.
        if not self.results / GROWTH <= results < self.due:
            return True
        if problem.kind.is_outgrown(self.belief, problem.items):
            return True
        if is_round(batch, problem.budget):
            return results != self.results or (batch >= remaining) != is_for_last_round
        return is_for_last_round and is_round(remaining, problem.budget)


def checksum(evidence: Evidence) -> int:
    return zlib.crc32(evidence.n.tobytes() + evidence.total.tobytes())


def is_round(batch: int, budget: int) -> bool:
    return batch > 1 and batch >= _ROUND * budget
