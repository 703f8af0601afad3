"""A failure's text, with secrets masked before it is stored or shown."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from cutline.masking import masked, masker

_LONGEST_LINE = 300


def error_line(report: pytest.TestReport) -> str:
    """The first line of the error, and its phase unless that is the call."""
    crash = getattr(report.longrepr, "reprcrash", None)
    text = masked(crash.message if crash else report.longreprtext)
    line = text.strip().partition("\n")[0][:_LONGEST_LINE]
    return line if report.when == "call" else f"at {report.when}: {line}"


def traceback_of(error: BaseException) -> str:
    return masked(str(pytest.ExceptionInfo.from_exception(error).getrepr(style="short")))


def mask_report(report: pytest.TestReport) -> None:
    """Mask the traceback and the captured output, in place."""
    mask = masker()
    report.longrepr, report.sections = _mask_texts(report.longrepr, mask), _mask_texts(report.sections, mask)


def _mask_texts(part: Any, mask: Callable[[str], str]) -> Any:
    """pytest keeps a traceback as a tree of its own objects, whose leaves are text."""
    if isinstance(part, str):
        return mask(part)
    if type(part) in (list, tuple):
        return type(part)(_mask_texts(each, mask) for each in part)
    if type(part).__module__.startswith("_pytest.") and hasattr(part, "toterminal"):
        vars(part).update({name: _mask_texts(each, mask) for name, each in vars(part).items()})
    return part
