import json
import sys

import pytest

POLICY = """
import pathlib
pathlib.Path("imported").touch()

class Last:
    def __call__(self, state):
        return len(state.n) - 1

last = Last()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "my_policy.py").write_text(POLICY)
    (tmp_path / "items.txt").write_text("a\nb\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_policy", None)


@pytest.mark.parametrize("policy", ["my_policy:last", "./my_policy.py:last"])
def test_a_function_is_simulated(cli, policy):
    words = f"simulate --means 0.4,0.6 --threshold 0.5 --budget 9 --runs 2 --json -o t.tex --policy {policy}"
    assert json.loads(cli(*words.split()).out)["policies"][0]["pulls"] == [[1, 8]]


def test_a_stored_study_imports_nothing_until_it_is_told_to(cli, tmp_path):
    cli(*["init", "s.db", "items.txt", "--threshold", "0.5", "--budget", "9", "--policy", "my_policy:last"])
    (tmp_path / "log.csv").write_text("item,value\na,1\nb,0\n")
    (tmp_path / "imported").unlink()
    del sys.modules["my_policy"]
    cli("tell", "s.db", "log.csv")
    cli("status", "s.db")
    assert "--policy module:function" in cli("ask", "s.db", "-n", "3").err
    assert not (tmp_path / "imported").exists()
    batch = cli("ask", "s.db", "-n", "3", "--policy", "my_policy:last").out
    assert [line.split(",")[1] for line in batch.splitlines()[1:]] == ["b"] * 3


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("absent:last", "No module named 'absent'"),
        ("my_policy:first", "no function 'first'"),
        ("lsa:alpha", "alpha=NUMBER"),
    ],
)
def test_a_policy_that_is_not_found_is_named(cli, policy, cause):
    assert cause in cli("simulate", "--setup", "1", "--policy", policy).err


def test_help_and_errors_are_in_plain_words(cli):
    assert "bool" not in cli("--help").out + cli("status", "--help").out
    assert "not '-1'." in cli("ask", "s.db", "-n", "-1").err
