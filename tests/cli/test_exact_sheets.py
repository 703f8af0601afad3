"""An expert's answers by sheet, until a guarantee is proved."""

from pathlib import Path

from cli_files import save


def test_rounds_end_with_the_proof_and_the_report_states_it(empty_desk):
    save("items.csv", [{"item": k, "score": k / 100} for k in range(100)])
    settings = ("--threshold", "50%", "--budget", 100, "--exact", "--feature", "score")
    empty_desk("init", "items.csv", *settings, "--guarantee", "precision=70%")
    for number in range(20):
        if not (rows := empty_desk.ask(15, name := f"{number}.csv")):
            break
        save(name, [row | {"value": int(row["item"]) >= 40} for row in rows])
        empty_desk("tell", name)
    assert "has what it was after. Proved at 95%" in empty_desk("ask", "-n", 5, "-o", "more.csv")
    empty_desk("report", "-o", "r.html")
    page = Path("r.html").read_text()
    assert '<p class="lead"><b>Proved at 95% confidence' in page and "--select" not in page

    answered = next(item for item, n in empty_desk.counts().items() if n)
    save("other.csv", [{"item": answered, "value": int(answered) < 40}])
    assert "two exact values" in empty_desk("tell", "other.csv", "--append", status=2)
