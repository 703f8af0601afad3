"""Options that several commands share. They carry the names of the Python arguments."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable, Collection
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from cutline.errors import CutlineError, brief, whole_number
from cutline.wording import split_currency

if TYPE_CHECKING:
    from cutline.arrays import Floats

Command: TypeAlias = Callable[..., None]

_POLICIES = (
    "auto, lsa, kl-lsa, fwt, apt, ucbe, optkg, augucb, evt, thompson, hdoc or uniform; with parameters, "
    "as lsa:alpha=1; or your own, as module:function"
)

Threshold = Annotated[
    str,
    typer.Option(metavar="X", help="The line: 0.8 or 80%, or a band such as 0.2..0.8.", show_default=False),
]
Budget = Annotated[
    str,
    typer.Option(
        "--budget", metavar="N", help="How many tickets in all; or with costs, how much.", show_default=False
    ),
]
Costs = Annotated[
    str | None,
    typer.Option(metavar="X", help="What a ticket costs, where --cost-column doesn't say. A guess will do."),
]
Samples = Annotated[int, typer.Option(metavar="N", help="How many values one ticket brings.")]
Budgets = Annotated[
    list[str] | None,
    typer.Option("--budget", metavar="N", help="A number of measurements, in all. Repeat it for more."),
]
Scale = Annotated[
    str, typer.Option("--scale", metavar="SCALE", help="binary, a range such as 1..5, real, or positive.")
]
Tolerance = Annotated[str, typer.Option(metavar="X", help="This close to the line, either side is right.")]
Policy = Annotated[
    str,
    typer.Option(metavar="NAME", help=f"{_POLICIES}."),
]
Policies = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="NAME", help=f"{_POLICIES}. Repeat it to compare more."),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")]
Runs = Annotated[int, typer.Option(metavar="N", help="How many simulated runs to average.")]
RunsBySize = Annotated[
    int | None, typer.Option(metavar="N", help="How many runs to average.", show_default="5 to 100, by size")
]
Rounds = Annotated[int | None, typer.Option(metavar="N", help="Spend a budget in this many equal batches.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves: .png, .pdf or .svg.")]
Workers = Annotated[int, typer.Option("--workers", "-j", metavar="N", help="How many to do at once.")]
Confidence = Annotated[str, typer.Option(metavar="X", help="The level of intervals and settled verdicts.")]
Strict = Annotated[bool, typer.Option("--strict", help="Guarantee that no settled verdict is wrong.")]
Until = Annotated[
    str,
    typer.Option(metavar="WHEN", help="budget: spend it all. settled: stop once every verdict is settled."),
]
MaxPerItem = Annotated[int | None, typer.Option(metavar="N", help="Measure no item more often than this.")]
FailureValue = Annotated[float | None, typer.Option(metavar="X", help="Count a failed measurement as this.")]
Name = Annotated[
    str, typer.Option("--name", metavar="NAME", help="Which study, where a database holds several.")
]
LowerIsBetter = Annotated[
    bool, typer.Option("--lower-is-better", help="As for failure rates: a rise is for the worse.")
]
VerdictsFile = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write every verdict to this table.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def number(option: str, text: str) -> float:
    """Read 0.8, 80% or 1e4."""
    try:
        digits = text.strip()
        return float(Decimal(digits[:-1]) / 100 if digits.endswith("%") else Decimal(digits))
    except (InvalidOperation, ValueError):
        _refuse_currency(option, text)
        raise CutlineError(f"--{option} takes a number such as 0.8 or 80%, not {brief(text)}.") from None


def threshold(text: str) -> float | tuple[float, ...]:
    edges = tuple(number("threshold", part) for part in text.split(".."))
    return edges[0] if len(edges) == 1 else edges


def count(option: str, text: str) -> int:
    """Read 2000, 10_000 or 1e4."""
    try:
        value = int(text) if text.isdecimal() else float(text)
        if not (value >= 1 and value % 1 == 0):
            raise ValueError
        return whole_number(option, value)
    except ValueError:
        raise CutlineError(f"{option} must be a positive whole number, not {brief(text)}.") from None


def amount(option: str, text: str) -> float:
    """A count, or with costs any positive number: whoever takes it knows which it must be."""
    try:
        value = int(text) if text.isdecimal() else float(text)
    except ValueError:
        _refuse_currency(option, text)
        raise CutlineError(
            f"{option} must be a positive whole number, or with costs an amount, not {brief(text)}."
        ) from None
    return int(value) if value % 1 == 0 else value


def _refuse_currency(option: str, text: str) -> None:
    """Accepting '$12.50' would invite it without the quotes, which no program can tell from 2.50."""
    digits, sign = split_currency(text)
    if sign:
        raise CutlineError(
            f"Give --{option.lstrip('-')} as {brief(digits)}, without the {sign}: "
            "a shell reads an unquoted $12.50 as 2.50."
        )


def item_costs(guess: float | None, column: Floats | None) -> float | Floats | None:
    """From --costs and --cost-column."""
    if column is None or guess is None:
        return guess if column is None else column
    import numpy as np

    return np.where(np.isnan(column), guess, column)


def budgets(texts: list[str] | None) -> list[int]:
    return [count("budget", text) for text in texts or ()]


def print_json(document: object) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)


def show(found: Any, as_json: bool) -> None:
    if as_json:
        print_json(found.as_dict())
    else:
        print(found, flush=True)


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
