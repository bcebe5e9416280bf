"""What a format's reader returns, and how its errors reach the caller."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic
from shaftwise.errors import ReadError
from shaftwise.io import messages

MIN_WAVEFORM_SAMPLES = 64
"""Beside a longer one, an array with fewer values is a setting and not a channel."""

type Loader = Callable[[Sequence[int], int, int], FloatArray]
"""Takes channel indices, a start and a stop, and returns a new (channels, samples) array."""


@dataclass(frozen=True)
class FormatOptions:
    """How a file is parsed. The user sets any of the fields, and detection fills in the others.

    Attributes:
        format: A key of `detection.FORMATS`.
        encoding: The name of a Python codec.
        delimiter: One character. A space stands for any run of white space.
        decimal: "." or ",".
        skip_rows: The number of lines above the column titles, or above a table without titles.
        time_column: A column's title or index, or "none".
    """

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    time_column: int | str | None = None


class ChannelInfo(NamedTuple):
    """One channel as its file describes it.

    Attributes:
        start_s: The time of its first sample, from any origin that the file's channels share.
        rate_error: Why `fs` is None, if the file does more than omit it.
        sampling_error: A gap or a reversal in the channel's time base.
        error: Why the channel cannot be read.
        is_auxiliary: Whether it is read only when it is named, as a speed or a Boolean channel.
        position: The index of its column, if it is in a table.
    """

    name: str
    sample_count: int
    fs: float | None = None
    unit: str | None = None
    start_s: float = 0.0
    rate_error: Diagnostic | None = None
    sampling_error: Diagnostic | None = None
    error: Diagnostic | None = None
    is_auxiliary: bool = False
    position: int = 0


@dataclass
class Source:
    """An open file.

    Attributes:
        format_name: The format's name for display.
        options: The options that the reader used, whether set or detected.
        selection_error: Why the channels cannot be read unless some are named.
    """

    format_name: str
    channels: list[ChannelInfo]
    load: Loader
    rpm: float | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    options: FormatOptions = field(default_factory=FormatOptions)
    selection_error: Diagnostic | None = None
    close: Callable[[], object] = lambda: None


class InvalidFileError(Exception):
    """Carries a diagnostic that lacks its `path`. `translate_file_errors` supplies that."""


def attach_path(diagnostic: Diagnostic, path: Path) -> Diagnostic:
    """Return `diagnostic` with the value of its `path` field."""
    return replace(diagnostic, values={**diagnostic.values, "path": str(path)})


@contextmanager
def translate_file_errors(path: Path) -> Iterator[None]:
    """Raise `ReadError` for an invalid or inaccessible file. Any other exception is a bug."""
    try:
        yield
    except InvalidFileError as error:
        raise ReadError(attach_path(error.args[0], path)) from error.__cause__
    except (OSError, MemoryError) as error:
        if isinstance(error, MemoryError):
            diagnostic = messages.OUT_OF_MEMORY()
        elif isinstance(error, FileNotFoundError | NotADirectoryError):
            diagnostic = messages.NOT_FOUND()
        elif error.errno == errno.ENOSPC:
            diagnostic = messages.NO_TEMPORARY_SPACE()
        else:
            diagnostic = messages.UNREADABLE(cause=error.strerror or str(error))
        raise ReadError(attach_path(diagnostic, path)) from error


@contextmanager
def translate_parser_errors() -> Iterator[None]:
    """Report the file as damaged if the block raises. Enclose only calls of another library."""
    try:
        yield
    except MemoryError, ImportError, PermissionError:
        raise
    except Exception as error:  # On damaged input, the parsers raise every type of exception.
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InvalidFileError(messages.DAMAGED(cause=cause)) from error
