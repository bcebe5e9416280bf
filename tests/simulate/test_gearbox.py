import numpy as np
import pytest
from scipy import signal

from shaftwise.errors import UsageError
from shaftwise.simulate.gearbox import FAULTS, TEETH, gearbox


def measure_power(fault, order):
    """Return the largest line within 3% of an order, as the geometric mean of six mountings."""
    peaks = []
    for seed in range(6):
        recording = gearbox(fault, seed=seed)
        hz, power = signal.welch(recording.samples[0], recording.fs, "flattop", 12_800)
        peaks.append(power[abs(hz / 25 / order - 1) < 0.03].max())
    return np.exp(np.log(peaks).mean())


@pytest.mark.parametrize(
    ("fault", "order", "expected_ratio"),
    [("unbalance", 1, 4), ("misalignment", 3, 4), ("wear", 3 * TEETH, 1.5 * 3**1.2)],
)
def test_gearbox_fault_raises_its_order(fault, order, expected_ratio):
    amplitude_ratio = np.sqrt(measure_power(fault, order) / measure_power("normal", order))
    assert amplitude_ratio == pytest.approx(expected_ratio, rel=0.3)


def test_gearbox_unknown_fault_lists_choices():
    with pytest.raises(UsageError) as raised:
        gearbox("rust")
    assert raised.value.code == "unknown_simulated_fault"
    assert raised.value.diagnostic.values["choices"] == list(FAULTS)
