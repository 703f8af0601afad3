"""Transactions on a study, for its own methods and for the drivers that need more than those."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cutline.errors import CutlineError
from cutline.storage.store import Disconnected
from cutline.study.core import Core

_F = TypeVar("_F", bound=Callable[..., Any])


class HasCore:
    """The base of `Study` and `Driver`, the two handles on a core."""

    _core: Core


def reads(function: _F) -> _F:
    """The function, whose first argument is a study, sees one state of it and keeps no writer waiting."""
    return _transaction(function, write=False, retries=1)


def writes(function: _F) -> _F:
    """All of the function's changes are stored, or on an error none. Such functions may call one another."""
    return _transaction(function, write=True, retries=0)


def writes_idempotently(function: _F) -> _F:
    """`writes`, for a function that does no harm if it runs twice, and so can outlast a lost connection."""
    return _transaction(function, write=True, retries=1)


def _transaction(function: _F, *, write: bool, retries: int) -> _F:
    """A decorator, because Ctrl-C between the body and the exit of a `with` would leave it open."""

    @functools.wraps(function)
    def transaction(study: HasCore, *arguments: Any, **keywords: Any) -> Any:
        core = study._core
        store, tries_left = core.store, retries
        with store.lock:
            if core.in_transaction:
                return function(study, *arguments, **keywords)
            while True:
                try:
                    core.in_transaction = True
                    for position in store.begin(write):
                        core.scheduler.rank_again(position)
                        core.entries.outdate(position)
                    result = function(study, *arguments, **keywords)
                    store.commit(core.unsaved)
                    return result
                except BaseException as error:
                    # A refusal comes before its event changes anything. Other errors may come midway.
                    store.rollback(reload=bool(core.unsaved) or type(error) is not CutlineError)
                    if not (tries_left and isinstance(error, Disconnected)):
                        raise
                    tries_left -= 1
                finally:
                    core.in_transaction = False
                    core.unsaved.clear()

    return cast(_F, transaction)
