"""What a cell says: a label, or a number as people in any country write it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from decimal import Decimal

from cutline.errors import CutlineError, brief
from cutline.files.cells import heading_key
from cutline.files.columns import Meaning
from cutline.files.table import Table
from cutline.question import Scale

_YES_NO: dict[str, Meaning] = {
    **dict.fromkeys(("yes", "y", "true", "t", "pass", "passed"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "fail", "failed"), 0.0),
}
_EMPTY: dict[str, Meaning] = dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null"), "empty")
_MOST_REMEMBERED = 10_000
LARGEST_COUNT = 10**12


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d*"
    return re.compile(rf"([+-]?)(?=[{point}]?\d)({whole})(?:[{point}](\d*))?(e[+-]?\d{{1,4}})? ?(%?)")


# The usual case, quickly: a point that can't be a thousands separator, or none.
_PLAIN = re.compile(r"-?\d+(?:\.(?:\d{1,2}|\d{4,}))?")
_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _readings(text: str) -> dict[str, float]:
    """The number that the text is with each decimal mark. "1,234" is two numbers, and "maybe" none."""
    found = {}
    text = heading_key(text).replace("−", "-")
    for mark, pattern in _NUMBERS.items():
        if len(text) < 400 and (match := pattern.fullmatch(text)):
            sign, whole, fraction, exponent, percent = match.groups("")
            digits = f"{sign}0{''.join(filter(str.isdecimal, whole))}.{fraction}{exponent}"
            found[mark] = float(Decimal(digits) / 100 if percent else digits)
    return found


class Numbers:
    """Reads one column, whose numbers must pass `fits`."""

    def __init__(self, table: Table, place: int, fits: Callable[[float], bool]) -> None:
        self.table, self.place, self._fits = table, place, fits

    def _possible(self, text: str) -> dict[str, float]:
        return {mark: number for mark, number in _readings(text).items() if self._fits(number)}

    def number(self, line: int, text: str) -> float | None:
        if _PLAIN.fullmatch(text):
            return float(text) if self._fits(float(text)) else None
        found = self._possible(text)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        # Failing other evidence, semicolons go with decimal commas, and other separators with points.
        usual = "," if self.table.separator == ";" else "."
        if self._mark is None and usual not in text:
            raise CutlineError(
                f"{self.table.where(line)}: {brief(text)} could be {min(found.values()):g} or "
                f"{max(found.values()):g}. Write it with no thousands separator, or with a fourth decimal."
            )
        return found[self._mark or usual]

    @functools.cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if some cell of the column leaves no doubt of it."""
        for _, cells in self.table.rows():
            cell = cells[self.place]
            if ("," in cell or "." in cell) and len(found := self._possible(cell)) == 1:
                return next(iter(found))
        return None


class Values(Numbers):
    def __init__(self, table: Table, place: int, scale: Scale, labels: Mapping[str, Meaning]) -> None:
        super().__init__(table, place, scale.holds)
        for label, meaning in labels.items():
            if not isinstance(meaning, str) and not scale.holds(meaning):
                raise CutlineError(f"The label {brief(label)} is {meaning:g}, no value of scale {scale}.")
        self._scale = scale
        self._labels = _EMPTY | (_YES_NO if (scale.low, scale.high) == (0, 1) else {})
        self._labels |= {heading_key(label): meaning for label, meaning in labels.items()}
        self._known: dict[str, Meaning] = {}

    def read(self, line: int, cells: list[str], item: object) -> Meaning:
        cell = cells[self.place]
        meaning = self._known.get(cell)
        if meaning is None:
            meaning = self._meaning(line, self.table.clean(cell), item)
            if len(self._known) < _MOST_REMEMBERED:
                self._known[cell] = meaning
        return meaning

    def _meaning(self, line: int, text: str, item: object) -> Meaning:
        scale = self._scale
        if (label := self._labels.get(heading_key(text))) is not None:
            return label
        # On a scale such as 0..100, 80% could be 0.8 or 80.
        doubtful = text.endswith("%") and scale.bounded and scale.high > 1
        if not doubtful and (number := self.number(line, text)) is not None:
            return number
        takes = {
            "binary": "0 or 1, yes or no, true or false, pass or fail",
            "range": f"plain numbers from {scale.low:.15g} to {scale.high:.15g}",
            "real": "finite numbers",
        }[scale.kind]
        raise CutlineError(
            f"{self.table.where(line)}: {brief(item)} has the value {brief(text)}, but scale {scale} takes "
            f"{takes}. Correct it, or say what it means with --label WORD=NUMBER, WORD=empty or WORD=failed."
        )


class Counts(Numbers):
    def __init__(self, table: Table, place: int) -> None:
        super().__init__(table, place, lambda number: 0 <= number <= LARGEST_COUNT and number.is_integer())

    def read(self, line: int, cells: list[str], empty: int | None = None) -> int:
        text = cells[self.place].strip()
        if text.isdecimal() and len(text) < 13:
            return int(text)
        if not text and empty is not None:
            return empty
        number = self.number(line, text)
        if number is None or text.endswith("%"):
            raise CutlineError(
                f"{self.table.where(line)}: column {brief(self.table.header[self.place])} has {brief(text)}, "
                f"but a count is a whole number from 0 to {LARGEST_COUNT:,}. Correct it."
            )
        return int(number)
