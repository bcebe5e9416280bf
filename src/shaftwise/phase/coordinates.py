"""LTSA's coordinates in the signal's unit: as the paper shows them, and rotated into pairs.

LTSA's coordinates have unit variance, and any closed loop gives a second pair at twice its
frequency. So each coordinate is scaled by the signal power that it explains. They are also defined
only up to a linear map, so the planes of one frequency are found from T[i+1] = T[i] A.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum

SPECTRUM_LENGTH = 8192
BAND_HALF_WIDTH, MIN_BAND_HALF_WIDTH_BINS = 0.1, 2
"""Purity is measured within this fraction of the frequency, or within a Hann main lobe."""
MIN_TONE_PURITY = 0.7
BLOCK_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class Coordinates:
    """An embedding in the signal's unit.

    Attributes:
        values: Of shape (vector_count, dimension).
        powers: The signal power that each coordinate explains.
        fs: The rate of the rows in Hz.
        tonal_count: The number of leading coordinates that form single-frequency pairs.
    """

    values: FloatArray
    powers: FloatArray
    fs: float
    tonal_count: int = 0

    @cached_property
    def spectrum(self) -> Spectrum:
        """The peak amplitudes of each coordinate."""
        return _compute_spectrum(self.values, self.fs)

    def measure_frequency(self, columns: list[int]) -> tuple[float, float]:
        """Return the frequency in Hz of some coordinates, and their purity. See `Pair`."""
        return _measure_frequency(self.spectrum, columns)


def scale_coordinates(
    embedding: FloatArray, vectors: FloatArray, *, fs: float, scale: float
) -> tuple[Coordinates, Coordinates]:
    """Convert whitened coordinates to the signal's unit.

    Args:
        embedding: The coordinates of `vectors`.
        vectors: The delay vectors.
        fs: Their sampling rate in Hz.
        scale: The signal's unit per unit of `vectors`.

    Returns:
        The unrotated coordinates, and those rotated into pairs of one frequency each.
    """
    embedding = embedding - embedding.mean(axis=0)
    blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(vectors), BLOCK_ROWS))
    products = sum(embedding[rows].T @ np.ascontiguousarray(vectors[rows]) for rows in blocks)
    inverse = np.linalg.pinv(embedding.T @ embedding, hermitian=True)
    # Row j is the regression of a delay vector on coordinate j.
    loadings = scale * inverse @ products
    powers = np.square(loadings).mean(axis=1)
    # A tone's power is split over two coordinates, so with the factor 2 its radius is its peak.
    unrotated = Coordinates(make_read_only(embedding * np.sqrt(2 * powers)), powers, fs)
    transition = inverse @ embedding[:-1].T @ embedding[1:]
    return unrotated, _rotate_into_pairs(embedding, transition, loadings, fs)


def _rotate_into_pairs(
    embedding: FloatArray, transition: FloatArray, loadings: FloatArray, fs: float
) -> Coordinates:
    planes = _find_tonal_planes(embedding, transition, loadings)
    axes, triangular = np.linalg.qr(np.hstack([*planes, np.eye(len(loadings))]))
    axes *= np.where(np.diag(triangular) < 0, -1, 1)
    tonal_count = 2 * len(planes)
    if tonal_count < len(loadings):
        remainder = axes[:, tonal_count:]
        remainder = remainder @ np.linalg.svd(remainder.T @ loadings, full_matrices=False).U
        axes[:, tonal_count:] = remainder * np.where((remainder.T @ loadings)[:, -1] < 0, -1, 1)
    powers = np.square(axes.T @ loadings).mean(axis=1)
    variances = powers.copy()
    variances[:tonal_count] = np.repeat(powers[:tonal_count].reshape(-1, 2).sum(axis=1), 2)
    values = make_read_only(embedding @ (axes * np.sqrt(variances)))
    return Coordinates(values, powers, fs, tonal_count)


def _find_tonal_planes(
    embedding: FloatArray, transition: FloatArray, loadings: FloatArray
) -> list[FloatArray]:
    """Return the two axes of each plane that rotates at one frequency, by decreasing power."""
    eigenvalues, modes = np.linalg.eig(transition)
    planes = []
    for mode in modes.T[eigenvalues.imag > 1e-9]:
        # With this phase, x is the tone's value at the middle of the window.
        aligned = mode * np.exp(-1j * np.angle(mode @ loadings[:, loadings.shape[1] // 2]))
        plane = np.column_stack([aligned.real, aligned.imag])
        _, purity = _measure_frequency(_compute_spectrum(embedding @ plane, 1), [0, 1])
        if purity >= MIN_TONE_PURITY:
            planes.append(plane)
    return sorted(planes, key=lambda plane: -np.linalg.norm(plane.T @ loadings))


def _compute_spectrum(values: FloatArray, fs: float) -> Spectrum:
    rows = np.ascontiguousarray(values.T)
    return compute_amplitude_spectrum(rows, fs=fs, resolution_hz=fs / SPECTRUM_LENGTH)


def _measure_frequency(spectrum: Spectrum, columns: list[int]) -> tuple[float, float]:
    power = np.square(spectrum.amplitudes[columns]).sum(axis=0)
    if not power.any():
        return 0.0, 0.0
    bins, lobe_bins = np.arange(len(power)), MIN_BAND_HALF_WIDTH_BINS
    median_bin = int(np.searchsorted(np.cumsum(power), power.sum() / 2))
    is_in_band = np.abs(bins - median_bin) <= max(BAND_HALF_WIDTH * median_bin, lobe_bins)
    # The lowest bins may hold a line or a drift, but a drift's power decreases from the first.
    is_drift = median_bin <= lobe_bins and power[lobe_bins] < 2 * power[lobe_bins - 1]
    purity = 0.0 if is_drift else float(power[is_in_band].sum() / power.sum())
    if purity < MIN_TONE_PURITY:
        return median_bin * spectrum.step, purity
    # The band of a high harmonic includes its neighbours, so the centroid uses half its width.
    half_width = max(BAND_HALF_WIDTH / 2 * median_bin, lobe_bins)
    is_line = np.abs(bins - (power * is_in_band).argmax()) <= half_width
    return float(np.average(bins[is_line], weights=power[is_line]) * spectrum.step), purity
