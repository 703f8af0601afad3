"""A study's report: one HTML file that needs no network."""

from __future__ import annotations

import base64
import functools
import hashlib
from datetime import UTC, datetime
from importlib import resources

import jinja2
import numpy as np

from cutline.report import advice, charts, summary
from cutline.report.breakdowns import breakdowns, pass_rates
from cutline.report.facts import DOUBTFUL_UNDER, STATUSES, Facts
from cutline.report.features import feature_map
from cutline.report.since import since_earlier
from cutline.report.table import ItemTable
from cutline.report.text import breakable, plain_warning, roughly, time_text
from cutline.report.tickets import item_tickets
from cutline.results.display.ranking import SIDE_COLOURS
from cutline.results.display.raters import least_skilled
from cutline.results.display.text import helped_lines
from cutline.study import Driver, Study
from cutline.wording import amount_text, counted, expected_text, printable

ROWS_A_PAGE = 25
# A browser takes minutes to lay out more.
MOST_PRINTED = 10_000
_MOST_RATERS = 30


def report_html(facts: Facts, study: Study, *, notes: bool) -> str:
    """`study` is read for its history. Without `notes` the page has none."""
    result, verdicts = facts.result, facts.verdicts
    since = since_earlier(facts)
    table = ItemTable(facts, since)
    named = charts.named_items(facts) if facts.has_verdicts else None
    # Whoever is named on the page, or is in trouble, is the likeliest to be clicked on.
    first = [
        *(row[0] for row in (named["rows"] if named else ())),
        *(since.listed if since else ()),
        *facts.items.positions_of(result.set_aside),
    ]
    tickets = item_tickets(study, dict.fromkeys([*first, *table.order.tolist()]), notes=notes)
    script = _source("report.js")
    template = _templates().get_template("report.html")
    return template.render(
        facts=facts,
        result=result,
        verdicts=verdicts,
        question=facts.question,
        made=datetime.now(UTC),
        headline=summary.headline(facts),
        sureness=summary.sureness(facts),
        figures=summary.figures(facts),
        tallies=summary.tallies(facts),
        statuses=[STATUSES[number] for number in np.unique(facts.status)],
        steps=advice.next_steps(facts),
        named=named,
        chart=charts.lineup(facts) if facts.has_verdicts else None,
        map=feature_map(facts),
        helped=helped_lines(verdicts),
        since=since,
        scatter=charts.old_against_new(facts),
        breakdowns=breakdowns(facts),
        pass_rates=pass_rates(facts),
        checks=list(map(plain_warning, result.checks)),
        raters=least_skilled(result.raters, _MOST_RATERS),
        failures=facts.failures,
        warnings=list(map(plain_warning, result.warnings)),
        table=table,
        data=table.as_data(tickets) | {"rowsAPage": ROWS_A_PAGE, "mostPrinted": MOST_PRINTED},
        notes=notes,
        strict=Driver(study).settings.strict,
        doubtful_under=DOUBTFUL_UNDER,
        colours=SIDE_COLOURS,
        style=_source("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals["zip"] = zip
    environment.filters.update(
        amount=expected_text,
        spend=amount_text,
        roughly=roughly,
        printable=printable,
        breakable=breakable,
        time=time_text,
        whole="{:,}".format,
        counted=counted,
        down=lambda share: f"{100 - share:.2f}%",
    )
    return environment


def _source(name: str) -> str:
    return (resources.files("cutline.report") / "templates" / name).read_text(encoding="utf-8")
