import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.dsp.framing import frame_signal, split_recording, split_segments
from shaftwise.recording import Recording


def test_frame_signal_count_spans_the_signal():
    frames = frame_signal(np.arange(200).reshape(2, 100), 10, count=4)
    assert frames.shape == (2, 4, 10)
    assert (frames[1, 0, 0], frames[1, -1, -1]) == (100, 199)


def test_frame_signal_count_limits_hopped_frames():
    assert frame_signal(np.arange(100), 10, hop=7, count=3)[:, 0].tolist() == [0, 7, 14]


@given(sample_count=st.integers(1, 500), segment_length=st.integers(1, 200))
def test_split_segments_partitions_the_indices(sample_count, segment_length):
    segments = split_segments(sample_count, segment_length)
    assert [index for segment in segments for index in segment] == list(range(sample_count))
    assert all(len(segment) == segment_length for segment in segments[:-1])
    assert min(sample_count, segment_length / 2) <= len(segments[-1]) < 1.5 * segment_length


def test_split_recording_keeps_every_sample():
    recording = Recording(np.arange(1000.0), fs=123.4)
    starts_s, segments = zip(*split_recording(recording, 2.0), strict=True)
    np.testing.assert_array_equal(np.hstack([s.samples for s in segments]), recording.samples)
    np.testing.assert_allclose(starts_s, [0, 2, 4, 6], atol=0.01)
