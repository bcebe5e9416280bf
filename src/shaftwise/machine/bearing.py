"""Defect frequencies of a rolling bearing, as orders of its shaft's speed."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError, require_positive

type DefectType = Literal["outer_race", "inner_race", "ball", "cage"]

DEFECT_TYPES: tuple[DefectType, ...] = get_args(DefectType.__value__)
DEFECT_LABELS: Mapping[DefectType, str] = {
    "outer_race": "BPFO",
    "inner_race": "BPFI",
    "ball": "2×BSF",
    "cage": "FTF",
}
"""The trade's abbreviation for the impact rate of each defect."""

ORDER_KEYS = ("bpfo", "bpfi", "bsf", "ftf")
GEOMETRY_KEYS = ("balls", "ball_diameter", "pitch_diameter", "contact_angle_deg")
# BPFO + BPFI is the number of rolling elements in one row.
MIN_ELEMENT_COUNT, MAX_ELEMENT_COUNT = 4, 60
# Catalogues round their orders, so the kinematic relations hold only to these tolerances.
ORDER_TOLERANCE, ELEMENT_COUNT_TOLERANCE = 0.03, 0.15

INVALID_BEARING = Message(
    "bearing_invalid",
    "'{text}' does not describe a bearing. Give its orders, as bpfo=3.585,bpfi=5.415,bsf=2.357; "
    "its geometry, as balls=9,ball_diameter=7.94,pitch_diameter=39.04,contact_angle_deg=0; or, to "
    "`bearing`, its designation, as 6205.",
)
INVALID_GEOMETRY = Message(
    "bearing_geometry_invalid",
    "A bearing has a whole number of balls and a contact angle of 0 to 90 degrees, got "
    "balls={balls:g} and contact_angle_deg={contact_angle_deg:g}.",
)
ELEMENTS_OVERLAP = Message(
    "bearing_elements_overlap",
    "{balls:g} balls of diameter {ball_diameter:g} do not fit on a pitch circle of "
    "{pitch_diameter:g}. Count one row, and give both diameters in the same unit.",
)
INVALID_ORDERS = Message(
    "bearing_orders_invalid",
    "bpfo={bpfo:g} and bpfi={bpfi:g} are not a bearing's orders: their sum must be a number of "
    f"rolling elements, {MIN_ELEMENT_COUNT} to {MAX_ELEMENT_COUNT}, that fit in the ring. If they "
    "are in hertz, divide them by the shaft frequency.",
)
SWAPPED_ORDERS = Message(
    "bearing_orders_swapped",
    "bpfo={bpfo:g} and bpfi={bpfi:g} look swapped: the inner race's order is the higher one.",
)
INCONSISTENT_FTF = Message(
    "bearing_ftf_inconsistent",
    "ftf={ftf:g} does not fit bpfo={bpfo:g} and bpfi={bpfi:g}, which give {expected:.3f}. Check "
    "the orders, or omit ftf.",
)
BSF_TOO_HIGH = Message(
    "bearing_bsf_too_high",
    "bsf={bsf:g} does not fit bpfo={bpfo:g} and bpfi={bpfi:g}, which allow about {limit:.3g} at "
    "most. bsf is the single spin rate, as an order: halve it if your catalogue lists the defect "
    "rate.",
)
BSF_TOO_LOW = Message(
    "bearing_bsf_too_low",
    "bsf={bsf:g} is too low for {element_count:.0f} rolling elements, which would not fit in the "
    "ring. Check the sequence of bpfo, bpfi, bsf and ftf.",
)


@dataclass(frozen=True)
class Bearing:
    """A rolling bearing whose inner ring turns with the shaft. Every rate is an order.

    Attributes:
        bpfo: Ball pass frequency of the outer race.
        bpfi: Ball pass frequency of the inner race.
        bsf: Single spin frequency of a rolling element. Its defect impacts at twice this rate.
        ftf: Fundamental train (cage) frequency. By default it follows from `bpfo` and `bpfi`.

    Raises:
        UsageError: No bearing can have these orders.

    >>> Bearing(bpfo=3.585, bpfi=5.415, bsf=2.357).ftf
    0.3983
    """

    bpfo: float
    bpfi: float
    bsf: float | None = None
    ftf: float | None = None

    def __post_init__(self) -> None:
        for key in ORDER_KEYS:
            if getattr(self, key) is not None or key in ORDER_KEYS[:2]:
                object.__setattr__(self, key, _require_positive(key, getattr(self, key)))
        self._validate_race_orders()
        cage_order = self.bpfo / (self.bpfo + self.bpfi)
        if self.ftf is None:
            object.__setattr__(self, "ftf", round(cage_order, 4))
        elif abs(self.ftf / cage_order - 1) > ORDER_TOLERANCE:
            raise UsageError(
                INCONSISTENT_FTF(ftf=self.ftf, bpfo=self.bpfo, bpfi=self.bpfi, expected=cage_order)
            )
        self._validate_spin_order(1 - 2 * cage_order)

    @classmethod
    def from_geometry(
        cls,
        *,
        balls: int,
        ball_diameter: float,
        pitch_diameter: float,
        contact_angle_deg: float = 0.0,
    ) -> Bearing:
        """Compute the orders of pure rolling.

        Args:
            balls: Number of rolling elements in one row.
            ball_diameter: Diameter of a rolling element, in any unit.
            pitch_diameter: Diameter of the circle through the elements' centres, in that unit.
            contact_angle_deg: 0 for a radial bearing, 90 for a thrust bearing.

        Raises:
            UsageError: The geometry is impossible.

        >>> Bearing.from_geometry(balls=9, ball_diameter=7.94, pitch_diameter=39.04)
        Bearing(bpfo=3.5848, bpfi=5.4152, bsf=2.3567, ftf=0.3983)
        """
        diameter_ratio = _require_positive("ball_diameter", ball_diameter) / _require_positive(
            "pitch_diameter", pitch_diameter
        )
        if _require_positive("balls", balls) % 1 or not 0 <= contact_angle_deg <= 90:
            raise UsageError(INVALID_GEOMETRY(balls=balls, contact_angle_deg=contact_angle_deg))
        if diameter_ratio > math.sin(math.pi / max(balls, 2)):
            raise UsageError(
                ELEMENTS_OVERLAP(
                    balls=balls, ball_diameter=ball_diameter, pitch_diameter=pitch_diameter
                )
            )
        gamma = diameter_ratio * math.cos(math.radians(contact_angle_deg))
        ftf = (1 - gamma) / 2
        orders = (balls * ftf, balls * (1 - ftf), (1 - gamma**2) / (2 * diameter_ratio), ftf)
        return cls(*(round(order, 4) for order in orders))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Bearing:
        """Create a bearing from `ORDER_KEYS` or from `GEOMETRY_KEYS`, with numbers or their text.

        Raises:
            UsageError: A key is missing or unknown, or the values are impossible.
        """
        try:
            numbers: dict[str, Any] = {key: float(value) for key, value in values.items()}
        except TypeError, ValueError:
            numbers = {}
        if set(ORDER_KEYS[:2]) <= numbers.keys() <= set(ORDER_KEYS):
            return cls(**numbers)
        if set(GEOMETRY_KEYS[:3]) <= numbers.keys() <= set(GEOMETRY_KEYS):
            return cls.from_geometry(**numbers)
        text = ",".join(f"{key}={value}" for key, value in values.items())
        raise UsageError(INVALID_BEARING(text=text))

    @classmethod
    def parse(cls, text: str) -> Bearing:
        """Parse the orders, with or without their keys, or the geometry of one bearing.

        Raises:
            UsageError: `text` has another form, or its values are impossible.

        >>> Bearing.parse("3.585, 5.415, 2.357") == Bearing.parse("BPFO=3.585 BPFI=5.415 BSF=2.357")
        True
        """
        tokens = re.findall(r"[^,;\s]+", re.sub(r"\s*=\s*", "=", text.lower()))
        if "=" in text:
            values = dict(token.partition("=")[::2] for token in tokens)
        else:
            values = dict(zip(ORDER_KEYS, tokens, strict=False))
        if len(values) != len(tokens) or len(tokens) < 2:
            raise UsageError(INVALID_BEARING(text=text))
        return cls.from_mapping(values)

    @property
    def defect_orders(self) -> dict[DefectType, float]:
        """The impact rate of each defect. That of a ball is twice `bsf`, and needs it."""
        orders = (self.bpfo, self.bpfi, self.bsf and 2 * self.bsf, self.ftf)
        return {defect: order for defect, order in zip(DEFECT_TYPES, orders, strict=True) if order}

    def __str__(self) -> str:
        return ",".join(f"{key}={order:g}" for key in ORDER_KEYS if (order := getattr(self, key)))

    def _validate_race_orders(self) -> None:
        element_count = self.bpfo + self.bpfi
        if (
            not MIN_ELEMENT_COUNT <= element_count <= MAX_ELEMENT_COUNT
            or abs(element_count - round(element_count)) > ELEMENT_COUNT_TOLERANCE
            or (self.bpfi - self.bpfo) / element_count
            > (1 + ORDER_TOLERANCE) * math.sin(math.pi / element_count)
        ):
            raise UsageError(INVALID_ORDERS(bpfo=self.bpfo, bpfi=self.bpfi))
        if self.bpfi < self.bpfo:
            raise UsageError(SWAPPED_ORDERS(bpfo=self.bpfo, bpfi=self.bpfi))

    def _validate_spin_order(self, gamma: float) -> None:
        """`gamma` is the element diameter over the pitch diameter, times cos(contact angle)."""
        if self.bsf is None:
            return
        # BSF = cos(contact angle) (1 - gamma^2) / (2 gamma), so a radial bearing has the highest.
        radial_bsf = (1 - gamma**2) / (2 * max(gamma, 1e-9))
        if self.bsf > min(radial_bsf * (1 + 3 * ORDER_TOLERANCE), MAX_ELEMENT_COUNT):
            limit = min(radial_bsf, MAX_ELEMENT_COUNT)
            raise UsageError(
                BSF_TOO_HIGH(bsf=self.bsf, bpfo=self.bpfo, bpfi=self.bpfi, limit=limit)
            )
        element_count = self.bpfo + self.bpfi
        full_complement_bsf = (1 - gamma**2) / (2 * math.sin(math.pi / element_count))
        if self.bsf < (1 - ORDER_TOLERANCE) * full_complement_bsf:
            raise UsageError(BSF_TOO_LOW(bsf=self.bsf, element_count=element_count))


def _require_positive(key: str, value: object) -> float:
    return require_positive(value, f"A bearing's {key}")
