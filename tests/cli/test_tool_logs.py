"""Other tools' logs through `init` and `tell`: rows are repeats only if they are new draws of one thing."""

import json
from pathlib import Path

import pytest
from cli_files import Desk


class LogDesk(Desk):
    def start(self, name, *options, scale=()):
        self.init(*scale, *options, items=name)
        return self("tell", name, *options)

    def tallies(self):
        """Each item's sum and count of values."""
        rows = self.state()["items"]
        return {row["item"]: (round((row["mean"] or 0) * row["n"]), row["n"]) for row in rows}


@pytest.fixture
def logs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return LogDesk(cli)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return name


def case(name, inside="", classname="Cart"):
    return f'<testcase classname="{classname}" name="{name}">{inside}</testcase>'


def suite(*cases, **attributes):
    given = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f"<testsuite {given}>{''.join(cases)}</testsuite>"


@pytest.mark.parametrize("root", ['<testsuites name="pytest tests">', "<testsuites>"])
@pytest.mark.parametrize("order", ["aaabbB", "ababaB"])
def test_reruns_in_a_renamed_suite_and_under_xdist(logs, root, order):
    cases = [case(name.lower(), "<failure/>" * name.isupper()) for name in order]
    logs.start(write("r.xml", f"{root}{suite(*cases, name='shop', tests=2)}</testsuites>"))
    assert logs.tallies() == {"Cart::a": (1, 3), "Cart::b": (0, 3)}


def test_repeats_that_the_suite_counts_are_no_reruns(logs):
    logs.start(write("r.xml", suite(case("a"), case("a"), name="shop", tests=2)))
    assert logs.tallies() == {"Cart::a": (2, 2)}


@pytest.mark.parametrize(
    "names",
    [
        ["TEST-TestSuite.xml", "junitreports/TEST-Cart.xml", "Surefire suite/Surefire test.xml"],
        ["TEST-Cart.xml", "Command line suite/Command line test.xml"],
        ["junitreports/TEST-Cart.xml", "Regression/All.xml"],
    ],
)
def test_testng_s_copies_count_once_a_night(logs, names):
    for night in ("one", "two"):
        for name in names:
            write(f"{night}/{name}", suite(case("adds"), name=Path(name).stem, timestamp=night))
    assert "TestNG's copies" in logs.start("one")
    logs("tell", *Path("two").rglob("*.xml"))
    assert logs.tallies() == {"Cart::adds": (2, 2)}


def test_browsers_are_different_tests_and_hosts_are_not(logs):
    def report(root, name, hosts):
        suites = (suite(case("pays", classname=name), name=name, hostname=host) for host in hosts)
        return f"<testsuites {root}>{''.join(suites)}</testsuites>"

    write("all/1.xml", report('id="" name=""', "a.spec.ts", ["chromium", "webkit"]))
    write("all/2.xml", report("", "a.spec.ts", ["webkit"]))
    write("all/3.xml", report('name="vitest tests"', "b.test.ts", ["ci-1", "ci-2"]))
    write("all/4.xml", report("", "pytest", ["ci-1", "ci-2"]))
    logs.start("all")
    assert logs.counts() == {
        "a.spec.ts::pays [chromium]": 1,
        "a.spec.ts::pays [webkit]": 2,
        "b.test.ts::pays": 2,
        "pytest::pays": 2,
    }


@pytest.mark.parametrize(("classname", "prefix"), [("", ""), ("Cart", "Cart::")])
def test_tests_that_only_their_suite_tells_apart(logs, classname, prefix):
    inner = [suite(case("loads", inside, classname), name="page") for inside in ("", "<failure/>")]
    logs.start(
        write("r.xml", f"<testsuites>{suite(inner[0], name='a')}{suite(inner[1], name='b')}</testsuites>")
    )
    assert logs.tallies() == {f"{prefix}loads [a/page]": (1, 1), f"{prefix}loads [b/page]": (0, 1)}


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "\x00"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_colour_codes_in_a_failure(logs, escape, encoding):
    text = suite(case("café"), case("red", f'<failure message="{escape}[31m">{escape}[31mno&#10;</failure>'))
    Path("r.xml").write_text(text, encoding)
    logs.start("r.xml")
    assert logs.tallies() == {"Cart::café": (1, 1), "Cart::red": (0, 1)}


def test_each_night_counts_once_even_in_a_merged_report(logs):
    nights = [suite(case("a"), name="shop", timestamp=f"2025-01-0{day}") for day in (1, 2, 3)]
    logs.start(write("r.xml", nights[0]))
    for _ in range(2):
        logs("tell", write("r.xml", nights[1]))
    write("merged.xml", f"<testsuites>{''.join(nights)}</testsuites>")
    assert "--replace" in logs("tell", "merged.xml", status=2)
    assert "1 new, 2 already known" in logs("tell", "merged.xml", "--replace")


def result(run, *, test="greet", cached=False, **more):
    return {
        "id": run,
        "testIdx": 0,
        "promptIdx": 0,
        "testCase": {"description": test},
        "provider": {"id": "m", "label": ""},
        "prompt": {"label": "Say hi", "raw": "Say hi"},
        "success": True,
        "response": {"output": "hi", "cached": cached},
    } | more


def promptfoo(name, *results, **more):
    return write(name, {"results": {"version": 3, "results": results}, **more})


@pytest.mark.parametrize("flags", [(), ("--append",)])
def test_a_cached_reply_is_no_new_draw(logs, flags):
    logs.init(items=write("items.txt", "greet\npart\nthank\n"))
    first = promptfoo("1.json", result("a"), result("b", cached=True))
    later = [result("c", cached=True), result("d", test="part", cached=True), result("e", test="thank")]
    assert "Cached replies left out of 1.json: 1" in logs("tell", promptfoo("2.json", *later), first, *flags)
    logs("tell", "2.json", *flags)
    logs("tell", "2.json", "--replace")
    assert "--no-cache" in logs("tell", promptfoo("3.json", result("f", cached=True)), *flags)
    assert logs.counts() == {"greet": 1, "part": 1, "thank": 1}


@pytest.mark.parametrize(
    ("one", "other", "chosen"),
    [
        ({}, {"promptIdx": 1}, "provider=m #1"),
        ({"prompt": {"display": "A"}}, {"prompt": {"display": "B"}}, "prompt=A"),
        ({"prompt": {"raw": "A"}}, {"prompt": {"raw": "B"}}, "input=A"),
    ],
)
def test_promptfoo_s_columns_are_not_repeats(logs, one, other, chosen):
    logs.init(items=promptfoo("r.json", result("a", **one), result("b", success=False, **other)))
    assert f"--where '{chosen}'" in logs("tell", "r.json", status=2)
    logs("tell", "r.json", "--where", chosen)
    assert logs.tallies() == {"greet": (1, 1)}


def test_an_old_promptfoo_s_two_providers_of_one_id(logs):
    old = {key: value for key, value in result("a").items() if not key.endswith("Idx")}
    providers = [{"id": "m", "config": {"temperature": degrees}} for degrees in (0, 1)]
    assert "two providers" in logs.init(
        items=promptfoo("r.json", old, old, config={"providers": providers}), status=2
    )


def test_a_provider_s_temperature_is_remembered_and_its_key_is_not(logs):
    def log(run, **config):
        return promptfoo("r.json", result(run), config={"providers": [{"id": "m", "config": config}]})

    logs.start(log("a", temperature=0, apiKey="hunter2hunter2"))
    said = logs("tell", log("b", temperature=1, apiKey="hunter2hunter2"), status=2)
    assert "not repeats" in said and "hunter2" not in said
    assert not any(b"hunter2" in path.read_bytes() for path in Path().glob("s.db*"))


def test_a_judge_that_was_down_gives_no_value_in_the_library_s_summary(logs):
    down = {"pass": False, "metadata": {"graderError": True}}
    gradings = [down, {"componentResults": [{"componentResults": [down]}]}, {"pass": False}]
    results = [
        result(str(k), success=False, failureReason=1, gradingResult=g) for k, g in enumerate(gradings)
    ]
    logs.start(write("r.json", {"version": 3, "results": [*results, result("z")]}))
    assert logs.tallies() == {"greet": (1, 2)}


@pytest.mark.parametrize("options", [(), ("--item-column", "id", "--value-column", "q")])
def test_label_studio_s_flat_exports(logs, options):
    write("r.csv", 'id,annotator,q\n1,7,"[{""rating"": 4}]"\n')
    logs.start("r.csv", *options, scale=("--scale", "1..5", "--threshold", 3))
    logs("tell", write("r.json", [{"id": 1, "annotator": 8, "q": [{"rating": 5}]}]), *options)
    assert logs.tallies() == {"1": (9, 2)}
    assert [row["rater"] for row in logs.state()["raters"]] == ["7", "8"]


def samples(folder, task, day, *scores, **more):
    rows = ({"doc_id": 0, "resps": [["x"]], "acc": score} | more for score in scores)
    name = f"{folder}/samples_{task}_2025-01-0{day}T00-00-00.0.jsonl"
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("flags", [(), ("--append",)])
def test_another_task_model_or_filter_is_refused_in_a_later_command(logs, flags):
    logs.start(samples("org__a", "law", 1, 1.0, filter="strict"))
    write("moved/results_2025-01-05T00-00-00.0.json", {"model_name": "org/c"})
    for name, difference in [
        (samples("org__a", "math", 2, 1.0, filter="strict"), "task 'math'"),
        (samples("org__b", "law", 3, 1.0, filter="strict"), "model 'org/b'"),
        (samples("org__a", "law", 4, 0.0, filter="loose"), "filter 'loose'"),
        (samples("moved", "law", 5, 0.0, filter="strict"), "model 'org/c'"),
    ]:
        assert difference in logs("tell", name, *flags, status=2)
    logs("tell", samples("org__a", "law", 6, 1.0, filter="strict"), *flags)
    assert logs.tallies() == {"0": (2, 2)}


def test_filters_that_an_old_lm_eval_did_not_name(logs):
    logs.init(items=(name := samples(".", "sums", 1, 0.0, 1.0)))
    assert "--where 'filter=1'" in logs("tell", name, status=2)
    logs("tell", name, "--where", "filter=2")
    assert "not repeats" in logs("tell", name, "--where", "filter=1", "--append", status=2)
    assert logs.tallies() == {"0": (1, 1)}


def inspect(run, *, scores=None, prompt="2+2?", **about):
    scores = {name: {"value": value} for name, value in (scores or {"match": "C"}).items()}
    sample = {"id": 1, "epoch": 1, "input": prompt, "scores": scores}
    return write(
        f"{run}.json", {"eval": {"task": "t", "model": "m", "run_id": run} | about, "samples": [sample]}
    )


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"task": "other"},
        {"prompt": "2+3?" * 100},
        {"task_args": {"style": "terse"}},
        {"model_generate_config": {"temperature": 1}},
        {"scores": {"includes": "C"}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_study_remembers_how_its_inspect_logs_were_made(logs, change):
    logs.start(inspect("a"))
    logs("tell", inspect("b", task_args={"seed": 2}, model_generate_config={"max_connections": 3}))
    assert "not repeats" in logs("tell", inspect("c", **change), status=2)
    logs("edit", "--forget", 1)
    logs("tell", "c.json")
    assert logs.counts() == {"1": 1}


def test_a_model_that_was_only_renamed(logs):
    logs.start(inspect("a"))
    assert "--where 'model=m' --where 'model=n'" in logs("tell", inspect("b", model="n"), status=2)
    assert "Warning" not in logs("tell", "b.json", "--where", "model=m", "--where", "model=n")
    assert logs.counts() == {"1": 2}


@pytest.mark.parametrize("name", ["Count", "ticket", "rater", "cost", "item", "value"])
@pytest.mark.parametrize("tool", ["inspect", "lm-eval", "label-studio"])
def test_a_tool_s_own_field_takes_no_role(logs, tool, name):
    answers = [
        {"from_name": own, "type": "number", "value": {"number": 3**k}} for k, own in enumerate(["acc", name])
    ]
    log = {
        "inspect": lambda: inspect("a", scores={"acc": "C", name: 3}),
        "lm-eval": lambda: samples(".", "t", 1, 1.0, doc_id=1, **{name: 3}, metrics=["acc", name]),
        "label-studio": lambda: write(
            "r.json", [{"id": 1, "data": {}, "annotations": [{"result": answers}]}]
        ),
    }[tool]()
    logs.init("--costs", 1, "--format", tool, items=log)
    assert "several scores" in logs("tell", log, status=2)
    assert "Spent 1 of 100" in logs("tell", log, "--value-column", "acc")
    assert logs.tallies() == {"1": (1, 1)} and not logs.state()["raters"]
