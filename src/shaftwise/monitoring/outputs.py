"""Validation of output paths before a run starts."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError, WriteError
from shaftwise.io.manifest import MANIFEST_NAMES
from shaftwise.io.tables import TABLE_SUFFIXES

REPORT_SUFFIXES = (".html", ".htm")

OUTPUT_IS_INPUT = Message(
    "output_is_input", "{path} is one of the inputs. Choose another name for the output."
)
OUTPUT_SUFFIX_INVALID = Message(
    "output_suffix_invalid", "`{parameter}={path}` must end in {suffixes}."
)
OUTPUT_IS_DIRECTORY = Message(
    "output_is_directory", "{path} is a directory. Name a file for the output."
)
OUTPUT_NOT_WRITABLE = Message(
    "output_not_writable", "{path} cannot be written: {directory} is not a writable directory."
)


def check_outputs(
    inputs: Iterable[Path],
    *,
    out: Path | None = None,
    report: Path | None = None,
    other: Path | None = None,
) -> None:
    """Reject an output that is one of the inputs, has the wrong suffix or cannot be written.

    Args:
        inputs: Every file that the run reads: recordings, manifests and the model. A directory
            stands for the manifests in it.
        out: The path of a table.
        report: The path of a report.
        other: The path of an output of any other kind, such as a model.

    Raises:
        UsageError: An output is an input or a directory, or has the wrong suffix.
        WriteError: An output's directory is not writable.
    """
    outputs = [path for path in (out, report, other) if path is not None]
    existing_outputs = {file_id: path for path in outputs if (file_id := _get_file_id(path))}
    for input_path in inputs if existing_outputs else ():
        for file_id in _get_input_file_ids(input_path):
            if file_id in existing_outputs:
                raise UsageError(OUTPUT_IS_INPUT(path=str(existing_outputs[file_id])))
    for parameter, path, suffixes in (
        ("out", out, TABLE_SUFFIXES),
        ("report", report, REPORT_SUFFIXES),
    ):
        if path is not None and path.suffix.lower() not in suffixes:
            raise UsageError(
                OUTPUT_SUFFIX_INVALID(
                    parameter=parameter, path=str(path), suffixes=" or ".join(suffixes)
                )
            )
    for path in outputs:
        if path.is_dir():
            raise UsageError(OUTPUT_IS_DIRECTORY(path=str(path)))
        directory = next(parent for parent in path.resolve().parents if parent.exists())
        if not directory.is_dir() or not os.access(directory, os.W_OK):
            raise WriteError(OUTPUT_NOT_WRITABLE(path=str(path), directory=str(directory)))


def is_result_table(path: Path) -> bool:
    """Return whether a file is a Parquet table that an earlier run wrote."""
    if path.suffix.lower() != ".parquet" or not stat_or_none(path):
        return False
    from pyarrow import parquet

    try:
        return {"file", "status", "error"} <= set(parquet.read_schema(path).names)
    except OSError, ValueError:
        return False


def stat_or_none(path: Path) -> os.stat_result | None:
    """Return `path.stat()`, or None if the file is absent or its name is invalid."""
    try:
        return path.stat()
    except OSError, ValueError:
        return None


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return the device and inode, which all names of a file share."""
    file_stat = stat_or_none(path)
    return file_stat and (file_stat.st_dev, file_stat.st_ino)


def _get_input_file_ids(path: Path) -> list[tuple[int, int] | None]:
    file_stat = stat_or_none(path)
    if file_stat and stat.S_ISDIR(file_stat.st_mode):
        manifests = (child for child in path.rglob("*") if child.name.lower() in MANIFEST_NAMES)
        return [_get_file_id(manifest) for manifest in manifests]
    return [_get_file_id(path)]
