"""Tables of results as CSV and LaTeX."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, TypeAlias

from cutline.output import whole_file

Destination: TypeAlias = str | os.PathLike[str] | None

_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
}
# Greek letters, which plain LaTeX refuses. Those that look like Latin ones have no command.
_ESCAPES |= {
    letter: f"$\\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
# Pandoc's rule, by which the dollars of "$5 or $10" are text.
_MATH = re.compile(r"(\$[^\s$](?:[^$]*[^\s$])?\$)(?!\d)")


def with_math(label: str, text: Callable[[str], str], math: Callable[[str], str]) -> str:
    """Convert a label, with one function for its `$…$` parts and another for the rest."""
    return "".join((math if place % 2 else text)(part) for place, part in enumerate(_MATH.split(label)))


def csv_text(records: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def latex_text(table: Sequence[Sequence[str]], bold: Container[tuple[int, int]] = ()) -> str:
    """A `tabular` that needs no package. Row 0 has the headings, and `bold` holds (row, column) pairs."""
    headings, *rows = (
        " & ".join(rf"\textbf{{{_latex(c)}}}" if (i, j) in bold else _latex(c) for j, c in enumerate(row))
        + r" \\"
        for i, row in enumerate(table)
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", headings, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def _latex(cell: str) -> str:
    if power := re.fullmatch(r"([\d.]+)e([-+]\d+)", cell):
        return rf"${power[1]} \times 10^{{{int(power[2])}}}$"
    # Even in mathematics, these three would end the cell or the row.
    return with_math(cell, _escaped, lambda part: re.sub(r"(?<!\\)([%&#])", r"\\\1", part))


def _escaped(text: str) -> str:
    return "".join(_ESCAPES.get(char, char) for char in text)


def written(text: str, path: Destination) -> str:
    """Return the text, after writing it to `path` if there is one."""
    if path is not None:
        with whole_file(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return text
