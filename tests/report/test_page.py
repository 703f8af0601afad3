"""The report, in a real browser."""

import csv
import io
import re
import shlex
import shutil

import numpy as np
import pytest
from scipy import stats
from studies import coins, finish

import cutline
from cutline.files.cells import escaped
from cutline.report import tickets
from cutline.report.forecast import equal_budget, errors_with_more

AWKWARD = ["<script>alert(1)</script>", "</script><img src=x onerror=alert(2)>", "a & b", "x" * 300]
AWKWARD += ["=1+1", "'@home", " padded", 'a,"b";=c', "two\nlines", "é"]


def column(page, name):
    cells = "button" if name == "item" else f"[data-column={name}]"
    return page.locator(f"#items tbody {cells}").all_text_contents()


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*\.?\d*", text)]


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return list(csv.DictReader(io.StringIO(download.value.path().read_bytes().decode("utf-8-sig"))))


def commands(page):
    return [shlex.split(text)[1:] for text in page.locator("#next-steps code").all_inner_texts()]


def test_the_answer_comes_first_and_its_commands_work(visit, plain, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result, page = plain[1], visit(shutil.copy(plain[0], "my study.db"))
    assert page.inner_text("h1") == f"{len(result.above)} of 120 items are above 0.8"
    assert f"About {round(result.expected_errors)} verdicts" in page.inner_text("#answer")
    assert numbers(page.inner_text("#count b")) == [result.how_many().low, result.how_many().high]
    assert float(page.inner_text("#overall b")) == pytest.approx(result.overall.estimate, abs=0.001)
    for side, ids in (("below", result.below), ("above", result.above)):
        total, *parts = numbers(page.inner_text(f".tallies .{side}"))
        assert total == sum(parts) == len(ids)
    assert "2 items paused" in page.inner_text("#idle")
    forecast = [float(text) for text in page.locator("#forecast dd:not(.bar)").all_inner_texts()]
    assert len(forecast) == 5 and forecast == sorted(set(forecast), reverse=True)
    assert column(page, "item")[:5] == [verdict.item for verdict in result.closest(5)]

    assert [cli(*command).status for command in commands(page)] == [0, 0]
    with cutline.Study.open("my study.db") as study:
        assert study.remaining == 2400
    # Where no list is sure enough, the page offers all the verdicts instead.
    name, rows = ("selected.csv", result.select()) if result.select() else ("verdicts.csv", result)
    assert len((tmp_path / name).read_text().splitlines()) == 1 + len(rows)


def test_the_table_sorts_searches_and_keeps_its_place(visit, plain):
    page, result = visit(plain[0]), plain[1]
    page.get_by_role("button", name="Item", exact=True).click()
    assert column(page, "item") == [f"p{k}" for k in range(25)]
    page.focus("#next")
    for _ in range(6):
        page.keyboard.press("Enter")
    assert column(page, "item")[0] == "p100" and page.evaluate("document.activeElement.id") == "next"
    page.get_by_role("button", name="Values").dblclick()
    assert list(map(int, column(page, "n"))) == sorted((each.n for each in result), reverse=True)[:25]
    page.get_by_role("button", name="Estimate").click()
    assert [result[item].estimate for item in column(page, "item")] == sorted(v.estimate for v in result)[:25]

    page.fill("input", "P11")
    assert column(page, "item")[0] == "p11"
    assert set(column(page, "item")) == {"p11", *(f"p{k}" for k in range(110, 120))}
    page.fill("input", "p1")
    page.select_option("[name=side]", "above")
    page.select_option("[name=status]", "doubtful")
    before = column(page, "item")
    assert (
        set(before)
        == {each for each in result.above if "p1" in each and result[each].p_correct < 0.9}
        != set()
    )
    page.reload()
    assert column(page, "item") == before and page.input_value("input") == "p1"
    page.fill("input", "nothing")
    assert page.inner_text("[role=status]") == "No item matches."
    page.click("#idle a")
    assert sorted(column(page, "item")) == ["p3", "p4"]
    assert page.locator("#items .badge").all_inner_texts() == ["paused"] * 2


def test_every_matching_row_is_copied_downloaded_and_printed(visit, plain):
    page, result = visit(plain[0]), plain[1]
    page.click(".tallies .below p a")
    rows = downloaded(page)
    assert sorted(row["item"] for row in rows) == sorted(result.below) and len(rows) > 25
    for row in rows:
        for name in ("estimate", "low", "high", "n", "p_correct", "p_above"):
            assert float(row[name]) == pytest.approx(getattr(result[row["item"]], name), abs=1e-6)
    page.click("#copy-ids")
    assert page.evaluate("navigator.clipboard.readText()").split() == [row["item"] for row in rows]
    page.click("#copy-rows")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert list(csv.DictReader(copied.splitlines(), delimiter="\t")) == rows

    def paper():
        return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")

    page.emulate_media(color_scheme="dark")
    assert max(numbers(paper())) < 50
    page.evaluate("addEventListener('beforeprint', () => { printed = items.textContent })")
    page.pdf()
    printed = page.evaluate("printed")
    assert f"{len(rows)} of 120 items: below" in printed and printed.count("below") == len(rows) + 1
    assert len(column(page, "item")) == 25
    page.emulate_media(media="print")
    assert not page.is_visible("input") and page.is_visible("#items table") and min(numbers(paper())) == 255


def test_users_text_stays_text_and_fits_a_phone(visit, measured, tmp_path):
    note = "</script><img src=x>\n  second line"
    measured(
        tmp_path / "s.db", AWKWARD, lambda random, mean: cutline.Measurement(random.random() < mean, note)
    )
    page = visit(tmp_path / "s.db")
    assert sorted(column(page, "item")) == sorted(each.replace("\n", "\\n") for each in AWKWARD)
    assert sorted(row["item"] for row in downloaded(page)) == sorted(map(escaped, AWKWARD))
    assert "<b>timed out</b>" in page.inner_text("#failures")
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#items tbody button").first.press("Enter")
    assert page.locator(".detail pre").last.inner_text() == note
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    box = page.locator("#items tbody [data-column=estimate]").first.bounding_box()
    assert box["x"] + box["width"] <= 360

    source = visit(tmp_path / "s.db", "--no-notes").content()
    assert "second line" not in source and "timed out" not in source


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": (0.5, 0.9), "tolerance": 0.01},
        {"threshold": 4, "scale": (1, 5), "draw": lambda random, mean: 1 + random.binomial(4, mean)},
        {"threshold": 1e9 + 0.8, "scale": "real", "draw": lambda random, mean: random.normal(1e9 + mean)},
    ],
)
def test_other_questions(visit, measured, tmp_path, options):
    result = measured(tmp_path / "s.db", list(range(40)), **options)
    page = visit(tmp_path / "s.db")
    assert page.inner_text("h1").startswith(f"{len(result.within or result.above)} of 40 items")
    assert "nan" not in page.inner_html("main").lower().replace("dominant", "")


@pytest.mark.parametrize(
    ("options", "headline"),
    [
        ({"threshold": None, "top": 5}, "The top 5 of 40 items"),
        ({"threshold": None, "bottom": 5}, "The bottom 5 of 40 items"),
        ({"threshold": 0.6, "find": 5}, "Found {} items above 0.6"),
        ({"threshold": 0.99, "find": 30, "budget": 100}, "Found {} of the 30 items sought above 0.99"),
    ],
)
def test_the_items_sought_are_named(visit, measured, tmp_path, options, headline):
    result = measured(tmp_path / "s.db", list(range(40)), policy="uniform", **options)
    sought = result.select() if "find" in options else result.above if "top" in options else result.below
    page = visit(tmp_path / "s.db")
    assert page.inner_text("h1") == headline.format(len(sought))
    assert sorted(map(int, page.locator("#named td a").all_inner_texts())) == sorted(sought)


def test_a_few_among_many_are_named_and_small_estimates_have_digits(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(tickets, "MOST_ITEMS", 50)
    ones = {f"t{k}": 100 + k if k < 44 else k % 3 for k in range(1000)}
    with cutline.Study(list(ones), threshold=0.02, budget=1, samples=500, storage=tmp_path / "s.db") as study:
        study.import_results((item, np.arange(500) < count) for item, count in ones.items())
    page = visit(tmp_path / "s.db")
    assert set(page.locator("#named td a").all_inner_texts()) == {f"t{k}" for k in range(44)}
    assert page.locator("#lineup circle.above").count() == 44
    assert page.locator("#saved").count() == 0
    page.click("#named a[title=t7]")
    assert column(page, "item")[0] == "t7" and "500 values, with mean 0.214" in page.inner_text(".detail")
    assert "those of 50 of the 1,000 items" in page.inner_text("#items")
    page.fill("input", "t999")
    page.click("#items tbody button")
    assert "leaves out this item's values" in page.inner_text(".detail")
    assert re.fullmatch(r"0\.00+[1-9]\d", column(page, "estimate")[0])


def test_features_predictions_costs_and_changes(visit, measured, tmp_path):
    x, y = np.random.default_rng(1).random((2, 100))
    means = dict(enumerate(stats.norm.cdf(5 * (x + y - 1))))
    old = measured(tmp_path / "old.db", means, threshold=0.5, policy="uniform")
    means |= dict.fromkeys(np.argsort(x + y)[-8:].tolist(), 0.0)
    known = {"features": {"<i>x</i>": x, "y": y}, "earlier": old, "costs": 0.01 + x / 100}
    measured(tmp_path / "s.db", means, threshold=0.5, budget=20, policy="uniform", **known)
    with cutline.Study.open(tmp_path / "s.db") as study:
        study.add_items([100], costs=0.01, features={"<i>x</i>": [0.1], "y": [0.1]})
        new = study.result()

    page = visit(tmp_path / "s.db")
    assert "of a budget of 20" in page.inner_text("#spent") and "measurements" not in page.inner_text(
        "#answer"
    )
    assert page.inner_text("#map h2") == "The map over <i>x</i> and y"
    assert page.locator("#map circle").count() == 101 and page.locator("#map circle.predicted").count() == 1
    assert "A ring is a prediction. " in page.text_content("#map .caption").replace("\n", " ")
    # Higher means lie up and to the right.
    above, below = (page.locator(f"#map .shade.{side}").last.bounding_box() for side in ("above", "below"))
    assert above["x"] > below["x"] and above["y"] + above["height"] < below["y"] + below["height"]
    assert "explains" in page.inner_text("#helped") and "1 predicted" in page.inner_text(".tallies")
    rows = {int(row["item"]): row for row in downloaded(page)}
    assert rows[100]["status"] == "predicted" and rows[100]["old_estimate"] == "" and "p_worse" not in rows[0]
    assert [float(rows[each.item]["old_estimate"]) for each in old] == pytest.approx(
        [v.estimate for v in old]
    )

    for flags, changes in (
        ((), cutline.compare(old, new)),
        (("--lower-is-better",), cutline.compare(old, new, lower_is_better=True)),
    ):
        page = visit(tmp_path / "s.db", "--since", tmp_path / "old.db", *flags)
        assert f"{len(changes.worse) or 'none'} got worse" in page.inner_text("#since")
        found = {int(row["item"]): float(row["p_worse"]) for row in downloaded(page) if row["p_worse"]}
        assert found == pytest.approx({each.item: each.p_worse for each in changes}, abs=1e-6)


def test_raters_and_items_set_aside(visit, cli, tmp_path):
    path = tmp_path / "s.db"
    with cutline.Study(
        range(61), threshold=0.5, budget=400, policy="uniform", storage=path, name="a b"
    ) as study:
        for rater in ("r1", "r2", "r3", "r4", "r 5"):
            for ticket in study.ask(61, rater=rater):
                value = ticket.item // 2 % 2 if rater == "r 5" else ticket.item % 2
                study.tell(ticket, None if ticket.item == 60 else value, rater=rater)
    page = visit(path, "--name", "a b")
    assert page.locator("#raters tbody td:first-child").all_inner_texts()[0] == "r 5 suspect"
    page.select_option("[name=show]", "set_aside")
    assert column(page, "item") == ["60"] and page.inner_text("#items .badge") == "set aside"
    assert [cli(*command).status for command in commands(page)[:2]] == [0, 0]
    with cutline.Study.open(path, name="a b") as study:
        assert study.result().set_aside == [] and study.result()[0].n == 4


def test_a_study_with_nothing_measured(visit, tmp_path):
    cutline.Study(["a"], threshold=0.5, budget=5, storage=tmp_path / "s.db").close()
    assert visit(tmp_path / "s.db").inner_text("h1") == "Nothing has been measured yet"


def test_the_document_does_not_grow_with_the_items(visit, tmp_path):
    ids, random = [f"p{k}" for k in range(20_000)], np.random.default_rng(0)
    with cutline.Study(ids, threshold=0.5, budget=1, storage=tmp_path / "s.db") as study:
        study.import_results(zip(ids, random.integers(0, 2, len(ids)).tolist(), strict=True))
    page = visit(tmp_path / "s.db")
    page.fill("input", "p19999")
    assert column(page, "item") == ["p19999"] and page.locator("*").count() < 3000


def test_a_databases_address_is_left_out(cli, postgres, tmp_path):
    url = postgres.new_database()
    with cutline.Study(["a"], threshold=0.5, budget=5, policy="uniform", storage=url) as study:
        study.tell(study.ask()[0], 1, rater="r1")
    assert cli("report", url, "--since", url, "-o", tmp_path / "r.html").status == 0
    page = (tmp_path / "r.html").read_text()
    assert "$STUDY" in page and "postgres" not in page and url.rpartition("/")[2] not in page


def test_the_saving_is_what_equal_repeats_then_need():
    # One run is too noisy to judge, and its course turns on how the processor rounds.
    ratios = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        means = random.random(2000)
        study = cutline.Study(range(2000), threshold=0.5, budget=20_000)
        result = finish(study, coins(means, random), 4000)
        n = int(equal_budget(result) / 2000) | 1
        below = stats.binom.cdf(n // 2, n, means)
        ratios.append(np.where(means >= 0.5, below, 1 - below).sum() / result.expected_errors)
    # A run's ratio has a standard deviation of about 0.06.
    assert np.mean(ratios) == pytest.approx(1, abs=4 * 0.06 / np.sqrt(len(ratios)))
    # A budget in another unit buys the same.
    assert equal_budget(result, np.full(2000, 3.0)) == pytest.approx(3 * equal_budget(result))
    assert errors_with_more(result, [300], np.full(2000, 0.1)) == pytest.approx(
        errors_with_more(result, [3000])
    )


def test_equal_repeats_claim_no_saving():
    random = np.random.default_rng(0)
    for _ in range(10):
        means = random.choice([0.15, 0.5, 0.85], 100, p=[0.45, 0.1, 0.45])
        study = cutline.Study(range(100), threshold=0.5, budget=400, policy="uniform")
        study.tell_many((ticket, random.random() < means[ticket.item]) for ticket in study.ask(400))
        assert equal_budget(study.result()) is None


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("results.csv", (), "End the name"),
        ("no/r.html", (), "its folder"),
        ("r.html", ("--lower-is-better",), "--since"),
    ],
)
def test_a_bad_request_is_refused(cli, tmp_path, name, options, cause):
    cutline.Study(["a"], threshold=0.5, budget=5, storage=tmp_path / "s.db").close()
    outcome = cli("report", tmp_path / "s.db", "-o", tmp_path / name, *options)
    assert outcome.status == 2 and cause in outcome.err and not (tmp_path / name).exists()
