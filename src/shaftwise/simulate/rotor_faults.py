"""Each simulated rotor fault, as a change to a healthy rotor's parameters and excitation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.simulate.jeffcott import STEPS_PER_REV, RotorParameters
from shaftwise.simulate.noise import generate_band_noise

FLOW_BAND_ORDERS = (0.03, 0.47)  # Stall and turbulence lie below half the running speed.
DRIFT_BAND_ORDERS = (0.0, 0.04)

type RotorModel = tuple[RotorParameters, ComplexArray]
"""A rotor, and its excitation at every integration step."""


class FaultContext(NamedTuple):
    """What a fault is built from: the healthy rotor, and its 1x motion at every step."""

    rotor: RotorParameters
    angle_rad: FloatArray
    whirl: ComplexArray
    severity: float
    rng: np.random.Generator

    @property
    def radius(self) -> float:
        """The radius of the healthy 1x orbit."""
        return float(abs(self.whirl[0]))

    def compute_unbalance(self, factor: float = 1.0) -> ComplexArray:
        """Return the rotating force that gives `factor` times the healthy 1x."""
        return factor * self.whirl / self.rotor.compute_receptance(1)

    def draw_direction(self) -> complex:
        """Return a random unit vector."""
        return complex(np.exp(2j * math.pi * self.rng.random()))


def _build_normal(context: FaultContext) -> RotorModel:
    return context.rotor, context.compute_unbalance()


def _build_unbalance(context: FaultContext) -> RotorModel:
    return context.rotor, context.compute_unbalance(3 + 5 * context.severity)


def _build_misalignment(context: FaultContext) -> RotorModel:
    """The coupling exerts a force along its offset: constant, at 2x and at 4x."""
    amplitude = context.radius * (0.8 + 1.6 * context.severity)
    force = amplitude * context.rotor.stiffness + sum(
        ratio
        * amplitude
        / abs(context.rotor.compute_receptance(order))
        * (context.draw_direction() * np.exp(1j * order * context.angle_rad)).real
        for order, ratio in ((2, 1.0), (4, context.rng.uniform(0.15, 0.35)))
    )
    return context.rotor, context.compute_unbalance(1.3) + context.draw_direction() * force


def _build_rub(context: FaultContext) -> RotorModel:
    """An eccentric seal intersects the orbit, so the shaft hits it and rebounds."""
    radius = 2.5 * context.radius
    # In a tighter seal a rebound can reach the far side, and friction then sustains a dry whip.
    clearance, gap = 16 * radius, radius * (0.7 - 0.5 * context.severity)
    rotor = context.rotor._replace(
        stator_stiffness=context.rng.uniform(60, 120),
        stator_center=(clearance - gap) * context.draw_direction(),
        clearance=clearance,
        friction=context.rng.uniform(0.1, 0.25),
    )
    return rotor, context.compute_unbalance(2.5)


def _build_looseness(context: FaultContext) -> RotorModel:
    """The pedestal lifts whenever the shaft's force exceeds the weight on it, and falls back."""
    mobility = context.rng.uniform(2, 4)
    seat_order = context.rng.uniform(5, 8)
    peak_force = 2.5 * context.radius * context.rotor.stiffness
    rotor = context.rotor._replace(
        pedestal_mobility=mobility,
        weight=peak_force * (0.6 - 0.4 * context.severity),
        seat_stiffness=seat_order**2 / mobility,
        seat_damping=2 * 0.15 * seat_order / mobility,
        bolt_stiffness=0.2 * context.rotor.stiffness,
    )
    return rotor, context.compute_unbalance(2.5)


def _build_oil_whirl(context: FaultContext) -> RotorModel:
    """A lightly loaded film is unstable, and the whirl grows until the film hardens."""
    order = context.rng.uniform(0.39, 0.475)
    radius = context.radius * (1 + 2 * context.severity)
    stiffness, damping, film_damping = (0.7 * order) ** 2, 0.02, 0.6
    rotor = RotorParameters(
        stiffness,
        damping,
        split=context.rotor.split / context.rotor.stiffness * stiffness,
        hardening=(order**2 / stiffness - 1) / (radius**2 + 2 * context.radius**2),
        film_damping=film_damping,
        swirl=order * (1 + damping / film_damping),
        initial_position=radius * context.draw_direction(),
    )
    return rotor, context._replace(rotor=rotor).compute_unbalance()


def _build_fluid_excitation(context: FaultContext) -> RotorModel:
    """Unsteady flow buffets the rotor, and modulates the impeller's hydraulic unbalance."""
    x, y, modulation = (
        generate_band_noise(context.rng, len(context.angle_rad), fs=STEPS_PER_REV, band_hz=band)
        for band in (FLOW_BAND_ORDERS, FLOW_BAND_ORDERS, DRIFT_BAND_ORDERS)
    )
    orders = np.linspace(*FLOW_BAND_ORDERS)
    compliance = np.mean([abs(context.rotor.compute_receptance(order)) for order in orders])
    buffeting = context.radius * (0.5 + 0.8 * context.severity) / compliance * (x + 1j * y)
    depth = 0.15 + 0.15 * context.severity
    return context.rotor, context.compute_unbalance(1.5) * (1 + depth * modulation) + buffeting


FAULT_BUILDERS: dict[str, Callable[[FaultContext], RotorModel]] = {
    "normal": _build_normal,
    "unbalance": _build_unbalance,
    "misalignment": _build_misalignment,
    "rub": _build_rub,
    "looseness": _build_looseness,
    "oil_whirl": _build_oil_whirl,
    "fluid_excitation": _build_fluid_excitation,
}
