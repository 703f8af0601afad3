"""The report, in a real browser."""

import shutil

import numpy as np
import pytest

import cutline

AWKWARD = ["<script>alert(1)</script>", "</script><img src=x onerror=alert(2)>", "a & b", "x" * 300]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (program := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed: on Debian, `apt-get install chromium`")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Open a study's report. Any console message, dialog or request for another file fails the test."""
    events, page = [], browser.new_page()
    for kind in ("console", "pageerror", "dialog", "request"):
        page.on(kind, lambda event, kind=kind: events.append(event.url if kind == "request" else event))

    def open_report(study):
        assert cli("report", study, "-o", tmp_path / "report.html").status == 0
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert events == [(tmp_path / "report.html").as_uri()]


def measured(path, ids, draw=lambda random, mean: random.random() < mean, **options):
    random = np.random.default_rng(0)
    means = dict(zip(ids, random.beta(4, 1.5, len(ids)), strict=True))
    with cutline.Study(ids, budget=20 * len(ids), storage=path, **{"threshold": 0.8, **options}) as study:
        study.fail(study.ask()[0], "<b>timed out</b>")
        while tickets := study.ask(5 * len(ids)):
            study.tell_many((ticket, draw(random, means[ticket.item])) for ticket in tickets)
        return study.result()


def column(page, number):
    return page.locator(f"#items tbody td:nth-child({number})").all_text_contents()


def test_the_answer_comes_first_and_the_table_sorts_and_searches(visit, tmp_path):
    result = measured(tmp_path / "s.db", [f"p{k}" for k in range(120)])
    page = visit(tmp_path / "s.db")
    assert page.inner_text("h1") == f"{len(result.above)} of 120 items are above 0.8"
    assert f"About {round(result.expected_errors)} verdicts" in page.inner_text("#answer")
    forecast = [float(text) for text in page.locator("#forecast dd:not(.bar)").all_inner_texts()]
    assert len(forecast) == 5 and forecast == sorted(set(forecast), reverse=True)
    assert column(page, 1)[:5] == [verdict.item for verdict in result.closest(5)]

    page.get_by_role("button", name="Item", exact=True).click()
    assert column(page, 1) == [f"p{k}" for k in range(25)]
    page.click("#next")
    assert column(page, 1)[0] == "p25"
    page.get_by_role("button", name="Values").dblclick()
    assert list(map(int, column(page, 7))) == sorted((verdict.n for verdict in result), reverse=True)[:25]

    page.fill("input", "P11")
    assert set(column(page, 1)) == {"p11", *(f"p{k}" for k in range(110, 120))}
    page.fill("input", "")
    page.select_option("select", "above")
    assert page.inner_text("[role=status]").endswith(f"of {len(result.above)}")
    page.fill("input", "nothing")
    assert page.inner_text("[role=status]") == "No item matches."


def test_ids_and_reasons_stay_text_and_fit_a_phone(visit, tmp_path):
    measured(tmp_path / "s.db", AWKWARD)
    page = visit(tmp_path / "s.db")
    assert sorted(column(page, 1)) == sorted(AWKWARD)
    assert "<b>timed out</b>" in page.inner_text("#failures")
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(media="print")
    assert not page.is_visible("input") and page.is_visible("#items table")


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": (0.5, 0.9), "tolerance": 0.01},
        {"threshold": 4, "scale": (1, 5), "draw": lambda random, mean: 1 + random.binomial(4, mean)},
        {"threshold": 1e9 + 0.8, "scale": "real", "draw": lambda random, mean: random.normal(1e9 + mean)},
    ],
)
def test_other_questions(visit, tmp_path, options):
    result = measured(tmp_path / "s.db", list(range(40)), **options)
    page = visit(tmp_path / "s.db")
    assert page.inner_text("h1").startswith(f"{len(result.within or result.above)} of 40 items")
    assert "nan" not in page.inner_html("main").lower().replace("dominant", "")


def test_a_study_with_nothing_measured(visit, tmp_path):
    cutline.Study(["a"], threshold=0.5, budget=5, storage=tmp_path / "s.db").close()
    assert visit(tmp_path / "s.db").inner_text("h1") == "Nothing has been measured yet"


def test_the_document_does_not_grow_with_the_items(visit, tmp_path):
    ids, random = [f"p{k}" for k in range(100_000)], np.random.default_rng(0)
    with cutline.Study(ids, threshold=0.5, budget=1, storage=tmp_path / "s.db") as study:
        study.import_results(zip(ids, random.integers(0, 2, len(ids)).tolist(), strict=True))
    page = visit(tmp_path / "s.db")
    page.fill("input", "p99999")
    assert column(page, 1) == ["p99999"] and page.locator("*").count() < 3000


@pytest.mark.parametrize(("name", "cause"), [("results.csv", "End the name"), ("no/r.html", "its folder")])
def test_a_bad_output_is_refused(cli, tmp_path, name, cause):
    cutline.Study(["a"], threshold=0.5, budget=5, storage=tmp_path / "s.db").close()
    outcome = cli("report", tmp_path / "s.db", "-o", tmp_path / name)
    assert outcome.status == 2 and cause in outcome.err and not (tmp_path / name).exists()
