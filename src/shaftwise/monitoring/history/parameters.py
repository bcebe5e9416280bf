"""The thresholds of baselines and alarms. Levels are in decibels, so 6 dB is a factor of two."""

from dataclasses import dataclass

ALARM_VERSION = 2
"""Increase it with any change to the alarm logic, so that stored alarms are recomputed."""


@dataclass(frozen=True)
class BaselineParameters:
    """How a point's normal level and its limit are learned, as a function of speed."""

    sample_count: int = 20
    """Fitted: the first valid measurements of a point, all of which are learned."""
    samples_per_speed: int = 3
    """Derived: a later speed is learned until it has the fewest samples for a robust median."""
    min_run_in_count: int = 8
    """Fitted: from this many samples, a lower median of the later half replaces that of all."""
    same_speed_fraction: float = 0.03
    """Derived: speeds this close count as one. It covers the slip of an induction motor."""
    min_margin_db: float = 6.0
    """Standard: the trade's rule that a doubled level is a significant change."""
    max_margin_db: float = 20.0
    """Standard: the trade's rule that a tenfold level is serious on any machine."""
    deviation_count: float = 4.0
    """Fitted: the margin in robust standard deviations, where that exceeds `min_margin_db`."""
    prior_deviation_db: float = 3.0
    """Fitted: the scatter that is assumed before any has been observed."""
    prior_weight: float = 2.0
    """Fitted: the number of observations that `prior_deviation_db` counts as."""
    max_speed_exponent: float = 4.0
    """Derived: below resonance, the acceleration from unbalance grows with speed to the fourth."""
    resonance_gain_db: float = 14.0
    """Derived: the amplification by a resonance with 10% damping, at a speed not yet learned."""
    resonance_width_fraction: float = 0.15
    """Fitted: the speed difference from which all of `resonance_gain_db` is allowed."""


@dataclass(frozen=True)
class AlarmParameters:
    """When evidence raises an alarm, and when a point has recovered."""

    window_length: int = 4
    """Fitted: the number of latest valid measurements whose scores are summed."""
    confirmation_score: int = 3
    """Fitted: the sum that raises an alarm. A measurement scores 1, 2 if large, 3 if gross."""
    large_excess_db: float = 6.0
    """Standard: twice the learned limit, and so at least four times the baseline."""
    danger_excess_db: float = 4.0
    """Standard: danger over the learned limit: 1.6 times, as C/D is over B/C in ISO 20816-3."""
    load_allowance_db: float = 4.0
    """Fitted: further margin for spectral lines other than 1x, which vary with the load."""
    line_prominence_db: float = 4.0
    """Fitted: a line names a fault if it has risen this much more than its background."""
    gross_excess_db: float = 8.0
    """Fitted: excess of an overall level or 1x that needs no confirmation: five times normal."""
    gross_danger_excess_db: float = 14.0
    """Standard: the same for danger: ten times normal."""
    min_finding_revolutions: float = 10.0
    """Fitted: in a shorter recording, a finding counts only if severe or with a risen level."""
    faint_finding_strength: float = 3.0
    """Fitted: a finding under this multiple of its threshold is faint, if it is also mild."""
    faint_finding_severity: float = 0.25
    """Fitted: the severity below which it is mild. A faint finding counts with a risen level."""
    recovery_count: int = 8
    """Fitted: consecutive normal measurements that clear an alarm."""
    acknowledged_recovery_count: int = 2
    """Fitted: the same after an acknowledgement."""
    relapse_factor: int = 5
    """Fitted: multiplies `recovery_count` after each recovery, so that alarms do not chatter."""
    recovery_margin_fraction: float = 0.5
    """Derived: hysteresis. A normal level is in the lower half of the learned margin."""
    recovery_limit_fraction: float = 0.9
    """Fitted: hysteresis. A normal level is below this fraction of an absolute limit."""
    idle_drop_db: float = 14.0
    """Fitted: overall level this far below the baseline, at which the machine is not working."""
    vote_decay: float = 0.9
    """Fitted: weight of each earlier measurement in naming the fault."""


BASELINE_PARAMETERS = BaselineParameters()
ALARM_PARAMETERS = AlarmParameters()
