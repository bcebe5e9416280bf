"""Recognition of units, alone and within a column's title."""

import re
from functools import lru_cache

from shaftwise.units import MOTION_QUANTITIES, SPEED_UNITS, TIME_UNITS, get_quantity, normalize_unit

MAX_TITLE_LENGTH = 200
FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
FULL_WIDTH_TO_ASCII |= {0x3010: ord("["), 0x3011: ord("]"), 0x3000: ord(" ")}

# These are recognised in a title, but never converted.
_OTHER_UNITS = {"khz", "db", "nm", "ma", "amp", "°c", "℃", "%", "deg", "°", "rad", "rev", "deg/s"}
_OTHER_UNITS |= {"°/s", "dps", "counts", "lsb", "eu", "g2/hz", "g^2/hz"}
_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[{](?:in )?([^()\[\]]+(?:\([^()]+\))?)[)\]}]")
_UNIT_BOUNDARY = re.compile(
    r"(?P<explicit>\s+in\s+|\s*[/,]\s*|\s+-\s+)|[\s_)\]]+|[.-](?=\w+/)|(?<=[\u3040-\ud7af])(?=[a-zµ])"
)
# After a mere space or underscore these are more often a direction or a word, as in "DE_V".
_AMBIGUOUS_SUFFIXES = {"v", "n", "m", "in", "min", "gal", "gn", "gs", "amp", "ma", "eu", "micro"}
_AMBIGUOUS_SUFFIXES |= {"rad", "db", "nm", "counts", "lsb"}


def get_unit_key(spelling: str | None) -> str:
    """Return a unit's key in the tables of rates, speeds and times."""
    return re.sub(r"[\s()\[\]]", "", spelling or "").casefold()


def is_known_unit(spelling: str) -> bool:
    """Return whether text is the unit of a signal or of an axis."""
    key = get_unit_key(spelling)
    is_listed = key in TIME_UNITS or key in SPEED_UNITS or key in _OTHER_UNITS
    return bool(key) and (is_listed or get_quantity(normalize_unit(key[:40])) is not None)


def strip_unit(text: str | None) -> str | None:
    """Return a stated unit without its brackets, or None for a placeholder such as "-"."""
    unit = re.sub(r"^[(\[]([^()\[\]]*)[)\]]$", r"\1", (text or "").strip()).strip()
    return None if re.fullmatch(r"[-?\d.]*|none|n/?a|unknown", unit, re.IGNORECASE) else unit


@lru_cache(maxsize=4096)
def split_title(title: str) -> tuple[str, str | None]:
    """Return the name and the unit in a column's title.

    >>> [split_title(title) for title in ("Time (ms)", "acc_m_s2", "Vel(X)mm/s", "Force (left)")]
    [('Time', 'ms'), ('acc_m_s2', 'm/s2'), ('Vel(X)mm/s', 'mm/s'), ('Force (left)', None)]
    """
    title = re.sub(r"^[XY]:", "", title.strip()[:MAX_TITLE_LENGTH]).strip()
    text = title.translate(FULL_WIDTH_TO_ASCII)  # Of the same length, so indices carry over.
    if (match := _BRACKETED.fullmatch(text)) and is_known_unit(match[2]):
        return title[: match.end(1)], match[2].strip()
    if text == "g" or (len(text) > 2 and get_quantity(normalize_unit(text))):
        return title, text
    # The longest tail wins, so that "mm/s" is not cut to "s".
    for boundary in _UNIT_BOUNDARY.finditer(text, 1):
        tail = re.sub(r"(?<=m)(?:_?per_?|[_p])(?=s)|(?<=^m)(?=s2$)", "/", text[boundary.end() :])
        tail = re.sub(r"_(?=2$|rms$|pk$|pp$)", "", tail)
        if (
            boundary[0] == "/"
            and tail in TIME_UNITS
            and re.search(r"(?:\s(?!t$)\w{1,3}|mm)$", text[: boundary.start()])
        ):
            continue  # The end of an unknown unit, as in "flow l/s".
        if is_known_unit(tail) and boundary["explicit"]:
            return title[: boundary.start()], tail
        if is_known_unit(tail) and tail.casefold() not in _AMBIGUOUS_SUFFIXES:
            return title, tail
    if match := re.fullmatch(r"(.*?)\s*\[([^\d\]][^\]]{0,11})\]", text):
        return title[: match.end(1)], match[2]
    for inner in re.findall(r"[(\[]([^()\[\]]+)[)\]]", text):
        if get_quantity(normalize_unit(inner)) in MOTION_QUANTITIES:
            return title, inner.strip()
    return title, None
