"""The accuracy of ellipses, critical speeds and the onset of an instability, on closed forms.

python benchmarks/accuracy_rotor.py [--seed 7]
"""

import argparse
import warnings

import numpy as np

import shaftwise as sw

ORBIT_COUNT, RUN_UP_COUNT = 200, 50
ORBIT_CASES = {
    "Keyphasor": {},
    "Stated speed, up to 8% off": {"has_tacho": False},
    "Keyphasor, speed varies by 1%": {"speed_variation": 0.01},
    "Stated speed, which varies by 1%": {"has_tacho": False, "speed_variation": 0.01},
    "Keyphasor, probes 30° apart": {"separation_deg": 30},
    "Keyphasor, 16 revolutions": {"revolution_count": 16},
    "Stated speed, 16 revolutions": {"has_tacho": False, "revolution_count": 16},
}


def print_table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def measure_ellipse_errors(
    rng, *, revolution_count=100, has_tacho=True, speed_variation=0, separation_deg=90
):
    """Return the errors of the axes in percent, and of the tilt, for 1x, 2x and a whirl."""
    shaft_hz, fs = rng.uniform(15, 50), 4096
    turns = shaft_hz * np.arange(round(revolution_count / shaft_hz * fs)) / fs
    turns += rng.random() + speed_variation * 50 / (2 * np.pi) * np.sin(2 * np.pi * turns / 50)
    orders, majors = np.array([1, 2, rng.uniform(0.38, 0.48)]), np.array([1, 0.5, 0.5])
    minors, tilts = majors * rng.uniform(0.4, 0.8, 3), rng.uniform(0, np.pi, 3)
    phases = np.outer(turns, 2 * np.pi * orders) * rng.choice([1, -1], 3) + rng.uniform(0, 7, 3)
    positions = (majors * np.cos(phases) + 1j * minors * np.sin(phases)) @ np.exp(1j * tilts)
    angles_deg = rng.uniform(0, 360) + np.array([0, separation_deg])
    samples = (positions * np.exp(-1j * np.radians(angles_deg))[:, np.newaxis]).real
    samples += rng.normal(size=samples.shape) * samples.std(axis=1, keepdims=True) / 10**1.5
    if has_tacho:
        recording = sw.Recording(samples, fs, tacho=turns % 1 < 0.1)
    else:
        recording = sw.Recording(samples, fs, rpm=60 * shaft_hz * rng.uniform(0.92, 1.08))
    orbit = sw.orbit(recording, probe_angles=angles_deg, rotation="ccw")
    measured = np.array(
        [(e.major, e.minor, e.tilt_deg) for e in orbit.holospectrum(orders.round(2))]
    )
    axis_errors = measured[:, :2] / np.stack([majors, minors], axis=1) - 1
    tilt_errors = (measured[:, 2] - np.degrees(tilts) + 90) % 180 - 90
    return 100 * abs(axis_errors).max(axis=1), abs(tilt_errors)


def generate_ellipse_rows(seed):
    for name, options in ORBIT_CASES.items():
        rng = np.random.default_rng(seed)
        errors = np.array([measure_ellipse_errors(rng, **options) for _ in range(ORBIT_COUNT)])
        axes, tilts = errors[:, 0], errors[:, 1]
        worst = f"{axes[:, 0].max():.2f}%", f"{axes.max():.2f}%", f"{tilts.max():.2f}°"
        yield name, *worst, f"{((axes < 0.5) & (tilts < 1)).mean():.1%}"


def create_run_up(rng):
    """Return the speed in Hz, the shaft angle in revolutions and the sampling rate."""
    fs, duration_s = 2048, rng.uniform(20, 60)
    shaft_hz = np.linspace(8, 70, round(duration_s * fs))[:: rng.choice([1, -1])]
    return shaft_hz, np.cumsum(shaft_hz) / fs, fs


def measure_critical_errors(rng, *, has_tacho):
    """Return the errors of a steady-state Jeffcott rotor's critical speed, peak and AF."""
    (shaft_hz, turns, fs), damping_ratio = create_run_up(rng), rng.uniform(0.03, 0.12)
    ratio = shaft_hz / rng.uniform(20, 45)
    response = ratio**2 / (1 - ratio**2 + 2j * damping_ratio * ratio)
    samples = (response * np.exp(2j * np.pi * turns)).real + 0.2 * np.cos(4 * np.pi * turns)
    samples += 0.05 * rng.normal(size=len(turns))
    recording = sw.Recording(samples, fs, tacho=turns % 1 < 0.2 if has_tacho else None)
    criticals, amplitudes = sw.orders(recording).run_up().criticals, abs(response)
    if len(criticals) != 1:
        return None
    peak_hz = shaft_hz[amplitudes.argmax()]
    width_hz = np.ptp(shaft_hz[amplitudes > amplitudes.max() / 2**0.5])
    measured = criticals[0].rpm, criticals[0].peak, criticals[0].amplification
    return 100 * abs(np.divide(measured, (60 * peak_hz, amplitudes.max(), peak_hz / width_hz)) - 1)


def measure_onset_errors(rng):
    """Return the errors of the onset speed and amplitude of a whirl that locks into whip."""
    (shaft_hz, turns, fs), natural_hz = create_run_up(rng), rng.uniform(15, 24)
    onset_hz, amplitude = natural_hz * rng.uniform(1.6, 2.4), rng.uniform(1, 10)
    cycles = np.cumsum(np.minimum(rng.uniform(0.4, 0.48) * shaft_hz, natural_hz)) / fs
    samples = amplitude * np.clip(shaft_hz - onset_hz, 0, 1) * np.cos(2 * np.pi * cycles)
    samples += np.cos(2 * np.pi * turns) + 0.05 * rng.normal(size=len(turns))
    match sw.orders(sw.Recording(samples, fs, tacho=turns % 1 < 0.2)).run_up().instabilities:
        case [result] if result.kind == "oil_whip" and result.onset_rpm:
            return 100 * abs(
                np.array([result.onset_rpm / 60 / onset_hz, result.peak / amplitude]) - 1
            )
    return None


def summarize_errors(name, seed, measure, **options):
    rng = np.random.default_rng(seed)
    errors = [measure(rng, **options) for _ in range(RUN_UP_COUNT)]
    errors = [error for error in errors if error is not None]
    worst = (f"{error:.1f}%" for error in np.max(errors, axis=0))
    return name, f"{len(errors)} of {RUN_UP_COUNT}", *worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore", sw.ShaftwiseWarning)
    header = ["Case", "Worst 1x axis", "Worst axis", "Worst tilt", "Within 0.5% and 1°"]
    print_table("Ellipses at 30 dB", header, generate_ellipse_rows(seed))
    print_table(
        "Critical speeds, worst errors",
        ["Speed from", "Found", "Speed", "Peak", "AF"],
        [
            summarize_errors("Tacho", seed, measure_critical_errors, has_tacho=True),
            summarize_errors("Vibration alone", seed, measure_critical_errors, has_tacho=False),
        ],
    )
    print_table(
        "Oil whip, worst errors",
        ["Speed from", "Found", "Onset speed", "Amplitude"],
        [summarize_errors("Tacho", seed, measure_onset_errors)],
    )


if __name__ == "__main__":
    main()
