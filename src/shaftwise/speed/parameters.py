"""The thresholds of the speed policy."""

from dataclasses import dataclass

from shaftwise.arrays import FloatArray


@dataclass(frozen=True)
class SpeedParameters:
    """The thresholds with which `resolve_speed` classifies a speed. Fractions are of the speed."""

    rpm_range: tuple[float, float] = (60.0, 30_000.0)
    """Derived: the range that is searched without a stated speed, from slow mills to turbines."""
    max_stated_error: float = 0.105
    """Derived: a stated speed may be 8% off, and the true speed also fluctuates."""
    unconfirmed_tolerance: float = 0.035
    """Derived: an induction motor's slip, between its nameplate speed and no load."""
    min_measured_tolerance: float = 0.002
    """Derived: the fluctuation of a constant speed during a recording."""
    tacho_tolerance: float = 0.001
    """Derived: one sample of timing error in a thousand samples."""
    variable_variation: float = 0.01
    """Derived: a larger variation spreads order 3 over two bins of 1/64 order."""
    transient_variation: float = 0.05
    """Derived: a larger variation moves 1x across the half-power band of a critical speed."""
    profile_revs: int = 5
    """Derived: the revolutions over which a speed is averaged, to suppress sampling jitter."""
    min_confidence: float = 0.8
    """Fitted: the confidence from which a speed from vibration alone is used."""
    max_synchronous_error: float = 0.002
    """Derived: twice a grid's deviation. A stated speed this near the mains is synchronous."""
    alternative_ratios: tuple[float, float] = (0.55, 2.2)
    """Derived: the ratios to the stated speed that can contradict it. They cover a wrong pole
    count. A cage's frequency lies below them, and the frequencies of races and vanes above."""
    min_alternative_score: float = 8.0
    """Fitted: the score from which another harmonic series contradicts a stated speed."""
    min_pole_ratio_score: float = 6.0
    """Fitted: the same at a ratio of two pole counts, which is the most common error."""
    min_tracking_gain: float = 1.2
    """Fitted: tracking alone confirms a speed if it raises the harmonics by this factor. Tracking
    the noise on a constant tone gains less."""
    max_repaired_pulse_fraction: float = 0.02
    """Fitted: more missed and spurious tacho pulses are reported."""

    def includes_speed(self, speeds_rpm: FloatArray, stated_rpm: float) -> bool:
        """Return whether `stated_rpm` is within `max_stated_error` of the range of `speeds_rpm`."""
        low, high = speeds_rpm.min(), speeds_rpm.max()
        return bool(
            low * (1 - self.max_stated_error) < stated_rpm < high * (1 + self.max_stated_error)
        )


DEFAULT_PARAMETERS = SpeedParameters()
