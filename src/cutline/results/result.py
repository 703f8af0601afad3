"""A study's verdicts as users get them. `analysis.py` works them out."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import numpy as np

from cutline.errors import CutlineError, brief, whole_number
from cutline.goals import GOALS
from cutline.items import ItemId
from cutline.model.checks import disagreement
from cutline.model.estimates import Estimate, unknown_mean
from cutline.model.guesses import checked_precision
from cutline.model.raters import rater_rows
from cutline.question import Side
from cutline.results.analysis import Analysis
from cutline.results.display.raters import raters_text, repeats_warning, samples_warning, suspects_warning
from cutline.results.display.text import (
    overspent_warning,
    result_html,
    result_text,
    set_aside_warning,
)
from cutline.results.groups import members_of
from cutline.results.systems import Comparison
from cutline.results.verdicts import Spending, Verdict, Verdicts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Between two systems, a side can be named by its way.
SideSpec: TypeAlias = Side | Literal["worse", "better"]


class UnknownItem(CutlineError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Result:
    """The verdicts at one moment: iterate over them in the order of the items, or look one up by id.

    Attributes:
        expected_errors: how many of the verdicts are likely wrong: the sum of 1 − p_correct.
        budget, spent: counts of tickets, or amounts in the unit of the costs.
        pending, failed: counts of tickets.
        set_aside: the items that failed so often that they are no longer asked for.
        systems: the names of the two systems that were compared, or None.
        raters: a dict for each named rater, with their load and how they compare with the others.
        helped: for each feature and earlier study, the share of the variance between items that it explains.
    """

    def __init__(self, analysis: Analysis, spending: Spending, comparison: Comparison | None = None) -> None:
        self._analysis, self._verdicts = analysis, analysis.verdicts(spending, comparison)
        self.systems = comparison and comparison.names
        question, ratings = analysis.question, analysis.inference.observed.ratings()
        self.raters = rater_rows(question, ratings) if ratings and ratings.names else []
        self.policy, self.threshold = analysis.policy, question.given_threshold
        self.budget, self.spent, self.set_aside = spending.budget, spending.spent, spending.set_aside
        self.pending, self.failed = int(spending.out.sum()), int(spending.failed.sum())
        self.expected_errors, self.helped = self._verdicts.expected_errors, dict(self._verdicts.helped)

    @property
    def above(self) -> list[ItemId]:
        return self._verdicts.ids_of(self._verdicts.on("above"))

    @property
    def below(self) -> list[ItemId]:
        return self._verdicts.ids_of(self._verdicts.on("below"))

    @property
    def within(self) -> list[ItemId]:
        """Empty unless the threshold is a band."""
        return self._verdicts.ids_of(self._verdicts.on("within"))

    @property
    def worse(self) -> list[ItemId]:
        """With two systems: the items on which the second is worse than the first, by the threshold."""
        return self._verdicts.ids_of(self._verdicts.changed("worse"))

    @property
    def better(self) -> list[ItemId]:
        return self._verdicts.ids_of(self._verdicts.changed("better"))

    @property
    def unmeasured(self) -> list[ItemId]:
        """With features these have predicted sides, and are in `above`, `within` or `below` too."""
        return self._verdicts.ids_of(self._analysis.evidence.n == 0)

    @property
    def settled(self) -> list[ItemId]:
        return self._verdicts.ids_of(self._verdicts.columns["settled"])

    @property
    def guaranteed(self) -> bool | None:
        """Whether the study's `guarantee` is proved, at its confidence. None if it has none."""
        return self._analysis.goal.guaranteed(self._analysis.judgement)

    @property
    def overall(self) -> Estimate:
        """The mean of all the items' true means, measured or not. Pooling the values would be biased."""
        return self._verdicts.whole().mean

    @property
    def overall_side(self) -> Side | None:
        """With `aim="overall"`, the side of the threshold that the overall mean is settled on, if any."""
        return self._analysis.judgement.overall_side

    def overall_by(self, groups: str | Mapping[Any, Any]) -> dict[Any, Estimate]:
        """`overall` for each group of items. Give a feature's name, or a mapping from id to group.

        Items that have no group are under None. A group with no values has the whole scale as its interval.
        """
        analysis, found = self._analysis, {}
        for group, members in members_of(analysis.items, groups).items():
            if analysis.evidence.n[members].any():
                found[group] = analysis.inference.posteriors.average(self._verdicts.confidence, members)
            else:
                guess = (
                    float(analysis.inference.posteriors.mean[members].mean())
                    if self._verdicts.judged
                    else None
                )
                found[group] = dataclasses.replace(unknown_mean(analysis.question.scale), estimate=guess)
        return found

    def pass_at(self, k: int) -> Estimate:
        """The share of the items that would pass at least once in `k` tries: the mean of 1 − (1 − p)ᵏ."""
        tries, scale = whole_number("k", k), self._analysis.question.scale
        if self.systems:
            raise CutlineError("pass_at is about one system's pass rates, and this study compares two.")
        if not scale.is_yes_no:
            raise CutlineError(f"pass_at needs yes/no values, and this study's scale is {scale}.")
        if tries == 1 or self.overall.estimate is None:
            return self.overall
        posteriors = self._analysis.inference.posteriors
        return posteriors.average(self._verdicts.confidence, of=lambda rates: 1 - (1 - rates) ** tries)

    def how_many(self, side: SideSpec | None = None) -> Estimate:
        """How many items are truly on a side: by default above, or for a band within."""
        return self._verdicts.whole().counts[self._number_of(side)]

    def select(self, precision: float | None = None, *, side: SideSpec | None = None) -> list[ItemId]:
        """The most ids, surest first, of which a share `precision` is likely on the side.

        The default precision is that of `find`, or 0.95. The default side is above; for a band, within; and
        with `bottom`, below.
        """
        share = self._verdicts.goal.precision if precision is None else checked_precision(precision)
        chosen = self._analysis.judgement.select(self._number_of(side), share)
        return [self._verdicts.ids[position] for position in chosen.tolist()]

    def _number_of(self, side: SideSpec | None) -> int:
        verdicts = self._verdicts
        if verdicts.comparison is not None and side in ("worse", "better"):
            side = verdicts.comparison.side_that_is(side)
        return verdicts.question.number_of(cast(Side, side or verdicts.sought))

    def closest(self, count: int = 10) -> list[Verdict]:
        """The verdicts that are least sure, the least sure first."""
        return self._verdicts.closest(whole_number("count", count, least=0))

    @property
    def warnings(self) -> list[str]:
        """What a user should know before trusting the verdicts."""
        analysis, spending = self._analysis, self._verdicts.spending
        now, can_go_on = analysis.inference, bool(spending.remaining or spending.out.any())
        imported = spending.imported if analysis.has_population else None
        return [
            *(
                each
                for each in now.kind.warnings(now.belief, now.observed)
                if each not in analysis.goal.ignores
            ),
            *(
                analysis.goal.warnings(analysis.judgement, can_go_on)
                if spending.spent or now.observed.sums.n.any()
                else ()
            ),
            *set_aside_warning(spending),
            *(disagreement(analysis.belief, len(self), imported) if imported else ()),
            *overspent_warning(spending.overspent, spending.has_costs),
            *repeats_warning(self.raters),
            *samples_warning(self.raters, spending.samples),
            *suspects_warning(self.raters),
            *spending.warnings,
        ]

    @property
    def checks(self) -> list[str]:
        """What the study's checks of its own model have changed, in plain words. Mostly nothing."""
        return list(self._verdicts.checks())

    def records(self) -> list[dict[str, Any]]:
        """A plain dict for each verdict, which `pandas.DataFrame` and `polars.DataFrame` accept."""
        return self._verdicts.records()

    def as_dict(self) -> dict[str, Any]:
        """The whole result as JSON data. An unbounded end of an interval is None."""
        records, question = self.records(), self._verdicts.question
        overall = dataclasses.asdict(self.overall)
        if not question.scale.bounded:
            for record in (*records, overall):
                record.update((end, None) for end in ("low", "high") if math.isinf(record[end]))
        spending, comparison = self._verdicts.spending, self._verdicts.comparison
        names = ["above", "within", "below", "unmeasured", "settled", *["worse", "better"] * bool(comparison)]
        return {
            "threshold": list(self.threshold) if isinstance(self.threshold, tuple) else self.threshold,
            **dict.fromkeys(key for goal in GOALS for key in goal.keys),
            **self._verdicts.goal.as_dict(self._verdicts.judgement, self._verdicts.ids),
            "scale": str(comparison.scale if comparison else question.scale),
            "systems": comparison and list(comparison.names),
            "lower_is_better": comparison and comparison.lower_is_better,
            "tolerance": question.tolerance,
            "confidence": self._verdicts.confidence,
            "policy": self.policy,
            "budget": self.budget,
            "spent": self.spent,
            "remaining": spending.remaining,
            "overspent": spending.overspent,
            "has_costs": spending.has_costs,
            "samples": spending.samples,
            "pending": self.pending,
            "failed": self.failed,
            "counts": {name: len(getattr(self, name)) for name in names},
            "expected_errors": self.expected_errors,
            "overall": overall,
            "how_many": {side: dataclasses.asdict(self.how_many(side)) for side in question.sides},
            "helped": self.helped,
            "checks": self.checks,
            "raters": self.raters,
            "set_aside": self.set_aside,
            "warnings": self.warnings,
            "items": records,
        }

    def crossing(self, feature: str, *, at: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Where the mean crosses the line along a numeric feature: a dict for each setting of the others.

        Each has the other features' values, and "estimate", "low" and "high", which are None where there is
        no crossing. "crossings" counts them, and "note" says in words what is unusual. `at` fixes some of the
        other features, at values that no item needs to have.
        """
        from cutline.results.crossing import crossings

        return crossings(self._analysis, feature, at)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        over: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> Axes:
        """Draw the result, on `ax` or on a new figure.

        `over` names one or two numeric features to draw a map over, and `at` fixes others. By default the map
        is over those that aren't fixed, if they are just one or two. With none, as with `over=[]`, the items
        are drawn in order of estimate.
        """
        from cutline.results.display.feature_map import FeatureMap
        from cutline.results.display.plot import plot_result

        return plot_result(self._verdicts, ax, FeatureMap.of(self._analysis, over, at))

    def __getitem__(self, item: ItemId) -> Verdict:
        if item not in self:
            raise UnknownItem(f"The result has no item {brief(item)}. Look verdicts up by id.")
        return self._verdicts.take(np.array([self._analysis.items.positions[item]]))[0]

    def __contains__(self, item: object) -> bool:
        return item in self._analysis.items.positions

    def __iter__(self) -> Iterator[Verdict]:
        for start in range(0, len(self), 4096):
            yield from self._verdicts.take(np.arange(start, min(start + 4096, len(self))))

    def __len__(self) -> int:
        return len(self._verdicts)

    def __repr__(self) -> str:
        return result_text(self._verdicts) + (f"\n\n{raters_text(self.raters)}" if self.raters else "")

    def _repr_html_(self) -> str:
        return result_html(self._verdicts)


def analysis_of(result: Result) -> Analysis:
    """For the rest of cutline. As a member of `Result` it would be a public name, and kept for good."""
    return result._analysis


def verdicts_of(result: Result) -> Verdicts:
    """Likewise."""
    return result._verdicts
