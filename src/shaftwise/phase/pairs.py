"""Two-dimensional projections of a portrait's coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.errors import UsageError
from shaftwise.phase.coordinates import MIN_TONE_PURITY, Coordinates

WHOLE_ORDER_TOLERANCE = 0.015
FUNDAMENTAL_ORDERS = (0.85, 1.15)
MIN_HIGH_ORDER = 1.5


@dataclass(frozen=True, eq=False)
class Pair:
    """A projection on two rotated coordinates. Its measures exclude any of an earlier pair.

    Attributes:
        columns: The indices of the two coordinates.
        x: The first, in the signal's unit. A sine gives a circle whose radius is its peak.
        y: The second.
        frequency_hz: The frequency of its line, or the median frequency of a broad band.
        order: `frequency_hz` over the shaft frequency, if that is known.
        amplitude: The peak amplitude of a sine of equal power.
        share: Its fraction of the embedded signal's power.
        purity: The fraction of its power within 10% of `frequency_hz`. It is 0 for a drift, which
            has under two cycles in a frame of the spectrum.
    """

    columns: tuple[int, int]
    x: FloatArray = field(repr=False)
    y: FloatArray = field(repr=False)
    frequency_hz: float
    order: float | None
    amplitude: float
    share: float
    purity: float

    @property
    def name(self) -> str:
        """The short label, such as "2x", "39.8 Hz" or "a broad band"."""
        if not self.purity:
            return "a drift"
        return "a broad band" if self.purity < MIN_TONE_PURITY else self.label.split(",")[0]

    @property
    def label(self) -> str:
        """The frequency as text, such as "2x, 39.8 Hz" or "broad band around 12 Hz"."""
        return format_frequency(self.frequency_hz, self.order, self.purity)


class Projection(NamedTuple):
    """A projection on two unrotated LTSA coordinates, as in the paper's figures.

    Attributes:
        columns: The indices of the two coordinates.
        x: The first, in the signal's unit.
        y: The second.
        frequencies_hz: The frequency of each.
        is_high_frequency: Whether `y` is a high-frequency coordinate and `x` the 1x coordinate.
    """

    columns: tuple[int, int]
    x: FloatArray
    y: FloatArray
    frequencies_hz: tuple[float, float]
    is_high_frequency: bool


def format_frequency(frequency_hz: float, order: float | None, purity: float) -> str:
    """Describe a line, a broad band or a drift. The arguments are those of `Pair`."""
    if not purity:
        return "slow drift"
    if purity < MIN_TONE_PURITY:
        prefix = "" if order is None else f"{order:.2g}x, "
        return f"broad band around {prefix}{float(f'{frequency_hz:.2g}'):g} Hz"
    text = f"{float(f'{frequency_hz:.4g}'):g} Hz"
    if order is None:
        return text
    is_whole = abs(order - round(order)) < min(WHOLE_ORDER_TOLERANCE * order, 0.1)
    return f"{order:.{0 if is_whole else 2}f}x, {text}"


def build_pairs(
    coordinates: Coordinates,
    requested: Sequence[tuple[int, int]] | None,
    *,
    total_power: float,
    rpm: float | None,
) -> Iterator[Pair]:
    """Yield the requested projections of rotated coordinates, or by default consecutive ones.

    Raises:
        UsageError: An item of `requested` is not two different coordinate indices.
    """
    dimension, used_columns = len(coordinates.powers), set[int]()
    for columns in _validate_columns(requested, dimension) or _select_columns(coordinates):
        new_columns = [column for column in columns if column not in used_columns] or list(columns)
        used_columns.update(columns)
        frequency_hz, purity = coordinates.measure_frequency(new_columns)
        power = float(coordinates.powers[new_columns].sum())
        yield Pair(
            columns,
            coordinates.values[:, columns[0]],
            coordinates.values[:, columns[1]],
            frequency_hz,
            60 * frequency_hz / rpm if rpm else None,
            amplitude=(2 * power) ** 0.5,
            share=min(power / total_power, 1.0),
            purity=purity,
        )


def build_paper_projections(
    coordinates: Coordinates, cycle_hz: float | None
) -> Iterator[Projection]:
    """Yield the paper's projections of unrotated coordinates.

    The first is that of the two 1x coordinates, in which the paper identifies fluid excitation. The
    next two are those of each against a high-frequency coordinate, in which it identifies a rub.
    Without `cycle_hz`, the two coordinates of the largest power substitute for those at 1x.
    """
    dimension = len(coordinates.powers)
    frequencies_hz = [coordinates.measure_frequency([column])[0] for column in range(dimension)]
    relevance = coordinates.powers
    if cycle_hz:
        orders = coordinates.spectrum.frequencies / cycle_hz
        is_1x = (orders > FUNDAMENTAL_ORDERS[0]) & (orders < FUNDAMENTAL_ORDERS[1])
        relevance = np.square(coordinates.spectrum.amplitudes[:, is_1x]).sum(axis=1)
    fundamentals = sorted(np.argsort(-relevance, kind="stable")[:2].tolist())
    min_high_hz = MIN_HIGH_ORDER * (cycle_hz or max(frequencies_hz[c] for c in fundamentals))
    high_columns = [
        column
        for column in np.argsort(-coordinates.powers).tolist()
        if column not in fundamentals and frequencies_hz[column] > min_high_hz
    ]
    selections = [
        (fundamentals[0], fundamentals[1]),
        *zip(fundamentals, high_columns, strict=False),
    ]
    for index, (first, second) in enumerate(selections):
        yield Projection(
            (first, second),
            coordinates.values[:, first],
            coordinates.values[:, second],
            (frequencies_hz[first], frequencies_hz[second]),
            is_high_frequency=index > 0,
        )


def _select_columns(coordinates: Coordinates) -> list[tuple[int, int]]:
    """Pair consecutive coordinates by decreasing power, and an odd last one with a larger one."""
    dimension = len(coordinates.powers)
    columns = [(first, first + 1) for first in range(0, dimension - 1, 2)]
    columns.sort(key=lambda pair: -coordinates.powers[list(pair)].sum())
    if dimension % 2:
        partner = coordinates.tonal_count if coordinates.tonal_count < dimension - 1 else 0
        columns.append((partner, dimension - 1))
    return columns


def _validate_columns(
    requested: Sequence[tuple[int, int]] | None, dimension: int
) -> list[tuple[int, int]]:
    for pair in requested or ():
        is_pair = np.shape(pair) == (2,) and pair[0] != pair[1]
        if not (is_pair and all(isinstance(c, Integral) and 0 <= c < dimension for c in pair)):
            raise UsageError(
                f"A pair must be two different coordinates from 0 to {dimension - 1}, got {pair}. "
                "Choose others, or raise `dimension`."
            )
    return [(int(first), int(second)) for first, second in requested or ()]
