import pytest

import shaftwise as sw


def analyze_outer_race(housing, peak_g, **options):
    recording = housing().add_shaft().add_impacts(3.585, peak_g=peak_g).record()
    return sw.analyze(recording, bearing="6205", **options)


def test_assess_damage_follows_impact_level(housing):
    analyses = [analyze_outer_race(housing, peak_g) for peak_g in (0.5, 1, 5, 25)]
    severities = [analysis.findings[0].severity for analysis in analyses]
    assert severities == sorted(severities)
    assert (analyses[0].status, analyses[-1].status) == ("attention", "danger")


def test_assess_damage_measures_impact_peak(housing):
    (finding,) = analyze_outer_race(housing, 5).findings
    (levels,) = [item.values for item in finding.details if item.code == "bearing_damage_levels"]
    assert levels["peak_g"] == pytest.approx(5, rel=0.2)


def test_assess_damage_is_independent_of_unit(housing):
    recording = housing().add_shaft().add_impacts(3.585).record()
    converted = sw.Recording(9.80665 * recording.samples, recording.fs, rpm=1482, units="m/s^2")
    assert sw.analyze(converted).severity == pytest.approx(sw.analyze(recording).severity, rel=1e-3)


def test_assess_damage_without_unit_needs_baseline_for_danger(housing):
    recording = housing().add_shaft().add_impacts(3.585, peak_g=25).record(unit=None)
    baseline = housing(seed=1).add_shaft().record(unit=None)
    assert sw.analyze(recording).status == "attention"
    assert sw.analyze(recording, baseline=baseline).status == "danger"


@pytest.mark.parametrize(
    ("noise_g", "baseline_noise_g", "expected"),
    [(1.5, None, True), (0.3, None, False), (0.3, 0.0, True), (1.5, 1.2, False)],
)
def test_evaluate_lubrication_level_and_growth(housing, noise_g, baseline_noise_g, expected):
    baseline = None
    if baseline_noise_g is not None:
        baseline = housing(seed=1).add_shaft().add_noise(baseline_noise_g).record()
    analysis = sw.analyze(housing().add_shaft().add_noise(noise_g).record(), baseline=baseline)
    assert ("lubrication" in [finding.fault for finding in analysis.findings]) == expected


def test_evaluate_lubrication_ignores_tones_and_defects(housing):
    tonal = housing().add_shaft().add_lines({101: 2.0, 202: 2.0}).record()
    for analysis in (sw.analyze(tonal), analyze_outer_race(housing, 25)):
        assert "lubrication" not in [finding.fault for finding in analysis.findings]


@pytest.mark.parametrize(("noise_g", "expected"), [(0.0, False), (1.5, True)])
def test_evaluate_lubrication_ignores_one_knock(housing, noise_g, expected):
    machine = housing().add_shaft().add_noise(noise_g)
    machine.samples[machine.times.size // 2] += 300
    analysis = sw.analyze(machine.record())
    findings = [finding for finding in analysis.findings if finding.fault == "lubrication"]
    assert bool(findings) == expected
    for finding in findings:
        # Three quarters of the white noise lie above 2 kHz.
        assert finding.value == pytest.approx(noise_g * 0.75**0.5, rel=0.1)
