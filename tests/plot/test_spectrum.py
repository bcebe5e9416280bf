import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.report.page import Page, write_page

CARRIER_HZ, SPACING_HZ = 412.3, 24.7
LINES = {24.7: 2.0, 49.4: 1.0, CARRIER_HZ: 1.5, CARRIER_HZ + SPACING_HZ: 0.6}
VELOCITY_AXIS = "xaxis2"
GET_CURSOR_POSITIONS = """() => (document.querySelector('.chart').layout.shapes ?? [])
    .filter(shape => shape.name === 'cursor').map(shape => shape.x0)"""
IS_HOVERING_NEAR = """x => [...document.querySelectorAll('.hovertext text')]
    .some(label => Math.abs(parseFloat(label.textContent) - x) < 6)"""


def get_trace(figure, name, x_axis):
    return next(t for t in figure.data if (t.name, t.xaxis) == (name, x_axis) and t.visible)


@given(st.floats(100, 900))
def test_plotted_peak_equals_line_amplitude(synthesize_casing, frequency_hz):
    figure = sw.analyze(synthesize_casing({24.7: 0.3, frequency_hz: 2.0})).plot()
    trace = get_trace(figure, "spectrum", "x2")
    assert max(trace.y) == pytest.approx(2.0, rel=0.01)
    assert trace.x0 + trace.dx * np.argmax(trace.y) == pytest.approx(frequency_hz, abs=trace.dx)


def test_plot_initial_axes(synthesize_casing):
    analysis = sw.analyze(synthesize_casing(LINES), bearing="6205")
    figure = analysis.plot(frequency_unit="orders", amplitude_scale="log", unit_system="imperial")
    trace = get_trace(figure, "spectrum", "x2")
    assert max(trace.y) == pytest.approx(2.0 / 25.4, rel=0.01)
    assert trace.dx * np.argmax(trace.y) == pytest.approx(1, abs=trace.dx)
    assert figure.layout[f"yaxis{trace.yaxis[1:]}"].type == "log"
    overlays = get_trace(figure, "forcing frequencies", "x2")
    bpfo_index = next(index for index, text in enumerate(overlays.text) if "BPFO" in text)
    assert overlays.x[bpfo_index] == pytest.approx(3.585, abs=0.005)
    with pytest.raises(sw.UsageError, match="frequency_unit"):
        analysis.plot(frequency_unit="rpm")


def test_envelope_spectrum_is_in_g():
    times = np.arange(32_768) / 16_384
    modulated = 9.80665 * (1 + 0.4 * np.sin(2 * np.pi * 88.6 * times)) * np.sin(2e4 * times)
    noise = np.random.default_rng(0).normal(0, 0.05, len(times))
    figure = sw.analyze(sw.Recording(modulated + noise, 16_384, units="m/s^2")).plot()
    assert max(get_trace(figure, "spectrum", "x4").y) == pytest.approx(0.4, rel=0.02)


@pytest.fixture
def page(synthesize_casing, tmp_path, open_report):
    figure = sw.analyze(synthesize_casing(LINES)).plot()
    write_page(Page("Spectra", "", [figure]), tmp_path / "spectra.html")
    return open_report(tmp_path / "spectra.html")


def get_axis(page, name, key):
    return page.evaluate(f"document.querySelector('.chart').layout.{name}.{key}")


def click_spectrum(page, x):
    """Click 3 pixels beside a position on the velocity spectrum's axis, and wait for the cursor."""
    previous_positions = page.evaluate(GET_CURSOR_POSITIONS)
    # Plotly redraws asynchronously, and takes two quick clicks for a double click.
    page.wait_for_timeout(500)
    box = page.locator(".nsewdrag[data-subplot='x2y4']").bounding_box()
    left = box["x"] + box["width"] * x / get_axis(page, VELOCITY_AXIS, "range[1]") + 3
    page.mouse.move(left, box["y"] + 60)
    page.wait_for_function(IS_HOVERING_NEAR, arg=x)
    page.mouse.click(left, box["y"] + 60)
    page.wait_for_function(f"({GET_CURSOR_POSITIONS})().length > {len(previous_positions)}")


def click_switch(page, label):
    page.locator(".updatemenu-button", has_text=label).click()


def test_harmonic_cursor_snaps_to_peak_and_follows_axis(page):
    click_spectrum(page, 24.7)
    assert page.evaluate(GET_CURSOR_POSITIONS)[:20] == pytest.approx(24.7 * np.arange(1, 21), 1e-3)
    assert "1.000x" in page.inner_text(".cursor-controls output")
    click_switch(page, "CPM")
    page.wait_for_function(f"({GET_CURSOR_POSITIONS})()[0] > 1000")
    assert page.evaluate(GET_CURSOR_POSITIONS)[0] == pytest.approx(1482, rel=1e-3)
    page.get_by_text("Clear").click()
    page.wait_for_function(f"!({GET_CURSOR_POSITIONS})().length")


def test_sideband_cursor(page):
    page.select_option(".cursor-controls select", "sidebands")
    click_spectrum(page, CARRIER_HZ)
    click_spectrum(page, CARRIER_HZ + SPACING_HZ)
    expected = CARRIER_HZ + SPACING_HZ * np.arange(-5, 6)
    assert page.evaluate(GET_CURSOR_POSITIONS) == pytest.approx(expected, abs=0.1)


def test_switches_are_independent(page):
    for label in ("Orders", "Log", "Imperial"):
        click_switch(page, label)
    page.wait_for_selector("text=in/s RMS")
    assert get_axis(page, VELOCITY_AXIS, "range[1]") == pytest.approx(40)
    assert get_axis(page, "yaxis5", "type") == "log"
    assert page.locator("text=mm/s RMS").count() == 0
    assert page.locator(".scatterlayer .trace path.js-line").count() >= 4
