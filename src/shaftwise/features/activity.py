"""Detection of signals that show no running machine: sensor noise and mains hum."""

from collections.abc import Iterator

import numpy as np

from shaftwise.arrays import BoolArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.mains import MAINS_FREQUENCIES_HZ, MAINS_TOLERANCE
from shaftwise.dsp.peaks import Peaks
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.features.changes import get_comparable_channels, measure_common_rms
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.levels import compute_channel_levels
from shaftwise.features.parameters import QUALITY_THRESHOLDS
from shaftwise.units import format_unit, get_conversion_factor, get_quantity

MACHINE_STOPPED = Message(
    "machine_stopped",
    "The level is only {rms:.2g} {unit} RMS, with no shaft line: the machine is stopped, or the "
    "sensor is not mounted on it.",
    "stopped",
)
FAR_BELOW_BASELINE = Message(
    "far_below_baseline",
    "The level is only {ratio:.1%} of the baseline's: the machine is stopped, or the sensor is "
    "not mounted on it.",
    "stopped",
)
IDLE_CHANNEL = Message(
    "idle_channel",
    "Channel {channel} shows only noise, while the machine is running. Check the sensor and its "
    "cable, or select the other channels with `channels`.",
    "bad_data",
)
MAINS_HUM_ONLY = Message(
    "mains_hum_only",
    "Channel {channel} holds little but {line_hz:g} Hz mains hum. Check the sensor and its cable.",
    "bad_data",
)
FEATURELESS_NOISE = Message(
    "featureless_noise",
    "Channel {channel} is random noise, with no line or impact of a machine. Check that the "
    "machine is running and the sensor is mounted.",
    "uncertain",
)

# The amplitude of noise exceeds 6 times its median in one of 7e10 bins.
MIN_LINE_CONTRAST = 6.0
SHAFT_LINE_TOLERANCE = 0.05
# The median of n bins of white noise scatters by less than 1 / sqrt(n). A recorder adds ripple.
WHITE_NOISE_BAND_COUNT, WHITE_NOISE_DEVIATIONS, WHITE_NOISE_RIPPLE = 16, 4.0, 0.02
_NOISE_LEVELS: dict[str | None, tuple[float, str]] = {
    "acceleration": (QUALITY_THRESHOLDS.min_running_acceleration_g, "g"),
    "velocity": (QUALITY_THRESHOLDS.min_running_velocity_mm_s, "mm/s"),
    "displacement": (QUALITY_THRESHOLDS.min_running_displacement_um, "um"),
}


@cached_feature
def check_activity(features: FeatureSet) -> tuple[Diagnostic, ...]:
    """Report a stopped machine, and channels that hold only noise or mains hum."""
    return tuple(_check_activity(features)) if features.is_trusted else ()


def _check_activity(features: FeatureSet) -> Iterator[Diagnostic]:
    channels = features.vibration_channels
    hum = [
        MAINS_HUM_ONLY(channel=channel, line_hz=line_hz)
        for channel in channels
        if (line_hz := _detect_mains_hum(features, channel))
    ]
    idle_channels = [channel for channel in channels if _is_idle(features, channel)]
    is_turning = features.speed.status == "tacho"
    if hum:
        yield from hum
    elif len(idle_channels) == len(channels) and not is_turning:
        rms, unit = features.quality[channels[0]].ac_rms, features.units[channels[0]]
        yield MACHINE_STOPPED(rms=rms, unit=format_unit(unit))
    elif idle_channels:
        yield from (IDLE_CHANNEL(channel=channel) for channel in idle_channels)
    elif (ratio := _get_baseline_ratio(features)) < QUALITY_THRESHOLDS.min_baseline_ratio:
        yield FAR_BELOW_BASELINE(ratio=ratio)
    else:
        for channel in channels:
            if _is_featureless(features, channel):
                yield FEATURELESS_NOISE(channel=channel)


@cached_feature
def _find_lines(features: FeatureSet, channel: str) -> Peaks:
    return features.get_steady_spectrum(channel).find_peaks(min_contrast=MIN_LINE_CONTRAST)


def _match_mains(features: FeatureSet, lines: Peaks, line_hz: float) -> BoolArray:
    harmonics_hz = np.maximum(np.round(lines.frequencies / line_hz), 1) * line_hz
    tolerance_hz = MAINS_TOLERANCE * harmonics_hz + 0.1 * features.spectrum.step
    return abs(lines.frequencies - harmonics_hz) <= tolerance_hz


def _detect_mains_hum(features: FeatureSet, channel: str) -> float | None:
    """Return the supply frequency if its odd harmonics are all that a channel holds."""
    spectrum, rms = features.get_spectrum(channel), features.quality[channel].ac_rms
    for line_hz in MAINS_FREQUENCIES_HZ:
        bins = np.round(line_hz * np.arange(1, 16, 2) / spectrum.step).astype(int)
        bins = np.unique(bins[:, None] + np.arange(-2, 3))
        hum = Spectrum(spectrum.amplitudes[bins[(bins > 0) & (bins < spectrum.amplitudes.size)]], 1)
        if hum.compute_rms() ** 2 < QUALITY_THRESHOLDS.min_hum_fraction * rms**2:
            continue
        lines = _find_lines(features, channel)
        is_mains = _match_mains(features, lines, line_hz)
        if not (is_mains.size and is_mains.all()):
            continue
        # A synchronous machine's 1x is exactly the supply frequency. Hum differs by its low
        # level, or by odd harmonics without the even ones that a casing has.
        has_tacho = features.speed.status == "tacho"
        shaft_hz = ((features.rpm if has_tacho else features.recording.rpm) or 0) / 60
        tolerance = SHAFT_LINE_TOLERANCE if has_tacho else MAINS_TOLERANCE
        is_synchronous = abs(shaft_hz / lines.frequencies - 1).min() <= 2 * tolerance
        harmonics = np.rint(lines.frequencies / line_hz)
        is_probe = get_quantity(features.units[channel]) == "displacement"
        may_be_odd = is_probe or features.machine.passing_orders
        is_odd = harmonics.max() > 1 and bool((harmonics % 2).all()) and not may_be_odd
        is_like_hum = is_odd or _is_at_noise_level(features, channel)
        if not is_synchronous or (is_like_hum and not has_tacho):
            return line_hz
    return None


def _is_at_noise_level(features: FeatureSet, channel: str, factor: float = 1.0) -> bool:
    unit = features.units[channel]
    if unit is None or get_quantity(unit) not in _NOISE_LEVELS:
        return False
    noise_level, noise_unit = _NOISE_LEVELS[get_quantity(unit)]
    rms = features.quality[channel].ac_rms * get_conversion_factor(unit, noise_unit)
    return rms < factor * noise_level


def _classify_lines(features: FeatureSet, channel: str) -> tuple[BoolArray, BoolArray]:
    """Return for each line whether it is a mains harmonic, and whether it is near 1x."""
    lines, shaft_hz = _find_lines(features, channel), (features.rpm or 0) / 60
    is_mains = np.any([_match_mains(features, lines, hz) for hz in MAINS_FREQUENCIES_HZ], axis=0)
    return is_mains, abs(lines.frequencies - shaft_hz) <= SHAFT_LINE_TOLERANCE * shaft_hz


def _is_idle(features: FeatureSet, channel: str) -> bool:
    """Return whether a channel is at a sensor's noise level, with no line of the shaft."""
    if not _is_at_noise_level(features, channel):
        return False
    is_mains, is_shaft_line = _classify_lines(features, channel)
    if not features.rpm or (is_shaft_line & ~is_mains).any():
        return bool(is_mains.all())
    # A slow machine is as quiet as a stopped one, but its other lines form a shaft's series.
    has_series = features.speed.is_measured or features.speed.status == "contradicted"
    return bool(is_mains.all()) or not has_series


def _get_baseline_ratio(features: FeatureSet) -> float:
    """Return the largest RMS of any channel over its baseline's, or 1 without a baseline."""
    if (baseline := features.baseline) is None:
        return 1.0
    channels = get_comparable_channels(features)
    pairs = [measure_common_rms(features, baseline, channel) for channel in channels]
    return max((value / reference for reference, value in pairs if reference), default=1.0)


def _is_featureless(features: FeatureSet, channel: str) -> bool:
    """Return whether a channel holds only what a sensor makes by itself: noise and mains hum."""
    kurtosis = compute_channel_levels(features, channel).kurtosis or 0.0
    kurtosis_deviation = (24 / features.recording.sample_count) ** 0.5
    if kurtosis - 3 > WHITE_NOISE_DEVIATIONS * kurtosis_deviation:
        return False
    quantity, machine = get_quantity(features.units[channel]), features.machine
    # A turning shaft always shows its runout. Without a unit, a limit passes on any low level.
    requires_line = quantity == "displacement" or (
        quantity not in _NOISE_LEVELS and bool(machine.alert_limits or machine.danger_limits)
    )
    is_low = _is_at_noise_level(features, channel, QUALITY_THRESHOLDS.max_noise_factor)
    if not (requires_line or is_low or _has_white_floor(features.get_spectrum(channel))):
        return False
    is_mains, is_shaft_line = _classify_lines(features, channel)
    if not is_mains.size:
        # The speed estimate combines harmonics that are each too weak to be a line.
        return features.speed.status != "confirmed" or len(features.vibration_channels) > 1
    return bool(is_mains.all() and not is_shaft_line.any())


def _has_white_floor(spectrum: Spectrum) -> bool:
    amplitudes = spectrum.amplitudes
    bin_count = max(int(0.8 * len(amplitudes) / WHITE_NOISE_BAND_COUNT), 1)
    bands = amplitudes[: len(amplitudes) // bin_count * bin_count].reshape(-1, bin_count)
    medians = np.partition(bands[:WHITE_NOISE_BAND_COUNT], bin_count // 2)[:, bin_count // 2]
    tolerance = WHITE_NOISE_RIPPLE + WHITE_NOISE_DEVIATIONS / bin_count**0.5
    return bool(abs(medians - medians.mean()).max() <= tolerance * medians.mean())
