"""A runner's hold on its tickets in a stored study, which other runners may share."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from cutline.errors import StorageError
from cutline.storage.store import Disconnected
from cutline.study import Driver, Study, Ticket

LEASE = 10.0
BEATS_PER_LEASE = 4
# Seconds. A lease longer than this was not taken by a runner, and may last for hours.
LONGEST_WAIT = 60.0


class Leases:
    """Keeps the leases on `held` alive for as long as this process is."""

    def __init__(self, study: Study, held: set[Ticket]) -> None:
        self._study, self._driver, self._held = study, Driver(study), held
        self._renewed = time.time()

    def ask(self, n: int, *, whole_pairs: bool) -> list[Ticket]:
        # After the machine has slept, asking would expire this runner's own tickets.
        if time.time() - self._renewed > LEASE / 2:
            self._renew()
        try:
            records = self._driver.ask(n, lease=LEASE, whole_pairs=whole_pairs)
        except Disconnected:
            # If that ask was committed after all, its tickets will expire.
            records = self._driver.ask(n, lease=LEASE, whole_pairs=whole_pairs)
        return list(map(self._driver.ticket, records))

    def deadlines(self) -> list[float]:
        """The seconds left on each lease that is worth waiting for."""
        left = ((record.deadline or 0) - time.time() for record in self._driver.open_records(leased=True))
        return [seconds for seconds in left if 0 < seconds <= LONGEST_WAIT]

    def _renew(self) -> None:
        now = time.time()
        if tickets := self._held.copy():
            self._study.renew(*tickets, lease=LEASE)
        self._renewed = now

    @contextlib.contextmanager
    def heartbeat(self) -> Iterator[None]:
        stopped = threading.Event()

        def beat() -> None:
            while not stopped.wait(LEASE / BEATS_PER_LEASE):
                # The next beat may get through. If the fault lasts, the next result reports it.
                with contextlib.suppress(StorageError):
                    self._renew()

        thread = threading.Thread(target=beat, name="cutline-heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
