"""The rotor rules on a casing's accelerometer, with signals of lines and noise."""

import numpy as np
import pytest
from scipy import fft

import shaftwise as sw

RPM = 1487.0
HEALTHY_ORDERS = {1: 3.5, 2: 0.6, 3: 0.3}
# Its B/C boundary is 7.1 mm/s, so that only a pattern can cause a finding.
LARGE_MACHINE = {"group": 1, "support": "flexible"}

pytestmark = pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")


@pytest.fixture(scope="module")
def record_casing(synthesize_casing):
    """Record velocities in mm/s RMS, by order and by hertz, with a stated speed 2% too high."""

    def record(orders, *, tones=None, duration_s=4, seed=0):
        lines = {order * RPM / 60: velocity for order, velocity in orders.items()} | (tones or {})
        return synthesize_casing(lines, rpm=1.02 * RPM, duration_s=duration_s, seed=seed)

    return record


def get_faults(recording, **options):
    return [finding.fault for finding in sw.analyze(recording, **LARGE_MACHINE | options).findings]


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        pytest.param(HEALTHY_ORDERS | {4: 0.9, 5: 5, 6: 1, 10: 2}, [], id="vanes with sidebands"),
        pytest.param(HEALTHY_ORDERS | {3: 0.5, 4: 0.45, 7: 0.5}, [], id="a few harmonics"),
        pytest.param({1: 0.5, 2: 0.6, 6: 4}, [], id="only vane pass is large"),
        pytest.param({1: 0.7, 2: 0.5}, [], id="low-level 2x"),
        pytest.param(HEALTHY_ORDERS | {0.42: 1.6, 0.84: 1.2, 1.26: 0.6}, [], id="belt"),
        pytest.param(HEALTHY_ORDERS | {0.508: 2}, [], id="a neighbour near 1/2x"),
        pytest.param(HEALTHY_ORDERS | {0.46: 3}, ["oil_whirl"], id="whirl"),
        pytest.param(HEALTHY_ORDERS | {0.73: 8}, ["subsynchronous"], id="excessive 0.73x"),
        pytest.param(HEALTHY_ORDERS | {0.5: 2}, ["rub", "looseness"], id="1/2x"),
        pytest.param({1: 6, 2: 5, 3: 2, 4: 0.3}, ["misalignment"], id="1x, 2x and 3x"),
        pytest.param({order: 6 / order for order in range(1, 11)}, ["looseness"], id="series"),
        pytest.param(
            {order: 4 / order**0.5 for order in range(1, 11)} | {2: 4.5},
            ["looseness"],
            id="series from 2x",
        ),
    ],
)
def test_analyze_casing_signatures(record_casing, orders, expected):
    assert get_faults(record_casing(orders)) == expected


def test_analyze_judges_2x_in_velocity(record_casing):
    """This 2x is 80% of 1x in acceleration."""
    assert get_faults(record_casing({1: 5, 2: 2})) == []


def test_analyze_judges_pattern_below_user_limit(record_casing):
    recording = record_casing({1: 1, 2: 1.2})
    assert get_faults(recording) == []
    assert get_faults(recording, alert="1.5 mm/s") == ["misalignment"]


@pytest.mark.parametrize(("axial_2x", "expected"), [(4, "unbalance"), (14, "misalignment")])
def test_analyze_ranks_largest_channel_first(record_casing, axial_2x, expected):
    radial, axial = record_casing({1: 10, 2: 1}), record_casing({1: 2, 2: axial_2x})
    samples = np.vstack([radial.samples, axial.samples])
    faults = get_faults(sw.Recording(samples, radial.fs, rpm=RPM, units="g"))
    assert faults[0] == expected
    assert set(faults) == {"unbalance", "misalignment"}


def test_analyze_mains_near_2x_is_not_misalignment(record_casing):
    assert get_faults(record_casing(HEALTHY_ORDERS, tones={50: 5}, duration_s=1)) == []


@pytest.mark.parametrize(("duration_s", "is_unresolved"), [(1, True), (4, False)])
def test_analyze_notes_unresolved_mains(record_casing, duration_s, is_unresolved):
    recording = record_casing(HEALTHY_ORDERS | {2: 5}, duration_s=duration_s)
    (finding,) = sw.analyze(recording, **LARGE_MACHINE).findings
    assert ("unresolved_2x" in [detail.code for detail in finding.details]) == is_unresolved


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("compute_gain", "rms_g", "is_flow"),
    [
        pytest.param(lambda hz: 1 / np.maximum(hz, 0.3), 0.1, False, id="drift"),
        pytest.param(lambda hz: 1 / (1 + ((hz - 15) / 0.8) ** 2), 0.03, False, id="resonance"),
        pytest.param(lambda hz: (hz > 8) & (hz < 19), 0.03, True, id="band"),
    ],
)
def test_analyze_low_frequency_noise(record_casing, compute_gain, rms_g, is_flow, seed):
    recording = record_casing(HEALTHY_ORDERS | {0.95: 0.8, 1.05: 0.4}, seed=seed)
    white = np.random.default_rng(seed + 9).standard_normal(recording.sample_count)
    noise = fft.irfft(fft.rfft(white) * compute_gain(fft.rfftfreq(len(white), 1 / recording.fs)))
    recording = recording.replace(samples=recording.samples + rms_g * noise / noise.std())
    assert get_faults(recording) == (["fluid_excitation"] if is_flow else [])


def test_analyze_low_level_1x_must_double(record_casing):
    baseline = record_casing({1: 0.5})
    assert "unbalance" not in get_faults(record_casing({1: 0.85}), baseline=baseline)
    assert get_faults(record_casing({1: 1.3}), baseline=baseline) == ["unbalance"]
