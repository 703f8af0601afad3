"""Reading values from the end of what a command printed."""

from __future__ import annotations

import re

_WORDS = dict.fromkeys(("null", "none", "na"), float("nan")) | {"true": 1.0, "false": 0.0}
_BETWEEN = re.compile(r"\s*[,;]\s*|\s+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")


def last_line(tail: bytes, *, is_cut: bool) -> str:
    lines = tail.rstrip().splitlines() or [b""]
    return "…" * (is_cut and len(lines) == 1) + lines[-1].decode(errors="replace").strip()


def one_value(line: str) -> float | str:
    """Text that is no number is left for the study to refuse, which names the scale."""
    try:
        return float(line)
    except ValueError:
        return line


def several_values(tail: bytes, *, is_cut: bool, binary: bool) -> list[float] | str:
    """The values on the last lines, back to the first that has anything else. NaN is a missing one.

    Text in their place says why they can't be read.
    """
    found: list[list[float]] = []
    for line in reversed(tail.decode(errors="replace").rstrip().splitlines()):
        text = line.strip()
        if not binary and _DECIMAL_COMMA.fullmatch(text):
            return f"{text} (one number, or two? Use a decimal point, or a space between values)"
        try:
            words = _BETWEEN.split(text.removeprefix("[").removesuffix("]").strip().rstrip(",").lower())
            found.append([_WORDS[word] if word in _WORDS else float(word) for word in words])
        except ValueError:
            if not found:
                return text
            break
    else:
        if is_cut:
            return "… (more values than a ticket takes)"
    return [value for values in reversed(found) for value in values]
