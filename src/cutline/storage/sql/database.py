"""One connection, with transactions that wait for locks and outlast a server's restart."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from cutline.errors import StorageError
from cutline.storage.sql.backends import Backend
from cutline.storage.store import Disconnected

_T = TypeVar("_T")
# Checkpoints may take this share of the time, and draw on that of the next few seconds.
_CHECKPOINT_SHARE, CHECKPOINT_CREDIT = 0.03, 5.0


class Database:
    """Connects when it is first needed, and again after `close`. Whoever uses it holds `lock`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.lock = threading.RLock()
        self._connection: Connection | None = None
        self._closer: Callable[[], object] = lambda: None
        self._has_connected = self._in_transaction = False
        self._paid_off_at = 0.0
        _ALIVE.add(self)

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            connection = self.backend.engine.connect()
            # Closing, at exit too, folds SQLite's log into the file, so that the file can be copied alone.
            self._closer = weakref.finalize(self, connection.close)
            self.backend.set_up(connection)
            self._connection, self._has_connected = connection, True
        return self._connection

    def begin(self, write: bool, first_step: Callable[[Connection], _T]) -> _T:
        """Begin a transaction with a step that can be repeated, and return what it gives."""
        if self._in_transaction or self.backend.reads_once:
            self.close()
        if not self.backend.exists():
            raise StorageError(f"{self.backend.label} has been moved or deleted. Put it back, and try again.")

        def attempt(connection: Connection) -> _T:
            self._in_transaction = True
            connection.exec_driver_sql(self.backend.begin_writing if write else self.backend.begin_reading)
            return first_step(connection)

        return self.retrying(attempt)

    def retrying(self, step: Callable[[Connection], _T]) -> _T:
        """Repeat a step on a new connection while a lock is held or the server restarts."""

        def attempt() -> _T:
            try:
                return step(self.connection)
            except DBAPIError:
                self.close()
                raise

        def is_time_up(state: RetryCallState) -> bool:
            error: Any = state.outcome and state.outcome.exception()
            seconds = self.backend.seconds_to_retry(error, has_connected=self._has_connected)
            return (state.seconds_since_start or 0.0) >= seconds

        # Setting retries up costs as much as a statement, so the first try goes without.
        with contextlib.suppress(DBAPIError):
            return attempt()
        wait = wait_random_exponential(multiplier=0.001, max=0.1)
        retrying = Retrying(
            retry=retry_if_exception_type(DBAPIError), stop=is_time_up, wait=wait, reraise=True
        )
        try:
            return retrying(attempt)
        except DBAPIError as error:
            raise self.backend.explain(error) from None

    def run(self, statement: Any, parameters: Any = ()) -> list[Any]:
        """Return the rows of a Core statement; or of SQL, with a tuple of parameters or a list of them."""
        try:
            if isinstance(statement, str):
                result = self.connection.exec_driver_sql(statement, parameters)
            else:
                result = self.connection.execute(statement)
            return list(result.all()) if result.returns_rows else []
        except DBAPIError as error:
            self.close()
            explained = self.backend.explain(error)
            raise (Disconnected(explained) if error.connection_invalidated else explained) from None

    def commit(self) -> None:
        self.run("COMMIT")
        self._in_transaction = False

    def checkpoint(self, *, if_cheap: bool = False) -> None:
        """After this, a copy of a SQLite file without its log has all that was committed.

        It costs more than a commit. `if_cheap` skips it once checkpoints have had their share of the time.
        """
        began = time.monotonic()
        if self.backend.checkpoint is None or (if_cheap and self._paid_off_at - began > CHECKPOINT_CREDIT):
            return
        # The commit stands whatever becomes of this.
        with contextlib.suppress(StorageError):
            self.run(self.backend.checkpoint)
        self._paid_off_at = max(self._paid_off_at, began) + (time.monotonic() - began) / _CHECKPOINT_SHARE

    def rollback(self) -> None:
        if self._in_transaction:
            try:
                self.connection.exec_driver_sql("ROLLBACK")
                self._in_transaction = False
            except Exception:
                self.close()

    def close(self) -> None:
        """This also abandons a transaction."""
        self._connection = None
        with contextlib.suppress(DBAPIError):
            self._closer()
        self._in_transaction = False


_ALIVE: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    """Close the connections: SQLite's file locks are not inherited, so a child must make its own."""
    _forking.held = []
    for database in sorted(_ALIVE, key=id):
        database.lock.acquire()
        _forking.held.append(database)
        if not database._in_transaction:
            database.close()


def _after_fork() -> None:
    while _forking.held:
        _forking.held.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
