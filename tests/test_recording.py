import pickle

import numpy as np
import pytest

import shaftwise as sw


def test_recording_is_immutable():
    samples = np.arange(8.0)
    recording = sw.Recording(samples, fs=4)
    samples[0] = 99
    assert recording.samples[0, 0] == 0
    with pytest.raises(ValueError, match="read-only"):
        recording.samples[0, 0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        recording.fs = 8


def test_pick_and_crop_keep_metadata():
    samples = np.arange(16.0).reshape(2, 8)
    recording = sw.Recording(
        samples, fs=4, rpm=60, channels=["X", "Y"], units=["um", "g"], tacho=range(8)
    )
    segment = pickle.loads(pickle.dumps(recording.pick("y").crop(0.5, 1.5)))
    assert (segment.samples.tolist(), segment.tacho.tolist()) == ([[10, 11, 12, 13]], [2, 3, 4, 5])
    assert (segment.channels, segment.units, segment.rpm) == (("Y",), ("g",), 60)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([1, 2], {"fs": None}, "no sampling rate"),
        ([1, 2], {"fs": 0}, "`fs` must be a positive number"),
        ([1, 2], {"rpm": np.nan}, "`rpm` must be a positive number"),
        ([], {}, "has shape"),
        (np.ones((100, 2)), {}, r"Pass samples as \(channels, n\)"),
        ([[1, 2], [1]], {}, "different lengths"),
        ([1j, 2], {}, "real numbers"),
        ([1, 2], {"channels": ["a", "b"]}, "channels has 2 items"),
        ([1, 2], {"tacho": [1, 2, 3]}, "`tacho` must be one signal"),
    ],
)
def test_recording_rejects_invalid_argument(samples, options, message):
    with pytest.raises(sw.ShaftwiseError, match=message):
        sw.Recording(samples, **{"fs": 1} | options)


def test_in_units_converts_only_stated_units():
    recording = sw.Recording(np.ones((3, 8)), fs=4, units=["g", None, "mil"])
    converted = recording.in_units(["m/s^2", "mm/s", None])
    assert converted.samples[:, 0] == pytest.approx([9.80665, 1, 1])
    assert converted.units[1:] == ("mm/s", "mil")
    with pytest.raises(sw.ShaftwiseError, match="cannot be converted"):
        recording.in_units(["mm/s", None, None])


def test_in_units_takes_one_unit_for_all_channels():
    recording = sw.Recording(np.ones((2, 8)), fs=4, units=["mil", "mm"])
    assert recording.in_units("um").samples[:, 0] == pytest.approx([25.4, 1000])


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda recording: recording.in_units(["g", "g"]), id="in_units"),
        pytest.param(lambda recording: recording.pick([]), id="pick"),
        pytest.param(lambda recording: recording.crop(np.nan), id="crop"),
        pytest.param(lambda recording: recording.replace(speed=3), id="replace"),
    ],
)
def test_recording_methods_reject_invalid_argument(call):
    with pytest.raises(sw.UsageError):
        call(sw.Recording(np.ones(8), fs=4))


def test_memoize_is_shared_until_the_tacho_changes():
    calls = []

    def count_tacho_samples(recording):
        calls.append(recording)
        return len(recording.tacho)

    recording = sw.Recording(np.ones((2, 8)), fs=4, tacho=range(8))
    same_tacho = [recording, recording.pick(0), recording.replace(rpm=60)]
    assert [variant.memoize(count_tacho_samples) for variant in same_tacho] == [8, 8, 8]
    assert len(calls) == 1
    assert recording.crop(1).memoize(count_tacho_samples) == 4
