import numpy as np
import pytest

from shaftwise.features.envelope_bank import compute_envelope_bank
from shaftwise.features.family_search import FamilySearch

FS, SHAFT_HZ = 8000, 25.0


def compute_bank(samples):
    return compute_envelope_bank(samples, fs=FS, shaft_hz=SHAFT_HZ, max_order=48)


@pytest.mark.parametrize("revolution_count", [4, 30, 100])
def test_iterate_families_false_alarm_rate_on_noise(revolution_count):
    rng = np.random.default_rng(revolution_count)
    alarm_count = 0
    for _ in range(100):
        bank = compute_bank(rng.standard_normal(round(revolution_count * FS / SHAFT_HZ)))
        search = FamilySearch(bank, max_order=20, speed_tolerance=0.035)
        alarm_count += any(search.iterate_families([], false_alarm_rate=0.05))
    assert alarm_count <= 5


def test_compute_envelope_bank_modulation_depth():
    times = np.arange(4 * FS) / FS
    noise = np.random.default_rng(0).standard_normal(times.size)
    bank = compute_bank(noise * (1 + 0.3 * np.cos(2 * np.pi * 3.3 * SHAFT_HZ * times)))
    depths = bank.get_depths(bank.get_indices(np.array([3.3])))
    assert depths[bank.is_wide] == pytest.approx(0.3, rel=0.15)


def test_compute_envelope_bank_without_usable_band():
    assert compute_bank(np.zeros(FS)) is None
    noise = np.random.default_rng(0).standard_normal(1000)
    assert compute_envelope_bank(noise, fs=500, shaft_hz=SHAFT_HZ, max_order=48) is None
