"""Adapters from other tools' logs to a table with the columns `item` and `value`."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from cutline.files.formats import inspect_log, label_studio, lm_eval, promptfoo
from cutline.files.records import Json, Record
from cutline.files.table import Table


class JsonLog(Protocol):
    """What a module for a log in JSON has."""

    WHAT: str

    def recognises(self, first: Record) -> bool: ...

    def table(self, document: Json, wanted: Collection[str]) -> Table: ...


JSON_LOGS: dict[str, JsonLog] = {
    "inspect": inspect_log,
    "promptfoo": promptfoo,
    "lm-eval": lm_eval,
    "label-studio": label_studio,
}
