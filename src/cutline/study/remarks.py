"""Warnings that a driver adds to a study's results. They lapse when its evidence changes."""

from __future__ import annotations

from cutline.study.core import Core

_REMARKS = "remarks"


def put_remarks(core: Core, remarks: list[str]) -> None:
    core.store.put_extra(_REMARKS, {"as_of": _moment(core), "remarks": remarks})


def current_remarks(core: Core) -> list[str]:
    kept = core.store.extra(_REMARKS)
    return list(kept["remarks"]) if kept and kept["as_of"] == _moment(core) else []


def _moment(core: Core) -> list[int]:
    return [core.state.totals.values, core.state.totals.next_serial]
