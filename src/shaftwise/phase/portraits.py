"""`portrait`: the SOM-LTSA embedding of one channel, with its settings selected from the signal."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Unpack

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import SignalError
from shaftwise.features.revolutions import resample_revolutions
from shaftwise.machine.plant import resolve_recording
from shaftwise.options.machine import MachineOptions
from shaftwise.options.spec import reject_unknown_options
from shaftwise.phase.coordinates import scale_coordinates
from shaftwise.phase.denoising import denoise_signal
from shaftwise.phase.embedding import compute_component_powers, make_delay_vectors
from shaftwise.phase.geometry import compute_principal_axes
from shaftwise.phase.ltsa import MAX_FITTED_POINTS, fit_alignment
from shaftwise.phase.neighborhoods import Neighborhood
from shaftwise.phase.pairs import Pair, build_pairs
from shaftwise.phase.preprocessing import PreparedSignal, preprocess_channel
from shaftwise.phase.result import Portrait
from shaftwise.phase.settings import (
    MIN_SAMPLES,
    PAPER_WINDOW,
    EmbeddingPlan,
    PortraitSettings,
    estimate_noise_power,
    plan_embedding,
)
from shaftwise.phase.threads import limit_blas_threads
from shaftwise.recording import Channel, Recording, require_recording
from shaftwise.rules.analysis import analyze
from shaftwise.rules.result import Analysis

MIN_DENOISING_WINDOW, MAX_DENOISING_WINDOW = 16, 72
MAX_COMPONENT_LOSS, MAX_RELATIVE_LOSS = 0.2, 0.01
"""The coordinates may miss this fraction of a dominant principal component's power, and, beyond the
noise, this fraction of the first component's."""
FITTED_VECTORS_PER_SAMPLE = 70
"""For each sample of the window. Each of the default patches then has over 5 times as many points
as dimensions, which determines its tangent space."""
MAX_DECIMATION_LOSS = 0.5
MAX_SAMPLES = 10_000_000

TOO_LONG_FOR_PORTRAIT = Message(
    "too_long_for_portrait",
    "{name} has {sample_count:,} samples, and a portrait takes at most {max_count:,}. Select a "
    "part with .crop(start_s, stop_s).",
)
FUNDAMENTAL_ASSUMED_1X = Message(
    "fundamental_assumed_1x", "Without a speed, the measures use the line at {hz:.4g} Hz as 1x."
)
LINE_BELOW_NOISE = Message("line_below_noise", "A line at {hz:.4g} Hz is too weak to embed.")
POWER_ABOVE_DECIMATION = Message(
    "power_above_decimation",
    "{fraction:.0%} of the power lies above {hz:.4g} Hz, which decimation moves to the residual.",
)


def portrait(
    recording: Recording,
    *,
    channel: Channel = 0,
    window: int | None = None,
    decimation: int | None = None,
    dimension: int | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
    neighbourhood: Neighborhood = "som",
    neighbours: int | None = None,
    seed: int = 0,
    baseline: Recording | None = None,
    machine: str | None = None,
    point: str | None = None,
    **options: Unpack[MachineOptions],
) -> Portrait:
    """Embed one channel in a few coordinates, remove its white noise and name its fault.

    Args:
        recording: Its speed or tacho sets the window, labels the orders and enables the rules.
        channel: A name or an index.
        window: Samples in a delay vector, after decimation. The default is one revolution.
        decimation: The factor by which the rate is lowered. It is 1 if only `window` is set.
        dimension: The number of coordinates.
        pairs: The coordinates to plot against each other, indexed from 0.
        neighbourhood: "som", the paper's "som-radius", or its baselines "fixed" and "contraction".
        neighbours: Nodes per point for the SOM rules, and points per patch for the others. By
            default "som" widens its patches until the coordinates hold every dominant component.
        seed: Selects the points on which the map is trained.
        baseline: A healthy recording of the same point, as for `analyze`.
        machine: The machine's name in `plant`.
        point: The measuring point's name in `plant`.
        **options: The description of the machine, as for `analyze`.

    Returns:
        The coordinates, their projections, the denoised signal, and the status and fault.

    Raises:
        UsageError: An argument is invalid.
        SignalError: The channel is flat, not finite, too short or too long.

    >>> angle = 2 * np.pi * 20 * np.arange(4000) / 1000
    >>> noise = np.random.default_rng(0).normal(0, 0.1, 4000)
    >>> portrait(Recording(np.sin(angle) + np.sin(3 * angle) / 2 + noise, fs=1000, rpm=1200))
    <Portrait: 1x and 3x, in 4 dimensions>
    """
    reject_unknown_options(options, MachineOptions, function_name="portrait")
    settings = PortraitSettings(window, decimation, dimension, neighbourhood, neighbours, seed)
    settings.validate()
    require_recording(recording)
    if baseline is not None:
        require_recording(baseline, "baseline")
    recording = resolve_recording(recording, options, machine=machine, point=point)[0]
    recording = recording.pick([channel])
    analyze_channel = partial(
        analyze, recording, baseline=baseline, machine=machine, point=point, **options
    )
    return compute_portrait(recording, settings, pairs, analyze_channel)


@limit_blas_threads()
def compute_portrait(
    recording: Recording,
    settings: PortraitSettings,
    requested_pairs: Sequence[tuple[int, int]] | None,
    analyze_channel: Callable[[], Analysis],
) -> Portrait:
    """Compute the portrait of a recording's first channel. See `portrait`."""
    if recording.sample_count > MAX_SAMPLES:
        raise SignalError(
            TOO_LONG_FOR_PORTRAIT(
                name=recording.name, sample_count=recording.sample_count, max_count=MAX_SAMPLES
            )
        )
    recording.require_usable(min_samples=MIN_SAMPLES)
    signal = preprocess_channel(recording)
    plan = plan_embedding(signal, settings, name=recording.name)
    patch_sizes, unrotated, rotated = np.zeros(0, dtype=int), None, None
    pairs: tuple[Pair, ...] = ()
    if plan.dimension:
        vectors = make_delay_vectors(plan.samples, plan.window)
        is_automatic = settings.neighbourhood == "som" and settings.neighbours is None
        has_components = partial(_holds_components, count=plan.component_count)
        alignment, embedding = fit_alignment(
            vectors,
            dimension=plan.dimension,
            neighborhood=settings.neighbourhood,
            neighbor_count=settings.neighbours,
            rng=np.random.default_rng(settings.seed),
            is_acceptable=has_components if is_automatic else None,
            max_fitted_points=FITTED_VECTORS_PER_SAMPLE * max(plan.window, PAPER_WINDOW)
            if is_automatic
            else MAX_FITTED_POINTS,
        )
        patch_sizes = alignment.patch_sizes
        unrotated, rotated = scale_coordinates(embedding, vectors, fs=plan.fs, scale=signal.scale)
        total_power = float(plan.samples.var()) * signal.scale**2
        pairs = tuple(
            build_pairs(rotated, requested_pairs, total_power=total_power, rpm=signal.rpm)
        )

    trajectory = _denoise_embedded_signal(plan, np.random.default_rng(settings.seed))
    denoised = signal.restore_signal(trajectory, plan.decimation, recording.samples[0])
    cycle_hz = signal.rpm / 60 if signal.rpm else plan.fundamental_hz
    measures = mean_revolution = None
    if cycle_hz:
        revolutions = resample_revolutions(signal.samples, fs=signal.fs, shaft_hz=cycle_hz)
        if revolutions and (measures := revolutions.compute_measures()):
            mean_revolution = make_read_only(signal.scale * revolutions.compute_mean())
    return Portrait(
        name=recording.name,
        channel=recording.channels[0],
        unit=recording.units[0],
        fs=recording.fs,
        rpm=signal.rpm,
        window=plan.window,
        decimation=plan.decimation,
        dimension=plan.dimension,
        dimension_source=plan.dimension_source,
        neighbourhood=settings.neighbourhood,
        patch_sizes=make_read_only(patch_sizes),
        coordinate_fs=plan.fs,
        pairs=pairs,
        denoised=make_read_only(denoised),
        residual=make_read_only(recording.samples[0] - denoised),
        embedded=make_read_only(signal.scale * plan.samples),
        trajectory=make_read_only(signal.scale * trajectory),
        delay=plan.delay,
        mean_revolution=mean_revolution,
        cycle_hz=cycle_hz,
        measures=measures,
        diagnostics=(*signal.diagnostics, *_check_plan(signal, plan, measures is not None)),
        _unrotated=unrotated,
        _rotated=rotated,
        _analyze=analyze_channel,
    )


def _holds_components(cloud: FloatArray, coordinates: FloatArray, *, count: int) -> bool:
    """Return whether the coordinates explain the cloud's `count` dominant principal components.

    On a loop with a large 3x and no 2x, small patches still give coordinates at 1x and 2x.
    """
    count = min(count, coordinates.shape[1])
    powers, axes = compute_principal_axes(cloud, count + 1)
    # Which of several components of equal power are kept is arbitrary.
    dominant = np.flatnonzero(powers[:count] > 1.5 * powers[-1])
    explained = np.square(coordinates.T @ cloud @ axes[:, dominant]).sum(axis=0) / len(cloud)
    max_losses = np.minimum(
        MAX_COMPONENT_LOSS * powers[dominant], MAX_RELATIVE_LOSS * powers[0] + powers[-1]
    )
    return bool((powers[dominant] - explained <= max_losses).all())


def _denoise_embedded_signal(plan: EmbeddingPlan, rng: np.random.Generator) -> FloatArray:
    if not plan.component_count:
        return np.zeros(len(plan.samples))
    window = int(np.clip(2 * plan.window, MIN_DENOISING_WINDOW, MAX_DENOISING_WINDOW))
    window = min(window, len(plan.samples) // 5)
    powers = compute_component_powers(plan.samples, window)
    noise_power = estimate_noise_power(powers, plan.prediction_error)
    return denoise_signal(plan.samples, window=window, noise_power=noise_power, rng=rng)


def _check_plan(
    signal: PreparedSignal, plan: EmbeddingPlan, has_measures: bool
) -> Iterator[Diagnostic]:
    if has_measures and not signal.rpm:
        yield FUNDAMENTAL_ASSUMED_1X(hz=plan.fundamental_hz)
    if plan.fundamental_hz and not plan.dimension:
        yield LINE_BELOW_NOISE(hz=plan.fundamental_hz)
    if (lost_fraction := 1 - float(plan.samples.var())) > MAX_DECIMATION_LOSS:
        yield POWER_ABOVE_DECIMATION(fraction=lost_fraction, hz=plan.fs / 2)
