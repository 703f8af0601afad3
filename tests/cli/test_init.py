from pathlib import Path

import pytest
from cli_files import save

from cutline import Study


def test_init_takes_every_setting(empty_desk):
    empty_desk(
        *("init", "items.csv", "--threshold", "2..4", "--budget", "1e3", "--scale", "1..5", "--seed", 3),
        *("--policy", "fwt", "--name", "x", "--tolerance", 0.1, "--confidence", "90%", "--strict"),
        *("--until", "settled", "--max-per-item", 7, "--failure-value", 1),
    )
    settings = {"threshold": (2, 4), "scale": (1, 5), "seed": 3, "policy": "fwt", "tolerance": 0.1}
    settings |= {"confidence": 0.9, "strict": True, "until": "settled", "max_per_item": 7, "failure_value": 1}
    with Study.open("s.db", name="x") as study:
        assert study.budget == 1000
    # A study resumes only with the settings that it was made with.
    Study(["a", "b", "c", "d"], budget=1000, storage="s.db", name="x", **settings).close()


def test_init_again_loses_nothing(desk):
    desk.ask(3)
    assert "3 open" in desk.init()
    assert "threshold" in desk.init("--threshold", "80%", status=2)
    assert (desk.state()["pending"], desk.state()["threshold"]) == (3, 0.5)


def test_bad_input_makes_no_study(empty_desk):
    Path("twice.txt").write_text("a\na\n")
    assert "twice.txt, line 2" in empty_desk.init(items="twice.txt", status=2)
    assert "threshold" in empty_desk.init("--threshold", 80, status=2)
    assert not Path("s.db").exists()


def test_an_id_spread_over_two_columns(empty_desk):
    Path("two.tsv").write_text("suite\ttest\nx\t007\n")
    empty_desk.init("--item-column", "suite", "--item-column", "test", items="two.tsv")
    (row,) = empty_desk.ask(1)
    assert (row["item"], row["suite"], row["test"]) == ("x/007", "x", "007")


@pytest.mark.parametrize("option", ["--costs", "--budget"])
def test_a_currency_in_an_option_is_refused_with_the_reason(empty_desk, option):
    assert f"{option} as '0.012', without the $: a shell" in empty_desk.init(option, "$0.012", status=2)


def test_any_command_takes_a_stored_study_with_its_name(empty_desk, cli):
    empty_desk.init("--name", "may")
    save("log.csv", [{"item": "a", "value": 1}])
    for command, *rest in (["ask", "-n", 1], ["tell", "log.csv"], ["edit", "--add-budget", 1], ["show", "a"]):
        assert cli(command, "s.db#may", *rest).status == 0
    assert "Spent 1 of 101" in cli("status", "s.db#may").out
