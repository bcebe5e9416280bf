"""Units of measurement: their spellings, quantities, conversions and amplitude conventions."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from shaftwise.errors import SignalError

STANDARD_GRAVITY = 9.80665
POUND_FORCE = 0.45359237 * STANDARD_GRAVITY


class Unit(NamedTuple):
    """A unit's physical quantity, its value in SI units, and its alternative spellings."""

    quantity: str
    si_factor: float
    spellings: tuple[str, ...] = ()


UNITS = {
    "g": Unit("acceleration", STANDARD_GRAVITY, ("gs", "g's", "g-s", "gn")),
    "mg": Unit("acceleration", STANDARD_GRAVITY / 1000, ("milli-g",)),
    "m/s^2": Unit("acceleration", 1.0),
    "cm/s^2": Unit("acceleration", 1e-2, ("gal",)),
    "mm/s^2": Unit("acceleration", 1e-3),
    "in/s^2": Unit("acceleration", 0.0254),
    "ft/s^2": Unit("acceleration", 0.3048),
    "m/s": Unit("velocity", 1.0),
    "cm/s": Unit("velocity", 1e-2),
    "mm/s": Unit("velocity", 1e-3),
    "um/s": Unit("velocity", 1e-6),
    "in/s": Unit("velocity", 0.0254, ("ips",)),
    "m": Unit("displacement", 1.0),
    "mm": Unit("displacement", 1e-3),
    "um": Unit("displacement", 1e-6, ("micron", "microns")),
    "mil": Unit("displacement", 25.4e-6, ("mils", "thou")),
    "in": Unit("displacement", 0.0254),
    "V": Unit("voltage", 1.0),
    "mV": Unit("voltage", 1e-3),
    "uV": Unit("voltage", 1e-6),
    "Pa": Unit("pressure", 1.0, ("pascal", "pascals")),
    "mPa": Unit("pressure", 1e-3),
    "kPa": Unit("pressure", 1e3),
    "MPa": Unit("pressure", 1e6),
    "mbar": Unit("pressure", 1e2),
    "bar": Unit("pressure", 1e5, ("barg", "bara")),
    "psi": Unit("pressure", POUND_FORCE / 0.0254**2, ("psig", "psia")),
    "N": Unit("force", 1.0, ("newton", "newtons")),
    "kN": Unit("force", 1e3),
    "lbf": Unit("force", POUND_FORCE),
}
IMPERIAL_UNITS = {"mm/s": "in/s", "um": "mil"}
"""The imperial counterpart of each metric unit that figures use."""
CASING_QUANTITIES = ("velocity", "acceleration")
MOTION_QUANTITIES = ("displacement", "velocity", "acceleration")
"""Indexed by the order of the time derivative."""

# Factors to hertz, rpm and seconds, by case-folded spelling. The empty spelling is a bare number.
RATE_UNITS = {
    **dict.fromkeys(("", "hz", "1/s", "sps", "s/s", "sa/s"), 1.0),
    **dict.fromkeys(("samples/s", "samples/sec", "samples/second"), 1.0),
    **dict.fromkeys(("k", "khz", "ksps", "ks/s", "ksa/s"), 1e3),
    **dict.fromkeys(("mhz", "ms/s", "msa/s"), 1e6),
}
SPEED_UNITS = {
    **dict.fromkeys(("", "rpm", "cpm", "r/min", "rev/min", "1/min", "u/min"), 1.0),
    **dict.fromkeys(("min-1", "tr/min"), 1.0),
    **dict.fromkeys(("hz", "rps"), 60.0),
    "rad/s": 30 / math.pi,
}
TIME_UNITS = {
    spelling + plural: seconds
    for spellings, seconds in (
        (("s", "sec", "second", "sek", "seg"), 1.0),
        (("ms", "msec", "milli", "millisecond"), 1e-3),
        (("us", "μs", "usec", "μsec", "micro", "microsecond"), 1e-6),
        (("ns", "nsec", "nano", "nanosecond"), 1e-9),
        (("min", "minute"), 60.0),
    )
    for spelling in spellings
    for plural in (("", "s") if len(spelling) > 2 else ("",))
}

# Applied in order, these substitutions reduce most spellings of a unit to one key.
_SUBSTITUTIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\s^*·⋅.()\[\]]", ""),
        (r"(?<=.)[-_,]?(?:rms|pk-?pk|p-?p|0-?pk?|pk|peak(?:-?to-?peak)?)$", ""),
        (r"μ|micro(?=met|volt)", "u"),
        (r"milli(?=met|volt)|met(?:er|re)s?", "m"),
        (r"volts?", "v"),
        # npTDMS replaces the Latin-1 "µ" and "²" that LabVIEW writes.
        (r"^\ufffd(?=m)", "u"),
        # A lone "m/s²" in Windows-1252 is also valid Windows-1251, where "²" is U+0406.
        (r"(?<=/s)[\ufffd\u0456]$", "2"),
        (r"inch(?:es)?", "in"),
        (r"sec(?:ond)?s?", "s"),
        (r"per", "/"),
        (r"s[-−]1$", "/s"),
        (r"s[-−]2$|/s/s$", "/s2"),
    )
]


@lru_cache(maxsize=1024)
def _get_spelling_key(spelling: str) -> str:
    # Case is all that separates a microphone's millipascals from a cylinder's megapascals.
    if re.match(r"\W*mPa", spelling):
        return "millipascal"
    key = unicodedata.normalize("NFKC", spelling).casefold().replace("’", "'")
    for pattern, replacement in _SUBSTITUTIONS:
        key = pattern.sub(replacement, key)
    return key


_UNIT_BY_SPELLING_KEY = {
    _get_spelling_key(spelling): name
    for name, unit in UNITS.items()
    for spelling in (name, *unit.spellings)
}


def normalize_unit(spelling: str | None) -> str | None:
    """Return a unit's canonical name. An unrecognised one is kept; "" and "unknown" are None.

    >>> normalize_unit("M/S²"), normalize_unit("µm"), normalize_unit("bar"), normalize_unit(" ")
    ('m/s^2', 'um', 'bar', None)
    """
    if spelling is None or spelling.strip().casefold() in ("", "unknown"):
        return None
    return _UNIT_BY_SPELLING_KEY.get(_get_spelling_key(spelling), spelling.strip())


def get_quantity(unit: str | None) -> str | None:
    """Return the physical quantity of a canonical unit, or None if the unit is unknown."""
    return UNITS[unit].quantity if unit in UNITS else None


def get_conversion_factor(source: str, target: str) -> float:
    """Return the factor that converts values from one canonical unit to another.

    Raises:
        SignalError: The units measure different quantities, or one is unknown.
    """
    if _get_spelling_key(source) == _get_spelling_key(target):
        return 1.0
    if get_quantity(source) is None or get_quantity(source) != get_quantity(target):
        raise SignalError(
            f"{_describe_unit(source)} cannot be converted to {_describe_unit(target)}"
        )
    factor = UNITS[source].si_factor / UNITS[target].si_factor
    return 1.0 if math.isclose(factor, 1.0) else factor


class AmplitudeConvention(NamedTuple):
    """A way to quote a sine's amplitude, and the factor that converts its peak amplitude."""

    name: str
    peak_factor: float


PEAK = AmplitudeConvention("peak", 1.0)
PEAK_TO_PEAK = AmplitudeConvention("peak-to-peak", 2.0)
RMS = AmplitudeConvention("RMS", math.sqrt(0.5))


def get_amplitude_convention(unit: str | None) -> AmplitudeConvention:
    """Return peak-to-peak for displacement, RMS for velocity, and otherwise peak."""
    return {"displacement": PEAK_TO_PEAK, "velocity": RMS}.get(get_quantity(unit) or "", PEAK)


def format_unit(unit: str | None) -> str:
    """Return a canonical unit's symbol for display, or "" for None."""
    return {"um": "µm", "m/s^2": "m/s²"}.get(unit or "", unit or "")


def _describe_unit(unit: str) -> str:
    return f"{get_quantity(unit)} in {unit}" if unit in UNITS else unit
