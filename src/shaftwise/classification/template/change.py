"""The verdict of a model that knows only the healthy state: unchanged or changed."""

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.template.parameters import CHANGE
from shaftwise.diagnostics import Diagnostic, Message

LOGITS_PER_DISTANCE = 1 / 0.24

NO_HEALTHY_REFERENCE_SPEED = Message(
    "no_healthy_reference_speed",
    "No healthy recording in training has this speed, which alone changes the signal.",
    "uncertain",
)
SMALL_CHANGE = Message(
    "small_change",
    "The signal differs slightly from the healthy recordings, as it may on another day.",
    "uncertain",
)


def classify_change(
    distances: FloatArray,
    excess_db: float,
    *,
    is_seen: bool,
    has_speed: bool,
    is_exact_speed: bool,
) -> tuple[FloatArray, Diagnostic | None]:
    """Decide whether a recording differs from the healthy ones.

    Args:
        distances: Of each window from the healthy template, shaped (windows, 1).
        excess_db: The largest excess of a band over the mask.
        is_seen: Whether training had about this speed.
        has_speed: Whether the recording's speed is known.
        is_exact_speed: Whether training had this very speed.

    Returns:
        Each window's logits of unchanged and changed, and why the verdict is not confident.
    """
    mean_distance = float(distances.mean())
    boundary = CHANGE.boundary_distance if is_seen else CHANGE.new_speed_boundary_distance
    if excess_db > 0:
        distances = np.maximum(distances, boundary + excess_db / 10)
    logits = LOGITS_PER_DISTANCE * np.hstack([boundary - distances, distances - boundary])
    is_close = mean_distance < CHANGE.max_unchanged_distance
    if excess_db <= 0 and is_close and distances.max() < CHANGE.min_changed_distance:
        return logits, None
    if is_seen and has_speed and excess_db > CHANGE.min_changed_excess_db:
        return logits, None
    if not (is_seen and is_exact_speed):
        return logits, NO_HEALTHY_REFERENCE_SPEED()
    return logits, None if mean_distance > CHANGE.min_changed_distance else SMALL_CHANGE()
