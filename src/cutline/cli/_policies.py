"""`--policy`, which may name a user's function. Only a command line imports one: a study never does."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from cutline.errors import CutlineError, brief
from cutline.policies.catalogue import BY_NAME, PolicySpec

_FUNCTION = re.compile(r"(?P<module>[^\W\d][\w.]*|.+\.py):(?P<function>[^\W\d]\w*)")


def policy_from(text: str) -> PolicySpec:
    """A built-in name stays as it is. `module:function` and `path/to/file.py:function` are imported."""
    found = _FUNCTION.fullmatch(text.strip())
    if found is None:
        return text
    name, function = found["module"], found["function"]
    if name.lower() in BY_NAME and not Path(f"{name}.py").exists():
        return text
    folder, name = (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        module = importlib.import_module(name)
    except Exception as error:
        raise CutlineError(
            f"Can't import the policy {brief(text)}: {type(error).__name__}: {error}. "
            "The module must be in this folder, or installed, and run without error."
        ) from error
    policy: PolicySpec = getattr(module, function, "")
    if not callable(policy) and not hasattr(policy, "prepared"):
        where = getattr(module, "__file__", None) or name
        raise CutlineError(f"{where} has no function {brief(function)}. Check the name after the colon.")
    return policy


def policies_from(texts: Sequence[str] | None, usual: Sequence[str]) -> list[PolicySpec]:
    return list(map(policy_from, texts or usual))
