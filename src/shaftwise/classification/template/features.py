"""Extraction of the default method's features from a recording."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from shaftwise.arrays import BoolArray, ComplexArray, FloatArray
from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, FeatureLayout, get_layout
from shaftwise.classification.template.frequency_features import write_frequency_features
from shaftwise.classification.template.mask import compute_band_powers
from shaftwise.classification.template.order_features import (
    MAX_LINE_ORDER,
    SPEED_MARGIN,
    write_order_features,
)
from shaftwise.classification.template.spectra import WindowSpectra
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.framing import frame_signal
from shaftwise.errors import warn
from shaftwise.recording import Recording
from shaftwise.speed.refinement import refine_rpm_from_power
from shaftwise.speed.resolution import resample_to_constant_speed, resolve_speed
from shaftwise.speed.result import ShaftSpeed

# A window is the longest of these, or the whole recording.
WINDOW_S, WINDOW_REVOLUTIONS, WINDOW_SAMPLE_COUNT = 1.0, 10, 2048
MIN_SAMPLE_COUNT = 512
MIN_REVOLUTIONS = 4.5
"""With fewer revolutions in a window, the main lobes of adjacent orders overlap."""
MAX_WINDOW_COUNT = 24

ORDERS_NEED_SPEED = Message(
    "orders_need_speed", "The order features were not used, because the speed is unknown."
)
ORDERS_NEED_REVOLUTIONS = Message(
    "orders_need_revolutions",
    "The order features were not used: {revolution_count:.1f} revolutions were recorded, and "
    "they need {min_revolutions:g}.",
)
TRAINING_SPEED_CONFLICT = Message("training_speed_conflict", "{name}: {reason}")


class WindowFeatures(NamedTuple):
    """The features of a recording's windows.

    Attributes:
        values: Shaped (windows, blocks, 16), with zeros in the blocks that need a missing speed.
        is_valid: Whether each block could be measured.
        bins: The FFT of each window, shaped (windows, channels, bins).
        rpm: The reference speed of the orders.
        speed: What the tacho or the signal shows of the speed, if it was examined.
        diagnostics: Why the order features are missing, if they are.
    """

    values: FloatArray
    is_valid: BoolArray
    bins: ComplexArray
    rpm: float | None
    speed: ShaftSpeed | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


class RecordingSummary(NamedTuple):
    """What training keeps of a recording.

    Attributes:
        mean: The mean of the windows' features, shaped (blocks, 16).
        noise_variance: Each block's variance between windows; NaN where it was not measured.
        is_valid: Whether each block could be measured.
        band_powers: The power in the widened bands of the mask, shaped (channels, bands).
        rpm: The reference speed of the orders.
        nominal_rpm: The stated speed, unless a tacho or the signal contradicts it.
        has_half_order: Whether the harmonics fit half the speed too.
        window_count: The number of windows in `mean`.
    """

    mean: FloatArray
    noise_variance: FloatArray
    is_valid: BoolArray
    band_powers: FloatArray
    rpm: float | None
    nominal_rpm: float | None
    has_half_order: bool
    window_count: int


def extract_window_features(recording: Recording, layout: FeatureLayout) -> WindowFeatures:
    """Compute the features of windows that are spread evenly over a valid recording."""
    speed, rpm = None, recording.rpm
    if recording.tacho is not None:
        speed = resolve_speed(recording, track=False, estimate=False)
        rpm = speed.rpm or rpm
    window_s = max(WINDOW_S, WINDOW_REVOLUTIONS * 60 / rpm if rpm else 0)
    length = min(max(round(recording.fs * window_s), WINDOW_SAMPLE_COUNT), recording.sample_count)
    return _extract_windows(recording, layout, length, rpm, speed, verify_speed=speed is None)


def summarize_recording(recording: Recording, *, measure_noise: bool = True) -> RecordingSummary:
    """Return the mean features of a valid recording, and their variance between windows.

    Args:
        recording: A warning is issued if its signal conflicts with its stated speed.
        measure_noise: Whether to measure the variance of a single window from its halves, which
            doubles the time.
    """
    layout = get_layout(len(recording.samples))
    features = extract_window_features(recording, layout)
    speed, window_count = features.speed, len(features.values)
    if reason := find_speed_conflict(speed, allow_half_order=False):
        warn(TRAINING_SPEED_CONFLICT(name=recording.name, reason=reason))
    if window_count > 1:
        noise_variance = _compute_variance(features)
    elif measure_noise:
        length = recording.sample_count // 2
        halves = _extract_windows(
            recording, layout, length, features.rpm, speed, verify_speed=False
        )
        # The features of half a window have about twice the variance.
        noise_variance = _compute_variance(halves) / 2
    else:
        noise_variance = np.full(layout.block_count, np.nan, np.float32)
    is_stated = speed is not None and speed.status in ("confirmed", "unconfirmed")
    return RecordingSummary(
        mean=features.values.sum(axis=0) / window_count,
        noise_variance=noise_variance,
        is_valid=features.is_valid,
        band_powers=compute_band_powers(features.bins, widened=True),
        rpm=features.rpm,
        nominal_rpm=recording.rpm if is_stated else features.rpm,
        has_half_order=speed is not None and speed.has_half_order,
        window_count=window_count,
    )


def find_speed_conflict(speed: ShaftSpeed | None, *, allow_half_order: bool) -> Diagnostic | None:
    """Return the diagnostic by which the tacho or the signal disputes the stated speed, if any."""
    if speed is None or not speed.diagnostics:
        return None
    if speed.has_half_order:
        return None if allow_half_order else speed.diagnostics[0]
    return next((item for item in speed.diagnostics if item.impact), None)


def _extract_windows(
    recording: Recording,
    layout: FeatureLayout,
    max_length: int,
    rpm: float | None,
    speed: ShaftSpeed | None,
    *,
    verify_speed: bool,
) -> WindowFeatures:
    length = scipy.fft.prev_fast_len(max_length)
    window_count = min(round(recording.sample_count / length), MAX_WINDOW_COUNT)
    spectra = _transform_windows(recording, length, window_count)
    values = np.zeros((window_count, layout.block_count, BLOCK_SIZE), np.float32)
    is_valid = np.ones(layout.block_count, bool)
    order_blocks = slice(layout.slices[groups.UNBALANCE].start, layout.first_normalized)
    diagnostics: tuple[Diagnostic, ...] = ()
    if rpm is None:
        is_valid[order_blocks] = is_valid[layout.slices[groups.LEVEL]] = False
        diagnostics = (ORDERS_NEED_SPEED(),)
    elif (revolution_count := rpm / 60 / spectra.bin_hz) < MIN_REVOLUTIONS:
        is_valid[order_blocks] = False
        diagnostics = (
            ORDERS_NEED_REVOLUTIONS(
                revolution_count=revolution_count, min_revolutions=MIN_REVOLUTIONS
            ),
        )
    else:
        steady = spectra
        if speed is not None and speed.is_variable:
            resampled = resample_to_constant_speed(recording, speed)
            steady_length = scipy.fft.prev_fast_len(min(length, resampled.sample_count))
            steady = _transform_windows(resampled, steady_length, window_count)
        power = steady.compute_hann_power(MAX_LINE_ORDER * rpm / 60)
        if verify_speed:
            stated_rpm = rpm
            speed, rpm = _verify_speed(recording, rpm, (power.sum(axis=0), steady.bin_hz), layout)
            if rpm > SPEED_MARGIN * stated_rpm:
                power = steady.compute_hann_power(MAX_LINE_ORDER * rpm / 60)
        is_valid[order_blocks] = write_order_features(steady, power, rpm, layout, values)
    write_frequency_features(spectra, rpm, layout, values)
    return WindowFeatures(values, is_valid, spectra.bins, rpm, speed, diagnostics)


def _verify_speed(
    recording: Recording,
    stated_rpm: float,
    spectrum: tuple[FloatArray, float],
    layout: FeatureLayout,
) -> tuple[ShaftSpeed, float]:
    """Check a stated speed against a power spectrum, and choose the reference of the orders."""
    speed = resolve_speed(recording, track=False, power_spectrum=spectrum)
    # The orders of a version-1 model refer to the speed of the refinement alone.
    source = speed if layout.has_details else refine_rpm_from_power(*spectrum, rpm=stated_rpm)
    # The verdict is not confident after a contradiction, but its label is the best guess.
    rpm = source.alternative_rpm if source.status == "contradicted" else source.rpm
    return speed, rpm or stated_rpm


def _transform_windows(recording: Recording, length: int, window_count: int) -> WindowSpectra:
    if window_count == 1:
        return WindowSpectra.from_windows(recording.samples[np.newaxis, :, :length], recording.fs)
    windows = frame_signal(recording.samples, length, count=window_count)
    return WindowSpectra.from_windows(windows.swapaxes(0, 1), recording.fs)


def _compute_variance(features: WindowFeatures) -> FloatArray:
    deviations = features.values - features.values.sum(axis=0) / len(features.values)
    variance = np.vecdot(deviations, deviations).sum(axis=0) / (BLOCK_SIZE * (len(deviations) - 1))
    return np.where(features.is_valid, variance, np.nan)
