"""A compressor cylinder: slider-crank kinematics, volumes, ideal pressure and rod load.

Crank angles are in radians from the head end's top dead centre.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.machine.parsing import (
    create_option_error,
    get_positive_field,
    parse_choice,
    parse_fields,
)

type CylinderEnd = Literal["head", "crank"]

ATMOSPHERE_PA = 101_325.0
_LENGTH_UNITS = {"mm": 1e-3, "in": 0.0254}
_KEY_UNITS = {
    **dict.fromkeys(("bore", "stroke", "connecting_rod", "piston_rod"), _LENGTH_UNITS),
    "mass": {"kg": 1.0, "lb": 0.45359237},
}
_KEYS = (
    *(f"{name}_{unit}" for name, units in _KEY_UNITS.items() for unit in units),
    "clearance",
    "pressure",
)


class PistonMotion(NamedTuple):
    """The piston's motion at each crank angle, positive toward the crankshaft."""

    travel_m: FloatArray
    velocity_m_s: FloatArray
    acceleration_m_s2: FloatArray


def compute_piston_motion(
    angle_rad: FloatArray, *, rpm: float, stroke_m: float, connecting_rod_m: float
) -> PistonMotion:
    """Compute the exact motion of a slider-crank mechanism at constant speed.

    Args:
        angle_rad: Crank angles from the head end's top dead centre.
        rpm: The crankshaft's speed.
        stroke_m: Twice the crank radius.
        connecting_rod_m: The distance between the connecting rod's centres.

    Returns:
        The travel from top dead centre and its two time derivatives.
    """
    radius, omega = stroke_m / 2, rpm * math.pi / 30
    ratio = radius / connecting_rod_m
    sin, cos = np.sin(angle_rad), np.cos(angle_rad)
    rod_cos = np.sqrt(1 - (ratio * sin) ** 2)
    return PistonMotion(
        radius * (1 - cos) + connecting_rod_m * (1 - rod_cos),
        radius * omega * sin * (1 + ratio * cos / rod_cos),
        radius * omega**2 * (cos + ratio * (cos**2 - sin**2 + ratio**2 * sin**4) / rod_cos**3),
    )


def compute_polytropic_pressure(
    stroke_fraction: FloatArray,
    is_expanding: BoolArray,
    *,
    suction: float,
    discharge: float,
    clearance: float,
    exponent: float,
) -> FloatArray:
    """Compute the pressure in one cylinder end with ideal valves, where p V^n is constant.

    Args:
        stroke_fraction: The piston's distance from this end, from 0 to 1.
        is_expanding: Whether the volume is increasing.
        suction: The absolute suction pressure.
        discharge: The absolute discharge pressure, in the same unit.
        clearance: The clearance volume over the swept volume.
        exponent: The polytropic exponent n.

    Returns:
        The absolute pressure, in the unit of `suction`.
    """
    volume = clearance + stroke_fraction
    expansion = discharge * (clearance / volume) ** exponent
    compression = suction * ((1 + clearance) / volume) ** exponent
    return np.clip(np.where(is_expanding, expansion, compression), suction, discharge)


@dataclass(frozen=True)
class Cylinder:
    """The geometry of one cylinder and its running gear.

    Attributes:
        bore_m: The cylinder's diameter.
        stroke_m: The piston's travel.
        connecting_rod_m: The distance between the connecting rod's centres.
        piston_rod_m: The piston rod's diameter, or 0 for a trunk piston.
        mass_kg: The reciprocating mass, or None to leave inertia out of the rod load.
        clearance: The clearance volume over the swept volume, if it is known.
        is_absolute: Whether the pressure channels are absolute rather than gauge.
    """

    bore_m: float
    stroke_m: float
    connecting_rod_m: float
    piston_rod_m: float = 0.0
    mass_kg: float | None = None
    clearance: float | None = None
    is_absolute: bool = False

    @classmethod
    def parse(cls, value: Any) -> Cylinder:
        """Parse the `cylinder` option, whose keys carry their units.

        Raises:
            UsageError: A key is unknown or missing, or the geometry is impossible.

        >>> Cylinder.parse("bore_mm=250,stroke_in=8,connecting_rod_mm=500").stroke_m
        0.2032
        """
        if isinstance(value, Cylinder):
            return value
        fields = parse_fields("cylinder", value, _KEYS)
        sizes: dict[str, float] = {}
        for name, units in _KEY_UNITS.items():
            stated = [unit for unit in units if f"{name}_{unit}" in fields]
            if len(stated) > 1:
                raise create_option_error("cylinder", value, f"{name!r} is given in two units")
            if stated or name in ("bore", "stroke", "connecting_rod"):
                unit = (stated or list(units))[0]
                size = get_positive_field("cylinder", value, fields, f"{name}_{unit}")
                sizes[name] = size * units[unit]
        clearance = None
        if "clearance" in fields:
            clearance = get_positive_field("cylinder", value, fields, "clearance")
        for is_invalid, reason in (
            (
                sizes["connecting_rod"] <= sizes["stroke"] / 2,
                "the connecting rod must be longer than half the stroke",
            ),
            (
                sizes.get("piston_rod", 0) >= sizes["bore"],
                "the piston rod must be thinner than the bore",
            ),
            (
                (clearance or 0) > 2,
                "'clearance' is a fraction of the swept volume, not a percentage",
            ),
        ):
            if is_invalid:
                raise create_option_error("cylinder", value, reason)
        reference = parse_choice("cylinder", fields.get("pressure", "gauge"), ("gauge", "absolute"))
        return cls(
            sizes["bore"],
            sizes["stroke"],
            sizes["connecting_rod"],
            sizes.get("piston_rod", 0.0),
            sizes.get("mass"),
            clearance,
            is_absolute=reference == "absolute",
        )

    def get_area_m2(self, end: CylinderEnd) -> float:
        """Return the piston's area at one end. The piston rod reduces the crank end's."""
        rod_m = self.piston_rod_m if end == "crank" else 0.0
        return math.pi / 4 * (self.bore_m**2 - rod_m**2)

    def compute_motion(self, angle_rad: FloatArray, *, rpm: float) -> PistonMotion:
        """Compute the piston's motion at constant speed."""
        return compute_piston_motion(
            angle_rad, rpm=rpm, stroke_m=self.stroke_m, connecting_rod_m=self.connecting_rod_m
        )

    def compute_volume_m3(self, angle_rad: FloatArray, end: CylinderEnd) -> FloatArray:
        """Compute one end's volume. It includes the clearance volume if that is known."""
        travel_m = self.compute_motion(angle_rad, rpm=0).travel_m
        distance_m = travel_m if end == "head" else self.stroke_m - travel_m
        return self.get_area_m2(end) * (distance_m + (self.clearance or 0.0) * self.stroke_m)

    def compute_gas_load_n(self, head_pa: FloatArray, crank_pa: FloatArray | float) -> FloatArray:
        """Compute the rod load from both ends' gauge pressures. Compression is positive."""
        return head_pa * self.get_area_m2("head") - crank_pa * self.get_area_m2("crank")

    def compute_inertia_load_n(self, angle_rad: FloatArray, *, rpm: float) -> FloatArray:
        """Compute the rod load from the reciprocating mass. Compression is positive."""
        return -(self.mass_kg or 0.0) * self.compute_motion(angle_rad, rpm=rpm).acceleration_m_s2
