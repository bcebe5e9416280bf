"""The parameters of the default method.

benchmarks/fit_default.py fits `GROUP_WEIGHTS` and `CONFIDENCE_RULE`. A cost is
a weighted mean of log squared differences. A distance is the same against the noise, and a novelty
is a distance beyond that expected within the class, over the distance to the nearest other class.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class MarginStatistics(NamedTuple):
    """How clearly the best class leads, or the coefficients of an inequality on these values.

    Attributes:
        constant: Always 1.
        margin: The smallest lead over another class, with the weights of a distance.
        agreement: The smallest such lead over its standard deviation across the blocks. An unknown
            fault is closer to one class in some bands, and to another in the rest.
        direction_cosine: Of the features and the class's template, seen from the mean template.
        fine_retention: The lead in the finest details, over the lead of the template itself.
        coarse_retention: The same in the coarsest details.
        order_margin: The part of the smallest lead in cost that the other groups give.
        has_two_classes: 1 if there is only one other class to lead.
        seen_novelty: The novelty, if the class was trained at this very speed.
        is_partly_seen: 1 if the class was trained at this operating point and another was not.
    """

    constant: float = 0.0
    margin: float = 0.0
    agreement: float = 0.0
    direction_cosine: float = 0.0
    fine_retention: float = 0.0
    coarse_retention: float = 0.0
    order_margin: float = 0.0
    has_two_classes: float = 0.0
    seen_novelty: float = 0.0
    is_partly_seen: float = 0.0


CONFIDENCE_RULE = MarginStatistics(
    constant=-1.7,
    agreement=0.98,
    fine_retention=11.98,
    coarse_retention=4.52,
    order_margin=16.79,
    has_two_classes=-0.61,
    seen_novelty=-0.03,
)
"""Fitted: a verdict is confident if the inner product with its statistics is positive."""
TRAINED_SPEED_RULE = MarginStatistics(constant=0.1, margin=1, seen_novelty=-0.8)
"""Fitted: at a trained speed, a recording far from its template also needs a large margin."""


@dataclass(frozen=True)
class DecisionParameters:
    """How costs become scores, and when a verdict is confident. A model file stores these."""

    cost_scale: float = 0.025
    """Fitted: the difference in cost that makes one score e times another."""
    seen_penalty: float = 0.6
    """Fitted: cost per unit of novelty for a class that was trained at this operating point."""
    inferred_seen_penalty: float = 0.4
    """Fitted: the same for a template from unlabelled recordings whose class is not certain."""
    max_penalized_novelty: float = 0.4
    """Fitted: the novelty at which these penalties stop growing."""
    shifted_distance_fraction: float = 0.25
    """Fitted: the part of the distance weights in a cost where only some classes were trained."""
    min_dissent_cost: float = 0.05
    """Fitted: a window dissents if another class costs this much less in it."""
    max_known_distance_ratio: float = 0.7
    """Fitted: distance from the best class over the median from the others, on a known machine."""
    min_physics_score: float = 0.6
    """Fitted: the score from which a class that the rules' evidence supports is confident."""
    confidence_rules: tuple[MarginStatistics, ...] = (CONFIDENCE_RULE, TRAINED_SPEED_RULE)
    """Fitted: the inequalities that a confident verdict's margin statistics satisfy."""


@dataclass(frozen=True)
class GuardParameters:
    """Limits beyond which no verdict is confident, whatever its margin."""

    exact_speed_tolerance: float = 0.02
    """Derived: slip changes an induction motor's speed by this fraction."""
    max_speed_ratio: float = 3.2
    """Fitted: to the nearest trained speed."""
    max_dissent_fraction: float = 0.15
    """Fitted: of the windows that clearly favour another class."""
    max_shape_db: float = 6.0
    """Fitted: RMS difference from the class's overall spectral shape."""
    max_resonance_db: float = 4.0
    """Fitted: RMS difference from the class's resonances."""
    max_impulsiveness_ratio: float = 1.6
    """Fitted: of any band to the healthy class's. Rare impacts add little power."""
    max_pseudo_label_novelty: float = 0.4
    """Fitted: a template of uncertain class is used only for recordings this close to it."""


@dataclass(frozen=True)
class ChangeParameters:
    """The distances at which a model of healthy recordings alone reports a change."""

    max_unchanged_distance: float = 0.15
    """Fitted: up to which the recording is confidently unchanged."""
    boundary_distance: float = 0.4
    """Fitted: from which it is more likely changed than not."""
    min_changed_distance: float = 1.1
    """Fitted: from which it is confidently changed."""
    new_speed_boundary_distance: float = 1.5
    """Fitted: `boundary_distance` at an untrained speed."""
    min_changed_excess_db: float = 4.0
    """Fitted: the excess over the mask from which it is confidently changed."""


@dataclass(frozen=True)
class MaskParameters:
    """The margins of the spectral mask."""

    margin_db: float = 6.0
    """Standard: the usual band alert, at twice the amplitude of one baseline."""
    new_speed_margin_db: float = 4.0
    """Fitted: the further margin at an untrained speed."""
    speed_exponent: float = 4.0
    """Derived: the power of an unbalance force rises with this power of the speed."""
    guard_bins: int = 3
    """Derived: added to either side of a healthy band, to hold a line's main lobe."""
    leakage_fraction: float = 1e-5
    """Derived: of the total power, which the window's side lobes may put in any band."""


@dataclass(frozen=True)
class KernelParameters:
    """The Gaussian process over log speed. Stored models depend on these, so they never change."""

    shift_variance: float = 12.0
    """Fitted: of the change with speed that all classes share."""
    shift_length: float = 2.0
    """Fitted: its correlation length."""
    class_variance: float = 1.5
    """Fitted: of a class's features that hold at every speed."""
    change_variance: float = 0.7
    """Fitted: of a class's own change with speed."""
    change_length: float = 0.7
    """Fitted: its correlation length."""
    offset_variance: float = 100.0
    """Derived: an uninformative prior on the mean."""
    noise_variance: float = 0.05
    """Fitted: of a cell's mean."""
    condition_distance: float = 0.025
    """Fitted: each of two conditions adds this to the difference of their log speeds."""
    unknown_speed_distance: float = 0.15
    """Fitted: the same for a condition of unknown speed."""
    sister_machine_distance: float = 0.5
    """Derived: the same for another machine, whose whole difference is then taken as shared."""


@dataclass(frozen=True)
class PseudoLabelParameters:
    """How unlabelled recordings are clustered, and their classes inferred."""

    cluster_radius: float = 0.3
    """Fitted: as a fraction of the distance from the noise to the nearest class."""
    shift_variance: float = 4.0
    """Fitted: of the shared shift, relative to a class's own change."""
    cluster_variance: float = 0.1
    """Fitted: of a cluster within its class, likewise."""
    retention: float = 0.7
    """Fitted: the fraction of a class's difference from the others that a new speed retains."""
    merge_cost: float = 0.8
    """Fitted: of putting two clusters in one class that are as dissimilar as two classes."""
    min_correlation: float = 0.25
    """Fitted: from which the differences of clusters resemble those of their classes."""
    min_margin: float = 0.15
    """Fitted: over the next best assignment, divided among the classes that are present."""
    min_remounting_margin: float = 0.4
    """Fitted: the same where the clusters may be one class, mounted several times."""
    max_variance_ratio: float = 0.5
    """Fitted: within-class over between-class variance, above which nothing is inferred."""


GROUP_WEIGHTS = {
    "fine": 0.0,
    "coarse": 0.17,
    "shape": 0.04,
    "ratio": 1.11,
    "balance": 1.0,
    "impacts": 0.24,
    "level": 0.26,
    "unbalance": 0.25,
    "harmonics": 1.17,
    "low_orders": 1.45,
    "high_orders": 1.69,
    "lines": 1.27,
    "envelope": 1.08,
    "detail_2048": 11.52,
    "detail_1024": 4.33,
    "detail_512": 3.3,
    "detail_256": 2.08,
    "detail_128": 1.43,
    "detail_32": 0.74,
    "warped_512": 3.53,
    "warped_128": 1.91,
    "warped_32": 1.03,
}
"""Fitted: the prior weight of each feature group in a cost."""

DISTANCE_WEIGHTS = {
    "fine": 3.0,
    "coarse": 3.0,
    "shape": 1.0,
    "ratio": 6.0,
    "balance": 4.0,
    "impacts": 0.6,
    "level": 0.3,
    "unbalance": 0.5,
    "harmonics": 2.0,
    "low_orders": 2.0,
    "high_orders": 2.5,
    "lines": 1.5,
    "envelope": 2.0,
}
"""Fitted: the weight of each feature group in a distance. The details have none."""


@dataclass(frozen=True)
class TemplateParameters:
    """Everything that training may vary."""

    group_weights: Mapping[str, float] = field(default_factory=GROUP_WEIGHTS.copy)
    """Fitted: see `GROUP_WEIGHTS`."""
    distance_weights: Mapping[str, float] = field(default_factory=DISTANCE_WEIGHTS.copy)
    """Fitted: see `DISTANCE_WEIGHTS`."""
    decision: DecisionParameters = DecisionParameters()
    pseudo_labels: PseudoLabelParameters = PseudoLabelParameters()
    prior_sigma: float = 0.6
    """Fitted: the standard deviation of the log of a weight about its prior; 0 keeps the prior."""
    physics_regularization: float = 0.1
    """Fitted: the L2 penalty of the classifier on the rules' evidence."""
    new_machine_frequency_factor: float = 0.1
    """Fitted: multiplies the prior weight of the groups against frequency on a new machine."""
    new_machine_cost_scale: float = 0.5
    """Fitted: the prior of `cost_scale` on a new machine."""
    spread_exponent: float = 0.5
    """Fitted: a detail block's weight grows with this power of its variance between classes."""


GUARDS = GuardParameters()
CHANGE = ChangeParameters()
MASK_PARAMETERS = MaskParameters()
KERNEL = KernelParameters()
