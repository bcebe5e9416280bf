"""The thresholds of the bearing rules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BearingParameters:
    """What makes a harmonic family a defect. A depth is a line over the envelope's mean."""

    false_alarm_rate: float = 1e-3
    """Derived: the probability that noise alone gives a family in one search of one channel."""
    outer_race_depth: float = 0.04
    """Fitted: a healthy bearing modulates its noise at BPFO, but with weak harmonics."""
    inner_race_depth: float = 0.04
    """Fitted: measured with the shaft sidebands, which hold most of an inner race's power."""
    ball_depth: float = 0.07
    """Fitted: the elements of healthy bearings differ enough to give 0.055."""
    unassigned_depth: float = 0.06
    """Fitted: for a family that no stated geometry predicts."""
    cage_depth: float = 0.07
    """Fitted: healthy bearings modulate their noise at FTF, but without sharp impacts."""
    min_knock_ratio: float = 0.5
    """Derived: a short knock keeps this fraction of its depth up to the eighth harmonic."""
    jitter_depth_ratio: float = 2.5
    """Fitted: without high harmonics, the second must exceed the larger of `unassigned_depth` and
    the element's threshold by this ratio."""
    scattered_cage_depth: float = 0.21
    """Fitted: of the line at FTF or twice it, for impacts too irregular to have harmonics."""
    scattered_ball_depth: float = 0.18
    """Fitted: the same for the broad line at twice BSF."""
    scattered_kurtosis: float = 6.0
    """Fitted: such impacts keep this kurtosis in one band for most of the record. Modulated noise
    with one knock or a fluctuating level stays below it."""
    min_impact_kurtosis: float = 5.0
    """Derived: noise that is modulated by 100% has a kurtosis of 4.5, so more requires impacts."""
    sparse_impact_hz: float = 100.0
    """Derived: impacts of one height have a depth in proportion to their rate. The depths were
    fitted near this rate, so they fall with it for slower impacts that recur in every band."""
    min_sparse_depth_factor: float = 0.25
    """Fitted: the limit of that fall."""
    second_defect_strength: float = 1.25
    """Fitted: beside a stronger defect, whose lines are everywhere, the thresholds rise by this."""
    other_impact_depth: float = 0.15
    """Fitted: from this depth, impacts that are not a bearing's are a caution."""
    sparse_impact_kurtosis: float = 10.0
    """Fitted: rare impacts have little depth, so with this kurtosis a third of that one
    suffices, and half of a defect's."""
    irregular_impact_kurtosis: float = 20.0
    """Fitted: the same for impacts without a rate, in the widest bands."""
    race_slip: float = 0.012
    """Fitted: the usual deviation of a race's rate from pure rolling."""
    max_race_slip: float = 0.025
    """Derived: with the change of contact angle under an axial load."""
    max_ball_slip: float = 0.055
    """Derived: BSF is inversely proportional to the element's diameter, which varies by maker."""
    min_sideband_ratio: float = 0.15
    """Fitted: sidebands over their carrier, from which a defect is taken to move."""
    min_unassigned_order: float = 2.2
    """Derived: the BPFO of six large balls. Slower families belong to belts and other shafts."""
    max_motor_slip: float = 0.04
    """Derived: an induction motor's slip at full load."""
    baseline_depth_factor: float = 0.6
    """Fitted: the thresholds of depth are multiplied by this for a family that has grown."""
    min_growth: float = 2.0
    """Derived: 6 dB over the baseline, the usual first alarm for a bearing's indicators."""


@dataclass(frozen=True)
class BearingSeverityParameters:
    """The levels of bearing damage, for accelerometers on machines at `reference_rpm` or more."""

    reference_rpm: float = 900.0
    """Derived: impacts weaken with speed, so the limits in g are lowered below this one."""
    speed_exponent: float = 0.75
    """Derived: an impact's acceleration follows the rolling speed a little less than linearly."""
    danger_peak_g: float = 5.0
    """Fitted: the height of the recurring impacts. The RSS of this ratio and the next two is the
    severity, which passes 1 in the last records of measured runs to failure."""
    danger_floor_g: float = 0.6
    """Fitted: the RMS of the floor above the rotor's orders, which distributed wear raises."""
    danger_envelope_g: float = 0.4
    """Fitted: the RSS of the defect's envelope lines, in peak amplitude."""
    velocity_line_mm_s: float = 1.0
    """Fitted: the RMS of a race's line that is a defect even without impacts."""
    danger_velocity_mm_s: float = 2.8
    """Standard: the defect's lines alone reach zone C of ISO 20816-3, group 2, rigid."""
    danger_growth: float = 4.0
    """Fitted: the floor's rise over the baseline's, 12 dB, which needs no unit."""
    lubrication_rms_g: float = 0.8
    """Fitted: the broadband RMS above `lubrication_low_hz`, without tones."""
    lubrication_growth: float = 2.5
    """Derived: 8 dB over the baseline, the usual trigger for relubrication."""
    lubrication_danger_ratio: float = 5.0
    """Fitted: the danger level of that noise over the level from which it is reported."""
    lubrication_low_hz: float = 2000.0
    """Derived: friction noise lies above the machine's forcing frequencies."""


DEFAULT_PARAMETERS = BearingParameters()
DEFAULT_SEVERITY_PARAMETERS = BearingSeverityParameters()
