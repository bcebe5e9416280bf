"""The reasons for which a verdict of the default method is not confident."""

import math

import numpy as np

from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.feature_groups import FeatureLayout
from shaftwise.classification.template.frequency_features import compare_impulsiveness
from shaftwise.classification.template.margins import is_clear, measure_margin
from shaftwise.classification.template.parameters import GUARDS
from shaftwise.classification.template.scoring import Comparison, Scorer
from shaftwise.diagnostics import Diagnostic, Message

DECIBELS_PER_LOG_POWER = 10 / math.log(10)

SPEED_OUT_OF_RANGE = Message(
    "speed_out_of_range",
    "The speed is a factor of {ratio:.1f} from the nearest one in training.",
    "uncertain",
)
SPECTRUM_DIFFERS = Message(
    "spectrum_differs",
    "The spectrum is {difference_db:.0f} dB from that of the nearest class, as with a loose "
    "sensor, another machine or a new fault.",
    "uncertain",
)
CLASSES_AMBIGUOUS = Message("classes_ambiguous", "Another class fits about as well.", "uncertain")
NO_CLASS_FITS = Message(
    "no_class_fits",
    "The recording is not clearly like any class in training, and may show a new fault.",
    "uncertain",
)
NO_SPECIMEN_MATCHES = Message(
    "no_specimen_matches",
    "The recording matches no specimen in training, and no forcing frequency indicates a class. "
    "Check the sensor's mounting, or on another machine set `baseline` to a healthy recording.",
    "uncertain",
)
EVIDENCE_CONFLICTS = Message(
    "evidence_conflicts",
    "The spectrum fits this class, but the forcing frequencies indicate another.",
    "uncertain",
)
DEFECT_UNEXPLAINED = Message(
    "defect_unexplained",
    "The forcing frequencies show a bearing defect ({defect}) that no training recording of this "
    "class has.",
    "uncertain",
)
CLASS_ONLY_INFERRED = Message(
    "class_only_inferred",
    "The recording is like unlabelled recordings in training, whose class is not certain.",
    "uncertain",
)
WINDOWS_DISAGREE = Message(
    "windows_disagree",
    "{dissent_count} of {window_count} windows clearly favour another class.",
    "uncertain",
)
NEW_IMPACTS = Message(
    "new_impacts",
    "The signal holds impacts that the healthy recordings lack: a band is {ratio:.1f} times as "
    "impulsive.",
    "uncertain",
)


def check_speed_range(speed_offset: float) -> Diagnostic | None:
    """Check the log ratio of a speed to the nearest trained one."""
    ratio = math.exp(speed_offset)
    return SPEED_OUT_OF_RANGE(ratio=ratio) if ratio > GUARDS.max_speed_ratio else None


def check_spectrum(comparison: Comparison, layout: FeatureLayout, label: int) -> Diagnostic | None:
    """Check that the spectrum differs from a class's by no more than a change of speed explains."""
    limits_db = (groups.SHAPE, GUARDS.max_shape_db), (groups.COARSE, GUARDS.max_resonance_db)
    for group, limit_db in limits_db:
        squared = comparison.squared_differences[label, layout.slices[group]].tolist()
        difference_db = DECIBELS_PER_LOG_POWER * math.sqrt(sum(squared) / len(squared))
        if difference_db > limit_db:
            return SPECTRUM_DIFFERS(difference_db=difference_db)
    return None


def check_impacts(comparison: Comparison, layout: FeatureLayout, label: int) -> Diagnostic | None:
    """Check that no band is much more impulsive than in the healthy class `label`."""
    block = layout.slices[groups.IMPACTS].start
    healthy = comparison.candidates.features[label, block]
    ratio = compare_impulsiveness(comparison.mean[block], healthy)
    return NEW_IMPACTS(ratio=ratio) if ratio > GUARDS.max_impulsiveness_ratio else None


def check_margin(
    comparison: Comparison, scorer: Scorer, label: int, speed_offset: float, *, is_healthy: bool
) -> Diagnostic | None:
    """Check that the best class leads clearly, on reliable labels and in nearly every window.

    The healthy class must lead in every window, since a fault may be intermittent.
    """
    parameters, candidates = scorer.parameters, comparison.candidates
    if not is_clear(measure_margin(scorer, comparison, label, speed_offset), scorer):
        is_close = scorer.compute_novelty(comparison, label) < 1
        return CLASSES_AMBIGUOUS() if is_close else NO_CLASS_FITS()
    if not candidates.is_reliable[label]:
        return CLASS_ONLY_INFERRED()
    if (window_count := len(comparison.costs)) > 1:
        deficits = comparison.costs[:, label] - comparison.costs.min(axis=1)
        dissent_count = np.count_nonzero(deficits > parameters.min_dissent_cost)
        if dissent_count > (0 if is_healthy else GUARDS.max_dissent_fraction * window_count):
            return WINDOWS_DISAGREE(dissent_count=dissent_count, window_count=window_count)
    return None
