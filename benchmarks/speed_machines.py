"""What describing a machine adds to `analyze`, and the time to read a plant file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal
from timing import Case

import shaftwise as sw
from shaftwise.features.feature_set import FeatureSet
from shaftwise.rules import drive_train, reciprocating
from shaftwise.rules.engine import analyze_features
from shaftwise.simulate.compressor import compressor
from shaftwise.simulate.gearbox import gearbox

TEETH = (23, 71)
PLANT_TYPE = """
[types.fan]
rpm = 1480
belts = [{ shafts = ["motor", "fan"], driver = 150, driven = 242, length = 1096 }]
shafts = { motor = { poles = 4, bearing = "6205" }, fan = { bearing = "6208" } }
points = { DE = { shaft = "motor" }, NDE = { shaft = "motor" }, fan = { shaft = "fan" } }
"""


def run_rules(recording: sw.Recording, rules: tuple, **options: object) -> None:
    analyze_features(FeatureSet(recording, sw.build_machine(options)), rules=rules)


def average_gears_with_scipy(recording: sw.Recording) -> None:
    """The textbook pipeline: a spectrum, then each shaft's average and its residual's kurtosis."""
    from scipy import interpolate, stats

    samples, times = recording.samples[0], np.arange(recording.sample_count) / recording.fs
    signal.welch(samples, recording.fs, nperseg=2**15)
    spline = interpolate.CubicSpline(times, samples)
    for teeth in TEETH:
        hz = recording.rpm / 60 * TEETH[0] / teeth
        count, steps = int(times[-1] * hz), round(recording.fs / hz)
        average = spline(np.arange(count * steps) / steps / hz).reshape(count, steps).mean(axis=0)
        orders = np.fft.rfft(average)
        orders[::teeth] = 0
        stats.kurtosis(np.fft.irfft(orders))


def fold_envelopes_with_scipy(recording: sw.Recording) -> None:
    """The textbook pipeline: a spectrum, then two bands' envelopes folded at the stated speed."""
    samples, length = recording.samples[0], round(60 * recording.fs / recording.rpm)
    signal.welch(samples, recording.fs, nperseg=2**15)
    for band_hz in ((200, 2000), (2000, 0.45 * recording.fs)):
        sections = signal.butter(4, band_hz, "bandpass", fs=recording.fs, output="sos")
        envelope = np.abs(signal.hilbert(signal.sosfiltfilt(sections, samples)))
        np.median(envelope[: len(envelope) // length * length].reshape(-1, length), axis=0)


def generate_cases() -> Iterator[Case]:
    for seconds in (4, 40):
        recording = gearbox("chipped_tooth", fs=25_600, duration_s=seconds)
        yield Case(
            "gear rules, with levels and speed",
            f"{seconds} s at 25.6 kHz",
            partial(run_rules, recording, drive_train.RULES, teeth=TEETH),
            "SciPy averages",
            partial(average_gears_with_scipy, recording),
        )
        recording = compressor(rpm=100, fault="knock", duration_s=seconds)
        yield Case(
            "crank-angle rules, with levels and speed",
            f"{seconds} s at 20 kHz",
            partial(run_rules, recording, reciprocating.RULES, machine_kind="reciprocating"),
            "SciPy envelopes",
            partial(fold_envelopes_with_scipy, recording),
        )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "plant.toml")
        for count in (100, 1000):
            text = PLANT_TYPE + "".join(
                f'[machines.F{index}]\ntype = "fan"\n' for index in range(count)
            )

            def load_changed_plant(text: str = text) -> None:
                path.write_text(text)
                sw.load_plant(path)

            yield Case("load_plant", f"{count} machines of 3 points", load_changed_plant)
