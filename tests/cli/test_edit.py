from pathlib import Path

from cli_files import save


def test_budget_and_items_grow(desk):
    save("more.csv", [{"item": "a", "text": "Reworded"}, {"item": "e", "text": "New"}])
    assert "added: 1; already there: 1" in desk("edit", "--add-budget", 50, "--add-items", "more.csv")
    texts = {row["item"]: row["text"] for row in desk.ask(5)}
    assert (texts["a"], texts["b"], texts["e"], desk.state()["budget"]) == ("Reworded", "About b", "New", 150)


def test_pause_and_resume(desk):
    desk("edit", "--pause", "a", "--pause", "b")
    assert {row["item"] for row in desk.ask(6)} == {"c", "d"}
    desk("edit", "--resume", "a")
    assert {row["item"] for row in desk.ask(2, "next.csv")} == {"a"}


def test_forget_an_item_and_retract_a_rater(desk):
    Path("r.csv").write_text("item,value,note\na,1,r1\nb,1,r1\nb,0,r2\nc,1,r2\nd,1,r1\n")
    desk("tell", "r.csv")
    assert "retracted: 2" in desk("edit", "--forget", "a", "--retract-note", "r2")
    desk("tell", "r.csv")
    assert (desk.counts(), desk.state()["spent"]) == ({"a": 0, "b": 1, "c": 0, "d": 1}, 5)


def test_a_released_batch_frees_its_budget_and_still_counts_if_it_turns_up(desk):
    rows = desk.ask(4)
    assert "0 open, 100 left" in desk("edit", "--release", "all")
    save("r.csv", [row | {"value": 1} for row in rows])
    assert "Spent 4 of 100" in desk("tell", "r.csv")


def test_an_edit_is_made_whole_or_not_at_all(desk):
    for mistake in (("--pause", "z"), ("--retract", "x"), ("--retract-note", "r9"), ("--release", "x")):
        assert repr(mistake[1]) in desk("edit", "--add-budget", 5, *mistake, status=2)
    assert desk.state()["budget"] == 100
    assert "nothing to change" in desk("edit", status=2)


def test_a_heading_in_another_case_is_the_same_column(desk):
    save("more.csv", [{"Item": "e", "TEXT": "About e"}])
    desk("edit", "--add-items", "more.csv")
    assert [row["text"] for row in desk.ask(5) if row["item"] == "e"] == ["About e"]
