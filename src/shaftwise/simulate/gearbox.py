"""An accelerometer on a gearbox, remounted for each recording.

Every fault but the chipped tooth changes only a few spectral lines, while each mounting shifts
every resonance slightly. The lines are prescribed, not derived from equations of motion.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import signal

from shaftwise.arrays import FloatArray
from shaftwise.recording import Recording
from shaftwise.simulate.validation import require_known_fault, require_valid_sampling

FAULTS = ("normal", "unbalance", "misalignment", "chipped_tooth", "wear", "eccentricity")
REFERENCE_RPM = 1500.0
TEETH, MESH_HARMONIC_COUNT = 23, 5
MODE_COUNT = 6
# Relative standard deviations between recordings.
SPEED_STD, SEVERITY_STD, GAIN_STD = 0.01, 0.2, 0.1
MODE_FREQUENCY_STD, MODE_GAIN_STD = 0.01, 0.15
SPEED_DRIFT, DRIFT_HZ = 0.002, 0.3
MAINS_HZ = 50.0


def gearbox(
    fault: str = "normal",
    *,
    rpm: float = REFERENCE_RPM,
    fs: float = 12_800.0,
    duration_s: float = 4.0,
    seed: int = 0,
    machine_seed: int = 0,
) -> Recording:
    """Simulate one recording.

    Args:
        fault: One of `FAULTS`.
        rpm: The stated shaft speed. The true one differs by about 1%.
        fs: The sampling rate in Hz.
        duration_s: The length of the recording.
        seed: Seeds the mounting, the fault's severity and the noise.
        machine_seed: Seeds the resonances.

    Returns:
        One channel of acceleration in g.

    Raises:
        UsageError: An argument is out of range.

    >>> gearbox("wear", rpm=1000, duration_s=1.0)
    <Recording: channels casing; 1 s at 12800 Hz, 1000 rpm>
    """
    require_known_fault(fault, FAULTS, machine="gearbox")
    require_valid_sampling(rpm=rpm, fs=fs, duration_s=duration_s)
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(duration_s * fs)) / fs
    shaft_hz = rpm / 60 * rng.normal(1, SPEED_STD)
    drift = SPEED_DRIFT * np.sin(2 * np.pi * (DRIFT_HZ * time_s + rng.random()))
    turns = np.cumsum(1 + drift) * shaft_hz / fs
    force = _draw_force(fault, turns, 60 * shaft_hz / REFERENCE_RPM, 0.45 * fs / shaft_hz, rng)
    response = _apply_casing_modes(force, np.random.default_rng(machine_seed), rng)
    interference = rng.normal(0, 0.02, len(time_s)) + 0.03 * np.sin(2 * np.pi * MAINS_HZ * time_s)
    return Recording(response + interference, fs, rpm=rpm, channels=["casing"], units="g")


def dataset(
    *,
    seed: int = 0,
    count: int = 3,
    rpms: Sequence[float] = (1000.0, 1400.0, 2100.0),
    duration_s: float = 4.0,
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield `count` recordings of one machine per fault and speed, each with its manifest row."""
    rng = np.random.default_rng(seed)
    for rpm in rpms:
        for fault in FAULTS:
            for recording_seed in rng.integers(2**32, size=count).tolist():
                recording = gearbox(
                    fault, rpm=rpm, duration_s=duration_s, seed=recording_seed, machine_seed=seed
                )
                yield recording, {"label": fault, "rpm": rpm, "teeth": TEETH}


def _draw_force(
    fault: str, turns: FloatArray, speed_ratio: float, max_order: float, rng: np.random.Generator
) -> FloatArray:
    """Return the excitation at `speed_ratio` times the reference speed."""
    severity = rng.lognormal(0, SEVERITY_STD)

    def draw_tone(order: int, peak: float) -> FloatArray:
        phase = 2 * np.pi * (order * turns + rng.random())
        return (peak if order < max_order else 0.0) * np.cos(phase)

    # Worn flanks mesh less smoothly, so the mesh harmonics decay more slowly.
    mesh_peak, decay = (0.75 * severity, 0.3) if fault == "wear" else (0.5, 1.5)
    force = np.zeros(len(turns))
    for harmonic in range(1, MESH_HARMONIC_COUNT + 1):
        force += draw_tone(harmonic * TEETH, mesh_peak * speed_ratio / harmonic**decay)
    if fault == "eccentricity":
        force *= 1 + 0.7 * np.cos(2 * np.pi * turns)
    force += draw_tone(1, 0.15 * speed_ratio**2 * (4 * severity if fault == "unbalance" else 1))
    force += draw_tone(2, 0.05 * speed_ratio * (6 * severity if fault == "misalignment" else 1))
    force += draw_tone(3, 0.02 * speed_ratio * (4 if fault == "misalignment" else 1))
    if fault == "chipped_tooth":
        force[np.flatnonzero(np.diff(np.floor(turns)))] += 12 * severity * speed_ratio
    return force + rng.normal(0, 0.25 * speed_ratio**0.7, len(turns))


def _apply_casing_modes(
    force: FloatArray, machine_rng: np.random.Generator, rng: np.random.Generator
) -> FloatArray:
    """Return the response of a direct path and of modes at fractions of the Nyquist frequency."""
    response = 0.3 * force
    modes = machine_rng.uniform([0.04, 8, 1], [0.84, 30, 4], (MODE_COUNT, 3))
    for frequency, quality_factor, gain in modes:
        mode = signal.iirpeak(frequency * rng.normal(1, MODE_FREQUENCY_STD), quality_factor)
        response += gain * rng.lognormal(0, MODE_GAIN_STD) * signal.lfilter(*mode, force)
    return response * rng.lognormal(0, GAIN_STD)
