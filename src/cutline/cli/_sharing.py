"""Giving several commands one set of options."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def shared_options(
    keyword: str, gather: Callable[..., object], only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    """Put the options of `gather` in the place of a command's `keyword`, which receives what it returns."""
    offered = inspect.signature(gather, eval_str=True).parameters
    shared = {name: each for name, each in offered.items() if only is None or name in only}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            gathered = gather(**{name: given.pop(name) for name in shared})
            command(**given, **{keyword: gathered})

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command, eval_str=True).parameters.values()
            for each in (shared.values() if own.name == keyword else [own])
        ]
        vars(wrapper)["__signature__"] = inspect.Signature(parameters)
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate
