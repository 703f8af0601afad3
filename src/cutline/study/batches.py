"""An answer in a file."""

from typing import NamedTuple


class Entry(NamedTuple):
    """`ticket` or `item` may be empty. No value means that the measurement failed."""

    line: int
    ticket: str
    item: str
    value: float | None
    note: str | None
