"""The statements that a step runs, compiled once. Their parameters are tuples, in the order written."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Dialect, Table, and_, bindparam, delete, select, text, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite

from cutline.storage.sql.schema import (
    HAS_RATER,
    IS_OPEN,
    columns,
    details,
    extras,
    fits,
    items,
    studies,
    tickets,
)
from cutline.storage.state import TALLIES

_HEAD = ("totals", "revision", "fit_revision", "items_revision")
# An open ticket that has nothing but its item and its times, as most of a large round's have.
_IS_BARE = and_(
    IS_OPEN,
    ~tickets.c.late,
    ~tickets.c.free,
    *(column.is_(None) for column in tickets.c if column.nullable and column.name != "asked"),
)


class Statements:
    """SQLAlchemy's own handling of parameters would take most of a batch's time."""

    def __init__(self, dialect: Dialect) -> None:
        def sql(statement: Any) -> str:
            return str(statement.compile(dialect=dialect))

        def given(names: Iterable[str], literals: dict[str, str]) -> dict[str, Any]:
            return {name: text(literals[name]) if name in literals else bindparam(name) for name in names}

        def add(table: Table, **literals: str) -> str:
            """An error undoes the whole transaction, so SQLite need keep no journal for the statement."""
            insert = table.insert().prefix_with("OR FAIL", dialect="sqlite")
            return sql(insert.values(given(table.c.keys(), literals)))

        def upsert(table: Table, *fixed: str, **literals: str) -> str:
            """Columns that are `fixed` never change, and leaving them out spares their indexes."""
            insert: Any = (sqlite if dialect.name == "sqlite" else postgresql).insert(table)
            insert = insert.values(given(table.c.keys(), literals))
            changing = [c.name for c in table.c if not c.primary_key and c.name not in fixed]
            changes = {name: insert.excluded[name] for name in changing}
            return sql(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes))

        def equal(table: Table, *names: str) -> list[Any]:
            return [table.c[name] == bindparam(f"given_{name}") for name in names]

        def between(column: Any) -> Any:
            return column.between(bindparam("first"), bindparam("last"))

        def rows(table: Table) -> Any:
            return select(*list(table.c)[1:]).where(*equal(table, "study"))

        def indexed(*conditions: Any) -> str:
            """Select the keys first. Asked for whole rows, SQLite ignores the index and reads them all."""
            keys = select(*tickets.primary_key).where(*equal(tickets, "study"), *conditions).correlate(None)
            return sql(select(*list(tickets.c)[1:]).where(tuple_(*tickets.primary_key).in_(keys)))

        def change(table: Table, names: tuple[str, ...], *keys: str, **literals: str) -> str:
            return sql(update(table).values(given(names, literals)).where(*equal(table, *keys)))

        head = select(*studies.c[_HEAD]).where(*equal(studies, "study", "token"))
        self.read_study = sql(head)
        self.lock_study = sql(head.with_for_update())
        self.put_study = change(studies, _HEAD, "study")
        self.fit = sql(rows(fits))
        self.put_fit = upsert(fits)

        tallies = select(items.c.position, *items.c[TALLIES]).where(*equal(items, "study"))
        self.tallies_since = sql(tallies.where(items.c.revision > bindparam("since")))
        whole = tallies.add_columns(items.c.id).where(between(items.c.position))
        self.items_between = sql(whole.order_by(items.c.position))
        self.add_item = add(items)
        self.put_tallies = _by_literals(change, items, ("revision", *TALLIES), "study", "position")
        self.details_between = sql(rows(details).where(between(details.c.position)))
        self.put_details = upsert(details)
        self.extra = sql(select(extras.c.data).where(*equal(extras, "study", "name")))
        self.put_extra = upsert(extras)

        newer = rows(columns).where(columns.c.revision > bindparam("since"))
        self.pieces_since = sql(newer.order_by(columns.c.place, columns.c.first))
        self.add_piece = sql(columns.insert())
        self.drop_column = sql(delete(columns).where(*equal(columns, "study", "place")))

        self.add_tickets = _by_literals(add, tickets)
        self.put_tickets = _by_literals(upsert, tickets, "position", "repeat", "asked")
        self.tickets_between = sql(rows(tickets).where(between(tickets.c.serial)))
        bare = select(*tickets.c["serial", "position", "repeat", "time", "asked"])
        self.bare_between = sql(bare.where(*equal(tickets, "study"), between(tickets.c.serial), _IS_BARE))
        self.tickets_of_item = indexed(*equal(tickets, "position"))
        self.tickets_of_rater = indexed(*equal(tickets, "rater"))
        self.rated_tickets = indexed(HAS_RATER)
        self.open_tickets = sql(rows(tickets).where(IS_OPEN))
        self.due_tickets = sql(rows(tickets).where(IS_OPEN, tickets.c.deadline <= bindparam("now")))


def _by_literals(statement: Callable[..., str], *arguments: Any) -> Callable[..., str]:
    """Call the result with the columns that hold one SQL literal in every row, and take no parameter."""
    return functools.cache(functools.partial(statement, *arguments))


def for_rows(insert: str, count: int) -> str:
    """Turn SQLite's statement for inserting one row into one for `count` rows."""
    return re.sub(r"(?<=VALUES )\(.*?\)", lambda row: ", ".join([row[0]] * count), insert)


_COMPILED: dict[type[Dialect], Statements] = {}


def statements_for(dialect: Dialect) -> Statements:
    """Compiling them takes longer than the rest of opening a small study."""
    if type(dialect) not in _COMPILED:
        _COMPILED[type(dialect)] = Statements(dialect)
    return _COMPILED[type(dialect)]
