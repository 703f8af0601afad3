"""Finding a study in a database by its name, and creating it there."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, func, select

from cutline.errors import CutlineError, brief
from cutline.storage.settings import Settings
from cutline.storage.sql import schema
from cutline.storage.sql.backends import Backend, ReadOnly, backend_for
from cutline.storage.sql.database import Database
from cutline.storage.sql.migration import migrate, read_only_copy
from cutline.storage.sql.store import SqlStore
from cutline.storage.state import StudyState, Totals
from cutline.storage.store import MemoryStore

LONGEST_NAME = 200
_studies = schema.studies


def open_study(storage: object, name: str) -> SqlStore:
    """The stored study. Nothing is created."""
    with _opened(storage, name) as database:
        label = database.backend.label
        if not database.backend.exists():
            raise CutlineError(f"There is no study at {label}. Check the path, or create the study first.")
        has_tables = _begin_reading(database)
        if has_tables and (row := _find(database, name)):
            database.commit()
            return _store(database, row)
        names = (
            database.run(select(_studies.c.name).order_by(_studies.c.name).limit(20)) if has_tables else []
        )
        others = f"It has: {', '.join(brief(other) for (other,) in names)}." if names else "It is empty."
        raise CutlineError(f"{label} has no study named {brief(name)}. {others}")


def open_or_create(storage: object, name: str, wanted: StudyState) -> SqlStore:
    """The stored study of that name; or, if there is none, a new one in the state `wanted`."""
    with _opened(storage, name) as database:
        backend = database.backend
        backend.create()
        row = _find(database, name) if (ours := _begin_reading(database)) else None
        database.commit()
        if row is None:
            if not ours:
                database.retrying(backend.prepare_empty)
            database.begin(True, lambda connection: _lock_and_build(connection, backend))
            # Another process may have got here first.
            row = _find(database, name) or _insert(database, name, wanted)
            database.commit()
            database.checkpoint()
        return _store(database, row)


def save(source: MemoryStore, storage: object) -> None:
    """Copy a study from memory to an empty storage."""
    state = source.state
    with contextlib.closing(open_or_create(storage, "default", state)) as store:
        store.begin(write=True)
        store.state.fit, store.state.memory = state.fit, state.memory
        store.put(source.get(range(1, state.totals.next_serial)))
        for name, data in source.extras.items():
            store.put_extra(name, data)
        store.commit(())


@contextlib.contextmanager
def _opened(storage: object, name: object) -> Iterator[Database]:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= LONGEST_NAME):
        raise CutlineError(
            f"name must be text of 1 to {LONGEST_NAME} printable characters, not {brief(name)}."
        )
    database = Database(backend_for(storage))
    with database.lock:
        try:
            database = _in_present_format(database, name)
            yield database
        except BaseException:
            database.close()
            raise


def _in_present_format(database: Database, name: str) -> Database:
    """The database, migrated if it needs to be; or, for a user who may not change it, a copy of the study."""
    backend = database.backend
    if not backend.exists():
        return database
    found = database.begin(False, lambda connection: _format(connection, backend))
    database.commit()
    if found in (None, schema.FORMAT):
        return database
    try:
        database.begin(True, lambda connection: _lock_and_build(connection, backend))
        database.commit()
        database.checkpoint()
        return database
    except ReadOnly as error:
        refusal = ReadOnly(f"{error} It has format {found}, and can only be read until its owner opens it.")

    def copy(connection: Connection) -> Database:
        if (now := _format(connection, backend) or schema.FORMAT) == schema.FORMAT:
            return database
        return read_only_copy(connection, now, name, backend.label, refusal)

    readable = database.begin(False, copy)
    database.close()
    return readable


def _begin_reading(database: Database) -> bool:
    """Returns whether the database has our tables."""
    return database.begin(False, lambda connection: _format(connection, database.backend)) is not None


def _format(connection: Connection, backend: Backend) -> int | None:
    """None for an empty database. One that we must not touch is refused."""
    if not (tables := backend.tables(connection)):
        return None
    if schema.version.name not in tables:
        raise CutlineError(
            f"{backend.label} is another program's database (it has a table {brief(min(tables))}), and was "
            "left as it is. Give cutline a file, a database or a schema of its own."
        )
    found: int | None = connection.execute(select(func.max(schema.version.c.version))).scalar()
    if found not in range(1, schema.FORMAT + 1):
        raise CutlineError(
            f"{backend.label} has format {found}, and this version of cutline reads formats up to "
            f"{schema.FORMAT}. It was left as it is. Upgrade cutline."
        )
    return found


def _lock_and_build(connection: Connection, backend: Backend) -> None:
    """Create the tables or migrate them, unless another process has done so meanwhile."""
    if backend.lock_catalogue is not None:
        connection.exec_driver_sql(backend.lock_catalogue)
    found = _format(connection, backend)
    if found is None:
        schema.metadata.create_all(connection, checkfirst=False)
        connection.execute(schema.version.insert().values(version=schema.FORMAT))
    elif found < schema.FORMAT:
        migrate(connection, found)


def _find(database: Database, name: str) -> Any:
    return next(iter(database.run(select(_studies).where(_studies.c.name == name))), None)


def _insert(database: Database, name: str, state: StudyState) -> Any:
    study = (database.run(select(func.max(_studies.c.study)))[0][0] or 0) + 1
    database.run(
        _studies.insert().values(
            study=study,
            name=name,
            token=state.token,
            settings=json.dumps(dataclasses.asdict(state.settings)),
            totals=json.dumps(vars(state.totals)),
            revision=0,
            fit_revision=0,
            items_revision=0,
        )
    )
    SqlStore(database, study, state).write_items(revision=0)
    return _find(database, name)


def _store(database: Database, row: Any) -> SqlStore:
    settings, totals = json.loads(row.settings), json.loads(row.totals)
    known = {field.name for kind in (Settings, Totals) for field in dataclasses.fields(kind)}
    if unknown := {*settings, *totals} - known:
        raise CutlineError(
            f"The study {brief(row.name)} in {database.backend.label} uses {brief(min(unknown))}, which this "
            "version of cutline doesn't know. It was left as it is. Upgrade cutline."
        )
    return SqlStore(database, row.study, StudyState(Settings(**settings), row.token, Totals(**totals)))
