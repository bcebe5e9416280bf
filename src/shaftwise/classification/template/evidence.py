"""What a verdict of the default method rests on, in frequencies, orders and physical units."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, FeatureGroup, FeatureLayout
from shaftwise.classification.template.mask import EDGES, MaskComparison
from shaftwise.classification.template.spectra import ENVELOPE_BAND_COUNT
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.recording import Recording
from shaftwise.units import format_unit

BAND_OVER_LIMIT = Message(
    "band_over_limit",
    "The band from {low_hz:.4g} to {high_hz:.4g} Hz of channel {channel} is at {rms:.3g}{unit} "
    "RMS, {excess_db:.1f} dB over its healthy limit of {limit_rms:.3g}{unit}. Its largest "
    "component is {peak:.3g}{unit} peak at {peak_hz:.4g} Hz.",
    "uncertain",
)
NOISE_FLOOR_CHANGED = Message(
    "noise_floor_changed",
    "The noise floor changed most from {low_hz:.4g} to {high_hz:.4g} Hz: it is {rms:.3g}{unit} "
    "RMS, against {healthy_rms:.3g}{unit} when healthy.",
)


class FeatureContribution(NamedTuple):
    """One block's part of the margin of the best class.

    Attributes:
        group: The kind of feature.
        part: The channel, or the half of the passband, in groups that have several.
        low: The lower end of the block's bands.
        high: The upper end.
        unit: "Hz", "orders", or None for a group without bands.
        margin: Positive if the block supports the verdict.
    """

    group: FeatureGroup
    part: int
    low: float
    high: float
    unit: str | None
    margin: float


class NoiseFloors(NamedTuple):
    """Amplitude spectral densities without their narrow lines, in RMS units per root hertz.

    With several channels they are the geometric mean. `classes` is shaped (classes, bands).
    """

    frequencies_hz: FloatArray
    recording: FloatArray
    classes: FloatArray


@dataclass(frozen=True, eq=False)
class Evidence:
    """A recording's features beside the templates. Classes are indexed as in `Verdict.scores`.

    Attributes:
        recording: The segment, in the model's units and at its sampling rate.
        rpm: The reference speed of the orders.
        layout: The positions of the feature groups.
        features: Shaped (blocks, 16).
        templates: Shaped (classes, blocks, 16).
        template_rpm: The speed for which the level of the templates is valid.
        best_index: The best class.
        runner_up_index: The next best, or None if the model knows only the healthy state.
        margins: Each block's part of the margin, or of the distance from the healthy state.
        weights: Each block's weight.
        mask: The band powers and their healthy limits, if they were compared.
    """

    recording: Recording
    rpm: float | None
    layout: FeatureLayout
    features: FloatArray
    templates: FloatArray
    template_rpm: float | None
    best_index: int
    runner_up_index: int | None
    margins: FloatArray
    weights: FloatArray
    mask: MaskComparison | None

    def reasons(self) -> list[FeatureContribution]:
        """Return every block that was compared, those that support the verdict most first."""
        contributions = []
        for group, blocks in self.layout.slices.items():
            scale = self.recording.fs / 2 if group.axis == "nyquist" else 1
            edges = (scale * group.edges[::BLOCK_SIZE]).tolist()
            unit = "Hz" if group.axis == "nyquist" else group.axis
            for index in np.flatnonzero(self.weights[blocks]).tolist():
                part, band = divmod(index, len(edges) - 1)
                margin = float(self.margins[blocks][index])
                contributions.append(
                    FeatureContribution(group, part, edges[band], edges[band + 1], unit, margin)
                )
        return sorted(contributions, key=lambda contribution: -contribution.margin)

    def get_noise_floors(self) -> NoiseFloors:
        """Return the noise floor of the recording, and that expected of each class."""
        rows = np.array([self.features, *self.templates])
        log_powers, coarse, fine, levels = (
            rows[:, self.layout.slices[group]].reshape(len(rows), -1)
            for group in (groups.SHAPE, groups.COARSE, groups.FINE, groups.LEVEL)
        )
        # Each group lacks the means of its blocks, which the next coarser group holds.
        for finer in (coarse, fine):
            means = log_powers.reshape(len(rows), finer.shape[1] // BLOCK_SIZE, -1).mean(axis=-1)
            log_powers = finer + means.repeat(BLOCK_SIZE, axis=1)
        log_powers += levels[:, : len(self.recording.channels)].mean(axis=1, keepdims=True)
        log_powers[0] += 2 * math.log(self.rpm or 1)
        log_powers[1:] += 2 * math.log(self.template_rpm or 1)
        # The mean log of a periodogram is below the log of its mean by Euler's constant.
        fs = self.recording.fs
        densities = np.sqrt(np.exp(log_powers + np.euler_gamma) * 2 / fs)
        edges_hz = groups.FINE.edges * fs / 2
        return NoiseFloors((edges_hz[1:] + edges_hz[:-1]) / 2, densities[0], densities[1:])

    def find_impulsive_band(self) -> tuple[float, float]:
        """Return the edges in Hz of the most impulsive quarter of the passband."""
        block = self.features[self.layout.slices[groups.IMPACTS].start]
        quarter = int(block[:ENVELOPE_BAND_COUNT].reshape(4, -1).sum(axis=1).argmax())
        width_hz = groups.PASSBAND * self.recording.fs / 8
        return quarter * width_hz, (quarter + 1) * width_hz

    def describe_band_excess(self) -> Diagnostic | None:
        """Describe the band that exceeds its healthy limit most, if any does."""
        if self.mask is None or self.mask.excess_db <= 0:
            return None
        channel_index, band_index = self.mask.channel_index, self.mask.band_index
        fs = self.recording.fs
        low_hz, high_hz = (EDGES[band_index : band_index + 2] * fs / 2).tolist()
        spectrum = compute_amplitude_spectrum(
            self.recording.samples[channel_index], fs=fs, resolution_hz=min(1, low_hz / 8)
        )
        start = round(low_hz / spectrum.step)
        amplitudes = spectrum.amplitudes[start : round(high_hz / spectrum.step) + 1]
        return BAND_OVER_LIMIT(
            channel=self.recording.channels[channel_index],
            low_hz=low_hz,
            high_hz=high_hz,
            rms=math.sqrt(self.mask.powers[channel_index, band_index]),
            limit_rms=math.sqrt(self.mask.limits[channel_index, band_index]),
            excess_db=self.mask.excess_db,
            peak=float(amplitudes.max()),
            peak_hz=(start + int(amplitudes.argmax())) * spectrum.step,
            unit=self._get_unit_suffix(channel_index),
        )

    def describe_floor_change(self) -> Diagnostic:
        """Describe the block in which the noise floor differs most from that of class 0."""
        floors = self.get_noise_floors()
        block_hz = BLOCK_SIZE * float(floors.frequencies_hz[1] - floors.frequencies_hz[0])
        rms, healthy_rms = (
            np.sqrt(block_hz * np.square(density).reshape(-1, BLOCK_SIZE).mean(axis=1))
            for density in (floors.recording, floors.classes[0])
        )
        block = int(abs(np.log(rms / healthy_rms)).argmax())
        return NOISE_FLOOR_CHANGED(
            low_hz=block * block_hz,
            high_hz=(block + 1) * block_hz,
            rms=float(rms[block]),
            healthy_rms=float(healthy_rms[block]),
            unit=self._get_unit_suffix(0),
        )

    def _get_unit_suffix(self, channel_index: int) -> str:
        unit = self.recording.units[channel_index]
        return f" {format_unit(unit)}" if unit else ""
