from functools import partial

import numpy as np
import pytest
from scipy import fft

import shaftwise as sw
from shaftwise.classification.amda.parameters import Hyperparameters, Schedule


class ResonanceRig:
    """Generates noise with a resonance whose frequency depends on the class.

    At 2000 rpm the frame has a far stronger resonance at the frequency of the class "inner".
    """

    fs = 10_000
    modes_hz = {"normal": 500, "inner": 1300, "outer": 2100, "ball": 2900}  # noqa: RUF012
    labels = list(modes_hz)  # noqa: RUF012

    def simulate(self, label, *, rpm=1000, seed=0, duration_s=3.0):
        sample_count, mode_hz = round(duration_s * self.fs), self.modes_hz[label]
        hz = fft.rfftfreq(sample_count, 1 / self.fs)
        gain = 1 + 3 * np.exp(-(((hz - mode_hz) / 150) ** 2))
        if rpm == 2000:
            gain *= 1 + 30 * np.exp(-(((hz - self.modes_hz["inner"]) / 200) ** 2))
        noise = np.random.default_rng([seed, rpm, mode_hz]).normal(size=sample_count)
        return sw.Recording(fft.irfft(fft.rfft(noise) * gain, sample_count), self.fs, rpm=rpm)

    def train(self, method, *, unlabeled=(), **options):
        """Train on each class at 1000 rpm, and on the `unlabeled` classes at 2000 rpm."""
        recordings = [self.simulate(label) for label in self.labels]
        recordings += [
            self.simulate(label, rpm=2000, seed=10 + index) for index, label in enumerate(unlabeled)
        ]
        return sw.train(recordings, self.labels + [None] * len(unlabeled), method=method, **options)

    def predict_each_class(self, model, *, rpm):
        return [model.predict(self.simulate(label, rpm=rpm, seed=1)) for label in self.labels]

    def predict_labels(self, model, *, rpm):
        return [verdict.label for verdict in self.predict_each_class(model, rpm=rpm)]


@pytest.fixture(scope="session")
def rig():
    return ResonanceRig()


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def short_training(monkeypatch):
    """Return hyperparameters of 20 steps, which `sw.AMDA` then uses too.

    They serve tests that compare fits with each other, and do not measure accuracy.
    """
    shortened = partial(Hyperparameters, schedule=Schedule(step_count=20), rbm_step_count=5)
    shortened.stride_bins = Hyperparameters.stride_bins
    monkeypatch.setattr("shaftwise.classification.amda.estimator.Hyperparameters", shortened)
    return shortened()
