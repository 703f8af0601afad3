"""Text and tables in GitHub's Markdown, in which a user's text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from cutline.wording import printable

_LONGEST_CODE = 300
# Besides Markdown's own signs, GitHub acts on @name, #12, :emoji: and links, and draws $mathematics$.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|~&$]|(?<=[@#])(?=\w)|(?<=:)(?=\w+:|//)")


def escaped(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\{found[0]}" if found[0] else "&#8203;", " ".join(text.split()))


def code(text: str) -> str:
    """A code span, in which nothing is active. Only a table's bars must still be escaped."""
    text = printable(text, _LONGEST_CODE).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`" if text else ""


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """The `rows` are in Markdown already. Every column but the first is aligned as numbers are."""
    yield f"| {' | '.join(map(escaped, headings))} |\n|:--|{'--:|' * (len(headings) - 1)}\n"
    yield from (f"| {' | '.join(cells)} |\n" for cells in rows)
