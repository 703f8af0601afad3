"""The report of two systems, as a page and in Markdown."""

import numpy as np
import pytest
from markdown_it import MarkdownIt

import cutline

AWKWARD = ["a|b", "`x` <img src=x>", "[link](https://x.test) @team", "**bold**"]
IDS = [*AWKWARD, *(f"t{k}" for k in range(26))]


def compared(path, draw, **options):
    """The second system is worse on the awkward items alone."""
    random = np.random.default_rng(0)
    with cutline.Study(IDS, systems=("old", "<new>"), budget=600, storage=path, **options) as study:
        while tickets := study.ask(200):
            study.tell_many((t, draw(random, t.system != "old" and t.item in AWKWARD)) for t in tickets)
        return study.result()


def passes(random, is_worse):
    return random.random() < (0.02 if is_worse else 0.98)


def seconds(random, is_worse):
    return (2 if is_worse else 1) * random.lognormal(0, 0.01)


@pytest.mark.parametrize(
    ("draw", "options", "way_up"),
    [(passes, {"threshold": (-0.4, 0.4)}, -1), (seconds, {"threshold": 1.2, "scale": "positive"}, 1)],
)
def test_the_page_leads_with_the_overall_change(visit, tmp_path, draw, options, way_up):
    result = compared(tmp_path / "s.db", draw, **options)
    page = visit(tmp_path / "s.db")
    assert page.inner_text("h1").startswith("Overall, <new> is worse than old: ")
    assert page.inner_text(".lead").startswith(f"{len(result.worse)} of 30 items are worse")
    assert set(page.locator("#named td a").all_inner_texts()) == set(result.worse) >= set(AWKWARD)
    # How far each dot is above the diagonal, in per cent of the chart.
    heights = {
        dot.text_content().rpartition(": worse")[0]: 100
        - sum(float(dot.get_attribute(c)[:-1]) for c in ("cx", "cy"))
        for dot in page.locator("#systems circle").all()
    }
    assert all(way_up * heights[item] > 30 for item in AWKWARD)
    page.locator("#named td a").first.click()
    assert "old: " in page.inner_text(".detail") and "<new>: " in page.inner_text(".detail")


@pytest.mark.parametrize("command", ["report", "status"])
def test_markdown_for_a_pull_request_keeps_ids_as_text(cli, tmp_path, command):
    result = compared(tmp_path / "s.db", passes, threshold=(-0.4, 0.4))
    assert cli(command, tmp_path / "s.db", "-o", tmp_path / "r.md").status == 0
    tokens = MarkdownIt("commonmark").enable("table").parse((tmp_path / "r.md").read_text())
    parts = [part for token in tokens for part in token.children or ()]
    assert parts[0].content.startswith("Overall, <new> is worse than old: ")
    assert {part.content for part in parts if part.type == "code_inline"} == set(result.worse) >= set(AWKWARD)
    assert not {"html_inline", "link_open", "image"} & {part.type for part in parts}
