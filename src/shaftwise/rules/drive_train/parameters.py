"""The thresholds of the drive-train rules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DriveTrainThresholds:
    """Fractions are of the lowest alert limit that applies to the channel, unless stated."""

    abnormal_line_fraction: float = 0.5
    """Fitted: the level of belt and twice-line-frequency lines, which are normally very low."""
    normal_line_fraction: float = 1.0
    """Standard: vane pass and 1x are normal, so they count only from the alert limit itself."""
    dominant_line_fraction: float = 0.7
    """Derived: a line with half the power of a level that has reached its alert limit."""
    significant_fraction: float = 0.25
    """Standard: ISO 20816-3 calls a change of a quarter of the B/C boundary significant."""
    min_growth: float = 2.5
    """Fitted: a line's factor over its baseline that load alone does not explain."""
    max_unchanged_growth: float = 1.5
    """Fitted: a pattern below this factor over its baseline is the healthy machine's own."""
    min_line_periods: float = 4.0
    """Derived: a line is resolved from 0 Hz once the recording holds this many of its periods."""
    min_separation_bins: float = 1.0
    """Derived: two sources closer than this cannot be told apart by a peak's position."""
    min_sideband_bins: float = 1.8
    """Derived: from here on, a Hann window leaks under 5% of a carrier onto its sideband."""
    min_sideband_peak_bins: float = 4.0
    """Derived: from here on, the two main lobes are apart, and a sideband is a peak of its own."""
    pole_pass_ratio: float = 0.1
    """Fitted: pole-pass sidebands at 20 dB below their carrier."""
    pole_pass_fraction: float = 0.05
    """Fitted: the smallest combined level of those sidebands."""
    tooth_ratio: float = 4.0
    """Fitted: one tooth's residual over the median tooth's. A measured healthy gear reaches 2.9."""
    max_tooth_width: float = 0.2
    """Derived: the part of a revolution for which a local fault rings. Runout spans half of it."""
    danger_tooth_impact_g: float = 20.0
    """Fitted: the peak of a tooth's impact that is severe."""
    danger_tooth_ratio: float = 100.0
    """Fitted: the same as a value of `tooth_ratio`, for a channel that is not in g."""
    wear_sideband_ratio: float = 1.5
    """Fitted: the sum of six sidebands over their mesh harmonic."""
    wear_harmonic_ratio: float = 0.35
    """Fitted: two of the higher mesh harmonics over the first, each relative to its floor."""
    eccentricity_ratio: float = 0.25
    """Derived: first sidebands of this ratio are a modulation depth of 50%."""
    min_mesh_tone_ratio: float = 80.0
    """Fitted: without a baseline, the power of a mesh harmonic over that of one order of noise.

    A measured healthy gearbox has strong sidebands and harmonics, but its mesh stays under 40.
    """
    cavitation_g: float = 0.5
    """Fitted: the RMS of the noise floor above 500 Hz."""
    danger_cavitation_g: float = 4.0
    """Fitted: the same, for severe cavitation."""
    min_burst_variation: float = 0.15
    """Derived: steady noise varies by under 0.1 from one revolution to the next."""
    min_low_density_ratio: float = 0.5
    """Fitted: cavitation reaches below 2 kHz, and friction in a bearing does not."""
    max_periodic_fraction: float = 0.15
    """Fitted: an envelope with more of its variance in lines is a bearing's."""


THRESHOLDS = DriveTrainThresholds()
