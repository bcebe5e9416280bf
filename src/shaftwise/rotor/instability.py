"""Detection of a subsynchronous component that appears during a run-up or coast-down.

Oil whirl follows the speed at just under 0.5x. When it reaches a natural frequency of the rotor it
locks to that frequency, and is called oil whip.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.peaks import interpolate_hann_lobe
from shaftwise.dsp.spectrum import compute_spectrogram
from shaftwise.results import Row

type InstabilityKind = Literal["oil_whirl", "oil_whip", "subsynchronous"]

TRACKING_SAMPLES_PER_REV = 8
FRAME_REVS, MAX_FRAME_COUNT, MIN_FRAME_COUNT = 32, 400, 8


@dataclass(frozen=True)
class InstabilityThresholds:
    """The thresholds of `detect_instability`."""

    search_orders: tuple[float, float] = (0.1, 0.9)
    """Derived: the range that the main lobes of the gap's drift and of 1x leave free."""
    whirl_orders: tuple[float, float] = (0.37, 0.495)
    """Standard: the mean circumferential speed of an oil film is just under half the shaft's."""
    min_contrast: float = 8.0
    """Derived: a line over the median of the search range. Noise reaches about 3."""
    min_ratio_to_1x: float = 0.2
    """Fitted: the largest amplitude over the median 1x while the component is present."""
    onset_fraction: float = 0.1
    """Derived: the component is present from this fraction of its largest amplitude."""
    min_frame_count: int = 3
    """Derived: frames overlap by half, so a single transient shows in up to two."""
    speed_range_fraction: float = 0.1
    """Fitted: frequency is regressed on speed within this fraction of the top speed."""
    max_locked_slope: float = 0.5
    """Derived: d log(frequency) / d log(speed) is 1 for whirl and 0 for whip."""


THRESHOLDS = InstabilityThresholds()


class Instability(NamedTuple):
    """A subsynchronous component in a run-up or coast-down.

    Attributes:
        channel: The channel's name.
        kind: "oil_whirl" if it follows the speed just under 0.5x, "oil_whip" if it locks to one
            frequency below 0.5x, and otherwise "subsynchronous".
        onset_rpm: The lowest speed at which it is present. None if it is present throughout.
        min_rpm: The same, or the lowest speed of the run.
        lock_rpm: The speed at which whirl turns into whip, if the run includes both.
        rpm: The speed at which it is largest.
        order: Its order at `rpm`.
        peak: Its largest peak amplitude, in the channel's unit.
    """

    channel: str
    kind: InstabilityKind
    onset_rpm: float | None
    min_rpm: float
    lock_rpm: float | None
    rpm: float
    order: float
    peak: float

    @property
    def frequency_hz(self) -> float:
        """The frequency at `rpm`."""
        return self.order * self.rpm / 60

    @property
    def approximate_lock_rpm(self) -> float | None:
        """`lock_rpm` to two significant digits, for display. The transition is gradual."""
        return self.lock_rpm and float(f"{self.lock_rpm:.2g}")

    def to_dict(self) -> Row:
        """Return the attributes and the frequency as built-in types."""
        return self._asdict() | {"frequency_hz": self.frequency_hz}


class _Track(NamedTuple):
    """The largest subsynchronous peak of each frame."""

    rpm: FloatArray
    orders: FloatArray
    amplitudes: FloatArray
    is_line: BoolArray
    amplitudes_1x: FloatArray


def detect_instability(
    channel: str, revolutions: FloatArray, motion: ShaftMotion
) -> Instability | None:
    """Find the largest subsynchronous line of one channel while the speed changes.

    Args:
        channel: The channel's name.
        revolutions: Its samples, of shape (revolution_count, samples_per_rev).
        motion: The shaft angle against time.

    Returns:
        None if there is no significant line, or if it is a fixed tone from another source.
    """
    if len(revolutions) < FRAME_REVS * (MIN_FRAME_COUNT + 1) // 2:
        return None
    track = _track_largest_line(revolutions, motion)
    peak = float(np.max(track.amplitudes, where=track.is_line, initial=0))
    is_present = track.is_line & (track.amplitudes >= THRESHOLDS.onset_fraction * peak)
    if np.count_nonzero(is_present) < THRESHOLDS.min_frame_count:
        return None
    if peak < THRESHOLDS.min_ratio_to_1x * np.median(track.amplitudes_1x[is_present]):
        return None
    rpm, orders, amplitudes = (column[is_present] for column in track[:3])
    has_onset = np.count_nonzero(track.rpm < rpm.min()) >= THRESHOLDS.min_frame_count
    is_top_speed = rpm >= (1 - THRESHOLDS.speed_range_fraction) * rpm.max()
    top_order, top_hz = (
        np.median(orders[is_top_speed]),
        np.median((orders * rpm / 60)[is_top_speed]),
    )
    is_locked = _is_frequency_locked(rpm[is_top_speed], orders[is_top_speed])
    min_whirl_order, max_whirl_order = THRESHOLDS.whirl_orders
    kind: InstabilityKind = "subsynchronous"
    lock_rpm = None
    if is_locked:
        # Whip cannot exist below twice its frequency, where a tone of another machine does.
        has_same_frequency = abs(orders * rpm / 60 / top_hz - 1) < 0.03
        if np.count_nonzero(has_same_frequency & (orders > 0.55)) >= THRESHOLDS.min_frame_count:
            return None
        if top_order < max_whirl_order:
            kind = "oil_whip"
            whirl_order = float(np.median(orders[np.argsort(rpm)[: THRESHOLDS.min_frame_count]]))
            if rpm.min() < 0.9 * 60 * top_hz / whirl_order and whirl_order < max_whirl_order:
                lock_rpm = float(60 * top_hz / whirl_order)
    elif min_whirl_order <= top_order < max_whirl_order:
        kind = "oil_whirl"
    index = amplitudes.argmax()
    onset_rpm = float(rpm.min()) if has_onset else None
    return Instability(
        channel,
        kind,
        onset_rpm,
        float(rpm.min()),
        lock_rpm,
        float(rpm[index]),
        float(orders[index]),
        peak,
    )


def _track_largest_line(revolutions: FloatArray, motion: ShaftMotion) -> _Track:
    revolution_count, samples_per_rev = revolutions.shape
    hop_revs = max(FRAME_REVS // 2, revolution_count // MAX_FRAME_COUNT)
    spectra = compute_spectrogram(
        revolutions.ravel(),
        fs=samples_per_rev,
        frame_length=FRAME_REVS * samples_per_rev,
        hop=hop_revs * samples_per_rev,
    ).amplitudes
    first_bin, last_bin = (round(order * FRAME_REVS) for order in THRESHOLDS.search_orders)
    band, frames = spectra[:, first_bin : last_bin + 1], np.arange(len(spectra))
    bins = first_bin + band.argmax(axis=1)
    left, center, right = (spectra[frames, bins + offset] for offset in (-1, 0, 1))
    offsets, amplitudes = interpolate_hann_lobe(left, np.maximum(center, 1e-30), right)
    # Three bins away a line has fallen into its side lobes, which a broad band has not.
    flanks = np.maximum(spectra[frames, bins - 3], spectra[frames, np.minimum(bins + 3, last_bin)])
    is_line = (center > THRESHOLDS.min_contrast * np.median(band, axis=1)) & (center > 4 * flanks)
    boundaries_s, starts = motion.revolution_boundaries_s, hop_revs * frames
    rpm = 60 * FRAME_REVS / (boundaries_s[starts + FRAME_REVS] - boundaries_s[starts])
    return _Track(rpm, (bins + offsets) / FRAME_REVS, amplitudes, is_line, spectra[:, FRAME_REVS])


def _is_frequency_locked(rpm: FloatArray, orders: FloatArray) -> bool:
    """Test whether the frequency stays constant while the speed changes by at least 2%."""
    if len(rpm) < THRESHOLDS.min_frame_count or np.ptp(rpm) < 0.02 * rpm.max():
        return False
    slope = np.polyfit(np.log(rpm), np.log(orders * rpm), 1)[0]
    return bool(slope < THRESHOLDS.max_locked_slope)
