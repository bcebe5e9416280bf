"""Geometry of a pair of displacement probes.

Angles are measured anticlockwise from the right, as seen from the driver.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Message
from shaftwise.errors import SignalError, UsageError, warn
from shaftwise.options.machine import Rotation
from shaftwise.recording import Recording
from shaftwise.units import get_conversion_factor

type ProbeAngles = str | Sequence[float | str]

ROTATION_SPELLINGS: dict[str, Rotation] = {
    "ccw": "ccw",
    "anticlockwise": "ccw",
    "counterclockwise": "ccw",
    "cw": "cw",
    "clockwise": "cw",
}
# Solving for the position multiplies noise by 1 / sin(separation): by 2 at 30 degrees.
MIN_SEPARATION_DEG, LOW_SEPARATION_DEG = 2.0, 30.0
MAX_START_OFFSET_SAMPLES = 0.01

_ANGLE_PATTERN = re.compile(
    r"([-+]?\d+\.?\d*(?:e[-+]?\d+)?)\s*(?:°|deg)?\s*(r|right|l|left)?", re.IGNORECASE
)
_ROTATION_REMEDY = "Set `rotation` to ccw or cw, as seen from the driver."
_ANGLES_REMEDY = (
    "Set `probe_angles` in degrees anticlockwise from the right, such as 0,90, or right and left "
    "of the top, such as 45R,45L."
)

ROTATION_MISSING = Message(
    "rotation_missing",
    f"The direction of rotation cannot be inferred from an orbit. {_ROTATION_REMEDY}",
)
ROTATION_INVALID = Message(
    "rotation_invalid", f"'{{rotation}}' is not a direction of rotation. {_ROTATION_REMEDY}"
)
PROBE_ANGLES_MISSING = Message(
    "probe_angles_missing", f"The probe angles are required. {_ANGLES_REMEDY}"
)
PROBE_ANGLES_INVALID = Message(
    "probe_angles_invalid", f"'{{angles}}' is not a pair of probe angles. {_ANGLES_REMEDY}"
)
PROBE_ANGLES_MIXED = Message(
    "probe_angles_mixed", "`probe_angles={angles}` mixes two notations. Give R or L for both."
)
PROBES_COLLINEAR = Message(
    "probes_collinear",
    "Probes at {first_deg:g} and {second_deg:g} degrees are collinear, so they measure one "
    "direction only. Check `probe_angles`.",
)
PROBES_NEARLY_COLLINEAR = Message(
    "probes_nearly_collinear",
    "The probes are {separation_deg:.0f} degrees from collinear, which amplifies their noise.",
)
PROBE_QUANTITIES_DIFFER = Message(
    "probe_quantities_differ",
    "{name}: all probes must measure the same quantity, but for channels {channels}, {cause}. "
    "Check the channels, or set `unit`.",
)
PROBES_NOT_SIMULTANEOUS = Message(
    "probes_not_simultaneous",
    "{name}: channels {channels} start {offset_s:.3g} s apart. An orbit needs simultaneously "
    "sampled probes.",
)


class ProbePair(NamedTuple):
    """The angles of two probes at one bearing, and the shaft's direction of rotation."""

    angles_deg: tuple[float, float]
    rotation: Rotation


def parse_rotation(rotation: str | None) -> Rotation:
    """Return "ccw" or "cw" for any of `ROTATION_SPELLINGS`.

    Raises:
        UsageError: `rotation` is None or unknown.
    """
    if rotation is None:
        raise UsageError(ROTATION_MISSING())
    if (parsed := ROTATION_SPELLINGS.get(re.sub(r"[\s-]", "", str(rotation)).lower())) is None:
        raise UsageError(ROTATION_INVALID(rotation=rotation))
    return parsed


def parse_probe_angles(angles: ProbeAngles | None) -> tuple[float, float]:
    """Parse two angles, measured from the right or, with the suffix R or L, from the top.

    Returns:
        Both angles in degrees anticlockwise from the right, from 0 up to 360.

    Raises:
        UsageError: `angles` is None or malformed, or the probes are collinear.

    >>> parse_probe_angles("45R,45L"), parse_probe_angles("90° R, 0L")
    ((45.0, 135.0), (0.0, 90.0))
    """
    if angles is None:
        raise UsageError(PROBE_ANGLES_MISSING())
    tokens = re.split("[,;/]", angles) if isinstance(angles, str) else np.ravel(np.array(angles))
    matches = [match for token in tokens if (match := _ANGLE_PATTERN.fullmatch(str(token).strip()))]
    if len(tokens) != 2 or len(matches) != 2:
        raise UsageError(PROBE_ANGLES_INVALID(angles=str(angles)))
    parsed = [(float(match[1]), (match[2] or "")[:1].lower()) for match in matches]
    if any(side for _, side in parsed):
        # Measured from the top, only 0 and 180 are unambiguous without a side.
        if any(value % 180 and not side for value, side in parsed):
            raise UsageError(PROBE_ANGLES_MIXED(angles=str(angles)))
        parsed = [(90 + value if side == "l" else 90 - value, side) for value, side in parsed]
    first_deg, second_deg = (value % 360 for value, _ in parsed)
    separation_deg = math.degrees(math.asin(abs(math.sin(math.radians(second_deg - first_deg)))))
    if not separation_deg >= MIN_SEPARATION_DEG:
        raise UsageError(PROBES_COLLINEAR(first_deg=first_deg, second_deg=second_deg))
    if separation_deg < LOW_SEPARATION_DEG:
        warn(PROBES_NEARLY_COLLINEAR(separation_deg=separation_deg))
    return first_deg, second_deg


def compute_projection_matrix(angles_deg: tuple[float, float]) -> FloatArray:
    """Return the 2 x 2 matrix that maps the shaft's (right, up) to the two probes' readings."""
    angles_rad = np.radians(angles_deg)
    return np.stack([np.cos(angles_rad), np.sin(angles_rad)], axis=1)


def compute_shaft_position(
    pair: Recording, angles_deg: tuple[float, float], unit: str | None
) -> FloatArray:
    """Solve two probes' readings for the position of the shaft.

    Returns:
        The position to the right and upward in `unit`, of shape (2, sample_count).

    Raises:
        SignalError: A channel cannot be converted to `unit`.
    """
    try:
        factors = [
            get_conversion_factor(source or "no unit", unit or "no unit") for source in pair.units
        ]
    except SignalError as error:
        raise SignalError(
            PROBE_QUANTITIES_DIFFER(name=pair.name, channels=pair.channels, cause=str(error))
        ) from error
    return (np.linalg.inv(compute_projection_matrix(angles_deg)) * factors) @ pair.samples


def require_simultaneous_sampling(probes: Recording) -> None:
    """Raise `SignalError` if the channels start at different times, which invalidates phase."""
    offset_s = max(probes.starts_s) - min(probes.starts_s)
    if offset_s * probes.fs > MAX_START_OFFSET_SAMPLES:
        raise SignalError(
            PROBES_NOT_SIMULTANEOUS(name=probes.name, channels=probes.channels, offset_s=offset_s)
        )
