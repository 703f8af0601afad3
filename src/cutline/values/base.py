"""A kind of value says what an item's values tell about its true mean."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from cutline.guarantees.intervals import Guarantee
from cutline.guarantees.overall import mean_bounds
from cutline.guarantees.tests import Tests
from cutline.items import Items
from cutline.model.posteriors import Posteriors
from cutline.question import Question
from cutline.randomness import seeded_order
from cutline.scales import Scale
from cutline.stopping.neyman import InTurns
from cutline.stopping.plans import Batching, Plan, Terms
from cutline.stopping.prices import Loss
from cutline.values.observed import Entry, Live, Observed
from cutline.values.systems import BySystem, Turn

# `next_due` for a belief that no value can change. Simulated runs then share it.
NEVER_DUE = 2**62


class Learned(Protocol):
    """What a kind has learned from all the items together. For repeats it is a `Belief`."""

    @property
    def question(self) -> Question: ...

    @property
    def shares(self) -> dict[str, float]:
        """How much of the variance between the items each feature accounts for."""


B = TypeVar("B", bound=Learned)


class Kind(ABC, Generic[B]):
    """It turns the values into posteriors for best guesses, sequential tests for guarantees, and a plan.

    The tests are never shown what was learned, so no guarantee can lean on a prior or a feature.
    """

    # Whether a result needs the tickets themselves, and not only each item's sums.
    reads_entries: ClassVar[bool] = False

    # Whether the study audits the items that the kind's plan skips. If not, the plan does that itself.
    is_audited: ClassVar[bool] = True
    # The most values that an item can use, under any policy.
    most_per_item: ClassVar[int | None] = None

    @property
    def tickets_per_step(self) -> int:
        """2 if tickets come in pairs. Plans then count the budget, and what is out, in pairs."""
        return 1

    @property
    def values_per_count(self) -> int:
        """How many raw values make one observation in the `view`: 2 if that is a pair's difference."""
        return 1

    @classmethod
    @abstractmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        """The kind, if these settings of a study ask for it. It refuses those that it can't honour."""

    def check(self, items: Items) -> None:
        """Refuse columns of the items that this kind can't use."""

    def is_exact(self, rater: str | None) -> bool:
        """Whether a value from this rater is the truth. With None, whether every value is."""
        return False

    def scale_of_means(self, scale: Scale) -> Scale:
        """The scale that the question is on, if the values are on this one."""
        return scale

    def view(self, observed: Observed) -> Observed:
        """The data as goals and the other methods see it, such as differences in place of two values."""
        return observed

    def turn(self, entries: Sequence[Entry], key: str) -> Turn:
        """Which of two systems an item's next ticket is for. `key` is the item's own seed."""
        raise NotImplementedError

    def by_system(self, posteriors: Posteriors, observed: Observed) -> BySystem:
        """Only for a study of two systems."""
        raise NotImplementedError

    def posed(self, question: Question, observed: Observed) -> Question:
        """The question, with an envelope added if the values fail the tests of normality."""
        return question

    @abstractmethod
    def fit(self, question: Question, observed: Observed, *, for_result: bool, learns_early: bool) -> B:
        """Fit the prior. `for_result` allows more strata, and `learns_early` fits even a few items."""

    @abstractmethod
    def as_data(self, belief: B) -> dict[str, Any]:
        """JSON data that `from_data` reads back exactly."""

    @abstractmethod
    def from_data(self, question: Question, data: dict[str, Any]) -> B: ...

    @abstractmethod
    def posteriors(self, belief: B, observed: Observed) -> Posteriors: ...

    def sceptical_fit(self, belief: B, observed: Observed, side: int, pseudo_count: float = 0.0) -> B:
        """A nonparametric refit of the prior, with `pseudo_count` items added just outside `side`.

        A selected list must reach its precision under this fit too.
        """
        return belief

    @abstractmethod
    def predicts(self, observed: Observed) -> bool:
        """Whether unmeasured items get a predicted side, because the plan may skip them on purpose."""

    def judges_by_posterior(self, observed: Observed) -> bool:
        """Whether sides come from the posteriors even under the paper's policies, which go by plain means."""
        return True

    @abstractmethod
    def tests(self, question: Question, observed: Observed) -> Tests: ...

    @abstractmethod
    def live_log_e(
        self, question: Question, guarantee: Guarantee, live: Live, origin: float, least: float
    ) -> Callable[[int], float]:
        """A function from a position to its verdict's log e-value. It may give −∞ for one under `least`."""

    @abstractmethod
    def next_due(self, terms: Terms, belief: B, observed: Observed, loss: Loss | None) -> int:
        """The count of values at which to fit again."""

    def is_outgrown(self, belief: B, items: int) -> bool:
        """Whether items were added that the fit can't rank."""
        return False

    def batching(
        self, terms: Terms, belief: B, observed: Observed, tickets: int, price: float | None, is_large: bool
    ) -> Batching:
        """How to allow for a batch that isn't the last. The arguments are those of `batching_for`."""
        return Batching()

    @abstractmethod
    def plan(self, terms: Terms, belief: B, batching: Batching, loss: Loss | None, origin: float) -> Plan:
        """How `auto` ranks the items. With no `loss`, it seeks the fewest wrong verdicts."""

    def plan_in_turns(self, terms: Terms) -> Plan:
        """Equal repeats, in the seeded order."""
        return Plan(InTurns(), np.zeros(terms.items, np.int64))

    def plan_for_mean(self, terms: Terms, belief: B, origin: float) -> Plan:
        """How `auto` ranks the items to make their overall mean precise."""
        return self.plan_in_turns(terms)

    def bounds_of_mean(
        self, question: Question, observed: Observed, samples: int, alpha: float
    ) -> tuple[float, float]:
        """Bounds on the overall mean of a study in turns. Each is ever wrong with a chance of `alpha`."""
        ratings, order = observed.ratings(), seeded_order(observed.seed, len(observed.items))
        sums = (ratings and ratings.independent) or observed.sums
        return mean_bounds(question.scale, sums, order, samples, alpha)

    def warnings(self, belief: B, observed: Observed) -> list[str]:
        """Signs in the values that a result can't be taken at its word."""
        return []
