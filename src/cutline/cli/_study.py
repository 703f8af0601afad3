"""The argument that names a stored study."""

from typing import Annotated

import typer

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A SQLite file, or a PostgreSQL URL.")]
