import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.errors import SignalError, UsageError, collect_warnings
from shaftwise.simulate import lorenz, rotor, studies

INDICES = np.arange(3000)
ANGLE = 2 * np.pi * INDICES / 23.3
SINE = np.sin(ANGLE)
NOISE = np.random.default_rng(0).standard_normal(len(INDICES))


def compute_portrait(samples, rpm=None, **options):
    return sw.portrait(sw.Recording(samples, fs=1000, rpm=rpm), **options)


def compute_snr_db(clean, estimate):
    return 10 * np.log10(clean.var() / np.mean(np.square(clean - estimate)))


def compute_radii(pair):
    return np.hypot(pair.x, pair.y)


@pytest.mark.parametrize(("name", "dimension"), [("lorenz", 3), ("wandering_rub", 8)])
def test_portrait_denoises_studies_to_22_db(name, dimension):
    recording, clean = studies.STUDIES[name](7)
    result = sw.portrait(recording)
    assert compute_snr_db(clean, result.denoised) > 22
    assert result.dimension == dimension


def test_portrait_fluid_excitation_is_modulated_ring():
    result = sw.portrait(studies.fluid(7).recording)
    first, *others = result.pairs
    power = np.abs(np.fft.fft(first.x + 1j * first.y)) ** 2
    is_near_1x = np.abs(np.fft.fftfreq(len(power), 1 / result.coordinate_fs) - 11416 / 60) < 12
    assert power[is_near_1x].sum() / power.sum() > 0.98
    assert (result.window, result.dimension, first.label) == (30, 6, "1x, 190.3 Hz")
    assert compute_radii(first).std() / compute_radii(first).mean() == pytest.approx(0.25, abs=0.04)
    assert all(pair.label.startswith("broad band") for pair in others)


@pytest.mark.parametrize("order", [2, 3, 5, 0.43])
def test_portrait_tone_is_circle_of_its_amplitude(order):
    result = compute_portrait(
        4 * SINE + 1.2 * np.sin(order * ANGLE + 1) + 0.1 * NOISE, rpm=60_000 / 23.3
    )
    for pair, expected_order, amplitude in zip(result.pairs, (1, order), (4, 1.2), strict=True):
        assert pair.order == pytest.approx(expected_order, rel=0.003)
        assert pair.label.startswith(f"{expected_order}x, ")
        assert compute_radii(pair).mean() == pytest.approx(amplitude, rel=0.02)
        assert pair.amplitude == pytest.approx(amplitude, rel=0.02)
        assert compute_radii(pair).std() < 0.1 * amplitude


def test_portrait_sine_has_no_second_pair():
    assert len(compute_portrait(SINE + 0.2 * NOISE).pairs) == 1
    first, second = compute_portrait(SINE + 0.2 * NOISE, dimension=4).pairs
    assert second.amplitude < 0.02 * first.amplitude


@given(st.integers(0, 10**6), st.integers(400, 3000), st.sampled_from([None, 30, 100]))
def test_portrait_white_noise_has_no_structure(seed, length, window):
    noise = np.random.default_rng(seed).standard_normal(length + 3 * (window or 0))
    result = compute_portrait(noise, window=window)
    assert (result.summary, result.pairs, result.coordinates.shape[1]) == ("no structure", (), 0)
    assert result.diagnostics == ()
    np.testing.assert_allclose(result.denoised, noise.mean())


@settings(max_examples=12)
@given(st.floats(5, 600), st.floats(-20, 20), st.integers(0, 500), st.booleans())
def test_portrait_sine_at_any_scale_and_period(period, exponent, extra, has_rpm):
    scale, indices = 10.0**exponent, np.arange(max(round(12 * period), 600) + extra)
    clean = scale * (5 + np.sin(2 * np.pi * indices / period))
    samples = clean + scale * np.random.default_rng(extra).normal(0, 0.1, len(indices))
    result = compute_portrait(samples, rpm=61_000 / period if has_rpm else None)
    (pair,) = result.pairs
    assert pair.frequency_hz == pytest.approx(1000 / period, rel=0.01)
    assert pair.amplitude == pytest.approx(scale, rel=0.03)
    assert result.window * result.decimation >= 0.95 * period
    assert result.residual.std() == pytest.approx(0.1 * scale, rel=0.2)
    assert compute_snr_db(clean, result.denoised) > 23


@pytest.mark.parametrize(
    ("samples", "period", "amplitude"),
    [
        pytest.param(SINE, 23.3, 1, id="clean"),
        pytest.param(np.round(8 * SINE).astype(np.int16), 23.3, 8, id="quantised"),
        pytest.param(np.tile([0.0, 1, 0, -1], 700), 4, 1, id="four points"),
        pytest.param(np.sin(INDICES * np.pi / 4) + 0.02 * NOISE, 8, 1, id="8 per revolution"),
        pytest.param(np.sin(INDICES * np.pi / 5), 10, 1, id="10 per revolution"),
        pytest.param(SINE + 0.05 * NOISE + 1e6 * (INDICES == 999), 23.3, 1, id="outlier"),
        pytest.param(SINE + 0.05 * NOISE + 40 * (INDICES > 1234), 23.3, 1, id="step"),
        pytest.param(SINE + 0.05 * NOISE + INDICES / 200, 23.3, 1, id="drift"),
        pytest.param((SINE + 0.05 * NOISE)[:100].astype(np.float32), 23.3, 1, id="short"),
    ],
)
def test_portrait_degenerate_signals(samples, period, amplitude):
    result = compute_portrait(samples)
    pair = result.pairs[0]
    assert pair.frequency_hz == pytest.approx(1000 / period, rel=0.01)
    np.testing.assert_allclose(compute_radii(pair), amplitude, rtol=0.15)
    assert np.isfinite(result.coordinates).all()
    assert np.isfinite([*result.cao.e1, *result.cao.e2]).all()
    assert np.median(np.abs(result.residual)) < 0.06 * amplitude


def test_portrait_outlier_in_residual_and_step_in_denoised():
    offset = 40 * (INDICES >= 2000)
    result = compute_portrait(SINE + 0.05 * NOISE + offset + 500 * (INDICES == 999))
    assert result.residual[999] == pytest.approx(500, abs=0.5)
    assert np.abs(result.denoised - SINE - offset).max() < 0.15
    times_s = {item.code: item.values.get("times_s") for item in result.diagnostics}
    assert (times_s["outliers_removed"], times_s["offset_steps_removed"]) == ([0.999], [2])


@pytest.mark.parametrize(
    "offset",
    [
        pytest.param(0.6 * (INDICES >= 1234), id="smaller than the vibration"),
        pytest.param(10.0 * (INDICES >= 40), id="early"),
        pytest.param(5.0 * (np.abs(INDICES - 1500) < 300), id="up and down"),
    ],
)
def test_portrait_offset_step_adds_no_pair(offset):
    result = compute_portrait(SINE + 0.05 * NOISE + offset)
    (pair,) = result.pairs
    np.testing.assert_allclose(compute_radii(pair), 1, rtol=0.25)
    assert np.abs(result.denoised - SINE - offset).max() < 0.25


def test_portrait_removes_isolated_but_not_periodic_outliers():
    scattered = np.isin(INDICES, [100, 101, 102, 103, 340, 1200, 1330, 2100, 2900])
    result = compute_portrait(SINE + 0.05 * NOISE + 50 * scattered)
    np.testing.assert_allclose(compute_radii(*result.pairs), 1, rtol=0.2)
    periodic = compute_portrait(SINE + 50 * (INDICES % 500 == 9))
    assert "outliers_removed" not in [item.code for item in periodic.diagnostics]


def test_portrait_three_revolutions_are_not_drift():
    result = compute_portrait(np.sin(2 * np.pi * INDICES[:200] / 64), rpm=60_000 / 64)
    assert result.summary == "1x, in 2 dimensions"


def test_portrait_drift_is_not_subsynchronous():
    result = compute_portrait(SINE + 0.05 * NOISE + INDICES / 500, rpm=60_000 / 23.3)
    assert result.summary == "1x and a drift, in 3 dimensions"
    assert result.measures.subsynchronous_share < 0.01 < 0.99 < result.measures.orbit_stability


@pytest.mark.parametrize("levels", [4, 8, 50])
def test_portrait_quantization_is_no_sudden_change(levels):
    rounded = np.round(levels * np.sin(2 * np.pi * INDICES / 100.5))
    assert compute_portrait(rounded).measures.sudden_changes_per_rev == 0


def test_portrait_sweep_has_no_harmonics():
    sweep = np.sin(2 * np.pi * np.cumsum(np.linspace(0.02, 0.03, len(INDICES))))
    result = compute_portrait(sweep + 0.07 * NOISE)
    assert all(20 < pair.frequency_hz < 30 for pair in result.pairs)


def test_portrait_pulses_have_structure():
    pulses = 1.0 * (INDICES % 40 == 0)
    result = compute_portrait(pulses + 0.01 * NOISE)
    assert result.dimension > 0
    assert compute_snr_db(pulses, result.denoised) > 24


def test_portrait_uses_cao_only_for_clean_chaos():
    clean = compute_portrait(lorenz.integrate_trajectory(seed=1)[0])
    assert (clean.dimension, clean.dimension_source) == (3, "cao")
    assert not sw.portrait(lorenz.recording(seed=1)).cao.is_deterministic
    np.testing.assert_allclose(compute_portrait(NOISE).cao.e2, 1, atol=0.15)


def test_portrait_run_up_follows_shaft_angle():
    turns = np.cumsum(np.linspace(0.01, 0.03, 6000))
    clean = np.sin(2 * np.pi * turns) + 0.5 * np.sin(6 * np.pi * turns)
    noisy = clean + np.random.default_rng(1).normal(0, 0.1, 6000)
    result = sw.portrait(sw.Recording(noisy, fs=1000, tacho=np.sin(2 * np.pi * turns)))
    assert [pair.order for pair in result.pairs] == pytest.approx([1, 3], rel=0.005)
    assert compute_snr_db(clean, result.denoised) > 27


def test_portrait_contradicted_speed_gives_no_orders():
    recording = rotor.recording("misalignment", rpm=2600).replace(tacho=None, rpm=2050)
    with collect_warnings() as warnings:
        result = sw.portrait(recording)
        assert result.status != "healthy"
    assert [warning.code for warning in warnings] == ["speed_contradicted"]
    assert {pair.order for pair in result.pairs} == {None}


@pytest.mark.parametrize("rule", ["som", "som-radius", "fixed", "contraction"])
def test_portrait_overridden_settings(rule):
    signal = (SINE + 0.4 * np.sin(2 * ANGLE) + 0.1 * NOISE)[:1600]
    result = compute_portrait(
        signal, window=20, decimation=2, dimension=4, pairs=[(0, 1), (0, 2)], neighbourhood=rule
    )
    assert (result.window, result.decimation, result.coordinates.shape) == (20, 2, (781, 4))
    assert np.array_equal(result.pairs[1].y, result.coordinates[:, 2])
    assert result.pairs[0].amplitude == pytest.approx(1, rel=0.03)
    assert (len(result.patch_sizes) == 781) == (rule in ("fixed", "contraction"))


def test_portrait_long_signal_uses_fitted_maps():
    recording, clean = studies.clipped_rub(0, 40_000)
    result = sw.portrait(recording)
    assert compute_radii(result.pairs[0]).std() < 0.06 * result.pairs[0].amplitude
    assert compute_snr_db(clean, result.denoised) > 26


def test_portrait_seed_is_reproducible():
    first, second = (compute_portrait(SINE + 0.3 * NOISE, seed=4) for _ in range(2))
    assert np.array_equal(first.coordinates, second.coordinates)
    assert np.array_equal(first.denoised, second.denoised)


@pytest.mark.parametrize(
    ("samples", "options", "code"),
    [
        (1.0 * (INDICES == 70), {}, "only_artefacts"),
        (1.0 * (INDICES > 700), {}, "only_artefacts"),
        (np.broadcast_to(np.float32(1), 10_000_001), {}, "too_long_for_portrait"),
        (SINE, {"rpm": 30}, "too_short_for_portrait"),
        (SINE, {"decimation": 500}, "too_short_for_portrait"),
        (SINE, {"rpm": 40_000}, "too_few_samples_per_rev"),
    ],
)
def test_portrait_error_codes(samples, options, code):
    with pytest.raises(SignalError) as error_info:
        compute_portrait(samples, **options)
    assert error_info.value.code == code


@pytest.mark.parametrize("samples", [np.ones(500), SINE[:20], np.where(INDICES == 5, np.nan, SINE)])
def test_portrait_rejects_unusable_channel(samples):
    with pytest.raises(SignalError):
        compute_portrait(samples)


@pytest.mark.parametrize(
    "options",
    [
        {"window": 1},
        {"window": 2.5},
        {"decimation": 0},
        {"dimension": 6, "window": 5},
        {"neighbourhood": "nearest"},
        {"neighbours": 0},
        {"pairs": [(0, 2)]},
        {"pairs": (0, 1)},
        {"seed": -1},
        {"machine_kind": "tractor"},
        {"windows": 30},
    ],
)
def test_portrait_rejects_invalid_option(options):
    with pytest.raises(UsageError, match=next(iter(options)).removesuffix("s")):
        compute_portrait(SINE, **options)


def test_portrait_measured_probe_amplitude(measured):
    result = sw.portrait(sw.read(measured / "rotor" / "probe_keyphasor_0.wav", tacho=1))
    assert result.pairs[0].label == "1x, 15.76 Hz"
    assert result.pairs[0].amplitude == pytest.approx(0.040, rel=0.03)
    assert result.pairs[0].purity > 0.98


def test_portrait_measured_laser_dimension(measured):
    result = compute_portrait(np.load(measured / "rotor" / "santafe_laser.npy").ravel())
    assert 3 <= result.dimension <= 8
