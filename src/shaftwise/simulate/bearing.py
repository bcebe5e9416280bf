"""An accelerometer on the housing of a rolling bearing, healthy or with one local defect.

Each contact between the defect and a rolling element is an impact that excites the housing's
modes. The elements slip, so the impacts are only nearly periodic. They are largest in the load
zone, and a defect that passes through that zone is modulated at the passing rate. A healthy machine
has shaft harmonics, a vane-pass tone, mains hum, and friction noise that excites the same modes.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import fft

from shaftwise.arrays import FloatArray
from shaftwise.errors import UsageError
from shaftwise.recording import Recording
from shaftwise.simulate.validation import require_known_fault, require_valid_sampling

FAULTS = ("normal", "outer_race", "inner_race", "ball", "cage")
# A 6205 deep-groove ball bearing: nine balls of 7.94 mm on a 39.04 mm pitch circle.
ORDERS_6205 = {"bpfo": 3.585, "bpfi": 5.415, "bsf": 2.357, "ftf": 0.398}
REFERENCE_RPM = 1800.0
# Fractions: of the cage speed under pure rolling, of one interval, and of the shaft speed.
MAX_CAGE_SLIP = 0.004
INTERVAL_JITTER = 0.005
SPEED_DRIFT = 0.001
VANES = 6
MAINS_HZ = 50.0
# Levels at the reference speed.
SHAFT_PEAK_G = 0.02
FRICTION_RMS_G = 0.04
SENSOR_RMS_G = 0.004
IMPACT_PEAK_G = 2.5


def bearing(
    fault: str = "normal",
    *,
    rpm: float = REFERENCE_RPM,
    severity: float = 0.5,
    orders: Mapping[str, float] = ORDERS_6205,
    fs: float = 25_600.0,
    duration_s: float = 4.0,
    seed: int = 0,
    machine_seed: int = 0,
) -> Recording:
    """Simulate one recording.

    Args:
        fault: One of `FAULTS`.
        rpm: The mean shaft speed.
        severity: From 0, no defect, to 1, impacts of 2.5 g peak at 1800 rpm.
        orders: The bearing's bpfo, bpfi, bsf and ftf, as multiples of the shaft speed.
        fs: The sampling rate in Hz.
        duration_s: The length of the recording.
        seed: Seeds the noise, the slip and the phases.
        machine_seed: Seeds the housing's modes and the amplitude of each shaft harmonic.

    Returns:
        One channel of acceleration in g.

    Raises:
        UsageError: An argument is out of range.

    >>> bearing("outer_race", rpm=1500, duration_s=1.0)
    <Recording: channels housing; 1 s at 25600 Hz, 1500 rpm>
    """
    require_known_fault(fault, FAULTS, machine="bearing")
    require_valid_sampling(rpm=rpm, fs=fs, duration_s=duration_s)
    if not severity >= 0:
        raise UsageError(f"`severity` must be at least 0, got {severity}.")
    rng, machine_rng = np.random.default_rng(seed), np.random.default_rng([machine_seed, 1])
    time_s = np.arange(round(duration_s * fs)) / fs
    turns = _draw_shaft_turns(time_s, rpm, rng)
    speed_ratio = rpm / REFERENCE_RPM
    impulse_response = _draw_impulse_response(time_s.size, fs, machine_rng)

    force = np.zeros(time_s.size)
    if fault != "normal":
        impact_turns, amplitudes = _draw_impacts(fault, orders, turns[-1], rng)
        indices = np.interp(impact_turns, turns, np.arange(turns.size)).round().astype(int)
        np.add.at(force, indices, IMPACT_PEAK_G * severity * speed_ratio * amplitudes)
    friction_rms = FRICTION_RMS_G * speed_ratio / np.linalg.norm(impulse_response)
    force += friction_rms * rng.standard_normal(force.size)
    samples = fft.irfft(fft.rfft(force) * fft.rfft(impulse_response), force.size)
    samples += speed_ratio**2 * _draw_shaft_tones(turns, fs * 60 / rpm / 2, machine_rng, rng)
    samples += SENSOR_RMS_G * np.sin(2 * np.pi * (2 * MAINS_HZ * time_s + rng.random()))
    samples += SENSOR_RMS_G * rng.standard_normal(samples.size)
    return Recording(
        samples.astype(np.float32),
        fs,
        rpm=rpm,
        channels="housing",
        units="g",
        name=f"The simulated bearing ({fault})",
    )


def dataset(
    *,
    seed: int = 0,
    count: int = 3,
    rpms: Sequence[float] = (900.0, 1800.0, 2700.0),
    duration_s: float = 4.0,
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield `count` recordings of one machine per fault and speed, each with its manifest row."""
    rng = np.random.default_rng(seed)
    description = ",".join(f"{name}={order}" for name, order in ORDERS_6205.items())
    for rpm in rpms:
        for fault in FAULTS:
            for _ in range(count):
                severity = 0.0 if fault == "normal" else round(rng.uniform(0.3, 1.0), 2)
                recording = bearing(
                    fault,
                    rpm=rpm,
                    severity=severity,
                    duration_s=duration_s,
                    seed=int(rng.integers(2**32)),
                    machine_seed=seed,
                )
                row = {"label": fault, "rpm": rpm, "bearing": description, "vanes": VANES}
                yield recording, {**row, "true_severity": severity}


def _draw_shaft_turns(time_s: FloatArray, rpm: float, rng: np.random.Generator) -> FloatArray:
    drift_hz, phase = rng.uniform(0.2, 0.6), rng.uniform(0, 2 * np.pi)
    drift = np.sin(2 * np.pi * drift_hz * time_s + phase) - np.sin(phase)
    return rpm / 60 * (time_s + SPEED_DRIFT * drift / (2 * np.pi * drift_hz))


def _draw_impulse_response(sample_count: int, fs: float, rng: np.random.Generator) -> FloatArray:
    """Return the housing's response with a peak of 1, without modes above the Nyquist frequency."""
    modes_hz = rng.uniform([700, 2500, 5500], [1500, 4500, 9000])
    damping_ratios, gains = rng.uniform(0.02, 0.06, 3), rng.uniform(0.3, 1.0, 3)
    time_s = np.arange(min(sample_count, round(0.1 * fs))) / fs
    response = np.zeros(sample_count)
    for mode_hz, damping_ratio, gain in zip(modes_hz, damping_ratios, gains, strict=True):
        if mode_hz < fs / 2:
            angle = 2 * np.pi * mode_hz * time_s
            response[: time_s.size] += gain * np.exp(-damping_ratio * angle) * np.sin(angle)
    if not response.any():
        raise UsageError(f"`fs={fs:g}` is below every mode of the housing. Use 3000 Hz or more.")
    return response / np.abs(response).max()


def _draw_impacts(
    fault: str, orders: Mapping[str, float], total_turns: float, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the shaft angle of each impact in turns, and its signed relative amplitude."""
    rolling_ratio = 1 - rng.uniform(0, MAX_CAGE_SLIP)
    cage_order = orders["ftf"] * rolling_ratio
    # The second order is the rate at which the defect passes through the load zone.
    impact_order, modulation_order = {
        "outer_race": (orders["bpfo"] * rolling_ratio, 0.0),
        "inner_race": (orders["bpfi"] + orders["bpfo"] * (1 - rolling_ratio), 1.0),
        "ball": (2 * orders["bsf"] * rolling_ratio, cage_order),
        "cage": (cage_order, 0.0),
    }[fault]
    intervals = 1 + INTERVAL_JITTER * rng.standard_normal(int(1.1 * impact_order * total_turns) + 2)
    turns = (np.cumsum(intervals) - rng.random()) / impact_order
    turns = turns[(turns >= 0) & (turns <= total_turns)]
    amplitudes = rng.lognormal(0, 0.2, turns.size)
    if modulation_order:
        # Stribeck's load distribution, on top of a preload that keeps every ball in contact.
        load = np.cos(2 * np.pi * (modulation_order * turns + rng.random())).clip(0) ** 1.5
        amplitudes *= 0.15 + 0.85 * load
    if fault == "ball":
        # The defect meets the races alternately, and the inner race is further from the sensor.
        amplitudes[::2] *= -0.7
    return turns, amplitudes


def _draw_shaft_tones(
    turns: FloatArray, max_order: float, machine_rng: np.random.Generator, rng: np.random.Generator
) -> FloatArray:
    """Return the residual unbalance, its harmonics and the vane-pass tone, in g."""
    relative_peaks = {1: 1.0, 2: 0.4, 3: 0.3, VANES: 2.0, 2 * VANES: 0.8}
    tones = np.zeros(turns.size)
    for order, relative_peak in relative_peaks.items():
        peak_g = SHAFT_PEAK_G * relative_peak * machine_rng.uniform(0.7, 1.3)
        if order < max_order:
            tones += peak_g * np.cos(2 * np.pi * (order * turns + rng.random()))
    return tones
