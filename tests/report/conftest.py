import shutil

import numpy as np
import pytest

import cutline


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
    events, page = [], browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    for kind in ("console", "pageerror", "dialog", "request"):
        page.on(kind, lambda event, kind=kind: events.append(event.url if kind == "request" else event))

    def open_report(study, *options):
        assert cli("report", study, "-o", tmp_path / "report.html", *options).status == 0
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert set(events) == {(tmp_path / "report.html").as_uri()}


@pytest.fixture(scope="module")
def measured():
    """Run a stored study to its end, with one failure. `means` is by id."""

    def run(path, means, draw=lambda random, mean: random.random() < mean, **options):
        random = np.random.default_rng(0)
        if not isinstance(means, dict):
            means = dict(zip(means, random.beta(4, 1.5, len(means)), strict=True))
        options = {"threshold": 0.8, "budget": 20 * len(means), **options}
        with cutline.Study(list(means), storage=path, **options) as study:
            study.fail(study.ask()[0], "<b>timed out</b>")
            while tickets := study.ask(5 * len(means)):
                study.tell_many((ticket, draw(random, means[ticket.item])) for ticket in tickets)
            return study.result()

    return run


@pytest.fixture(scope="module")
def plain(measured, tmp_path_factory):
    """A study of 120 items, of which two are paused, and its result."""
    path = tmp_path_factory.mktemp("report") / "my study.db"
    result = measured(path, [f"p{k}" for k in range(120)])
    with cutline.Study.open(path) as study:
        study.pause(["p3", "p4"])
    return path, result
