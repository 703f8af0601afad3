"""Numbers, lists and tables as every message, table and page words them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Any

from cutline.errors import brief

WIDEST_ID = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(things: Collection[Any], most: int = 12, name: Callable[[Any], str] = brief) -> str:
    return ", ".join(map(name, islice(things, most))) + (", …" if len(things) > most else "")


def amount_text(amount: float) -> str:
    """A count in full, or money to the cent and to at least four digits, without needless zeros."""
    if amount == int(amount):
        return f"{int(amount):,}"
    whole, _, part = f"{amount:,.{max(2, 3 - math.floor(math.log10(abs(amount))))}f}".partition(".")
    return f"{whole}.{part.rstrip('0').ljust(2, '0')}"


def split_currency(text: str) -> tuple[str, str]:
    """An amount such as $0.012 or 3 € without its currency's sign, and that sign, which may be empty."""
    text = text.strip()
    for rest, sign in ((text[1:], text[:1]), (text[:-1], text[-1:])):
        if sign and unicodedata.category(sign) == "Sc":
            return rest.strip(), sign
    return text, ""


def expected_text(value: float) -> str:
    """An expected count, to the precision that it deserves."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def percent(chance: float) -> str:
    """A model's chance, which is never shown as a certainty."""
    return ">99%" if chance >= 0.995 else "<1%" if chance <= 0.005 else f"{chance:.0%}"


def share_text(share: float) -> str:
    """A share that the user set, such as a confidence, with all its digits."""
    return f"{100 * share:.10g}%"


def number_text(value: float, places: int, size: float | None = None) -> str:
    """To so many decimal places. A number that would be long, going by its `size`, gets an exponent."""
    if math.isnan(value):
        return ""
    size = abs(value) if size is None else size
    if places > 9 or size >= 1e12:
        exponent = math.floor(math.log10(size)) if 0 < size < math.inf else 0
        return f"{value:z.{min(max(places + exponent, 1), 15)}e}"
    return f"{value:z.{max(places, 0)}f}"


def without_middle(text: str, half: int) -> str:
    """Keep `half` characters at each end."""
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Align the first `left` columns on the left, and the rest, being numbers, on the right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padding = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        aligned = [cell + padding[k] if k < left else padding[k] + cell for k, cell in enumerate(cells)]
        return "  ".join(aligned).rstrip()

    return "\n".join(map(line, (headings, *rows)))


def printable(text: object, widest: int = WIDEST_ID) -> str:
    """Keep a user's text on one line, and its control characters away from the terminal."""
    shown = str(text)
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shown)
    head = widest // 3
    return shown if len(shown) <= widest else f"{shown[:head]}…{shown[head + 1 - widest :]}"
