"""The one result type for shaft speed."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.errors import SignalError
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.speed import messages
from shaftwise.speed.parameters import DEFAULT_PARAMETERS, SpeedParameters

type SpeedStatus = Literal[
    "tacho", "confirmed", "unconfirmed", "contradicted", "estimated", "unknown"
]
type SpeedSource = Literal["tacho", "refined", "stated", "vibration"]

_SOURCES: dict[SpeedStatus, SpeedSource] = {
    "tacho": "tacho",
    "confirmed": "refined",
    "unconfirmed": "stated",
    "contradicted": "stated",
    "estimated": "vibration",
}
_SOURCE_DESCRIPTIONS = {
    "tacho": "from the tacho",
    "refined": "refined from the stated speed",
    "stated": "as stated",
}


@dataclass(frozen=True, eq=False)
class ShaftSpeed(Result):
    """A shaft's motion during a recording, and the evidence for it.

    Attributes:
        status: "tacho"; "confirmed", a stated speed that shaft lines refine; "unconfirmed", a
            stated speed without a clear shaft line, as is normal on a quiet machine;
            "contradicted", a stated speed where the lines fit another; "estimated", from the
            vibration alone; or "unknown".
        tolerance: The largest expected error of `rpm`, as a fraction of it.
        stated_rpm: The recording's own speed.
        alternative_rpm: Another speed that fits the evidence.
        confidence: The probability of an estimated speed, from 0 to 1.
        diagnostics: What to report. Each has the impact that it has on a diagnosis.
    """

    _plot_function: ClassVar[str] = "speed.plot_speed"

    status: SpeedStatus
    _motion: ShaftMotion | None = field(repr=False)
    tolerance: float
    stated_rpm: float | None = None
    alternative_rpm: float | None = None
    confidence: float | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    parameters: SpeedParameters = field(default=DEFAULT_PARAMETERS, repr=False)

    def __repr__(self) -> str:
        return f"<ShaftSpeed: {self.words}>"

    @property
    def motion(self) -> ShaftMotion:
        """The shaft's angle against time. Raises `SignalError` if the speed is unknown."""
        if self._motion is None:
            raise SignalError(self.diagnostics[0])
        return self._motion

    @property
    def rpm(self) -> float | None:
        """The mean speed: the stated one if it is contradicted, and None if it is unknown."""
        if self._motion is None:
            return None
        # The stated value itself, without the rounding of a conversion to angle and back.
        return self.stated_rpm if self.source == "stated" else self._motion.rpm

    @property
    def shaft_hz(self) -> float | None:
        """The reference frequency of orders, or None unless `is_usable`."""
        return self.rpm / 60 if self.rpm and self.is_usable else None

    @property
    def source(self) -> SpeedSource | None:
        """Where `rpm` comes from: "tacho", "refined", "stated" or "vibration"."""
        return _SOURCES.get(self.status)

    @property
    def is_measured(self) -> bool:
        """Whether a tacho or the signal establishes the speed."""
        if self.confidence is not None:
            return self.confidence >= self.parameters.min_confidence
        is_miscounted = self._has_diagnostic(messages.TACHO_SPEED_MULTIPLE.code)
        return self.status in ("tacho", "confirmed") and not is_miscounted

    @property
    def is_usable(self) -> bool:
        """Whether a diagnosis may count orders in this speed."""
        return self.is_measured or self.status == "unconfirmed"

    @property
    def confident(self) -> bool:
        """Whether the evidence supports this speed and no other."""
        return self.is_measured and self.alternative_rpm is None

    @property
    def has_half_order(self) -> bool:
        """Whether the harmonics fit half the speed too."""
        return self._has_diagnostic(messages.SPEED_HALF_ORDER.code)

    @cached_property
    def rpm_profile(self) -> FloatArray:
        """The moving average of the speed at each whole revolution, or one value without any."""
        boundaries_s, count = self.motion.revolution_boundaries_s, self.motion.revolution_count
        if count == 0:
            return np.array([self.motion.rpm])
        width = min(self.parameters.profile_revs, count)
        starts = np.clip(np.arange(count) - width // 2, 0, count - width)
        return 60 * width / (boundaries_s[starts + width] - boundaries_s[starts])

    @cached_property
    def variation(self) -> float:
        """The highest speed over the lowest, less 1."""
        if self._motion is None or len(self._motion.turns) == 2:
            return 0.0
        # Without a tacho, a splice in the recording appears as a brief jump in speed.
        speeds = np.sort(self.rpm_profile)
        trim_count = 0 if self.status == "tacho" else round(0.05 * (len(speeds) - 1))
        return float(speeds[-1 - trim_count] / speeds[trim_count] - 1)

    @property
    def is_variable(self) -> bool:
        """Whether the speed varies enough to smear the lines of a spectrum."""
        return self.variation > self.parameters.variable_variation

    @property
    def is_transient(self) -> bool:
        """Whether the speed varies as much as in a run-up or coast-down."""
        return self.variation > self.parameters.transient_variation

    @property
    def words(self) -> str:
        """The speed and its source, as text."""
        if self.source is None:
            return "unknown"
        text = f"{self.rpm:.1f} rpm"
        if self.is_transient:
            text = f"{self.rpm_profile.min():.0f} to {self.rpm_profile.max():.0f} rpm"
        if self.source == "vibration":
            qualifier = "" if self.confident else "uncertain, "
            return f"{text}, from the vibration alone ({qualifier}confidence {self.confidence:.2f})"
        return f"{text}, {_SOURCE_DESCRIPTIONS[self.source]}"

    @property
    def doubt(self) -> str | None:
        """The text of the diagnostics, unless the speed is a confident estimate."""
        if self.status == "estimated" and self.confident:
            return None
        return " ".join(format_diagnostics(self.diagnostics)) or None

    def rows(self) -> list[Row]:
        """Return one row, `to_dict()`."""
        return [self.to_dict()]

    def to_dict(self) -> Row:
        """Return the speed as plain values."""
        lowest_rpm = highest_rpm = self.rpm
        if self.variation:
            lowest_rpm, highest_rpm = float(self.rpm_profile.min()), float(self.rpm_profile.max())
        return {
            "rpm": self.rpm,
            "lowest_rpm": lowest_rpm,
            "highest_rpm": highest_rpm,
            "stated_rpm": self.stated_rpm,
            "status": "ambiguous" if self.has_half_order else self.status,
            "source": self.source,
            "tolerance": self.tolerance if self.rpm else None,
            "confident": self.confident,
            "confidence": self.confidence,
            "rival_rpm": self.alternative_rpm,
            "doubt": self.doubt,
            "message": self.doubt or f"The speed is {self.words}.",
        }

    def _has_diagnostic(self, code: str) -> bool:
        return any(diagnostic.code == code for diagnostic in self.diagnostics)


def check_sampling(
    recording: Recording, motion: ShaftMotion, *, min_revolutions: float, min_samples_per_rev: float
) -> Diagnostic | None:
    """Return a diagnostic if a recording has too few revolutions or samples per revolution."""
    if (revolution_count := float(motion.turns[-1])) < min_revolutions - 1e-9:
        return messages.TOO_FEW_REVOLUTIONS(
            revolution_count=revolution_count, rpm=motion.rpm, min_revolutions=min_revolutions
        )
    if (samples_per_rev := recording.fs * 60 / motion.rpm) < min_samples_per_rev:
        return messages.TOO_FEW_SAMPLES_PER_REV(
            fs=recording.fs,
            samples_per_rev=samples_per_rev,
            rpm=motion.rpm,
            min_samples_per_rev=min_samples_per_rev,
        )
    return None
