"""The thresholds of the rules for reciprocating machines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReciprocatingThresholds:
    """Levels are RMS values at one crank angle. A floor is the level between the events."""

    angle_tolerance_deg: int = 10
    """Fitted: how far pressure and speed move a valve event from its angle in the baseline."""
    max_speed_ratio: float = 1.7
    """Fitted: impacts are scaled with the speed up to this ratio to the baseline's."""
    min_event_prominence: float = 1.5
    """Derived: the highest level over the floor at which events add the floor's own power."""
    knock_growth: float = 2.5
    """Fitted: the low band over the baseline's. Healthy simulated machines reach 1.7."""
    clear_knock_growth: float = 3.5
    """Fitted: the same for an impact below `knock_prominence`. Measured valve faults reach 3.2."""
    min_knock_prominence: float = 2.5
    """Derived: an impact over its floor, which the envelope of noise does not reach."""
    max_knock_s: float = 0.015
    """Derived: a knock decays to half within this time, or within `max_knock_deg`."""
    max_knock_deg: float = 45.0
    """Derived: gas flow lasts longer than this."""
    knock_valve_ratio: float = 1.0
    """Derived: without a baseline, a knock outweighs every valve event of its own cycle."""
    knock_prominence: float = 10.0
    """Fitted: without a baseline, a knock over its floor. A measured healthy machine reaches 3."""
    suspect_prominence: float = 4.0
    """Fitted: the same for a caution."""
    weak_knock_prominence: float = 15.0
    """Fitted: the same for a caution on an impact that is weaker than the valve events."""
    suspect_band_ratio: float = 1.4
    """Fitted: the low band over the high band, in an impact that is no valve event."""
    danger_knock_valve_ratio: float = 3.0
    """Fitted: a knock of this many times the strongest valve event is severe."""
    leak_growth: float = 2.0
    """Fitted: the sustained high band over the baseline's. A measured healthy one reaches 1.5."""
    min_leak_deg: int = 30
    """Derived: a leak flows for as long as a pressure difference lies across the shut valve."""
    min_leak_band_ratio: float = 0.6
    """Derived: a jet's noise rises in the high band about as much as in the low band, or more."""
    leak_prominence: float = 4.0
    """Fitted: without a baseline, sustained noise over its floor. Open valves reach 2.5."""
    suspect_leak_prominence: float = 3.0
    """Fitted: the same for a caution."""
    min_unreferenced_leak_deg: int = 90
    """Fitted: without a baseline, shorter noise may be flow through an open valve."""
    pattern_change: float = 0.15
    """Fitted: the RMS of the log ratio to the baseline. A measured healthy machine reaches 0.14."""
    gain_tolerance: float = 1.1
    """Fitted: a factor that all the levels share is left out of that measure, up to this."""
    min_shape_change: float = 0.07
    """Fitted: the same measure without any shared factor, so that a gain alone is no finding."""
    reversal_range_deg: tuple[float, float] = (-8.0, 25.0)
    """Derived: a loose pin lands after its load reverses, once it has crossed its clearance."""


THRESHOLDS = ReciprocatingThresholds()
