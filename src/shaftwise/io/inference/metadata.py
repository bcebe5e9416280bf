"""Extraction of the rate, speed and unit from a preamble, from properties or from scalars."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from shaftwise.io.inference.numbers import GROUPED_NUMBER, parse_quantity
from shaftwise.io.inference.titles import (
    FULL_WIDTH_TO_ASCII,
    get_unit_key,
    is_known_unit,
    strip_unit,
)
from shaftwise.units import RATE_UNITS, SPEED_UNITS, TIME_UNITS, normalize_unit

# In a key, a space matches any spacing or none: "Sample Rate", "sample_rate", "sampleRate".
RATE_KEY = (
    r"(?:sampl(?:e|ing)|samp|data|scan|acq(?:uisition)?) (?:rate|freq(?:uency)?)|samples per second"
    r"|fs|sr|odr|f samp(?:le)?|abtast(?:rate|frequenz)|frecuencia de muestreo"
    r"|fr[ée]quence d.[ée]chantillonnage|частота дискретизации|[采採取][样樣][频頻速]?率"
    r"|サンプリング(?:周波数|レート)|샘플링 (?:주파수|속도|레이트)"
)
STEP_KEY = (
    r"dt|delta [xt]|[xt] inc|(?:wf |x |time )?increment|(?:x|x axis|time) step|abtastintervall"
    r"|h resolution|t interval|(?:sampl(?:e|ing)|time) (?:interval|period|rate)|采样间隔"
)
SPEED_KEY = (
    r"(?:shaft|motor|rotor|machine|running|rotation(?:al)?|rotating|ni cm)? speed|drehzahl|rpm"
    r"|[转轉]速|回転(?:数|速度)|회전 (?:수|속도)|обороты"
)
COUNT_KEY = r"(?:(?:num(?:ber)?|no|total) (?:of )?)(?:samples|points)|record length|samples"
UNIT_KEY = (
    r"(?:y|y axis|v|vertical|signal|channel|data|engineering|physical)? units? (?:label|string)?"
    r"|ni unit description|einheit|eu|[单単單]位|단위"
)
AXIS_UNIT_KEY = (
    r"(?:wf )?(?:x|x axis|h|horizontal|abscissa|time) (?:units? (?:label|string)?|dimension|name)"
)
NAME_KEY = r"(?:signal|channel|trace) names?|source|legend"

MIN_UNITLESS_RPM = 300
"""A lower speed without a unit could be in hertz."""
_MIN_RPM = 10
_MAX_UNITLESS_STEP_S = 0.1
"""A longer step without a unit is a placeholder, such as the 1 that LabVIEW writes."""
_MIN_UNGROUPED_VALUE = {RATE_KEY: 100, SPEED_KEY: 60}
"""Below this, the point in "25.600 Hz" may be a thousands separator."""
_OTHER_SUBJECT = re.compile(
    r"(?:(?:(?<![a-z])|(?-i:(?=[A-Z][a-z])))"
    r"(?:(?:max|min|rated|nominal|skipped|trigger|fan|baud|crit|sync|orig)\w*"
    r"|line|port|serial|bus|link|clock|wind|air|belt|feed|cutting|vehicle|tip)"
    r"|最[大高小低]|额定|定格|同步)[\W_]*$",
    re.IGNORECASE,
)
_NUMBER_STATEMENT = (
    r"(?<![a-z])(?P<key>KEY)(?:[ _]{0,4}(?:[(\[]|in |/)?(?P<before>[a-zµμ1][a-zµμ/]{0,13})[)\]]?)??"
    r"""(?P<gap>[ \t:=,;|"']+)\(?"""
    r"(?P<number>\d+(?:[.,'’]\d+| \d{3}\b)*(?:e[-+]?\d+)?|\.\d+(?:e[-+]?\d+)?)(?![:\d]|[-/.]\d)"
    r"""(?=(?P<between>[ \t,;"(\[]*)(?P<after>(?:1/)?[a-zµμ][a-zµμ/]*)?)"""
)
_TEXT_STATEMENT = (
    r"""(?:^[#%/*;{ \t"]*|, "?|  )(?:KEY)"?\s?[ ]*[:=,;\t][ \t:=,;"]*((?:[^\s,;"}]| (?! ))+)"""
)


class Metadata(NamedTuple):
    """What a file states. `rates_hz` holds every distinct rate, so that a conflict is visible."""

    rates_hz: tuple[float, ...] = ()
    step_s: float | None = None
    rpm: float | None = None
    sample_count: int | None = None
    unit: str | None = None
    axis_unit: str | None = None
    name: str | None = None

    def inherit(self, parent: Metadata) -> Metadata:
        """Return this metadata, with the fields that it lacks taken from `parent`."""
        if self.rates_hz or self.step_s:
            parent = parent._replace(rates_hz=(), step_s=None)
        return Metadata._make(own or other for own, other in zip(self, parent, strict=True))


@cache
def _compile(template: str, key: str) -> re.Pattern[str]:
    pattern = template.replace("KEY", key.replace(" ", r"[ _.-]{0,2}"))
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


def matches_key(text: str, *keys: str) -> bool:
    """Return whether `text` is one of `keys`, perhaps followed by a unit or a colon."""
    pattern = _compile(r"[#%\s]*(?:KEY)\s*(?:[(\[].*[)\]])?[\s:=]*", "|".join(keys))
    return bool(pattern.fullmatch(text[:100]))


def parse_properties(properties: Iterable[tuple[str, Any]]) -> Metadata:
    """Return the metadata among pairs of keys and values."""
    lines = [f"{key}: {value}"[:300] for key, value in properties if _is_metadata_key(key[:100])]
    return parse_metadata("\n".join(lines))


@lru_cache(maxsize=4096)
def _is_metadata_key(key: str) -> bool:
    return any(parse_metadata(f"{key}: {value}") != Metadata() for value in (1000, 0.001, "g"))


@lru_cache(maxsize=256)
def parse_metadata(text: str, decimal: str = ".") -> Metadata:
    """Return the metadata in lines of free text.

    >>> parse_metadata("# Sample rate (kHz): 25.6, shaft speed = 24.5 Hz")[:3]
    ((25600.0,), None, 1470.0)
    """
    if not text:
        return Metadata()
    text = text.translate(FULL_WIDTH_TO_ASCII)
    axes = [axis.strip() for axis in _compile(_TEXT_STATEMENT, AXIS_UNIT_KEY).findall(text)]
    axis_s = next((TIME_UNITS[key] for key in map(get_unit_key, axes) if key in TIME_UNITS), None)
    steps = (
        step if unit else step * (axis_s or 1)
        for step, unit in _find_values(STEP_KEY, {"": 1.0} | TIME_UNITS, text, decimal)
        if unit or step * (axis_s or 1) < _MAX_UNITLESS_STEP_S or (axis_s and step != 1)
    )
    speeds = _get_distinct(
        rpm
        for rpm, unit in _find_values(SPEED_KEY, SPEED_UNITS, text, decimal)
        if rpm >= (_MIN_RPM if unit else MIN_UNITLESS_RPM)
    )
    counts = (round(count) for count, _ in _find_values(COUNT_KEY, {"": 1.0}, text, decimal))
    units = [unit for unit in find_units(text) if get_unit_key(unit) not in TIME_UNITS]
    name = _compile(_TEXT_STATEMENT, NAME_KEY).search(text)
    return Metadata(
        rates_hz=_get_distinct(fs for fs, _ in _find_values(RATE_KEY, RATE_UNITS, text, decimal)),
        step_s=next(steps, None),
        rpm=speeds[0] if len(speeds) == 1 else None,
        sample_count=next(counts, None),
        unit=units[0] if len(set(map(normalize_unit, units))) == 1 else None,
        axis_unit=axes[0] if axes else None,
        name=name[1].strip() if name else None,
    )


def find_units(text: str) -> list[str]:
    """Return the units that `text` states. Unknown ones count only in the absence of known ones."""
    candidates: list[str | None] = []
    for match in _compile(_TEXT_STATEMENT, UNIT_KEY).finditer(text):
        words = re.findall(r'[^\s,;"]+', text[match.start(1) : match.end() + 999].split("\n")[0])
        candidates += map(strip_unit, words if all(map(is_known_unit, words)) else [match[1]])
    units = [unit for unit in candidates if unit]
    return list(filter(is_known_unit, units)) or units[:1]


def _find_values(
    key: str, units: dict[str, float], text: str, decimal: str
) -> Iterator[tuple[float, str]]:
    """Yield each positive value of `key`, converted by `units`, and the unit as it is written."""
    for match in _compile(_NUMBER_STATEMENT, key).finditer(text):
        prefix = text[max(0, match.start() - 20) : match.start()].split("\n")[-1]
        number, before, after = match["number"], match["before"] or "", match["after"] or ""
        if _OTHER_SUBJECT.search(prefix) or get_unit_key(before) not in units:
            continue
        if "," in match["gap"] and not match["gap"].endswith('"'):
            number = number.split(",")[0]  # Commas delimit the cells of this line.
        is_other_cell = match["between"].strip(" ([") and get_unit_key(after) not in units
        following = text[match.end("between") : match.end("between") + 40]
        if is_other_cell or re.match(r"\w*(?: \w+)? ?[:=]", following):
            after = ""
        unit = after or before or ("rpm" if re.match("(?i)rpm|ni.*cm", match["key"]) else "")
        if not unit and key == STEP_KEY and match["key"].lower().endswith("rate"):
            continue
        value = parse_quantity(number, units, unit=unit, decimal=decimal)
        if value and 1e-15 < value < 1e15:
            yield value, unit
            is_low = units[get_unit_key(unit)] == 1 and value < _MIN_UNGROUPED_VALUE.get(key, 0)
            if is_low and GROUPED_NUMBER.fullmatch(number):
                yield 1000 * value, unit


def _get_distinct(values: Iterable[float]) -> tuple[float, ...]:
    return tuple({float(f"{value:.4g}"): float(f"{value:.12g}") for value in values}.values())
