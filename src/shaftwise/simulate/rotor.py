"""A Jeffcott rotor with a fault, measured by two displacement probes and a keyphasor.

The seed determines the machine: its critical speed relative to the running speed, its damping, its
anisotropy and its runout. The probes X and Y are at 0 and 90 degrees, and the shaft turns
anticlockwise. A healthy rotor's 1x is 8 to 14 um peak.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, signal

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.errors import UsageError, require_positive
from shaftwise.recording import Recording
from shaftwise.simulate.jeffcott import STEP_RAD, STEPS_PER_REV, RotorParameters, integrate_motion
from shaftwise.simulate.noise import add_white_noise, generate_band_noise
from shaftwise.simulate.rotor_faults import (
    DRIFT_BAND_ORDERS,
    FAULT_BUILDERS,
    FaultContext,
    RotorModel,
)
from shaftwise.simulate.validation import require_known_fault

LABELS = tuple(FAULT_BUILDERS)
SETTLING_REVS = 32  # The least damped rotor retains under 1% of its initial transient.
DEFAULT_REVS = 64
MAX_REVS = 20_000
MAX_BATCH_STEPS = 3_000_000  # Limits one integration to about 200 MB.
PULSE_VOLTS = 5.0
ALERT_RMS_UM = 15.0  # 1.5 times the largest healthy 1x.


class Run(NamedTuple):
    """The parameters of one simulated recording.

    Attributes:
        label: One of `LABELS`.
        rpm: The mean shaft speed.
        severity: From 0, the mildest form of the fault, to 1.
        seed: Seeds the machine and the noise.
        fs: The sampling rate in Hz; None gives a power of two with 64 to 128 samples a revolution.
        duration_s: The length of the recording; None gives 64 revolutions.
        snr_db: The vibration over the probes' white noise.
        wander: The RMS of the slow speed drift, as a fraction of the speed.
    """

    label: str = "normal"
    rpm: float = 3000.0
    severity: float = 0.5
    seed: int = 0
    fs: float | None = None
    duration_s: float | None = None
    snr_db: float = 30.0
    wander: float = 0.0005


def recording(label: str = "normal", **parameters: Any) -> Recording:
    """Simulate one recording.

    Args:
        label: One of `LABELS`.
        parameters: The other fields of `Run`.

    Returns:
        The channels X and Y in um, with the keyphasor as the tacho.

    Raises:
        UsageError: A parameter is out of range.

    >>> recording("rub", rpm=1800, severity=0.7, seed=1)
    <Recording: channels X, Y; 2.133 s at 2048 Hz, 1800 rpm>
    """
    return next(recordings([Run(label, **parameters)]))


def recordings(runs: Sequence[Run]) -> Iterator[Recording]:
    """Yield a recording for each run. Many runs are integrated together, which is much faster."""
    runs = [_resolve_defaults(run) for run in runs]
    batch_size = max(1, MAX_BATCH_STEPS // max(map(_count_steps, runs), default=1))
    for batch in batched(runs, batch_size, strict=False):
        rotors, excitations = zip(*map(_build_model, batch), strict=True)
        yield from map(_sample_probes, batch, integrate_motion(rotors, excitations), strict=True)


def dataset(
    *,
    seed: int = 0,
    count: int = 2,
    labels: Sequence[str] = LABELS,
    rpm: float | None = None,
    **parameters: Any,
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield `count` recordings of each label with their manifest rows, cycling through the labels.

    Each is another machine, at a random severity and, unless `rpm` is given, a random speed.
    `parameters` are further fields of `Run`.
    """
    rng = np.random.default_rng(seed)
    runs = [
        Run(
            label,
            rpm=round(rng.uniform(900, 9000)) if rpm is None else rpm,
            severity=round(rng.random(), 2),
            seed=int(rng.integers(2**31)),
        )._replace(**parameters)
        for label in [*labels] * count
    ]
    for run, simulated in zip(runs, recordings(runs), strict=True):
        truth = {"label": run.label, "rpm": run.rpm, "severity": run.severity}
        yield simulated, truth | {"probe_angles": "0,90", "rotation": "ccw", "alert": ALERT_RMS_UM}


def _resolve_defaults(run: Run) -> Run:
    """Validate a run, and fill in its sampling rate and duration."""
    require_known_fault(run.label, LABELS, machine="rotor")
    shaft_hz = require_positive(run.rpm, "`rpm`") / 60
    for name, value, maximum in (("severity", run.severity, 1), ("wander", run.wander, 0.1)):
        if not 0 <= value <= maximum:
            raise UsageError(f"`{name}` must be from 0 to {maximum}, got {value}.")
    fs = 2.0 ** math.ceil(math.log2(64 * shaft_hz)) if run.fs is None else run.fs
    duration_s = DEFAULT_REVS / shaft_hz if run.duration_s is None else run.duration_s
    if not 4 * shaft_hz <= fs < math.inf:
        raise UsageError(
            f"`fs={fs:g}` must give 4 or more samples a revolution at {run.rpm:g} rpm."
        )
    if not 1 <= duration_s * shaft_hz <= MAX_REVS:
        raise UsageError(
            f"`duration_s={duration_s:g}` must span 1 to {MAX_REVS} revolutions at {run.rpm:g} rpm."
        )
    return run._replace(fs=fs, duration_s=duration_s)


def _count_steps(run: Run) -> int:
    assert run.duration_s is not None
    revolution_count = run.duration_s * run.rpm / 60 * (1 + 4 * run.wander)
    return (SETTLING_REVS + math.ceil(revolution_count) + 4) * STEPS_PER_REV


def _build_model(run: Run) -> RotorModel:
    rng = np.random.default_rng([run.seed, 0])
    # Machines are designed to run well below or well above their first critical speed.
    critical_order = rng.uniform(1.3, 1.7) if rng.random() < 0.5 else rng.uniform(0.55, 0.75)
    rotor = RotorParameters(
        stiffness=critical_order**2,
        damping=2 * rng.uniform(0.07, 0.15) * critical_order,
        split=rng.uniform(0.02, 0.1) * critical_order**2,
    )
    angle_rad = STEP_RAD * np.arange(_count_steps(run))
    whirl: ComplexArray = np.exp(1j * angle_rad) * cmath.rect(
        rng.uniform(8, 14), 2 * math.pi * rng.random()
    )
    return FAULT_BUILDERS[run.label](FaultContext(rotor, angle_rad, whirl, run.severity, rng))


def _sample_probes(run: Run, path: ComplexArray) -> Recording:
    """Sample the motion as an instrument would: with runout, an anti-alias filter and noise."""
    assert run.fs is not None
    assert run.duration_s is not None
    rng = np.random.default_rng([run.seed, 1])
    runout = np.tile(_draw_runout(rng), len(path) // STEPS_PER_REV)
    probes = np.stack([path.real, path.imag]) + runout
    samples_per_rev = run.fs * 60 / run.rpm
    if samples_per_rev < STEPS_PER_REV:
        probes = signal.sosfiltfilt(
            signal.butter(8, 0.42 * samples_per_rev, fs=STEPS_PER_REV, output="sos"), probes
        )
    sample_count = round(run.duration_s * run.fs)
    drift = generate_band_noise(rng, sample_count, fs=samples_per_rev, band_hz=DRIFT_BAND_ORDERS)
    # The drift is slow, so it warps time and leaves the motion in shaft angle unchanged.
    start_turns = SETTLING_REVS + rng.random()
    turns = start_turns + np.cumsum(1 + run.wander * (drift - drift.mean())) / samples_per_rev
    clean = np.stack([ndimage.map_coordinates(probe, [turns * STEPS_PER_REV]) for probe in probes])
    return Recording(
        add_white_noise(rng, clean, snr_db=run.snr_db),
        run.fs,
        rpm=run.rpm,
        channels=("X", "Y"),
        units="um",
        tacho=_generate_keyphasor(turns, samples_per_rev),
        name=f"simulated {run.label}",
    )


def _draw_runout(rng: np.random.Generator) -> FloatArray:
    """Return one revolution of out-of-roundness, which reaches Y a quarter turn after X."""
    orders = np.arange(2, 7)[:, None]
    phases = orders * STEP_RAD * np.arange(STEPS_PER_REV)
    phases += rng.uniform(0, 2 * math.pi, orders.shape)
    surface = (rng.uniform(0, 1, orders.shape) / orders * np.cos(phases)).sum(axis=0)
    return np.stack([surface, np.roll(surface, STEPS_PER_REV // 4)])


def _generate_keyphasor(turns: FloatArray, samples_per_rev: float) -> FloatArray:
    """Return pulses whose rising edge, two samples long, is at half height at each whole turn."""
    offset = ((turns + 0.4) % 1 - 0.4) * samples_per_rev
    width = max(2.0, 0.06 * samples_per_rev)
    return PULSE_VOLTS * np.clip(0.5 + np.minimum(offset, width - offset) / 2, 0, 1)
