"""Reading the error of a failed call: its text, and what an HTTP client says in it about the server."""

from __future__ import annotations

import dataclasses
import email.utils
import math
import pickle
import time
import traceback
from collections.abc import Iterator
from typing import Any

from cutline.masking import masked
from cutline.study import Measurement

LONGEST_REASON = 500
_MOST_CAUSES = 5
# A server that gives one of these has done no work. 408 and 499 are time-outs, and 529 is "overloaded".
_REFUSALS = {*range(400, 500), 503, 529} - {408, 499}
_NEVER_CONNECTED = ("ConnectionRefusedError", "ConnectError", "ConnectTimeout", "gaierror")


class CallError(Exception):
    """Stands in for an error that can't leave its process, or can't be shown. Its text describes that one."""

    retry_after: float | None = None
    was_refused = False


def describe(error: BaseException) -> str:
    """One line to store and print, with secrets masked and control characters spelled out."""
    if isinstance(error, CallError):
        return str(error)
    text = repr(masked(str(error)[: 100 * LONGEST_REASON])[:LONGEST_REASON])[1:-1]
    return type(error).__name__ + (text and f": {text}")


def without_secrets(error: BaseException | None) -> BaseException | None:
    """The error, to chain to one of ours; or, if a traceback would print a secret, its masked traceback."""
    messages = "".join(traceback.format_exception(error, limit=0))
    if masked(messages) == messages:
        return error
    return CallError(masked("\n" + "".join(traceback.format_exception(error))))


def portable(result: Any) -> Any:
    """What a call returned or raised, with a `CallError` for each error that pickling would break."""
    if isinstance(result, Measurement) and isinstance(result.value, Exception):
        return dataclasses.replace(result, value=portable(result.value))
    if type(result) in (list, tuple):
        return list(map(portable, result))
    if not isinstance(result, Exception):
        return result
    stand_in = CallError(describe(result))
    stand_in.retry_after, stand_in.was_refused = seconds_to_wait(result), was_refused(result)
    try:
        copy = pickle.loads(pickle.dumps(result))
    except Exception:
        return stand_in
    is_whole = (seconds_to_wait(copy), was_refused(copy)) == (stand_in.retry_after, stand_in.was_refused)
    return result if is_whole else stand_in


def was_refused(error: BaseException | None) -> bool:
    """Whether the call surely cost nothing, because it never reached a server or was turned away."""
    return any(
        getattr(cause, "was_refused", False)
        or type(cause).__name__ in _NEVER_CONNECTED
        or any(_status(holder) in _REFUSALS for holder in (cause, getattr(cause, "response", None)))
        for cause in _causes(error)
    )


def seconds_to_wait(error: BaseException | None) -> float | None:
    """The `Retry-After` that an error or its cause carries, in the places where HTTP clients put it."""
    for cause in _causes(error):
        found = {"retry-after": getattr(cause, "retry_after", None)}
        for holder in (cause, getattr(cause, "response", None)):
            if hasattr(headers := getattr(holder, "headers", None), "items"):
                found |= {str(name).lower(): value for name, value in headers.items()}  # type: ignore[union-attr]
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            if (seconds := _seconds(found.get(name))) is not None:
                return seconds * unit
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MOST_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__


def _status(holder: object) -> int | None:
    status = getattr(holder, "status_code", None) or getattr(holder, "status", None)
    return status if isinstance(status, int) else None


def _seconds(header: Any) -> float | None:
    """A number, or an HTTP date."""
    try:
        seconds = float(header)
    except (TypeError, ValueError):
        date = email.utils.parsedate_tz(header) if isinstance(header, str) else None
        return None if date is None else max(email.utils.mktime_tz(date) - time.time(), 0.0)
    return seconds if 0 <= seconds < math.inf else None
