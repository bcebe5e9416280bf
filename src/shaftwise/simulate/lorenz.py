"""The Lorenz system, a chaotic signal whose dimension and Lyapunov exponent are known."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.integrate import odeint

from shaftwise.arrays import FloatArray
from shaftwise.errors import UsageError
from shaftwise.recording import Recording
from shaftwise.simulate.noise import add_white_noise

SIGMA, RHO, BETA = 10.0, 28.0, 8 / 3
SETTLING_S = 20.0  # Long enough to reach the attractor from any initial state.
MAX_DURATION_S = 20_000.0


def integrate_trajectory(
    *, seed: int = 0, fs: float = 100.0, duration_s: float = 50.0
) -> FloatArray:
    """Return x, y and z, shaped (3, sample_count), from a random initial state.

    Raises:
        UsageError: `fs` or `duration_s` is out of range.
    """
    if not 1 <= fs <= 10_000:
        raise UsageError(f"`fs` must be from 1 to 10000 Hz, got {fs:g}.")
    if not 2 / fs <= duration_s <= MAX_DURATION_S:
        raise UsageError(
            f"`duration_s` must be from two samples to {MAX_DURATION_S:g} s, got {duration_s:g}."
        )
    initial_state = np.random.default_rng([seed, 0]).normal((0, 0, RHO), 5)
    times = np.append(0, SETTLING_S + np.arange(round(duration_s * fs)) / fs)
    states = odeint(_compute_derivative, initial_state, times, rtol=1e-8, mxstep=100_000)
    return np.asarray(states[1:].T)


def recording(
    *, seed: int = 0, fs: float = 100.0, duration_s: float = 50.0, snr_db: float = 8.0
) -> Recording:
    """Return the x coordinate in white noise. An infinite `snr_db` gives the clean signal."""
    if math.isnan(snr_db):
        raise UsageError("`snr_db` must be a number, got NaN.")
    clean = integrate_trajectory(seed=seed, fs=fs, duration_s=duration_s)[0]
    noisy = add_white_noise(np.random.default_rng([seed, 1]), clean, snr_db=snr_db)
    return Recording(noisy, fs, channels=["x"], name="simulated lorenz")


def dataset(
    *, seed: int = 0, count: int = 1, **parameters: Any
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield `count` recordings with their manifest rows. `parameters` are those of `recording`."""
    for recording_seed in np.random.default_rng(seed).integers(2**31, size=count):
        yield recording(seed=int(recording_seed), **parameters), {"label": "lorenz"}


def _compute_derivative(state: FloatArray, _: float) -> tuple[float, float, float]:
    x, y, z = state.tolist()
    return SIGMA * (y - x), x * (RHO - z) - y, x * y - BETA * z
