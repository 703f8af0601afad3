"""What differs between SQLite and PostgreSQL: addresses, connecting, locking, and what errors mean."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from cutline.errors import CutlineError, StorageError, brief, import_extra

# Seconds. Telling the largest file allowed holds the lock for minutes.
LOCK_TIMEOUT = 600.0
RESTART_TIMEOUT = 30.0

_FORM = "postgresql://user:password@host/database"
_LONG_WINDOWS_PATH = re.compile(r"^\\\\[?.]\\(?=[A-Za-z]:)")
_SCHEME = re.compile(r"(\w+)(\+\w+)?://")
_CREDENTIALS = re.compile(r"password\s*=|postgres\w*(\+\w+)?:|^\w+:[^/\\].*@", re.IGNORECASE)


class ReadOnly(StorageError):
    """This user may not make that change."""


class Backend(ABC):
    """`label` names the storage in messages, and holds no password."""

    label: str
    engine: Engine
    begin_reading: str
    begin_writing: str
    # Takes the lock under which tables are created, where beginning to write does not.
    lock_catalogue: str | None = None
    # Moves committed changes into the file proper, where a database has one.
    checkpoint: str | None = None
    # True if the connection would not see later changes, and so may serve one transaction only.
    reads_once = False

    def exists(self) -> bool:
        """False if it is known, without connecting, that nothing is there."""
        return True

    def create(self) -> None:  # noqa: B027
        """Make an empty database, if there is none and that is ours to do."""

    @abstractmethod
    def set_up(self, connection: Connection) -> None:
        """Prepare a new connection, changing nothing in the database."""

    def prepare_empty(self, connection: Connection) -> None:  # noqa: B027
        """Prepare an empty database for our tables."""

    @abstractmethod
    def tables(self, connection: Connection) -> list[str]:
        """The names of the tables and views, but for those of the database itself and its extensions."""

    @abstractmethod
    def seconds_to_retry(self, error: DBAPIError, *, has_connected: bool) -> float:
        """For how many seconds it is worth trying again to begin a transaction."""

    @abstractmethod
    def explain(self, error: DBAPIError) -> CutlineError: ...


def backend_for(storage: object) -> Backend:
    text = os.fspath(storage) if isinstance(storage, os.PathLike) else storage
    if not isinstance(text, str):
        raise CutlineError(f"storage must be a path or a URL as text, not {type(storage).__name__}.")
    scheme = _SCHEME.match(text.strip())
    if scheme is None:
        if _CREDENTIALS.search(text):
            raise CutlineError(f"storage looks like a database's address. Write it as text, like {_FORM}.")
        return SQLite(text)
    if scheme[1] == "sqlite":
        return SQLite(_url(text).database or "")
    if scheme[1] in ("postgres", "postgresql"):
        return PostgreSQL(_url(text))
    raise CutlineError(f"A study can't be kept in {brief(scheme[1])}. Give a file's path, or {_FORM}.")


def _url(text: str) -> URL:
    """No message quotes the URL: in one that is malformed, any part may be the password."""
    try:
        url = make_url(text.strip())
        if text.count("@") > 1 and url.drivername.startswith("postgres"):
            raise ValueError
    except (ArgumentError, ValueError):
        raise CutlineError(
            f"The storage URL can't be read. Write it like {_FORM}, with %40 for an @ in the password."
        ) from None
    return url


def _engine(url: URL | str, **options: Any) -> Engine:
    """The drivers start no transactions, so that each begins with the locks that we ask for."""
    return create_engine(
        url, poolclass=NullPool, isolation_level="AUTOCOMMIT", hide_parameters=True, **options
    )


class SQLite(Backend):
    begin_reading, begin_writing = "BEGIN", "BEGIN IMMEDIATE"
    checkpoint = "PRAGMA wal_checkpoint(PASSIVE)"

    def __init__(self, text: str) -> None:
        if text.strip() in ("", ":memory:") or "\0" in text:
            raise CutlineError(f"{brief(text)} names no file. For a study in memory, leave storage out.")
        self.label = text
        text = _LONG_WINDOWS_PATH.sub("", text)
        self._path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's own may raise)
        if text.startswith("\\\\") or self._path.drive.startswith("\\\\"):
            raise CutlineError(
                f"{self.label} is on a network share (a UNC path), where SQLite's locks don't work. "
                "Keep the study on a local disk, or in PostgreSQL."
            )
        self.engine = _engine("sqlite://", creator=self._connect)

    def _connect(self, mode: str = "rw") -> sqlite3.Connection:
        # Even a reader makes files beside the database. Where it can't, and no writer has made them,
        # the file holds everything and is read as one that never changes.
        path = os.path.realpath(self._path)
        self.reads_once = (
            self.exists()
            and not os.access(Path(path).parent, os.W_OK)
            and not os.access(f"{path}-wal", os.F_OK)
        )
        uri = self._path.as_uri() + ("?mode=ro&immutable=1" if self.reads_once else f"?mode={mode}")
        # SQLite's own wait is short, since Ctrl-C can't end it.
        return sqlite3.connect(uri, uri=True, timeout=0.1, check_same_thread=False)

    def exists(self) -> bool:
        return os.access(self._path, os.F_OK)

    def create(self) -> None:
        if not os.path.isdir(self._path.parent):  # noqa: PTH112 (Path's own may raise)
            raise CutlineError(f"The folder of {self.label} does not exist. Create it, or give another path.")
        try:
            self._connect("rwc").close()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def set_up(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA synchronous=FULL")
        # On macOS a plain sync stops short of the disk.
        connection.exec_driver_sql("PRAGMA fullfsync=ON")
        connection.exec_driver_sql("PRAGMA cache_size=-65536")
        # A statement that changes many rows keeps a journal of its own.
        connection.exec_driver_sql("PRAGMA temp_store=MEMORY")

    def prepare_empty(self, connection: Connection) -> None:
        # With a write-ahead log no reader holds up a writer, and a commit takes one sync.
        connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()

    def tables(self, connection: Connection) -> list[str]:
        inspector = inspect(connection)
        return inspector.get_table_names() + inspector.get_view_names()

    def seconds_to_retry(self, error: DBAPIError, *, has_connected: bool) -> float:
        return LOCK_TIMEOUT if _code(error.orig) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL) else 0.0

    def explain(self, error: DBAPIError) -> CutlineError:
        return self._explain(error.orig)

    def _explain(self, error: BaseException | None) -> CutlineError:
        code = _code(error)
        if code == sqlite3.SQLITE_NOTADB or os.path.isdir(self._path):  # noqa: PTH112
            return CutlineError(
                f"{self.label} is not a cutline study, and was left as it is. Check the path."
            )
        writable = "Check that the file exists, and that it and its folder can be written to; or use a copy."
        remedies: dict[int, str] = {
            sqlite3.SQLITE_FULL: "Free some space and try again. What was stored before is safe.",
            sqlite3.SQLITE_IOERR: "The disk may be full. Free some space and try again.",
            sqlite3.SQLITE_BUSY: f"Another program has held it for {LOCK_TIMEOUT:g} s. Close that program.",
            sqlite3.SQLITE_READONLY: writable,
            sqlite3.SQLITE_CANTOPEN: writable,
        }
        remedy = remedies.get(code, "The file may be damaged. Restore it from a backup.")
        kind = ReadOnly if code == sqlite3.SQLITE_READONLY else StorageError
        return kind(f"Can't use {self.label}: {error}. {remedy}")


class ReadOnlyCopy(SQLite):
    """A temporary file that stands in for the storage `label`, and answers any write with `refusal`."""

    def __init__(self, label: str, refusal: ReadOnly) -> None:
        folder = tempfile.mkdtemp(prefix="cutline-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        super().__init__(str(Path(folder, "copy.db")))
        self.label, self._refusal = label, refusal

    @contextlib.contextmanager
    def filling(self) -> Iterator[Connection]:
        self.create()
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection
            connection.exec_driver_sql("COMMIT")

    def set_up(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA query_only=ON")

    def explain(self, error: DBAPIError) -> CutlineError:
        explained = super().explain(error)
        return ReadOnly(str(self._refusal)) if isinstance(explained, ReadOnly) else explained


def _code(error: BaseException | None) -> int:
    """SQLite's primary result code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _begin(isolation: str) -> str:
    """Settings last for one transaction, since a pooler may give the session to another client after it."""
    settings = {
        "synchronous_commit": "on",
        "statement_timeout": "0",
        "lock_timeout": f"{LOCK_TIMEOUT:g}s",
        "idle_in_transaction_session_timeout": f"{LOCK_TIMEOUT:g}s",
        "extra_float_digits": "3",
        # These free the lock of a client whose machine has died.
        "tcp_keepalives_idle": "30",
        "tcp_keepalives_interval": "10",
    }
    local = "".join(f"; SET LOCAL {name} = '{value}'" for name, value in settings.items())
    return f"BEGIN ISOLATION LEVEL {isolation}{local}"


_POSTGRESQL_TABLES = """
SELECT relname FROM pg_class
WHERE relkind IN ('r', 'p', 'v') AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace
AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
)
"""


class PostgreSQL(Backend):
    # A reader needs one snapshot. A writer must see what was committed while it waited for the lock.
    begin_reading = _begin("REPEATABLE READ, READ ONLY")
    begin_writing = _begin("READ COMMITTED")
    # There is no row to lock before the tables exist. The key spells "cutline".
    lock_catalogue = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'cutline')})"

    def __init__(self, url: URL) -> None:
        import_extra("psycopg", "postgres", "A study in PostgreSQL")
        self.label = URL.create("postgresql", host=url.host, port=url.port, database=url.database).__str__()
        # With no encoding named, a SQL_ASCII database would send bytes in place of text.
        options = {"connect_timeout": "10", **url.query, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=options)
        try:
            self.engine = _engine(url, paramstyle="format", use_native_hstore=False)
        except ArgumentError:
            raise CutlineError(f"The storage URL's options can't be read. Write it like {_FORM}.") from None

    def set_up(self, connection: Connection) -> None:
        # A pooler such as PgBouncer gives out a process id of its own. Behind one, a prepared statement
        # would stay in a session that the next transaction may not get.
        driver: Any = connection.connection.driver_connection
        if connection.exec_driver_sql("SELECT pg_backend_pid()").scalar() != driver.info.backend_pid:
            driver.prepare_threshold = None

    def tables(self, connection: Connection) -> list[str]:
        return list(connection.exec_driver_sql(_POSTGRESQL_TABLES).scalars())

    def seconds_to_retry(self, error: DBAPIError, *, has_connected: bool) -> float:
        # A failure to connect has no SQLSTATE. At the first try it is more likely a wrong address.
        lost = error.connection_invalidated or getattr(error.orig, "sqlstate", None) is None
        return RESTART_TIMEOUT if lost and has_connected else 0.0

    def explain(self, error: DBAPIError) -> CutlineError:
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        # insufficient_privilege, and read_only_sql_transaction as on a replica.
        if getattr(error.orig, "sqlstate", None) in ("42501", "25006"):
            return ReadOnly(f"Can't use {self.label}: {cause}. Connect as a role that has that right.")
        return StorageError(
            f"Can't use {self.label}: {cause}. Check the URL and the server, and try again. "
            "What was stored before is safe."
        )
