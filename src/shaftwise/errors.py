"""Exceptions, warnings and validation of scalar arguments."""

import importlib
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from shaftwise.diagnostics import Diagnostic


class _CodedException(Exception):
    """An exception whose argument is a `Diagnostic` or plain text."""

    @property
    def diagnostic(self) -> Diagnostic | None:
        """The diagnostic that the exception was created with, if any."""
        return self.args[0] if self.args and isinstance(self.args[0], Diagnostic) else None

    @property
    def code(self) -> str | None:
        """The code of `diagnostic`, if there is one."""
        return self.diagnostic.code if self.diagnostic else None


class ShaftwiseError(_CodedException, ValueError):
    """Base class of every error that invalid input can cause.

    The message names the file or parameter, the cause and the remedy.
    """


class UsageError(ShaftwiseError):
    """An argument is invalid or missing, regardless of the recording's content."""


class ReadError(ShaftwiseError):
    """A file is missing, corrupt, ambiguous or not a waveform."""


class WriteError(ShaftwiseError):
    """An output could not be written. An existing file at that path is unchanged."""


class SignalError(ShaftwiseError):
    """A recording was read, but does not support the requested computation."""


class ModelError(ShaftwiseError):
    """A model cannot be trained, saved or loaded."""


class ShaftwiseWarning(_CodedException, UserWarning):
    """The result is valid, but the input was repaired or something about it was assumed."""


_collected_warnings: ContextVar[list[Diagnostic] | None] = ContextVar("warnings", default=None)


@contextmanager
def collect_warnings() -> Iterator[list[Diagnostic]]:
    """Collect this thread's calls of `warn` in a list instead of issuing them.

    `warnings.catch_warnings` is process-wide, and would mix the warnings of a worker's threads.
    """
    diagnostics: list[Diagnostic] = []
    token = _collected_warnings.set(diagnostics)
    try:
        yield diagnostics
    finally:
        _collected_warnings.reset(token)


def warn(diagnostic: Diagnostic) -> None:
    """Issue a `ShaftwiseWarning`, which the command line prints to stderr."""
    if (diagnostics := _collected_warnings.get()) is not None:
        diagnostics.append(diagnostic)
    else:
        warnings.warn(ShaftwiseWarning(diagnostic), stacklevel=3)


def require_positive(value: Any, subject: str) -> float:
    """Convert an argument to a positive, finite float.

    Args:
        value: A number or its text.
        subject: How the error message names the argument, such as "`rpm`".

    Raises:
        UsageError: `value` is not a positive, finite number.
    """
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise UsageError(f"{subject} must be a positive number, got {value}.")
    return number


def import_extra(module: str, *, extra: str, needed_by: str) -> ModuleType:
    """Import an optional dependency.

    Raises:
        ShaftwiseError: `module` is not installed. The message names the `extra` that installs it.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ShaftwiseError(
            f"{needed_by} needs {module}, which is not installed. "
            f'In the shaftwise source directory, run: pip install ".[{extra}]"'
        ) from error
