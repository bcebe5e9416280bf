"""Inadequate lubrication: asperities collide at random, and raise the high-frequency floor."""

from collections.abc import Iterator

from shaftwise.features.bearing_evidence import get_display_scale, select_envelope_channels
from shaftwise.features.bearing_levels import measure_floor_rms
from shaftwise.features.bearing_parameters import DEFAULT_SEVERITY_PARAMETERS as PARAMETERS
from shaftwise.features.feature_set import FeatureSet
from shaftwise.rules.bearings import messages
from shaftwise.rules.bearings.defects import has_periodic_impacts
from shaftwise.rules.bearings.severity import measure_floor_growth
from shaftwise.rules.finding import Finding
from shaftwise.rules.rule import Skip

# The band must span half an octave.
MIN_BAND_RATIO = 2**0.5


def evaluate_lubrication(features: FeatureSet) -> Iterator[Finding | Skip]:
    """Yield a finding for each channel whose high-frequency floor is high or has risen."""
    if not (channels := select_envelope_channels(features)):
        yield Skip(messages.PROBES_ONLY())
    low_hz, high_hz = PARAMETERS.lubrication_low_hz, features.recording.fs / 2
    if high_hz < MIN_BAND_RATIO * low_hz:
        return
    for channel in channels:
        unit = get_display_scale(features, channel)[1]
        growth = measure_floor_growth(features, channel, low_hz)
        if growth is None and unit != "g":
            continue
        rms = measure_floor_rms(features, channel, low_hz)
        # A baseline shows what is normal for this machine, so it replaces the general limit.
        if growth is None:
            value, threshold = rms, PARAMETERS.lubrication_rms_g
        else:
            value, threshold = growth, PARAMETERS.lubrication_growth
        if value < threshold or has_periodic_impacts(features, channel):
            continue
        details = [
            messages.LUBRICATION_NOISE(low_hz=low_hz, rms=rms, unit=f" {unit}" if unit else "")
        ]
        if growth is not None:
            details.append(messages.FLOOR_GROWTH(growth=growth))
        yield Finding(
            fault="lubrication",
            component="bearing",
            channels=(channel,),
            value=value,
            threshold=threshold,
            unit="g" if growth is None else None,
            severity=value / threshold / PARAMETERS.lubrication_danger_ratio,
            details=tuple(details),
            action=messages.LUBRICATION_ACTION,
            domain="envelope",
            band_hz=(low_hz, high_hz),
        )
