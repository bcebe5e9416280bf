"""Array type aliases, and read-only views."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating]
type ComplexArray = NDArray[np.complexfloating]
type IntArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool]


def make_read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a read-only view of `array`."""
    view = array.view()
    view.flags.writeable = False
    return view
