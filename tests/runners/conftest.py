import asyncio
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import cutline
from cutline.runners import calls


@pytest.fixture(autouse=True)
def temporary_files(tmp_path, monkeypatch):
    """A run that an error ends leaves a file."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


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


def as_async(measure):
    async def call(*arguments):
        return measure(*arguments)

    return call


@pytest.fixture(params=["serial", "executor", "async"])
def classify(request):
    """Each kind of loop, one call at a time."""

    def run(measure, items, **options):
        options = {"threshold": 0.5, "policy": "lsa"} | options
        if request.param == "async":
            return asyncio.run(cutline.aclassify(as_async(measure), items, **options))
        with ThreadPoolExecutor(1) as pool:
            executor = pool if request.param == "executor" else None
            return cutline.classify(measure, items, executor=executor, **options)

    return run


def scripted(*outcomes):
    left = iter(outcomes)

    def measure(_):
        if isinstance(outcome := next(left), BaseException):
            raise outcome
        return outcome

    return measure


@pytest.fixture
def script():
    """Makes a `measure` that returns or raises each of its arguments in turn."""
    return scripted
