"""Expansion of recordings, directories and manifests into entries."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, warn
from shaftwise.files import PathLike
from shaftwise.io.entry import Entry
from shaftwise.io.manifest.cells import parse_label
from shaftwise.io.manifest.headings import PATH_KEYWORDS
from shaftwise.io.manifest.rows import create_entries
from shaftwise.io.manifest.table import find_table, read_table
from shaftwise.names import get_natural_sort_key, normalize_name
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import reject_unknown_options

__all__ = ["MANIFEST_NAMES", "Entry", "collect_inputs", "read_manifest"]

MANIFEST_NAMES = ("manifest.csv", "manifest.xlsx", "manifest.tsv")

OPTION_UNUSED = Message(
    "option_unused", "`{keyword}` was not used: every row of the manifest has its own value."
)
FILES_NOT_LISTED = Message(
    "files_not_listed",
    "{path} was followed. It does not list {count:,} of the files in its directory, "
    "such as {example}.",
)
DIRECTORY_UNREADABLE = Message(
    "directory_unreadable", "{path} cannot be listed: {cause}. Check its permissions."
)

# Recordings come with any extension, so a directory stands for every file but these.
_IGNORED_NAME = re.compile(
    r"(?:\.|~\$|__).*|(?:readme|licen[cs]e|notes?)(?:\.\w+)?|.*\.(?:tdms_index|model|html?|md|pdf"
    r"|png|jpe?g|gif|svg|bmp|docx?|pptx?|ya?ml|toml|xml|ini|(?:db|sqlite3?)(?:-\w+)?|lnk|py|ipynb"
    r"|m|zip|bak|tmp)",
    re.IGNORECASE,
)


def read_manifest(path: PathLike, **options: Any) -> list[Entry]:
    """Read a manifest. No recording is opened.

    Args:
        path: A CSV or xlsx table with a 'file' column, or a directory. A directory stands for its
            manifest, or else for every file below it, labelled with its subdirectory's name.
        **options: Read options, machine options and `baseline`, for the cells that are empty.

    Returns:
        An entry for each row. `entry.read()` returns its recording. An invalid row sets the
        `error` of its entry, which is raised when that entry is read.

    Raises:
        ReadError: The file is not a manifest, or its headings are ambiguous.
        UsageError: A keyword is unknown.
    """
    path = Path(path)
    entries = _expand_input(path) if path.is_dir() else create_entries(read_table(path))
    return _complete_entries(entries, options, "read_manifest")


def collect_inputs(inputs: PathLike | Iterable[PathLike], **options: Any) -> list[Entry]:
    """Return the entries for any mix of recordings, directories and manifests.

    See `read_manifest` for the options and the exceptions.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    entries = [entry for path in paths for entry in _expand_input(Path(path))]
    return _complete_entries(entries, options, "collect_inputs")


def _complete_entries(
    entries: list[Entry], options: dict[str, Any], function_name: str
) -> list[Entry]:
    """Fill in the default options, and unify the spelling of names."""
    reject_unknown_options(
        options.keys() - {"baseline"},  # type: ignore[arg-type]
        ReadOptions,
        MachineOptions,
        function_name=function_name,
    )
    defaults = {
        keyword: Path(value) if keyword in PATH_KEYWORDS and isinstance(value, str) else value
        for keyword, value in options.items()
        if value is not None
    }
    for keyword, value in defaults.items():
        if entries and all(entry.options.get(keyword, value) != value for entry in entries):
            warn(OPTION_UNUSED(keyword=keyword))
    for attribute in ("label", "condition", "machine", "point"):
        spellings = _get_common_spellings(getattr(entry, attribute) for entry in entries)
        if any(name != spelling for name, spelling in spellings.items()):
            entries = [
                replace(entry, **{attribute: spellings[getattr(entry, attribute)]})
                for entry in entries
            ]
    if not defaults:
        return entries
    return [replace(entry, options={**defaults, **entry.options}) for entry in entries]


def _get_common_spellings(names: Iterable[str | None]) -> dict[str | None, Any]:
    """Map each name to the most frequent of those that differ from it only in case or spaces."""
    by_key: dict[str, str] = {}
    return {
        name: name and by_key.setdefault(normalize_name(name), name)
        for name, _ in Counter(names).most_common()
    }


def _expand_input(path: Path) -> list[Entry]:
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long.
        return list(_expand_directory(path, None, {path.resolve()}))
    table = find_table(path)
    return create_entries(table) if table else [Entry(path, str(path))]


def _expand_directory(
    directory: Path, class_name: str | None, ancestors: set[Path]
) -> Iterator[Entry]:
    items = _list_directory(directory)
    if manifests := [item.name for item in items if item.name.lower() in MANIFEST_NAMES]:
        siblings = [directory / item.name for item in items if item.is_file()]
        yield from _expand_directory_manifest(directory / manifests[0], siblings)
        return
    label = parse_label(class_name or "")
    for item in items:
        path = directory / item.name
        if not item.is_dir():
            # A table that lists files, such as the output of an earlier run, is no recording.
            if not find_table(path, strict=False):
                yield Entry(path, str(path), label)
        elif (target := path.resolve()) not in ancestors:
            yield from _expand_directory(path, class_name or item.name, ancestors | {target})


def _list_directory(directory: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as scan:
            items = [item for item in scan if not _IGNORED_NAME.fullmatch(item.name)]
    except OSError as error:
        raise ReadError(DIRECTORY_UNREADABLE(path=directory, cause=error.strerror)) from error
    # Beside other files, JSON is metadata or an earlier output.
    items = [item for item in items if not item.name.lower().endswith(".json")] or items
    return sorted(items, key=lambda item: get_natural_sort_key(item.name))


def _expand_directory_manifest(manifest: Path, siblings: list[Path]) -> list[Entry]:
    entries = _expand_input(manifest)
    listed = {path for entry in entries for path in entry.get_input_paths()}
    suffixes = {entry.path.suffix.lower() for entry in entries}
    unlisted = [
        path.name
        for path in siblings
        if path not in listed
        and path.suffix.lower() in suffixes
        and not find_table(path, strict=False)
    ]
    if unlisted:
        warn(FILES_NOT_LISTED(path=manifest, count=len(unlisted), example=unlisted[0]))
    return entries
