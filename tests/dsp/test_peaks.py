import numpy as np
from scipy import signal

from shaftwise.dsp.peaks import estimate_noise_floor, find_local_maxima, find_peaks

AMPLITUDES = np.random.default_rng(0).rayleigh(size=(2, 4096))


def test_find_local_maxima_matches_scipy():
    expected = signal.find_peaks(AMPLITUDES[0], height=2)[0]
    np.testing.assert_array_equal(find_local_maxima(AMPLITUDES[0], threshold=2), expected)


def test_estimate_noise_floor_follows_slope_and_ignores_peaks():
    slope = np.geomspace(1, 100, 4096)
    amplitudes = AMPLITUDES * slope
    amplitudes[:, ::50] *= 1000
    rayleigh_median = np.sqrt(2 * np.log(2))
    ratios = estimate_noise_floor(amplitudes, block_bins=256) / (rayleigh_median * slope)
    np.testing.assert_allclose(ratios[:, 128:-128], 1, atol=0.2)


def test_find_peaks_max_count_keeps_the_largest():
    amplitudes = np.ones(200)
    amplitudes[[20, 70, 120]] = 10, 30, 20
    peaks = find_peaks(amplitudes, step=0.5, max_count=2)
    assert (peaks.frequencies.tolist(), peaks.contrasts.tolist()) == ([35, 60], [30, 20])
