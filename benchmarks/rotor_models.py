"""Rotor models for testing the rotor rules. They share no code with `shaftwise.simulate`.

Time is shaft angle, so frequencies are orders. A position is right + j up in micrometres, and the
shaft turns anticlockwise. Each model draws `count` machines and integrates them together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import signal

import shaftwise as sw

STEPS_PER_REV, SAMPLES_PER_REV = 256, 64
SETTLING_REVS, RECORDED_REVS = 120, 100
ANGLE = 2 * np.pi * np.arange(RECORDED_REVS * SAMPLES_PER_REV) / SAMPLES_PER_REV
PROBE_ANGLES_DEG = (45, 135)
OPTIONS = {"probe_angles": PROBE_ANGLES_DEG, "rotation": "ccw", "bearing_type": "fluid_film"}


class Trial(NamedTuple):
    model: str
    fault: str | None
    recording: sw.Recording


def draw_log_uniform(rng, low, high, count):
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def draw_phasors(rng, count):
    return np.exp(2j * np.pi * rng.random(count))


def integrate(compute_acceleration, position):
    """Integrate by the semi-implicit Euler method. Returns (*position.shape, sample_count)."""
    step, velocity, history = 2 * np.pi / STEPS_PER_REV, np.zeros_like(position), []
    for index in range((SETTLING_REVS + RECORDED_REVS) * STEPS_PER_REV):
        velocity = velocity + step * compute_acceleration(
            np.exp(1j * step * index), position, velocity
        )
        position = position + step * velocity
        if index >= SETTLING_REVS * STEPS_PER_REV:
            history.append(position)
    return signal.resample_poly(
        np.stack(history, axis=-1), 1, STEPS_PER_REV // SAMPLES_PER_REV, axis=-1, padtype="line"
    )


class LinearRotors:
    """Anisotropic Jeffcott rotors that run at 0.4 to 4 times their first critical speed."""

    def __init__(self, rng, count):
        self.count = count
        self.natural_order = 1 / draw_log_uniform(rng, 0.4, 4, count)
        self.stiffness_x = self.natural_order**2 * rng.uniform(0.8, 1, count)
        self.stiffness_y = self.natural_order**2
        self.damping = 2 * rng.uniform(0.03, 0.1, count) * self.natural_order

    def compute_force(self, position, velocity):
        restoring = self.stiffness_x * position.real + 1j * self.stiffness_y * position.imag
        return -restoring - self.damping * velocity

    def compute_response(self, forces):
        """Return the steady response to periodic forces of shape (count, sample_count)."""
        orders = np.fft.rfftfreq(len(ANGLE), 1 / SAMPLES_PER_REV)
        inertia = -(orders**2) + 1j * orders * self.damping[:, None]
        right, up = (
            np.fft.irfft(np.fft.rfft(force) / (stiffness[:, None] + inertia))
            for force, stiffness in (
                (forces.real, self.stiffness_x),
                (forces.imag, self.stiffness_y),
            )
        )
        return right + 1j * up

    def create_orbit(self, rng, radii, order=1, is_directional=False):
        """Return the response to a force at one order, scaled to the largest radii `radii`."""
        forces = draw_phasors(rng, self.count)[:, None] * np.exp(1j * order * ANGLE)
        if is_directional:
            forces = forces.real * draw_phasors(rng, self.count)[:, None]
        orbit = self.compute_response(forces)
        return orbit * (radii / abs(orbit).max(axis=1))[:, None]

    def get_unbalance(self, amplitude):
        """Return the unbalance force that gives a vertical 1x of `amplitude`."""
        return amplitude * abs(self.stiffness_y - 1 + 1j * self.damping)


def simulate_healthy(rng, count):
    rotors = LinearRotors(rng, count)
    radii = rng.uniform(3, 28, count)
    harmonic = rotors.create_orbit(rng, radii * rng.uniform(0, 0.15, count), 2, is_directional=True)
    return rotors.create_orbit(rng, radii) + harmonic


def simulate_unbalance(rng, count):
    return LinearRotors(rng, count).create_orbit(rng, rng.uniform(180, 300, count))


def simulate_misalignment(rng, count):
    rotors, radii = LinearRotors(rng, count), rng.uniform(10, 40, count)
    radii_2x = radii * rng.uniform(0.7, 2.5, count)
    rotating, directional = (rotors.create_orbit(rng, radii_2x, 2, flag) for flag in (False, True))
    orbit_2x = np.where(rng.random((count, 1)) < 0.5, rotating, directional)
    orbit_4x = rotors.create_orbit(rng, radii_2x * rng.uniform(0, 0.25, count), 4)
    return rotors.create_orbit(rng, radii) + orbit_2x + orbit_4x


def simulate_rub(rng, count):
    """An off-centre circular stator with a contact stiffness and Coulomb friction."""
    rotors, amplitude = LinearRotors(rng, count), rng.uniform(25, 80, count)
    unbalance, clearance = rotors.get_unbalance(amplitude), amplitude * rng.uniform(6, 15, count)
    direction = np.where(rng.random(count) < 0.5, 1j, draw_phasors(rng, count))
    center = direction * (clearance - amplitude * rng.uniform(-0.2, 0.6, count))
    stiffness = rotors.stiffness_y * draw_log_uniform(rng, 10, 100, count)
    friction = rng.uniform(0.03, 0.2, count)

    def compute_acceleration(rotation, position, velocity):
        offset = position - center
        penetration = np.maximum(1 - clearance / abs(offset), 0)
        contact = -stiffness * penetration * offset * (1 + 1j * friction)
        return unbalance * rotation + rotors.compute_force(position, velocity) + contact

    return integrate(compute_acceleration, np.zeros(count, dtype=complex))


def simulate_loose_pedestal(rng, count):
    """A pedestal with mass lifts off its seat. Half of the probes are mounted on the pedestal."""
    rotors, amplitude = LinearRotors(rng, count), rng.uniform(40, 100, count)
    unbalance, mass = rotors.get_unbalance(amplitude), draw_log_uniform(rng, 0.2, 1.5, count)
    weight = rotors.stiffness_y * amplitude * rng.uniform(0.1, 0.6, count)
    seat = rotors.stiffness_y * draw_log_uniform(rng, 15, 80, count)
    bolts = rotors.stiffness_y * rng.uniform(0.03, 0.4, count)
    seat_damping = 2 * rng.uniform(0.05, 0.2, count) * np.sqrt(seat * mass)

    def compute_acceleration(rotation, position, velocity):
        shaft = rotors.compute_force(position[0] - position[1], velocity[0] - velocity[1])
        lift, lift_rate = position[1].imag, velocity[1].imag
        support = np.where(lift < 0, seat * lift + seat_damping * lift_rate, bolts * lift)
        return np.array(
            [unbalance * rotation + shaft, -1j * (shaft.imag + weight + support) / mass]
        )

    disc, pedestal = integrate(compute_acceleration, np.zeros((2, count), dtype=complex))
    return disc - pedestal * (np.arange(count) % 2)[:, None]


def simulate_bilinear_support(rng, count):
    """A loose support without mass: it is softer while the shaft pulls it up."""
    rotors, amplitude = LinearRotors(rng, count), rng.uniform(40, 100, count)
    unbalance, preload = rotors.get_unbalance(amplitude), amplitude * rng.uniform(0, 0.5, count)
    softening = rotors.stiffness_y * rng.uniform(0.6, 0.9, count)

    def compute_acceleration(rotation, position, velocity):
        relief = 1j * softening * np.maximum(position.imag - preload, 0)
        return unbalance * rotation + rotors.compute_force(position, velocity) + relief

    return integrate(compute_acceleration, np.zeros(count, dtype=complex))


def simulate_short_bearing(rng, count):
    """A rigid rotor in a short journal bearing with a half-Sommerfeld film, above its threshold."""
    film_angles = np.exp(2j * np.pi * (np.arange(24) + 0.5) / 24)[:, None]
    weight = 1 / rng.uniform(2.9, 3.6, count) ** 2
    viscosity, unbalance = weight * rng.uniform(0.5, 2, count), rng.uniform(0.01, 0.06, count)

    def compute_acceleration(rotation, position, velocity):
        thickness = np.maximum(1 - (position * film_angles.conj()).real, 0.08)
        squeeze = ((2 * velocity - 1j * position) * film_angles.conj()).real
        pressure = np.maximum(squeeze, 0) / thickness**3
        film = -viscosity * 2 * np.pi * (pressure * film_angles).mean(axis=0)
        return unbalance * rotation - 1j * weight + film

    return integrate(compute_acceleration, np.full(count, 0.5 + 0j)) * rng.uniform(
        50, 120, (count, 1)
    )


def simulate_whip(rng, count):
    """A flexible rotor in Muszynska's circulating film, at 2.4 to 5 times its critical speed."""
    stiffness = 1 / rng.uniform(2.4, 5, count) ** 2
    swirl, anisotropy = rng.uniform(0.44, 0.49, count), rng.uniform(0.85, 1, count)
    clearance, unbalance = rng.uniform(60, 150, count), rng.uniform(0.02, 0.2, count)
    film_stiffness, film_damping = 0.3 * stiffness, rng.uniform(1.5, 4, count) * stiffness

    def compute_acceleration(rotation, position, velocity):
        disc, journal = position
        shaft = stiffness * (anisotropy * (disc - journal).real + 1j * (disc - journal).imag)
        hardening = 1 / np.maximum(1 - abs(journal) ** 2, 0.05)
        film = (
            film_damping * (velocity[1] - 1j * swirl * journal)
            + film_stiffness * hardening * journal
        )
        return np.array(
            [unbalance * rotation - shaft - 0.02 * velocity[0], 10 * (shaft - hardening * film)]
        )

    _, journal = integrate(compute_acceleration, np.full((2, count), 0.4 + 0j))
    return journal * clearance[:, None]


def simulate_buffeting(rng, count):
    """A random force below 0.3x to 1x on a linear rotor."""
    rotors, radii = LinearRotors(rng, count), rng.uniform(8, 25, count)
    orders = abs(np.fft.fftfreq(len(ANGLE), 1 / SAMPLES_PER_REV))
    gain = 1 / np.hypot(1, (orders / rng.uniform(0.3, 0.8, (count, 1))) ** 4)
    noise = rng.normal(size=(count, len(ANGLE), 2)) @ [1, 1j]
    response = rotors.compute_response(np.fft.ifft(np.fft.fft(noise) * gain))
    scale = radii * rng.uniform(0.5, 2, count) / response.std(axis=1)
    return rotors.create_orbit(rng, radii) + response * scale[:, None]


MODELS = {
    "healthy": (None, simulate_healthy),
    "unbalance": ("unbalance", simulate_unbalance),
    "misalignment": ("misalignment", simulate_misalignment),
    "rub": ("rub", simulate_rub),
    "loose pedestal": ("looseness", simulate_loose_pedestal),
    "bilinear support": ("looseness", simulate_bilinear_support),
    "short bearing": ("oil_whirl", simulate_short_bearing),
    "whip": ("oil_whip", simulate_whip),
    "buffeting": ("fluid_excitation", simulate_buffeting),
}


def record_probes(rng, positions):
    """Return two probes with a gap, runout, a scratch and noise, and a keyphasor."""
    angles = ANGLE - np.radians(PROBE_ANGLES_DEG)[:, None]
    readings = (positions * np.exp(-1j * np.radians(PROBE_ANGLES_DEG))[:, None]).real
    for order in range(1, 7):
        readings += rng.uniform(0, 1) / order * np.cos(order * angles + rng.uniform(0, 7))
    readings -= rng.uniform(0, 3) * np.exp((np.cos(angles - rng.uniform(0, 7)) - 1) / 0.01)
    readings += rng.uniform(0.1, 0.6) * rng.normal(size=readings.shape) - 1000
    shaft_hz = rng.uniform(20, 150)
    keyphasor = np.clip(0.5 + 4 * np.sin(ANGLE - 1), 0, 1)
    return sw.Recording(
        readings, shaft_hz * SAMPLES_PER_REV, rpm=60 * shaft_hz, units="um", tacho=keyphasor
    )


def generate_trials(seed: int, count: int) -> Iterator[Trial]:
    """Yield up to `count` machines of each model. One whose motion is unbounded is left out."""
    for index, (name, (fault, simulate)) in enumerate(MODELS.items()):
        rng = np.random.default_rng([seed, index])
        with np.errstate(all="ignore"):
            orbits = simulate(rng, count)
        for positions in orbits:
            if abs(positions).max() < 2000:
                yield Trial(name, fault, record_probes(rng, positions))
