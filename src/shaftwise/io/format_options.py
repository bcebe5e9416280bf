"""Validation of the read options that override detection."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from shaftwise.errors import UsageError
from shaftwise.io import messages
from shaftwise.io.detection import FORMATS
from shaftwise.io.source import FormatOptions

_FORMAT_SYNONYMS = {
    **dict.fromkeys(("csv", "tsv", "txt"), "text"),
    **dict.fromkeys(("xls", "excel"), "xlsx"),
    **{"h5": "hdf5", "unv": "uff", "w64": "wav", "numpy": "npy"},
}
DELIMITER_NAMES = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def parse_format_options(options: dict[str, Any]) -> FormatOptions:
    """Validate the read options that concern parsing, and normalise their spelling.

    Raises:
        UsageError: A value is invalid.
    """
    parsers: dict[str, tuple[Callable[[str], Any], str]] = {
        "format": (_parse_format, f"one of {', '.join(FORMATS)}"),
        "encoding": (_parse_encoding, "the name of a text encoding, such as cp1250"),
        "delimiter": (_parse_delimiter, "one punctuation character, tab or space"),
        "decimal": ({".": ".", "point": ".", ",": ",", "comma": ","}.get, "'.' or ','"),
        "skip_rows": (_parse_line_count, "a whole number of 0 or more"),
    }
    fields = {"time_column": options.get("time_column")}
    for keyword, (parse, expected) in parsers.items():
        if (value := options.get(keyword)) is not None:
            fields[keyword] = parse(str(value).lower())
            if fields[keyword] is None:
                invalid = messages.INVALID_OPTION(keyword=keyword, expected=expected, value=value)
                raise UsageError(invalid)
    return FormatOptions(**fields)


def _parse_format(text: str) -> str | None:
    name = text.strip(". ")
    return name if name in FORMATS else _FORMAT_SYNONYMS.get(name)


def _parse_encoding(text: str) -> str | None:
    try:
        b"\xff1".decode(text, "replace")  # Rejects codecs that are not for text, such as zlib.
    except LookupError, ValueError:
        return None
    return codecs.lookup(text).name


def _parse_delimiter(text: str) -> str | None:
    delimiter = DELIMITER_NAMES.get(text, "\t" if text == r"\t" else text)
    return delimiter if re.fullmatch(r"[\t !#-*,/:-@\[-`{-~]", delimiter) else None


def _parse_line_count(text: str) -> int | None:
    return int(float(text)) if re.fullmatch(r"\d{1,9}(\.0)?", text) else None
