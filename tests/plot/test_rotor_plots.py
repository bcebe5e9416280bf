import numpy as np
import pytest

import shaftwise as sw
from shaftwise.plot.holospectra import plot_full_spectrum
from shaftwise.plot.run_up import plot_polar

FS = 2560
TIMES_S = np.arange(10 * FS) / FS
RUN_UP_TURNS = 10 * TIMES_S + 2 * TIMES_S**2 + 0.4


def create_recording(turns, positions):
    pulses = np.clip(0.5 + 5 * np.sin(2 * np.pi * turns), 0, 1)
    return sw.Recording([positions.real, positions.imag], FS, tacho=pulses, units="um")


def create_circular_orbit(rotation, order=1.0, turns=24.63 * TIMES_S + 0.4):
    recording = create_recording(turns, 10j * np.exp(2j * np.pi * order * turns))
    return sw.orbit(recording, probe_angles=(0, 90), rotation=rotation)


def get_traces(figure, name):
    return [trace.x + 1j * trace.y for trace in figure.data if trace.name == name]


def test_plot_orbits_square_axes_and_keyphasor_blanks():
    figure = create_circular_orbit("ccw").plot()
    assert [axis.scaleanchor for axis in figure.select_yaxes()] == ["x", "x2", "x3"]
    assert len({axis.range for axis in (*figure.select_xaxes(), *figure.select_yaxes())}) == 1
    traces = zip(get_traces(figure, "orbit"), get_traces(figure, "keyphasor mark"), strict=True)
    for line, marks in traces:
        np.testing.assert_allclose(marks, [10j] * 8, atol=0.05)
        blank_ends = np.flatnonzero(np.isnan(line[:-1]) & ~np.isnan(line[1:])) + 1
        np.testing.assert_allclose(line[blank_ends], marks[1:])


@pytest.mark.parametrize("order", [1, 0.4329])
@pytest.mark.parametrize(("rotation", "sign"), [("ccw", 1), ("cw", -1)])
def test_plot_full_spectrum_side_and_peak_height(rotation, sign, order):
    figure = plot_full_spectrum(create_circular_orbit(rotation, order))
    points = np.concatenate(get_traces(figure, "forward") + get_traces(figure, "backward"))
    assert points[points.imag.argmax()] == pytest.approx(sign * order + 20j, abs=0.05)


def test_plot_order_spectrum_peak_between_bins():
    turns = 24.63 * TIMES_S + 0.4
    recording = create_recording(turns, 10 * np.exp(2j * np.pi * (3 + 0.5 / 64) * turns))
    result = sw.orders(recording)
    assert 2 * result.spectrum.amplitudes.max() < 18
    assert result.plot().data[0].y.max() == pytest.approx(20, rel=0.002)


@pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")
@pytest.mark.parametrize(("rotation", "sign"), [("ccw", 1), ("cw", -1)])
def test_plot_cascade_full_spectrum_side(rotation, sign):
    cascade = create_circular_orbit(rotation, turns=RUN_UP_TURNS).cascade
    spectra = [trace for trace in cascade.plot().data if trace.name == "spectrum"]
    for trace, rpm in zip(spectra, cascade.rpm, strict=True):
        assert trace.y.min() == pytest.approx(rpm, abs=1)
        assert trace.x[trace.y.argmax()] == pytest.approx(sign * rpm / 60, abs=0.5)
        assert trace.customdata.max() == pytest.approx(20, rel=0.02)


def test_plot_bode_and_polar_lag_direction():
    ratio = (10 + 4 * TIMES_S) / 30
    response = ratio**2 / (1 - ratio**2 + 0.2j * ratio) * np.exp(2j * np.pi * RUN_UP_TURNS - 0.5j)
    recording = create_recording(RUN_UP_TURNS, response)
    run_up = sw.orders(recording).run_up()
    bode = run_up.plot()
    assert bode.layout.yaxis.autorange == "reversed"
    assert get_traces(bode, "1x")[1].imag[[0, -1]] == pytest.approx([34, 198], abs=2)
    assert get_traces(bode, "overall")[0].imag.max() == pytest.approx(10, rel=0.02)
    layouts = [plot_polar(run_up, rotation=rotation).layout.polar for rotation in ("ccw", "cw")]
    assert [layout.angularaxis.direction for layout in layouts] == ["clockwise", "counterclockwise"]
    with pytest.raises(sw.ShaftwiseError) as caught:
        plot_polar(sw.orders(recording.replace(tacho=None)).run_up())
    assert caught.value.code == "polar_needs_keyphasor"
