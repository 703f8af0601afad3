"""The stored format. Any change here needs a new `FORMAT`, and a migration from each older one."""

from __future__ import annotations

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, text

FORMAT = 1

metadata = MetaData()


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


version = Table("cutline_format", metadata, _key("version"))

studies = Table(
    "cutline_studies",
    metadata,
    _key("study"),
    Column("name", Text, nullable=False, unique=True),
    *_required(Text, "token", "settings"),
    *_required(BigInteger, "given_items", "given_budget", "revision", "fit_revision", "budget"),
    Column("origin", Double),
    *_required(BigInteger, "spent", "pending", "results", "next_serial"),
)

# Apart from the study's row, which every step rewrites.
fits = Table("cutline_fits", metadata, _key("study"), *_required(Text, "fit"))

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
    Index("cutline_items_by_revision", "study", "revision"),
    sqlite_with_rowid=False,
)

details = Table("cutline_details", metadata, _key("study"), _key("position"), *_required(Text, "cells"))

# A query can use a partial index only if it spells out the same condition.
IS_OPEN, HAS_SOURCE = text("state = 'open'"), text("source IS NOT NULL")

tickets = Table(
    "cutline_tickets",
    metadata,
    _key("study"),
    _key("serial", BigInteger),
    *_required(Integer, "position"),
    *_required(BigInteger, "repeat"),
    *_required(Text, "state"),
    *_required(Double, "time"),
    Column("deadline", Double),
    Column("value", Double),
    Column("note", Text),
    *_required(Boolean, "late", "free"),
    Column("source", Text),
    Index("cutline_tickets_by_item", "study", "position"),
    Index("cutline_tickets_open", "study", "deadline", sqlite_where=IS_OPEN, postgresql_where=IS_OPEN),
    Index(
        "cutline_tickets_by_source", "study", "source", sqlite_where=HAS_SOURCE, postgresql_where=HAS_SOURCE
    ),
    sqlite_with_rowid=False,
)
