"""Hashes of what a stored study measures, so that it is never resumed on something else."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

from cutline.errors import CutlineError
from cutline.items import ItemId
from cutline.study.core import Core
from cutline.wording import counted, listed

FINGERPRINTS = "fingerprints"


class CommandItems(dict[ItemId, Any]):
    """Items' data by id, and the command that is run on them."""

    command: str


def fingerprints(core: Core, label: str, given: Mapping[Any, Any]) -> dict[str, Any] | None:
    """The hashes to store for this data, or None if they are stored already.

    A changed hash is refused if it is that of an item with values, or the command's while any item has one.
    """
    state, stored = core.state, core.store.extra(FINGERPRINTS) or {}
    n, old = state.tallies.n, stored.get("items", [])
    old = old + [None] * (len(n) - len(old))
    new, changed = old.copy(), []
    for position, (item, data) in zip(state.items.positions_of(given), given.items(), strict=True):
        new[position] = _hash(data) or old[position]
        if n[position] and old[position] not in (None, new[position]):
            changed.append(item)
    command = _hash(given.command) if isinstance(given, CommandItems) else stored.get("command")
    if state.totals.values and stored.get("command") not in (None, command):
        raise CutlineError(
            f"{label} has the values of another command. Give the same command to go on with it, or another "
            "--name or --study to start afresh."
        )
    if changed:
        raise CutlineError(
            f"{label} has values that were measured on other data, for {counted(len(changed), 'item')}: "
            f"{listed(changed)}. To measure them afresh, forget them first, with Study.open(...).forget(ids) "
            "or `cutline edit --forget`. For a new study, give another name."
        )
    return None if (new, command) == (old, stored.get("command")) else {"items": new, "command": command}


def _hash(data: object) -> str | None:
    try:
        plain = _plain(data)
    except RecursionError:
        return None
    return None if plain is None else hashlib.blake2b(json.dumps(plain).encode(), digest_size=8).hexdigest()


def _plain(data: Any) -> Any:
    """JSON that is the same in every process. An object that isn't plain data, such as a client, is None."""
    if isinstance(data, Enum):
        return data.name
    if isinstance(data, np.generic):
        return _plain(data.item())
    if isinstance(data, (str, int, float)):
        return int(data) if isinstance(data, float) and data.is_integer() else data
    if isinstance(data, (Number, date, time, timedelta, PurePath, range)):
        return str(data)
    if isinstance(data, (bytes, bytearray)):
        return hashlib.blake2b(data).hexdigest()
    if isinstance(data, np.ndarray):
        return _plain(data.tolist() if data.dtype.kind in "OUT" else [data.shape, data.tobytes()])
    if isinstance(data, (list, tuple)):
        return list(map(_plain, data))
    if isinstance(data, (Mapping, Set)):
        return sorted(json.dumps(_plain(each)) for each in (data if isinstance(data, Set) else data.items()))
    # Records: dataclasses, Pydantic's models, and pandas' rows.
    if dataclasses.is_dataclass(type(data)):
        return _plain({f.name: getattr(data, f.name, None) for f in dataclasses.fields(data) if f.compare})
    if hasattr(type(data), "model_fields_set"):
        return _plain({name: getattr(data, name) for name in data.model_fields_set})
    if isinstance(data, SimpleNamespace):
        return _plain(vars(data))
    if type(data).__module__.startswith("pandas") and hasattr(data, "iloc"):
        return _plain(data.to_dict())
    return None
