import numpy as np
import pytest

from shaftwise.simulate.jeffcott import STEP_RAD, STEPS_PER_REV, RotorParameters, integrate_motion

ANGLE_RAD = STEP_RAD * np.arange(120 * STEPS_PER_REV)
UNBALANCE = np.exp(1j * ANGLE_RAD)
STEADY_STATE = slice(-20 * STEPS_PER_REV, None)


def integrate_to_steady_state(rotor, excitation):
    return integrate_motion([rotor], [excitation + 0j * ANGLE_RAD])[0][STEADY_STATE]


@pytest.mark.parametrize("ratio", [0.5, 1.0, 2.0])
def test_integrate_motion_unbalance_response_matches_closed_form(ratio):
    zeta = 0.1
    path = integrate_to_steady_state(RotorParameters(ratio**-2, 2 * zeta / ratio), UNBALANCE)
    expected = ratio**2 / (1 - ratio**2 + 2j * zeta * ratio) * UNBALANCE[STEADY_STATE]
    np.testing.assert_allclose(path, expected, rtol=1e-3)


def test_integrate_motion_backward_whirl_between_split_critical_speeds():
    path = integrate_to_steady_state(RotorParameters(1.0, 0.08, split=0.4), UNBALANCE)
    phasor = UNBALANCE[STEADY_STATE]
    x, y = (phasor / (0.4 + 0.08j)).real, (phasor / (-0.4 + 0.08j)).imag
    np.testing.assert_allclose(path, x + 1j * y, atol=3e-3)
    assert abs(np.mean(path * phasor)) > abs(np.mean(path / phasor))


def test_integrate_motion_static_contact_divides_load_by_stiffness():
    rotor = RotorParameters(1.0, 0.3, stator_stiffness=9.0, clearance=2.0)
    path = integrate_to_steady_state(rotor, 12.0)
    np.testing.assert_allclose(path, (12 + 9 * 2) / (1 + 9), rtol=1e-6)


def test_integrate_motion_oil_whirl_matches_muszynska():
    rotor = RotorParameters(
        0.09, 0.02, hardening=1.0, film_damping=0.6, swirl=0.45, initial_position=0.1
    )
    path = integrate_to_steady_state(rotor, 0.0)
    order = 0.45 * 0.6 / 0.62
    assert np.angle(path[1:] / path[:-1]).mean() / STEP_RAD == pytest.approx(order, rel=1e-3)
    np.testing.assert_allclose(abs(path), np.sqrt(order**2 / 0.09 - 1), rtol=1e-3)


def test_integrate_motion_loose_pedestal_lifts_only_above_its_weight():
    bolted = RotorParameters(2.0, 0.3)
    loose = bolted._replace(pedestal_mobility=3, seat_stiffness=200, seat_damping=5)
    reference = integrate_to_steady_state(bolted, UNBALANCE)
    seated = integrate_to_steady_state(loose._replace(weight=3), UNBALANCE)
    assert abs(seated - reference).max() < 0.02
    lifted = integrate_to_steady_state(loose._replace(weight=0.5, bolt_stiffness=0.4), UNBALANCE)
    assert abs(lifted.imag - reference.imag).max() > 0.2
    np.testing.assert_allclose(lifted.real, reference.real, atol=1e-9)
