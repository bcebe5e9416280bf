"""`sw.shaft_speed` from a stated speed, a tacho and a sweep, beside one Welch spectrum."""

from functools import partial

import numpy as np
from scipy import signal
from timing import Case

import shaftwise as sw

FS = 25_600
PEER = "scipy.signal.welch alone"


def synthesize_vibration(turns):
    harmonics = sum(np.cos(2 * np.pi * order * turns + order) / order for order in (1, 2, 3))
    return (harmonics + np.random.default_rng(0).normal(size=len(turns))).astype(np.float32)


def generate_cases():
    for duration_s in (10, 100):
        times_s = np.arange(duration_s * FS) / FS
        constant, sweep = 24.63 * times_s, 15 * times_s * (1 + times_s / duration_s)
        samples, pulses = synthesize_vibration(constant), np.float32(constant % 1 < 0.1)
        peer = partial(signal.welch, samples, FS, nperseg=4 * FS)
        for name, vibration, options in (
            ("stated speed", samples, {"rpm": 1500}),
            ("tacho", samples, {"tacho": pulses}),
            ("no speed", samples, {}),
            ("run-up without a tacho", synthesize_vibration(sweep), {}),
        ):
            # A new recording each time, because a recording caches its decoded tacho.
            def resolve(vibration=vibration, options=options):
                return sw.shaft_speed(sw.Recording(vibration, FS, copy=False, **options))

            yield Case(f"shaft_speed, {name}", f"{duration_s} s", resolve, PEER, peer)
