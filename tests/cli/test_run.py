import csv
import itertools
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from cutline import Study
from cutline.runners import calls, command, processes, progress

LONG = 60
# Leaves a plain child, one in another group, one in another session and one that ignores SIGTERM.
FAMILY = """
exec 3>> pids
sleep 600 & echo $! >&3
"$1" -c 'import os, time; os.setpgid(0, 0); print(os.getpid(), flush=True); time.sleep(600)' >&3 &
"$1" -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)' >&3 &
(trap '' TERM; exec sh -c 'echo $$; exec sleep 600') >&3 &
echo $$ >&3
wait
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write_items("a", "b")


def write_items(*ids):
    Path("items.txt").write_text("\n".join(ids) + "\n")


def arguments(script, *options, budget=4):
    settings = ["--threshold", "50%", "--budget", str(budget), "--policy", "uniform", "--json", *options]
    return ["run", "items.txt", *settings, "--", "sh", "-c", script, "{}", sys.executable, "{repeat}"]


@pytest.fixture
def run(cli):
    """Run a script that finds the id in $0 and the repeat in $2."""

    def run(script, *options, budget=4):
        outcome = cli(*arguments(script, *options, budget=budget))
        outcome.json = json.loads(outcome.out or "null")
        return outcome

    return run


def column(document, name):
    return [verdict[name] for verdict in document["items"]]


def pids():
    return list(map(int, Path("pids").read_text().split())) if Path("pids").exists() else []


def alive():
    found = []
    for pid in pids():
        try:
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
        except psutil.NoSuchProcess:
            pass
    return found


def wait_until(condition):
    deadline = time.monotonic() + LONG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_exit_status_is_the_value_on_the_binary_scale(run):
    outcome = run('echo noise; echo more >&2; [ "$0" = a ] || exit 7', "-j", "3")
    assert (outcome.status, outcome.err) == (0, "")
    assert column(outcome.json, "mean") == [1, 0] and outcome.json["spent"] == 4


def test_prints_a_table_and_writes_the_verdicts(cli):
    Path("items.csv").write_text("note,Name\nx,007\ny,b\n")
    options = "--threshold 0.5 --budget 4 -o out.csv --item-column name"
    outcome = cli("run", "items.csv", *options.split(), "--", "test", "{}", "=", "007")
    assert outcome.out.startswith("1 above, 1 below")
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["item"], row["side"]) for row in rows] == [("007", "above"), ("b", "below")]


def test_the_last_line_is_the_value_on_other_scales(run):
    outcome = run(r'printf "\377 9\n50%%\r $2.5 \r\n\n"; echo 8 >&2', "--scale", "0..5", budget=6)
    assert column(outcome.json, "mean") == [1.5, 1.5]


def test_the_last_line_is_found_after_much_output(run):
    assert column(run("seq 200000", "--scale", "real", budget=2).json, "mean") == [200000, 200000]


@pytest.mark.parametrize(
    ("script", "scale", "reason"),
    [
        ("kill -9 $$", "binary", "killed by signal 9"),
        ("echo 1; echo oops >&2; exit 2", "real", "exit status 2, after saying 'oops'"),
        ("true", "real", "printed no value"),
        ("echo nan", "real", "it gave nan"),
        ("yes", "binary", "past the limit of 1 MB"),
    ],
)
def test_failed_measurements(run, monkeypatch, script, scale, reason):
    monkeypatch.setattr(command, "MOST_OUTPUT", 10**6)
    outcome = run(script, "--scale", scale, "-o", "out.csv", budget=100)
    assert outcome.status == 3 and reason in outcome.err
    assert column(outcome.json, "side") == [None, None] and outcome.json["failed"] == 8
    assert not Path("out.csv").exists()


def test_a_command_that_cannot_start_is_no_no(cli):
    write_items("true", "false", "absent")
    outcome = cli("run", "items.txt", "--threshold", "0.5", "--budget", 3, "--json", "--", "{}")
    assert column(json.loads(outcome.out), "side") == ["above", "below", None]
    assert "No such file" in outcome.err


@pytest.mark.parametrize("last", ["echo done", "echo 6", "printf 1%070000d 0"])
def test_a_last_line_off_the_scale_loses_no_other_result(run, last):
    outcome = run(f'if [ "$2" = 0 ]; then echo 1; else {last}; fi', "--scale", "0..5", "-o", "out.csv")
    assert outcome.status == 2 and "scale 0..5" in outcome.err
    assert column(outcome.json, "n") == [1, 1] and Path("out.csv").exists()


def test_says_why_when_no_call_says_yes(run):
    assert "exit status 2, after saying 'no such file'" in run("echo no such file >&2; exit 2").err


def test_ids_stay_text(cli):
    ids = ["a; rm -rf b", "$(touch c)", "{repeat}", "{}", r"\1 \g<0>", "*", "é 'x'"]
    write_items(*ids)
    Path("b").touch()
    words = ["sh", "-c", 'printf "%s\\n" "$1" >> seen', "sh", "<{}|{repeat}|{other}>"]
    assert cli("run", "items.txt", "--threshold", "0.5", "--budget", len(ids), "--", *words).status == 0
    assert sorted(Path("seen").read_text().splitlines()) == sorted(f"<{id_}|0|{{other}}>" for id_ in ids)
    assert Path("b").exists() and not Path("c").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "no-such-program", "{}"], "Can't find the program 'no-such-program'"),
        (["--", "touch ran {}"], "There is no shell"),
        (["--", "items.txt", "{}"], "make it executable"),
        (["-o", "absent/out.csv", "--", "touch", "ran", "{}"], "can't be written"),
        (["-o", "items.csv", "--", "touch", "ran", "{}"], "overwrite"),
        (["-j", "0", "--", "touch", "ran", "{}"], "workers must be"),
        (["--timeout", "0", "--", "touch", "ran", "{}"], "timeout must be"),
        (["--until", "noon", "--", "touch", "ran", "{}"], "until must be"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, words, message):
    Path("items.csv").write_text("item\na\n")
    outcome = cli("run", "items.csv", "--threshold", "0.5", "--budget", 4, *words)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert not Path("ran").exists()


def test_warns_of_a_command_that_is_not_told_its_item(cli):
    assert "has no {}" in cli("run", "items.txt", "--threshold", "0.5", "--budget", 2, "--", "true").err


def test_retries_and_failure_value(run, monkeypatch):
    monkeypatch.setattr(calls, "FIRST_BACKOFF", 0.001)
    script = '[ "$0" = a ] && [ -e "$0$2" ] && exit; touch "$0$2"; kill -9 $$'
    document = run(script, "--retries", "1", "--failure-value", "0", "--rate-limit", "500").json
    assert column(document, "mean") == [1, 0] and column(document, "failed") == [0, 2]


def test_a_time_out_ends_the_whole_family(run, monkeypatch):
    monkeypatch.setattr(processes, "GRACE", 0.3)
    outcome = run(FAMILY, "--timeout", "1", budget=1)
    assert outcome.status == 3 and "no value after 1 s" in outcome.err
    assert pids()
    wait_until(lambda: not alive())


def test_what_a_command_leaves_behind_is_ended_and_not_waited_for(run):
    outcome = run("sleep 600 & echo $! >> pids; echo 3", "--scale", "real", budget=2)
    assert column(outcome.json, "mean") == [3, 3]
    assert len(pids()) == 2 and not alive()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_shows_what_is_known_and_leaves_no_process(run, number):
    # `cat` would wait for ever on cutline's own input.
    words = arguments(
        script := f'cat; [ "$2" = 0 ] || [ -e go ] && exit\n{FAMILY}', "--study", "study.db", budget=6
    )
    # A test run in the background may have inherited these signals as ignored.
    launch = (
        "from signal import *; signal(SIGINT, default_int_handler); signal(SIGHUP, SIG_DFL);"
        "from cutline.cli import main; main()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", launch, *words], text=True, **pipes) as process:
        try:
            wait_until(lambda: len(pids()) == 5 or process.poll() is not None)
            assert process.returncode is None, process.stderr.read()
            process.send_signal(number)
            if number == signal.SIGINT:
                assert process.stderr.readline().startswith("Waiting for 1 call")
                process.send_signal(number)
            process.wait(LONG)
            if number == signal.SIGKILL:
                wait_until(lambda: not alive())
                return
            assert not alive()
            out, err = process.communicate()
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert err == "Interrupted. The same command resumes.\n"
    assert column(json.loads(out), "n") == [1, 1]

    Path("go").touch()
    resumed = run(script, "--study", "study.db", budget=6)
    assert column(resumed.json, "n") == [3, 3] and "leased" not in resumed.err


def history():
    with Study.open("s.db") as study:
        return sorted(study.history(), key=lambda row: row["item"])


def test_output_is_kept_as_the_note_of_a_value_and_of_a_failure(run):
    script = 'echo "out $0"; echo err >&2; [ "$0" = a ] && exit 1; kill -9 $$'
    assert run(script, "--keep-output", "--study", "s.db", budget=2).status == 0
    no, killed = history()
    assert (no["value"], no["note"]) == (0, "out a\nerr")
    assert killed["note"].startswith("CommandFailed: killed") and killed["note"].endswith("out b\nerr")


def test_seconds_are_the_cost_even_of_a_call_that_times_out(run):
    options = ("--cost-seconds", "--study", "s.db", "--timeout", "0.6", "--max-per-item", "1")
    outcome = run('[ "$0" = a ] || exec sleep 60; sleep 0.1', *options, budget=1.95)
    quick, *slow = history()
    assert quick["cost"] >= 0.1 and slow and all(row["cost"] >= 0.6 for row in slow)
    assert outcome.json["spent"] == pytest.approx(sum(row["cost"] for row in history()))


@pytest.mark.parametrize(
    "printed",
    [r"1\n0\nnan\n1\n", r"step 3\n1 0 1\n\n", "[true, false, null, true]", "1,0,1", r"1 0\r\n1\r\n"],
)
def test_several_values_are_read_from_the_last_lines(run, printed):
    document = run(f"printf '{printed}'", "--samples", "4", budget=2).json
    assert (column(document, "n"), column(document, "mean")) == ([3, 3], [2 / 3] * 2)


@pytest.mark.parametrize(
    ("printed", "message"), [("1 0 1 1 1", "samples=5"), ("done", "'done'"), (r"0,5\n0,7", "decimal point")]
)
def test_values_that_cannot_be_read_are_refused(run, printed, message):
    outcome = run(f"printf '{printed}'", "--samples", "4", "--scale", "real")
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize("status", [125, 126, 127, 137])
def test_a_script_that_breaks_midway_gives_no_verdict_from_that(run, status):
    outcome = run(f'[ "$2" -lt 2 ] || exit {status}', budget=100)
    assert outcome.status == 3 and f"exit status {status}" in outcome.err
    assert (column(outcome.json, "n"), column(outcome.json, "mean")) == ([2, 2], [1, 1])


def test_another_command_is_refused_but_a_new_key_is_not(cli):
    def run(budget, *words):
        return cli(
            "run", "items.txt", "--threshold=.5", "--budget", budget, "--study=s.db", "--", *words, "{}"
        )

    assert run(2, "true", "--api-key", "first-key-1").status == 0
    refused = run(9, "false")
    assert refused.status == 2 and "another command" in refused.err and "--name" in refused.err
    assert "Nothing was measured" in run(2, "true", "--api-key", "first-key-1").err
    assert run(4, "true", "--api-key", "second-key-2").status == 0 and len(history()) == 4


@pytest.mark.parametrize("script", ["echo {0} >&2; exit 1", "echo {0} >&2; exit 127", "echo {0}"])
@pytest.mark.parametrize("scale", ["binary", "real"])
def test_a_key_that_a_command_prints_is_masked(run, script, scale):
    outcome = run(
        script.format("denied: token=Zq7xW2pL9v"), "--scale", scale, "--keep-output", "--study=s.db"
    )
    assert "Zq7xW2pL9v" not in outcome.out + outcome.err and b"Zq7xW2pL9v" not in Path("s.db").read_bytes()
    assert "denied: token=***" in history()[0]["note"]


@pytest.mark.parametrize(
    "words",
    [
        ["init", "items.txt", "{}", "--threshold=.5", "--budget=4"],
        ["status", "s.db", "{}"],
        ["run", "items.txt", "--threshold=.5", "--budget", "{}", "--", "true"],
        ["run", "items.txt", "--threshold=.5", "--budget=4", "--seed", "{}", "--", "true"],
        ["tell", "s.db", "{}"],
        ["{}"],
    ],
)
def test_a_url_in_the_wrong_place_keeps_its_password(cli, words):
    outcome = cli(*(word.format("postgresql://me:hunter2@db.invalid/evals") for word in words))
    assert outcome.status == 2 and "hunter2" not in outcome.out + outcome.err


@pytest.mark.parametrize("twice", [["--seed=1", "--seed", "2"], ["-j", "1", "--workers", "2"]])
def test_an_option_that_is_given_twice_is_refused(run, twice):
    outcome = run("touch ran", *twice)
    assert outcome.status == 2 and "is given 2 times" in outcome.err and not Path("ran").exists()
    assert run("true", "--json", "--strict", "--strict").status == 0


def test_two_systems_are_timed_after_warming_up(cli):
    script = 'echo "$0 $1" >> calls; [ "$0 $1" != "b new" ] || sleep 0.1'
    options = ["--systems=old,new", "--time", "--warmup=2", "--threshold=3", "--policy=uniform", "--json"]
    outcome = cli("run", "items.txt", *options, "--budget=12", "--", "sh", "-c", script, "{}", "{system}")
    a, b = column(json.loads(outcome.out), "mean")
    assert b > a and json.loads(outcome.out)["scale"] == "positive"
    assert Counter(Path("calls").read_text().splitlines()) == dict.fromkeys(
        ["a old", "a new", "b old", "b new"], 5
    )


def test_a_cell_reaches_the_command_as_text_and_is_remembered(cli):
    def run(prompt, *words):
        with Path("items.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["item", "prompt", "unused"], ["a", prompt, next(unused)]])
        return cli("run", "items.csv", "--threshold=.5", "--budget=1", "--study=s.db", "--", *words)

    unused, prompt = itertools.count(), '$(touch ran); {} {repeat} {prompt} "é"\nline 2'
    words = ["sh", "-c", 'printf %s "${prompt}$0" > got', "<{Prompt}>"]
    for wrong, message in [
        (["sh", "-c", "echo {prompt}"], "inside a script"),
        (["touch", "ran", "--text={promt}"], "Did you mean {prompt}?"),
        (["touch", "ran", "{answer}"], "no column 'answer'"),
        (["touch", "ran", "{system}"], "Give --systems"),
    ]:
        assert message in run(prompt, *wrong).err
    assert run(prompt, *words).status == run(prompt, *words).status == 0
    assert Path("got").read_text() == f"<{prompt}>" and not Path("ran").exists()
    assert "other data, for 1 item: 'a'" in run("edited", *words).err


def test_a_long_run_says_how_far_it_is(run, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_GAP", 0.05)
    assert re.search(r"^Spent [0-4] of 4 after 0:00:\d\d\.$", run("sleep 0.05").err, re.MULTILINE)
