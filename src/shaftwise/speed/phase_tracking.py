"""Tracking of a drifting shaft speed from the phase of its harmonics."""

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray, make_read_only
from shaftwise.dsp.angular import resample_angular
from shaftwise.dsp.motion import ShaftMotion, extrapolate_linear
from shaftwise.dsp.peaks import interpolate_hann_lobe
from shaftwise.dsp.phasors import compute_order_phasors, compute_phasors

SAMPLES_PER_REV = 32
ORDERS = np.arange(1.0, 13)
FRAME_REVS = 8
"""A phase measured over this many revolutions rejects lines a quarter of an order away."""
MIN_REVOLUTIONS = 3 * FRAME_REVS
"""In fewer revolutions, drift cannot be distinguished from noise."""
MIN_AMPLITUDE_SNR = 4.0
"""A harmonic whose amplitude is this many times its fluctuation has no cycle slips."""
MAX_FIRST_PASS_ORDER = 4
"""Higher orders leave the frame's passband at smaller speed errors."""
MAX_ORDER_OFFSET = 0.002
"""A line at a larger relative offset from its order is not a harmonic of the shaft."""
MIN_PHASE_POWER_RATIO, SMOOTHING_TERMS = 3.0, 7
"""Phase modulation is drift where its power is this many times that of the amplitude modulation."""
CONVERGED_TURNS = 0.002
RIDGE_ORDER_COUNT, RIDGE_TOLERANCES = 6, (0.025, 0.01)
"""The orders that correct a ridge, and the relative speed error that each pass allows."""


def track_phase(
    samples: FloatArray, *, fs: float, motion: ShaftMotion, tolerance: float = 0.2
) -> ShaftMotion:
    """Correct a shaft's motion from the phase of its clearest harmonic.

    Args:
        samples: Signal of shape (channel_count, sample_count).
        fs: Sampling rate in Hz.
        motion: The approximate motion.
        tolerance: The largest relative error of its speed.

    Returns:
        The corrected motion, or `motion` itself if it is too short or no harmonic is clear.
    """
    if motion.revolution_count < MIN_REVOLUTIONS:
        return motion
    for is_first_pass in (True, False):
        phasors = _compute_harmonic_phasors(samples, fs, motion, ORDERS)
        if (harmonic := _select_harmonic(phasors, is_first_pass, tolerance)) is None:
            break
        channel, order = harmonic
        trend, drift = _estimate_phase_lead(phasors[channel, :, order - 1])
        motion = _advance_motion(motion, (trend + drift) / order)
        if np.ptp(drift) / order < CONVERGED_TURNS:
            break
    return motion


def refine_ridge(samples: FloatArray, *, fs: float, motion: ShaftMotion) -> ShaftMotion:
    """Correct a sweep's motion, whose speed is within 2.5%, from all its low orders.

    During a sweep each order fades or crosses a fixed tone at some time, so each is weighted by its
    local amplitude stability. The arguments are those of `track_phase`.
    """
    from scipy.ndimage import uniform_filter1d

    if motion.revolution_count < MIN_REVOLUTIONS:
        return motion
    orders = ORDERS[:RIDGE_ORDER_COUNT]
    for tolerance in RIDGE_TOLERANCES:
        phasors = _compute_harmonic_phasors(samples, fs, motion, orders)
        log_ratios = np.diff(np.log(phasors + 1e-30), axis=1)
        offsets = ((log_ratios.imag / (2 * np.pi) + 0.5) % 1 - 0.5) / orders
        # Noise and beats both modulate the amplitude. An offset beyond the tolerance is an outlier.
        variances = np.square(log_ratios.real) + (abs(offsets) > tolerance)
        weights = orders**2 / (uniform_filter1d(variances, FRAME_REVS + 1, axis=1) + 1e-5)
        total_weight = weights.sum(axis=(0, 2)) + (2 * np.pi * tolerance) ** -2
        steps = (weights * offsets.clip(-tolerance, tolerance)).sum(axis=(0, 2)) / total_weight
        motion = _advance_motion(motion, np.cumsum(np.append(0, steps)))
    return track_phase(samples, fs=fs, motion=motion, tolerance=RIDGE_TOLERANCES[-1])


def interpolate_constant_rpm(samples: FloatArray, *, fs: float, rpm: float) -> float:
    """Interpolate the speed of a short signal from the more precise of its 1x and 2x lines."""
    bin_hz = fs / samples.shape[-1]
    frequencies = ORDERS[:2] * rpm / 60 + bin_hz * np.array([[-1], [0], [1]])
    phasors = compute_phasors(samples, fs=fs, frequencies=frequencies.ravel())
    lobes = np.linalg.norm(phasors, axis=0).reshape(frequencies.shape)
    offsets, heights = interpolate_hann_lobe(*lobes)
    index = int((heights * ORDERS[:2]).argmax())
    return rpm + 60 * bin_hz * float(offsets[index]) / (index + 1)


def _compute_harmonic_phasors(
    samples: FloatArray, fs: float, motion: ShaftMotion, orders: FloatArray
) -> ComplexArray:
    revolutions = resample_angular(samples, fs=fs, motion=motion, samples_per_rev=SAMPLES_PER_REV)
    return compute_order_phasors(revolutions, orders, frame_revs=FRAME_REVS)


def _select_harmonic(
    phasors: ComplexArray, is_first_pass: bool, tolerance: float
) -> tuple[int, int] | None:
    """Select a channel and an order: the lowest clear one first, and then the most precise."""
    amplitudes = abs(phasors) + np.finfo(np.float32).tiny
    fluctuations = np.diff(np.log(amplitudes[:, :: FRAME_REVS // 2]), axis=1)
    snr = np.sqrt(2 / (np.square(fluctuations).mean(axis=1) + 1e-12))
    # Leakage and rounding error in an empty order also have a stable amplitude.
    levels = amplitudes.mean(axis=1)
    is_usable = (snr > MIN_AMPLITUDE_SNR) & (levels > 0.02 * levels.max(axis=1, keepdims=True))
    offsets = np.angle(phasors[:, 1:] * phasors[:, :-1].conj()) / (2 * np.pi * ORDERS)
    # A larger offset means that a crossing tone has captured the order.
    max_offset = tolerance if is_first_pass else min(tolerance, 5 * MAX_ORDER_OFFSET)
    is_usable &= (abs(offsets) > max_offset).mean(axis=1) < 0.02
    is_centered = abs(offsets.mean(axis=1)) < MAX_ORDER_OFFSET
    if is_first_pass:
        is_usable &= (ORDERS <= MAX_FIRST_PASS_ORDER) & ((ORDERS <= 2) | is_centered)
        is_usable &= is_usable.any(axis=0).argmax() + 1 == ORDERS
    else:
        is_usable &= is_centered
    if not is_usable.any():
        return None
    channel, order_index = np.unravel_index((is_usable * snr * ORDERS).argmax(), is_usable.shape)
    return int(channel), int(order_index) + 1


def _estimate_phase_lead(phasors: ComplexArray) -> tuple[FloatArray, FloatArray]:
    """Return a harmonic's phase in cycles, as a linear trend and the drift about it.

    Noise and neighbouring lines modulate phase and amplitude equally, whereas a change of speed
    modulates only the phase. A Wiener filter therefore keeps the phase's excess power.
    """
    from scipy import fft

    phase = np.unwrap(np.angle(phasors).astype(float))
    log_amplitude = np.log(abs(phasors) + 1e-30)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, len(phasors)), 4, increasing=True))[0]
    trend = basis[:, :2] @ (phase @ basis[:, :2])
    residuals = np.stack([phase - trend, log_amplitude - basis @ (log_amplitude @ basis)])
    terms = fft.dct(residuals, norm="ortho")
    phase_power, amplitude_power = (
        np.convolve(row**2, np.ones(SMOOTHING_TERMS), "same") for row in terms
    )
    gain = np.maximum(1 - MIN_PHASE_POWER_RATIO * amplitude_power / (phase_power + 1e-30), 0)
    return trend / (2 * np.pi), fft.idct(terms[0] * gain, norm="ortho") / (2 * np.pi)


def _advance_motion(motion: ShaftMotion, lead_turns: FloatArray) -> ShaftMotion:
    """Return a motion whose angle at the centre of each frame is larger by `lead_turns`."""
    centers = np.arange(len(lead_turns), dtype=float) + FRAME_REVS / 2
    turns = np.concatenate([[0], centers, motion.turns[-1:]])
    # The ends are extrapolated over half a frame, because a single step is too noisy.
    indices = np.unique(np.r_[0, FRAME_REVS // 2, -1 - FRAME_REVS // 2, -1] % len(centers))
    first, last = extrapolate_linear(turns[[0, -1]], centers[indices], lead_turns[indices])
    leads = np.concatenate([[first], lead_turns, [last]]) - first
    times_s = motion.interpolate_times(turns)
    return ShaftMotion(make_read_only(times_s), make_read_only(turns + leads))
