"""Which items are above the line, when every measurement is noisy and costs something?

Names load on first use, so that importing the package (as its pytest plugin does) costs nothing.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cutline import policies, theory
    from cutline.errors import CutlineError, CutlineWarning, Halted, StorageError
    from cutline.results.changes import compare
    from cutline.results.result import Result
    from cutline.results.verdicts import Verdict
    from cutline.runners import aclassify, classify
    from cutline.simulation import League, Simulation, simulate
    from cutline.study import Measurement, Study, Ticket

__all__ = [
    "CutlineError",
    "CutlineWarning",
    "Halted",
    "League",
    "Measurement",
    "Result",
    "Simulation",
    "StorageError",
    "Study",
    "Ticket",
    "Verdict",
    "aclassify",
    "classify",
    "compare",
    "policies",
    "simulate",
    "theory",
]

_HOMES = {
    "results.changes": ("compare",),
    "errors": ("CutlineError", "CutlineWarning", "Halted", "StorageError"),
    "results.result": ("Result",),
    "runners": ("aclassify", "classify"),
    "simulation": ("League", "Simulation", "simulate"),
    "study": ("Measurement", "Study", "Ticket"),
    "results.verdicts": ("Verdict",),
}


def __getattr__(name: str) -> object:
    if name in ("policies", "theory"):
        return import_module(f"cutline.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("cutline")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"cutline.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'cutline' has no attribute {name!r}")


def __dir__() -> list[str]:
    # freezegun reads every name that a module lists, which would load them all into the tests' process.
    return list(globals()) if "freezegun" in sys.modules else __all__
