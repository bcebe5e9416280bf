"""Atomic writing of files."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from shaftwise.errors import WriteError

type PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block succeeds.

    A replaced file keeps its mode. Missing parent directories are created.

    Raises:
        WriteError: The file could not be written. An existing file is unchanged.
    """
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.is_file():
                # The new content of a private file must not be readable while it is written.
                temporary.touch(mode=0o600)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(
            f"{path} could not be written: {error.strerror or error}. Check the directory and its "
            "free space, and that no other program has the file open."
        ) from error
