"""Writing an output file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cutline.errors import CutlineError


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write to, which replaces `path` if the block ends without an error.

    The draft has the file's extension, for writers that choose a format by it.
    """
    # Resolved, so that a link keeps pointing at the file.
    target = Path(path).resolve()
    draft = target.with_name(f".cutline-{secrets.token_hex(4)}{Path(path).suffix}")
    with explained_write_errors(path):
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device, such as /dev/stdout, can't be replaced.
            yield Path(path)
            return
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def explained_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CutlineError(
            f"{path} can't be written: {error.strerror or error}. Check that its folder exists and has "
            "room, and that no other program has the file open."
        ) from None
    except UnicodeEncodeError as error:
        raise CutlineError(f"{path} can't be written: some text is not Unicode ({error.reason}).") from None
