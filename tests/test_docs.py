"""Run each page's examples as a reader would: in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.mark.parametrize("page", list(filter(runs_something, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, pytestconfig):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
