"""The equations of motion of a Jeffcott rotor on a pedestal, and their integration.

Time is shaft angle, so frequencies are orders. Forces are divided by the rotor's mass and its
speed squared, which makes them lengths. The disc is at z = x + jy, and the shaft turns
anticlockwise. With p the pedestal's lift and r = z - jp the shaft position that the probes measure:

    z'' + (c + d) z' + k (1 + hardening |r|^2) r + split conj(r) - j swirl d r = forces
    mass p'' = the shaft's vertical force - weight - the reaction of the seat or the bolts

The forces are the excitation and the stator contact.
d is the damping of an oil film that circulates at `swirl` times the shaft speed (Muszynska).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shaftwise.arrays import ComplexArray

STEPS_PER_REV = 256  # Twelve or more steps per cycle of the stiffest contact.
STEP_RAD = 2 * math.pi / STEPS_PER_REV
MIN_BATCH_SIZE = 20  # For fewer rotors, Python's scalars are faster than NumPy's arrays.


class RotorParameters(NamedTuple):
    """The coefficients of the equations. The defaults give a linear, isotropic rotor."""

    stiffness: float
    damping: float
    split: float = 0.0
    hardening: float = 0.0
    film_damping: float = 0.0
    swirl: float = 0.0
    stator_stiffness: float = 0.0
    stator_center: complex = 0j
    clearance: float = 1.0
    friction: float = 0.0
    pedestal_mobility: float = 0.0
    """The rotor's mass over the pedestal's; 0 when the pedestal is bolted down."""
    weight: float = 0.0
    seat_stiffness: float = 0.0
    seat_damping: float = 0.0
    bolt_stiffness: float = 0.0
    initial_position: complex = 0j

    def compute_receptance(self, order: float) -> complex:
        """Return the linear rotor's response to a unit force that rotates at `order`."""
        damping = self.damping + self.film_damping
        return 1 / (
            self.stiffness - order**2 + 1j * (order * damping - self.swirl * self.film_damping)
        )


def integrate_motion(
    rotors: Sequence[RotorParameters], excitations: Sequence[ComplexArray]
) -> list[ComplexArray]:
    """Return each shaft's position relative to its pedestal, at every step of its excitation."""
    if len(rotors) < MIN_BATCH_SIZE:
        return [
            np.array(_integrate_leapfrog(rotor, excitation.tolist()))
            for rotor, excitation in zip(rotors, excitations, strict=True)
        ]
    forces = np.zeros((max(map(len, excitations)), len(excitations)), dtype=complex)
    for column, excitation in enumerate(excitations):
        forces[: len(excitation), column] = excitation
    batch = RotorParameters._make(map(np.array, zip(*rotors, strict=True)))
    paths = np.array(_integrate_leapfrog(batch, forces))
    return [paths[: len(excitation), column] for column, excitation in enumerate(excitations)]


def _integrate_leapfrog(rotor: RotorParameters, forces: Any) -> list[Any]:
    """Integrate by central differences, in arithmetic that works on scalars and on arrays."""
    half_damping = (rotor.damping + rotor.film_damping) * STEP_RAD / 2
    decay, gain = (1 - half_damping) / (1 + half_damping), STEP_RAD / (1 + half_damping)
    cross_coupling = 1j * rotor.swirl * rotor.film_damping
    # Friction at the contact opposes the shaft's surface speed, so it pushes the disc backward.
    contact_stiffness = rotor.stator_stiffness * (1 + 1j * rotor.friction)
    position, velocity, lift, lift_rate = rotor.initial_position, 0j, 0.0, 0.0
    path = []
    for force in forces:
        shaft = position - 1j * lift
        path.append(shaft)
        stiffness = rotor.stiffness * (1 + rotor.hardening * abs(shaft) ** 2)
        shaft_force = (stiffness - cross_coupling) * shaft + rotor.split * shaft.conjugate()
        offset = position - rotor.stator_center
        overlap = 1 - rotor.clearance / (abs(offset) + 1e-12)
        contact_force = contact_stiffness * offset * (overlap * (overlap > 0))
        velocity = decay * velocity + gain * (force - shaft_force - contact_force)
        position = position + STEP_RAD * velocity

        seat_force = (rotor.seat_stiffness * lift + rotor.seat_damping * lift_rate) * (lift < 0)
        load = shaft_force.imag - rotor.weight - seat_force - rotor.bolt_stiffness * lift
        net_load = load - rotor.damping * lift_rate
        lift_rate = lift_rate + STEP_RAD * rotor.pedestal_mobility * net_load
        lift = lift + STEP_RAD * lift_rate
    return path
