"""What a driver has to say about a study's verdicts. Results warn of it until the evidence changes."""

from __future__ import annotations

from cutline.study.core import Core

_EXTRA = "remarks"


def put_remarks(core: Core, remarks: list[str]) -> None:
    core.store.put_extra(_EXTRA, {"as_of": _moment(core), "remarks": remarks})


def current_remarks(core: Core) -> list[str]:
    kept = core.store.extra(_EXTRA)
    return list(kept["remarks"]) if kept and kept["as_of"] == _moment(core) else []


def _moment(core: Core) -> list[int]:
    return [core.state.totals.values, core.state.totals.next_serial]
