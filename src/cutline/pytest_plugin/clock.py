"""The plugin's own clock."""

from __future__ import annotations

import time
from collections.abc import Callable


def now(clock: Callable[[], float] = time.monotonic) -> float:
    """Libraries that freeze time replace a module's names, but not a function's defaults."""
    return clock()
