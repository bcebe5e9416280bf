"""Cylinder pressure against crank angle and volume, and the rod load that follows from it."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.features.crank_pattern import get_crank_cycles, is_cylinder_pressure
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.machine.cylinder import ATMOSPHERE_PA, Cylinder, CylinderEnd
from shaftwise.results import Result, Row
from shaftwise.units import get_conversion_factor

# Within this part of the pressure's range, neither valve is open.
CLOSED_PRESSURE_RANGE = (0.15, 0.8)
MIN_FIT_POINT_COUNT = 5
# Noise makes a load near zero cross it repeatedly, so a reversal must exceed this part of the peak.
REVERSAL_HYSTERESIS = 0.02


@dataclass(frozen=True, eq=False)
class PressureTrace:
    """One channel's mean pressure in each degree of the cycle.

    Attributes:
        pressures: In `unit`, as measured.
        end: The cylinder end, which needs top dead centre.
        volumes_m3: The end's volume, which needs the geometry too. It includes the clearance
            volume if that is stated.
        indicated_power_kw: The work done on the gas per second.
        compression_exponent: The polytropic exponent while the gas is compressed. It needs the
            clearance.
        expansion_exponent: The same while the gas expands.
    """

    channel: str
    unit: str
    pressures: FloatArray
    end: CylinderEnd | None = None
    volumes_m3: FloatArray | None = None
    indicated_power_kw: float | None = None
    compression_exponent: float | None = None
    expansion_exponent: float | None = None


@dataclass(frozen=True, eq=False)
class IndicatorDiagram(Result):
    """A cylinder's pressures and rod load in each degree from top dead centre.

    Attributes:
        gas_load_n: The rod load from the pressures, positive in compression. An end without a
            channel is taken to be at atmospheric pressure. None without the geometry.
        inertia_load_n: The rod load from the reciprocating mass, likewise.
    """

    traces: tuple[PressureTrace, ...]
    gas_load_n: FloatArray | None = None
    inertia_load_n: FloatArray | None = None

    _plot_function: ClassVar[str] = "reciprocating.plot_indicator_diagram"

    @property
    def rod_load_n(self) -> FloatArray | None:
        """The sum of the gas and inertia loads."""
        if self.gas_load_n is None or self.inertia_load_n is None:
            return None
        return self.gas_load_n + self.inertia_load_n

    @property
    def reversals_deg(self) -> tuple[float, ...]:
        """The angles at which `rod_load_n` changes sign."""
        if (load := self.rod_load_n) is None:
            return ()
        loaded = np.flatnonzero(np.abs(load) > REVERSAL_HYSTERESIS * np.abs(load).max())
        reversals = []
        for start, stop in zip(loaded, np.roll(loaded, -1), strict=True):
            if load[start] * load[stop] < 0:
                segment = np.roll(load, -start)[: (stop - start) % len(load) + 1]
                index = int(np.argmax(segment[:-1] * segment[1:] <= 0))
                fraction = segment[index] / (segment[index] - segment[index + 1])
                reversals.append(float((start + index + fraction) % len(load)))
        return tuple(sorted(reversals))

    def rows(self) -> list[Row]:
        """Return a row for each channel and degree."""
        loads = {"gas_load_n": self.gas_load_n, "rod_load_n": self.rod_load_n}
        return [
            {
                "channel": trace.channel,
                "end": trace.end,
                "angle_deg": angle,
                "pressure": pressure,
                "unit": trace.unit,
            }
            | {
                name: None if values is None else float(values[angle])
                for name, values in ({"volume_m3": trace.volumes_m3} | loads).items()
            }
            for trace in self.traces
            for angle, pressure in enumerate(trace.pressures.tolist())
        ]


@cached_feature
def compute_indicator_diagram(features: FeatureSet) -> IndicatorDiagram | None:
    """Average the cylinder pressure channels over the cycles.

    Returns:
        None without such a channel or without a cycle. Volumes and loads need `cylinder`, `tdc`
        and a tacho with one pulse per revolution.
    """
    recording, cylinder = features.recording, features.machine.cylinder
    channels = [name for name in recording.channels if is_cylinder_pressure(features, name)]
    if not channels or (cycles := get_crank_cycles(features)) is None:
        return None
    positions = np.clip(cycles.times_s * recording.fs, 0, recording.sample_count - 1)
    traces = []
    for channel in channels:
        samples = recording.samples[recording.channels.index(channel)]
        pressures = np.interp(positions, np.arange(len(samples)), samples).mean(axis=0)
        traces.append(PressureTrace(channel, features.units[channel] or "", pressures))
    if cylinder is None or cycles.origin != "tdc":
        return IndicatorDiagram(tuple(traces))
    angles = np.radians(np.arange(positions.shape[1], dtype=float))
    traces = [_add_geometry(trace, angles, cylinder, cycles.rpm) for trace in traces]
    gauge_pa = {
        trace.end: _convert_to_absolute_pa(trace, cylinder) - ATMOSPHERE_PA
        for trace in reversed(traces)
    }
    return IndicatorDiagram(
        tuple(traces),
        cylinder.compute_gas_load_n(gauge_pa.get("head", 0 * angles), gauge_pa.get("crank", 0.0)),
        cylinder.compute_inertia_load_n(angles, rpm=cycles.rpm),
    )


def _convert_to_absolute_pa(trace: PressureTrace, cylinder: Cylinder) -> FloatArray:
    offset_pa = 0.0 if cylinder.is_absolute else ATMOSPHERE_PA
    return trace.pressures * get_conversion_factor(trace.unit, "Pa") + offset_pa


def _add_geometry(
    trace: PressureTrace, angles: FloatArray, cylinder: Cylinder, rpm: float
) -> PressureTrace:
    pressures_pa = _convert_to_absolute_pa(trace, cylinder)
    # An end's pressure is high when its volume is small, so the trace itself tells which it is.
    end: CylinderEnd = "head" if pressures_pa @ np.cos(angles) > 0 else "crank"
    volumes = cylinder.compute_volume_m3(angles, end)
    volume_steps = (np.roll(volumes, -1) - np.roll(volumes, 1)) / 2
    cycle_s = len(angles) / (6 * rpm)
    low, high = pressures_pa.min() + np.ptp(pressures_pa) * np.array(CLOSED_PRESSURE_RANGE)
    is_closed = (pressures_pa > max(low, 0)) & (pressures_pa < high)
    exponents = [
        -float(np.polyfit(np.log(volumes[is_used]), np.log(pressures_pa[is_used]), 1)[0])
        if cylinder.clearance
        and math.isclose(cycle_s * rpm, 60)
        and is_used.sum() >= MIN_FIT_POINT_COUNT
        else None
        for is_used in (is_closed & (volume_steps < 0), is_closed & (volume_steps > 0))
    ]
    power_kw = -float(pressures_pa @ volume_steps) / cycle_s / 1000
    return PressureTrace(
        trace.channel, trace.unit, trace.pressures, end, volumes, power_kw, *exponents
    )
