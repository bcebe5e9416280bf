"""Gear faults: a damaged tooth, wear of all the teeth, and eccentricity."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.forcing_lines import Line
from shaftwise.features.gears import (
    PARAMETERS,
    GearAverage,
    MeshHarmonic,
    compute_gear_average,
    find_undeclared_mesh,
    get_gear_name,
    get_gear_speeds_hz,
    get_max_hz,
    measure_mesh_harmonics,
)
from shaftwise.machine.description import Machine
from shaftwise.machine.drive_train import GearMesh
from shaftwise.rules.drive_train.line_levels import (
    LINE_LEVEL,
    SAMPLING_FACTOR,
    SOURCE_ABOVE_BAND,
    SOURCE_TOO_SLOW,
    create_marks,
    create_skip,
    estimate_severity,
    exceeds_limit,
    get_baseline,
    measure_line_level,
)
from shaftwise.rules.drive_train.parameters import THRESHOLDS
from shaftwise.rules.finding import Finding, Mark
from shaftwise.rules.rule import Outcome
from shaftwise.units import format_unit, get_conversion_factor, get_quantity

# A band up to this multiple of the mesh frequency holds three harmonics with their sidebands.
RECOMMENDED_MESH_MULTIPLE = 3.25

TEETH_REQUIRED = Message(
    "teeth_required", "The gears were not checked: they need `teeth`.", "incomplete"
)
MATE_UNKNOWN = Message(
    "mating_gear_unknown", "The mating gear was not checked: `teeth` has only one count."
)
TOOTH_IMPACT = Message(
    "tooth_impact",
    "Once in each revolution of the {component} ({hz:.4g} Hz), one tooth's residual is {ratio:.1f} "
    "times the median tooth's, with a peak of {peak:.3g}{unit} and an FM4 of {fm4:.1f}.",
)
TOOTH_ANGLE = Message("tooth_angle", "It meshes {angle_deg:.0f}° after the tacho pulse.")
MESH_SIDEBANDS = Message(
    "mesh_sidebands",
    "The mesh harmonic at {hz:.4g} Hz has sidebands at the speed of the {component}, which add up "
    "to {ratio:.1f} times its amplitude.",
)
MESH_HARMONICS = Message(
    "mesh_harmonics",
    "The higher harmonics of the mesh at {hz:.4g} Hz are {ratio:.0%} of the first, each measured "
    "against its noise floor. Misaligned gears look the same.",
)
MESH_GROWTH = Message(
    "mesh_growth",
    "The higher harmonics and the sidebands of the mesh at {hz:.4g} Hz have grown {ratio:.1f} "
    "times more than the mesh line since the baseline.",
)
MESH_MODULATION = Message(
    "mesh_modulation",
    "The mesh at {hz:.4g} Hz swells once in each revolution of the {component}: its first "
    "sidebands are {ratio:.0%} of it.",
)
UNDECLARED_MESH = Message(
    "undeclared_mesh",
    "Channel {channel} has a line at {order}x whose higher harmonics are {ratio:.0%} of it. If "
    "that is a gear mesh, the gear is worn. Set `teeth={order}`, or `vanes` if it is a blade pass.",
    "uncertain",
)
WEAR_ACTION = (
    "Take an oil sample for wear particles, and inspect the flanks, the contact pattern and the "
    "backlash. Check the load and the lubrication."
)
ECCENTRICITY_ACTION = "Measure the runout of the gear and its shaft, and check the gear's fit."


class _Indicator(NamedTuple):
    """One measure of a mesh, and the finding that it gives from its threshold."""

    name: str
    value: float
    threshold: float
    detail: Diagnostic
    component: str
    fault: str = "gear_wear"


def has_gears(machine: Machine) -> bool:
    """Return whether the machine is a gearbox or has a stated gear."""
    return bool(machine.drive_train.meshes or machine.machine_kind == "gearbox")


def require_teeth(features: FeatureSet) -> Diagnostic | None:
    """Require a tooth count."""
    return None if features.machine.drive_train.meshes else TEETH_REQUIRED()


def evaluate_gear_teeth(features: FeatureSet) -> Iterator[Outcome]:
    """Report a gear whose residual has a brief peak at one angle in every revolution."""
    train = features.machine.drive_train
    for mesh in train.meshes:
        if len(mesh.teeth) == 1:
            yield MATE_UNKNOWN()
        for channel in features.vibration_channels:
            for index, hz in enumerate(get_gear_speeds_hz(features, mesh)):
                if (average := compute_gear_average(features, channel, mesh, index)) is None:
                    component = get_gear_name(features, mesh, index)
                    duration_s = math.ceil((PARAMETERS.min_revolutions + 1) / hz)
                    reason = SOURCE_TOO_SLOW(component=component, hz=hz, duration_s=duration_s)
                    yield create_skip(reason, is_required=train.is_on_measured_shaft(mesh))
                elif _has_single_peak(average):
                    yield from _evaluate_tooth(features, average, mesh, index)


def evaluate_gear_meshes(features: FeatureSet) -> Iterator[Outcome]:
    """Report a mesh with strong sidebands or higher harmonics, or a high level."""
    train = features.machine.drive_train
    for mesh in train.meshes:
        mesh_hz = get_gear_speeds_hz(features, mesh)[0] * mesh.teeth[0]
        if mesh_hz > get_max_hz(features):
            fs = SAMPLING_FACTOR * RECOMMENDED_MESH_MULTIPLE * mesh_hz
            reason = SOURCE_ABOVE_BAND(name=mesh.label, hz=mesh_hz, fs=fs)
            yield create_skip(reason, is_required=train.is_on_measured_shaft(mesh))
            continue
        for channel in features.vibration_channels:
            if harmonics := measure_mesh_harmonics(features, channel, mesh):
                yield from _evaluate_mesh(features, channel, mesh, harmonics)


def may_have_gears(machine: Machine) -> bool:
    """Return whether the description leaves a high order to a gear, and not to vanes or bars."""
    has_other_source = any(
        source.kind in ("vane_pass", "rotor_bar_pass")
        for source in machine.get_forcing_frequencies(60)
    )
    return machine.machine_kind in (None, "gearbox") and not has_other_source


def evaluate_undeclared_mesh(features: FeatureSet) -> Iterator[Outcome]:
    """Yield a caution for a high integer order with the harmonics of a worn gear mesh."""
    if not features.speed.is_measured:
        return
    for channel in features.vibration_channels:
        if (mesh := find_undeclared_mesh(features, channel)) is not None:
            order, contrasts = mesh
            ratio = _compute_harmonic_ratio(contrasts)
            is_clear = contrasts[0] ** 2 >= THRESHOLDS.min_mesh_tone_ratio
            if (
                is_clear
                and ratio >= THRESHOLDS.wear_harmonic_ratio
                and not _is_stated_mesh(features, order)
            ):
                yield UNDECLARED_MESH(channel=channel, order=order, ratio=ratio)


def _is_stated_mesh(features: FeatureSet, order: int) -> bool:
    """Return whether an order is among the harmonics and sidebands of a stated mesh."""
    train = features.machine.drive_train
    return any(
        abs(order - harmonic * train.get_mesh_order(mesh)) <= PARAMETERS.sideband_count
        for mesh in train.meshes
        for harmonic in range(1, PARAMETERS.harmonic_count + 1)
    )


def _compute_harmonic_ratio(contrasts: Sequence[float]) -> float:
    """Return the second highest of the higher harmonics over the first, so that two count."""
    return sorted(contrasts[1:])[-2] / max(contrasts[0], 1.0)


def _has_single_peak(average: GearAverage) -> bool:
    """A faster mate's tooth gives several equal peaks, and runout a broad one."""
    levels = average.tooth_levels
    offsets = (np.flatnonzero(levels >= levels.max() / 2) - levels.argmax()) / len(levels)
    return bool(np.ptp((offsets + 0.5) % 1) <= THRESHOLDS.max_tooth_width)


def _evaluate_tooth(
    features: FeatureSet, average: GearAverage, mesh: GearMesh, gear_index: int
) -> Iterator[Finding]:
    channel, unit = average.channel, average.unit
    ratio, threshold = float(average.tooth_levels.max()), THRESHOLDS.tooth_ratio
    baseline = get_baseline(features, channel) if ratio >= threshold else None
    if baseline and (reference := compute_gear_average(baseline, channel, mesh, gear_index)):
        threshold = max(
            threshold, THRESHOLDS.max_unchanged_growth * float(reference.tooth_levels.max())
        )
    if ratio < threshold:
        return
    severity = ratio / THRESHOLDS.danger_tooth_ratio
    if unit and get_quantity(unit) == "acceleration":
        severity = (
            average.peak * get_conversion_factor(unit, "g") / THRESHOLDS.danger_tooth_impact_g
        )
    impact = TOOTH_IMPACT(
        component=average.component,
        hz=average.shaft_hz,
        ratio=ratio,
        peak=average.peak,
        unit=f" {format_unit(unit)}".rstrip(),
        fm4=average.fm4,
    )
    angle = [TOOTH_ANGLE(angle_deg=average.peak_angle_deg)] if average.is_keyed else []
    yield Finding(
        fault="gear_tooth",
        component=average.component,
        channels=(channel,),
        value=ratio,
        threshold=threshold,
        severity=severity,
        details=(impact, *angle),
        action=f"Inspect the {average.component} for a cracked, chipped or spalled tooth, and the "
        "oil and its filter for debris. A crack can grow to a fracture quickly.",
        domain="cycle",
        figure_data=average,
    )


def _evaluate_mesh(
    features: FeatureSet, channel: str, mesh: GearMesh, harmonics: Sequence[MeshHarmonic]
) -> Iterator[Finding]:
    lines = [Line(number, item.hz, item.amplitude) for number, item in enumerate(harmonics, 1)]
    sidebands = _get_sideband_lines(features, mesh, harmonics)
    level = measure_line_level(features, channel, [*lines, *sidebands])
    indicators = list(_measure_mesh_pattern(features, mesh, harmonics))
    baseline = get_baseline(features, channel)
    if references := baseline and measure_mesh_harmonics(baseline, channel, mesh):
        healthy = {
            item.name: item.value for item in _measure_mesh_pattern(features, mesh, references)
        }
        indicators = [
            item._replace(
                threshold=max(
                    item.threshold, THRESHOLDS.max_unchanged_growth * healthy.get(item.name, 0)
                )
            )
            for item in indicators
        ]
        indicators.append(_measure_mesh_growth(mesh, harmonics, references))
    if level.alert and exceeds_limit(features, channel):
        threshold = THRESHOLDS.dominant_line_fraction * level.alert
        detail = LINE_LEVEL(
            name=f"The {mesh.label}",
            hz=lines[0].hz,
            value=level.value,
            unit=format_unit(level.unit),
            threshold=threshold,
        )
        indicators.append(_Indicator("level", level.value, threshold, detail, mesh.label))
    if not (exceeded := [item for item in indicators if item.value >= item.threshold]):
        return
    first = exceeded[0]
    shaft_hz = features.shaft_hz or 1.0
    yield Finding(
        fault=first.fault,
        component=first.component,
        channels=(channel,),
        value=first.value,
        threshold=first.threshold,
        unit=level.unit if first.name == "level" else None,
        severity=estimate_severity(level, level.value * first.threshold / first.value),
        details=tuple(
            item.detail
            for item in exceeded
            if first.fault != "gear_wear" or item.fault == first.fault
        ),
        action=WEAR_ACTION if first.fault == "gear_wear" else ECCENTRICITY_ACTION,
        marks=(
            *create_marks(features, lines, "mesh"),
            *(Mark(line.hz / shaft_hz, line.hz, "") for line in sidebands),
        ),
    )


def _measure_mesh_pattern(
    features: FeatureSet, mesh: GearMesh, harmonics: Sequence[MeshHarmonic]
) -> Iterator[_Indicator]:
    """Yield the indicators that need no baseline, wear first, if the mesh stands clear of noise."""
    # A resonance raises a harmonic and the noise beside it alike, so their ratio is the source's.
    contrasts = [item.amplitude / item.noise for item in harmonics]
    if max(contrasts) ** 2 < THRESHOLDS.min_mesh_tone_ratio:
        return
    clearest = harmonics[int(np.argmax(contrasts))]
    ratios = clearest.sidebands / clearest.amplitude
    gear_index = int(ratios.sum(axis=1).argmax())
    component, ratio = get_gear_name(features, mesh, gear_index), float(ratios[gear_index].sum())
    detail = MESH_SIDEBANDS(hz=clearest.hz, component=component, ratio=ratio)
    yield _Indicator("sidebands", ratio, THRESHOLDS.wear_sideband_ratio, detail, component)
    if len(harmonics) > 2:
        ratio = _compute_harmonic_ratio(contrasts)
        detail = MESH_HARMONICS(hz=harmonics[0].hz, ratio=ratio)
        yield _Indicator("harmonics", ratio, THRESHOLDS.wear_harmonic_ratio, detail, mesh.label)
    center = PARAMETERS.sideband_count
    ratio = math.sqrt(ratios[gear_index, center - 1] * ratios[gear_index, center])
    detail = MESH_MODULATION(hz=clearest.hz, component=component, ratio=ratio)
    yield _Indicator(
        "modulation", ratio, THRESHOLDS.eccentricity_ratio, detail, component, "gear_eccentricity"
    )


def _measure_mesh_growth(
    mesh: GearMesh, harmonics: Sequence[MeshHarmonic], references: Sequence[MeshHarmonic]
) -> _Indicator:
    """Compare all but the mesh line with the baseline. Load raises that line too, and wear less."""
    count = min(len(harmonics), len(references))

    def measure_distortion(items: Sequence[MeshHarmonic]) -> float:
        return math.hypot(
            *(item.amplitude for item in items[1:count]),
            *(float(np.linalg.norm(item.sidebands)) for item in items[:count]),
            # Sidebands under the noise are unknown, and a small part of the mesh is normal.
            *(item.noise for item in items[:count]),
            THRESHOLDS.significant_fraction * items[0].amplitude,
        )

    line_growth = harmonics[0].amplitude / max(references[0].amplitude, references[0].noise)
    noise_growth = harmonics[0].noise / references[0].noise
    ratio = (
        measure_distortion(harmonics)
        / measure_distortion(references)
        / max(line_growth, noise_growth, 1)
    )
    detail = MESH_GROWTH(hz=harmonics[0].hz, ratio=ratio)
    return _Indicator("growth", ratio, THRESHOLDS.min_growth, detail, mesh.label)


def _get_sideband_lines(
    features: FeatureSet, mesh: GearMesh, harmonics: Sequence[MeshHarmonic]
) -> list[Line]:
    multiples = [
        index for index in range(-PARAMETERS.sideband_count, PARAMETERS.sideband_count + 1) if index
    ]
    return [
        Line(number, harmonic.hz + multiple * harmonics[0].hz / teeth, amplitude)
        for number, harmonic in enumerate(harmonics, 1)
        for teeth, amplitudes in zip(mesh.teeth, harmonic.sidebands.tolist(), strict=True)
        for multiple, amplitude in zip(multiples, amplitudes, strict=True)
        if amplitude and harmonic.hz + multiple * harmonics[0].hz / teeth > 0
    ]
