"""The points of a portrait's trajectory at which a fault's feature shows."""

from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.framing import frame_signal

type MarkerKind = Literal["impact", "poincare"]

MARKER_KINDS: dict[str, MarkerKind] = {
    "rub": "impact",
    "looseness": "impact",
    "oil_whirl": "poincare",
    "oil_whip": "poincare",
    "subsynchronous": "poincare",
    "fluid_excitation": "poincare",
}
MIN_IMPACT_ORDER = 1.5


class FaultMarkers(NamedTuple):
    """One point of the trajectory in each revolution.

    Attributes:
        kind: "impact" for the largest acceleration above 1x, at which contact deflects the shaft.
            "poincare" for one shaft angle, where the points coincide unless the motion changes
            between revolutions.
        indices: The points' fractional indices in the trajectory.
    """

    kind: MarkerKind
    indices: FloatArray


def locate_fault_markers(
    fault: str | None, trajectory: FloatArray, samples_per_rev: float
) -> FaultMarkers | None:
    """Locate the feature of `fault`, or return None if it has none in a portrait."""
    from scipy import fft

    if (kind := MARKER_KINDS.get(fault or "")) is None:
        return None
    # The first and the last revolution are excluded, because filters have edge effects there.
    starts = np.arange(samples_per_rev, len(trajectory) - 2 * samples_per_rev, samples_per_rev)
    if not len(starts):
        return None
    if kind == "poincare":
        return FaultMarkers(kind, starts)
    starts = starts.round().astype(int)
    orders = np.arange(len(trajectory)) * samples_per_rev / (2 * len(trajectory))
    gain = np.where(orders > MIN_IMPACT_ORDER, -np.square(orders), 0)
    acceleration = fft.idct(fft.dct(trajectory) * gain)
    # Contact pushes in one direction, which is the sign of the skewness.
    force = acceleration * (1 if np.mean(acceleration[starts[0] : starts[-1] + 1] ** 3) > 0 else -1)
    revolutions = frame_signal(force, int(samples_per_rev), hop=1)
    # Each search is centred on the mean impact, so that no impact is split between two of them.
    shift = int(revolutions[starts].mean(axis=0).argmax() - samples_per_rev / 2)
    indices = starts + shift + revolutions[starts + shift].argmax(axis=1)
    return FaultMarkers(kind, indices.astype(float))
