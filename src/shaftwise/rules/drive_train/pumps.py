"""Hydraulic and aerodynamic faults: vane pass and cavitation."""

from collections.abc import Iterator

from shaftwise.diagnostics import Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.flow_noise import SPLIT_HZ, measure_flow_noise, measure_noise_fluctuation
from shaftwise.features.forcing_lines import get_line_sources
from shaftwise.features.level_checks import MAX_ALERT_SEVERITY
from shaftwise.machine.description import Machine
from shaftwise.rules.drive_train.line_levels import (
    SAMPLING_FACTOR,
    create_skip,
    evaluate_source,
    get_baseline,
)
from shaftwise.rules.drive_train.parameters import THRESHOLDS
from shaftwise.rules.finding import Finding
from shaftwise.rules.rule import Outcome, Skip
from shaftwise.units import format_unit, get_conversion_factor, get_quantity

VANE_PASS_FORCE = Message(
    "vane_pass_force",
    "Vane pass grows with operation away from the best-efficiency point, with a small or uneven "
    "gap at the cutwater or diffuser, and with a resonance.",
)
BROADBAND_NOISE = Message(
    "cavitation_noise",
    "Random noise from {low_hz:.0f} to {high_hz:.0f} Hz is at {value:.3g} {unit} RMS, over a "
    "threshold of {threshold:.3g}, and has no bearing's rate.",
)
NOISE_BURSTS = Message(
    "cavitation_bursts", "It comes in irregular bursts, and varies by {variation:.0%}."
)
NOISE_STEADY = Message(
    "cavitation_steady", "It is steady, so a dry or badly worn bearing could also cause it."
)
CAVITATION_NEEDS_BAND = Message(
    "cavitation_needs_band",
    "Cavitation was not checked: it needs a sampling rate of {fs:.0f} Hz or more.",
    "incomplete",
)
CAVITATION_NEEDS_REFERENCE = Message(
    "cavitation_needs_reference",
    "Cavitation was not checked on channel {channel}: it needs an acceleration or a `baseline`.",
)


def has_vanes(machine: Machine) -> bool:
    """Return whether any shaft has a stated number of vanes."""
    return any(shaft.vanes for shaft in machine.drive_train.shafts)


def evaluate_vane_pass(features: FeatureSet) -> Iterator[Outcome]:
    """Report an impeller whose first three vane-pass harmonics are high."""
    for source in get_line_sources(features):
        if source.kind == "vane_pass":
            yield from evaluate_source(
                features,
                source,
                alert_fraction=THRESHOLDS.normal_line_fraction,
                label="vane pass",
                explanation=VANE_PASS_FORCE(),
                fault="vane_pass",
                action="Compare the flow with the best-efficiency point, and look for an "
                "obstruction. Then check the impeller's gap and centring, and the piping for a "
                "resonance.",
            )


def evaluate_cavitation(features: FeatureSet) -> Iterator[Outcome]:
    """Report high broadband noise that comes in bursts or reaches low frequencies."""
    for channel in features.vibration_channels:
        unit, baseline = features.units[channel], get_baseline(features, channel)
        one_g = (
            get_conversion_factor("g", unit)
            if unit and get_quantity(unit) == "acceleration"
            else None
        )
        if (noise := measure_flow_noise(features, channel)) is None:
            reason = CAVITATION_NEEDS_BAND(channel=channel, fs=SAMPLING_FACTOR * SPLIT_HZ)
            # Only an accelerometer would show cavitation at a higher sampling rate.
            yield create_skip(reason, is_required=bool(one_g))
            continue
        reference = measure_flow_noise(baseline, channel) if baseline else None
        if reference is not None:
            significant = THRESHOLDS.significant_fraction * THRESHOLDS.cavitation_g * (one_g or 0)
            threshold = max(THRESHOLDS.min_growth * reference.rms, significant)
        elif one_g:
            threshold = THRESHOLDS.cavitation_g * one_g
        else:
            yield Skip(CAVITATION_NEEDS_REFERENCE(channel=channel))
            continue
        if noise.rms < threshold or not features.shaft_hz:
            continue
        fluctuation = measure_noise_fluctuation(
            features, channel, noise.band_hz, shaft_hz=features.shaft_hz
        )
        has_bursts = fluctuation.variation >= THRESHOLDS.min_burst_variation
        is_low = noise.low_density_ratio >= THRESHOLDS.min_low_density_ratio
        if fluctuation.periodic_fraction > THRESHOLDS.max_periodic_fraction or not (
            has_bursts or is_low
        ):
            continue
        low_hz, high_hz = noise.band_hz
        severity = MAX_ALERT_SEVERITY * noise.rms / (noise.rms + 2 * threshold)
        yield Finding(
            fault="cavitation",
            component="impeller",
            channels=(channel,),
            value=noise.rms,
            threshold=threshold,
            unit=unit,
            severity=noise.rms / (THRESHOLDS.danger_cavitation_g * one_g) if one_g else severity,
            details=(
                BROADBAND_NOISE(
                    low_hz=low_hz,
                    high_hz=high_hz,
                    value=noise.rms,
                    unit=format_unit(unit),
                    threshold=threshold,
                ),
                NOISE_BURSTS(variation=fluctuation.variation) if has_bursts else NOISE_STEADY(),
            ),
            action="Check the suction pressure against the required NPSH, the strainer and the "
            "suction valve, and look for entrained air. See if the noise follows the flow.",
            band_hz=noise.band_hz,
        )
