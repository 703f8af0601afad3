import gc
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import postgres_server
import pytest
from hypothesis import settings

from cutline.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    """With CUTLINE_TEST_SEED set, every generator that a test seeds gives other numbers."""
    shift, seeded = int(os.environ.get("CUTLINE_TEST_SEED", 0)), np.random.default_rng

    def shifted(seed=None):
        is_in_a_test = Path(sys._getframe(1).f_code.co_filename).is_relative_to(Path(__file__).parent)
        is_shifted = is_in_a_test and seed is not None and not isinstance(seed, np.random.Generator)
        return seeded([shift, *np.ravel(seed).tolist()] if is_shifted else seed)

    if shift:
        np.random.default_rng = shifted


def pytest_configure():
    """Keep temporary files in memory, if there is room: a stored study waits for the disk at every commit."""
    memory = "/dev/shm"
    if "TMPDIR" in os.environ or not os.access(memory, os.W_OK):
        return
    if shutil.disk_usage(memory).free > 4e9 and not os.statvfs(memory).f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = memory


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests stay to the end, so the garbage collector needn't search them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def real_logs():
    """The folder of public logs, which is not part of the repository."""
    folder = Path(os.environ.get("CUTLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public logs are absent: set CUTLINE_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def postgres():
    """A real server, started for these tests."""
    pytest.importorskip("psycopg")
    if postgres_server.programs() is None:
        pytest.skip("PostgreSQL is not installed: on Debian, `apt-get install postgresql`")
    with postgres_server.running() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def stored(request, tmp_path):
    """An empty storage of each durable kind."""
    if request.param == "sqlite":
        return str(tmp_path / "study.db")
    return request.getfixturevalue("postgres").new_database()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command in this process: cli("status", path) gives .status, .out and .err."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Outcome(exit_.value.code or 0, *capsys.readouterr())

    return run
