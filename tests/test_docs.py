"""Run each page's examples as a reader would: in order, in an empty folder."""

import os
import re
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from cutline import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EVALS = ROOT / "docs" / "evals.md"
BLOCK = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# One process for a page, so that its Python blocks share their names.
READER = """
import pathlib, subprocess
for _directive, _language, _code in {blocks!r}:
    if _directive.startswith("file: "):
        pathlib.Path(_directive[6:]).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(_directive[6:]).write_text(_code, encoding="utf-8")
    elif _language == "python":
        exec(_code)
    elif _language == "sh":
        _wanted = int(_directive[6:]) if _directive.startswith("exit: ") else 0
        assert subprocess.run(["bash", "-eo", "pipefail", "-c", _code]).returncode == _wanted, _code
"""


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[0] != "not run"]


def runs_something(page):
    return any(language in ("python", "sh") for _, language, _ in examples(page))


def read_page(page, tmp_path, pytestconfig):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    # A reader has none of the plugins that the project's own runs turn off.
    environment["PYTEST_ADDOPTS"] = " ".join(pytestconfig.getini("addopts")).partition("-ra ")[2]
    done = subprocess.run(
        [sys.executable, "-c", READER.format(blocks=examples(page))],
        cwd=tmp_path,
        env={**environment, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if runs_something(page) and page != EVALS], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, pytestconfig):
    read_page(page, tmp_path, pytestconfig)


def test_the_evals_page_spends_what_the_endpoint_bills(tmp_path, pytestconfig, monkeypatch):
    with runpy.run_path(str(ROOT / "examples" / "pretend_endpoint.py"))["Endpoint"](0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("API_KEY", raising=False)
        try:
            printed = read_page(EVALS, tmp_path, pytestconfig)
        finally:
            server.shutdown()
    assert server.turned_away and "week-2 is worse than week-1" in printed and "    It is " in printed
    bills, results = [bill for each in server.bills.values() for bill in each], []
    for name in ("default", "bar"):
        with Study.open(tmp_path / "evals.db", name=name) as study:
            results.append(study.result())
    assert sum(verdict.n for result in results for verdict in result) == 4 * len(bills)
    assert sum(result.spent for result in results) == pytest.approx(sum(bills), abs=1e-9)
    # Eight calls may have been in flight.
    assert all(-max(bills) < result.spent - result.budget < 8 * max(bills) for result in results)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
