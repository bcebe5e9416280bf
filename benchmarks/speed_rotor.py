"""Orbits, order tracking and the rotor rules, beside the same steps written with SciPy.

No maintained Python package does these on recordings, so each peer is the usual recipe: threshold
the tacho, filter, interpolate to shaft angle, and transform. The peers repair no pulses, do not
interpolate between bins, and filter once for the mean speed.
"""

import inspect
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy import interpolate, signal
from timing import Case, create_command, create_script

import shaftwise as sw

FS = 12_800
GEOMETRY = {"probe_angles": (0, 90), "rotation": "ccw"}
PEER = "SciPy recipe"


def synthesize_probes(duration_s, start_hz, stop_hz):
    """Return two probes and a keyphasor, of shape (3, sample_count)."""
    times_s = np.arange(duration_s * FS) / FS
    turns = start_hz * times_s + (stop_hz - start_hz) * times_s**2 / (2 * duration_s) + 0.4
    turns += 0.01 * np.sin(times_s)
    circles = ((1, 40), (-2, 10), (0.43, 20))
    positions = sum(radius * np.exp(2j * np.pi * order * turns) for order, radius in circles)
    noise = np.random.default_rng(0).normal(size=(2, len(times_s)))
    return np.float32([positions.real + noise[0], positions.imag + noise[1], turns % 1 < 0.05])


def resample_with_scipy(samples, fs, samples_per_rev):
    tacho = samples[2]
    edges = np.flatnonzero(np.diff((tacho > tacho.max() / 2).astype(int)) > 0) + 0.5
    turns = np.arange((len(edges) - 1) * samples_per_rev) / samples_per_rev
    indices = interpolate.CubicSpline(np.arange(len(edges)), edges)(turns)
    cutoff_hz = 0.45 * samples_per_rev * fs / np.diff(edges).mean()
    filtered = signal.sosfiltfilt(signal.butter(8, cutoff_hz, fs=fs, output="sos"), samples[:2])
    return interpolate.CubicSpline(np.arange(len(tacho)), filtered, axis=1)(indices)


def compute_orbit_with_scipy(samples, fs):
    x, y = resample_with_scipy(samples, fs, 64)
    orders, power = signal.welch(x + 1j * y, 64, nperseg=64 * 64, return_onesided=False)
    return orders[signal.find_peaks(power, height=power.max() / 2500)[0]]


def compute_orders_with_scipy(samples, fs):
    resampled = resample_with_scipy(samples, fs, 128)
    spectrum = signal.welch(resampled, 128, nperseg=64 * 128)
    return spectrum, resampled.reshape(2, -1, 128).mean(axis=1)


def compute_run_up_with_scipy(samples, fs):
    return signal.stft(resample_with_scipy(samples, fs, 128), 128, nperseg=16 * 128)


def create_recording(samples):
    """Return a new recording for each run, since a recording caches its decoded tacho."""
    return sw.Recording(samples[:2], FS, units="um", tacho=samples[2], copy=False)


def compute_orders(samples):
    result = sw.orders(create_recording(samples))
    return result.rows(), result.average()


def compute_run_up(samples):
    result = sw.orders(create_recording(samples))
    return result.map, result.run_up()


def create_peer_script(function, path):
    """Return a peer as a program that reads its own file."""
    imports = "import numpy as np, soundfile\nfrom scipy import interpolate, signal\n"
    call = f"data, fs = soundfile.read({str(path)!r})\nprint({function.__name__}(data.T, fs))"
    sources = inspect.getsource(resample_with_scipy) + inspect.getsource(function)
    return create_script(imports + sources + call)


def generate_library_cases(size, steady, run_up):
    def compute_orbit():
        return sw.orbit(create_recording(steady), **GEOMETRY)

    for feature, ours, peer, samples in (
        ("orbit, holospectrum", lambda _: compute_orbit().rows(), compute_orbit_with_scipy, steady),
        ("order spectrum, average", compute_orders, compute_orders_with_scipy, steady),
        ("order map, Bode, instability", compute_run_up, compute_run_up_with_scipy, run_up),
    ):
        yield Case(feature, size, partial(ours, samples), PEER, partial(peer, samples, FS))
    stated = sw.Recording(steady[:2], FS, rpm=1850)
    yield Case("orbit without a tacho", size, lambda: sw.orbit(stated, **GEOMETRY).rows())
    yield Case("purified orbit", size, lambda: compute_orbit().purified())
    yield Case("crank angle", size, lambda: sw.orders(create_recording(steady)).crank())
    yield Case("cascade", size, lambda: sw.orders(create_recording(run_up)).cascade)
    options = GEOMETRY | {"bearing_type": "fluid_film"}
    yield Case("analyze, oil whirl", size, lambda: sw.analyze(create_recording(steady), **options))


def generate_command_cases(size, steady):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "probes.wav"
        soundfile.write(path, steady.T, FS, "FLOAT")
        geometry = ("--x=0", "--y=1", "--probe-angles=0,90", "--rotation=ccw")
        for arguments, peer in (
            (("orbit", path, "--tacho=2", *geometry), compute_orbit_with_scipy),
            (("orders", path, "--tacho=2"), compute_orders_with_scipy),
        ):
            name, script = f"shaftwise {arguments[0]}", create_peer_script(peer, path)
            yield Case(name, size, create_command(*arguments), PEER, script, rounds=3)
            with_report = create_command(*arguments, "--report", path.with_suffix(".html"))
            yield Case(f"{name} --report", size, with_report, rounds=2)


def generate_cases():
    for duration_s in (10, 100):
        size = f"{duration_s} s, 2 probes at 12.8 kHz"
        steady = synthesize_probes(duration_s, 29.63, 29.63)
        yield from generate_library_cases(size, steady, synthesize_probes(duration_s, 10, 60))
        yield from generate_command_cases(size, steady)
