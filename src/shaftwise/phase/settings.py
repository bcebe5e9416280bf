"""Selection of a portrait's decimation, window and dimension."""

import math
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Message
from shaftwise.dsp.rate import resample_signal
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.errors import SignalError, UsageError
from shaftwise.phase.cao import QUERY_COUNT, CaoStatistics, compute_cao_statistics
from shaftwise.phase.embedding import (
    MAX_AUTOMATIC_DIMENSION,
    MAX_ESTIMATION_SAMPLES,
    compute_component_powers,
    count_components,
    estimate_decorrelation_delay,
    find_fundamental_line,
)
from shaftwise.phase.ltsa import validate_neighborhood
from shaftwise.phase.neighborhoods import Neighborhood
from shaftwise.phase.preprocessing import PreparedSignal

type DimensionSource = Literal["cao", "components", "setting"]

PAPER_WINDOW = 30
MAX_WINDOW_PERIODS = 3
"""A longer window averages over the changes between periods."""
MIN_AUTOMATIC_WINDOW, MAX_AUTOMATIC_WINDOW = 12, 100
MAX_WINDOW, MAX_DIMENSION = 512, 16
MIN_SAMPLES, MIN_WINDOW_COUNT = 64, 3
MAX_INTERHARMONIC_FRACTION = 0.03
"""If more of the power below 2x lies between the harmonics, the window spans two periods."""
WHITE_NOISE_PREDICTION_ERROR = 1.13
"""The mean absolute difference of two standard normal samples, 2 / sqrt(pi)."""
PREDICTION_QUERY_COUNT = 128
"""These estimate the prediction error to 7%, which is all that a periodic signal needs of Cao."""

TOO_SHORT_FOR_PORTRAIT = Message(
    "too_short_for_portrait",
    "{name} is too short for a portrait: it lasts {duration_s:.3g} s, and a window of "
    "{window_s:.3g} s requires {required_s:.3g} s. Record for longer, or lower `window` or "
    "`decimation`.",
)


class PortraitSettings(NamedTuple):
    """The settings of `portrait`, which documents them. None selects a value from the signal."""

    window: int | None = None
    decimation: int | None = None
    dimension: int | None = None
    neighbourhood: Neighborhood = "som"
    neighbours: int | None = None
    seed: int = 0

    def validate(self) -> None:
        """Raise `UsageError` for a setting that is invalid for every recording."""
        limits = {"window": (3, MAX_WINDOW), "decimation": (1, 10**6), "seed": (0, 2**63)}
        limits["dimension"] = (2, min(MAX_DIMENSION, self.window or MAX_DIMENSION))
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is None or (isinstance(value, int | np.integer) and low <= value <= high):
                continue
            hint = " To span more time, raise `decimation`." if name == "window" else ""
            raise UsageError(
                f"`{name}` must be an integer from {low} to {high}, got {value}.{hint}"
            )
        validate_neighborhood(self.neighbourhood, self.neighbours, self.dimension or 2)


class EmbeddingPlan(NamedTuple):
    """A decimated signal, and the parameters of its embedding.

    Attributes:
        samples: The decimated signal.
        fs: Its sampling rate in Hz.
        delay: The lag, in its samples, at which it is plotted against itself.
        component_count: The number of components in the signal, whatever `dimension` is set to.
        prediction_error: See `CaoStatistics`.
        fundamental_hz: The frequency of its slowest dominant line.
    """

    samples: FloatArray
    fs: float
    decimation: int
    window: int
    delay: int
    dimension: int
    dimension_source: DimensionSource
    component_count: int
    prediction_error: float
    fundamental_hz: float | None


def plan_embedding(
    signal: PreparedSignal, settings: PortraitSettings, *, name: str
) -> EmbeddingPlan:
    """Select the settings that are None. Raises `SignalError` if the signal is too short."""
    line = find_fundamental_line(signal.samples)
    period = line.period if line else None
    if signal.rpm:
        period = 60 * signal.fs / signal.rpm
    delay, span = _choose_time_scales(signal.samples, period)
    # A window that is set without a decimation counts the recording's own samples.
    automatic_decimation = 1 if settings.window else math.ceil(span / MAX_AUTOMATIC_WINDOW)
    decimation = settings.decimation or automatic_decimation
    span = settings.window or min(span / decimation, MAX_WINDOW)
    required_count = max(math.ceil(MIN_WINDOW_COUNT * span), MIN_SAMPLES) * decimation
    if len(signal.samples) < required_count:
        raise SignalError(
            TOO_SHORT_FOR_PORTRAIT(
                name=name,
                duration_s=len(signal.samples) / signal.fs,
                window_s=span * decimation / signal.fs,
                required_s=required_count / signal.fs,
            )
        )
    samples = resample_signal(signal.samples, decimation, 1)
    delay = max(round(delay / decimation), 1)
    query_count = PREDICTION_QUERY_COUNT if period else QUERY_COUNT
    cao = compute_cao_statistics(samples, delay=delay, query_count=query_count)
    # Cao's dimension of a periodic signal is 2, however many harmonics the portrait should show.
    cao_dimension = None if period else _accept_cao_dimension(samples, cao, round(span))
    if period:
        periods_window = min(PAPER_WINDOW, MAX_WINDOW_PERIODS * period / decimation)
        default_window = max(periods_window, MIN_AUTOMATIC_WINDOW)
    else:
        default_window = cao_dimension + 1 if cao_dimension else PAPER_WINDOW
    default_window = min(default_window, len(samples) // 5)
    window = settings.window or round(max(span, default_window, settings.dimension or 0))
    powers = compute_component_powers(samples, window)
    component_count = cao_dimension or count_components(
        powers,
        noise_power=estimate_noise_power(powers, cao.prediction_error),
        vector_count=len(samples) - window + 1,
        line=line,
    )
    source: DimensionSource = "cao" if cao_dimension else "components"
    return EmbeddingPlan(
        samples,
        signal.fs / decimation,
        decimation,
        window,
        delay,
        dimension=min(settings.dimension or component_count, window),
        dimension_source="setting" if settings.dimension else source,
        component_count=component_count,
        prediction_error=cao.prediction_error,
        fundamental_hz=signal.fs / line.period if line else None,
    )


def estimate_noise_power(powers: FloatArray, prediction_error: float) -> float:
    """Estimate the variance of white noise as the median of the weaker half of the components.

    Chaos and pulses also have a flat spectrum, so the nearest-neighbour prediction error bounds it.
    """
    unpredictable_power = powers.mean() * (prediction_error / WHITE_NOISE_PREDICTION_ERROR) ** 2
    return float(min(np.median(powers[len(powers) // 2 :]), 2 * unpredictable_power))


def _choose_time_scales(samples: FloatArray, period: float | None) -> tuple[float, float]:
    """Return the plotting delay and the span of a delay vector, in samples."""
    if period is None:
        decorrelation = estimate_decorrelation_delay(samples)
        return max(decorrelation / 2, min(decorrelation, 2)), 1.5 * decorrelation
    # At a quarter of a revolution, a dominant 2x would plot as a straight line.
    delay = min(period / 4, estimate_decorrelation_delay(samples, level=0))
    return delay, 2 * period if _has_interharmonics(samples, period) else period


def _accept_cao_dimension(samples: FloatArray, cao: CaoStatistics, span: int) -> int | None:
    """Return Cao's dimension, unless noise has raised it beyond the signal's components."""
    if not (cao.is_deterministic and cao.dimension):
        return None
    dimension = min(max(cao.dimension, 2), MAX_AUTOMATIC_DIMENSION)
    powers = compute_component_powers(samples, max(span, dimension + 1))
    is_above_noise = powers[dimension - 1] > 2 * estimate_noise_power(powers, cao.prediction_error)
    return dimension if is_above_noise else None


def _has_interharmonics(samples: FloatArray, period: float) -> bool:
    """Return whether there is power between the low harmonics, which one period cannot resolve."""
    if len(samples) < 4 * MIN_WINDOW_COUNT * period:
        return False
    segment = samples[:MAX_ESTIMATION_SAMPLES]
    spectrum = compute_amplitude_spectrum(segment, fs=period, resolution_hz=1 / 32)
    power, orders = np.square(spectrum.amplitudes), spectrum.frequencies
    is_interharmonic = (orders < 2) & (np.abs(orders - orders.round()) > 0.2)
    return bool(
        power[is_interharmonic].sum() > MAX_INTERHARMONIC_FRACTION * power[orders < 2.2].sum()
    )
