import numpy as np
import pytest

from shaftwise.recording import Recording


@pytest.fixture(scope="session")
def record_ellipses():
    """Record ellipses, each (order, major, minor, tilt_deg, start_deg), with a pair of probes.

    A negative minor axis runs clockwise. `start_deg` is the parametric angle from the major axis at
    a keyphasor mark. `turns` and `offset` may be functions of time.
    """

    def record(
        ellipses,
        *,
        hz=24.63,
        fs=2560,
        seconds=2.0,
        angles=(0, 90),
        snr_db=None,
        tacho=True,
        turns=None,
        offset=0j,
        seed=0,
        **options,
    ):
        times_s = np.arange(round(seconds * fs)) / fs
        shaft_turns = hz * times_s - 0.3 * tacho if turns is None else turns(times_s)
        positions = np.zeros(len(times_s), dtype=complex)
        for order, major, minor, tilt_deg, start_deg in ellipses:
            phase = 2 * np.pi * order * shaft_turns + np.radians(start_deg)
            ellipse = major * np.cos(phase) + 1j * minor * np.sin(phase)
            positions += ellipse * np.exp(1j * np.radians(tilt_deg))
        positions += offset(times_s) if callable(offset) else offset
        samples = np.array([(positions * np.exp(-1j * np.radians(angle))).real for angle in angles])
        if snr_db is not None:
            noise = np.random.default_rng(seed).normal(size=samples.shape)
            samples += noise * samples.std(axis=1, keepdims=True) * 10 ** (-snr_db / 20)
        pulses = -5.0 * (shaft_turns % 1 < 0.1) if tacho else None
        options = {"rpm": None if tacho else 60 * hz, "units": "um"} | options
        return Recording(samples, fs, tacho=pulses, **options)

    return record
