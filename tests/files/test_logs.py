"""Other tools' logs, as those tools wrote them."""

import json
import warnings
from pathlib import Path

import pytest

from cutline import CutlineError, CutlineWarning
from cutline.files import Columns, read_items, read_log, read_table
from cutline.files.formats import junit
from cutline.files.table import Condition
from cutline.scales import parse_scale

LOGS = Path(__file__).with_name("logs")
SAMPLES = next(LOGS.glob("samples_*"))


def values(path, scale="binary", where=None, **columns):
    conditions = tuple(Condition(*pair) for pair in (where or {}).items())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out")
        log = read_log(path, parse_scale(scale), Columns(where=conditions, **columns))
    return {item: log.values[log.positions == k].tolist() for k, item in enumerate(log.items)}


def changed(tmp_path, name, change):
    document = json.loads((LOGS / name).read_text())
    change(document)
    (tmp_path / name).write_text(json.dumps(document, indent=2))
    return tmp_path / name


def test_inspect_in_both_of_its_formats(tmp_path):
    logs = pytest.importorskip("inspect_ai.log")
    logs.write_eval_log(logs.read_eval_log(LOGS / "inspect.json"), tmp_path / "a.eval")
    for path in (LOGS / "inspect.json", tmp_path / "a.eval"):
        assert values(path, value="includes") == {"q1": [1, 1], "q2": [0, 0]}
        assert values(path, value="scores.match.value", where={"metadata.topic": "a"}) == {"q1": [0, 0]}
        with pytest.raises(CutlineError, match="several scores: 'includes', 'match'"):
            values(path)
    (tmp_path / "a.eval").write_bytes((tmp_path / "a.eval").read_bytes()[:2000])
    with pytest.raises(CutlineError, match="can't be read as an Inspect log"):
        values(tmp_path / "a.eval")


def test_inspect_s_partial_credit_and_errors(tmp_path):
    def change(log):
        for sample in log["samples"]:
            del sample["scores"]["match"]
            if (sample["id"], sample["epoch"]) == ("q1", 1):
                sample["error"] = {"message": "timed out"}
            elif sample["id"] == "q2":
                sample["scores"]["includes"]["value"] = "P"

    path = changed(tmp_path, "inspect.json", change)
    assert values(path, "0..1") == {"q1": [1], "q2": [0.5, 0.5]}
    assert values(path, labels={"P": 0.0})["q2"] == [0, 0]
    with pytest.raises(CutlineError, match=r"'q2' has the value 'P'.*--label"):
        values(path)


def test_a_log_gives_its_items_and_none_of_its_answers():
    with pytest.warns(CutlineWarning, match="4 rows for 2 items"):
        items = read_items(LOGS / "inspect.json", Columns(features=("metadata.topic",)))
    assert (items.ids, items.details(1)) == (["q1", "q2"], {"input": "Say four", "target": "four"})
    assert items.features["metadata.topic"].tolist() == ["a", "b"]


def test_promptfoo_s_prompts_are_not_repeats(tmp_path):
    path = LOGS / "promptfoo.json"
    with pytest.raises(CutlineError, match=r"not repeats.*--where 'prompt=Say"):
        values(path)
    expected = {"greeting": [1, 1], "word=cat": [0, 0]}
    assert values(path, where={"prompt": "Say {{word}}"}) == expected
    assert values(path, item=("vars.word", "promptIdx"), value="score")["cat/1"] == [1, 1]
    results = json.loads(path.read_text())["results"]["results"]
    results[0] |= {"failureReason": 2, "success": False}
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))
    assert values(tmp_path / "a.jsonl", where={"promptIdx": "0"}) == expected | {"greeting": [1]}


def test_promptfoo_s_tests_that_share_a_description(tmp_path):
    def change(log):
        for result in log["results"]["results"]:
            result["testCase"]["description"] = "say"

    found = values(changed(tmp_path, "promptfoo.json", change), where={"promptIdx": "0"})
    assert list(found) == ["say (word=hello)", "say (word=cat)"]


@pytest.mark.parametrize("named", [{}, {"item": ("doc_id",), "value": "exact_match"}, {"format": "lm_eval"}])
def test_lm_eval_s_filters_are_not_repeats(named):
    with pytest.raises(CutlineError, match="--where 'filter=strict-match'"):
        values(SAMPLES, **named)
    assert values(SAMPLES, where={"filter": "flexible-extract"}, **named) == {"0": [1], "1": [0]}


def test_label_studio(tmp_path):
    stars = {"from_name": "stars", "to_name": "text", "type": "rating", "value": {"rating": 4}}
    path = LOGS / "label_studio.json"
    assert values(path) == {"1": [1, 0]}
    assert [(row["item"], row["rater"]) for row in read_table(path)] == [("1", "1"), ("1", "2"), ("2", "")]
    path = changed(tmp_path, path.name, lambda tasks: tasks[0]["annotations"][0]["result"].append(stars))
    assert values(path, "1..5", item=("data.text",), value="stars") == {"x": [4]}
    with pytest.raises(CutlineError, match="several scores: 'good', 'stars'"):
        values(path)


def test_pytest_s_report_has_a_value_for_each_run():
    found = {item.partition("::")[2]: runs for item, runs in values(LOGS / "pytest.xml").items()}
    failing = ("test_fails", "test_twice_wrong", "test_teardown", "test_setup", "test_add[2]")
    expected = {"test_ok": [1], "test_add[1]": [1], "test_third_try": [0, 0, 1]}
    assert found == expected | {name: [0] for name in failing}


def test_go_s_report():
    assert values(LOGS / "go.xml") == {
        "shop::TestEverySecond": [0, 1],
        **{f"shop::{name}": [1, 1] for name in ("TestOk", "TestCart", "TestCart/empty")},
    }


def test_jest_s_report():
    expected = {"cart adds": [1], "cart removes": [0], "loads [cart]": [1], "loads [undefined]": [1]}
    assert values(LOGS / "jest.xml") == expected


def test_maven_s_folder_and_its_reruns():
    expected = {"broken": [0, 0, 0], "ok": [1], "thirdTry": [0, 0, 1]}
    assert values(LOGS / "surefire") == {f"shop.CartTest::{name}": runs for name, runs in expected.items()}
    first = next(junit.read_cases(LOGS / "surefire" / "TEST-shop.CartTest.xml"))
    assert first[:6] == ("shop.CartTest", "broken", "", "error", 0.138, "shop.CartTest")


@pytest.mark.parametrize(
    ("name", "content", "named", "message"),
    [
        ("a.xml", '<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', None, "entity 'a'"),
        ("a.xml", '<!DOCTYPE t [<!ENTITY a SYSTEM "a.txt">]><testsuite/>', None, "entity 'a'"),
        ("a.xml", '<testsuite><testcase name="a">', None, "not valid XML"),
        ("a.xml", "<project/>", None, "not a JUnit report"),
        ("a.txt", "<testsuites/>", None, "no test cases"),
        ("a.xml", f'<testsuite><testcase name="{"x" * 1_000_001}"/></testsuite>', None, "in a cell"),
        ("a.eval", "hi", None, "not valid JSON"),
        ("a.json", '{"eval": {}, "plan": {}}', None, "no samples"),
        ("a.json", '{"eval": {}, "samples": [3]}', None, "laid out otherwise"),
        ("a.json", '[{"item": "a"}]', "promptfoo", "not a file of promptfoo's"),
        ("a.csv", "item\na", "excel", "--format takes one of"),
        ("junk.xlsx", "hi", None, "not a workbook"),
        ("junk.parquet", "hi", None, "not a Parquet file"),
    ],
    ids=lambda given: str(given)[:30],
)
def test_what_is_no_such_log(tmp_path, name, content, named, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(CutlineError, match=message):
        read_items(tmp_path / name, Columns(format=named))
