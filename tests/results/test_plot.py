import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import cutline
from cutline.report.forecast import errors_with_more


def result_of(ids, budget, **options):
    random = np.random.default_rng(0)
    means = dict(zip(ids, random.random(len(ids)), strict=True))
    return cutline.classify(
        lambda mean: random.random() < mean, means, budget=budget, **{"threshold": 0.6, **options}
    )


@pytest.mark.parametrize("options", [{}, {"threshold": (0.3, 0.7), "tolerance": 0.05}, {"scale": "real"}])
def test_a_plot_shows_each_estimate_and_takes_ids_as_text(options):
    ids = ["$\\frac$", "b", "c", "d"]
    result, figure = result_of(ids, 200, **options), Figure()
    axes = result.plot(figure.subplots())
    figure.savefig(io.BytesIO())
    dots = sorted(y for line in axes.lines if line.get_marker() == "o" for y in line.get_ydata())
    assert dots == pytest.approx(sorted(verdict.estimate for verdict in result))
    assert sorted(label.get_text() for label in axes.get_xticklabels()) == ids


def test_a_plot_of_many_items_is_thinned():
    assert (
        "200 of 3,000 shown"
        in result_of(range(3000), 6000, policy="lsa").plot(Figure().subplots()).get_xlabel()
    )


def test_a_notebook_shows_ids_as_text():
    html = result_of(["<script>", "b"], 40)._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<table" in html


def test_the_forecast_is_what_more_budget_then_buys():
    now, later = (result_of(range(2000), budget) for budget in (12_000, 36_000))
    same, more = errors_with_more(now, [0, 24_000])
    assert same == pytest.approx(now.expected_errors, rel=0.02)
    assert more == pytest.approx(later.expected_errors, rel=0.2) and more < same / 2
