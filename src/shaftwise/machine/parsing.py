"""Parsing of the values of machine options, which arrive as objects or as typed text."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError

INVALID_OPTION = Message("invalid_machine_option", "`{option}={value}` is invalid: {reason}.")
MAX_COUNT = 10_000


def create_option_error(option: str, value: Any, reason: str) -> UsageError:
    """Create the error for an option's invalid value."""
    return UsageError(INVALID_OPTION(option=option, value=str(value), reason=reason))


def convert_to_float(value: Any) -> float:
    """Convert a number, or its text with a decimal point or comma. Anything else gives NaN."""
    if isinstance(value, bool):
        return math.nan
    # A comma before exactly three digits may separate thousands, so it is not accepted.
    if isinstance(value, str) and not re.fullmatch(r"\s*[1-9]\d{0,2},\d{3}\s*", value):
        value = value.replace(",", ".")
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan


def parse_number(option: str, value: Any) -> float:
    """Parse a finite number."""
    if not math.isfinite(number := convert_to_float(value)):
        raise create_option_error(option, value, "expected a number")
    return number


def parse_positive(option: str, value: Any) -> float:
    """Parse a positive, finite number."""
    if not 0 < (number := convert_to_float(value)) < math.inf:
        raise create_option_error(option, value, "expected a positive number")
    return number


def parse_count(option: str, value: Any, *, minimum: int = 2, maximum: int = MAX_COUNT) -> int:
    """Parse an integer from `minimum` to `maximum`."""
    number = convert_to_float(value)
    if not minimum <= number <= maximum or number % 1:
        raise create_option_error(option, value, f"expected an integer from {minimum} to {maximum}")
    return int(number)


def parse_choice(option: str, value: Any, choices: Collection[str]) -> str:
    """Return the choice that `value` spells, in any case and with spaces or hyphens for "_"."""
    choice = re.sub(r"[\s-]+", "_", str(value).strip().lower()).removesuffix(".0")
    if choice not in choices:
        raise create_option_error(option, value, f"choose from {', '.join(choices)}")
    return choice


def parse_fields(option: str, value: Any, keys: Collection[str]) -> dict[str, Any]:
    """Parse "key=value,key=value", or a mapping, whose keys must be among `keys`.

    >>> parse_fields("belt", "Driver = 150,5; driven=242", ("driver", "driven"))
    {'driver': '150,5', 'driven': '242'}
    """
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        prefix, *tokens = re.split(r"[,;\s]*\b([^\W\d]\w*)\s*=\s*", str(value).strip(" \t,;"))
        if prefix or not tokens:
            raise create_option_error(option, value, "expected key=value pairs, joined by commas")
        pairs = list(zip(tokens[::2], tokens[1::2], strict=True))
    fields: dict[str, Any] = {}
    for written_key, field in pairs:
        key = str(written_key).lower()
        if key not in keys:
            reason = f"the key {written_key!r} is unknown. Choose from {', '.join(keys)}"
            raise create_option_error(option, value, reason)
        if key in fields:
            raise create_option_error(option, value, f"the key {key!r} is repeated")
        fields[key] = field
    return fields


def get_positive_field(option: str, value: Any, fields: Mapping[str, Any], key: str) -> float:
    """Return a required positive number from the `fields` that were parsed from `value`."""
    if key not in fields:
        raise create_option_error(option, value, f"the key {key!r} is missing")
    if not 0 < (number := convert_to_float(fields[key])) < math.inf:
        raise create_option_error(option, value, f"{key!r} must be a positive number")
    return number
