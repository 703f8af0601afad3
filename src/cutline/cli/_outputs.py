"""What `simulate`, `replay` and `plan` print, write and draw."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from cutline.cli._options import show
from cutline.errors import CutlineError

Table = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the table, such as to a .csv or .tex."),
]


@dataclass(frozen=True)
class Outputs:
    """The files' names are checked at once, so that a slip in one doesn't cost a long simulation."""

    table: Path | None
    plot: Path | None
    as_json: bool

    def __post_init__(self) -> None:
        from cutline.files import check_writable

        if self.table and not self._is_latex:
            check_writable(self.table)
        if self.plot and self.plot.suffix.lower() not in {".png", ".pdf", ".svg"}:
            raise CutlineError(f"Can't draw a plot as {self.plot.name}. End its name in .png, .pdf or .svg.")
        for path in (self.table, self.plot):
            if path and not path.parent.is_dir():
                raise CutlineError(f"Can't write {path}: its folder doesn't exist. Make it first.")

    @property
    def _is_latex(self) -> bool:
        return self.table is not None and self.table.suffix.lower() == ".tex"

    def give(self, found: Any) -> None:
        from cutline.files import write_table

        show(found, self.as_json)
        if self._is_latex:
            found.to_latex(self.table)
        elif self.table:
            write_table(self.table, found.records())
        if self.plot:
            from matplotlib.figure import Figure

            from cutline.simulation.plots import save_picture

            found.plot(figure := Figure())
            save_picture(self.plot, figure)
