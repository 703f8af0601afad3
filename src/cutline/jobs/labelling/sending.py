"""Writing a batch for raters to fill in."""

from __future__ import annotations

import sys
from pathlib import Path

from cutline.costs import amount_text
from cutline.errors import CutlineError, whole_number
from cutline.files import Columns, check_writable, read_table, write_table
from cutline.files.answers import read_answers
from cutline.files.limits import MOST_RESULTS
from cutline.files.writing import print_csv
from cutline.jobs.labelling.items import with_details
from cutline.jobs.labelling.order import spread_out
from cutline.question import Scale
from cutline.study import Study, Ticket, core_of, reads
from cutline.study.billing import expected_costs
from cutline.study.tickets import Record

# Headings that `tell` reads, which a column of the items file must not be taken for.
_RESERVED = ("ticket", "item", "value", "count", "note")


def send_batch(study: Study, size: int | None, output: Path | None) -> str:
    """Write `size` new tickets, or if it is None the open ones. Return a line that says what was done."""
    if output is not None:
        check_writable(output, study.pending if size is None else min(size, _most_tickets(study)))
    replacing = output is not None and output.exists() and output.stat().st_size > 0
    if output is not None and replacing and not _holds_nothing_new(study, output, reissue=size is None):
        raise CutlineError(
            f"{output} exists, and may hold answers or tickets that are still out. Tell it to the study, "
            "or give -o another name. No tickets were issued."
        )
    if size is None:
        tickets = study.open_tickets()
        _write(study, tickets, output)
    else:
        tickets = study.ask(whole_number("-n", size, most=MOST_RESULTS))
        try:
            _write(study, tickets, output)
        except BaseException:
            study.release(*tickets)
            raise
    lines = [
        f"Wrote {len(tickets):,} tickets for {len({ticket.item for ticket in tickets}):,} items"
        + (f" to {output}" if output else "")
        + (", replacing a batch that held no new answers." if replacing else ".")
    ]
    if size is not None and len(tickets) < size:
        lines.append(_why_no_more(study))
    return "\n".join([*lines, balance(study)])


@reads
def balance(study: Study) -> str:
    spent, budget, remaining = map(amount_text, (study.spent, study.budget, study.remaining))
    if core_of(study).state.totals.has_costs:
        return (
            f"Spent {spent} of {budget} in costs; {study.pending:,} tickets open, {remaining} left to spend."
        )
    return f"Spent {spent} of {budget}; {study.pending:,} open, {remaining} left to ask."


@reads
def _most_tickets(study: Study) -> int:
    return int(study.remaining / _least_cost(study))


@reads
def _least_cost(study: Study) -> float:
    state = core_of(study).state
    return float(expected_costs(state).min()) if state.totals.has_costs else 1


def _why_no_more(study: Study) -> str:
    if study.remaining < _least_cost(study):
        return "The budget allows no more. To raise it, use `cutline edit --add-budget`."
    return "No item takes more: each is paused, set aside, settled, too costly or at --max-per-item."


def _write(study: Study, tickets: list[Ticket], output: Path | None) -> None:
    records = [{"ticket": ticket.id, "item": ticket.item} for ticket in spread_out(tickets)]
    headings, rows = with_details(study, records, _RESERVED)
    columns = ["ticket", "item", *headings, "value"]
    if output is None:
        print_csv(sys.stdout, rows, columns)
    else:
        write_table(output, rows, columns)


@reads
def _records(study: Study, tickets: list[str | None]) -> dict[str | None, Record]:
    return dict(zip(tickets, core_of(study).find(tickets), strict=True))


def _holds_nothing_new(study: Study, path: Path, *, reissue: bool) -> bool:
    """Whether the file is a batch of this study, with nothing added but answers that the study has."""
    try:
        table = read_table(path)
        if table.sheets > 1 or table.header_line > 1:
            return False
        tickets = [row.get("ticket") for row in table]
        answers = read_answers(table, Scale.parse(study.scale), Columns())
        records = _records(study, tickets)
    except CutlineError:
        return False
    items = [{"item": core_of(study).ticket(record).item} for record in records.values()]
    return (
        table.header == ["ticket", "item", *with_details(study, items, _RESERVED)[0], "value"]
        and all(records[entry.ticket].value == entry.value for entry in answers.entries)
        and (reissue or all(record.state != "open" for record in records.values()))
    )
