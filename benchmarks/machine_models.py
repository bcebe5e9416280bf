"""Synthetic drive trains and compressors, drawn at random. They share no code with shaftwise.

Each function takes a fault's name, or "normal", and a seed. The seed draws the machine, its speed,
the sampling rate and the fault's size; `mounting` draws the noise and the phases.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import constants, signal

from shaftwise import Recording

MOTOR_FAULTS = ("normal", "stator", "rotor_bar")
BELT_FAULTS = ("normal", "belt", "unbalance")
PUMP_FAULTS = ("normal", "vane_pass", "cavitation")
GEAR_FAULTS = ("normal", "gear_tooth", "gear_wear")
COMPRESSOR_FAULTS = ("normal", "knock", "valve_leak")


class Case(NamedTuple):
    """A recording, the options that describe its machine, and where the fault is."""

    recording: Recording
    options: dict[str, Any]
    component: str = ""
    angles_deg: tuple[float, ...] = ()


class Casing:
    """An accelerometer on a machine that an induction motor drives, in g."""

    def __init__(self, seed: int, mounting: int, poles: tuple[int, ...] = (2, 4, 6)) -> None:
        self.machine = machine = np.random.default_rng(seed)
        self.rng = np.random.default_rng([seed, mounting, 1])
        self.line_hz, self.poles = machine.choice([50, 60]), machine.choice(poles)
        self.slip = machine.uniform(0.006, 0.03)
        self.shaft_hz = 2 * self.line_hz / self.poles * (1 - self.slip)
        self.fs = machine.choice([12_800, 20_000, 25_600, 48_000])
        self.times = np.arange(self.fs * machine.choice([4, 6])) / self.fs
        wander = machine.uniform(0, 5e-4) * np.sin(self.times + self.rng.uniform(0, 7))
        self.turns = self.shaft_hz * np.cumsum(1 + wander) / self.fs
        self.resonance_hz = machine.uniform(1800, 4500)
        noise = self.rng.standard_normal(len(self.times))
        self.samples = machine.uniform(0.02, 0.08) * (noise + 2 * self.ring(noise, quality=6))
        for order, mm_s in ((1, 1.2), (2, 0.3), (3, 0.12)):
            self.add_order(order, mm_s * machine.uniform(0.4, 1))
        self.add_line(2 * self.line_hz, machine.uniform(0.05, 0.5), 2 * self.line_hz * self.times)

    def ring(self, force: np.ndarray, quality: float = 12) -> np.ndarray:
        return signal.lfilter(*signal.iirpeak(self.resonance_hz, quality, fs=self.fs), force)

    def add_line(self, hz: float, mm_s: float, cycles: np.ndarray, envelope: Any = 1) -> None:
        if hz < 0.45 * self.fs:
            peak_g = mm_s * np.sqrt(2) * 2e-3 * np.pi * hz / constants.g
            self.samples += envelope * peak_g * np.cos(2 * np.pi * (cycles + self.rng.random()))

    def add_order(self, order: float, mm_s: float, envelope: Any = 1) -> None:
        self.add_line(order * self.shaft_hz, mm_s, order * self.turns, envelope)

    def create_case(self, component: str = "", **options: Any) -> Case:
        stated_rpm = 60 * self.shaft_hz * self.rng.uniform(0.995, 1.005)
        recording = Recording(self.samples.astype(np.float32), self.fs, rpm=stated_rpm, units="g")
        return Case(recording, options, component)


def draw_motor(fault: str, seed: int, mounting: int = 0) -> Case:
    casing = Casing(seed, mounting)
    size = casing.machine.uniform(0, 1)
    if fault == "stator":
        casing.add_line(2 * casing.line_hz, 3 + 5 * size, 2 * casing.line_hz * casing.times)
    if fault == "rotor_bar":
        pole_pass = 2 * casing.line_hz * casing.times - casing.poles * casing.turns
        for order, mm_s in ((1, 3), (2, 1), (3, 0.6)):
            casing.add_order(order, mm_s, 1 + (0.4 + 0.5 * size) * np.cos(2 * np.pi * pole_pass))
    options = {"poles": casing.poles, "line_hz": casing.line_hz, "group": 2, "support": "rigid"}
    return casing.create_case("motor", machine_kind="motor", **options)


def draw_belt_drive(fault: str, seed: int, mounting: int = 0) -> Case:
    casing = Casing(seed, mounting, poles=(2, 4))
    machine = casing.machine
    driver = machine.uniform(100, 200)
    driven = driver * machine.uniform(1.15, 2.8)
    length = (np.pi / 2 + machine.uniform(1.3, 2.5)) * (driver + driven)
    grip, size = machine.uniform(0.98, 1), machine.uniform(3, 8)
    casing.add_order(grip * driver / driven, 1.5 * size if fault == "unbalance" else 0.9)
    for harmonic, weight in enumerate((0.6, 0.7, 0.3, 0.2), 1):
        order = harmonic * np.sqrt(grip) * np.pi * driver / length
        casing.add_order(order, weight * (size if fault == "belt" else 0.3))
    belt = {"driver": driver, "driven": driven, "length": length}
    component = "belt" if fault == "belt" else "driven"
    return casing.create_case(component, machine_kind="fan", belt=belt, group=2, support="rigid")


def draw_pump(fault: str, seed: int, mounting: int = 0) -> Case:
    casing = Casing(seed, mounting, poles=(2, 4))
    vanes, size = casing.machine.integers(3, 10), casing.machine.uniform(0, 1)
    level = 6 + 5 * size if fault == "vane_pass" else 0.5 + 1.5 * size
    casing.add_order(vanes, level)
    casing.add_order(2 * vanes, level / 4)
    if fault == "cavitation":
        rng, count = casing.rng, len(casing.times)
        # Bubbles collapse at random times, in clouds that come and go.
        clouds = np.interp(casing.times, np.linspace(0, casing.times[-1], 60), rng.random(60))
        collapses = rng.standard_normal(count) * (rng.random(count) < 0.2 * clouds)
        band = signal.butter(2, (800, 0.4 * casing.fs), "bandpass", fs=casing.fs)
        noise = signal.lfilter(*band, collapses)
        casing.samples += (0.8 + 2 * size) * noise / noise.std()
    return casing.create_case("", machine_kind="pump", vanes=vanes)


def draw_gearbox(fault: str, seed: int, mounting: int = 0) -> Case:
    """Odd seeds damage the mate. Half of the tooth faults only dent the mesh's waveform."""
    casing = Casing(seed, mounting, poles=(4, 6))
    machine = casing.machine
    teeth = [int(machine.integers(17, 40))]
    teeth.append(int(machine.choice([2 * teeth[0], 3 * teeth[0], *machine.integers(41, 100, 5)])))
    size, damaged = machine.uniform(0, 1), teeth[seed % 2]
    gear_turns = casing.turns * teeth[0] / damaged + 0.3
    envelope = 1 + 0.1 * np.cos(2 * np.pi * casing.turns)
    levels_mm_s = (0.8, 0.2 * machine.uniform(0.3, 1), 0.04)
    if fault == "gear_wear":
        levels_mm_s = (1.2, 0.5 + 0.3 * size, 0.3 + 0.2 * size)
        envelope = 1 + size * sum(
            np.cos(2 * np.pi * k * (gear_turns + 0.2 * k)) / k for k in (1, 2, 3)
        )
    if fault == "gear_tooth" and seed % 4 < 2:
        force = np.diff(np.floor(gear_turns), prepend=0)
        impacts = casing.ring(force * casing.rng.lognormal(0, 0.2, len(force)))
        casing.samples += (1.5 + 5 * size) * impacts / impacts.max()
    elif fault == "gear_tooth":
        distance = ((gear_turns + 0.5) % 1 - 0.5) * damaged
        envelope = envelope + (1 + size) * np.exp(-(distance**2))
    for harmonic, mm_s in enumerate(levels_mm_s, 1):
        casing.add_order(harmonic * teeth[0], mm_s, envelope)
    casing.add_order(teeth[0] / teeth[1], 0.3)
    component = f"{damaged}-tooth" if fault == "gear_tooth" else ""
    return casing.create_case(
        component, machine_kind="gearbox", teeth=teeth, group=2, support="rigid"
    )


def draw_compressor(fault: str, seed: int, mounting: int = 0, *, has_tacho: bool = True) -> Case:
    """A crosshead accelerometer, with four valve events and a tacho pulse at top dead centre."""
    machine, rng = np.random.default_rng(seed), np.random.default_rng([seed, mounting, 1])
    rpm = machine.choice([80, 150, 300, 450, 740, 990, 1480]) * rng.uniform(0.99, 1.01)
    fs = machine.choice([12_800, 25_600, 44_100])
    times = np.arange(fs * 5) / fs
    turns = rng.random() + np.cumsum(1 + 0.01 * np.sin(times + rng.uniform(0, 7))) * rpm / 60 / fs
    samples = 0.06 * rng.standard_normal(len(times)) + 2e-4 * rpm * np.cos(2 * np.pi * turns)

    def add_impacts(angle_deg: float, peak_g: float, hz: float, decay_s: float) -> None:
        ring_times = times[: round(8 * decay_s * fs)]
        for revolution in range(int(turns[-1]) + 1):
            start = np.searchsorted(turns, revolution + rng.normal(angle_deg, 1) / 360)
            ring = np.exp(-ring_times / decay_s) * np.sin(
                2 * np.pi * hz * ring_times + rng.random()
            )
            if start:
                segment = samples[start : start + len(ring)]
                segment += peak_g * rng.lognormal(0, 0.2) * ring[: len(segment)]

    for angle_deg in np.array([42, 176, 290, 356]) + machine.uniform(-10, 10, 4):
        add_impacts(
            angle_deg + rng.normal(0, 1.5),
            machine.uniform(1.5, 4),
            machine.uniform(2800, 5200),
            0.001,
        )
    size, angles_deg = machine.uniform(0, 1), ()
    if fault == "knock":
        angles_deg = (machine.uniform(80, 140), machine.uniform(215, 260))[: 1 + seed % 2]
        for angle_deg in angles_deg:
            add_impacts(angle_deg, 2 + 6 * size, machine.uniform(500, 1500), 0.002)
    if fault == "valve_leak":
        start_deg, width_deg = machine.uniform(0, 360), machine.uniform(70, 220)
        angles_deg = (start_deg, (start_deg + width_deg) % 360)
        hiss = signal.lfilter(
            *signal.butter(2, 3000, "highpass", fs=fs), rng.standard_normal(len(times))
        )
        samples += (0.25 + 0.5 * size) * hiss * ((360 * turns - start_deg) % 360 < width_deg)
    options: dict[str, Any] = {"machine_kind": "reciprocating"}
    if has_tacho:
        recording = Recording(samples, fs, units="g", tacho=5.0 * (turns % 1 < 0.04))
        return Case(recording, options | {"tdc": 0}, "", angles_deg)
    return Case(Recording(samples, fs, units="g", rpm=rpm * rng.uniform(0.97, 1.03)), options)
