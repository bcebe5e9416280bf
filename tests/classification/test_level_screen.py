import numpy as np
import pytest

import shaftwise as sw
from shaftwise.classification.level_screen import may_reach_danger_level


@pytest.mark.parametrize("fs", [2560, 5000, 48_000])
@pytest.mark.parametrize("hz", [3, 24.5, 950])
@pytest.mark.parametrize(("velocity_mm_s", "expected"), [(11.5, True), (5, False)])
def test_may_reach_danger_level_of_sine(fs, hz, velocity_mm_s, expected):
    phase = 2 * np.pi * hz * np.arange(2 * fs + 7) / fs
    samples = velocity_mm_s / 1000 * 2 * np.pi * hz * np.sqrt(2) * np.sin(phase) + 9.81
    recording = sw.Recording(samples, fs=fs, rpm=1470, units="m/s^2")
    assert may_reach_danger_level(recording, [samples.std()]) is expected
