"""The default method, as training and the model file use it."""

from dataclasses import dataclass, field
from typing import ClassVar

from shaftwise.classification.method import Arrays, Progress, TrainingSet
from shaftwise.classification.template.classifier import TemplateClassifier
from shaftwise.classification.template.features import (
    MIN_SAMPLE_COUNT,
    RecordingSummary,
    summarize_recording,
)
from shaftwise.classification.template.fitting import fit_templates
from shaftwise.classification.template.parameters import TemplateParameters
from shaftwise.classification.template.storage import unpack_arrays
from shaftwise.recording import Recording


@dataclass(frozen=True)
class TemplateMethod:
    """The unfitted default method. See `Method` for its members."""

    name: ClassVar[str] = TemplateClassifier.name
    version: ClassVar[int] = TemplateClassifier.version
    uses_unlabeled: ClassVar[bool] = True

    parameters: TemplateParameters = field(default_factory=TemplateParameters)

    def get_min_sample_count(self, fs: float) -> int:
        return MIN_SAMPLE_COUNT

    def extract_features(self, recording: Recording) -> RecordingSummary:
        return summarize_recording(recording)

    def fit(
        self, training_set: TrainingSet, *, seed: int, device: str, progress: Progress
    ) -> TemplateClassifier:
        return fit_templates(training_set, self.parameters)

    def from_arrays(self, arrays: Arrays, *, version: int) -> TemplateClassifier:
        return TemplateClassifier(*unpack_arrays(arrays, version=version))
