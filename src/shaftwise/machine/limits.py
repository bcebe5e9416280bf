"""A user's alert or danger limit: a value with a unit and an amplitude convention."""

import math
import re
from dataclasses import dataclass
from typing import Any

from shaftwise.machine.parsing import convert_to_float, create_option_error
from shaftwise.units import (
    PEAK,
    PEAK_TO_PEAK,
    RMS,
    AmplitudeConvention,
    format_unit,
    get_conversion_factor,
    get_quantity,
    normalize_unit,
)

_NUMBER_AND_REST = re.compile(r"\s*([-+]?[\d.,]+(?:e[-+]?\d+)?)\s*(.*?)\s*", re.I | re.S)
# Peak-to-peak comes first, because its spellings end like those of peak.
_CONVENTION_SUFFIXES = tuple(
    (re.compile(rf"[\s_,(\[-]*(?:{spellings})[)\]]?$", re.I), convention)
    for spellings, convention in (
        (r"(?:peak|pk|p)[\s-]*(?:to|2)?[\s-]*(?:peak|pk|p)", PEAK_TO_PEAK),
        (r"(?:0|zero)[\s-]*(?:to)?[\s-]*(?:peak|pk|p)|peak|pk", PEAK),
        (r"rms", RMS),
    )
)


@dataclass(frozen=True)
class Limit:
    """A limit on the overall level of one quantity.

    Attributes:
        value: The limit, in `unit`.
        unit: A canonical unit, or None for the recording's own unit.
        convention: Whether `value` is an RMS, a peak or a peak-to-peak value.
    """

    value: float
    unit: str | None = None
    convention: AmplitudeConvention = RMS

    @classmethod
    def parse(cls, value: Any, *, option: str = "alert") -> Limit:
        """Parse a number, with an optional unit and amplitude convention.

        A displacement is peak-to-peak, and anything else an RMS, unless the text states otherwise.

        Args:
            value: A number, a `Limit`, or text such as "4.5 mm/s" or "0.3 in/s pk".
            option: The parameter that an error names.

        Raises:
            UsageError: The number is not positive, or the unit is unknown.

        >>> [str(Limit.parse(text)) for text in ("4,5 mm/s", "80um", "0.3 ips pk", 0.12)]
        ['4.5 mm/s RMS', '80 µm peak-to-peak', '0.3 in/s peak', '0.12 RMS']
        """
        if isinstance(value, Limit):
            return value
        match = _NUMBER_AND_REST.fullmatch(str(value))
        if not match or not 0 < (number := convert_to_float(match[1])) < math.inf:
            reason = "expected a positive number with an optional unit, such as '4.5 mm/s'"
            raise create_option_error(option, value, reason)
        spelling, convention = _split_convention(match[2])
        unit = normalize_unit(spelling)
        if unit is not None and get_quantity(unit) is None:
            reason = f"the unit {unit!r} is unknown. Use g, m/s^2, mm/s, in/s, um or mil"
            raise create_option_error(option, value, reason)
        default = PEAK_TO_PEAK if get_quantity(unit) == "displacement" else RMS
        return cls(number, unit, convention or default)

    @property
    def quantity(self) -> str | None:
        """The physical quantity of `unit`, or None for a bare number."""
        return get_quantity(self.unit)

    def convert_to(self, unit: str | None) -> float:
        """Return the value in another unit of its quantity. A bare number is unchanged.

        Raises:
            SignalError: `unit` measures another quantity.
        """
        if self.unit is None:
            return self.value
        return self.value * get_conversion_factor(self.unit, unit or "no unit")

    def __str__(self) -> str:
        return " ".join(
            filter(None, (f"{self.value:g}", format_unit(self.unit), self.convention.name))
        )


def parse_limits(option: str, value: Any) -> tuple[Limit, ...]:
    """Parse one limit or several: a sequence, or text separated by "|" or ";".

    Raises:
        UsageError: A limit is invalid, or two limit the same quantity in the same convention.
    """
    items = value if isinstance(value, list | tuple) else [value]
    limits = tuple(
        Limit.parse(part, option=option)
        for item in items
        for part in (re.split("[|;]", item.strip(" |;")) if isinstance(item, str) else [item])
    )
    if len({(limit.quantity, limit.convention) for limit in limits}) < len(limits):
        text = "; ".join(map(str, limits))
        raise create_option_error(option, text, "two of the limits apply to the same quantity")
    return limits


def _split_convention(text: str) -> tuple[str, AmplitudeConvention | None]:
    for pattern, convention in _CONVENTION_SUFFIXES:
        if match := pattern.search(text):
            return text[: match.start()], convention
    return text, None
