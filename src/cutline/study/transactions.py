"""Decorators that make a function of a study one transaction. Such functions may call one another.

A `with` block won't do: Ctrl-C can strike between its body and its exit, and leave the transaction open.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cutline.errors import CutlineError
from cutline.study.store import Disconnected

_F = TypeVar("_F", bound=Callable[..., Any])


def reads(function: _F) -> _F:
    """The function sees one state of the study, changes nothing, and keeps no other process waiting."""
    return _transaction(function, write=False, retries=1)


def writes(function: _F) -> _F:
    """All of the function's changes are stored, or on an error none."""
    return _transaction(function, write=True, retries=0)


def writes_idempotently(function: _F) -> _F:
    """`writes`, for a function that does no harm if it runs twice, and so can outlast a lost connection."""
    return _transaction(function, write=True, retries=1)


def _transaction(function: _F, *, write: bool, retries: int) -> _F:
    @functools.wraps(function)
    def transaction(study: Any, *arguments: Any, **keywords: Any) -> Any:
        books = study._books
        store, tries_left = books.store, retries
        with store.lock:
            if books.in_transaction:
                return function(study, *arguments, **keywords)
            while True:
                try:
                    books.in_transaction = True
                    store.begin(write)
                    result = function(study, *arguments, **keywords)
                    store.commit(books.unsaved)
                    return result
                except BaseException as error:
                    # A refusal comes before its event changes anything. Other errors may come midway.
                    store.rollback(spoiled=bool(books.unsaved) or type(error) is not CutlineError)
                    if not (tries_left and isinstance(error, Disconnected)):
                        raise
                    tries_left -= 1
                finally:
                    books.in_transaction = False
                    books.unsaved.clear()

    return cast(_F, transaction)
