from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

from cutline import Study, Verdict
from cutline.results.display.text import verdict_cells
from cutline.wording import printable, text_table


def measured(items, **options):
    study = Study(items, threshold=0.5, budget=3 * len(items), policy="uniform", **options)
    tickets = study.ask(study.budget)
    study.tell_many(zip(tickets, np.random.default_rng(0).integers(2, size=len(tickets)), strict=True))
    return study.result()


@pytest.mark.parametrize("items", [11, 5000])
def test_the_table_leads_with_the_counts_and_stays_short(items):
    result = measured([f"{'long/' * 50}{number}" for number in range(items)])
    lines = repr(result).splitlines()
    assert lines[0] == f"{len(result.above):,} above, {len(result.below):,} below (threshold 0.5)."
    assert lines[1].startswith("Expected wrong verdicts: ")
    assert lines[-1] == f"… and {items - 10:,} surer."
    assert len([line for line in lines if not line.startswith("*")]) == 18 + len(result.checks)
    assert max(map(len, lines)) <= 100
    assert lines[7 + len(result.checks)].startswith(printable(result.closest(1)[0].item, 34))


def test_nothing_measured_has_no_table():
    study = Study(["a", "b"], threshold=(0.2, 0.8), budget=10, policy="uniform")
    study.fail(study.ask(2)[0])
    assert repr(study.result()).splitlines() == [
        "0 above, 0 within, 0 below, 2 unmeasured (band 0.2..0.8).",
        "Expected wrong verdicts: 0.00. Settled: 0 of 2.",
        "Spent 1 of 10 measurements (1 failed, 1 out).",
    ]


def test_control_characters_never_reach_the_terminal():
    assert "red\\x1b[31m\\n\\u202e" in repr(measured(["red\x1b[31m\n\u202e"]))


def test_wide_characters_keep_the_columns_aligned():
    lines = text_table(("item", "n"), [("漢字漢字", "1"), ("a", "100")]).splitlines()
    assert {cell_len(line) for line in lines} == {13}


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [
        ((0.5123, 0.401, 0.62), ("0.51", "0.40 to 0.62")),
        ((-0.001, -0.3, 0.3), ("0.00", "-0.30 to 0.30")),
        ((1e9 + 0.5, 1e9, 1e9 + 2), ("1000000000.5", "1000000000.0 to 1000000002.0")),
        ((2e-15, 1e-15, 3.5e-15), ("2.0e-15", "1.0e-15 to 3.5e-15")),
        ((2e90, 1e90, 3.5e90), ("2.0e+90", "1.0e+90 to 3.5e+90")),
        ((3.2e-6, -np.inf, np.inf), ("3.2e-06", "unbounded")),
    ],
)
def test_numbers_show_the_digits_that_the_interval_supports(numbers, shown):
    estimate, low, high = numbers
    verdict = Verdict("a", 3, estimate, "above", 0.9999, estimate, False, low, high, None, 0)
    assert verdict_cells(verdict) == ("a", "above", ">99%", "3", *shown, "no")


def test_a_prediction_shows_enough_digits_to_tell_it_from_the_line():
    verdict = replace(measured(["a"])["a"], n=0, predicted=True, estimate=0.53, low=0.0, high=1.0)
    assert verdict_cells(verdict)[3:5] == ("predicted", "0.53")
