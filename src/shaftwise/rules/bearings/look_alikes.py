"""Tests that need more than the envelope: the baseline, and the tones of an inverter."""

from typing import Literal

import numpy as np

from shaftwise.features.bearing_evidence import find_channel_impacts
from shaftwise.features.bearing_levels import measure_envelope_lines
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS as PARAMETERS
from shaftwise.features.changes import has_baseline_speed
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.impact_sources import ImpactSource

type Comparison = Literal["grown", "unchanged", "fixed"]
"""New or larger than in the baseline; as in the baseline; or at its frequency at another speed."""

# Two measurements of one rate agree to this fraction.
RATE_TOLERANCE = 0.005
# A tone is no harmonic of a rate when it is this fraction of the rate from the nearest one.
MIN_HARMONIC_OFFSET = 0.1
INVERTER_TONE_COUNT = 3


def compare_with_baseline(
    features: FeatureSet, channel: str, source: ImpactSource
) -> Comparison | None:
    """Compare a family with the baseline's, or return None if there is nothing to compare with."""
    baseline = features.baseline
    if baseline is None or channel not in baseline.recording.channels:
        return None
    if (impacts := find_channel_impacts(baseline, channel)) is None:
        return None
    for earlier in impacts.sources:
        has_same_hz = abs(earlier.hz / source.hz - 1) < RATE_TOLERANCE
        has_same_order = abs(earlier.order / source.order - 1) < 2 * RATE_TOLERANCE
        if not (has_same_hz or has_same_order):
            continue
        if source.family.depths.max() > PARAMETERS.min_growth * earlier.family.depths.max():
            continue
        if not has_same_order:
            return "fixed"
        if not has_baseline_speed(features, baseline):
            return None
        # Depth saturates, so the growth of a pronounced family shows only in its amplitude.
        amplitude = measure_envelope_lines(features, channel, source.family.order)
        earlier_amplitude = measure_envelope_lines(baseline, channel, earlier.family.order)
        if amplitude > PARAMETERS.min_growth * earlier_amplitude:
            return "grown"
        # A family that was below the threshold and is now above it has changed.
        return "unchanged" if earlier.strength >= min(source.strength, 1) * 0.8 else None
    return "grown"


def is_inverter_beat(features: FeatureSet, channel: str, source: ImpactSource) -> bool:
    """Return whether a family is the beat of an inverter's tones, at twice the motor's supply.

    That rate is the number of poles, plus the slip, as an order. Regular impacts make tones too,
    but on multiples of their rate, whereas an inverter's lie about its switching frequency.
    """
    if source.kind == source.likely_defect != "outer_race":
        return False
    pole_count = 2 * (source.order // 2)
    if not pole_count < source.order <= pole_count * (1 + PARAMETERS.max_motor_slip):
        return False
    low_hz, high_hz = source.family.bank.bands_hz[source.family.band_index]
    spectrum = features.get_steady_spectrum(channel)
    peaks = spectrum.find_peaks()
    is_in_band = (peaks.frequencies > low_hz) & (peaks.frequencies < high_hz)
    if np.square(peaks.amplitudes[is_in_band]).sum() < spectrum.compute_rms(low_hz, high_hz) ** 2:
        return False
    multiples = peaks.frequencies[is_in_band][:INVERTER_TONE_COUNT] / source.hz
    return bool(np.median(np.abs(multiples - multiples.round())) > MIN_HARMONIC_OFFSET)
