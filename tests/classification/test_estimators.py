import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import shaftwise as sw

CLASSES = ("inner_race", "normal", "outer_race")


@pytest.mark.parametrize(
    "estimator",
    [sw.VibrationClassifier(), make_pipeline(sw.VibrationFeatures(), RidgeClassifier())],
)
def test_cross_val_score_across_speeds(pump, estimator):
    labels, rpms = CLASSES * 3, np.repeat([1000, 1500, 2300], 3).tolist()
    recordings = [pump(label, rpm=rpm, seed=1) for label, rpm in zip(labels, rpms, strict=True)]
    # Importing skada enables metadata routing globally, and that rejects `groups`.
    splits = list(LeaveOneGroupOut().split(rpms, groups=rpms))
    scores = cross_val_score(estimator, recordings, labels, cv=splits)
    assert scores.tolist() == [1, 1, 1]


def test_predict_proba_equals_model_on_arrays(training_data, pump_model, pump):
    samples = np.vstack([recording.samples for recording in training_data[0]])
    classifier = clone(sw.VibrationClassifier(fs=25_600, rpm=1500)).fit(samples, [2, 10, 30])
    recording = pump(seed=1)
    assert classifier.predict(recording.samples).tolist() == [10]
    expected = list(pump_model.predict(recording).scores.values())
    assert classifier.predict_proba(recording.samples)[0] == pytest.approx(expected, abs=1e-3)


def test_transform_shape_matches_feature_names(training_data):
    transformer = sw.VibrationFeatures()
    with pytest.raises(NotFittedError):
        transformer.transform(training_data[0])
    features = transformer.fit_transform(training_data[0])
    assert features.shape == (3, len(set(transformer.get_feature_names_out())))
