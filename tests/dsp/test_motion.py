import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.dsp.motion import ShaftMotion

TURNS = np.delete(np.arange(200.0), [40, 41, 120])


def compute_run_up_times(turns):
    """Return the times of the angles for an initial 10 Hz and an acceleration of 2 Hz/s."""
    return np.sqrt(25 + turns) - 5


def test_interpolation_matches_closed_form_across_missed_pulses():
    motion, angles = ShaftMotion(compute_run_up_times(TURNS), TURNS), np.linspace(0, 199, 5000)
    np.testing.assert_allclose(
        motion.interpolate_times(angles), compute_run_up_times(angles), atol=2e-5
    )
    np.testing.assert_allclose(
        motion.interpolate_turns(compute_run_up_times(angles)), angles, atol=3e-4
    )
    assert motion.interpolate_turns(np.array([-0.01]))[0] == pytest.approx(-0.1, rel=0.01)


def test_slice_revolutions_restarts_the_angle():
    motion = ShaftMotion(
        compute_run_up_times(TURNS), TURNS, has_phase_reference=True
    ).slice_revolutions(39, 50)
    assert (motion.revolution_count, motion.has_phase_reference) == (11, True)
    np.testing.assert_allclose(
        motion.revolution_boundaries_s[[0, -1]], compute_run_up_times(np.array([39, 50]))
    )


@given(st.lists(st.floats(0.01, 10), min_size=2, max_size=12))
def test_interpolate_times_is_monotone(periods):
    motion = ShaftMotion(np.cumsum([0, *periods]), np.arange(len(periods) + 1.0))
    assert np.diff(motion.interpolate_times(np.linspace(0, len(periods), 300))).min() >= 0
