import json
import math
from pathlib import Path

import numpy as np
import pytest
from cli_files import rows_of

from cutline import Study
from cutline.files import read_table
from cutline.results.gate import chance_of_at_most


def told(desk, text):
    Path("r.csv").write_text("item,value,count\n" + text.replace(" ", "\n"))
    desk("tell", "r.csv", "--free")


def test_the_table_and_the_json_are_the_result_s(desk):
    told(desk, "a,1,3 b,0,2")
    with Study.open("s.db") as study:
        assert desk("status") == f"{study.result()}\n"
        assert desk.state() == study.result().as_dict()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
def test_verdicts_and_history_in_every_format(desk, suffix):
    told(desk, "a,1,3 b,0,2")
    for _ in range(2):
        desk("status", "-o", f"v.{suffix}", "--history", f"h.{suffix}")
    verdicts = [(row["item"], row["n"], row["side"], row["text"]) for row in read_table(f"v.{suffix}")]
    assert verdicts[:3] == [
        ("a", "3", "above", "About a"),
        ("b", "2", "below", "About b"),
        ("c", "0", "", "About c"),
    ]
    with Study.open("s.db") as study:
        assert read_table(f"h.{suffix}").header == list(next(study.history()))
    assert [row["item"] for row in read_table(f"h.{suffix}")] == list("aaabb")


@pytest.mark.parametrize(
    ("log", "required", "complaint"),
    [
        ("a,1,3 b,1,3 c,1,3 d,1,3", "above", None),
        ("a,1,9 b,1,9 c,1,9 d,0,9", "above", "Not above: 1 of 4 items: 'd'"),
        ("a,1,9 b,1,9 c,1,9", "above", "Not above: 1 of 4 items: 'd'"),
        ("a,1,9 b,1,9 c,1,9 d,0,9", "above below", None),
        ("a,1,40 b,1,40 c,1,1 d,1,40", "above settled", "Not settled: 1 of 4 items: 'c'"),
        ("a,1,40 b,1,40 c,0,40 d,1,40", "settled", None),
    ],
)
def test_the_gate(desk, log, required, complaint):
    told(desk, log)
    flags = [f"--require={what}" for what in required.split()]
    said = desk("status", *flags, "-o", "v.csv", status=1 if complaint else 0)
    assert (complaint or "") in said
    assert len(rows_of("v.csv")) == 4


@pytest.mark.parametrize("what", ["good", "within"])
def test_a_gate_that_makes_no_sense_is_bad_input(desk, what):
    assert what in desk("status", "--require", what, status=2)


def test_verdicts_do_not_overwrite_answers(desk):
    rows = desk.ask(2)
    assert "may hold answers" in desk("status", "-o", "batch.csv", status=2)
    assert rows_of("batch.csv") == rows


def test_a_mistyped_study_is_not_created(empty_desk, cli):
    outcome = cli("status", "s.db")
    assert outcome.status > 1
    assert "s.db" in outcome.err
    assert not Path("s.db").exists()


@pytest.mark.parametrize(
    ("log", "flags", "status", "said"),
    [
        ("a,1,9 b,1,9 c,1,9 d,0,9", "--allow 1", 0, ""),
        ("a,1,9 b,1,9 c,0,9 d,0,9", "--allow 1", 1, "2 of 4 items, where 1 may be: 'c', 'd'"),
        ("a,1,9 b,1,9 c,1,9 d,1,9", "--certainty 95%", 0, ""),
        ("a,1,9 b,1,9 c,1,9 d,0,9", "--certainty 95%", 1, "with 95% certainty: 1 of 4 items: 'd'"),
        ("a,1,9 b,1,9 c,1,9 d,0,3 d,1,2", "--certainty 95%", 5, "Most in doubt: 'd'"),
        ("a,1,9 b,1,9 c,1,9 d,0,3 d,1,2", "--certainty 95% --allow 1", 0, ""),
        ("a,1,9 b,1,9 c,1,9", "--certainty 95%", 5, "Unmeasured"),
        ("a,1,1 b,1,1 c,1,1 d,1,1", "--certainty 51%", 5, "One value an item"),
        ("a,1,1 b,1,1 c,1,1 d,1,1", "", 5, "the chance of 0 at most is 4"),
        ("a,1,9 b,1,9 c,0,5 c,1,4 d,0,5 d,1,4", "--allow 1", 5, "probably within the limit"),
        ("a,1,1", "--max-drop 2%", 2, "belongs to --no-regression"),
        ("a,1,1", "--certainty 95", 2, "--certainty must be"),
        ("a,1,1", "--allow -1", 2, "--allow must be"),
        ("a,1,1", "--lower-is-better", 2, "belongs to --no-regression"),
    ],
)
def test_a_gate_with_an_allowance_and_a_certainty(desk, log, flags, status, said):
    told(desk, log)
    assert said in desk("status", "--require", "above", *flags.split(), status=status)


@pytest.mark.parametrize(
    ("log", "flags", "status"),
    [
        ("a,1,30 b,1,30 c,0,30 d,0,30", "", 0),
        ("a,1,30 b,0,30 c,0,30 d,0,30", "", 1),
        ("a,1,30 b,0,30 c,0,30 d,0,30", "--lower-is-better", 0),
        ("a,1,30 b,0,14 b,1,14 c,0,30 d,0,30", "", 5),
        ("a,1,30 b,0,14 b,1,14 c,0,30 d,0,30", "--certainty 90%", 5),
        ("a,1,30 c,0,30 d,0,30", "", 5),
    ],
)
def test_a_gate_on_regressions_lets_old_failures_and_new_items_be(desk, log, flags, status):
    with Study(["a", "b", "c"], threshold=0.5, budget=1, storage="old.db") as old:
        old.import_results([(item, item != "c") for item in "abc" * 30])
    told(desk, log)
    said = desk("status", "--no-regression", "old.db", "--json", *flags.split(), status=status)
    outcome = {0: "passed", 1: "failed", 5: "unsure"}[status]
    assert f'"outcome": "{outcome}"' in said


@pytest.mark.parametrize(("flags", "status"), [("", 0), ("--max-drop 2%", 1), ("--max-drop 40%", 0)])
def test_a_gate_tells_and_can_require_the_overall_change(cli, tmp_path, flags, status):
    """Items that already failed get worse, so none crosses the line."""
    for name, passes in (("old", 20), ("new", 0)):
        with Study(range(20), threshold=0.8, budget=1, storage=tmp_path / f"{name}.db") as study:
            study.import_results([(item, item < 10 or k < passes) for item in range(20) for k in range(50)])
    outcome = cli("status", tmp_path / "new.db", "--no-regression", tmp_path / "old.db", *flags.split())
    assert outcome.status == status
    assert "The overall mean got worse" in outcome.err and "a change of -0." in outcome.err


@pytest.mark.parametrize(("threshold", "status"), [(0.5, 0), (0.74, 5), (0.95, 1), (None, 2)])
def test_under_the_overall_aim_the_gate_is_on_the_mean(cli, tmp_path, threshold, status):
    """A quarter of the items always fail."""
    with Study(range(80), threshold=threshold, aim="overall", budget=1, storage=tmp_path / "s.db") as study:
        study.import_results([(item, item % 4 > 0) for item in range(80)] * 4)
    assert cli("status", tmp_path / "s.db", "--require", "above").status == status


def test_a_study_is_not_gated_against_itself(cli, tmp_path):
    path = str(tmp_path / "both.db")
    for name, value in (("default", 1), ("new", 0)):
        with Study(["a", "b"], threshold=0.5, budget=1, storage=path, name=name) as study:
            study.import_results([("a", value), ("b", 1)] * 30)
    for new in ((path, "--name", "new"), (f"{path}#new",)):
        itself, other = (cli("status", *new, "--no-regression", old) for old in (f"{path}#new", path))
        assert itself.status == 2 and "names the study itself" in itself.err
        assert other.status == 1 and "Regressed" in other.err


def test_the_chance_of_at_most_so_many_is_the_poisson_binomial():
    chances = np.random.default_rng(0).random(37) / 5
    exactly = math.prod(np.polynomial.Polynomial([1 - p, p]) for p in chances).coef
    for count in (0, 3, 40):
        assert chance_of_at_most(count, chances) == pytest.approx(exactly[: count + 1].sum())


def test_select_lists_ids_or_writes_their_rows(desk, cli):
    told(desk, "a,1,5 b,0,9 c,1,9 d,1,1 d,0,1")
    assert cli("status", "s.db", "--select", "95%").out == "c\na\n"
    desk("status", "--select", "95%", "--side", "below", "-o", "v.csv")
    assert [(row["item"], row["text"]) for row in rows_of("v.csv")] == [("b", "About b")]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--top 1", "1 above, 3 below (the top 1)"),
        ("--bottom 1", "3 above, 1 below (the bottom 1)"),
        ("--threshold 0.5 --find 2 --precision 90%", "Found 2 above, of 2 sought, at a precision of 90%"),
    ],
)
def test_goals_from_the_shell(empty_desk, flags, said):
    empty_desk("init", "items.csv", "--budget", 50, *flags.split())
    told(empty_desk, "a,1,9 b,1,7 b,0,1 c,0,5 c,1,1 d,0,9")
    assert said in empty_desk("status")
    empty_desk("report", "-o", "r.html")
    assert "find" in flags or f"<h1>The {flags[2:]} of 4 items" in Path("r.html").read_text(encoding="utf-8")


def test_the_mean_by_a_feature_and_pass_at(cli, tmp_path):
    study, topics = tmp_path / "s.db", {"topic": ["sums"] * 3 + ["maps"] * 3 + ["new"]}
    with Study(range(7), aim="overall", budget=10, features=topics, storage=study) as opened:
        opened.import_results((item, k % 4 < (3 if item < 3 else 1)) for item in range(6) for k in range(200))
    rows = [line.split() for line in cli("status", study, "--by", "topic", "--pass-at", "2").out.splitlines()]
    shown = {row[0]: float(row[1]) for row in rows if row and row[0] in ("sums", "maps")}
    assert shown == pytest.approx({"sums": 0.75, "maps": 0.25}, abs=0.01) and rows[-1][0] == "pass@2"
    document = json.loads(cli("status", study, "--by", "topic", "--pass-at", "2", "--json").out)
    assert [(row["group"], row["high"] - row["low"] == 1) for row in document["overall_by"]] == [
        ("sums", False),
        ("maps", False),
        ("new", True),
    ]
    assert document["pass_at"][0]["k"] == 2
