"""The columns of a manifest. Those for options are derived from the option groups."""

import difflib
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, warn
from shaftwise.io.inference.metadata import RATE_KEY, SPEED_KEY, matches_key
from shaftwise.io.inference.titles import MAX_TITLE_LENGTH, split_title
from shaftwise.options.machine import PATH_OPTIONS, MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import get_option_specs

DUPLICATE_COLUMN = Message(
    "duplicate_column",
    "{path} has two columns for {name}: {first!r} and {second!r}. Remove or rename one.",
)
COLUMN_UNUSED = Message(
    "column_unused", "{path} has a column {heading!r}, which is not used. Did you mean {name!r}?"
)
COLUMN_INTERPRETED = Message(
    "column_interpreted", "{path}: the column {heading!r} was read as {name!r}."
)

_OPTION_SPECS = {
    **get_option_specs(ReadOptions),
    **get_option_specs(MachineOptions),
}
OPTION_KEYWORDS = (*_OPTION_SPECS, "baseline")
PATH_KEYWORDS = ("baseline", *PATH_OPTIONS)
LIMIT_KEYWORDS = ("alert", "danger")
NAME_COLUMNS = ("condition", "machine", "point")
_KNOWN_COLUMNS = ("file", "label", *NAME_COLUMNS, "date", "time", *OPTION_KEYWORDS)

_EXTERNAL_NAMES = {
    keyword: spec.external_name for keyword, spec in _OPTION_SPECS.items() if spec.external_name
}
_SYNONYMS = {name: keyword for keyword, name in _EXTERNAL_NAMES.items()} | {
    synonym: name
    for name, synonyms in {
        "file": "files filename file_name filepath file_path path recording",
        "label": "labels class",
        "machine": "specimen",
        "unit": "units",
        "time": "timestamp datetime date_time",
        "pulses_per_rev": "ppr",
    }.items()
    for synonym in synonyms.split()
}
_QUALIFIER = r"(?:level|limit|threshold|rms|value|name|id|no|number|type|file|path)s?"
_QUALIFIED_LIMIT = re.compile(
    r"(?:(?:rms|overall)_)?(alert|danger)(?:_(?:level|limit|threshold|rms|value))*"
)
_LIMIT_WORD = re.compile(r"(?P<alert>alert|alarm|warn(?!ings))|(?P<danger>danger|(?<![a-z])trip)")
_MIN_SIMILARITY = 0.85


class ManifestColumn(NamedTuple):
    """The index of a column, and the unit in its heading."""

    position: int
    unit: str


@lru_cache(maxsize=1024)
def parse_heading(heading: str) -> tuple[str, str]:
    """Return the column name or option keyword that a heading stands for, and its unit.

    >>> [parse_heading(text) for text in (" File Name", "Shaft speed (Hz)", "Start", "Line (Hz)")]
    [('file', ''), ('rpm', 'Hz'), ('start_s', ''), ('line_hz', '')]
    """
    heading = heading[:MAX_TITLE_LENGTH]
    if (name := _to_identifier(heading)) in _KNOWN_COLUMNS:
        return name, "rpm" if name == "rpm" else ""
    bracketed = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", heading)
    title, unit = bracketed.groups() if bracketed else split_title(heading)
    name = _to_identifier(title).removesuffix(f"_{_to_identifier(unit or '')}")
    if matches_key(name, SPEED_KEY):
        return "rpm", unit or ""
    return "fs" if matches_key(name, RATE_KEY) else _SYNONYMS.get(name, name), unit or ""


def identify_columns(
    path: Path, headings: Sequence[str], rows: Sequence[Sequence[str]]
) -> dict[str, ManifestColumn]:
    """Name the columns. A heading that is a column's own name wins over a synonym.

    Raises:
        ReadError: Two headings stand equally for one column.
    """
    columns: dict[str, ManifestColumn] = {}
    for position, heading in enumerate(headings):
        name, unit = parse_heading(heading)
        is_exact = _is_exact(heading, name)
        if not name or (name == "rpm" and not is_exact and not _has_digits(rows, position)):
            continue
        if name in columns and name in _KNOWN_COLUMNS:
            first = headings[columns[name].position]
            if is_exact == _is_exact(first, name):
                raise ReadError(DUPLICATE_COLUMN(path=path, name=name, first=first, second=heading))
        if is_exact or name not in columns:
            columns[name] = ManifestColumn(position, unit)
    for name in [name for name in columns if name not in _KNOWN_COLUMNS]:
        heading, is_numeric = headings[columns[name][0]], _has_digits(rows, columns[name][0])
        limit = _QUALIFIED_LIMIT.fullmatch(name)
        if limit and is_numeric and limit[1] not in columns:
            columns[limit[1]] = columns.pop(name)
            warn(COLUMN_INTERPRETED(path=path, heading=heading, name=limit[1]))
        elif is_numeric and (word := _LIMIT_WORD.search(name)):
            warn(COLUMN_UNUSED(path=path, heading=heading, name=word.lastgroup))
        elif similar := _find_similar_column(name, columns):
            warn(COLUMN_UNUSED(path=path, heading=heading, name=similar))
    return columns


def _to_identifier(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def _is_exact(heading: str, name: str) -> bool:
    return _to_identifier(heading) in (name, _EXTERNAL_NAMES.get(name))


def _has_digits(rows: Sequence[Sequence[str]], position: int) -> bool:
    return any(re.search(r"\d", row[position]) for row in rows if position < len(row))


def _find_similar_column(name: str, columns: dict[str, ManifestColumn]) -> str | None:
    """Return the absent column that `name` misspells, or extends with a generic word."""
    absent = [_EXTERNAL_NAMES.get(known, known) for known in _KNOWN_COLUMNS if known not in columns]
    stem = re.sub(rf"_{_QUALIFIER}$", "", name)
    anagrams = [known for known in absent if sorted(known) == sorted(stem)]
    return next(iter(anagrams or difflib.get_close_matches(name, absent, 1, _MIN_SIMILARITY)), None)
