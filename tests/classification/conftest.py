import functools

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.simulate.bearing import bearing

CLASSES = ("inner_race", "normal", "outer_race")


@functools.cache
def _simulate_pump(fault="normal", rpm=1500, seed=0, **parameters):
    seed += 100 * sum(fault.encode()) + round(rpm)
    return bearing(fault, rpm=rpm, seed=seed, **{"duration_s": 3.0} | parameters)


@pytest.fixture(scope="session")
def pump():
    """Return a function that simulates a recording of one machine, with noise of its own."""
    return _simulate_pump


@pytest.fixture(scope="session")
def training_data():
    """A recording of each class at 1500 rpm, and their labels."""
    return [_simulate_pump(fault) for fault in CLASSES], list(CLASSES)


@pytest.fixture(scope="session")
def pump_model(training_data):
    return sw.train(*training_data)


@pytest.fixture(scope="session")
def scale():
    """Return a function that multiplies a recording's samples."""
    return lambda recording, gain: recording.replace(samples=recording.samples * gain)


@pytest.fixture(scope="session")
def add_line():
    """Return a function that adds a sine, whose RMS is a multiple of the recording's."""

    def add(recording, order, rms_ratio):
        turns = np.arange(recording.sample_count) / recording.fs * recording.rpm / 60
        amplitude = rms_ratio * recording.samples.std() * np.sqrt(2)
        line = amplitude * np.sin(2 * np.pi * order * turns)
        return recording.replace(samples=recording.samples + line)

    return add
