"""The differences between a recording and a healthy baseline of the same point."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.dsp.spectrum import Spectrum
from shaftwise.errors import SignalError
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.levels import compute_channel_levels
from shaftwise.features.parameters import CHANGE_THRESHOLDS
from shaftwise.recording import Recording
from shaftwise.results import Row
from shaftwise.units import format_unit

MAX_LINE_COUNT = 5
MAX_RECIPROCATING_LINE_ORDER = 10.5
OCTAVE_EDGES_HZ = 1000 * 2.0 ** np.arange(-7.5, 10)
MIN_BAND_BIN_COUNT = 16
# The top tenth of the spectrum is shaped by the recorder's anti-alias filter.
PASSBAND_FRACTION = 0.9

type ChangeKind = Literal["rms", "velocity_rms", "kurtosis", "line", "band"]


class Change(NamedTuple):
    """One measure of one channel, in the baseline and now.

    Attributes:
        kind: What was measured. A line is a peak amplitude, and a band is an RMS.
        minor: Whether it is a line or band with a small fraction of the overall RMS.
        frequency_hz: A line's frequency.
        order: A line's order, if the speed is established.
        band_hz: A band's edges.
    """

    channel: str
    kind: ChangeKind
    baseline: float
    now: float
    unit: str | None = None
    minor: bool = False
    frequency_hz: float | None = None
    order: float | None = None
    band_hz: tuple[float, float] | None = None

    @property
    def factor(self) -> float:
        """`now` over `baseline`."""
        return self.now / self.baseline

    @property
    def measure(self) -> str:
        """The text of `kind`, with the frequency or band."""
        if self.band_hz:
            return "RMS of {:.0f}–{:.0f} Hz".format(*self.band_hz)
        if self.order:
            return f"peak at {self.order:.3g}x ({self.frequency_hz:.4g} Hz)"
        if self.frequency_hz:
            return f"peak at {self.frequency_hz:.4g} Hz"
        return self.kind.replace("rms", "RMS").replace("_", " ")

    def to_dict(self) -> Row:
        """Return the change as plain values."""
        return self._asdict() | {"measure": self.measure}

    def __str__(self) -> str:
        verb = "rose" if self.factor > 1 else "fell"
        now = f"{self.now:.3g} {format_unit(self.unit)}".rstrip()
        return f"Channel {self.channel}: {self.measure} {verb} from {self.baseline:.3g} to {now}."


def align_baseline(baseline: Recording, recording: Recording) -> Recording:
    """Return the baseline with the recording's channel order, names and units.

    A baseline without a speed takes the recording's.

    Raises:
        SignalError: The channels or their quantities differ.
    """
    channels = recording.channels
    if len(set(channels)) == len(channels) and set(channels) <= set(baseline.channels):
        baseline = baseline.pick(channels)
    elif len(baseline.channels) != len(channels):
        raise SignalError(
            f"{recording.name} has the channels {', '.join(channels)}, but its baseline has "
            f"{', '.join(baseline.channels)}. Select the same ones in both with `channels`."
        )
    try:
        baseline = baseline.in_units(recording.units)
    except SignalError as error:
        raise SignalError(
            f"{baseline.name} cannot be the baseline of {recording.name}: {error}. "
            "Use a recording from the same sensor."
        ) from error
    rpm = baseline.rpm or (recording.rpm if baseline.tacho is None else None)
    return baseline.replace(channels=channels, units=recording.units, rpm=rpm, copy=False)


def get_comparable_channels(features: FeatureSet) -> list[str]:
    """Return the channels that are trusted in both recordings, if the speeds are alike."""
    baseline = features.baseline
    if baseline is None or not features.is_trusted or not has_baseline_speed(features, baseline):
        return []
    return [name for name in features.vibration_channels if name in baseline.recording.channels]


def has_baseline_speed(features: FeatureSet, baseline: FeatureSet) -> bool:
    """Return whether the speeds are close enough to compare levels, or one is unknown."""
    rpm, baseline_rpm = get_likeliest_rpm(features), get_likeliest_rpm(baseline)
    if not (rpm and baseline_rpm):
        return True
    return abs(rpm / baseline_rpm - 1) <= CHANGE_THRESHOLDS.max_speed_difference


def get_likeliest_rpm(features: FeatureSet) -> float | None:
    """Return the speed that the signal shows where it contradicts the stated one."""
    speed = features.speed
    return speed.alternative_rpm if speed.status == "contradicted" else features.rpm


@cached_feature
def compute_changes(features: FeatureSet) -> tuple[Change, ...] | None:
    """Compute the levels, lines and octave bands that differ from the baseline's.

    Returns:
        The changes, the minor ones last. None if no channel can be compared.
    """
    baseline, channels = features.baseline, get_comparable_channels(features)
    if baseline is None or not channels:
        return None
    changes: list[Change] = []
    for channel in channels:
        changes += _compare_levels(features, baseline, channel)
        changes += _compare_lines(features, baseline, channel)
        changes += _compare_bands(features, baseline, channel)
    return tuple(sorted(changes, key=lambda change: change.minor))


def measure_common_rms(
    features: FeatureSet, baseline: FeatureSet, channel: str
) -> tuple[float, float]:
    """Return a channel's RMS in the baseline and now, over the band that both recordings hold."""
    if _has_same_bandwidth(features, baseline):
        return baseline.quality[channel].ac_rms, features.quality[channel].ac_rms
    top_hz = _get_common_top_hz(features, baseline)
    reference, value = (
        float(item.get_spectrum(channel).compute_rms(0, top_hz)) for item in (baseline, features)
    )
    return reference, value


def _has_same_bandwidth(features: FeatureSet, baseline: FeatureSet) -> bool:
    rates = features.recording.fs, baseline.recording.fs
    return min(rates) >= PASSBAND_FRACTION * max(rates)


def _get_common_top_hz(features: FeatureSet, baseline: FeatureSet) -> float:
    return PASSBAND_FRACTION * min(features.recording.fs, baseline.recording.fs) / 2


def _differs_by(factor: float, value: float, reference: float) -> bool:
    return not 1 / factor < value / reference < factor


def _compare_levels(features: FeatureSet, baseline: FeatureSet, channel: str) -> Iterator[Change]:
    levels, healthy = (compute_channel_levels(item, channel) for item in (features, baseline))
    measures: list[tuple[ChangeKind, float | None, float | None, str | None]] = [
        ("rms", *measure_common_rms(features, baseline, channel), levels.unit)
    ]
    if levels.band_hz and healthy.band_hz and np.allclose(levels.band_hz, healthy.band_hz, 0.2):
        velocities = healthy.velocity_rms_mm_s, levels.velocity_rms_mm_s
        measures.append(("velocity_rms", *velocities, "mm/s"))
    # Valve impacts dominate a reciprocating machine's kurtosis, which varies with their jitter.
    if _has_same_bandwidth(features, baseline) and not features.machine.is_reciprocating:
        measures.append(("kurtosis", healthy.kurtosis, levels.kurtosis, None))
    for kind, reference, value, unit in measures:
        if (
            value
            and reference
            and _differs_by(CHANGE_THRESHOLDS.min_level_factor, value, reference)
        ):
            yield Change(levels.channel, kind, reference, value, unit)


def _compare_lines(features: FeatureSet, baseline: FeatureSet, channel: str) -> list[Change]:
    """Return the largest lines that have grown, both at their order and at their frequency."""
    rms, unit = features.quality[channel].ac_rms, features.units[channel]
    spectrum = features.get_steady_spectrum(channel)
    speed_ratio = 1.0
    if features.shaft_hz and baseline.shaft_hz:
        speed_ratio = baseline.shaft_hz / features.shaft_hz
    max_hz = _get_common_top_hz(features, baseline)
    if features.machine.is_reciprocating:
        # Higher lines are a resonance that the valve impacts sample, and vary with their jitter.
        max_hz = MAX_RECIPROCATING_LINE_ORDER * (features.rpm or 0) / 60
    peaks = spectrum.find_peaks()
    changes: list[Change] = []
    visited_hz: list[float] = []
    for hz, amplitude in zip(peaks.frequencies.tolist(), peaks.amplitudes.tolist(), strict=True):
        if amplitude < CHANGE_THRESHOLDS.min_rms_fraction * rms or len(changes) == MAX_LINE_COUNT:
            break
        if hz > max_hz or any(
            abs(hz - other_hz) <= _get_tolerance_hz(spectrum, hz) for other_hz in visited_hz
        ):
            continue
        visited_hz.append(hz)
        reference = max(
            _get_max_amplitude(baseline.get_steady_spectrum(channel), hz * speed_ratio),
            _get_max_amplitude(baseline.get_spectrum(channel), hz),
        )
        if reference and amplitude >= CHANGE_THRESHOLDS.min_line_factor * reference:
            is_minor = amplitude / 2**0.5 < CHANGE_THRESHOLDS.min_major_rms_fraction * rms
            order = hz / features.shaft_hz if features.shaft_hz else None
            changes.append(Change(channel, "line", reference, amplitude, unit, is_minor, hz, order))
    return changes


def _get_tolerance_hz(spectrum: Spectrum, frequency_hz: float) -> float:
    """Return how far one line may spread, or move between recordings."""
    return 2 * spectrum.step + 0.01 * frequency_hz


def _get_max_amplitude(spectrum: Spectrum, frequency_hz: float) -> float:
    """Return the largest amplitude near a frequency, or 0 beyond the spectrum's end."""
    tolerance_hz = _get_tolerance_hz(spectrum, frequency_hz)
    start = max(int(np.ceil((frequency_hz - tolerance_hz) / spectrum.step)), 0)
    stop = int((frequency_hz + tolerance_hz) / spectrum.step) + 1
    return float(spectrum.amplitudes[start:stop].max(initial=0))


def _compare_bands(features: FeatureSet, baseline: FeatureSet, channel: str) -> Iterator[Change]:
    """Yield each run of adjacent octaves that have all risen, or all fallen."""
    spectra = baseline.get_spectrum(channel), features.get_spectrum(channel)
    rms = max(features.quality[channel].ac_rms, baseline.quality[channel].ac_rms)
    top_hz = _get_common_top_hz(features, baseline)
    lowest_hz = MIN_BAND_BIN_COUNT * max(spectrum.step for spectrum in spectra)
    edges = [*(hz for hz in OCTAVE_EDGES_HZ.tolist() if lowest_hz <= hz < top_hz / 1.2), top_hz]

    def measure_band(low_hz: float, high_hz: float) -> list[float]:
        return [float(spectrum.compute_rms(low_hz, high_hz)) for spectrum in spectra]

    runs: list[tuple[float, float, bool]] = []
    for low_hz, high_hz in pairwise(edges):
        reference, value = measure_band(low_hz, high_hz)
        is_significant = max(value, reference) >= CHANGE_THRESHOLDS.min_rms_fraction * rms
        has_changed = reference and _differs_by(CHANGE_THRESHOLDS.min_line_factor, value, reference)
        if is_significant and has_changed:
            extends_run = runs and runs[-1][1:] == (low_hz, value > reference)
            runs.append((runs.pop()[0] if extends_run else low_hz, high_hz, value > reference))
    for low_hz, high_hz, _ in runs:
        reference, value = measure_band(low_hz, high_hz)
        is_minor = max(value, reference) < CHANGE_THRESHOLDS.min_major_rms_fraction * rms
        unit = features.units[channel]
        yield Change(channel, "band", reference, value, unit, is_minor, band_hz=(low_hz, high_hz))
