"""Bad news comes first, and the page says only what is known, in words for a manager."""

import csv
import datetime
import re
import shlex

import numpy as np
import pytest

import cutline
from cutline.report.text import plain_warning
from cutline.study import stored_result

RATES = np.random.default_rng(0).beta(4, 1.5, 300)


def run(path, draw, budget=3000, **options):
    """`draw` takes a ticket's number and its item's rate, and gives a value or a reason for failing."""
    options = {"threshold": 0.8, "policy": "uniform", **options}
    with cutline.Study(range(300), budget=budget, storage=path, **options) as study:
        outcomes = [(ticket, draw(k, RATES[ticket.item])) for k, ticket in enumerate(study.ask(budget))]
        study.tell_many((ticket, None, o) if isinstance(o, str) else (ticket, o) for ticket, o in outcomes)
    return path


def coin(random, factor=1.0):
    return lambda _, rate: random.random() < factor * rate


def test_a_small_fall_in_every_rate(visit, tmp_path):
    random = np.random.default_rng(1)
    old = run(tmp_path / "last week.db", coin(random), 900)
    new = run(tmp_path / "new.db", coin(random, 0.7), 600)
    page = visit(new, "--since", old)
    first = page.inner_text("main").partition("\n")[0]
    assert first.startswith("Things got worse since last week. The overall mean fell by 0.")
    # The fall has a standard error of 0.024.
    assert float(first.split("fell by ")[1].split()[0]) == pytest.approx(0.3 * RATES.mean(), abs=0.1)
    since = page.inner_text("#since")
    assert "Lower is worse" in first and "300 items and 900 values" in since and "overall mean is 0." in since
    assert f"{datetime.datetime.now(datetime.UTC):%Y}" in since
    changes = cutline.compare(*(stored_result(path, "default") for path in (old, new)))
    listed = len(changes.worse) or sum(change.p_worse >= 0.5 for change in changes)
    assert (f"the first 10 of {listed}" in since) == (listed > 10)
    for link in page.locator("#since p a").all():
        link.click()
        assert page.inner_text("[role=status]").endswith(f" of {link.inner_text().split()[0]}")
    page = visit(old, "--since", new)
    assert "Things got better" in page.inner_text("#since") and page.locator(".alert").count() == 0


@pytest.mark.parametrize(
    ("fails", "reason", "options", "headline", "remedy"),
    [
        (lambda k: True, "ConnectionError", {}, "Every measurement failed", "service is up"),
        (lambda k: True, "oops", {"failure_value": 0}, "Every measurement failed", "Find the cause"),
        (lambda k: k >= 580, "401 Unauthorized", {}, "The last 20 measurements failed", "Renew the key"),
        (
            lambda k: k % 5 < 2,
            "timed out",
            {"failure_value": 0},
            "40% of the measurements failed",
            "more time",
        ),
    ],
)
def test_failures_come_first(visit, cli, tmp_path, monkeypatch, fails, reason, options, headline, remedy):
    monkeypatch.chdir(tmp_path)
    page = visit(run("s.db", lambda k, rate: reason if fails(k) else rate > 0.7, 600, **options))
    assert page.inner_text("h1") == headline and reason in page.inner_text("h1 + #failures")
    text = page.inner_text("main")
    assert remedy in page.inner_text("#next-steps li") and "add budget" not in text
    assert ("of 300 items" in page.inner_text(".lead") and " are above 0.8, " in text) == (
        "Every" not in headline
    )
    assert cli(*shlex.split(page.inner_text("#next-steps code"))[1:]).status == 0


def test_the_median_counts_items_that_were_only_predicted(visit, tmp_path):
    with cutline.Study(range(40), threshold=0.5, budget=1, storage=tmp_path / "s.db") as study:
        study.import_results((item, item % 2) for item in [*range(11), 0, 1])
    assert "The median item has 0," in visit(tmp_path / "s.db").inner_text("#effort")


def test_one_real_value_has_few_digits(visit, tmp_path):
    with cutline.Study(["a"], threshold=900, scale="real", budget=5, storage=tmp_path / "s.db") as study:
        study.tell(study.ask()[0], 980.091)
    page = visit(tmp_path / "s.db")
    for selector in ("#items td[data-column=estimate]", "#overall b"):
        assert re.fullmatch(r"9\d0", page.inner_text(selector))


def test_the_table_and_its_download_have_the_features(visit, tmp_path):
    features = {
        "topic": ['=law, "civil"', None, "art"],
        "n": [1200.5, 3, None],
        "added": [datetime.date(2024, 3, day) for day in (1, 2, 3)],
        "fourth": [-1, -2, -3],
    }
    with cutline.Study(
        list("abc"), threshold=0.5, budget=3, features=features, storage=tmp_path / "s.db"
    ) as study:
        study.import_results([("a", 1)])
    page = visit(tmp_path / "s.db")
    page.get_by_role("button", name="n", exact=True).click()
    rows = [row.split("\t")[-3:] for row in page.locator("#items tbody tr").all_inner_texts()]
    assert rows == [
        ["–", "3", "2024-03-02"],
        ['=law, "civil"', "1200", "2024-03-01"],
        ["art", "–", "2024-03-03"],
    ]
    with page.expect_download() as download:
        page.click("#download")
    row = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))[1]
    assert [row[name] for name in ("topic", "n_2", "added", "fourth")] == [
        '\'=law, "civil"',
        "1200.5",
        "2024-03-01",
        "-1",
    ]


@pytest.mark.parametrize(
    ("warning", "plain"),
    [
        ("Check 'a[k=1]'. Use `study.retract(rater=...)`. It matters.", "Check 'a[k=1]'. It matters."),
        (
            "With samples=3, `p_correct` is off. Give scale=(0, 30).",
            "With samples set to 3, p correct is off.",
        ),
        ("So `settled` can't be trusted. Add it (--earlier).", "So the settled verdicts can't be trusted."),
    ],
)
def test_a_warning_loses_its_code(warning, plain):
    assert plain_warning(warning) == plain
