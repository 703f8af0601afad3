"""Sharing tickets out among calls, so that an item which breaks its whole batch soon has a call to itself."""

from __future__ import annotations

import math
from collections import defaultdict

from cutline.items import ItemId
from cutline.study import Ticket


class Batcher:
    """After a call on n tickets gives no value, its items go in calls of √n, until they give one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._smaller: dict[ItemId, int] = {}

    def split(self, tickets: list[Ticket]) -> list[list[Ticket]]:
        by_size = defaultdict(list)
        for ticket in tickets:
            by_size[self._smaller.get(ticket.item, self._size)].append(ticket)
        return [some[k : k + size] for size, some in by_size.items() for k in range(0, len(some), size)]

    def failed(self, tickets: list[Ticket]) -> None:
        self._smaller.update((ticket.item, math.isqrt(len(tickets))) for ticket in tickets)

    def worked(self, ticket: Ticket) -> None:
        self._smaller.pop(ticket.item, None)
