import numpy as np
import pytest

import shaftwise as sw

FS = 4000


@pytest.fixture(scope="session")
def make_machine():
    """Return a function that builds a recording from a shaft angle and amplitudes by order."""

    def make(turns, amplitudes=None, *, noise=0.2, seed=0, **options):
        amplitudes = {1: 1, 2: 0.5, 3: 0.3} if amplitudes is None else amplitudes
        samples = noise * np.random.default_rng(seed).normal(size=len(turns))
        for order, amplitude in amplitudes.items():
            samples += amplitude * np.cos(2 * np.pi * order * turns + order)
        return sw.Recording(samples, FS, **options)

    return make
