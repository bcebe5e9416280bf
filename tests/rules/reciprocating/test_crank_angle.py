import numpy as np
import pytest
from scipy import constants, optimize

import shaftwise as sw
from shaftwise.simulate.compressor import compressor

FS, RPM = 16_000, 300
CYLINDER = (
    "bore_mm=200,stroke_mm=150,connecting_rod_mm=400,piston_rod_mm=45,mass_kg=60,clearance=0.12"
)
OPTIONS = {"machine_kind": "reciprocating", "tdc": 30, "cylinder": CYLINDER}
VALVE_EVENTS = ((40, 2, 4000), (120, 3, 3500), (225, 2, 4200), (300, 3, 3800))
HEAD_M2, CRANK_M2 = np.pi / 4 * 0.2**2, np.pi / 4 * (0.2**2 - 0.045**2)


def compute_travel_m(angles):
    return 0.075 * (1 - np.cos(angles)) + 0.4 - np.sqrt(0.4**2 - (0.075 * np.sin(angles)) ** 2)


def compute_gauge_pressures_pa(angles):
    """Return both ends of an ideal cylinder from 3 to 9 bar absolute, with n = 1.3."""
    head_fraction, is_outward = compute_travel_m(angles) / 0.15, np.sin(angles) > 0
    return [
        np.clip(
            np.where(is_expanding, 9 * (0.12 / volume) ** 1.3, 3 * (1.12 / volume) ** 1.3), 3, 9
        )
        * constants.bar
        - constants.atm
        for volume, is_expanding in (
            (0.12 + head_fraction, is_outward),
            (1.12 - head_fraction, ~is_outward),
        )
    ]


def compute_rod_load_n(angles):
    head, crank = compute_gauge_pressures_pa(angles)
    curvature = (
        sum(
            weight * compute_travel_m(angles + 1e-3 * k) for k, weight in ((-1, 1), (0, -2), (1, 1))
        )
        / 1e-6
    )
    return head * HEAD_M2 - crank * CRANK_M2 - 60 * curvature * (RPM * np.pi / 30) ** 2


def find_reversals_deg():
    return [
        np.degrees(optimize.brentq(compute_rod_load_n, *bounds))
        for bounds in ((0.1, 1.5), (3.2, 4.6))
    ]


def synthesize_compressor(
    events=VALVE_EVENTS, *, pressure_unit=None, cycle_deg=360, start_deg=108, seed=0
):
    """Return ringing events, given as (angle, g, Hz), and a tacho pulse 30° before dead centre."""
    degrees = start_deg + 6 * RPM * np.arange(3 * FS) / FS
    samples = 0.05 * np.random.default_rng(seed).standard_normal(len(degrees))
    for angle_deg, peak_g, hz in events:
        delays_s = (degrees - angle_deg) % cycle_deg / (6 * RPM)
        samples += peak_g * np.exp(-delays_s / 0.0015) * np.sin(2 * np.pi * hz * delays_s)
    channels, units = [samples], ["g"]
    if pressure_unit:
        pascals = {"bar": constants.bar, "psi": constants.psi, "kPa": 1000}[pressure_unit]
        # The crank end comes first, because the order of the channels must not matter.
        channels += [
            values / pascals for values in compute_gauge_pressures_pa(np.radians(degrees))[::-1]
        ]
        units += [pressure_unit] * 2
    return sw.Recording(channels, FS, units=units, tacho=5.0 * ((degrees + 30) % 360 < 10))


def get_codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


def get_angle_errors(angles_deg, expected_deg):
    return np.abs((np.array(angles_deg) - expected_deg + 180) % 360 - 180)


@pytest.mark.parametrize("unit", ["bar", "psi", "kPa"])
def test_compute_indicator_diagram_matches_closed_forms(unit):
    analysis = sw.analyze(synthesize_compressor(pressure_unit=unit), **OPTIONS)
    assert analysis.status == "healthy"
    indicator = analysis.attachments[0]
    efficiency = 1 - 0.12 * (3 ** (1 / 1.3) - 1)
    work_per_m3 = 1.3 / 0.3 * 3e5 * efficiency * (3 ** (0.3 / 1.3) - 1)
    for trace, end, area in zip(
        indicator.traces, ("crank", "head"), (CRANK_M2, HEAD_M2), strict=True
    ):
        assert trace.end == end
        assert trace.indicated_power_kw == pytest.approx(
            work_per_m3 * area * 0.15 * 5e-3, rel=0.003
        )
        assert (trace.compression_exponent, trace.expansion_exponent) == pytest.approx(
            (1.3, 1.3), abs=0.005
        )
    expected = compute_rod_load_n(np.radians(np.arange(360)))
    assert indicator.rod_load_n == pytest.approx(expected, abs=0.003 * expected.max())
    assert indicator.reversals_deg == pytest.approx(find_reversals_deg(), abs=0.2)
    assert len(indicator.rows()) == 720
    assert {"Rod load", "Reversal"} <= {trace.name for trace in indicator.plot().data}


def test_compute_indicator_diagram_without_geometry():
    analysis = sw.analyze(synthesize_compressor(pressure_unit="bar"), machine_kind="reciprocating")
    assert "indicator_needs_geometry" in get_codes(analysis.diagnostics)
    assert analysis.attachments[0].rod_load_n is None
    assert len(analysis.attachments[0].plot().data) == 2


@pytest.mark.parametrize(
    ("delay_deg", "code"), [(6, "knock_at_reversal"), (130, "knock_off_reversal")]
)
def test_evaluate_crank_angle_knock_and_reversal(delay_deg, code):
    angle_deg = find_reversals_deg()[0] + delay_deg
    recording = synthesize_compressor((*VALVE_EVENTS, (angle_deg, 7, 900)), pressure_unit="bar")
    (finding,) = sw.analyze(recording, **OPTIONS).findings
    assert get_codes(finding.details)[1] == code
    assert finding.details[0].values["angles_deg"] == pytest.approx([angle_deg], abs=2)
    names = {trace.name for trace in finding.figure_data.plot().data}
    assert {"This recording", "Head end", "Crank end", "Rod load"} <= names


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("fault", ["normal", "knock", "valve_leak"])
def test_evaluate_crank_angle_random_machine_with_tacho(models, fault, seed):
    case = models.draw_compressor(fault, seed)
    baseline = models.draw_compressor("normal", seed, mounting=1).recording
    analysis = sw.analyze(case.recording, baseline=baseline, **case.options)
    if fault == "normal":
        assert analysis.status == "healthy"
        return
    (finding,) = analysis.findings
    values = finding.details[0].values
    angles_deg = (
        values["angles_deg"] if fault == "knock" else (values["start_deg"], values["stop_deg"])
    )
    assert finding.fault == fault
    assert get_angle_errors(angles_deg, case.angles_deg).max() <= (5 if fault == "knock" else 30)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ["normal", "knock", "valve_leak"])
def test_evaluate_crank_angle_without_marker_or_speed(models, fault, seed):
    keyed = models.draw_compressor(fault, seed).recording
    baseline = models.draw_compressor("normal", seed, mounting=1).recording.replace(tacho=None)
    analysis = sw.analyze(
        keyed.replace(tacho=None), baseline=baseline, machine_kind="reciprocating"
    )
    assert (analysis.findings[0].fault if analysis.findings else analysis.status) == fault.replace(
        "normal", "healthy"
    )
    (note,) = (item for item in analysis.diagnostics if item.code == "cycle_from_envelope")
    assert note.values["rpm"] == pytest.approx(sw.shaft_speed(keyed).rpm, rel=0.005)


@pytest.mark.parametrize(("rpm", "baseline_rpm"), [(80, None), (100, 100), (120, 80), (80, 120)])
def test_evaluate_crank_angle_simulated_compressor(rpm, baseline_rpm):
    baseline = baseline_rpm and compressor(rpm=baseline_rpm, duration_s=4, seed=1)
    normal, knock = (
        sw.analyze(
            compressor(rpm=rpm, fault=fault, duration_s=4, seed=rpm),
            baseline=baseline,
            machine_kind="reciprocating",
        )
        for fault in ("normal", "knock")
    )
    assert (normal.status, knock.findings[0].fault) == ("healthy", "knock")


def test_evaluate_crank_angle_intermittent_knock():
    recording = synthesize_compressor()
    knocks = synthesize_compressor([(170, 7, 900)], cycle_deg=3 * 360)
    recording = recording.replace(samples=recording.samples + knocks.samples)
    assert sw.analyze(recording, machine_kind="reciprocating").findings[0].fault == "knock"


def test_evaluate_crank_angle_single_disturbance_is_no_knock():
    recording = synthesize_compressor()
    knocks = synthesize_compressor([(2000, 7, 900)], cycle_deg=100 * 360)
    recording = recording.replace(samples=recording.samples + knocks.samples)
    assert not sw.analyze(recording, machine_kind="reciprocating").findings


def test_evaluate_crank_angle_four_stroke_baseline_starts_in_other_revolution():
    events = (*VALVE_EVENTS, (400, 5, 700))
    recording = synthesize_compressor(events, cycle_deg=720)
    baseline = synthesize_compressor(events, cycle_deg=720, start_deg=468, seed=1)
    analysis = sw.analyze(recording, baseline=baseline, machine_kind="reciprocating", cycle_revs=2)
    assert analysis.status == "healthy"


def test_evaluate_crank_angle_missing_valve_event():
    recording, baseline = synthesize_compressor(VALVE_EVENTS[1:]), synthesize_compressor(seed=1)
    (finding,) = sw.analyze(recording, baseline=baseline, **OPTIONS).findings
    assert finding.fault == "cycle_change"
    assert finding.details[0].values["angle_deg"] == pytest.approx(42, abs=4)


@pytest.mark.parametrize("gain", [0.7, 1.4])
def test_evaluate_crank_angle_gain_alone_is_no_finding(gain):
    recording, baseline = synthesize_compressor(), synthesize_compressor(seed=1)
    recording = recording.replace(samples=gain * recording.samples)
    assert not sw.analyze(recording, baseline=baseline, **OPTIONS).findings


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda recording: recording.crop(0, 0.35).replace(rpm=RPM), "cycle_not_found"),
        (lambda _: synthesize_compressor(()).replace(tacho=None, rpm=RPM), "cycle_not_found"),
        (lambda recording: recording.replace(fs=3000), "crank_band_too_narrow"),
        (lambda recording: recording.replace(units="um"), "impact_channel_required"),
    ],
)
def test_evaluate_crank_angle_skipped_is_not_healthy(change, code):
    analysis = sw.analyze(change(synthesize_compressor()), machine_kind="reciprocating")
    assert code in get_codes(analysis.diagnostics)
    assert analysis.status != "healthy"
    assert "knock" not in analysis.checked


def test_evaluate_crank_angle_measured_air_compressor(measured):
    entries = sw.read_manifest(measured / "rigs" / "air-compressor" / "manifest.csv")
    entries = [entry for entry in entries if entry.condition == "original"]
    baseline_entry = next(entry for entry in entries if entry.label == "normal")
    baseline, alarms = baseline_entry.read(), {True: [], False: []}
    for entry in entries:
        if entry is not baseline_entry:
            analysis = sw.analyze(entry.read(), baseline=baseline, machine_kind="reciprocating")
            alarms[entry.label == "normal"].append(analysis.status in ("attention", "danger"))
    assert np.mean(alarms[False]) >= 0.8
    assert sum(alarms[True]) <= 1
