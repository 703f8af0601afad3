from pathlib import Path

import pytest
from cli_files import rows_of

from cutline import Study
from cutline.files import read_table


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
        ("a,1,1 b,1,1 c,1,1 d,1,1", "above", None),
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
