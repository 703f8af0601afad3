"""The measuring loops: they take tickets from a study, make the calls and hand back the values."""

from cutline.runners.functions import aclassify, classify

__all__ = ["aclassify", "classify"]
