"""One-channel substitutes for the SOM-LTSA paper's signals, each with its noise-free version.

They are formulas, not machine models: they have the paper's speeds and rates, and the features
that it describes. `shaftwise.simulate.rotor` has the physical model.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.recording import Recording
from shaftwise.simulate.lorenz import integrate_trajectory
from shaftwise.simulate.noise import add_white_noise, generate_band_noise

TURBINE_RPM, TURBINE_FS = 446.0, 200.0
COMPRESSOR_RPM, COMPRESSOR_FS = 11_416.0, 2000.0


class Study(NamedTuple):
    """A noisy recording, and its samples before the noise was added."""

    recording: Recording
    clean: FloatArray


def lorenz(seed: int, length: int = 5000) -> Study:
    """Return `length` samples of the Lorenz system's x, at 8 dB."""
    clean = integrate_trajectory(seed=seed, fs=100, duration_s=length / 100)[0]
    return _create_study("Lorenz", clean, seed, fs=100, rpm=None, snr_db=8)


def fluid(seed: int, length: int = 5000) -> Study:
    """Return a randomly modulated 1x over a broad low-frequency band, at 20 dB."""
    rng = np.random.default_rng(seed)
    angle = 2 * math.pi * COMPRESSOR_RPM / 60 * np.arange(length) / COMPRESSOR_FS
    modulation = generate_band_noise(rng, length, fs=COMPRESSOR_FS, band_hz=(0, 8))
    flow_noise = generate_band_noise(rng, length, fs=COMPRESSOR_FS, band_hz=(5, 90))
    clean = (1 + 0.25 * modulation) * np.sin(angle) + 0.7 * flow_noise
    return _create_study("Fluid", clean, seed, fs=COMPRESSOR_FS, rpm=COMPRESSOR_RPM, snr_db=20)


def clipped_rub(seed: int, length: int = 5000) -> Study:
    """Return a 1x that is clipped on one side, at a constant speed and 10 dB."""
    angle = 2 * math.pi * TURBINE_RPM / 60 * np.arange(length) / TURBINE_FS
    harmonics = 0.25 * np.sin(2 * angle + 0.7) + 0.15 * np.sin(3 * angle + 1.9)
    clean = np.minimum(np.sin(angle), 0.5) + harmonics
    return _create_study("Clipped rub", clean, seed, fs=TURBINE_FS, rpm=TURBINE_RPM, snr_db=10)


def wandering_rub(seed: int, length: int = 5000) -> Study:
    """Return one impact a revolution with a 45 Hz response, under a 2% speed drift, at 10 dB."""
    rng = np.random.default_rng(seed)
    drift = generate_band_noise(rng, length, fs=TURBINE_FS, band_hz=(0, 0.5))
    turns = np.cumsum(1 + 0.02 * drift) * TURBINE_RPM / 60 / TURBINE_FS
    time_s = np.arange(length) / TURBINE_FS
    since_impact_s = time_s - np.interp(np.floor(turns - 0.25) + 0.25, turns, time_s, left=-1)
    response = np.exp(-since_impact_s / 0.02) * np.sin(2 * math.pi * 45 * since_impact_s)
    clean = np.sin(2 * math.pi * turns) + 0.2 * np.sin(4 * math.pi * turns + 0.7) - response
    return _create_study("Wandering rub", clean, seed, fs=TURBINE_FS, rpm=TURBINE_RPM, snr_db=10)


STUDIES: dict[str, Callable[..., Study]] = {
    study.__name__: study for study in (lorenz, fluid, clipped_rub, wandering_rub)
}


def _create_study(
    name: str, clean: FloatArray, seed: int, *, fs: float, rpm: float | None, snr_db: float
) -> Study:
    noisy = add_white_noise(np.random.default_rng([seed, 1]), clean, snr_db=snr_db)
    return Study(Recording(noisy, fs, rpm=rpm, name=name), clean)
