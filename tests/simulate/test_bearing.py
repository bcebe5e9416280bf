import numpy as np
import pytest
from scipy import signal

from shaftwise.errors import UsageError
from shaftwise.simulate.bearing import bearing


@pytest.mark.parametrize(
    ("fault", "order"),
    [("outer_race", 3.585), ("inner_race", 5.415), ("ball", 4.714), ("cage", 0.398)],
)
def test_bearing_envelope_spectrum_has_defect_order(fault, order):
    recording = bearing(fault, rpm=1500)
    highpass = signal.butter(4, 2000, "high", fs=recording.fs, output="sos")
    envelope = abs(signal.hilbert(signal.sosfilt(highpass, recording.samples[0])))
    hz, power = signal.periodogram(envelope, recording.fs, "hann")
    is_near = abs(hz / (25 * order) - 1) < 0.06
    assert hz[is_near][power[is_near].argmax()] == pytest.approx(25 * order, rel=0.015)
    assert power[is_near].max() > 20 * np.median(power[hz < 300])


def test_bearing_is_determined_by_seed():
    first, repeated, other = (bearing(duration_s=0.2, seed=seed).samples for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "value"), [("rpm", 0), ("fs", 500), ("severity", -1), ("duration_s", 1e-9)]
)
def test_bearing_invalid_argument_is_named(name, value):
    with pytest.raises(UsageError, match=f"`{name}"):
        bearing(**{name: value})
