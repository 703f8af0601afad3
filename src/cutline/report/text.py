"""Numbers, dates, ids and warnings as a report shows them, to readers who don't run cutline."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime

import numpy as np
from markupsafe import Markup

from cutline.arrays import Floats
from cutline.scales import Scale
from cutline.wording import amount_text, number_text

# After a separator, and between the words of a name in camel case.
_BREAK = re.compile(r"(?<=[./:_$#,(\[\\])(?=[^\W\d]|\[)|(?<=[a-z\d])(?=[A-Z][a-z])")
_SHORTEST_BROKEN = 16
_QUOTED = r"(?<!\w)'[^']*'"
_CODE = re.compile(r"`[^`]*[ (=.-][^`]*`|\w=|\s\(?--\w|\w\(\)")
_DAY = 86_400


def about(expected: float) -> int:
    return int(expected + 0.5)


def two_digits(amount: float) -> float:
    return float(f"{amount:.2g}")


def roughly(amount: float) -> str:
    return amount_text(two_digits(amount))


def decimals(scale: Scale, estimate: float, low: float, high: float, spread: float = 0.0) -> int:
    """Enough to show two digits of the interval's width, and of an estimate close to an end of the scale.

    `spread` stands in for the width of an interval that is unbounded.
    """
    size = high - low if 0 < high - low < math.inf else spread or abs(estimate) or 1.0
    if scale.bounded:
        room = min(estimate - scale.low, scale.high - estimate)
        size = min(size, max(room, size / 1000) if room < scale.width / 20 else scale.width / 2)
    return 1 - math.floor(math.log10(size))


def estimate_texts(
    scale: Scale, estimate: float, low: float, high: float, spread: float = 0.0
) -> tuple[str, str]:
    """An estimate and its interval. Both are empty where there is no estimate."""
    if math.isnan(estimate):
        return "", ""
    places = decimals(scale, (low + high) / 2 if scale.bounded else estimate, low, high, spread)
    interval = f"{number_text(low, places)} to {number_text(high, places)}"
    places = decimals(scale, estimate, low, high, spread)
    return number_text(round(estimate, places), places), "unbounded" if math.isinf(high - low) else interval


def difference_texts(estimate: float, low: float, high: float) -> tuple[str, str]:
    """A signed estimate, and its interval."""
    size = high - low if 0 < high - low < math.inf else abs(estimate) or 1.0
    places = 1 - math.floor(math.log10(size))
    texts = [
        f"{value:+z.{max(places, 0)}f}".replace("-", "−") for value in (round(estimate, places), low, high)
    ]
    return texts[0], "unbounded" if math.isinf(high - low) else f"{texts[1]} to {texts[2]}"


def time_text(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def are_dates(column: Floats) -> bool:
    """A study keeps a date as seconds since 1970. Other quantities are not whole days of our era."""
    known = column[~np.isnan(column)]
    return bool(len(known) and np.all((known % _DAY == 0) & (known > 3e8) & (known < 4e9)))


def feature_text(value: object, *, is_date: bool = False) -> str:
    if not isinstance(value, float) or math.isnan(value):
        return value if isinstance(value, str) else ""
    if is_date:
        return datetime.fromtimestamp(value, UTC).date().isoformat()
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def breakable(text: str) -> Markup:
    """Let a long id wrap between its words."""
    return Markup("<wbr>").join(_BREAK.split(text) if len(text) >= _SHORTEST_BROKEN else [text])


def plain_warning(warning: str) -> str:
    """A warning without its code. The sentences that say what to type are left out."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z`])", warning)
    first = re.sub(rf"{_QUOTED}|(\w+)=", lambda found: f"{found[1]} set to " if found[1] else found[0], first)
    text = " ".join([first, *(each for each in others if not _CODE.search(re.sub(_QUOTED, "", each)))])
    text = re.sub(r"`settled`(?= (?:and|can|is|are))", "the settled verdicts", text)
    return re.sub(r"`([^`]*)`", lambda found: found[1].replace("_", " "), text)
