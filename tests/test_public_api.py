"""public_api.txt lists what the docs show of the interface. A change to it is a change to a promise."""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import pytest
import typer

import cutline
from cutline.cli import build_app
from cutline.policies.choosing import State
from cutline.pytest_plugin import plugin as pytest_plugin
from cutline.runners.options import keywords

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public_api.txt")
# Users get these from cutline, and never build them.
HANDED_OUT = (cutline.Result, cutline.Simulation, cutline.Verdict)
HOOKS = {"prepared", "score", "pick", "start_task", "schedule_sample", "complete_sample", "complete_task"}


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = {each.KEYWORD_ONLY: "keyword", each.VAR_POSITIONAL: "any number"}.get(each.kind, place)
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.name != "self" and each.kind != each.VAR_KEYWORD:
            yield f"{name}({each.name}{default}): {where}"


def described(name, thing):
    yield name
    if inspect.isclass(thing) and issubclass(thing, Exception):
        yield f"{name} is a {thing.__base__.__name__}"
    elif inspect.isclass(thing):
        if thing not in HANDED_OUT:
            yield from parameters(name, thing)
        fields = [field.name for field in dataclasses.fields(thing)] if thing in HANDED_OUT[1:] else []
        for member in sorted({*vars(thing), *fields, *getattr(thing, "_fields", ())} - HOOKS):
            if not member.startswith("_"):
                yield from described(f"{name}.{member}", getattr(thing, member, None))
    elif inspect.ismodule(thing):
        for member in thing.__all__:
            yield from described(f"{name}.{member}", getattr(thing, member))
    elif inspect.isroutine(thing):
        yield from parameters(name, thing)


def handed_out(name, thing):
    """The members of an object whose class users never name."""
    for member in dir(thing):
        if not member.startswith("_") and not hasattr(tuple, member) and not hasattr(Mapping, member):
            yield from described(f"{name}.{member}", getattr(type(thing), member, None))


def python_lines():
    from cutline.integrations import inspect_ai

    yield from described("cutline", cutline)
    yield from described(inspect_ai.__name__, inspect_ai)
    yield from (f"cutline.classify({option}): keyword" for option in keywords()[0])
    yield from (f"choose(state) gets {name}" for name in State._fields)
    study = cutline.Study(["a"], threshold=0.5, budget=1, costs=1, policy="lsa")
    study.tell(study.ask(rater="r")[0], 1)
    result = study.result()
    yield from (f"cutline.Result.{name}" for name in vars(result) if not name.startswith("_"))
    yield from (f"cutline.Result.raters gives {key}" for key in result.raters[0])
    yield from (f"cutline.Study.history gives {key}" for key in next(study.history()))
    changes = cutline.compare(result, result)
    comparison = cutline.simulate([0.4], threshold=0.5, budgets=[4], policy=["lsa", "uniform"], runs=2)
    for name, thing in {
        "an Estimate": result.overall,
        "the Changes": changes,
        "a Change": changes["a"],
        "a Comparison": comparison,
        "a paired test": comparison["lsa"].paired_t_test(comparison["uniform"]),
    }.items():
        yield from (name, *handed_out(name, thing))


def command_lines():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"cutline {name}"
        for place, each in enumerate(command.params):
            need = " (required)" if each.required else ""
            flags = each.opts if each.param_type_name == "option" else [f"argument {place}"]
            yield from (f"cutline {name} {flag}{need}" for flag in flags)
    parser = pytest.Parser(_ispytest=True)
    pytest_plugin.pytest_addoption(parser)
    yield from (f"pytest {option.names()[0]}" for option in parser.getgroup("cutline").options)


def keys(prefix, document):
    if isinstance(document, list) and document:
        yield from keys(f"{prefix}[]", document[0])
    elif isinstance(document, dict):
        for key, value in document.items():
            yield f"{prefix}.{key}"
            yield from keys(f"{prefix}.{key}", value)


def json_lines(cli):
    Path("items.txt").write_text("a\n")
    Path("log.csv").write_text("item,value,count\na,1,9\na,0,1\n")
    common = "--threshold 0.5 --budget 4 --policy lsa --json"
    for command in (
        f"run items.txt --study s.db {common} -- true",
        "status s.db --json",
        "status s.db --select 50% --require above --json",
        "show s.db a --json",
        "compare s.db s.db --json",
        f"replay log.csv {common} --runs 2",
        f"plan --means 0.4 {common} --runs 2",
        f"simulate --means 0.4 {common} --runs 2",
    ):
        words = command.split()
        yield from keys(f"cutline {words[0]} --json: ", json.loads(cli(*words).out))


def words_of(text):
    """The docs say that an option has the name of its keyword, so --max-per-item is max_per_item."""
    return [word.lower().replace("-", "_") for word in re.findall(r"\w[\w-]*", text)]


def is_shown(line, words):
    """Whether the docs have the name, flag or key that a line is about: the last one in it."""
    subject = re.sub(r"( = .*)?\): .*| is a \w+$| \(required\)$|argument \d+", "", line)
    return words_of(subject)[-1] in words


def test_the_list_is_what_the_docs_show_of_the_interface(cli, tmp_path, monkeypatch):
    pytest.importorskip("inspect_ai")
    monkeypatch.chdir(tmp_path)
    docs = " ".join(
        page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    )
    words = set(words_of(docs))
    found = {line for line in (*python_lines(), *command_lines(), *json_lines(cli)) if is_shown(line, words)}
    pinned = set(PINNED.read_text().splitlines())
    (tmp_path / "found.txt").write_text("".join(f"{line}\n" for line in sorted(found)))
    assert not pinned - found, "This breaks programs. Give the upgrade step in CHANGELOG.md."
    assert not found - pinned, f"To promise these, copy {tmp_path / 'found.txt'} to {PINNED}."


@pytest.mark.parametrize("arguments", [["-c", "import cutline"], ["-m", "cutline", "--help"]])
def test_starting_loads_no_heavy_library(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "cutline" in loaded
    assert not loaded & {"numba", "scipy", "sqlalchemy", "matplotlib"}
