"""What depends on the browser, in Chromium and in Firefox: the font's size, history, scrolling and focus."""

import json
import shutil
import socket
import time

import pytest

import cutline
from cutline.report.writing import write_report

JAVA_ID = "com.example.shop.checkout.PaymentGatewayIntegrationTest::declinesExpiredCard"
PHONE, DESKTOP = 500, 1280


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Chromium:
    def __init__(self, browser):
        self._page = browser.new_page()
        self._devtools = self._page.context.new_cdp_session(self._page)
        self.close, self.back = self._page.close, self._page.go_back

    def open(self, path, width, font):
        self._page.goto("about:blank")
        self._page.set_viewport_size({"width": width, "height": 700})
        self._page.goto(path.as_uri())
        self._devtools.send("Page.setFontSizes", {"fontSizes": {"standard": font}})

    def value(self, expression):
        return self._page.evaluate(expression)

    def enter(self, selector):
        self._page.locator(selector).first.press("Enter")


class Firefox:
    def __init__(self, folder):
        marionette = pytest.importorskip("marionette_driver.marionette")
        if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
            pytest.skip("Firefox is not installed: on Debian, `apt-get install firefox-esr`")
        self._client = marionette.Marionette(
            bin=program,
            port=free_port(),
            headless=True,
            workspace=str(folder),
            gecko_log=str(folder / "log"),
            app_args=["--remote-allow-system-access"],
        )
        self._client.start_session()
        self.back = self._client.go_back

    def open(self, path, width, font):
        self._client.navigate("about:blank")
        self._client.set_pref("font.size.variable.x-western", font)
        self._client.set_window_rect(width=width, height=800)
        self._client.navigate(path.as_uri())

    def value(self, expression):
        return self._client.execute_script(f"return {expression}")

    def enter(self, selector):
        self._client.find_element("css selector", selector).send_keys("\ue007")

    def close(self):
        self._client.quit(in_app=False, clean=True)
        self._client.cleanup()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def window(request, tmp_path_factory):
    if request.param == "firefox":
        opened = Firefox(tmp_path_factory.mktemp("firefox"))
    else:
        opened = Chromium(request.getfixturevalue("browser"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browsers")
    ids = [f"{JAVA_ID}{k}" for k in range(80)]
    options = {"threshold": 0.5, "budget": 60, "policy": "uniform", "storage": str(folder / "s.db")}
    with cutline.Study(ids, **options) as study:
        study.tell_many((ticket, k % 2) for k, ticket in enumerate(study.ask(60)))
    write_report(options["storage"], "default", folder / "r.html")
    return folder / "r.html"


def node(selector):
    return f"document.querySelector({json.dumps(selector)})"


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_text_follows_the_browser_s_font_and_still_fits(window, report, width):
    for font in (16, 24, 32):
        window.open(report, width, font)
        for selector, share in ((".figures dt", 0.875), ("#items td", 0.875), ("svg text", 0.75)):
            assert window.value(f"getComputedStyle({node(selector)}).fontSize") == f"{share * font:g}px"
        assert window.value("document.documentElement.scrollWidth <= innerWidth")


def test_enter_on_a_count_moves_the_focus_and_back_returns(window, report):
    window.open(report, DESKTOP, 16)
    status = f"{node('[role=status]')}.textContent"
    window.enter(".tallies .above p a")
    assert window.value("document.activeElement.matches('#items tbody button')")
    assert window.value(status) == "1–25 of 30" and window.value("scrollY") > 700
    window.back()
    for _ in range(100):
        if window.value(f"{status}.endsWith('80') && scrollY < 700"):
            break
        time.sleep(0.05)
    assert window.value(status) == "1–25 of 80" and window.value("scrollY") < 700


def test_next_on_a_phone_shows_the_first_row_and_every_row_reads(window, report):
    window.open(report, PHONE, 16)
    for _ in range(3):
        window.enter("#next")
        assert 0 <= window.value(f"{node('#items tbody tr')}.getBoundingClientRect().top") < 700
    cells = window.value(f"{node('#items tbody tr')}.innerText").split("\t")
    assert [cell.strip() for cell in cells[1:]] == ["not measured", "–", "–"]
    # Each word of the id, between two places where it may wrap, stays on one line.
    lines = window.value(
        f"[...{node('#items tbody button')}.childNodes].filter((each) => each.data).map((each) => {{"
        "const range = document.createRange(); range.selectNode(each);"
        "return [...range.getClientRects()].filter((box) => box.width > 1).map((box) => box.top) })"
    )
    assert {len(tops) for tops in lines} == {1} and len({tops[0] for tops in lines}) > 1
