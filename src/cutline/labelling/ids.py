"""Finding a study's items by their ids as people and programs write them."""

from __future__ import annotations

import functools
import re
from math import isclose
from unicodedata import normalize

from cutline.errors import CutlineError, brief
from cutline.files.formats.junit import case_id
from cutline.items import ItemId, Items

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")


def spellings(text: str) -> list[ItemId]:
    """The ids that a file would write as this text."""
    return [text, int(text)] if _INTEGER.fullmatch(text) else [text]


class ItemFinder:
    """An accent may be stored as part of its letter or after it. That matters only if the study has both."""

    def __init__(self, items: Items) -> None:
        self._items = items

    @functools.cached_property
    def _accented(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, item in enumerate(self._items.ids):
            if isinstance(item, str) and not item.isascii():
                found.setdefault(normalize("NFC", item), []).append(position)
        return found

    @functools.cached_property
    def _tests(self) -> dict[str, list[int]]:
        """The pytest plugin's items, by their names in a JUnit report."""
        found: dict[str, list[int]] = {}
        for position, item in enumerate(self._items.ids):
            if isinstance(item, str) and ".py::" in item:
                found.setdefault(case_id(item), []).append(position)
        return found

    def matches(self, text: str) -> list[int]:
        positions = self._items.positions
        found = [positions[item] for item in spellings(text) if item in positions]
        if not found and "::" in text:
            found = self._tests.get(text, [])
        return found if found or text.isascii() else self._accented.get(normalize("NFC", text), [])

    def position(self, text: str) -> int:
        found = self.matches(text)
        if len(found) > 1:
            ids = " and ".join(ascii(self._items.ids[position]) for position in found)
            raise CutlineError(f"The study has both {ids} as ids. Use tickets.")
        if found:
            return found[0]
        for item in self._items.ids:
            if same_to_a_spreadsheet(str(item), text):
                raise CutlineError(
                    f"The study has no item {brief(text)}, but has {brief(item)}. A spreadsheet may have "
                    "changed the id: correct it, or keep the ticket column."
                )
        raise CutlineError(
            f"The study has no item {brief(text)}. Check the id, or add it with `cutline edit`."
        )


def same_to_a_spreadsheet(one: str, other: str) -> bool:
    try:
        return isclose(float(one.replace(",", ".")), float(other.replace(",", ".")), rel_tol=1e-13)
    except ValueError:
        return normalize("NFC", one.strip().casefold()) == normalize("NFC", other.strip().casefold())
