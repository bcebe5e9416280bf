"""A single-cylinder, double-acting compressor, with an accelerometer on its crosshead frame.

Slider-crank motion sets the gas pressure at each end, the pressures set the valve events and the
rod load, and the pin crosses its clearance wherever that load reverses. Each of these excites the
frame's modes. The dimensions are those of a bench-top training rig, not of any one product.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from shaftwise.arrays import BoolArray, ComplexArray, FloatArray
from shaftwise.machine.cylinder import compute_polytropic_pressure
from shaftwise.recording import Recording
from shaftwise.simulate.validation import require_known_fault, require_valid_sampling
from shaftwise.units import STANDARD_GRAVITY

CRANK_M, ROD_M = 0.025, 0.125
HEAD_AREA_M2, CRANK_AREA_M2 = 2.0e-3, 1.85e-3  # The piston rod reduces the crank end's area.
CLEARANCE_VOLUME_RATIO = 0.15
POLYTROPIC_EXPONENT = 1.3
SUCTION_PA, PRESSURE_RATIO = 1.0e5, 1.8
RECIPROCATING_KG = 1.5
PIN_CLEARANCE_M = {"normal": 10e-6, "knock": 150e-6}
SPEED_RIPPLE = 0.02  # The crank slows in each of a revolution's two compressions.

MODES_HZ = np.array([310.0, 740.0, 1480.0, 2350.0, 3900.0, 5600.0, 7700.0])
DAMPING_RATIOS = np.array([0.04, 0.03, 0.025, 0.02, 0.02, 0.025, 0.03])
# Each source's gain in each mode: light valve plates excite high modes, and the heavy pin low ones.
VALVE_MODE_GAINS = np.array([0.1, 0.2, 0.5, 0.6, 1.0, 0.9, 0.6])
PIN_MODE_GAINS = np.array([0.7, 1.0, 0.9, 0.8, 0.4, 0.2, 0.1])
SLIDE_MODE_GAINS = np.array([0.8, 0.6, 1.0, 0.5, 0.5, 0.3, 0.2])

# Levels in g, per m/s of the velocity that drives each source.
VALVE_G, PIN_G, FLOW_G, SLIDE_G = 3.0, 25.0, 0.04, 0.03
MASS_RATIO = 0.02  # The reciprocating mass over the frame's.
SENSOR_NOISE_G = 0.01


class CycleState(NamedTuple):
    """The machine's state at each crank angle."""

    piston_m_s: FloatArray
    piston_m_s2: FloatArray
    valves_open: BoolArray
    """Suction and discharge at the head end, then at the crank end."""
    rod_load_n: FloatArray
    """Positive in compression."""


def compute_cycle_state(
    angle_rad: FloatArray, *, rpm: float, pressure_ratio: float = PRESSURE_RATIO
) -> CycleState:
    """Return the motion, valve states and rod load at angles from the head end's dead centre."""
    omega, rod_ratio = rpm * np.pi / 30, CRANK_M / ROD_M
    sin, cos = np.sin(angle_rad), np.cos(angle_rad)
    # The slider-crank series to its second harmonic. The exact `compute_piston_motion` would
    # change the samples that a seed gives.
    stroke_fraction = (1 - cos + rod_ratio / 2 * sin**2) / 2
    velocity = CRANK_M * omega * sin * (1 + rod_ratio * cos)
    acceleration = CRANK_M * omega**2 * (cos + rod_ratio * (2 * cos**2 - 1))
    compute_pressure = partial(
        compute_polytropic_pressure,
        suction=1,
        discharge=pressure_ratio,
        clearance=CLEARANCE_VOLUME_RATIO,
        exponent=POLYTROPIC_EXPONENT,
    )
    head = compute_pressure(stroke_fraction, velocity > 0)
    crank = compute_pressure(1 - stroke_fraction, velocity < 0)
    gas_load_n = SUCTION_PA * ((head - 1) * HEAD_AREA_M2 - (crank - 1) * CRANK_AREA_M2)
    valves = np.array([head == 1, head == pressure_ratio, crank == 1, crank == pressure_ratio])
    return CycleState(velocity, acceleration, valves, gas_load_n - RECIPROCATING_KG * acceleration)


def compressor(
    *,
    rpm: float,
    fault: str = "normal",
    fs: float = 20_000,
    duration_s: float = 15.0,
    seed: int | np.random.Generator = 0,
) -> Recording:
    """Simulate one recording.

    Args:
        rpm: The mean crankshaft speed.
        fault: "normal", or "knock" for a worn connecting-rod pin.
        fs: The sampling rate in Hz.
        duration_s: The length of the recording.
        seed: Seeds the initial angle, discharge pressure, clearance, modes, mounting and noise.

    Returns:
        One channel of acceleration in g.

    Raises:
        UsageError: An argument is out of range.

    >>> compressor(rpm=100, fault="knock", duration_s=2)
    <Recording: channels crosshead; 2 s at 20000 Hz, 100 rpm>
    """
    require_known_fault(fault, PIN_CLEARANCE_M, machine="compressor")
    require_valid_sampling(rpm=rpm, fs=fs, duration_s=duration_s)
    rng = np.random.default_rng(seed)
    sample_count = round(duration_s * fs)
    angle_rad = rng.uniform(0, 2 * np.pi) + rpm * np.pi / 30 * np.arange(sample_count) / fs
    angle_rad += SPEED_RIPPLE / 2 * np.sin(2 * angle_rad)
    pressure_ratio = PRESSURE_RATIO * rng.uniform(0.95, 1.05)
    state = compute_cycle_state(angle_rad, rpm=rpm, pressure_ratio=pressure_ratio)
    clearance_m = PIN_CLEARANCE_M[fault] * rng.uniform(0.7, 1.4)

    speed_m_s = np.abs(state.piston_m_s)
    flow = FLOW_G * speed_m_s * state.valves_open.sum(axis=0) * rng.standard_normal(sample_count)
    sources = [
        (VALVE_MODE_GAINS, flow + _draw_valve_impacts(state, rng)),
        (PIN_MODE_GAINS, _draw_pin_impacts(state.rod_load_n, clearance_m, fs, rng)),
        (SLIDE_MODE_GAINS, SLIDE_G * speed_m_s * rng.standard_normal(sample_count)),
    ]
    # The padding keeps the last impact's response from wrapping around.
    fft_length = fft.next_fast_len(sample_count + round(0.1 * fs), real=True)
    modes = _compute_mode_responses(MODES_HZ * rng.normal(1, 0.01, len(MODES_HZ)), fs, fft_length)
    spectrum = sum(
        fft.rfft(force, fft_length) * ((gains * rng.lognormal(0, 0.1, len(gains))) @ modes)
        for gains, force in sources
    )
    samples = fft.irfft(spectrum, fft_length)[:sample_count]
    samples += MASS_RATIO * state.piston_m_s2 / STANDARD_GRAVITY
    samples += SENSOR_NOISE_G * rng.standard_normal(sample_count)
    return Recording(samples.astype(np.float32), fs, rpm=rpm, channels=["crosshead"], units="g")


def dataset(
    *,
    seed: int = 0,
    count: int = 2,
    rpms: Sequence[float] = (80, 100, 120),
    fs: float = 20_000,
    duration_s: float = 15.0,
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield `count` recordings of each class at each speed, each with its manifest row."""
    rng = np.random.default_rng(seed)
    for rpm in rpms:
        for fault in PIN_CLEARANCE_M:
            for _ in range(count):
                recording = compressor(rpm=rpm, fault=fault, fs=fs, duration_s=duration_s, seed=rng)
                yield recording, {"label": fault, "rpm": rpm}


def _draw_valve_impacts(state: CycleState, rng: np.random.Generator) -> FloatArray:
    """A plate opens at a speed proportional to the piston's, and closes slowly at dead centre."""
    speed_m_s = np.abs(state.piston_m_s)
    indices = np.nonzero(np.diff(state.valves_open))[1]
    impacts = np.zeros_like(speed_m_s)
    impact_m_s = speed_m_s[indices] + 0.2 * speed_m_s.max()
    np.add.at(impacts, indices, VALVE_G * impact_m_s * rng.lognormal(0, 0.2, len(indices)))
    return impacts


def _draw_pin_impacts(
    load_n: FloatArray, clearance_m: float, fs: float, rng: np.random.Generator
) -> FloatArray:
    """After a reversal the load grows as F' t, so the pin travels F' t^3 / 6m across its gap."""
    reversals = np.flatnonzero(np.diff(load_n > 0))
    jerk = (load_n[reversals + 1] - load_n[reversals]) * fs / RECIPROCATING_KG
    flight_s = np.cbrt(6 * clearance_m / np.abs(jerk))
    impact_m_s = jerk * flight_s**2 / 2 * rng.lognormal(0, 0.2, len(reversals))
    indices = reversals + np.rint(flight_s * fs).astype(int)
    impacts = np.bincount(indices, PIN_G * impact_m_s, minlength=len(load_n))
    return impacts[: len(load_n)].astype(float)


def _compute_mode_responses(modes_hz: FloatArray, fs: float, fft_length: int) -> ComplexArray:
    """Return each mode's frequency response: the transform of a decaying unit cosine."""
    delay = np.exp(-2j * np.pi * fft.rfftfreq(fft_length))
    poles = np.exp(2 * np.pi * modes_hz * (1j - DAMPING_RATIOS) / fs)[:, None]
    response = (1 - poles.real * delay) / ((1 - poles * delay) * (1 - poles.conj() * delay))
    return response * (modes_hz < fs / 2)[:, None] / len(modes_hz)
