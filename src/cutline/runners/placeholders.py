"""Filling in a command's words: `{}`, `{repeat}`, `{system}` and the columns of the items' file."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from cutline.errors import CutlineError, brief, warn
from cutline.study import Ticket

# A name after a $ is a shell's variable.
_PLACEHOLDER = re.compile(r"\{\}|(?<!\$)\{[^{}]+\}")
_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|python[\d.]*|node|perl|ruby|Rscript")
_RUNS_NEXT_WORD = re.compile(r"-[a-z]*[ce]")


class Template:
    """A command's words. Each is filled in one pass, so that a value's own braces stay text."""

    def __init__(self, words: Sequence[str], headings: Collection[str], *, has_systems: bool) -> None:
        self._words = words
        own = {"{}", "{item}", "{repeat}", *["{system}"] * has_systems}
        columns = {f"{{{heading}}}": heading for heading in headings if f"{{{heading}}}" not in own}
        found = {each for word in words for each in _PLACEHOLDER.findall(word)}
        self.headings = sorted(columns[each] for each in found & columns.keys())
        self._check_scripts()
        for unknown in sorted(found - own - columns.keys()):
            if unknown == "{system}":
                raise CutlineError(
                    "The command has {system}, but there are no systems. Give --systems old,new."
                )
            if any(word == unknown or word.endswith(f"={unknown}") for word in words):
                _refuse_misspelling(unknown, [*own, *columns])
        if has_systems and "{system}" not in found:
            warn("The command has no {system}, so it is the same for both systems.")
        if not (self.headings or found & {"{}", "{item}"}):
            warn("The command has no {}, so it is not told which item to measure.")

    def _check_scripts(self) -> None:
        """A cell inside a script would be run as code."""
        has_interpreter = False
        for word, following in zip(self._words, self._words[1:], strict=False):
            has_interpreter |= bool(_INTERPRETER.fullmatch(PurePath(word).name))
            if has_interpreter and _RUNS_NEXT_WORD.fullmatch(word):
                has_interpreter = False
                for each in {f"{{{name}}}" for name in self.headings} & {*_PLACEHOLDER.findall(following)}:
                    raise CutlineError(
                        f"{each} is inside a script, where a cell's text would be run as code. Give it as an "
                        f"argument after the script, as in: sh -c 'echo \"$1\"' sh {each}"
                    )

    def filled(self, ticket: Ticket, cells: Mapping[str, str], system: str | None) -> list[str]:
        fills = {f"{{{heading}}}": cell for heading, cell in cells.items()}
        fills |= {"{}": str(ticket.item), "{item}": str(ticket.item), "{repeat}": str(ticket.repeat)}
        fills |= {} if system is None else {"{system}": system}
        return [_PLACEHOLDER.sub(lambda found: fills.get(found[0], found[0]), word) for word in self._words]


def has_placeholder(word: str) -> bool:
    return bool(_PLACEHOLDER.search(word))


def _refuse_misspelling(unknown: str, known: list[str]) -> None:
    """Other braces may be the program's own, as in awk's `{print}`."""
    by_case = {each.casefold(): each for each in known}
    for close in difflib.get_close_matches(unknown.casefold(), by_case, n=1, cutoff=0.85):
        raise CutlineError(f"There is no column for {brief(unknown)}. Did you mean {by_case[close]}?")
    if unknown[1:-1].isidentifier():
        warn(f"The items have no column for {unknown}, so the command gets it as it is.")
