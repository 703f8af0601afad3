"""The study that carries evidence from one session to the next."""

from __future__ import annotations

from cutline.display.text import threshold_text
from cutline.errors import CutlineError, brief
from cutline.integrations._flaky.options import Options
from cutline.study import Study


def study_for(options: Options, ids: list[str]) -> Study:
    """The study, with this session's budget added and only its tests in play."""
    study = _stored(options.storage)
    if study is None:
        _repaired(options.forget, ids)
        return Study(ids, threshold=options.threshold, budget=options.budget, storage=options.storage)
    known = study.items
    if not all("::" in str(item) for item in known):
        raise CutlineError("--cutline-study names a study whose items are not tests. Give another file.")
    if (threshold := study.threshold) != options.threshold:
        raise CutlineError(
            f"The study's threshold is {threshold_text(threshold)}, not {threshold_text(options.threshold)}. "
            "Give that as --cutline-threshold, or start another --cutline-study."
        )
    repaired = _repaired(options.forget, list(dict.fromkeys([*map(str, known), *ids])))
    # A session that was killed left its round open.
    study.release(*study.open_tickets())
    study.add_items(ids)
    study.forget(repaired)
    study.pause(set(known).difference(ids))
    study.resume(ids)
    study.add_budget(options.budget)
    return study


def _stored(storage: str | None) -> Study | None:
    if storage is None:
        return None
    try:
        return Study.open(storage)
    except CutlineError:
        return None


def _repaired(names: list[str], ids: list[str]) -> list[str]:
    """The tests that these name, as pytest's own arguments would."""
    found: list[str] = []
    for name in names:
        stem = name.removeprefix("./").rstrip("/")
        matches = [id_ for id_ in ids if id_ == stem or id_.startswith((f"{stem}/", f"{stem}::", f"{stem}["))]
        if not matches:
            raise CutlineError(
                f"--cutline-forget={brief(name)} matches no test. The study's ids are like {brief(ids[0])}."
            )
        found += matches
    return found
