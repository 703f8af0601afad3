import csv
import json
import shlex

import pytest

import cutline
from cutline.simulation.setups import SETUPS


def test_every_output_holds_the_librarys_figures(cli, tmp_path):
    files = "-o", tmp_path / "table.csv", "--plot", tmp_path / "curves.png"
    outcome = cli("simulate", *shlex.split("--setup 1 --policy lsa --policy apt --runs 50 --json"), *files)
    found = json.loads(outcome.out)
    assert found["budgets"] == list(range(100, 1001, 100))
    lsa, apt = (
        cutline.simulate(SETUPS[1].means, threshold=0.5, budgets=found["budgets"], policy=policy, runs=50)
        for policy in ("lsa", "apt")
    )
    assert found["policies"][0]["pulls"] == lsa.pulls.tolist()
    assert found["policies"][1]["p"] == pytest.approx(apt.paired_t_test(lsa).p)
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [float(row["aggregate_regret"]) for row in rows] == [*lsa.aggregate_regret, *apt.aggregate_regret]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("mean\n0.4\n55%\n", "--means 0.4,0.55"),
        ("item;Mean\na;0,4\nb;0,55\n", "--means 0.4,0.55"),
        ("mean,sd\n-1,2\n3,2\n", "--means -1,3 --sd 2"),
    ],
)
def test_a_file_of_means_is_as_good_as_typing_them(cli, tmp_path, text, typed):
    (tmp_path / "means.csv").write_text(text)
    options = shlex.split("simulate --threshold 0.5 --budget 9 --budget 30 --policy lsa --policy uniform")
    outcome = cli(*options, "--means-file", tmp_path / "means.csv")
    assert outcome == cli(*options, *typed.split()) and len(outcome.out.splitlines()) == 7


def test_a_bad_mean_is_found_by_its_line(cli, tmp_path):
    (tmp_path / "means.csv").write_text("mean\n0.4\n7\n")
    outcome = cli("simulate", "--means-file", tmp_path / "means.csv", "--threshold", 0.5, "--budget", 9)
    assert outcome.status == 2 and "line 3" in outcome.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "exactly one way"),
        ("--setup 1 --means 0.4", "exactly one way"),
        ("--setup 7", "--setup"),
        ("--means 0.4 --budget 10", "Give --threshold"),
        ("--setup 1 --points 0", "points must be"),
        ("--setup 1 --policy lsa --policy optkg --tolerance 0.1", "can't honour"),
        ("--setup 1 --policy lsa --policy apt --label mine", "one --label"),
        ("--setup 1 -o table.doc", "names no format"),
        ("--setup 1 --plot nowhere/curves.png", "folder doesn't exist"),
    ],
)
def test_bad_input(cli, options, cause):
    outcome = cli("simulate", *options.split())
    assert outcome.status == 2 and cause in outcome.err and not outcome.out


def test_each_of_several_setups_gives_what_it_does_alone(cli, tmp_path):
    options = shlex.split("simulate --policy uniform --policy lsa --runs 99 --budget 300 --budget 900 --json")
    both = cli(*options, "--setup", 1, "--setup", 4, "-o", tmp_path / "t.csv", "--plot", tmp_path / "t.png")
    alone = [{"setup": f"Setup {k}", **json.loads(cli(*options, "--setup", k).out)} for k in (1, 4)]
    assert json.loads(both.out) == {"setups": alone}
    _, lsa = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert float(lsa["Setup 4 at 300"]) == alone[1]["policies"][1]["aggregate_regret"][0]
    assert "Setup 1 at 900" in lsa["best on"]
