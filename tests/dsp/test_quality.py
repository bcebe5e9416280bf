import numpy as np
import pytest

from shaftwise.dsp.quality import measure_quality, merge_quality

NOISE = np.random.default_rng(0).normal(size=20_000)
INDICES = np.arange(20_000)


@pytest.mark.parametrize(
    "samples",
    [
        NOISE,
        np.round(NOISE * 2),
        np.sin(2 * np.pi * INDICES / 40),
        np.round(100 * np.sin(INDICES / 300)),
        np.round(30_000 * np.sin(INDICES / 7.3)),
    ],
)
def test_measure_quality_valid_signals(samples):
    quality = measure_quality(samples)
    assert (quality.non_finite_count, quality.clipped_count, quality.dropout_count) == (0, 0, 0)
    assert not quality.is_flat


def test_measure_quality_clipping():
    quality = measure_quality(5 + NOISE.clip(-2, 3))
    assert quality.clipped_fraction == np.mean((NOISE <= -2) | (NOISE >= 3))


@pytest.mark.parametrize("bias", [0, 50])
def test_measure_quality_dropout_is_not_clipping(bias):
    quality = measure_quality(np.where(abs(INDICES - 900) < 50, 0, bias + NOISE))
    assert (quality.dropout_count, quality.clipped_count) == (99, 0)


def test_measure_quality_non_finite_and_flat():
    quality = measure_quality(np.where(INDICES < 7, np.nan, NOISE))
    assert (quality.non_finite_count, quality.ac_rms) == (7, pytest.approx(NOISE[7:].std()))
    assert measure_quality(np.full(9, np.inf)).non_finite_fraction == 1
    assert measure_quality(np.full(9, 2.5)).is_flat


def test_merge_quality_matches_whole_signal():
    samples = NOISE + INDICES / 5000
    merged = merge_quality([measure_quality(segment) for segment in np.split(samples, [10, 7000])])
    assert (merged.mean, merged.ac_rms) == pytest.approx((samples.mean(), samples.std()))
    assert merged.rms == pytest.approx(np.sqrt(np.mean(samples**2)))
