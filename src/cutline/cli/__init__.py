"""The `cutline` command. Each public module here is one subcommand: its function `command`."""

from __future__ import annotations

import atexit
import gc
import io
import pkgutil
import sys
import warnings
from collections import Counter
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import cutline
from cutline.errors import CutlineError, CutlineWarning, Halted, StorageError
from cutline.masking import masked

GATE_FAILED, BAD_INPUT, HALTED, STORAGE_FAILED, GATE_UNSURE, INTERRUPTED = 1, 2, 3, 4, 5, 130


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cutline {cutline.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find which items are above the line, when each measurement is noisy and costs something."""


def _checked(kind: Any) -> Any:
    """A subclass of Typer's command or group, with the rules that hold for all of ours."""

    def get_params(self: Any, context: Any) -> Any:
        parameters = kind.get_params(self, context)
        for parameter in parameters:
            # A flag takes no value, but Typer's help shows its type as if it did.
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters

    def parse_args(self: Any, context: Any, arguments: list[str]) -> Any:
        _, _, given = self.make_parser(context).parse_args(list(arguments))
        for option, times in Counter(given).items():
            is_harmless = option.multiple or (getattr(option, "is_flag", False) and not option.secondary_opts)
            if times > 1 and not is_harmless:
                name = " or ".join([max(option.opts, key=len), *option.secondary_opts])
                raise CutlineError(f"{name} is given {times} times, but takes one value. Keep one.")
        return kind.parse_args(self, context, arguments)

    def invoke(self: Any, context: Any) -> Any:
        try:
            return kind.invoke(self, context)
        except Exception as error:
            # Typer's own errors quote the arguments, and one may be a database's URL.
            if hasattr(error, "format_message"):
                error.message = masked(error.message)  # type: ignore[attr-defined]
            raise

    return type(kind.__name__, (kind,), {each.__name__: each for each in (get_params, parse_args, invoke)})


def build_app(only: str | None = None) -> typer.Typer:
    """If `only` names a command, the others are not loaded."""
    app = typer.Typer(
        cls=_checked(TyperGroup),
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    kind = _checked(TyperCommand)
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in [only] if only in names else names:
        app.command(name, cls=kind)(import_module(f"{__name__}.{name}").command)
    return app


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn the errors that a user can cause into a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows can't take every id, and a result that was paid for must still be shown.
        sys.stdout.reconfigure(errors="backslashreplace")
    first = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    # A large round makes millions of records, none in a cycle. Looking for cycles among them is slow.
    gc.set_threshold(1_000_000 if first in ("ask", "tell") else 50_000)
    if arguments is None:
        # So is the last look, at exit, through all that the libraries loaded.
        atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.simplefilter("default", CutlineWarning)
        warnings.showwarning = _show_warning
        try:
            build_app(first)(arguments, prog_name="cutline")
        except CutlineError as error:
            print(f"Error: {error}", file=sys.stderr)
            if isinstance(error, StorageError):
                sys.exit(STORAGE_FAILED)
            sys.exit(HALTED if isinstance(error, Halted) else BAD_INPUT)
