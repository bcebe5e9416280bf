"""The bearing features of a recording: impact sources and scale-free evidence."""

from dataclasses import dataclass

from shaftwise.arrays import FloatArray
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS
from shaftwise.features.envelope_bank import EnvelopeBank, compute_envelope_bank
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.impact_sources import (
    ImpactSource,
    SourceClassifier,
    SpeedReference,
    choose_max_order,
)
from shaftwise.machine.bearing import DEFECT_TYPES
from shaftwise.machine.description import Machine
from shaftwise.units import get_conversion_factor, get_quantity

# Three revolutions hold about ten impacts of the slowest ball-pass frequency.
MIN_REVOLUTIONS = 2.5
# A short part of a record has noisier depths, so its families must be stronger.
SMEAR_FREE_REVOLUTIONS, MIN_RETRY_STRENGTH = 12, 1.5


@dataclass(frozen=True, eq=False)
class ChannelImpacts:
    """The envelope analysis of one channel.

    Attributes:
        sources: Every significant family, whatever its cause and strength.
        has_interference: Whether the channel has impulses from electrical interference.
    """

    channel: str
    bank: EnvelopeBank
    sources: tuple[ImpactSource, ...]
    has_interference: bool


def select_envelope_channels(features: FeatureSet) -> list[str]:
    """Return the channels that can show impacts. These barely move a shaft, so probes cannot."""
    recording, has_probes = features.recording, features.machine.probes is not None
    return [
        channel
        for channel, unit in zip(recording.channels, recording.units, strict=True)
        if get_quantity(unit) in ("acceleration", "velocity", "pressure")
        or (get_quantity(unit) != "displacement" and not has_probes)
    ]


@cached_feature
def find_channel_impacts(features: FeatureSet, channel: str) -> ChannelImpacts | None:
    """Find and attribute the impact families of one channel.

    Returns:
        None without a speed, or if the record is too short or its band too narrow.
    """
    if not features.shaft_hz or features.revolution_count < MIN_REVOLUTIONS:
        return None
    recording, speed = features.steady_recording, features.speed
    samples = recording.samples[recording.get_channel_index(channel)]
    reference = SpeedReference(features.shaft_hz, speed.tolerance, speed.is_measured)
    impacts = _analyze_samples(channel, samples, recording.fs, reference, features.machine)
    if impacts and not speed.is_measured and _may_be_smeared(impacts, features.revolution_count):
        # Without a shaft line a changing speed goes unnoticed, and smears the lines of a long
        # record. In the middle, the speed equals its mean.
        length = round(SMEAR_FREE_REVOLUTIONS * recording.fs / features.shaft_hz)
        middle = samples[(samples.size - length) // 2 :][:length]
        retry = _analyze_samples(channel, middle, recording.fs, reference, features.machine)
        if retry and any(source.strength >= MIN_RETRY_STRENGTH for source in retry.sources):
            return retry
    return impacts


def list_channel_impacts(features: FeatureSet) -> list[ChannelImpacts]:
    """Return the envelope analysis of every channel that allows one."""
    results = (find_channel_impacts(features, name) for name in select_envelope_channels(features))
    return [result for result in results if result]


def measure_defect_evidence(features: FeatureSet) -> dict[str, float]:
    """Measure the evidence for each kind of bearing defect, independently of the signal's scale.

    Without a geometry, the element is inferred from the sidebands.

    Returns:
        For each defect type, and as "unassigned" for the strongest family of any bearing, the depth
        over its threshold in the best channel: 0 for no family, and 1 or more for a defect.
    """
    evidence = dict.fromkeys((*DEFECT_TYPES, "unassigned"), 0.0)
    has_geometry = any(bearing.geometry for bearing in features.machine.bearings)
    for source in (item for impacts in list_channel_impacts(features) for item in impacts.sources):
        if not source.is_bearing:
            continue
        defect = source.kind
        if defect == "bearing" and not has_geometry:
            defect = source.likely_defect or defect
        for key in {"unassigned", defect} - {"bearing"}:
            evidence[key] = max(evidence[key], source.strength)
    return evidence


def get_display_scale(features: FeatureSet, channel: str) -> tuple[float, str | None]:
    """Return the factor and the unit of a channel's envelope levels: g for any acceleration."""
    unit = features.units[channel]
    if unit is not None and get_quantity(unit) == "acceleration":
        return get_conversion_factor(unit, "g"), "g"
    return 1.0, unit


def _analyze_samples(
    channel: str, samples: FloatArray, fs: float, reference: SpeedReference, machine: Machine
) -> ChannelImpacts | None:
    bank = compute_envelope_bank(
        samples, fs=fs, shaft_hz=reference.shaft_hz, max_order=choose_max_order(machine.bearings)
    )
    if bank is None:
        return None
    classifier = SourceClassifier(bank, reference, machine)
    sources = classifier.find_sources()
    return ChannelImpacts(channel, bank, sources, classifier.search.lines.has_interference)


def _may_be_smeared(impacts: ChannelImpacts, revolution_count: float) -> bool:
    """Whether a long record has mechanical impacts, and no family that accounts for them."""
    return bool(
        revolution_count > 3 * SMEAR_FREE_REVOLUTIONS
        and impacts.bank.kurtosis.max() >= DEFAULT_PARAMETERS.min_impact_kurtosis
        and not impacts.has_interference
        and not any(source.family.is_white and source.strength >= 0.5 for source in impacts.sources)
        and all(source.strength < 1 or source.is_scattered for source in impacts.sources)
    )
