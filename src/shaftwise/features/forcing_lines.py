"""The spectral lines of a recording, each attributed to the machine part that best explains it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shaftwise.dsp.mains import MAINS_FREQUENCIES_HZ, MAINS_TOLERANCE
from shaftwise.dsp.peaks import Peaks, find_peaks
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.machine.forcing import ForcingFrequency, ForcingKind

# The other shafts and the belts are slow, and their higher harmonics would match any line.
HARMONIC_COUNTS: dict[ForcingKind, int] = {"shaft": 4, "belt": 4, "vane_pass": 3, "twice_line": 1}
MEASURED_SHAFT_HARMONIC_COUNT = 12
MAX_PEAK_COUNT = 200
# Interpolation locates a peak to a small part of a bin, unless a neighbour or noise pulls it.
PEAK_TOLERANCE_BINS = 0.5


class Line(NamedTuple):
    """A spectral peak, with its peak amplitude in the channel's unit."""

    harmonic: int
    hz: float
    amplitude: float


@cached_feature
def compute_fine_spectrum(
    features: FeatureSet, channel: str, *, is_steady: bool = True
) -> Spectrum:
    """Compute a channel's spectrum at the finest resolution that the recording allows.

    Args:
        features: The recording.
        channel: The channel's name.
        is_steady: Whether to remove speed variation first, which smears the supply's lines.
    """
    if not is_steady and features.steady_recording is features.recording:
        return compute_fine_spectrum(features, channel)
    recording = features.steady_recording if is_steady else features.recording
    samples = recording.samples[recording.channels.index(channel)]
    return compute_amplitude_spectrum(samples, fs=recording.fs)


@cached_feature
def find_fine_peaks(features: FeatureSet, channel: str, *, is_steady: bool = True) -> Peaks:
    """Find the largest peaks of `compute_fine_spectrum`, up to the highest source."""
    spectrum = compute_fine_spectrum(features, channel, is_steady=is_steady)
    max_hz = 1.1 * max(
        source.hz * get_harmonic_count(source) for source in get_line_sources(features)
    )
    amplitudes = spectrum.amplitudes[: max(math.ceil(max_hz / spectrum.step), 64)]
    return find_peaks(amplitudes, step=spectrum.step, max_count=MAX_PEAK_COUNT)


@cached_feature
def get_line_sources(features: FeatureSet) -> tuple[ForcingFrequency, ...]:
    """Return the shafts, belts, vanes and supply. An unknown supply is 50 or 60 Hz."""
    shaft_hz = features.shaft_hz
    if not shaft_hz:
        return ()
    sources = [
        source
        for source in features.machine.get_forcing_frequencies(60 * shaft_hz)
        if source.kind in HARMONIC_COUNTS
    ]
    if not any(source.kind == "twice_line" for source in sources):
        sources += [
            ForcingFrequency("2 × line frequency", "twice_line", "motor stator", hz, hz / shaft_hz)
            for hz in (2 * line_hz for line_hz in MAINS_FREQUENCIES_HZ)
        ]
    return tuple(sources)


@cached_feature
def attribute_lines(
    features: FeatureSet, channel: str, *, is_steady: bool = True
) -> Mapping[ForcingFrequency, tuple[Line, ...]]:
    """Give each peak to the likeliest harmonic of a source within whose tolerance it lies.

    Returns:
        For each source that has any, the largest line of each harmonic, in order.
    """
    sources = get_line_sources(features)
    if not sources:
        return {}
    peaks = find_fine_peaks(features, channel, is_steady=is_steady)
    step_hz = compute_fine_spectrum(features, channel, is_steady=is_steady).step
    # On a tie the earlier candidate wins: vane pass is an exact harmonic of its shaft.
    candidates = [
        (source, harmonic)
        for source in sorted(sources, key=lambda source: source.kind != "vane_pass")
        for harmonic in range(1, get_harmonic_count(source) + 1)
    ]
    expected_hz = np.array([source.hz * harmonic for source, harmonic in candidates])
    tolerances = np.array([_get_tolerance(features, source) for source, _ in candidates])
    widths_hz = tolerances * expected_hz + PEAK_TOLERANCE_BINS * step_hz
    deviations = np.abs(peaks.frequencies[:, None] - expected_hz) / widths_hz
    # The negative log-likelihood of a normal error whose tolerance is three deviations.
    costs = np.where(deviations <= 1, 4.5 * deviations**2 + np.log(widths_hz), np.inf).round(6)
    lines: dict[ForcingFrequency, dict[int, Line]] = defaultdict(dict)
    for index in np.flatnonzero(np.isfinite(costs).any(axis=1)).tolist():
        source, harmonic = candidates[int(costs[index].argmin())]
        line = Line(harmonic, float(peaks.frequencies[index]), float(peaks.amplitudes[index]))
        lines[source].setdefault(harmonic, line)
    return {source: tuple(sorted(by_harmonic.values())) for source, by_harmonic in lines.items()}


def get_harmonic_count(source: ForcingFrequency) -> int:
    """Return the number of a source's harmonics to which a line may be attributed."""
    if source.kind == "shaft" and source.order == 1:
        return MEASURED_SHAFT_HARMONIC_COUNT
    return HARMONIC_COUNTS[source.kind]


def _get_tolerance(features: FeatureSet, source: ForcingFrequency) -> float:
    if source.kind == "twice_line":
        return MAINS_TOLERANCE
    return source.tolerance + features.speed.tolerance
