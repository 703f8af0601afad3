"""The numbers behind the figures as CSV, and the t-tests as text."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cutline.output import whole_file
from cutline.paper.experiments import Simulations
from cutline.paper.t_tests import NOISE_LIMIT, PUBLISHED_RUNS, Cell, PairedTest
from cutline.paper.uniform_gap import Gap
from cutline.simulation.comparison import STATISTICS
from cutline.wording import text_table

_SIGNIFICANCE = 0.05


def save_tables(
    folder: Path,
    simulations: Simulations,
    cells: Sequence[Cell],
    alphas: Sequence[PairedTest],
    gaps: Sequence[Gap],
) -> None:
    tables: dict[str, list[Sequence[Any]]] = {
        "curves": [("setup", "policy", "budget", *STATISTICS), *_curve_rows(simulations)],
        "table1": [(*PairedTest._fields, *Cell._fields[1:]), *((*cell.ours, *cell[1:]) for cell in cells)],
        "alpha": [PairedTest._fields, *alphas],
        "appendix_c": [Gap._fields, *gaps],
    }
    for name, rows in tables.items():
        with (
            whole_file(folder / f"{name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file).writerows(rows)


def _curve_rows(simulations: Simulations) -> Iterator[tuple[Any, ...]]:
    for setup, by_label in simulations.items():
        for label, simulation in by_label.items():
            columns = [getattr(simulation, statistic).tolist() for statistic in STATISTICS]
            for row in zip(simulation.budgets, *columns, strict=True):
                yield setup, label, *row


def table_1_text(cells: Sequence[Cell], runs: int) -> str:
    headings = ("setup", "policy", "errors", "LSA's", "t", "p", "published p", "published |t|", "z")
    rows = [
        (
            str(cell.ours.setup),
            *_comparison_cells(cell.ours),
            f"{cell.published_p:.2g}",
            f"{cell.published_t:.1f}" if cell.published_p else f">{cell.published_t:.0f}",
            f"{cell.z:z.1f}",
        )
        for cell in cells
    ]
    lines = [
        f"Table 1: paired t-tests against LSA, {runs:,} runs. Where t > 0, LSA made fewer errors.",
        text_table(headings, rows, left=2),
        "z is the distance from our |t| to the published one, in standard errors. "
        f"{sum(cell.agrees for cell in cells)} of {len(cells)} cells are within {NOISE_LIMIT:g}.",
    ]
    if runs != PUBLISHED_RUNS:
        lines.append(f"The paper made {PUBLISHED_RUNS:,} runs: z allows for that, but t and p don't.")
    if runs < PUBLISHED_RUNS:
        lines.append("With fewer runs, only larger departures from the paper can show.")
    return "\n".join(lines)


def alpha_text(alphas: Sequence[PairedTest]) -> str:
    differing = [alpha.policy for alpha in alphas if alpha.p < _SIGNIFICANCE / len(alphas)]
    return "\n".join(
        [
            "Figure 4: the appendix finds no significant difference between values of alpha on Setup 1.",
            text_table(("policy", "errors", "LSA(1.35)'s", "t", "p"), list(map(_comparison_cells, alphas))),
            f"Different from LSA(1.35) at {_SIGNIFICANCE:.0%}, with Bonferroni's correction: "
            f"{', '.join(differing) or 'none'}.",
        ]
    )


def _comparison_cells(ours: PairedTest) -> tuple[str, ...]:
    return ours.policy, f"{ours.errors:.3f}", f"{ours.lsa_errors:.3f}", f"{ours.t:z.1f}", f"{ours.p:.2g}"
