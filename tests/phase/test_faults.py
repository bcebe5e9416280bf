"""The paper's projections, and the fault that a portrait names."""

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.phase.fault_markers import locate_fault_markers
from shaftwise.report.portrait import build_evidence
from shaftwise.simulate import rotor, studies

ANGLE = 2 * np.pi * np.arange(3000) / 40.3
NOISE = np.random.default_rng(0).normal(size=len(ANGLE))


def create_probe(samples, **options):
    return sw.Recording(samples, fs=24.7 * 40.3, rpm=1482, **{"units": "um"} | options)


def test_ltsa_coordinates_are_those_of_the_transformer():
    result = sw.portrait(
        studies.clipped_rub(0, 2000).recording, window=30, dimension=4, neighbours=8
    )
    vectors = np.lib.stride_tricks.sliding_window_view(result.embedded, 30)
    expected = sw.SOMLTSA(4, neighbourhood="som").fit_transform(vectors)
    correlations = np.corrcoef(result.ltsa_coordinates.T, expected.T)[:4, 4:]
    np.testing.assert_allclose(correlations, np.eye(4), atol=1e-3)


def test_projections_pair_1x_with_high_frequency():
    result = sw.portrait(create_probe(10 * np.sin(ANGLE) + 3 * np.sin(3 * ANGLE) + 0.2 * NOISE))
    frequencies_hz = np.array([projection.frequencies_hz for projection in result.projections])
    np.testing.assert_allclose(frequencies_hz / 24.7, [[1, 1], [1, 3], [1, 3]], rtol=0.01)
    assert result.ltsa_spectra.amplitudes.shape[0] == result.dimension
    projection = result.projections[1]
    assert (projection.x.std(), projection.y.std()) == pytest.approx((7.07, 2.12), rel=0.05)


def test_portrait_sine_is_healthy_only_with_unit_and_speed():
    recording = create_probe(10 * np.sin(ANGLE) + 0.2 * NOISE)
    result = sw.portrait(recording)
    assert (result.status, result.fault, result.fault_markers) == ("healthy", None, None)
    assert [projection.is_high_frequency for projection in result.projections] == [False]
    for incomplete in (recording.replace(units=None), recording.replace(rpm=None)):
        assert sw.portrait(incomplete).status == "incomplete"


def test_portrait_too_short_for_rules_is_incomplete():
    result = sw.portrait(create_probe((10 * np.sin(ANGLE) + 0.2 * NOISE)[:200]))
    assert (result.status, result.analysis, result.findings) == ("incomplete", None, ())
    assert result.pairs[0].amplitude == pytest.approx(10, rel=0.05)
    assert result.to_dict()["evidence"] == result.reason != ""
    assert result.plot().data
    assert build_evidence([result])


def test_portrait_compares_with_baseline():
    baseline = create_probe(4 * np.sin(ANGLE) + 0.2 * NOISE[::-1])
    result = sw.portrait(create_probe(10 * np.sin(ANGLE) + 0.2 * NOISE), baseline=baseline)
    assert (result.status, result.fault) == ("attention", "unbalance")


def test_portrait_takes_machine_options():
    result = sw.portrait(create_probe(10 * np.sin(ANGLE) + 0.2 * NOISE), danger="15 um")
    assert result.status == "danger"


@pytest.mark.parametrize(
    ("label", "marker_kind"),
    [
        ("rub", "impact"),
        ("oil_whirl", "poincare"),
        ("fluid_excitation", "poincare"),
    ],
)
def test_portrait_names_simulated_fault_as_analyze_does(label, marker_kind):
    recording = rotor.recording(label, seed=3, severity=0.8)
    result = sw.portrait(recording, channel="Y")
    assert label in [finding.fault for finding in result.findings]
    assert result.analysis.rows() == sw.analyze(recording.pick("Y")).rows()
    assert result.fault_markers.kind == marker_kind
    assert any(trace.legendgroup == "fault" for trace in result.plot().data)


@pytest.mark.parametrize("contact_angle", [0.1, 2, 4])
@pytest.mark.parametrize("sign", [1, -1])
def test_locate_fault_markers_finds_contact_angle(contact_angle, sign):
    # The corner of |sin| is an impulse of acceleration, once in each revolution.
    trajectory = 5 * np.sin(ANGLE) + sign * np.abs(np.sin((ANGLE - contact_angle) / 2))
    indices = locate_fault_markers("rub", trajectory, 40.3).indices.astype(int)
    assert len(indices) >= 70
    assert np.abs(np.angle(np.exp(1j * (ANGLE[indices] - contact_angle)))).max() < 0.16


def test_portrait_computes_nonlinear_measures_on_request():
    result = sw.portrait(create_probe(np.sin(ANGLE) + 0.1 * NOISE))
    result.plot(), result.to_dict(include_nonlinear=False)
    assert "nonlinear" not in vars(result)
    assert result.to_dict()["approximate_entropy"] > 0


def test_portrait_separates_measured_rub_from_normal(measured):
    directory = measured / "rotor" / "wuhan"
    for index in (0, 7, 13, 19):
        normal, rub = (
            sw.portrait(sw.read(directory / f"{label}_{index:02}.wav", rpm=1200))
            for label in ("normal", "rub")
        )
        assert (normal.fault, rub.fault) == (None, "rub")
        assert normal.harmonic_series_ratio < 0.15 < rub.harmonic_series_ratio
