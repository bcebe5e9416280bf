"""The fitted default method."""

import math
from dataclasses import dataclass, replace
from statistics import median
from typing import ClassVar

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.method import DEFAULT_METHOD, Arrays, MethodPrediction
from shaftwise.classification.template import confidence, storage
from shaftwise.classification.template.change import SMALL_CHANGE, classify_change
from shaftwise.classification.template.evidence import Evidence
from shaftwise.classification.template.features import (
    MIN_SAMPLE_COUNT,
    WindowFeatures,
    extract_window_features,
    find_speed_conflict,
)
from shaftwise.classification.template.mask import SpectralMask, compute_band_powers
from shaftwise.classification.template.parameters import GUARDS
from shaftwise.classification.template.physics import MachineEvidence, PhysicsClassifier
from shaftwise.classification.template.scoring import Comparison, Scorer
from shaftwise.classification.template.templates import TemplateModel
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.recording import Recording

PHYSICS_DECIDED = Message(
    "physics_decided",
    "The recording matches no specimen in training, so the forcing frequencies decided.",
)


@dataclass(frozen=True, eq=False)
class TemplateClassifier:
    """Predicts the class whose template at the recording's speed has the lowest cost.

    Attributes:
        templates: The expected features of each class.
        scorer: The metric and the thresholds.
        mask: The band limits of the healthy class.
        healthy_index: The healthy class, if there is one.
        has_half_order: Whether the harmonics of a labelled recording fit half its speed too.
        physics: The classifier on the rules' evidence, if training had machine options.
        new_machine_scorer: The metric for another machine, if training allows one.
        is_calibrated: Whether the templates were shifted to a sister machine.
    """

    name: ClassVar[str] = DEFAULT_METHOD
    version: ClassVar[int] = 2

    templates: TemplateModel
    scorer: Scorer
    mask: SpectralMask
    healthy_index: int | None
    has_half_order: bool
    physics: PhysicsClassifier | None = None
    new_machine_scorer: Scorer | None = None
    is_calibrated: bool = False

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of the shortest recording that the method accepts."""
        return MIN_SAMPLE_COUNT

    def to_arrays(self) -> Arrays:
        """Return everything that `predict` needs, by model-file key."""
        return storage.pack_arrays(
            storage.ClassifierState(
                *(getattr(self, name) for name in storage.ClassifierState._fields)
            )
        )

    def predict(
        self,
        recording: Recording,
        machine_evidence: MachineEvidence | None = None,
        *,
        is_new_machine: bool = False,
    ) -> MethodPrediction:
        """Score the classes for one recording.

        Args:
            recording: Valid samples with the model's channels and rate.
            machine_evidence: The rules' evidence, if the machine is described.
            is_new_machine: Whether the machine is known to be none of those in training.
        """
        features = extract_window_features(recording, self.scorer.layout)
        return self.predict_features(
            features, recording, machine_evidence, is_new_machine=is_new_machine
        )

    def predict_features(
        self,
        features: WindowFeatures,
        recording: Recording,
        machine_evidence: MachineEvidence | None = None,
        *,
        is_new_machine: bool = False,
    ) -> MethodPrediction:
        """Do what `predict` does, given the features of the recording."""
        if len(self.scorer.class_spacings) == 1:
            prediction = self._predict_change(features, self.compare(features), recording)
        else:
            prediction = self._predict_class(features, recording, machine_evidence, is_new_machine)
        if conflict := find_speed_conflict(features.speed, allow_half_order=self.has_half_order):
            return replace(prediction, rejection=replace(conflict, impact="uncertain"))
        return prediction

    def compare(self, features: WindowFeatures, scorer: Scorer | None = None) -> Comparison:
        """Compare features with the templates, using uncertain ones only if they are close."""
        scorer = scorer or self.scorer
        arguments = features.values, features.is_valid, features.rpm
        seen_label = self.healthy_index if self.is_calibrated else None
        comparison = scorer.compare(*arguments, self.templates, seen_label=seen_label)
        best = comparison.best_index
        if comparison.candidates.is_reliable[best] or (
            scorer.compute_novelty(comparison, best) <= GUARDS.max_pseudo_label_novelty
        ):
            return comparison
        return scorer.compare(*arguments, self.templates.reliable_subset, seen_label=seen_label)

    def calibrate(self, baseline: Recording) -> TemplateClassifier:
        """Return the classifier for a sister machine, given a healthy recording of that machine.

        A transfer path multiplies the spectrum of every class alike, so the baseline's difference
        from the healthy template is added to all templates. The baseline replaces the mask.
        """
        assert self.healthy_index is not None
        features = extract_window_features(baseline, self.scorer.layout)
        comparison = self.compare(features)
        offset = comparison.mean - comparison.candidates.features[self.healthy_index]
        mask = SpectralMask.from_recordings(
            compute_band_powers(features.bins, widened=True)[np.newaxis],
            np.zeros(1, int),
            np.log([features.rpm or np.nan]),
        )
        templates = self.templates.shift(offset * features.is_valid[:, np.newaxis])
        return replace(self, templates=templates, mask=mask, is_calibrated=True)

    def _predict_class(
        self,
        features: WindowFeatures,
        recording: Recording,
        machine_evidence: MachineEvidence | None,
        is_new_machine: bool,
    ) -> MethodPrediction:
        scorer, layout, diagnostics = self.scorer, self.scorer.layout, features.diagnostics
        comparison = self.compare(features)
        physics = self.physics if machine_evidence is not None else None
        indicated_class = physics.find_indicated_class(machine_evidence or {}) if physics else None
        is_contested = indicated_class not in (None, comparison.best_index)
        if self.new_machine_scorer and (
            is_new_machine or self._is_unmatched(comparison, is_contested=is_contested)
        ):
            scorer = self.new_machine_scorer
            comparison = self.compare(features, scorer)
        logits = comparison.costs / -scorer.parameters.cost_scale
        # On a known machine, the spectrum identifies weak faults that give the rules no evidence.
        if physics and (indicated_class is not None or scorer is not self.scorer):
            logits = logits + physics.compute_logits(machine_evidence or {})
        scores = _compute_scores(logits)
        best, runner_up = (-logits.sum(axis=0)).argsort()[:2].tolist()
        speed_offset = self.templates.get_speed_offset(features.rpm)
        anomaly = confidence.check_spectrum(comparison, layout, best)
        is_indicated = best == indicated_class != self.healthy_index
        if physics and (defect := physics.find_unexplained_defect(machine_evidence or {}, best)):
            rejection: Diagnostic | None = confidence.DEFECT_UNEXPLAINED(
                defect=defect.replace("_", " ")
            )
        elif is_indicated and scores[best] >= scorer.parameters.min_physics_score:
            rejection = None
            diagnostics += (PHYSICS_DECIDED(),) if scorer is not self.scorer else ()
        elif indicated_class not in (None, best):
            rejection = confidence.EVIDENCE_CONFLICTS()
        elif scorer is self.scorer:
            rejection = (
                confidence.check_speed_range(speed_offset)
                or anomaly
                or confidence.check_margin(
                    comparison, scorer, best, speed_offset, is_healthy=best == self.healthy_index
                )
            )
        else:
            rejection = confidence.NO_SPECIMEN_MATCHES()
        weights = scorer.get_pair_weights(comparison.weights, best, runner_up)
        margins = (comparison.block_costs[runner_up] - comparison.block_costs[best]) * weights
        is_healthy = best == self.healthy_index and not rejection
        evidence = self._create_evidence(
            features, comparison, recording, (best, runner_up), margins, use_mask=is_healthy
        )
        if is_healthy:
            rejection = evidence.describe_band_excess() or confidence.check_impacts(
                comparison, layout, best
            )
        votes = logits.argmax(axis=1)
        return MethodPrediction(
            scores, votes, rejection, diagnostics, features.rpm, evidence, anomaly is not None
        )

    def _is_unmatched(self, comparison: Comparison, *, is_contested: bool) -> bool:
        """Return whether a recording at a trained speed is close to no specimen of training.

        A match must be twice as close if the rules' evidence indicates another class.
        """
        if not comparison.candidates.is_seen.all():
            return False
        expected = self.templates.within_class_distances[comparison.candidates.cell_indices]
        distances = (comparison.distances.mean(axis=0) + expected).tolist()
        best_distance = distances.pop(comparison.best_index)
        max_ratio = self.scorer.parameters.max_known_distance_ratio / (2 if is_contested else 1)
        return best_distance > max_ratio * median(distances)

    def _predict_change(
        self, features: WindowFeatures, comparison: Comparison, recording: Recording
    ) -> MethodPrediction:
        noise = self.scorer.noise
        margins = np.log1p(comparison.squared_differences[0] / noise.window_variance)
        margins *= noise.weights * features.is_valid
        evidence = self._create_evidence(
            features, comparison, recording, (0, None), margins, use_mask=True
        )
        assert evidence.mask is not None
        speed_offset = self.templates.get_speed_offset(features.rpm)
        logits, rejection = classify_change(
            comparison.distances,
            evidence.mask.excess_db,
            is_seen=bool(comparison.candidates.is_seen[0]),
            has_speed=features.rpm is not None,
            is_exact_speed=speed_offset <= GUARDS.exact_speed_tolerance / 2,
        )
        diagnostics = features.diagnostics
        is_changed = logits[:, 1].sum() > 0
        if excess := evidence.describe_band_excess():
            if rejection and rejection.code == SMALL_CHANGE.code:
                rejection = excess
            else:
                diagnostics += (replace(excess, impact=None),)
        elif is_changed:
            diagnostics += (evidence.describe_floor_change(),)
        elif not rejection:
            rejection = confidence.check_impacts(comparison, self.scorer.layout, 0)
        is_anomalous = bool(
            is_changed and confidence.check_spectrum(comparison, self.scorer.layout, 0)
        )
        scores, votes = _compute_scores(logits), logits.argmax(axis=1)
        return MethodPrediction(
            scores, votes, rejection, diagnostics, features.rpm, evidence, is_anomalous
        )

    def _create_evidence(
        self,
        features: WindowFeatures,
        comparison: Comparison,
        recording: Recording,
        ranking: tuple[int, int | None],
        margins: FloatArray,
        *,
        use_mask: bool,
    ) -> Evidence:
        # The level feature of a recording with a speed is divided by the square of that speed.
        template_rpm = None
        if any(point.has_speed for point in self.templates.operating_points):
            cell = comparison.candidates.cell_indices[ranking[0]]
            template_rpm = features.rpm or math.exp(self.templates.log_rpms[cell])
        mask = None
        if use_mask:
            mask = self.mask.compare(features.bins, fs=recording.fs, rpm=features.rpm)
        return Evidence(
            recording,
            features.rpm,
            self.scorer.layout,
            comparison.mean,
            comparison.candidates.features,
            template_rpm,
            *ranking,
            margins,
            comparison.weights,
            mask,
        )


def _compute_scores(logits: FloatArray) -> FloatArray:
    """Return the softmax of the mean of logits that are shaped (windows, classes)."""
    means = logits.sum(axis=0, dtype=float) / len(logits)
    scores = np.exp(means - means.max())
    return scores / scores.sum()
