"""The templates, which escape every value, and the small table that a notebook shows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jinja2

from cutline.display import text

if TYPE_CHECKING:
    from cutline.result import Result


@functools.cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        amount=text.amount, printable=text.printable, whole="{:,}".format, counted=_counted
    )
    return environment


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def notebook_html(result: Result) -> str:
    closest = result.closest(text.CLOSEST_CALLS)
    template = templates().get_template("notebook.html")
    return template.render(
        lines=text.summary_lines(result),
        headings=text.VERDICT_HEADINGS,
        rows=map(text.verdict_cells, closest),
        shown=len(closest),
        measured=len(result) - len(result.unmeasured),
    )
