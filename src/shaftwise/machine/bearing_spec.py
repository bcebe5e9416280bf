"""Parsing of the `bearing` option: one or several bearings, by orders, geometry or designation."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shaftwise.errors import UsageError
from shaftwise.machine.bearing import INVALID_BEARING, Bearing, DefectType
from shaftwise.machine.bearing_table import look_up_bearing

_KEY_VALUE_PAIR = re.compile(r"([a-z_]+)\s*=", re.IGNORECASE)
# A whole number of three or more digits is a designation, not an order.
_ORDER = r"(?:\d{1,2}|\d{0,3}\.\d+)"
_ORDER_LIST = re.compile(rf"{_ORDER}(?:[,;\s]+{_ORDER})+")
_DESIGNATION = re.compile(r"(?=.*\d\d)[^=]+")


@dataclass(frozen=True)
class InstalledBearing:
    """A bearing near the measuring point.

    Attributes:
        name: Its designation, or its orders as text.
        geometry: Its orders relative to its own shaft, or None for an unknown designation.
        shaft_ratio: The speed of its shaft over that of the measured shaft.
    """

    name: str
    geometry: Bearing | None
    shaft_ratio: float = 1.0

    @property
    def defect_orders(self) -> dict[DefectType, float]:
        """The impact rate of each defect, in orders of the measured shaft."""
        orders = self.geometry.defect_orders if self.geometry else {}
        return {defect: order * self.shaft_ratio for defect, order in orders.items()}


def parse_bearings(
    value: object,
    *,
    bearing_table: str | os.PathLike[str] | None = None,
    shaft_ratio: float = 1.0,
) -> tuple[InstalledBearing, ...]:
    """Parse the value of the `bearing` option.

    Args:
        value: None, a `Bearing`, an `InstalledBearing`, a mapping of orders or geometry, a
            designation, text, or a list of those. Text separates bearings with "|" or "+", and
            designations also with "," or ";".
        bearing_table: The user's table of designations.
        shaft_ratio: The speed of the bearings' shaft over that of the measured shaft.

    Returns:
        The bearings without duplicates. An unknown designation has no geometry.

    Raises:
        UsageError: A bearing is malformed or impossible, or `bearing_table` is invalid.

    >>> [(item.name, bool(item.geometry)) for item in parse_bearings("6205-2Z, NU 310")]
    [('6205-2Z', True), ('NU 310', False)]
    """
    bearings = []
    for item in _split_items(value):
        if isinstance(item, InstalledBearing):
            bearings.append(item)
        elif isinstance(item, Bearing):
            bearings.append(InstalledBearing(str(item), item, shaft_ratio))
        else:
            geometry = look_up_bearing(item, bearing_table=bearing_table)
            bearings.append(InstalledBearing(item, geometry, shaft_ratio))
    return tuple(dict.fromkeys(bearings))


def _split_items(value: object) -> Iterator[InstalledBearing | Bearing | str]:
    """Yield each bearing of an option's value. Text that is yielded is a designation."""
    match value:
        case None:
            return
        case InstalledBearing() | Bearing():
            yield value
        case Mapping():
            yield Bearing.from_mapping(value)
        case [float(), *_]:
            yield Bearing.parse(",".join(map(str, value)))
        case [*items]:
            for item in items:
                yield from _split_items(item)
        case _:
            for text in re.split(r"[|\n]|(?<![\d.][eE])\+", str(value)):
                yield from _split_text(text.strip(" ,;\t\r"))


def _split_text(text: str) -> Iterator[Bearing | str]:
    if keys := list(_KEY_VALUE_PAIR.finditer(text)):
        # The first key starts the next bearing when it recurs.
        starts = [0, *(key.start() for key in keys[1:] if key[1].lower() == keys[0][1].lower())]
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            yield Bearing.parse(text[start:stop])
    elif _ORDER_LIST.fullmatch(text):
        yield Bearing.parse(text)
    else:
        for token in re.split(r"[,;]|(?<=\d{4})[\s/]+(?=\d{4}\b)", text) if text else ():
            # A spreadsheet stores the designation 6205 as the number 6205.0.
            designation = re.sub(r"^(\d+)\.0$", r"\1", token.strip())
            if not _DESIGNATION.fullmatch(designation) or re.fullmatch(r"\d*\.\d+", designation):
                raise UsageError(INVALID_BEARING(text=text))
            yield designation
