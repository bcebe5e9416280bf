"""Gear indicators: each shaft's synchronous average, and the mesh's harmonics and sidebands."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.angular import PASSBAND_FRACTION, resample_angular
from shaftwise.dsp.envelope import demodulate_bins
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.peaks import MIN_PEAK_CONTRAST, estimate_noise_floor
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.dsp.windows import HANN_BANDWIDTH_BINS, get_hann_window
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.machine.drive_train import GearMesh
from shaftwise.recording import Recording
from shaftwise.results import Result, Row


@dataclass(frozen=True)
class GearParameters:
    """The ranges of the gear analysis."""

    passband_fraction: float = 0.42
    """Derived: a recorder's anti-alias filter passes this fraction of the sampling rate."""
    max_hz: float = 20_000.0
    """Derived: the upper limit of an industrial accelerometer."""
    harmonic_count: int = 4
    """Derived: the mesh harmonics that are measured."""
    sideband_count: int = 3
    """Derived: the sidebands on each side of a harmonic, for each shaft."""
    max_shaft_order: float = 6.5
    """Derived: the residual omits orders up to this one, which are the rotor's."""
    notch_orders: float = 1.5
    """Derived: it also omits each mesh harmonic with its first sidebands, as FM4 does."""
    min_revolutions: int = 4
    """Derived: two groups of two revolutions, so that one disturbance is no tooth."""
    max_group_count: int = 6
    """Derived: a longer hunting period spreads the mate's impacts thinly enough for a median."""
    min_recurrence: float = 0.3
    """Derived: a tooth's level in its weakest group of revolutions over that in its strongest."""
    likely_teeth: tuple[int, int] = (13, 150)
    """Derived: an undeclared mesh is sought at these orders, above those of vanes and rotors."""
    min_window_s: float = 0.001
    """Derived: an impact rings for at least this long, however short a tooth period is."""


PARAMETERS = GearParameters()


class MeshHarmonic(NamedTuple):
    """One harmonic of a mesh. Amplitudes are peak values in the channel's unit.

    Attributes:
        noise: The amplitude of a sine with the power of the noise floor over one order.
        sidebands: For each gear, the amplitudes at -3 to -1 and 1 to 3 times its speed. One that
            does not exceed the noise is 0.
    """

    hz: float
    amplitude: float
    noise: float
    sidebands: FloatArray


@dataclass(frozen=True, eq=False)
class GearAverage(Result):
    """The synchronous average of one gear's revolutions.

    Attributes:
        component: The gear's name.
        teeth: Its number of teeth.
        revolution_count: The number of revolutions averaged.
        average: The average waveform, over equal steps of one revolution.
        residual: The same without the shaft orders, the mesh harmonics and their first sidebands.
        tooth_levels: The residual's RMS over one tooth around each step, divided by its median.
        peak: The residual's peak near the highest tooth level, as the median of the revolutions.
        is_keyed: Whether angle 0 is the tacho's mark.
    """

    channel: str
    unit: str | None
    component: str
    teeth: int
    shaft_hz: float
    revolution_count: int
    average: FloatArray
    residual: FloatArray
    tooth_levels: FloatArray
    peak: float
    is_keyed: bool

    _plot_function: ClassVar[str] = "gears.plot_gear_average"

    @property
    def angles_deg(self) -> FloatArray:
        """The angle of each step."""
        return np.linspace(0, 360, len(self.average), endpoint=False)

    @property
    def fm4(self) -> float:
        """The kurtosis of `residual`, which is about 3 for a healthy gear."""
        return float(np.mean(self.residual**4)) / max(float(np.mean(self.residual**2)) ** 2, 1e-300)

    @property
    def peak_angle_deg(self) -> float:
        """The angle of the highest tooth level."""
        return float(self.angles_deg[self.tooth_levels.argmax()])

    def rows(self) -> list[Row]:
        """Return a row for each step."""
        columns = (self.angles_deg, self.average, self.residual, self.tooth_levels)
        names = ("angle_deg", "average", "residual", "tooth_level")
        return [dict(zip(names, row, strict=True)) for row in np.transpose(columns).tolist()]


@dataclass(frozen=True, eq=False)
class _MeshSignal:
    """One channel in equal steps of a mesh's angle."""

    samples: FloatArray
    steps_per_tooth: int
    mesh_hz: float


def get_gear_name(features: FeatureSet, mesh: GearMesh, gear_index: int) -> str:
    """Return a gear's name for a finding, such as "71-tooth gear on the mating shaft"."""
    shaft = features.machine.drive_train.get_shaft(mesh.shafts[gear_index])
    return f"{mesh.teeth[gear_index]}-tooth gear on the {shaft.label}"


def get_gear_speeds_hz(features: FeatureSet, mesh: GearMesh) -> list[float]:
    """Return the nominal speed of each gear of a mesh."""
    train = features.machine.drive_train
    return [train.get_shaft(name).speed_ratio * (features.shaft_hz or 0) for name in mesh.shafts]


def get_max_hz(features: FeatureSet) -> float:
    """Return the highest frequency that the gear analysis uses."""
    return min(PARAMETERS.passband_fraction * features.recording.fs, PARAMETERS.max_hz)


@cached_feature
def measure_mesh_harmonics(
    features: FeatureSet, channel: str, mesh: GearMesh
) -> tuple[MeshHarmonic, ...]:
    """Measure a mesh's harmonics within the recording's band, with their sidebands."""
    if (signal := _resample_mesh(features, channel, mesh)) is None:
        return ()
    shaft_hz = signal.mesh_hz / mesh.teeth[0]
    spectrum = compute_amplitude_spectrum(signal.samples, fs=signal.steps_per_tooth * mesh.teeth[0])
    amplitudes, teeth = spectrum.amplitudes, mesh.teeth[0]
    multiples = np.delete(
        np.arange(-PARAMETERS.sideband_count, PARAMETERS.sideband_count + 1),
        PARAMETERS.sideband_count,
    )
    offsets = np.outer(teeth / np.array(mesh.teeth), multiples)

    def measure_lines(orders: FloatArray) -> FloatArray:
        bins = np.rint(orders / spectrum.step).astype(int)[..., None] + np.arange(-1, 2)
        lobes = amplitudes[np.clip(bins, 0, len(amplitudes) - 1)]
        return np.sqrt(np.square(lobes).sum(axis=-1) / HANN_BANDWIDTH_BINS)

    harmonics = []
    for harmonic in range(1, PARAMETERS.harmonic_count + 1):
        order = harmonic * teeth
        if order * shaft_hz > get_max_hz(features):
            break
        center, half_width = round(order / spectrum.step), max(round(1.5 / spectrum.step), 16)
        floor = float(np.median(amplitudes[max(center - half_width, 1) : center + half_width]))
        sidebands = measure_lines(np.add(order, offsets, dtype=float))
        # A sideband within the harmonic's own main lobe is not resolved.
        sidebands *= (sidebands > MIN_PEAK_CONTRAST * floor) & (
            np.abs(offsets) >= 3 * spectrum.step
        )
        amplitude = float(measure_lines(np.array(float(order))))
        noise = floor / math.sqrt(math.log(2) * HANN_BANDWIDTH_BINS * spectrum.step)
        harmonics.append(MeshHarmonic(order * shaft_hz, amplitude, max(noise, 1e-30), sidebands))
    return tuple(harmonics)


def find_undeclared_mesh(features: FeatureSet, channel: str) -> tuple[int, list[float]] | None:
    """Find the integer order whose first three harmonics stand furthest above the noise.

    Returns:
        The order, and for each of its harmonics in the band the amplitude of that order over that
        of the quiet orders near it. None if the band holds three harmonics of no likely order.
    """
    if (spectrum := features.order_spectrum) is None or not features.shaft_hz:
        return None
    min_teeth, max_teeth = PARAMETERS.likely_teeth
    max_order = min(
        int(get_max_hz(features) / features.shaft_hz), PARAMETERS.harmonic_count * max_teeth
    )
    edges = np.rint((np.arange(max_order + 2).clip(0.5) - 0.5) / spectrum.step).astype(int)
    amplitudes = spectrum.amplitudes[features.recording.channels.index(channel), : edges[-1]]
    if max_order < 3 * min_teeth or spectrum.step > 0.25 or len(amplitudes) < edges[-1]:
        return None
    whitened = amplitudes / estimate_noise_floor(amplitudes, block_bins=round(1 / spectrum.step))
    powers = np.add.reduceat(np.square(whitened, dtype=float), edges[:-1])
    # Impacts raise every order. The lower quartile of 13 orders follows those, and passes under a
    # mesh harmonic with three pairs of sidebands.
    floors = np.sort(frame_signal(np.pad(powers, 6, mode="reflect"), 13, hop=1))[:, 3]
    contrasts = np.sqrt(powers / np.maximum(floors, 1))
    orders = np.arange(min_teeth, min(max_teeth, max_order // 3) + 1)
    order = int(orders[contrasts[np.outer(orders, (1, 2, 3))].sum(axis=1).argmax()])
    peak_order = (
        edges[order] + amplitudes[edges[order] : edges[order + 1]].argmax()
    ) * spectrum.step
    if abs(peak_order - order) > order * features.speed.tolerance + spectrum.step:
        return None
    return order, contrasts[order::order][: PARAMETERS.harmonic_count].tolist()


@cached_feature
def compute_gear_average(
    features: FeatureSet, channel: str, mesh: GearMesh, gear_index: int
) -> GearAverage | None:
    """Compute one gear's synchronous average, or None if it made too few revolutions."""
    if (signal := _resample_mesh(features, channel, mesh)) is None:
        return None
    teeth, train = mesh.teeth[gear_index], features.machine.drive_train
    shaft_hz, step_count = signal.mesh_hz / teeth, signal.steps_per_tooth * teeth
    if (revolution_count := len(signal.samples) // step_count) < PARAMETERS.min_revolutions:
        return None
    revolutions, residuals = (
        frame_signal(samples, step_count, hop=step_count)
        for samples in (signal.samples, _compute_residual(features, channel, mesh, signal))
    )
    window_fraction = min(max(1 / teeth, PARAMETERS.min_window_s * shaft_hz), 0.1)
    window = max(round(step_count * window_fraction), 1)
    hunting_period = mesh.teeth[-1 - gear_index] // math.gcd(*mesh.teeth)
    tooth_levels = _compute_tooth_levels(residuals, window, hunting_period)
    near_peak = (tooth_levels.argmax() + np.arange(-window, window + 1)) % step_count
    is_measured = mesh.shafts[gear_index] == train.shafts[0].name
    is_keyed = is_measured and features.speed.motion.has_phase_reference
    # Without a mark, the start is chosen so that the highest tooth is not split by the plot's ends.
    shift = 0 if is_keyed else step_count // 2 - int(tooth_levels.argmax())
    return GearAverage(
        channel,
        features.units[channel],
        get_gear_name(features, mesh, gear_index),
        teeth,
        shaft_hz,
        revolution_count,
        average=np.roll(revolutions.mean(axis=0, dtype=float) - revolutions.mean(), shift),
        residual=np.roll(residuals.mean(axis=0, dtype=float), shift),
        tooth_levels=np.roll(tooth_levels, shift),
        peak=float(np.median(np.abs(residuals[:, near_peak]).max(axis=1))),
        is_keyed=is_keyed,
    )


def _compute_tooth_levels(residuals: FloatArray, window: int, hunting_period: int) -> FloatArray:
    """Return the level that every revolution has around each step, divided by its median.

    A damaged tooth meshes in every revolution. The mate's tooth returns to one angle only once in
    `hunting_period` revolutions, so each phase of a short period is averaged apart.
    """
    from scipy import ndimage

    is_short = 2 <= hunting_period <= min(PARAMETERS.max_group_count, len(residuals) // 2)
    group_count = hunting_period if is_short else 2

    def average_groups(revolutions: FloatArray) -> FloatArray:
        return np.array(
            [_compute_median(revolutions[start::group_count]) for start in range(group_count)]
        )

    def compute_powers(revolutions: FloatArray) -> FloatArray:
        # The window runs on into the next revolution, where an impact may still ring.
        powers = ndimage.uniform_filter1d(np.square(revolutions).ravel(), window, mode="wrap")
        return powers.reshape(revolutions.shape).clip(np.finfo(np.float32).tiny)

    # The waveform's average resolves a fault below the noise; the power's keeps an impact that
    # rings in a different phase each time.
    powers = np.stack(
        [compute_powers(average_groups(residuals)), average_groups(compute_powers(residuals))],
        axis=1,
    )
    weakest = powers.min(axis=0)
    levels = np.sqrt(weakest / np.median(weakest, axis=1, keepdims=True))
    is_recurrent = weakest >= PARAMETERS.min_recurrence**2 * powers.max(axis=0)
    levels = np.where(is_recurrent, levels, np.minimum(levels, 1))
    return levels[levels.max(axis=1).argmax()]


def _compute_median(revolutions: FloatArray) -> FloatArray:
    """Return the median of each column. Sorting is several times faster than `numpy.median`."""
    ordered, count = np.sort(revolutions, axis=0), len(revolutions)
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2


@cached_feature
def _compute_residual(
    features: FeatureSet, channel: str, mesh: GearMesh, signal: _MeshSignal
) -> FloatArray:
    """Remove the low shaft orders, and every mesh's harmonics with their first sidebands."""
    from scipy import fft

    train, teeth = features.machine.drive_train, min(mesh.teeth)
    transform = fft.rfft(signal.samples)
    orders = np.arange(len(transform)) * (signal.steps_per_tooth * teeth / len(signal.samples))
    is_regular = orders <= min(PARAMETERS.max_shaft_order, teeth / 2)
    for other in train.meshes:
        mesh_order = teeth * train.get_mesh_order(other) / train.get_mesh_order(mesh)
        distances = np.abs(orders - mesh_order * np.rint(orders / mesh_order))
        is_regular |= distances <= min(PARAMETERS.notch_orders, mesh_order / 8)
    transform[is_regular] = 0
    return fft.irfft(transform, len(signal.samples), overwrite_x=True)


@cached_feature
def _resample_mesh(features: FeatureSet, channel: str, mesh: GearMesh) -> _MeshSignal | None:
    """Resample a channel to a whole number of steps per tooth, which serves both gears."""
    if not features.shaft_hz:
        return None
    recording, first_motion = _track_mesh(features, mesh)
    teeth = min(mesh.teeth)
    motion = ShaftMotion(first_motion.times_s, first_motion.turns * (mesh.teeth[0] / teeth))
    if motion.revolution_count < PARAMETERS.min_revolutions:
        return None
    mesh_hz = teeth * motion.rpm / 60
    steps_per_tooth = math.ceil(get_max_hz(features) / mesh_hz / PASSBAND_FRACTION)
    revolutions = resample_angular(
        recording.samples[recording.channels.index(channel)],
        fs=recording.fs,
        motion=motion,
        samples_per_rev=steps_per_tooth * teeth,
    )
    return _MeshSignal(revolutions.ravel(), steps_per_tooth, mesh_hz)


@cached_feature
def _track_mesh(features: FeatureSet, mesh: GearMesh) -> tuple[Recording, ShaftMotion]:
    """Return the motion of a mesh's first gear, and the recording on whose clock it is.

    Without a tacho, the phase of the clearest mesh harmonic serves as an encoder.
    """
    from scipy import fft

    shaft, speed = features.machine.drive_train.get_shaft(mesh.shafts[0]), features.speed
    if speed.status == "tacho" and not shaft.tolerance:
        return features.recording, ShaftMotion(
            speed.motion.times_s, speed.motion.turns * shaft.speed_ratio
        )
    recording, speeds_hz = features.steady_recording, get_gear_speeds_hz(features, mesh)
    line = _find_clearest_harmonic(features, speeds_hz[0] * mesh.teeth[0], shaft.tolerance)
    if line is None:
        return recording, ShaftMotion.from_rpm(60 * speeds_hz[0], duration_s=recording.duration_s)
    channel_index, harmonic, line_hz = line
    samples = recording.samples[channel_index]
    length = fft.next_fast_len(round(1.25 * len(samples)), real=True)
    step_hz = recording.fs / length
    # The band stops short of the nearest sideband, whose modulation is no change of speed.
    half_width = max(round(0.8 * min(speeds_hz) / step_hz), 2)
    start = max(round(line_hz / step_hz) - half_width, 0)
    bins = fft.rfft(samples - samples.mean(), length)[start : start + 2 * half_width]
    point_count = 4 * len(bins)
    times_s = np.arange(point_count) / (point_count * step_hz)
    phases = np.unwrap(
        np.angle(demodulate_bins(bins * get_hann_window(len(bins), float), point_count))
    )
    cycles = phases / (2 * math.pi) + start * step_hz * times_s
    is_inside = times_s < recording.duration_s
    turns = (cycles[is_inside] - cycles[0]) / (harmonic * mesh.teeth[0])
    if len(turns) < 4 or (np.diff(turns) <= 0).any():
        return recording, ShaftMotion.from_rpm(60 * speeds_hz[0], duration_s=recording.duration_s)
    return recording, ShaftMotion(times_s[is_inside], turns)


def _find_clearest_harmonic(
    features: FeatureSet, mesh_hz: float, tolerance: float
) -> tuple[int, int, float] | None:
    """Return the channel index, number and frequency of the mesh harmonic with most contrast."""
    spectrum, candidates = features.steady_spectrum, []
    for harmonic in range(1, min(int(get_max_hz(features) / mesh_hz), 3) + 1):
        center = harmonic * mesh_hz / spectrum.step
        half_width = center * (tolerance + features.speed.tolerance) + 1
        start = max(int(center - half_width), 1)
        for channel_index, amplitudes in enumerate(spectrum.amplitudes):
            window = amplitudes[start : math.ceil(center + half_width) + 1]
            floor = np.median(amplitudes[max(start - 32, 1) : start + len(window) + 32])
            contrast = float(window.max() / max(floor, 1e-30))
            if contrast > 2 * MIN_PEAK_CONTRAST:
                # A higher harmonic has a wider search, and is likelier to be a sideband.
                line_hz = (start + int(window.argmax())) * spectrum.step
                candidates.append((contrast / harmonic, channel_index, harmonic, line_hz))
    return max(candidates)[1:] if candidates else None
