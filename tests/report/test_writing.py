"""The report as a file."""

import resource
import sqlite3
from contextlib import closing

import cutline


def test_a_full_disk_leaves_the_old_report(cli, tmp_path):
    cutline.Study(["a"], threshold=0.5, budget=5, storage=tmp_path / "s.db").close()
    (tmp_path / "out").mkdir()
    (page := tmp_path / "out" / "r.html").write_text("the old report")
    # While this is open, SQLite's own files need not grow.
    with cutline.Study.open(tmp_path / "s.db"):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            outcome = cli("report", tmp_path / "s.db", "-o", page)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 2 and "r.html can't be written" in outcome.err
    assert [path.read_text() for path in page.parent.iterdir()] == ["the old report"]


def test_a_key_that_an_earlier_release_stored_is_not_shown(cli, tmp_path):
    path = tmp_path / "s.db"
    with cutline.Study(["a"], threshold=0.5, budget=5, policy="uniform", storage=path) as study:
        study.fail(study.ask()[0], "failed")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "update cutline_tickets set note = ?", ['"401 for https://x.test/v1?key=hunter2hunter2"']
        )
    cli("report", path, "-o", tmp_path / "r.html")
    cli("status", path, "--history", tmp_path / "h.csv")
    shown = [cli("show", path, "a", *flags).out for flags in ((), ("--json",))]
    for text in (*shown, (tmp_path / "r.html").read_text(), (tmp_path / "h.csv").read_text()):
        assert "401 for https://x.test/v1?key=" in text and "hunter2" not in text
