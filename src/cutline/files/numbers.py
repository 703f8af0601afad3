"""What a cell says: a label, or a number as people in any country write it."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

import numpy as np

from cutline.arrays import Floats
from cutline.errors import CutlineError, brief
from cutline.files.cells import TypedNumber, heading_key
from cutline.files.columns import Meaning
from cutline.files.table import Chunk, Table
from cutline.scales import LARGEST_VALUE, Scale

_YES_NO: dict[str, Meaning] = {
    **dict.fromkeys(("yes", "y", "true", "t", "pass", "passed"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "fail", "failed"), 0.0),
}
_EMPTY: dict[str, Meaning] = dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null"), "empty")
_SKIP: dict[str, Meaning] = {"skip": "skip", "skipped": "skip"}
_MOST_REMEMBERED = 10_000
LARGEST_COUNT = 10**12
# In an array of values, the cells that hold no number.
EMPTY, FAILED, SKIPPED = math.inf, math.nan, -math.inf
_NO_NUMBER = {"empty": EMPTY, "failed": FAILED, "skip": SKIPPED}


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d*"
    return re.compile(rf"([+-]?)(?=[{point}]?\d)({whole})(?:[{point}](\d*))?(e[+-]?\d{{1,4}})? ?(%?)")


# Most numbers can be read in only one way: they have no point, or not three digits after it.
_PLAIN = re.compile(r"-?\d+(?:\.(?:\d{1,2}|\d{4,}))?")
_INFINITE = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
_NUMBERS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN_SIGNS = str.maketrans("−－．，％", "--.,%")
_ACCOUNTING = re.compile(r"\((.+)\)|(.*\d)-")
_CURRENCY = re.compile(r"(?:\b[A-Z]{1,2})?[$¢-¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD")
# Label Studio's CSV export wraps a rating or a number.
_WRAPPED = re.compile(r"""\[?\{["'](?:rating|number)["']: ?([^,}]+)\}\]?""")


def is_missing(text: str) -> bool:
    return heading_key(text) in _EMPTY


def is_amount(text: str) -> bool:
    """Whether the text is a number, with or without a currency."""
    return bool(_PLAIN.fullmatch(text) or _readings(_without_currency(text)) or _INFINITE.fullmatch(text))


def _without_currency(text: str) -> str:
    return re.sub(r"^([+−-]) +", r"\1", _CURRENCY.sub("", text, count=1))


def _readings(text: str) -> dict[str, float]:
    """The number that the text is with each decimal mark. "1,234" is two numbers, and "maybe" none."""
    found = {}
    text = heading_key(text).translate(_PLAIN_SIGNS)
    if negative := _ACCOUNTING.fullmatch(text):
        text = f"-{(negative[1] or negative[2]).strip()}"
    for mark, pattern in _NUMBERS.items():
        if len(text) < 400 and (match := pattern.fullmatch(text)):
            sign, whole, fraction, exponent, percent = match.groups("")
            digits = f"{sign}0{''.join(filter(str.isdecimal, whole))}.{fraction}{exponent}"
            found[mark] = float(Decimal(digits) / 100 if percent else digits)
    return found


class NumberReader:
    """Reads a column of numbers, which must pass `fits`. A subclass says what other cells mean."""

    def __init__(self, table: Table, place: int, fits: Callable[[float], bool]) -> None:
        self.table, self.place, self._fits = table, place, fits
        self._known: dict[object, float] = {}

    def read(self, chunk: Chunk, ids: Sequence[str] = ()) -> Floats:
        """`ids` name the rows in a message."""
        return self.read_cells(chunk.lines, chunk.column(self.place), ids)

    def read_cells(self, lines: Sequence[int], cells: Sequence[str], ids: Sequence[str] = ()) -> Floats:
        known, keys = self._known, cells if self.table.separator else list(map(_typed, cells))
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        if not all(map(known.__contains__, keys)):
            for row, (key, cell) in enumerate(zip(keys, cells, strict=True)):
                if key not in known:
                    text = cell if type(cell) is TypedNumber else self.table.clean(cell)
                    known[key] = self._meaning(lines[row], text, ids[row] if ids else "")
        return np.fromiter(map(known.__getitem__, keys), float, len(keys))

    def _meaning(self, line: int, text: str, item: str) -> float:
        raise NotImplementedError

    def _number(self, line: int, text: str) -> float | None:
        if type(text) is TypedNumber or _PLAIN.fullmatch(text):
            return number if self._fits(number := float(text)) else None
        found = self._possible(text)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        if (mark := self._decimal_mark or self._usual_mark(text)) is None:
            raise CutlineError(
                f"{self.table.where(line)}: {brief(text)} could be {min(found.values()):g} or "
                f"{max(found.values()):g}. Write it with no thousands separator, or with a fourth decimal."
            )
        return found[mark]

    def _possible(self, text: str) -> dict[str, float]:
        return {mark: number for mark, number in _readings(text).items() if self._fits(number)}

    @functools.cached_property
    def _decimal_mark(self) -> str | None:
        """A point or a comma, if the column's other text leaves no doubt."""
        marks = set[str]()
        for chunk in self.table.chunks():
            for cell in {cell for cell in chunk.column(self.place) if type(cell) is not TypedNumber}:
                if ("," in cell or "." in cell) and len(found := self._possible(cell)) == 1:
                    marks.update(found)
        return marks.pop() if len(marks) == 1 else None

    def _usual_mark(self, text: str) -> str | None:
        """Semicolons go with decimal commas, and other text files with points. A workbook has either."""
        usual = "," if self.table.separator == ";" else "."
        return usual if usual in text and self.table.sheet is None else None


def _typed(cell: str) -> str | float:
    return float(cell) if type(cell) is TypedNumber else cell


class ValueReader(NumberReader):
    """Measurements, as numbers or labels. A cell with no number gives EMPTY, FAILED or SKIPPED."""

    def __init__(self, table: Table, place: int, scale: Scale, labels: Mapping[str, Meaning]) -> None:
        super().__init__(table, place, scale.holds)
        for label, meaning in labels.items():
            if not isinstance(meaning, str) and not scale.holds(meaning):
                raise CutlineError(f"The label {brief(label)} is {meaning:g}, no value of scale {scale}.")
        self._scale = scale
        self._labels = _EMPTY | _SKIP | (_YES_NO if (scale.low, scale.high) == (0, 1) else {})
        own = table.layout.labels if table.layout else {}
        self._labels |= {heading_key(label): value for label, value in own.items() if scale.holds(value)}
        self._labels |= {heading_key(label): meaning for label, meaning in labels.items()}

    def _meaning(self, line: int, text: str, item: str) -> float:
        scale = self._scale
        if wrapped := _WRAPPED.fullmatch(text):
            text = wrapped[1]
        if (label := self._labels.get(heading_key(text))) is not None:
            return _NO_NUMBER[label] if isinstance(label, str) else label
        # On a scale such as 0..100, 80% could be 0.8 or 80.
        doubtful = text.endswith("%") and scale.bounded and scale.high > 1
        if not doubtful and (number := self._number(line, text)) is not None:
            return number
        takes = (
            "0 or 1, yes or no, true or false, pass or fail" if scale.is_yes_no else f"plain {scale.takes}"
        )
        raise CutlineError(
            f"{self.table.where(line)}: {brief(item)} has the value {brief(text)}, but scale {scale} takes "
            f"{takes}. Correct it, or say what it means with --label WORD=NUMBER, WORD=empty or WORD=failed."
        )


class CountReader(NumberReader):
    """How often something was seen. An empty cell gives `empty`, or is an error if that is None."""

    def __init__(self, table: Table, place: int, empty: int | None = None) -> None:
        super().__init__(table, place, lambda number: 0 <= number <= LARGEST_COUNT and number.is_integer())
        self._empty = empty

    def _meaning(self, line: int, text: str, item: str) -> float:
        text = text.strip()
        number = self._number(line, text) if text else self._empty
        if number is None or text.endswith("%"):
            raise CutlineError(
                f"{self.table.where(line)}: column {brief(self.table.header[self.place])} has {brief(text)}, "
                f"but a count is a whole number from 0 to {LARGEST_COUNT:,}. Correct it."
            )
        return number


class BoundedReader(NumberReader):
    """Numbers from `low` to `high`, which a message calls `wanted`."""

    def __init__(self, table: Table, place: int, low: float, high: float, wanted: str) -> None:
        super().__init__(table, place, lambda number: low <= number <= high)
        self._wanted = wanted

    def _meaning(self, line: int, text: str, item: str) -> float:
        if (number := self._number(line, text)) is None:
            raise CutlineError(f"{self._cell(line, text)}, but must be {self._wanted}. Correct it.")
        return number

    def _cell(self, line: int, text: str) -> str:
        return f"{self.table.where(line)}: {self.table.header[self.place]} is {brief(text)}"


class AmountReader(BoundedReader):
    """Costs or features, which may have a currency if it is always the same one. An empty cell is NaN."""

    def __init__(self, table: Table, place: int, low: float, wanted: str) -> None:
        super().__init__(table, place, low, LARGEST_VALUE, wanted)
        self._currency = ""

    def _meaning(self, line: int, text: str, item: str) -> float:
        if currency := _CURRENCY.search(text):
            self._currency = self._currency or currency[0]
            if currency[0] != self._currency:
                raise CutlineError(
                    f"{self._cell(line, text)}, but an earlier one is in {self._currency}. Use one currency."
                )
        return math.nan if is_missing(text) else super()._meaning(line, text, item)

    def _possible(self, text: str) -> dict[str, float]:
        return super()._possible(_without_currency(text))
