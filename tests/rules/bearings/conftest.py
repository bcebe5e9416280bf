import numpy as np
import pytest
from scipy import signal

import shaftwise as sw


class Housing:
    """Synthesises an accelerometer on a housing with one resonance, without the simulator."""

    def __init__(self, *, rpm=1482, duration_s=2.5, fs=16_000, seed=0):
        self.rpm, self.fs, self.duration_s = rpm, fs, duration_s
        self.rng = np.random.default_rng(seed)
        self.times = np.arange(round(duration_s * fs)) / fs
        self.samples = 0.05 * self.rng.standard_normal(self.times.size)

    def add_lines(self, amplitudes_by_order):
        for order, amplitude in amplitudes_by_order.items():
            phase = self.rng.uniform(0, 2 * np.pi)
            self.samples += amplitude * np.sin(
                2 * np.pi * order * self.rpm / 60 * self.times + phase
            )
        return self

    def add_shaft(self):
        return self.add_lines({1: 0.02, 2: 0.008, 3: 0.004})

    def add_noise(self, rms):
        self.samples += rms * self.rng.standard_normal(self.times.size)
        return self

    def add_impacts(self, order, *, peak_g=1.0, load_order=0.0, jitter=0.003, ramp=0.0):
        """Add impacts at `order`, modulated at `load_order`, while the speed rises by `ramp`."""
        progress = self.times / self.duration_s
        turns = self.rpm / 60 * self.times * (1 + ramp * (progress - 1) / 2)
        counts = np.arange(0.3, turns[-1] * order - 0.3)
        impact_turns = (counts + self.rng.normal(0, jitter, counts.size)) / order
        force = np.zeros(self.times.size)
        loads = (1 + np.cos(2 * np.pi * load_order * impact_turns)) / 2
        force[np.searchsorted(turns[:-1], impact_turns)] = peak_g * loads
        return self._add_response(force)

    def add_knock(self, *, peak_g):
        return self._add_response(peak_g * signal.unit_impulse(self.times.size, "mid"))

    def _add_response(self, force):
        ring_times = self.times[:200]
        ring = np.exp(-900 * ring_times) * np.sin(2 * np.pi * 3300 * ring_times)
        self.samples += signal.fftconvolve(force, ring)[: self.times.size]
        return self

    def record(self, *, rpm_factor=1.0, unit="g"):
        return sw.Recording(self.samples, self.fs, rpm=self.rpm * rpm_factor, units=unit)


@pytest.fixture
def housing():
    return Housing
