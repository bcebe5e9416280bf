"""Parsing of numbers as people and instruments write them."""

import math
import re

from shaftwise.io.inference.titles import FULL_WIDTH_TO_ASCII, get_unit_key

NUMBER = r"[-+−]?(?:\d+(?:[.,'’ \u00a0\u202f]\d+)*\.?|[.,]\d+)(?:[eE][-+]?\d+)?"
GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")
_QUANTITY = re.compile(rf"({NUMBER})\s*(.*)", re.DOTALL)


def parse_number(text: str, *, decimal: str = ".") -> float | None:
    """Parse a number with either decimal mark and any grouping. `decimal` resolves "1,200".

    >>> [parse_number(text) for text in ("1,200", "1200,5", "1.200,5", "25 600", "1.2.3")]
    [1200.0, 1200.5, 1200.5, 25600.0, None]
    """
    text = re.sub(r"['’\s]", "", text).replace("−", "-")
    grouped = GROUPED_NUMBER.fullmatch(text)
    if grouped and (grouped[1] != decimal or text.count(decimal) > 1):
        text = text.replace(grouped[1], "")
    elif text.rfind(",") > text.rfind("."):
        text = text.replace(".", "").replace(",", ".")
    try:
        return value if math.isfinite(value := float(text.replace(",", ""))) else None
    except ValueError:
        return None


def parse_quantity(
    text: str, units: dict[str, float], *, unit: str = "", decimal: str = "."
) -> float | None:
    """Parse a number in one of `units`, or in `unit` if it has none, and apply that factor."""
    match = _QUANTITY.fullmatch(text.translate(FULL_WIDTH_TO_ASCII).strip())
    if not match or (factor := units.get(get_unit_key(match[2] or unit))) is None:
        return None
    if factor > 1 and (grouped := GROUPED_NUMBER.fullmatch(match[1])):
        decimal = grouped[1]  # In "25,600 kHz" the comma is no thousands separator.
    value = parse_number(match[1], decimal=decimal)
    return None if value is None else value * factor
