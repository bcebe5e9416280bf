"""Cascades: spectra in hertz at a series of instants through a run-up or coast-down."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray, make_read_only
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.windows import get_hann_window
from shaftwise.options.machine import Rotation
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.paths import ShaftPath
from shaftwise.units import get_amplitude_convention

MAX_FRAME_COUNT = 60
# The frequency range ends at this order of the highest speed.
MAX_ORDER = 5.0
MAX_FRAME_REVS = 128
# Zero padding by this factor reduces the Hann window's scalloping loss from 15% to 1%.
PADDING_FACTOR = 4


@dataclass(frozen=True, eq=False)
class Cascade(Result):
    """Spectra at a series of instants.

    Attributes:
        channels: The channel names. A full spectrum has one, which names both probes.
        units: The unit of each channel.
        times_s: The centre of each frame.
        rpm: The mean speed in each frame.
        frequencies_hz: In a full spectrum, negative for backward precession.
        amplitudes: Peak amplitudes, or radii, of shape (channels, frames, frequencies).
    """

    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    times_s: FloatArray
    rpm: FloatArray
    frequencies_hz: FloatArray
    amplitudes: FloatArray

    _plot_function: ClassVar[str] = "cascades.plot_cascade"

    @property
    def is_full_spectrum(self) -> bool:
        """Whether forward and backward precession are separated."""
        return bool(self.frequencies_hz[0] < 0)

    def rows(self) -> list[Row]:
        """Return the largest component of each channel and frame."""
        return [
            {
                "channel": channel,
                "time_s": time_s,
                "rpm": rpm,
                "frequency_hz": frequency_hz,
                "order": frequency_hz * 60 / rpm,
                "amplitude": amplitude * convention.peak_factor,
                "unit": unit,
                "measure": convention.name,
            }
            for channel, unit, spectra in zip(
                self.channels, self.units, self.amplitudes, strict=True
            )
            for convention in [get_amplitude_convention(unit)]
            for time_s, rpm, frequency_hz, amplitude in np.transpose(
                [self.times_s, self.rpm, self.frequencies_hz[spectra.argmax(1)], spectra.max(1)]
            ).tolist()
        ]


def compute_cascade(recording: Recording, motion: ShaftMotion) -> Cascade:
    """Compute the one-sided amplitude spectra of each channel, up to 5x of the highest speed."""
    times_s, rpm, frequencies_hz, magnitudes = _transform_frames(
        recording.samples, recording.fs, motion
    )
    amplitudes = make_read_only(2 * magnitudes)
    return Cascade(recording.channels, recording.units, times_s, rpm, frequencies_hz, amplitudes)


def compute_full_spectrum_cascade(
    path: ShaftPath, probes: tuple[str, ...], unit: str | None, rotation: Rotation
) -> Cascade:
    """Compute the radii of the forward and the backward components of a shaft's path."""
    position = path.x + (1j if rotation == "ccw" else -1j) * path.y
    times_s, rpm, frequencies_hz, radii = _transform_frames(
        position[np.newaxis], path.fs, path.motion
    )
    return Cascade((",".join(probes),), (unit,), times_s, rpm, frequencies_hz, radii)


def _transform_frames(
    samples: FloatArray | ComplexArray, fs: float, motion: ShaftMotion
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the time and speed of each frame, the frequencies, and the Fourier magnitudes."""
    from scipy import fft

    sample_count, shaft_hz = samples.shape[-1], motion.rpm_by_revolution / 60
    sweep_hz_per_s = max(np.ptp(shaft_hz) * fs / sample_count, 1e-9)
    # 1x sweeps through less than one bin in a frame, so that its peak keeps its height.
    frame_s = min(math.sqrt(0.8 / sweep_hz_per_s), MAX_FRAME_REVS / float(shaft_hz.max()))
    frame_length = min(round(frame_s * fs), sample_count // 2)
    frame_count = min(MAX_FRAME_COUNT, 3 * sample_count // frame_length - 2)
    starts_s = np.linspace(0, sample_count - frame_length, frame_count).astype(int) / fs
    frame_s = frame_length / fs
    turns = motion.interpolate_turns(starts_s + frame_s) - motion.interpolate_turns(starts_s)
    fft_length = fft.next_fast_len(PADDING_FACTOR * frame_length, real=True)
    last_bin = min(math.ceil(MAX_ORDER * shaft_hz.max() * fft_length / fs), fft_length // 2 - 1)
    is_complex = np.iscomplexobj(samples)
    bins = np.arange(-last_bin if is_complex else 0, last_bin + 1)
    transform, magnitudes = fft.fft if is_complex else fft.rfft, []
    for channel in samples:
        frames = frame_signal(channel, frame_length, count=frame_count)
        frames = (frames - frames.mean(axis=1, keepdims=True)) * get_hann_window(frame_length)
        magnitudes.append(abs(transform(frames, fft_length)[:, bins]) * (2 / frame_length))
    return (
        make_read_only(starts_s + frame_s / 2),
        make_read_only(60 * turns / frame_s),
        make_read_only(bins * (fs / fft_length)),
        make_read_only(np.array(magnitudes)),
    )
