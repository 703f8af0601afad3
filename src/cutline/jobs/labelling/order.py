"""The order of a batch's rows."""

from __future__ import annotations

import heapq
import zlib
from collections import defaultdict, deque
from collections.abc import Sequence

from cutline.items import ItemId
from cutline.study import Ticket


def spread_out(tickets: Sequence[Ticket]) -> list[Ticket]:
    """Space each item's tickets evenly, never side by side unless it has more than half of them.

    The order in which they were asked for is not kept: it would tell raters which calls are close.
    """
    queues: defaultdict[ItemId, deque[Ticket]] = defaultdict(deque)
    for ticket in tickets:
        queues[ticket.item].append(ticket)
    groups = sorted(queues.values(), key=len, reverse=True)
    sizes = list(map(len, groups))
    # When each item is next due, as a share of the way down the batch.
    due = [
        (zlib.crc32(str(group[0].item).encode(errors="replace")) / 2**32 / len(group), k)
        for k, group in enumerate(groups)
    ]
    heapq.heapify(due)

    def most_pressed(left: int) -> int | None:
        for k, size in enumerate(sizes):
            if 2 * size <= left:
                break
            if 2 * len(groups[k]) > left:
                return k
        return None

    def next_due(last: int) -> int:
        passed = []
        while due:
            when, k = heapq.heappop(due)
            if k == last:
                passed.append((when, k))
            elif groups[k]:
                for entry in (*passed, (when + 1 / sizes[k], k)):
                    heapq.heappush(due, entry)
                return k
        return last

    ordered: list[Ticket] = []
    last = -1
    for left in range(len(tickets), 0, -1):
        pressed = most_pressed(left)
        last = next_due(last) if pressed is None or pressed == last else pressed
        ordered.append(groups[last].popleft())
    return ordered
