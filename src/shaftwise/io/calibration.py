"""Application of the `unit` and `sensitivity` options to the units that a file states."""

import re
from collections.abc import Sequence

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.io.inference.numbers import GROUPED_NUMBER, NUMBER, parse_number
from shaftwise.io.inference.titles import is_known_unit
from shaftwise.io.source import ChannelInfo, InvalidFileError
from shaftwise.units import UNITS, get_conversion_factor, get_quantity, normalize_unit

SENSITIVITY_INVALID = Message(
    "sensitivity_invalid",
    "`sensitivity` {text!r} is not understood. Give the voltage and the unit that it stands for, "
    "such as '100 mV/g' or '7.87 V/mm'.",
)
SENSITIVITY_AMBIGUOUS = Message(
    "sensitivity_ambiguous",
    "`sensitivity` {text!r} could be {low:g} or {high:g}. Write it with a decimal point and no "
    "thousands separator.",
)
SENSITIVITY_CONTRADICTS_UNIT = Message(
    "sensitivity_contradicts_unit",
    "{path}: a sensitivity of {text} gives {unit}, not {requested}. Correct `sensitivity`, or omit "
    "`unit`.",
)
ALREADY_SCALED = Message(
    "already_scaled",
    "{path} states that {channel} is in {unit}, not in volts, so it is already scaled. Omit "
    "`sensitivity`.",
)
UNIT_UNRECOGNIZED = Message("unit_unrecognized", "`unit` {unit!r} is not known. Use {units}.")
UNIT_NEEDS_SENSITIVITY = Message(
    "unit_needs_sensitivity",
    "{path} states that {channel} is in {unit}, which cannot be converted to {requested}. Set "
    "`sensitivity`, such as '100 mV/{requested}'.",
)
UNIT_INCOMPATIBLE = Message(
    "unit_incompatible",
    "{path} states that {channel} is in {unit}, which cannot be converted to {requested}. Omit "
    "`unit`.",
)
VALUE_COUNT_MISMATCH = Message(
    "option_count_mismatch",
    "{path} has {channel_count} channels, but `{keyword}` lists {count}. Give one for all, or one "
    "for each.",
)

type PerChannel = str | Sequence[str] | None

_SENSITIVITY = re.compile(rf"({NUMBER})\s*([^\W\d]+)\s*(?:/|\bper\b)\s*(.+)", re.IGNORECASE)
_MAX_VOLTS_PER_G = 10.0
"""Seismic accelerometers reach 10 V/g."""
_MIN_VOLTS_PER_G = 5e-3
"""Accelerometers for machinery have 10 mV/g or more; less is for shock tests."""


def parse_sensitivity(text: str) -> tuple[float, str]:
    """Return a sensor's volts per unit, and that unit.

    A comma before three digits is a thousands separator or a decimal mark, whichever gives a
    sensitivity that accelerometers have. For other sensors it is ambiguous.

    >>> [parse_sensitivity(text) for text in ("100 mV/g", "4 mV/(mm/s)", "1,020 mV/g")]
    [(0.1, 'g'), (0.004, 'mm/s'), (1.02, 'g')]

    Raises:
        UsageError: `text` is not a sensitivity, or its number is ambiguous.
    """
    match = _SENSITIVITY.fullmatch(str(text).strip()[:100])
    electrical = match and normalize_unit(match[2])
    physical = match and normalize_unit(match[3].strip("()[] "))
    value = match and parse_number(match[1], decimal="," if "," in match[1] else ".")
    if not (match and value and physical and electrical and get_quantity(electrical) == "voltage"):
        raise UsageError(SENSITIVITY_INVALID(text=text))
    volts = UNITS[electrical].si_factor
    if "," in match[1] and GROUPED_NUMBER.fullmatch(match[1]) and electrical != "V":
        is_acceleration = get_quantity(physical) == "acceleration"
        volts_per_g = (
            abs(value) * volts * get_conversion_factor("g", physical) if is_acceleration else 0
        )
        is_decimal = volts_per_g >= _MIN_VOLTS_PER_G
        is_grouped = 0 < 1000 * volts_per_g <= _MAX_VOLTS_PER_G
        if is_decimal == is_grouped and not match[1].endswith(",000"):
            raise UsageError(SENSITIVITY_AMBIGUOUS(text=text, low=value, high=1000 * value))
        if is_grouped or not is_decimal:
            value = float(match[1].replace(",", ""))
    return value * volts, physical


def calibrate_channels(
    channels: Sequence[ChannelInfo], *, unit: PerChannel, sensitivity: PerChannel
) -> tuple[list[str | None], list[float]]:
    """Return each channel's unit, and the factor that converts its samples to that unit.

    Raises:
        UsageError: `unit` or `sensitivity` is invalid.
        InvalidFileError: One of them contradicts the file.
    """
    units = [normalize_unit(channel.unit) for channel in channels]
    factors = [1.0] * len(channels)
    if not unit and not sensitivity:
        return units, factors
    requested_units = list(map(normalize_unit, _broadcast("unit", unit, len(channels))))
    for requested in requested_units:
        if requested and not is_known_unit(requested) and requested not in units:
            raise UsageError(UNIT_UNRECOGNIZED(unit=requested, units=list(UNITS)))
    sensitivities = _broadcast("sensitivity", sensitivity, len(channels))
    # In a file of mixed quantities, one value applies to the channels that it suits.
    quantities = set(map(get_quantity, units))
    is_mixed, is_shared = len(quantities) > 1, len(set(requested_units)) == 1
    for index, (requested, text) in enumerate(zip(requested_units, sensitivities, strict=True)):
        name, stated = channels[index].name, units[index]
        if text and (stated is None or get_quantity(stated) == "voltage"):
            volts_per_unit, units[index] = parse_sensitivity(text)
            if get_quantity(requested) == "voltage":
                stated, requested = stated or requested, None
            factors[index] = get_conversion_factor(stated or "V", "V") / volts_per_unit
            quantities.add(get_quantity(units[index]))
            if requested and get_quantity(requested) != get_quantity(units[index]):
                raise InvalidFileError(
                    SENSITIVITY_CONTRADICTS_UNIT(text=text, unit=units[index], requested=requested)
                )
        elif text and not is_mixed:
            raise InvalidFileError(ALREADY_SCALED(channel=name, unit=stated))
        current, quantity = units[index], get_quantity(units[index])
        if requested is None or requested == current:
            continue
        if current and quantity and quantity == get_quantity(requested):
            factors[index] *= get_conversion_factor(current, requested)
        elif current and is_mixed and is_shared and quantities & {get_quantity(requested), None}:
            continue
        elif quantity:
            message = UNIT_NEEDS_SENSITIVITY if quantity == "voltage" else UNIT_INCOMPATIBLE
            raise InvalidFileError(message(channel=name, unit=current, requested=requested))
        units[index] = requested
    return units, factors


def _broadcast(keyword: str, value: PerChannel, channel_count: int) -> list[str | None]:
    """Return one value of an option for each channel."""
    if not value:
        return [None] * channel_count
    # A comma between two digits belongs to a number, as in "10,2 mV/g", unless it ends a unit.
    delimiter = r"[;,]" if keyword == "unit" else r";|(?<!\d),|,(?!\d)|(?<=[s^]2),"
    values = list(value) if isinstance(value, list | tuple) else re.split(delimiter, str(value))
    if len(values) not in (1, channel_count):
        raise InvalidFileError(
            VALUE_COUNT_MISMATCH(keyword=keyword, count=len(values), channel_count=channel_count)
        )
    return [str(text or "").strip() or None for text in values] * (channel_count // len(values))
