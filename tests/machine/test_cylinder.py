import numpy as np
import pytest

from shaftwise.machine.cylinder import Cylinder, compute_piston_motion, compute_polytropic_pressure

ANGLES = np.linspace(0, 2 * np.pi, 7201)


def test_compute_piston_motion_matches_triangle_and_derivatives():
    motion = compute_piston_motion(ANGLES, rpm=300, stroke_m=0.2, connecting_rod_m=0.35)
    pin_distance = 0.45 - motion.travel_m
    # The law of cosines, in the triangle of crank, connecting rod and cylinder axis.
    rod_squared = pin_distance**2 + 0.1**2 - 0.2 * pin_distance * np.cos(ANGLES)
    assert rod_squared == pytest.approx(0.35**2)
    times_s = ANGLES / (10 * np.pi)
    velocity = np.gradient(motion.travel_m, times_s, edge_order=2)
    assert motion.velocity_m_s == pytest.approx(velocity, abs=1e-5)
    acceleration = np.gradient(motion.velocity_m_s, times_s, edge_order=2)
    assert motion.acceleration_m_s2 == pytest.approx(acceleration, abs=1e-3)


def test_compute_polytropic_pressure_work_matches_closed_form():
    stroke_fraction = (1 - np.cos(ANGLES)) / 2
    pressure = compute_polytropic_pressure(
        stroke_fraction, np.pi > ANGLES, suction=2, discharge=6, clearance=0.1, exponent=1.3
    )
    volumetric_efficiency = 1 - 0.1 * (3 ** (1 / 1.3) - 1)
    expected = 1.3 / 0.3 * 2 * volumetric_efficiency * (3 ** (0.3 / 1.3) - 1)
    assert -np.trapezoid(pressure, stroke_fraction) == pytest.approx(expected, rel=1e-5)


def test_cylinder_parse_imperial_units():
    cylinder = Cylinder.parse(
        {"bore_in": 10, "stroke_in": 8, "connecting_rod_in": 20, "piston_rod_in": 2, "mass_lb": 100}
    )
    assert cylinder.mass_kg == pytest.approx(45.359237)
    assert cylinder.get_area_m2("crank") == pytest.approx(24 * np.pi * 0.0254**2)
    volumes = cylinder.compute_volume_m3(np.array([0, np.pi]), "head")
    assert volumes == pytest.approx([0, 200 * np.pi * 0.0254**3])
