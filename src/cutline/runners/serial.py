"""One call at a time, in the calling thread."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from cutline.runners.calls import Call
from cutline.runners.interrupts import DeferredInterrupt
from cutline.runners.outcomes import Outcome, failures
from cutline.runners.run import Run


def measure_in_turn(run: Run, measure: Callable[..., Any]) -> None:
    def make(call: Call) -> list[Outcome]:
        try:
            returned = measure(*run.arguments(call))
        except Exception as error:
            return failures(error, len(call.tickets))
        return run.read(call, returned)

    # Ctrl-C must not land while the study is half changed.
    with DeferredInterrupt() as interrupt:
        while True:
            if calls := run.take(1):
                ended = []
                try:
                    for call in calls[0].parts():
                        ended.append((call, interrupt.allowed_in(make, call)))
                finally:
                    run.report(ended)
            elif run.wait is None:
                return
            else:
                interrupt.allowed_in(time.sleep, run.wait)
