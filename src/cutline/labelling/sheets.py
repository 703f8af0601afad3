"""What raters see of a batch, and the files that it goes to."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cutline.arrays import Ints
from cutline.errors import CutlineError, brief
from cutline.files import Columns, check_writable, xlsx
from cutline.files.cells import heading_key
from cutline.files.items import distinct_headings
from cutline.files.reading import read_tables
from cutline.files.writing import print_columns, write_sheets
from cutline.labelling.answers import gather_answers
from cutline.labelling.items import feature_names
from cutline.randomness import STRIDE, scramble
from cutline.storage.tickets import Record
from cutline.study import Driver, Study, reads
from cutline.wording import listed, printable

RATER = "{rater}"
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.+$')


@dataclass(frozen=True)
class Destination:
    """Where a batch goes: a file for each rater, a tab for each, or one table, which names any raters."""

    output: Path | None
    raters: Sequence[str]

    @property
    def is_split(self) -> bool:
        return RATER in str(self.output)

    @property
    def is_workbook(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == ".xlsx"

    @property
    def paths(self) -> list[Path]:
        if self.is_split:
            return [Path(str(self.output).replace(RATER, rater)) for rater in self.raters]
        return [] if self.output is None else [self.output]

    def check(self, rows: int) -> None:
        if self.output is not None and self.output.suffix.lower() == ".md":
            raise CutlineError("A sheet in Markdown could not be read back. End the name in .csv or .xlsx.")
        if self.is_split and not self.raters:
            raise CutlineError(f"-o has {RATER} in it, but no rater is named. Give --raters, as in r1,r2,r3.")
        if self.is_split or self.is_workbook:
            if len({rater.casefold() for rater in self.raters}) < len(self.raters):
                raise CutlineError("Two raters' names differ only in case, so their sheets would clash.")
            rows = -(-rows // max(len(self.raters), 1))
        for rater in self.raters:
            if self.is_split and _NOT_IN_FILE_NAMES.search(rater):
                raise CutlineError(f"{brief(rater)} can't be part of a file's name. Rename that rater.")
            if self.is_workbook and not (self.is_split or xlsx.can_name_sheet(rater)):
                raise CutlineError(
                    f"{brief(rater)} can't be a tab's name. Rename that rater, or use {RATER}."
                )
        for path in self.paths:
            check_writable(path, rows)


def write_batch(study: Study, records: list[Record], to: Destination, hide: Collection[str]) -> None:
    """On an error, no rater's file is left with tickets."""
    scale = Driver(study).settings.value_scale
    if not (to.raters and (to.is_split or to.is_workbook)):
        columns = _sheet(study, records, hide, with_raters=any(record.rater for record in records))
        if to.output is None:
            print_columns(sys.stdout, _for_terminal(columns) if sys.stdout.isatty() else columns)
        else:
            write_sheets(to.output, {"Sheet1": columns}, scale)
        return
    own: dict[str | None, list[Record]] = {rater: [] for rater in to.raters}
    for record in records:
        own[record.rater].append(record)
    sheets = {rater: _sheet(study, own[rater], hide) for rater in to.raters}
    if not to.is_split:
        write_sheets(to.paths[0], sheets, scale)
        return
    created = [path for path in to.paths if not path.exists()]
    try:
        for path, columns in zip(to.paths, sheets.values(), strict=True):
            write_sheets(path, {"Sheet1": columns}, scale)
    except BaseException:
        for path in created:
            path.unlink(missing_ok=True)
        raise


def _for_terminal(columns: dict[str, Any]) -> dict[str, Any]:
    return {
        printable(heading): [cell and printable(cell, sys.maxsize) for cell in cells]
        for heading, cells in columns.items()
    }


@reads
def _sheet(
    study: Study, records: list[Record], hide: Collection[str], *, with_raters: bool = False
) -> dict[str, Any]:
    driver = Driver(study)
    positions = np.array([record.position for record in records], np.int64)
    order = spread_out(positions)
    items, rows = np.unique(positions[order], return_inverse=True)
    distinct, prefix = items.tolist(), driver.ticket_prefix
    serials = np.array([record.serial for record in records], np.int64)[order]
    columns: dict[str, Any] = {"ticket": [prefix + serial for serial in map(str, serials.tolist())]}
    if "item" not in map(heading_key, hide):
        columns["item"] = np.array(list(map(driver.items.ids.__getitem__, distinct)), object)[rows]
    if (systems := driver.settings.systems) and "system" not in map(heading_key, hide):
        columns["system"] = np.array([systems[record.system or 0] for record in records], object)[order]
    if with_raters:
        columns["rater"] = np.array([record.rater for record in records], object)[order]
    details = driver.details(distinct)
    for own, heading in _shown(study, details, hide).items():
        columns[heading] = np.array([details.get(position, {}).get(own) for position in distinct], object)[
            rows
        ]
    return columns | {"value": [None] * len(records)}


def spread_out(positions: Ints) -> Ints:
    """An order in which each item's rows are evenly spaced, and never adjacent unless it has more than half.

    The order in which they were asked for is not kept: it would tell raters which calls are close.
    """
    by_item = np.argsort(positions, kind="stable")
    items = positions[by_item]
    firsts = np.searchsorted(items, items)
    sizes = np.searchsorted(items, items, side="right") - firsts
    offsets = (scramble(items.astype(np.uint64) + STRIDE) >> np.uint64(40)) / 2**24
    order = by_item[np.argsort((np.arange(len(items)) - firsts + offsets) / sizes, kind="stable")]
    # Only the item with the most rows can now follow itself. Those rows move to gaps that it doesn't touch.
    doubled = np.flatnonzero(np.diff(positions[order]) == 0) + 1
    if not len(doubled):
        return order
    moved, rest = order[doubled], np.delete(order, doubled)
    own = np.concatenate([[False], positions[rest] == positions[moved[0]], [False]])
    gaps = np.flatnonzero(~(own[:-1] | own[1:]))
    if len(gaps) >= len(moved):
        return np.insert(rest, gaps[np.arange(len(moved)) * len(gaps) // len(moved)], moved)
    beside_itself = np.resize(np.flatnonzero(own[1:]), len(moved) - len(gaps))
    return np.insert(rest, np.concatenate([gaps, beside_itself]), moved)


def _reserved(study: Study) -> list[str]:
    """Headings that `tell` reads, which a column of the items file must not be taken for."""
    driver = Driver(study)
    optional = {"cost": driver.totals.has_costs, "system": driver.settings.systems}
    return ["ticket", "item", "value", "count", "note", "rater", *filter(optional.get, optional)]


def _shown(study: Study, details: Mapping[int, dict[str, str]], hide: Collection[str]) -> dict[str, str]:
    """The items' own headings that raters see, and what the sheet calls them. A feature would sway them."""
    features = list(map(heading_key, feature_names(study)))
    # Label Studio's `data.score` is the column `score`.
    hidden = {*features, *(name.removeprefix("data.") for name in features), *map(heading_key, hide)}
    own = list(dict.fromkeys(heading for cells in details.values() for heading in cells))

    def holds_a_feature(heading: str) -> bool:
        return any(name.startswith(f"{heading_key(heading)}.") for name in features) and any(
            cells.get(heading, "").startswith(("{", "[")) for cells in details.values()
        )

    return {
        old: new
        for old, new in zip(own, distinct_headings(own, _reserved(study)), strict=True)
        if not (heading_key(old) in hidden or heading_key(new) in hidden or holds_a_feature(old))
    }


@reads
def check_hidden(study: Study, hide: Collection[str]) -> None:
    """A slip in a name would show raters what they were not to see."""
    driver = Driver(study)
    unknown = {heading_key(heading): heading for heading in hide}
    known = dict.fromkeys(["item", *["system"] * bool(driver.settings.systems), *feature_names(study)])
    for start in range(0, len(driver.items), 10_000):
        if unknown.keys() <= set(map(heading_key, known)):
            return
        for cells in driver.details(range(start, start + 10_000)).values():
            known.update(dict.fromkeys(cells))
    known.update(dict.fromkeys(distinct_headings(list(known)[1:], _reserved(study))))
    if missing := unknown.keys() - map(heading_key, known):
        own = listed(known)
        raise CutlineError(f"--hide names {brief(unknown[min(missing)])}, but the items have only {own}.")


@reads
def holds_nothing_new(study: Study, path: Path, *, reissue: bool) -> bool:
    """Whether the file is a batch of this study, with nothing added but answers that the study has."""
    driver = Driver(study)
    try:
        tables = read_tables(path, ("ticket", "item", "value"), Columns())
        if any(table.sheets > len(tables) or table.header_line > 1 for table in tables):
            return False
        rows = [row for table in tables for row in table]
        records = {record.serial: record for record in driver.find(row.get("ticket") for row in rows)}
        answers = gather_answers(driver, tables, Columns())
    except CutlineError:
        return False
    details = driver.details({record.position for record in records.values()})
    own = _shown(study, details, ()).values()
    ours = {"ticket", "item", "value", *own, *["rater"] * driver.totals.has_raters}
    ours |= {"system"} if driver.settings.systems else set()
    told = zip(
        answers.columns["serial"].tolist(), answers.cells("value", np.arange(len(answers))), strict=True
    )
    return (
        all({"ticket", "value"} <= set(table.header) <= ours for table in tables)
        and all(records[serial].brought == value for serial, value in told)
        and all(records[serial].state == "skipped" for serial in answers.skipped)
        and (reissue or all(record.state != "open" for record in records.values()))
    )
