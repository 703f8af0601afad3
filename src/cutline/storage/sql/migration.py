"""From format 1, which the first release wrote, to the present format.

Only the studies' rows and their fits are rewritten. Items and tickets gain columns that have defaults, so
the length of a history hardly matters.
"""

from __future__ import annotations

import json
from typing import Any

from sqlalchemy import Column, Connection, MetaData, Table, inspect, select
from sqlalchemy.schema import CreateColumn

from cutline.storage.sql import schema
from cutline.storage.sql.backends import ReadOnly, ReadOnlyCopy
from cutline.storage.sql.database import Database

_ROWS_AT_A_TIME = 20_000
# Format 1's columns of the studies, by their keys in `totals`.
_TOTALS = {
    name: name
    for name in ("budget", "origin", "spent", "pending", "next_serial", "given_items", "given_budget")
} | {"values": "results"}
# These columns stay, empty. A process of the first release that is still running then finds no row, and
# says to open the study again. Without them it would call the file damaged.
_RETIRED = ("token", *_TOTALS.values())

# A new table in PostgreSQL belongs to whoever migrates. It gets the owner and the rights of the old ones.
_SHARE_LIKE_ITEMS = """
SELECT format('GRANT %%s ON %%I TO %%s', privilege_type, %s::text,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM pg_class, aclexplode(relacl) WHERE oid = 'cutline_items'::regclass
UNION ALL
SELECT format('ALTER TABLE %%I OWNER TO %%s', %s::text, relowner::regrole::text)
FROM pg_class WHERE oid = 'cutline_items'::regclass
"""


def migrate(connection: Connection) -> None:
    """Change every study in a database of format 1. The caller's transaction makes it all or nothing."""
    is_postgresql = connection.dialect.name == "postgresql"
    if is_postgresql:
        # Every transaction on a study starts with this table. Those that have begun end first.
        connection.exec_driver_sql("LOCK TABLE cutline_studies IN ACCESS EXCLUSIVE MODE")
    old = _as_stored(connection, schema.studies)
    studies = [_study(row) for row in connection.execute(select(old))]
    if is_postgresql:
        # The table itself stays, with users' grants and views.
        connection.execute(old.delete())
        for name in _RETIRED:
            connection.exec_driver_sql(f"ALTER TABLE cutline_studies ALTER {name} DROP NOT NULL")
    else:
        # SQLite can't alter a column.
        old.drop(connection)
        schema.studies.create(connection)
        for name in _RETIRED:
            _add_column(connection, old, Column(name, old.c[name].type))
    for table in schema.metadata.sorted_tables:
        if inspect(connection).has_table(table.name):
            _complete(connection, table)
            continue
        table.create(connection)
        if is_postgresql:
            for (statement,) in connection.exec_driver_sql(_SHARE_LIKE_ITEMS, (table.name,) * 2).all():
                connection.exec_driver_sql(statement.replace("%", "%%"))
    for study in studies:
        connection.execute(schema.studies.insert(), study)
    for study, fit in connection.execute(select(schema.fits)).all():
        connection.execute(schema.fits.update().where(schema.fits.c.study == study).values(fit=_fit(fit)))
    connection.execute(schema.version.update().values(version=schema.FORMAT))


def read_only_copy(source: Connection, name: str, label: str, refusal: ReadOnly) -> Database:
    """For a user who can't migrate: a temporary database with the study `name`, and the others' names."""
    backend = ReadOnlyCopy(label, refusal)
    rows = source.execute(select(_as_stored(source, schema.studies))).all()
    key = next((row.study for row in rows if row.name == name), 0)
    with backend.filling() as copy:
        schema.metadata.create_all(copy)
        copy.execute(schema.version.insert().values(version=schema.FORMAT))
        for row in rows:
            copy.execute(schema.studies.insert(), _study(row))
        for (fit,) in source.execute(select(schema.fits.c.fit).where(schema.fits.c.study == key)).all():
            copy.execute(schema.fits.insert().values(study=key, fit=_fit(fit)))
        for table in (schema.items, schema.details, schema.tickets):
            old = _as_stored(source, table)
            for some in source.execute(select(old).where(old.c.study == key)).partitions(_ROWS_AT_A_TIME):
                copy.execute(table.insert(), [row._asdict() for row in some])
    return Database(backend)


def _as_stored(connection: Connection, table: Table) -> Table:
    return Table(table.name, MetaData(), autoload_with=connection)


def _complete(connection: Connection, table: Table) -> None:
    """Add the columns and indexes that the stored table lacks."""
    stored = _as_stored(connection, table)
    for column in table.c:
        if column.name not in stored.c:
            _add_column(connection, table, column)
    for index in table.indexes:
        index.create(connection, checkfirst=True)


def _add_column(connection: Connection, table: Table, column: Column[Any]) -> None:
    definition = CreateColumn(column).compile(dialect=connection.dialect)
    connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {definition}")


def _study(row: Any) -> dict[str, Any]:
    old = row._asdict()
    totals = {key: old[column] for key, column in _TOTALS.items()}
    kept = {name: old[name] for name in ("study", "name", "settings", "revision", "fit_revision")}
    return kept | {"token": old["token"], "totals": json.dumps(totals), "items_revision": 0}


def _fit(text: str) -> str:
    """Format 1 has one population, and lists the noise's fields without their names."""
    fit = json.loads(text)
    fit["noise"] = dict(zip(("bounded", "low", "span", "dispersion", "shrinkage"), fit["noise"], strict=True))
    fit["populations"] = [fit.pop("weights")]
    return json.dumps(fit)
