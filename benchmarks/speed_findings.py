"""`analyze`, with a bearing and every rule, beside the usual SciPy recipe for envelope analysis."""

import inspect
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal
from timing import Case, create_command, create_script

import shaftwise as sw
from shaftwise.simulate import bearing as simulator

BEARING, RPM = "6205", 1800
RECIPE_NAME = "SciPy kurtogram and envelope spectrum"


def run_scipy_recipe(samples, fs):
    """Choose a band by an STFT kurtogram, filter it, and return its envelope spectrum."""
    candidates = []
    for window_length in (16, 32, 64, 128, 256, 512):
        frequencies_hz, _, frames = signal.stft(samples, fs, nperseg=window_length)
        power = np.abs(frames[2:-2]) ** 2
        kurtosis = (power**2).mean(axis=1) / power.mean(axis=1) ** 2 - 2
        candidates.append((kurtosis.max(), frequencies_hz[2 + kurtosis.argmax()], window_length))
    _, center_hz, window_length = max(candidates)
    band_hz = (center_hz - fs / window_length, center_hz + fs / window_length)
    sections = signal.butter(4, band_hz, "bandpass", fs=fs, output="sos")
    envelope = np.abs(signal.hilbert(signal.sosfiltfilt(sections, samples)))
    return np.abs(np.fft.rfft(envelope - envelope.mean()))


def analyze_samples(samples, fs):
    """Include the construction of the recording, so that no cached value is reused."""
    return sw.analyze(sw.Recording(samples, fs, rpm=RPM, units="g"), bearing=BEARING)


def generate_cases() -> Iterator[Case]:
    for duration_s in (1, 10, 100):
        for fault in ("normal", "inner_race"):
            recording = simulator.bearing(fault, rpm=RPM, duration_s=duration_s)
            samples, fs = recording.samples[0].astype(float), recording.fs
            size = f"{duration_s} s at {fs / 1000:g} kHz, {fault.replace('_', ' ')}"
            recipe = partial(run_scipy_recipe, samples, fs)
            yield Case("analyze", size, partial(analyze_samples, samples, fs), RECIPE_NAME, recipe)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "bearing.wav"
            soundfile.write(path, samples, round(fs), "FLOAT")
            yield Case(
                "shaftwise analyze",
                size,
                create_command("analyze", path, "--rpm", RPM, "--unit", "g", "--bearing", BEARING),
                f"soundfile and {RECIPE_NAME}",
                create_script(
                    "import numpy as np, soundfile; from scipy import signal\n"
                    f"{inspect.getsource(run_scipy_recipe)}"
                    f"run_scipy_recipe(*soundfile.read({str(path)!r}))"
                ),
            )
