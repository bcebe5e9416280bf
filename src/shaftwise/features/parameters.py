"""Thresholds for data quality, overall levels and the comparison with a baseline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QualityThresholds:
    """When a measurement is not to be trusted, and when a machine counts as stopped."""

    max_dropout_fraction: float = 0.01
    """Fitted: fraction of frozen samples above which a channel is not used."""
    max_clipped_fraction: float = 0.01
    """Fitted: fraction of clipped samples above which harmonics are the recorder's."""
    min_pulse_fraction: float = 0.9
    """Derived: a channel with this fraction of samples at its extremes is a pulse train."""
    min_gap_s: float = 0.25
    """Derived: no running machine holds one value for this long, so such a run is a gap."""
    max_gap_fraction: float = 0.5
    """Derived: if more of a recording is missing, the rest does not represent it."""
    max_drift_ratio: float = 0.5
    """Fitted: RMS of an AC-coupled sensor's drift over that of its vibration, while settling."""
    max_drift_velocity_mm_s: float = 0.7
    """Derived: velocity that integrated drift may add; half of the lowest A/B boundary."""
    min_hum_fraction: float = 0.9
    """Fitted: fraction of the power in mains harmonics at which a signal is only hum."""
    min_running_acceleration_g: float = 0.01
    """Fitted: RMS below which an accelerometer without a shaft line shows only its own noise."""
    min_running_velocity_mm_s: float = 0.1
    """Fitted: the same for a velocity sensor."""
    min_running_displacement_um: float = 2.0
    """Fitted: the same for a proximity probe."""
    max_noise_factor: float = 3.0
    """Fitted: up to this multiple of those levels, noise without a line may be a noisy sensor's."""
    min_baseline_ratio: float = 0.1
    """Fitted: RMS over the baseline's below which the machine counts as stopped."""


@dataclass(frozen=True)
class ChangeThresholds:
    """When a level differs from its baseline by more than repeated readings scatter."""

    min_level_factor: float = 1.5
    """Derived: twice the scatter of repeated overall readings, which is about 25%."""
    min_line_factor: float = 2.0
    """Fitted: the same for single lines and octave bands, which scatter more."""
    min_rms_fraction: float = 0.05
    """Fitted: a line or band below this fraction of the overall RMS is not reported."""
    min_major_rms_fraction: float = 0.25
    """Fitted: a line or band below this fraction varies with load, and raises no alarm."""
    max_speed_difference: float = 0.1
    """Derived: unbalance velocity rises with speed cubed, so by a third at this difference."""


QUALITY_THRESHOLDS = QualityThresholds()
CHANGE_THRESHOLDS = ChangeThresholds()
