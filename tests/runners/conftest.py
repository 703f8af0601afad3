import random

import pytest

from cutline.runners import calls


@pytest.fixture
def chances():
    return {f"item{k}": (k + 0.5) / 20 for k in range(20)}


@pytest.fixture
def flip():
    generator = random.Random(0)
    return lambda chance: generator.random() < chance


@pytest.fixture
def short_backoff(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_BACKOFF", 0.001)
