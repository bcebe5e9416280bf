import numpy as np
import pytest

import shaftwise as sw
from shaftwise.classification.method import MethodPrediction

FS = 4000
TONES_HZ = {"normal": 300, "inner": 700, "outer": 1100, "rub": 1500}


@pytest.fixture(scope="session")
def make_dataset():
    """Return a factory of (Recording, row) pairs: noise, plus a tone that depends on the class."""

    def make_pairs(
        rpms=(900, 1200), *, labels=tuple(TONES_HZ), count=1, amplitude=1.0, duration_s=4, seed=0
    ):
        rng, time_s = np.random.default_rng(seed), np.arange(duration_s * FS) / FS
        pairs = []
        for rpm in rpms:
            for label in labels:
                for index in range(count):
                    tone = amplitude * np.sin(2 * np.pi * TONES_HZ[label] * time_s)
                    samples, file = rng.normal(size=len(tone)) + tone, f"{label}_{rpm}_{index}.wav"
                    recording = sw.Recording(samples, FS, rpm=rpm, name=file)
                    pairs.append((recording, {"file": file, "label": label}))
        return pairs

    return make_pairs


@pytest.fixture(scope="session")
def evaluate():
    """Return `sw.evaluate` with quick defaults."""

    def evaluate_quickly(manifest, methods=("svm",), **options):
        return sw.evaluate(manifest, methods, **{"features": False, "settings": "none"} | options)

    return evaluate_quickly


class SpyMethod:
    """Records everything that it receives, and always predicts the first class."""

    name, version, uses_unlabeled = "spy", 1, True

    def __init__(self, training_set=None):
        self.training_set, self.fits, self.tests = training_set, [], []

    def get_min_sample_count(self, fs):
        return 100

    def extract_features(self, recording):
        return recording

    def fit(self, training_set, **_):
        self.fits.append(SpyMethod(training_set))
        return self.fits[-1]

    def predict(self, recording):
        self.tests.append(recording)
        return MethodPrediction(np.eye(len(self.training_set.classes))[0], np.array([0]))


@pytest.fixture
def spy():
    return SpyMethod()
