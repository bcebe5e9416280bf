import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.plot import style

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
PROTAN = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
DEUTAN = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]


@given(st.integers(1, 5000), st.integers(4, 300), st.integers(0, 99))
def test_downsample_trace_keeps_ends_and_extremes(length, limit, seed):
    trace = np.random.default_rng(seed).standard_t(2, length)
    x, y = style.downsample_trace(np.arange(length), trace, limit)
    assert len(x) <= limit
    assert np.all(np.diff(x) > 0)
    assert np.array_equal(trace[x], y)
    assert {0, length - 1, trace.argmin(), trace.argmax()} <= set(x)


def test_downsample_trace_keeps_isolated_spikes():
    trace = np.zeros(3_000_001, "float32")
    spikes = np.arange(7, len(trace), 29_989)
    trace[spikes] = np.resize([5, -5], len(spikes))
    x, _ = style.downsample_trace(np.arange(len(trace)), trace)
    assert set(spikes) <= set(x)


@pytest.mark.parametrize("vision", [np.eye(3), PROTAN, DEUTAN])
def test_palette_distinct_under_color_blindness(vision):
    rgb = np.array([list(bytes.fromhex(color[1:])) for color in style.PALETTE[:6]]) / 255
    perceived = np.clip(rgb**2.2 @ np.transpose(vision), 0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(perceived, 2)) > 0.15


def test_create_figure_subplots_share_axis_titles():
    layout = style.create_figure("Both", x="time (s)", y="g", rows=2).layout
    assert [layout[axis].title.text for axis in ("xaxis2", "yaxis2")] == ["time (s)", "g"]
