"""A study's fit and its policy's memory, as the one JSON object that stores both."""

from __future__ import annotations

import base64
import json
import zlib
from typing import NamedTuple

import numpy as np

from cutline.arrays import Floats
from cutline.policies.choosing import MEMORY_ROWS
from cutline.policies.fits import Fit
from cutline.storage.settings import Settings
from cutline.storage.state import StudyState


class Learned(NamedTuple):
    fit: Fit | None = None
    memory: Floats | None = None

    def is_in(self, state: StudyState) -> bool:
        return state.fit is self.fit and state.memory is self.memory

    def as_json(self, settings: Settings) -> str:
        data = {} if self.fit is None else self.fit.as_data(settings.kind)
        if self.memory is not None:
            data["memory"] = base64.b64encode(zlib.compress(self.memory.astype("<f8").tobytes(), 1)).decode()
        return json.dumps(data)

    @classmethod
    def from_json(cls, settings: Settings, text: str) -> Learned:
        data, memory = json.loads(text), None
        if packed := data.pop("memory", None):
            memory = np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<f8").reshape(MEMORY_ROWS, -1)
        return cls(Fit.from_data(settings.kind, settings.question, data) if data else None, memory)
