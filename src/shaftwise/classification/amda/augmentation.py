"""Random changes of a spectrum that resemble a change of speed or load.

Speed and load change how strongly each part of the band is excited, and how far peaks stand out.
Each training window therefore gets a random smooth gain curve and a random contrast.
"""

from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray

# Fitted. The curve is in standard deviations of the spectra, and the contrast is log-normal.
CURVE_TERM_COUNT, CURVE_STD, LOG_CONTRAST_STD = 20, 0.45, 0.45


class Augmentation(NamedTuple):
    """The augmentation of rows with `channel_count` channels adjacent in each bin."""

    channel_count: int
    strength: float = 1.0

    def apply(self, rows: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return a randomly changed copy of each row."""
        mean, std = rows.mean(axis=0), np.sqrt(rows.var(axis=0).mean())
        coefficients, contrasts = self.draw_coefficients(len(rows), rng)
        curves = std * coefficients @ self.compute_basis(rows.shape[1])
        return (rows - mean + curves) * contrasts + mean

    def compute_basis(self, column_count: int) -> FloatArray:
        """Return the cosines that make up a curve, shaped (`CURVE_TERM_COUNT`, column_count)."""
        terms = np.arange(CURVE_TERM_COUNT)[:, None]
        frequency = np.linspace(0, 1, column_count // self.channel_count).repeat(self.channel_count)
        return (np.cos(np.pi * terms * frequency) / np.sqrt(terms.clip(1))).astype(np.float32)

    def draw_coefficients(
        self, row_count: int, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's coefficients of the basis, and its contrast factor."""
        coefficients = rng.normal(0, self.strength * CURVE_STD, (row_count, CURVE_TERM_COUNT))
        contrasts = rng.lognormal(0, self.strength * LOG_CONTRAST_STD, (row_count, 1))
        return coefficients.astype(np.float32), contrasts.astype(np.float32)
