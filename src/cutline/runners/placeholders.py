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
_TAKES_BRACES = re.compile(r"[gm]?awk|[jy]q|sed")
_RUNS_NEXT_WORD = re.compile(r"-[a-z]*[ce]")


class Template:
    """A command's words. Each is filled in one pass, so that a value's own braces stay text."""

    def __init__(self, words: Sequence[str], headings: Collection[str], *, has_systems: bool) -> None:
        self._words = words
        own = {"{}", "{item}", "{repeat}", *["{system}"] * has_systems}
        found = {each for word in words for each in _PLACEHOLDER.findall(word)}
        known = {f"{{{heading}}}": heading for heading in headings}
        known = {each.casefold(): heading for each, heading in known.items()} | known
        matches = {each: known.get(each) or known.get(each.casefold()) for each in found - own}
        self._columns = {each: heading for each, heading in matches.items() if heading}
        self.headings = sorted(set(self._columns.values()))
        self._check_scripts()
        for unknown in sorted(found - own - self._columns.keys()):
            self._check_unknown(unknown, headings)
        if has_systems and "{system}" not in found:
            warn("The command has no {system}, so it is the same for both systems.")
        if not (self.headings or found & {"{}", "{item}"}):
            warn("The command has no {}, so it is not told which item to measure.")

    def _check_unknown(self, unknown: str, headings: Collection[str]) -> None:
        """Braces that name no column are an error as a word of their own, and elsewhere may be code."""
        if unknown == "{system}":
            raise CutlineError("The command has {system}, but there are no systems. Give --systems old,new.")
        name, words = unknown[1:-1], self._words
        if not name.isidentifier() or any(_TAKES_BRACES.fullmatch(PurePath(word).name) for word in words):
            return
        close = difflib.get_close_matches(name, headings, n=1, cutoff=0.8)
        message = f"The items have no column {brief(name)} for {unknown}."
        if any(word == unknown or word.endswith(f"={unknown}") for word in words):
            raise CutlineError(f"{message} Did you mean {{{close[0]}}}?" if close else f"{message} Add it.")
        if close:
            warn(f"{message} The command gets it as it is.")

    def _check_scripts(self) -> None:
        """A cell inside a script would be run as code."""
        has_interpreter = False
        for word, following in zip(self._words, self._words[1:], strict=False):
            has_interpreter |= bool(_INTERPRETER.fullmatch(PurePath(word).name))
            if has_interpreter and _RUNS_NEXT_WORD.fullmatch(word):
                has_interpreter = False
                for each in self._columns.keys() & {*_PLACEHOLDER.findall(following)}:
                    raise CutlineError(
                        f"{each} is inside a script, where a cell's text would be run as code. Give it as an "
                        f"argument after the script, as in: sh -c 'echo \"$1\"' sh {each}"
                    )

    def filled(self, ticket: Ticket, cells: Mapping[str, str], system: str | None) -> list[str]:
        fills = {each: cells[heading] for each, heading in self._columns.items()}
        fills |= {"{}": str(ticket.item), "{item}": str(ticket.item), "{repeat}": str(ticket.repeat)}
        fills |= {} if system is None else {"{system}": system}
        return [_PLACEHOLDER.sub(lambda found: fills.get(found[0], found[0]), word) for word in self._words]


def has_placeholder(word: str) -> bool:
    return bool(_PLACEHOLDER.search(word))
