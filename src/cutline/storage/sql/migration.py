"""Bringing a database that an earlier release wrote to the present format.

Only the studies' rows and their fits are rewritten. Items and tickets gain columns that have defaults, so
the length of a history hardly matters.
"""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

from sqlalchemy import Column, Connection, MetaData, Table, inspect, select
from sqlalchemy.schema import CreateColumn

from cutline.storage.sql import schema
from cutline.storage.sql.backends import ReadOnly, ReadOnlyCopy
from cutline.storage.sql.database import Database

_ROWS_AT_A_TIME = 20_000
# Format 1 keeps a study's totals in columns. These are their names, by their keys in `totals`.
_TOTALS = {
    name: name
    for name in ("budget", "origin", "spent", "pending", "next_serial", "given_items", "given_budget")
} | {"values": "results"}

# A new table in PostgreSQL belongs to whoever migrates. It gets the owner and the rights of the old ones.
_SHARE_LIKE_ITEMS = """
SELECT format('GRANT %%s ON %%I TO %%s', privilege_type, %s::text,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM pg_class, aclexplode(relacl) WHERE oid = 'cutline_items'::regclass
UNION ALL
SELECT format('ALTER TABLE %%I OWNER TO %%s', %s::text, relowner::regrole::text)
FROM pg_class WHERE oid = 'cutline_items'::regclass
"""


def migrate(connection: Connection, found: int) -> None:
    """Change every study in a database of format `found`, within the caller's transaction."""
    if connection.dialect.name == "postgresql":
        # Every transaction on a study starts with this table. Those that have begun end first.
        connection.exec_driver_sql("LOCK TABLE cutline_studies IN ACCESS EXCLUSIVE MODE")
    studies = _take_format_1_studies(connection) if found == 1 else []
    for table in schema.metadata.sorted_tables:
        _complete(connection, table)
    for study in studies:
        connection.execute(schema.studies.insert(), study)
    for study, settings, totals in connection.execute(
        select(*schema.studies.c["study", "settings", "totals"])
    ).all():
        _rewrite(connection, found, study, json.loads(settings), json.loads(totals))
    _list_sources(connection)
    connection.execute(schema.version.update().values(version=schema.FORMAT))


def read_only_copy(source: Connection, found: int, name: str, label: str, refusal: ReadOnly) -> Database:
    """For a user who can't migrate: a temporary database with the study `name`, and the others' names."""
    backend, studies = ReadOnlyCopy(label, refusal), schema.studies.c
    key = source.scalar(select(studies.study).where(studies.name == name)) or 0
    with backend.filling() as copy:
        for table in filter(inspect(source).has_table, schema.metadata.tables):
            old = _as_stored(source, table)
            columns = (Column(c.name, c.type.as_generic(), primary_key=c.primary_key) for c in old.c)
            (new := Table(table, MetaData(), *columns)).create(copy)
            is_whole = table in (schema.version.name, schema.studies.name)
            rows = source.execute(select(old) if is_whole else select(old).where(old.c.study == key))
            for some in rows.partitions(_ROWS_AT_A_TIME):
                copy.execute(new.insert(), [row._asdict() for row in some])
        migrate(copy, found)
    return Database(backend)


def _as_stored(connection: Connection, name: str) -> Table:
    return Table(name, MetaData(), autoload_with=connection)


def _complete(connection: Connection, table: Table) -> None:
    """Create the table, or add the columns and indexes that it lacks."""
    if not inspect(connection).has_table(table.name):
        table.create(connection)
        if connection.dialect.name == "postgresql":
            for (statement,) in connection.exec_driver_sql(_SHARE_LIKE_ITEMS, (table.name,) * 2).all():
                connection.exec_driver_sql(statement.replace("%", "%%"))
        return
    stored = _as_stored(connection, table.name)
    for column in table.c:
        if column.name not in stored.c:
            definition = CreateColumn(column).compile(dialect=connection.dialect)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {definition}")
    for index in table.indexes:
        index.create(connection, checkfirst=True)


def _take_format_1_studies(connection: Connection) -> list[dict[str, Any]]:
    """Empty the table of studies, so that it can gain required columns. Returns its rows, converted."""
    old, rows = _as_stored(connection, schema.studies.name), []
    for row in connection.execute(select(old)).mappings():
        totals = {key: row[column] for key, column in _TOTALS.items()}
        kept = {
            name: row[name] for name in ("study", "name", "token", "settings", "revision", "fit_revision")
        }
        rows.append(kept | {"totals": json.dumps(totals), "items_revision": 0})
    if connection.dialect.name == "postgresql":
        # The table and its old columns stay, since users' grants and views may depend on them.
        connection.execute(old.delete())
        for name in ("token", *_TOTALS.values()):
            connection.exec_driver_sql(f"ALTER TABLE cutline_studies ALTER {name} DROP NOT NULL")
    else:
        old.drop(connection)
    return rows


def _list_sources(connection: Connection) -> None:
    """Earlier formats found the tickets' sources by an index."""
    tickets, sources = schema.tickets.c, defaultdict(list)
    for study, source in connection.execute(
        select(tickets.study, tickets.source).distinct().where(tickets.source.is_not(None))
    ):
        sources[study].append(json.loads(source))
    for study, names in sources.items():
        row = {"study": study, "name": json.dumps(schema.SOURCES), "data": json.dumps(names)}
        connection.execute(schema.extras.insert(), row)
    connection.exec_driver_sql("DROP INDEX IF EXISTS cutline_tickets_by_source")


def _rewrite(connection: Connection, found: int, study: int, settings: Any, totals: Any) -> None:
    """Update one study's totals and fit."""
    # Format 1 didn't record that values were imported, but its values then outnumber its tickets.
    if not totals.get("has_costs") and totals["values"] > totals["spent"] * settings.get("samples", 1):
        totals["has_imports"] = True
    if "cost_ratio" in totals:
        names = ("billed_items", "first_bills", "first_guesses", "cost_ratio")
        totals["calibrations"] = [list(map(totals.pop, names))]
    row = schema.studies.update().where(schema.studies.c.study == study)
    connection.execute(row.values(totals=json.dumps(totals)))
    its_fit = schema.fits.c.study == study
    if (text := connection.scalar(select(schema.fits.c.fit).where(its_fit))) is None:
        return
    fit = json.loads(text)
    if found == 1:
        # It has one population, and lists the noise's fields without their names.
        fields = ("bounded", "low", "span", "dispersion", "shrinkage")
        fit["noise"], fit["populations"] = dict(zip(fields, fit["noise"], strict=True)), [fit.pop("weights")]
    if settings.get("weigh_raters"):
        # Format 2 fitted such a study as if its raters were alike. The next ticket fits it afresh.
        fit = {key: fit[key] for key in fit.keys() & {"memory"}}
    connection.execute(schema.fits.update().where(its_fit).values(fit=json.dumps(fit)))
