"""Which tests are gone from the suite, and which of those were only renamed or moved."""

from __future__ import annotations

import ast
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath

import pytest

from cutline.pytest_plugin.names import file_of, names_for, root_of

# The options with which pytest leaves out tests that exist.
_FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise", "ignore", "ignore_glob", "splits")


class Sources:
    """The suite's files. `uncollected` has those that were skipped or failed to collect, and such folders."""

    def __init__(self, config: pytest.Config, ids: Collection[str], uncollected: Collection[str]) -> None:
        self._config, self._root, self._uncollected = config, root_of(config), set(uncollected)
        self._names = {name for id_ in ids for name in names_for(id_)}
        self._definitions: dict[str, dict[str, str] | None] = {}
        self._is_filtered = any(config.getoption(name, None) for name in _FILTERS) or any(
            "::" in argument for argument in config.args
        )

    def digest(self, id_: str) -> str | None:
        """Of the test function's parameters and body, without its name, comments or layout."""
        return (self._defined_in(file_of(id_)) or {}).get(id_.partition("::")[2].partition("[")[0])

    def is_gone(self, name: str) -> bool:
        """Whether a test, class, file or folder surely no longer exists."""
        if name in self._names or not self._uncollected.isdisjoint(names_for(name)):
            return False
        file, _, rest = name.partition("::")
        if not (self._root / file).exists():
            return True
        function, bracket, _ = rest.partition("[")
        if bracket and f"{file}::{function}" in self._names:
            return not self._is_filtered
        defined = self._defined_in(file)
        is_definition = all(map(str.isidentifier, function.split("::")))
        return defined is not None and is_definition and function not in defined

    def is_whole_suite(self, known: Collection[str]) -> bool:
        """Whether pytest was given every test: with no filter, and folders that hold all that are `known`."""
        given = [(self._config.invocation_params.dir / each).resolve() for each in self._config.args]
        paths = [(self._root / each).resolve() for each in {*map(file_of, known), *self._test_paths()}]
        return (
            not self._is_filtered
            and all(map(Path.is_dir, given))
            and all(any(map(path.is_relative_to, given)) for path in paths if path.exists())
        )

    def _test_paths(self) -> list[str]:
        return list(self._config.getini("testpaths"))

    def _defined_in(self, file: str) -> dict[str, str] | None:
        if file not in self._definitions:
            try:
                self._definitions[file] = dict(_definitions(ast.parse((self._root / file).read_bytes())))
            except (OSError, SyntaxError, ValueError):
                self._definitions[file] = None
        return self._definitions[file]


def _definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each class and function by its name in a test's id, with a function's digest. Also under an `if`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            text = "".join(map(ast.dump, [child.args, *child.body]))
            yield prefix + child.name, hashlib.sha256(text.encode()).hexdigest()[:12]
        elif isinstance(child, ast.ClassDef):
            yield prefix + child.name, ""
            yield from _definitions(child, f"{prefix}{child.name}::")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)


# What an old and a new test may have in common, from the strongest sign to the weakest.
_KEYS: tuple[Callable[[str, str | None], object], ...] = (
    lambda id_, digest: digest and (digest, id_.partition("::")[2]),
    lambda id_, digest: digest and (digest, id_.partition("[")[0].rpartition("::")[2], id_.partition("[")[2]),
    lambda id_, digest: digest and (digest, id_.partition("[")[2]),
    lambda id_, digest: (PurePosixPath(file_of(id_)).name, id_.partition("::")[2]),
    lambda id_, digest: id_.partition("::")[2],
)


def match_renames(gone: dict[str, str | None], new: dict[str, str | None]) -> dict[str, str]:
    """Given ids with their digests, the new id of each gone test that has exactly one match."""
    renames: dict[str, str] = {}
    for key in _KEYS if gone else ():
        groups: defaultdict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, tests, matched in ((0, gone, set(renames)), (1, new, set(renames.values()))):
            for id_, digest in tests.items():
                if id_ not in matched and (value := key(id_, digest)):
                    groups[value][side].append(id_)
        renames |= {old[0]: now[0] for old, now in groups.values() if len(old) == len(now) == 1}
    return renames
