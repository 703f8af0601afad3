"""The overall mean as the answer, by group and over several tries; and where it crosses the line."""

import re

import numpy as np
import pytest
from scipy import stats


def table_rows(page, key):
    """Each row's name, and the numbers in its other cells."""
    rows = [row.split("\t") for row in page.locator(f"#{key} tbody tr").all_inner_texts()]
    return {name.split()[0]: list(map(float, re.findall(r"[\d.]+", " ".join(rest)))) for name, *rest in rows}


def test_the_overall_mean_by_group_and_over_several_tries(visit, measured, tmp_path):
    topics = ["law"] * 20 + ["<i>art</i>"] * 20
    means = {k: 0.9 if topic == "law" else 0.3 for k, topic in enumerate(topics)}
    options = {"threshold": None, "aim": "overall", "budget": 200, "features": {"topic": topics}}
    result = measured(tmp_path / "s.db", means, **options)
    page = visit(tmp_path / "s.db")
    assert float(page.inner_text("h1").removeprefix("The overall mean of 40 items is ")) == pytest.approx(
        result.overall.estimate, abs=0.005
    )
    groups, tries = table_rows(page, "by-0"), table_rows(page, "pass-at")
    assert list(groups) == ["<i>art</i>", "law"]
    for shown, mean in [
        (groups["law"], result.overall_by("topic")["law"]),
        (tries["pass@5"], result.pass_at(5)),
    ]:
        assert shown == pytest.approx([mean.estimate, mean.low, mean.high], abs=0.005)


def test_the_crossings_of_a_power_grid(visit, measured, tmp_path):
    effect, size = (each.ravel() for each in np.meshgrid([0.1, 0.4, 0.5], np.arange(10, 200, 10)))
    means = dict(enumerate(stats.norm.cdf(effect * np.sqrt(size / 2) - 1.96)))
    result = measured(tmp_path / "s.db", means, budget=1500, features={"effect": effect, "size": size})
    page = visit(tmp_path / "s.db")
    assert page.inner_text("#crossing h2").endswith("along size")
    assert "No crossing" in page.inner_text("#crossing tbody tr")
    shown = table_rows(page, "crossing")
    for row in result.crossing("size")[1:]:
        assert shown[f"{row['effect']:g}"] == pytest.approx(
            [row["estimate"], row["low"], row["high"]], abs=0.5
        )
    band, curve = (page.locator(f"#map .{name}").bounding_box() for name in ("band", "curve"))
    assert band["y"] + band["height"] > curve["y"] + curve["height"] - 5 and band["x"] < curve["x"] + 5
