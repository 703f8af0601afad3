"""Keeping the study and the quarantine list in step with the suite."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from cutline.pytest_plugin.findings import Diagnosis
from cutline.pytest_plugin.messages import Opening
from cutline.pytest_plugin.options import Options
from cutline.pytest_plugin.renames import Sources, match_renames
from cutline.wording import listed, printable

if TYPE_CHECKING:
    from cutline.pytest_plugin.store import RunStore


def follow_renames(
    options: Options, sources: Sources, ids: list[str], store: RunStore, opening: Opening
) -> list[str]:
    """Give each renamed or moved test its evidence, its past and its line. Returns what to say of that."""
    pasts, quarantine = opening.pasts, options.quarantine
    known = [*pasts, *(name for name in (quarantine.names if quarantine else ()) if "::" in name)]
    gone = {id_: pasts.get(id_, {}).get("digest") for id_ in known if sources.is_gone(id_)}
    # Only a study keeps digests, so without one they would be of no use.
    digests = {id_: sources.digest(id_) if options.storage else None for id_ in ids}
    renames = match_renames(gone, {id_: digest for id_, digest in digests.items() if id_ not in pasts})
    store.move_runs({old: new for old, new in renames.items() if old in pasts})
    pasts.update({new: pasts.pop(old) for old, new in renames.items() if old in pasts})
    for id_, digest in digests.items():
        pasts.setdefault(id_, {})["digest"] = digest
    if quarantine:
        quarantine.rename(renames, ids, sources.is_gone)
    pairs = listed(renames, 3, lambda old: f"{printable(old, 300)} to {printable(renames[old], 300)}")
    return [f"Renamed or moved ({len(renames):,}): {pairs}."] if renames else []


def update_quarantine(
    options: Options, sources: Sources, findings: list[Diagnosis], known: Collection[str]
) -> list[str]:
    """`known` has every test of the study. Returns what to say of the changes."""
    if options.read_only:
        return ["Read-only: neither the quarantine list nor the study was changed."]
    if (quarantine := options.quarantine) is None:
        return []
    add = [each.test.id for each in findings if each.status == "newly flaky"]
    repaired = [each.test.id for each in findings if each.status == "repaired"]
    removed = quarantine.remove(set(repaired).intersection)
    deleted = []
    if sources.is_whole_suite([*known, *quarantine.names]):
        deleted = quarantine.remove(lambda names: all(map(sources.is_gone, names)))
    quarantine.save(add)
    events = [f"{quarantine.path.name}: {len(add):,} added, {len(removed) + len(deleted):,} removed."]
    notes = {
        "Lines removed because their tests are gone": deleted,
        "Lines that match no collected test": quarantine.unmatched([each.test.id for each in findings]),
    }
    return events + [
        f"{what} ({len(lines):,}): {listed(lines, 3, lambda line: printable(line, 300))}"
        for what, lines in notes.items()
        if lines
    ]
