"""A study's items, with the other columns of the file that they came from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from cutline.files import ItemsFile
from cutline.files.cells import heading_key
from cutline.files.items import distinct_headings
from cutline.items import ItemId
from cutline.items.features import features_of
from cutline.labelling.ids import ItemFinder, spellings
from cutline.study import Driver, Study, reads, writes

_AT_A_TIME = 20_000


@writes
def add_items(study: Study, items: ItemsFile) -> int:
    """Add the items that are new, and return how many. The file's columns replace those kept for an item."""
    driver = Driver(study)
    before, finder = driver.items, ItemFinder(driver.items)
    numbered = all(isinstance(item, int) for item in before.ids)
    if new := [row for row, text in enumerate(items.ids) if not finder.matches(text)]:
        study.add_items(
            [spellings(items.ids[row])[-1] if numbered else items.ids[row] for row in new],
            costs=None if items.costs is None else items.costs[new],
            features={name: column[new] for name, column in items.features.items()} or None,
        )
    finder = ItemFinder(driver.items)
    # A heading in another case is the same column.
    kept = driver.details(range(min(len(before), _AT_A_TIME))).values()
    spelled = {heading_key(heading): heading for cells in kept for heading in cells}
    items = replace(
        items, columns={spelled.get(heading_key(new), new): cells for new, cells in items.columns.items()}
    )
    for start in range(0, len(items.ids) if items.columns else 0, _AT_A_TIME):
        some = enumerate(items.ids[start : start + _AT_A_TIME], start)
        driver.put_details({finder.position(text): items.details(row) for row, text in some})
    return len(driver.items) - len(before)


@reads
def feature_names(study: Study) -> list[str]:
    return list(features_of(Driver(study).items))


@reads
def named(study: Study, texts: Iterable[str]) -> list[ItemId]:
    """The study's own ids, which may be integers, for ids that were typed."""
    items = Driver(study).items
    return [items.ids[position] for position in map(ItemFinder(items).position, texts)]


@reads
def with_details(
    study: Study, records: Sequence[dict[str, Any]], taken: Iterable[str]
) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """Join each record's item's own columns to it, under headings that are not taken; those come first."""
    positions = Driver(study).items.positions
    details = Driver(study).details({positions[record["item"]] for record in records})
    own = list(dict.fromkeys(heading for cells in details.values() for heading in cells))
    headings = dict(zip(own, distinct_headings(own, taken), strict=True))
    return list(headings.values()), (
        record | {headings[old]: cell for old, cell in details.get(positions[record["item"]], {}).items()}
        for record in records
    )
