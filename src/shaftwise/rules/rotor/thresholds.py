"""The thresholds of the rotor rules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RotorThresholds:
    """A ratio is relative to the amplitude of 1x unless its docstring says otherwise."""

    min_casing_rms_mm_s: float = 2.8
    """Standard: the lowest B/C boundary of ISO 20816-3. Below it, patterns are not evaluated."""
    min_shaft_rms_um: float = 4.0
    """Derived: twice the RMS of `max_runout_um`."""
    min_alert_fraction: float = 0.7
    """Fitted: patterns are also evaluated from this fraction of a lower alert limit."""
    min_relative_rms: float = 0.5
    """Fitted: a unitless channel is evaluated from this fraction of the largest such channel."""
    min_level_growth: float = 2.0
    """Fitted: a level below these minima is evaluated from this growth since the baseline."""
    min_pattern_growth: float = 1.5
    """Fitted: the growth of 1x, or of a pattern that the baseline has too, that is a finding."""
    max_runout_um: float = 3.0
    """Fitted: the peak runout of a well-made probe track."""
    max_high_runout_um: float = 1.3
    """Fitted: the part of that runout, and of scratches, which lies above 2x or below 1x."""
    min_runout_fraction: float = 0.9
    """Derived: of the power that both probes read alike. It is 1 for runout, and 0.5 by chance."""

    min_1x_fraction: float = 0.85
    """Fitted: the fraction of the low orders' RMS that 1x has in unbalance."""
    max_1x_variation: float = 0.15
    """Fitted: the relative standard deviation of the amplitude of a steady 1x."""
    max_single_probe_fraction: float = 0.5
    """Derived: of the alert limit. Support anisotropy commonly doubles 1x in another direction."""
    min_2x_ratio: float = 0.5
    """Fitted: the 2x of misalignment. Half of 1x is also the trade's rule of thumb."""
    min_shaft_2x_ratio: float = 0.35
    """Fitted: the same at a probe, if 2x is well above runout and 3x is under an eighth of it."""
    min_2x_to_3x: float = 4.0
    """Derived: an impact's harmonics fall as 1 / order², so its 2x is 2.25 times its 3x."""
    min_5x_to_2x: float = 0.05
    """Derived: a third of an impact's 5x over its 2x. From this, a 2x below 1x starts a series."""
    min_casing_2x_to_3x: float = 2.0
    """Fitted: on a casing, a misaligned coupling often excites 3x too."""
    max_casing_series_to_2x: float = 0.15
    """Fitted: five further harmonics with this fraction of 2x indicate looseness instead."""

    min_impact_skewness: float = 0.65
    """Fitted: of the acceleration without 1x. Tones and noise give 0, and impacts about 1."""
    min_impact_ratio: float = 0.08
    """Fitted: 2x and 3x together. A scratch is as sharp as an impact, but smaller."""
    min_adjacent_ratio: float = 0.08
    """Fitted: the smaller of 2x and 3x over the larger. Only an abrupt change has both."""
    min_decay_ratio: float = 0.18
    """Derived: a harmonic over the one below, with a margin. An impact's 3x is 0.44 of its 2x."""
    min_ringing_ratio: float = 0.075
    """Fitted: three harmonics from 3x up that make rub likelier than looseness."""
    min_truncation: float = 0.15
    """Fitted: the fraction of a sine's peak that is cut off on one side."""
    min_distorted_2x_3x: tuple[float, float] = (0.25, 0.1)
    """Fitted: a 2x and a 3x that together are abnormal at the shaft, whatever their phases."""
    min_corner_ratio: float = 0.05
    """Fitted: the root sum of squares of 3x to 12x in a falling series."""
    min_long_series_ratio: float = 0.15
    """Fitted: the same without the largest of them, in a series of any shape at the shaft."""
    min_series_ratio: float = 0.1
    """Fitted: a harmonic from 3x up that counts as part of a series."""
    casing_series_ratios: tuple[tuple[int, float], ...] = ((3, 0.2), (5, 0.12))
    """Fitted: (count, ratio) of the harmonics from 3x up that make a series on a casing."""
    min_rub_subharmonic_ratio: float = 0.3
    """Fitted: a rub's subharmonic is a resonance and is large. A pedestal's is one of a series."""
    min_half_order_ratio: float = 0.04
    """Fitted: each of three half-orders in a series of them."""
    min_yielding_2x_ratios: tuple[float, float] = (0.08, 0.02)
    """Fitted: the 2x of a yielding support beside an excessive 1x, for one probe and for two."""
    max_flat_roundness: float = 0.3
    """Fitted: minor over major axis of motion that is along one direction."""
    max_line_roundness: float = 0.07
    """Fitted: the same for a straight line. Friction and a curved stator give a rub more."""
    max_vertical_tilt_deg: float = 3.0
    """Derived: a pedestal lifts vertically. Friction tilts a rub by its angle, over 3 degrees."""

    min_subsynchronous_ratio: float = 0.15
    """Fitted: a line below 1x that is evaluated."""
    min_subsynchronous_alert_fraction: float = 0.7
    """Fitted: of the alert limit, for an unidentified line on a casing, where belts are normal."""
    min_whirl_roundness: float = 0.35
    """Fitted: whirl and whip are round, where the subharmonics of contact are flat."""
    max_line_variation: tuple[float, float] = (0.3, 0.2)
    """Derived: for one channel and for two. The envelope of noise varies by 0.52 and by 0.36."""
    whirl_orders: tuple[float, float] = (0.35, 0.505)
    """Standard: an oil film circulates at 0.38 to 0.5 times the speed; with a margin."""
    whip_orders: tuple[float, float] = (0.38, 0.445)
    """Standard: below the first, whip is likelier than whirl. Up to the second it is possible."""
    min_dominant_ratio: float = 3.0
    """Fitted: with one probe, an exact subharmonic this large and without impacts is whirl."""
    min_band_ratio: float = 0.25
    """Fitted: the RMS of a broad band below 1x, over that of 1x."""
    min_band_contrast: float = 3.0
    """Fitted: the band's amplitude over the noise floor between the harmonics."""
    max_drift_ratio: float = 8.0
    """Derived: power below 0.1x over that in the band. It is 1 for white and 9 for pink noise."""
    min_casing_band_width: float = 0.25
    """Derived: relative width. A frame's resonance has a Q over 4, and so is narrower."""
    min_casing_1x_variation: float = 0.04
    """Fitted: flow modulates 1x on a casing, where integrated sensor noise does not."""


THRESHOLDS = RotorThresholds()
