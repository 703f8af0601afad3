"""Finding a study in a database by its name, and creating it there."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Connection, func, inspect, select

from cutline.errors import CutlineError, brief
from cutline.study.resuming import check_resumes
from cutline.study.settings import Settings
from cutline.study.sql import schema
from cutline.study.sql.backends import backend_for
from cutline.study.sql.database import Database
from cutline.study.sql.store import SqlStore
from cutline.study.state import StudyState, Totals

LONGEST_NAME = 200
_studies = schema.studies


def open_study(storage: object, name: str) -> SqlStore:
    """The stored study. Nothing is created."""
    with _opened(storage, name) as database:
        label = database.backend.label
        if not database.backend.exists():
            raise CutlineError(f"There is no study at {label}. Check the path, or create the study first.")
        has_tables = database.begin(False, _has_our_tables(label))
        if has_tables and (row := _find(database, name)):
            database.commit()
            return _store(database, row)
        names = (
            database.run(select(_studies.c.name).order_by(_studies.c.name).limit(20)) if has_tables else []
        )
        others = f"It has: {', '.join(brief(other) for (other,) in names)}." if names else "It is empty."
        raise CutlineError(f"{label} has no study named {brief(name)}. {others}")


def create_or_resume(storage: object, name: str, wanted: StudyState) -> SqlStore:
    """The stored study, if it is the one that `wanted` describes; or a new one, if there is none."""
    with _opened(storage, name) as database:
        backend = database.backend
        backend.create()
        row = (
            _find(database, name) if (ours := database.begin(False, _has_our_tables(backend.label))) else None
        )
        database.commit()
        if row is None:
            if not ours:
                database.patiently(backend.adopt)
            database.begin(True, lambda connection: _lock_and_build(connection, database))
            # Another process may have got here first.
            row = _find(database, name) or _insert(database, name, wanted)
            database.commit()
        store = _store(database, row)
        store.begin(write=False)
        database.commit()
        label = f"The study {brief(name)} in {backend.label}"
        check_resumes(label, store.state, wanted)
        if wanted.totals.budget > store.state.totals.budget:
            _raise_budget(store, wanted.totals.budget)
        return store


@contextlib.contextmanager
def _opened(storage: object, name: object) -> Iterator[Database]:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= LONGEST_NAME):
        raise CutlineError(
            f"name must be text of 1 to {LONGEST_NAME} printable characters, not {brief(name)}."
        )
    database = Database(backend_for(storage))
    with database.lock:
        try:
            yield database
        except BaseException:
            database.close()
            raise


def _has_our_tables(label: str) -> Callable[[Connection], bool]:
    """A check that gives False for an empty database, and refuses one that we must not touch."""

    def check(connection: Connection) -> bool:
        inspector = inspect(connection)
        tables = inspector.get_table_names() + inspector.get_view_names()
        if not tables:
            return False
        if schema.version.name not in tables:
            raise CutlineError(
                f"{label} is another program's database (it has a table {brief(tables[0])}), and was left "
                "as it is. Give cutline a file, a database or a schema of its own."
            )
        found = connection.execute(select(func.max(schema.version.c.version))).scalar()
        if found != schema.FORMAT:
            raise CutlineError(
                f"{label} has format {found}, and this version of cutline reads format {schema.FORMAT}. "
                "It was left as it is. Upgrade cutline."
            )
        return True

    return check


def _lock_and_build(connection: Connection, database: Database) -> None:
    if database.backend.lock_catalogue is not None:
        connection.exec_driver_sql(database.backend.lock_catalogue)
    if not _has_our_tables(database.backend.label)(connection):
        schema.metadata.create_all(connection, checkfirst=False)
        connection.execute(schema.version.insert().values(version=schema.FORMAT))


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


def _raise_budget(store: SqlStore, budget: int) -> None:
    store.begin(write=True)
    if budget > store.state.totals.budget:
        store.state.totals.budget = store.state.totals.given_budget = budget
    store.commit(())
