"""A fault that a rule reports, with its measured value, threshold and evidence."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.results import Result, Row

type Domain = Literal["spectrum", "envelope", "cycle"]


class Mark(NamedTuple):
    """A spectral line to mark on a figure. `order` is None if the speed is unknown."""

    order: float | None
    hz: float
    label: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A fault that the signal indicates.

    Attributes:
        fault: The fault's identifier, such as "outer_race" or "misalignment".
        component: The affected part, such as "bearing 6205", "rotor" or "71-tooth gear".
        channels: The channel that shows the fault, or a pair of probes.
        value: The measured value that decided the finding.
        threshold: The value from which the rule reports the fault.
        unit: The unit of `value` and `threshold`; None for a ratio or an unknown unit.
        severity: The damage measure divided by its danger level, so 1 or more is severe.
        details: The observations and assumptions behind the finding.
        action: What to check or do next.
        domain: Where the evidence lies: in the spectrum, in the envelope spectrum, or along the
            shaft or crank angle.
        marks: The lines that the evidence names.
        band_hz: The demodulated band, for evidence in the envelope.
        figure_data: A result whose figure shows further evidence.
    """

    fault: str
    component: str
    channels: tuple[str, ...]
    value: float
    threshold: float
    unit: str | None = None
    severity: float
    details: tuple[Diagnostic, ...]
    action: str
    domain: Domain = "spectrum"
    marks: tuple[Mark, ...] = ()
    band_hz: tuple[float, float] | None = None
    figure_data: Result | None = field(default=None, repr=False, compare=False)

    @property
    def strength(self) -> float:
        """`value` over `threshold`. It measures the evidence, not the damage."""
        return float(self.value / self.threshold)

    @property
    def evidence(self) -> str:
        """The text of `details`."""
        return " ".join(format_diagnostics(self.details))

    @property
    def channel(self) -> str:
        """The text of `channels`."""
        return " and ".join(self.channels)

    @property
    def name(self) -> str:
        """The text of `fault`."""
        return self.fault.replace("_", " ")

    def to_row(self) -> Row:
        """Return the finding's scalar values."""
        return {
            "fault": self.fault,
            "component": self.component,
            "severity": round(float(self.severity), 3),
            "strength": round(self.strength, 2),
            "channel": self.channel,
            "evidence": self.evidence,
            "action": self.action,
        }

    def to_dict(self) -> Row:
        """Return `to_row` with the measured value, the threshold, the details and the marks."""
        return self.to_row() | {
            "value": self.value,
            "threshold": self.threshold,
            "unit": self.unit,
            "details": [detail.to_dict() for detail in self.details],
            "marks": [mark._asdict() for mark in self.marks],
            "band_hz": self.band_hz,
        }
