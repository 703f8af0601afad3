"""The stored format. A change to a released one needs a new `FORMAT`, and a migration.

Settings, totals and fits are JSON objects whose keys have defaults, and the items' columns are rows. So a
new one of any of those needs no new format. Users' text is stored as JSON, which can hold any string.
"""

from __future__ import annotations

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

FORMAT = 3

metadata = MetaData()


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _partial_index(name: str, column: str, condition: Any) -> Index:
    return Index(name, "study", column, sqlite_where=condition, postgresql_where=condition)


version = Table("cutline_format", metadata, _key("version"))

# `revision` counts the writes. The other two say which write last changed the fit, and the table of items.
studies = Table(
    "cutline_studies",
    metadata,
    _key("study"),
    Column("name", Text, nullable=False, unique=True),
    Column("prefix", Text, nullable=False, key="token"),
    *_required(Text, "settings", "totals"),
    *_required(BigInteger, "revision", "fit_revision", "items_revision"),
)

# Apart from the study's row, which every step rewrites.
fits = Table("cutline_fits", metadata, _key("study"), *_required(Text, "fit"))

# After `revision` come the fields of `Tallies`.
items = Table(
    "cutline_items",
    metadata,
    _key("study"),
    _key("position"),
    *_required(Text, "id"),
    *_required(BigInteger, "revision", "n"),
    *_required(Double, "total", "squares"),
    *_required(BigInteger, "pending", "issued", "failed", "streak"),
    *_required(Boolean, "paused"),
    Column("bills", BigInteger, nullable=False, server_default=text("0")),
    Column("billed", Double, nullable=False, server_default=text("0")),
    Column("second_bills", BigInteger, nullable=False, server_default=text("0")),
    Column("second_billed", Double, nullable=False, server_default=text("0")),
    Index("cutline_items_by_revision", "study", "revision"),
    sqlite_with_rowid=False,
)

# A piece of a column of `Items`, from position `first` on. `kind` is a NumPy type, or "text".
# `place` orders the columns.
columns = Table(
    "cutline_columns",
    metadata,
    _key("study"),
    _key("place"),
    _key("first"),
    *_required(BigInteger, "revision"),
    *_required(Text, "name", "kind"),
    *_required(LargeBinary, "data"),
)

# The cells that a rater sees beside an item.
details = Table("cutline_details", metadata, _key("study"), _key("position"), *_required(Text, "cells"))

# JSON data that a driver keeps with the study.
extras = Table("cutline_extras", metadata, _key("study"), _key("name", Text), *_required(Text, "data"))
# The extra that lists the tickets' sources. An index on them would slow a large `tell` by a third.
SOURCES = "sources"

# A query can use a partial index only if it spells out the same condition.
IS_OPEN, HAS_RATER = text("state = 'open'"), text("rater IS NOT NULL")

# After `study` come the fields of `Record`. A ticket with several values has them in `several`, as JSON.
tickets = Table(
    "cutline_tickets",
    metadata,
    _key("study"),
    _key("serial", BigInteger),
    *_required(Integer, "position"),
    *_required(BigInteger, "repeat"),
    *_required(Text, "state"),
    *_required(Double, "time"),
    *_optional(Double, "deadline", "value"),
    Column("note", Text),
    *_required(Boolean, "late", "free"),
    Column("source", Text),
    *_optional(Double, "asked", "expected_cost", "cost"),
    *_optional(Text, "rater", "several"),
    Column("system", Integer),
    Index("cutline_tickets_by_item", "study", "position"),
    _partial_index("cutline_tickets_open", "deadline", IS_OPEN),
    _partial_index("cutline_tickets_by_rater", "rater", HAS_RATER),
    sqlite_with_rowid=False,
)
