"""What a study was set up to do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cutline.errors import CutlineError, brief, finite_number, whole_number
from cutline.guarantees.intervals import Guarantee
from cutline.question import Question
from cutline.randomness import checked_seed


@dataclass(frozen=True)
class Settings:
    """Everything about a study but its items and its budget, which can grow."""

    question: Question
    policy: str
    seed: int
    guarantee: Guarantee
    until_settled: bool
    max_per_item: int | None
    failure_value: float | None

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Settings:
        """Check the keyword arguments of `Study`, with the policy given by name."""
        question = Question.parse(arguments["threshold"], arguments["scale"], arguments["tolerance"])
        until, most, failure_value = arguments["until"], arguments["max_per_item"], arguments["failure_value"]
        if until not in ("budget", "settled"):
            raise CutlineError(f"until must be 'budget' or 'settled', not {brief(until)}.")
        if failure_value is not None:
            failure_value = finite_number("failure_value", failure_value)
            if not question.scale.holds(failure_value):
                raise CutlineError(
                    f"failure_value {failure_value:g} is not a value of scale {question.scale}."
                )
        return cls(
            question,
            arguments["policy"],
            checked_seed(arguments["seed"]),
            Guarantee.parse(arguments["confidence"], arguments["strict"]),
            until == "settled",
            None if most is None else whole_number("max_per_item", most),
            failure_value,
        )

    def arguments(self) -> dict[str, Any]:
        """What `parse` reads back as these settings. It is fit for JSON."""
        question = self.question
        scale = question.scale
        return {
            "threshold": list(question.edges) if question.is_band else question.edges[0],
            "scale": [scale.low, scale.high] if scale.kind == "range" else scale.kind,
            "tolerance": question.tolerance,
            "policy": self.policy,
            "seed": self.seed,
            "confidence": self.guarantee.confidence,
            "strict": self.guarantee.strict,
            "until": "settled" if self.until_settled else "budget",
            "max_per_item": self.max_per_item,
            "failure_value": self.failure_value,
        }
