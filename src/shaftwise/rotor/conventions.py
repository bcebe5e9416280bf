"""Conventions for orders and phase angles."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Message
from shaftwise.errors import SignalError, UsageError

MAX_ORDER_COUNT = 64
# The fraction of the sampling rate up to which a line is resolved from its alias.
USABLE_RATE_FRACTION = 0.48

ORDERS_INVALID = Message(
    "orders_invalid",
    "Expected 1 to {max_count} positive orders, such as 0.43, 1 and 2; got {orders}.",
)
ORDER_TOO_HIGH = Message(
    "order_too_high",
    "{name} contains orders up to {max_order:.1f} at this speed and sampling rate, but order "
    "{order:g} was requested.",
)


def compute_lag_deg(phasors: ArrayLike) -> FloatArray:
    """Return the phase lag from the keyphasor mark to the next positive peak, from 0 to 360."""
    return np.round(-np.angle(np.asarray(phasors), deg=True), 9) % 360


def format_order(order: float) -> str:
    """Format an order with at most two decimals.

    >>> format_order(2.0), format_order(0.4312)
    ('2x', '0.43x')
    """
    return f"{round(order, 2):g}x"


def get_max_order(fs: float, rpm: float) -> float:
    """Return the highest order that is usable at a sampling rate in Hz and a speed."""
    return USABLE_RATE_FRACTION * fs * 60 / rpm


def validate_orders(orders: Iterable[float], *, name: str, max_order: float) -> list[float]:
    """Convert the orders that a caller requested for the recording `name` to floats.

    Raises:
        UsageError: `orders` is empty, too long, or contains anything but positive numbers.
        SignalError: An order exceeds `max_order`.
    """
    try:
        values = [float(order) for order in (orders if np.iterable(orders) else np.ravel(orders))]
    except TypeError, ValueError:
        values = []
    if not 0 < len(values) <= MAX_ORDER_COUNT or not all(0 < order < math.inf for order in values):
        raise UsageError(ORDERS_INVALID(max_count=MAX_ORDER_COUNT, orders=str(orders)))
    if max(values) > max_order:
        raise SignalError(ORDER_TOO_HIGH(name=name, max_order=max_order, order=max(values)))
    return values
