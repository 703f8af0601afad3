"""How a study and a quarantine file name tests."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest


class Collected(NamedTuple):
    """A collected test, as plain data. Tests of one `group` never run at the same time."""

    id: str
    nodeid: str
    location: tuple[str, int | None, str]
    group: str


def root_of(config: pytest.Config) -> Path:
    """The folder from which ids name files. With no configuration file, pytest's moves with its arguments."""
    return config.rootpath if config.inipath or config.option.rootdir else config.invocation_params.dir


def id_of(item: pytest.Item) -> str:
    name = item.nodeid.partition("::")[2]
    if getattr(item.config.option, "loadgroup", False):
        # Some versions of pytest-xdist add the group to the node id.
        name = name.removesuffix(f"@{xdist_group(item)}")
    return f"{relative(item.path, root_of(item.config))}::{name}"


@functools.cache
def relative(path: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:
        # On Windows there is no relative path to another drive.
        return path.as_posix()


def xdist_group(item: pytest.Item) -> str:
    marks = item.iter_markers("xdist_group")
    names = {str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks}
    return "_".join(sorted(names))


def collected(item: pytest.Item, dist: str = "no") -> Collected:
    id_ = id_of(item)
    groups = {"loadfile": file_of(id_), "loadscope": parent_of(id_), "loadgroup": xdist_group(item)}
    return Collected(id_, item.nodeid, item.location, groups.get(dist) or id_)


def file_of(id_: str) -> str:
    return id_.partition("::")[0]


def parent_of(id_: str) -> str:
    """A test's class or, if it has none, its file."""
    return id_.partition("[")[0].rpartition("::")[0] or file_of(id_)


def normalised(name: str) -> str:
    """A test, class, file or folder as people type it, in the form that ids have."""
    path, separator, rest = name.partition("::")
    return path.replace("\\", "/").removeprefix("./").rstrip("/") + separator + rest


def names_for(id_: str) -> Iterator[str]:
    """All that would select this test as an argument of pytest: its folders, file, class, function and id."""
    file, separator, name = id_.partition("::")
    for boundary in re.finditer(r"/|::|\[", file + separator + "".join(name.partition("[")[:2])):
        yield id_[: boundary.start()]
    yield id_
