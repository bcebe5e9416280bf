"""Decoding of tacho pulses into the motion of the shaft."""

from collections.abc import Iterator

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.errors import SignalError
from shaftwise.recording import Recording
from shaftwise.speed import messages
from shaftwise.speed.parameters import DEFAULT_PARAMETERS, SpeedParameters
from shaftwise.speed.pulse_train import MIN_PULSES, count_pulses

LOWER_THRESHOLD, UPPER_THRESHOLD = 0.3, 0.7
"""The hysteresis, as fractions of the pulse height, so that noise on an edge triggers once."""
LEVEL_SEGMENT_COUNT = 5
"""The pulse height is measured in this many segments, so that one outlier cannot set it."""
LEVEL_SAMPLE_COUNT = 2000
GOLDEN_RATIO = 0.6180339887


def decode_recording_tacho(recording: Recording) -> ShaftMotion:
    """Decode a recording's tacho, once for all recordings that share it. See `decode_tacho`."""
    return recording.memoize(_decode_recording_tacho)


def decode_tacho(
    tacho: FloatArray, *, fs: float, pulses_per_rev: int = 1, name: str = "The recording"
) -> ShaftMotion:
    """Compute the shaft's motion from the leading edges of pulses of either polarity.

    Missed pulses are interpolated, and spurious ones discarded. A square or sine wave is timed on
    its rising edge.

    Args:
        tacho: Signal of shape (sample_count,).
        fs: Sampling rate in Hz.
        pulses_per_rev: Pulses in each revolution.
        name: The recording's name in the error message.

    Raises:
        SignalError: `tacho` holds no regular pulse train.

    >>> round(decode_tacho(-5.0 * (np.arange(1000) % 50 > 46), fs=1000).rpm)
    1200
    """
    candidates = []
    for baseline, top in _estimate_levels(tacho):
        edges = _find_leading_edges((tacho - baseline) / (top - baseline))
        if motion := count_pulses(edges, fs=fs, pulses_per_rev=pulses_per_rev):
            if _is_complete(motion, len(tacho) / fs):
                return motion
            candidates.append(motion)
    if not candidates:
        raise SignalError(messages.NO_TACHO_PULSES(name=name, min_pulses=MIN_PULSES))
    best_coverage = max(map(_score_coverage, candidates))
    return next(motion for motion in candidates if _score_coverage(motion) > 0.95 * best_coverage)


def check_tacho_speed(
    motion: ShaftMotion, stated_rpm: float | None, parameters: SpeedParameters = DEFAULT_PARAMETERS
) -> Diagnostic | None:
    """Return a diagnostic if a tacho's speed never comes near `stated_rpm`."""
    speeds, tolerance = np.append(motion.rpm_by_revolution, motion.rpm), parameters.max_stated_error
    if not stated_rpm or parameters.includes_speed(speeds, stated_rpm):
        return None
    ratio = motion.rpm / stated_rpm
    # A whole multiple suggests a wrong pulse count. Any other ratio suggests an outdated speed.
    if ratio > 1 and abs(round(ratio) / ratio - 1) < tolerance / 2:
        return messages.TACHO_SPEED_MULTIPLE(rpm=motion.rpm, stated_rpm=stated_rpm)
    return messages.TACHO_SPEED_MISMATCH(rpm=motion.rpm, stated_rpm=stated_rpm)


def _decode_recording_tacho(recording: Recording) -> ShaftMotion:
    assert recording.tacho is not None
    return decode_tacho(
        recording.tacho,
        fs=recording.fs,
        pulses_per_rev=recording.pulses_per_rev,
        name=recording.name,
    )


def _score_coverage(motion: ShaftMotion) -> float:
    """Return the tracked duration, discounted by the fraction of missed pulses."""
    missed_fraction = motion.missed_pulse_count / len(motion.turns)
    return float(motion.times_s[-1] - motion.times_s[0]) / (1 + 2 * missed_fraction)


def _is_complete(motion: ShaftMotion, duration_s: float) -> bool:
    times_s = motion.times_s
    covers_start = times_s[0] < 2 * (times_s[1] - times_s[0])
    covers_end = duration_s - times_s[-1] < 2 * (times_s[-1] - times_s[-2])
    is_repaired = motion.missed_pulse_count or motion.spurious_pulse_count
    return bool(covers_start and covers_end and not is_repaired)


def _estimate_levels(tacho: FloatArray) -> Iterator[tuple[float, float]]:
    """Yield candidates for the baseline and the pulse top, the most probable first."""
    if len(tacho) < 2 * LEVEL_SEGMENT_COUNT or not np.isfinite(tacho.sum()):
        return
    segments = np.array_split(tacho, LEVEL_SEGMENT_COUNT)
    maxima = sorted(float(segment.max()) for segment in segments)
    minima = sorted((float(segment.min()) for segment in segments), reverse=True)
    # Steps of the golden ratio cannot synchronise with the pulses.
    subset = tacho[(np.arange(LEVEL_SAMPLE_COUNT) * GOLDEN_RATIO % 1 * len(tacho)).astype(int)]
    baseline, median_rank = float(np.median(subset)), LEVEL_SEGMENT_COUNT // 2
    # The median height; the largest, for a shaft that is mostly at rest; and fractions of the
    # smallest, for a magnetic pickup, whose pulses grow with speed.
    for rank, fraction in ((median_rank, 1.0), (-1, 1.0), (0, 0.5), (0, 0.25)):
        low, high = minima[rank], maxima[rank]
        center, amplitude = (high + low) / 2, (high - low) / 2
        high_duty = np.mean(subset > center + amplitude / 10)
        low_duty = np.mean(subset < center - amplitude / 10)
        if min(high_duty, low_duty) > 0.3 and abs(high_duty - low_duty) < 0.1:
            yield center - 0.8 * fraction * amplitude, center + 0.8 * fraction * amplitude
            continue
        is_negative = baseline - low > 1.25 * (high - baseline)
        extreme = low if is_negative else high
        midpoint = (baseline + extreme) / 2
        pulse_samples = tacho[tacho < midpoint] if is_negative else tacho[tacho > midpoint]
        if len(pulse_samples) and amplitude:
            # The median is the flat top, whereas noise and overshoot raise the extreme.
            yield baseline, baseline + fraction * (float(np.median(pulse_samples)) - baseline)
            if rank == median_rank:
                # Only the first oscillation of a ringing pulse approaches the extreme.
                yield baseline, extreme


def _find_leading_edges(normalized: FloatArray) -> FloatArray:
    """Return the fractional indices at which a signal scaled from 0 to 1 rises through 0.5."""
    is_low, is_high = normalized < LOWER_THRESHOLD, normalized > UPPER_THRESHOLD
    lower_crossings = np.flatnonzero(is_low[:-1] & ~is_low[1:])
    upper_crossings = np.flatnonzero(~is_high[:-1] & is_high[1:])
    preceding = np.searchsorted(lower_crossings, upper_crossings, side="right") - 1
    is_first = np.diff(preceding, prepend=-1) > 0
    lower, upper = (
        indices + (level - normalized[indices]) / (normalized[indices + 1] - normalized[indices])
        for indices, level in (
            (lower_crossings[preceding[is_first]], LOWER_THRESHOLD),
            (upper_crossings[is_first], UPPER_THRESHOLD),
        )
    )
    return (lower + upper) / 2
