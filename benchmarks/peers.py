"""The peers for diagnosis across speeds, as methods that `train` and `evaluate` accept."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal import welch
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from shaftwise.classification.amda.spectra import select_evenly
from shaftwise.classification.method import MethodPrediction
from shaftwise.dsp.framing import frame_signal

WINDOW_LENGTH, MAX_ROCKET_WINDOWS = 8192, 16
ROCKET_ALPHAS = np.logspace(-3, 3, 10)
# The peer's best value across speeds, from 10 to 10,000. Selecting it on the source costs 8 points.
WELCH_ALPHA = 1000
UNLABELED = -1


class Peer:
    """A classifier whose windows vote. Peers have no reject option, so all count as confident.

    A subclass defines `name` and `fit_predictor`, and may redefine `extract_features`.
    """

    version, uses_unlabeled = 1, False

    def __init__(self, predict_rows, class_count):
        self.predict_rows, self.class_count = predict_rows, class_count

    @classmethod
    def get_min_sample_count(cls, fs):
        return WINDOW_LENGTH

    @classmethod
    def extract_features(cls, recording):
        """Return the log of Welch's spectrum, less its mean, for half-overlapping windows."""
        windows = frame_signal(recording.samples, WINDOW_LENGTH, hop=WINDOW_LENGTH // 2)
        power = welch(windows.swapaxes(0, 1), nperseg=512)[1]
        levels = np.log(power + 1e-30).reshape(len(power), -1)
        return levels - levels.mean(axis=1, keepdims=True)

    @classmethod
    def fit(cls, training_set, *, seed, device, progress):
        row_counts = [len(rows) for rows in training_set.features]
        labels = [UNLABELED if label is None else label for label in training_set.labels]
        predict_rows = cls.fit_predictor(
            np.concatenate(training_set.features),
            np.repeat(labels, row_counts),
            training_set.conditions.repeat(row_counts),
            seed,
        )
        return cls(predict_rows, len(training_set.classes))

    def predict(self, recording):
        votes = self.predict_rows(self.extract_features(recording)).astype(int)
        return MethodPrediction(np.bincount(votes, minlength=self.class_count) / len(votes), votes)


def fit_on_labeled_rows(classifier, rows, labels):
    return classifier.fit(rows[labels != UNLABELED], labels[labels != UNLABELED]).predict


class WelchRidge(Peer):
    name = "welch-ridge"

    @staticmethod
    def fit_predictor(rows, labels, conditions, seed):
        return fit_on_labeled_rows(RidgeClassifier(WELCH_ALPHA), rows, labels)


class WelchDetrended(Peer):
    """Ridge on the detrended, median-filtered log spectrum of one-second windows."""

    name = "welch-detrended"

    @classmethod
    def get_min_sample_count(cls, fs):
        return 4096

    @classmethod
    def extract_features(cls, recording):
        windows = frame_signal(recording.samples, min(round(recording.fs), recording.sample_count))
        levels = np.log(welch(windows.swapaxes(0, 1), nperseg=4096)[1] + 1e-30)
        levels = median_filter(levels, size=(1, 1, 9))[..., ::4]
        return (levels - uniform_filter1d(levels, 65)).reshape(len(levels), -1)

    @staticmethod
    def fit_predictor(rows, labels, conditions, seed):
        return fit_on_labeled_rows(RidgeClassifier(class_weight="balanced"), rows, labels)


class WelchShifted(Peer):
    """An SVM, with the source shifted by the difference between the conditions' healthy rows."""

    name = "welch-shifted"

    @staticmethod
    def fit_predictor(rows, labels, conditions, seed):
        is_labeled = labels != UNLABELED
        rows, conditions, labels = rows[is_labeled], conditions[is_labeled], labels[is_labeled]
        for condition in np.unique(conditions):
            is_target = conditions == condition
            if len(np.unique(labels[is_target])) == 1:
                is_healthy = ~is_target & (labels == labels[is_target][0])
                rows[~is_target] += rows[is_target].mean(axis=0) - rows[is_healthy].mean(axis=0)
        return SVC(C=10).fit(rows, labels).predict


class WelchCoral(Peer):
    name = "welch-coral"
    uses_unlabeled = True
    skada_name = "CORAL"

    @classmethod
    def fit_predictor(cls, rows, labels, conditions, seed):
        import skada

        if UNLABELED not in labels:
            return SVC(C=10).fit(rows, labels).predict
        pipeline = getattr(skada, cls.skada_name)(SVC(C=10))
        pipeline.fit(rows.astype(float), labels, sample_domain=np.where(labels == UNLABELED, -2, 1))
        return lambda tests: pipeline.predict(tests, sample_domain=np.full(len(tests), -2))


class WelchTransport(WelchCoral):
    name = "welch-ot"
    skada_name = "OTMapping"


class MiniRocketRidge(Peer):
    """MiniRocket on standardised windows: some of each recording, and the first of a segment."""

    name = "minirocket"

    @classmethod
    def extract_features(cls, recording):
        windows = frame_signal(recording.samples, WINDOW_LENGTH).swapaxes(0, 1)
        windows = windows[select_evenly(len(windows), MAX_ROCKET_WINDOWS)]
        windows = windows - windows.mean(axis=2, keepdims=True)
        return windows / windows.std(axis=(1, 2), keepdims=True)

    def predict(self, recording):
        return super().predict(recording.crop(0, WINDOW_LENGTH / recording.fs))

    @staticmethod
    def fit_predictor(rows, labels, conditions, seed):
        return fit_on_labeled_rows(create_minirocket(seed), rows, labels)


def create_minirocket(seed=0):
    """Return MiniRocket with the ridge classifier that its authors pair it with."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    return make_pipeline(
        MiniRocket(random_state=seed),
        StandardScaler(with_mean=False),
        RidgeClassifierCV(ROCKET_ALPHAS),
    )


PEERS = {
    peer.name: peer
    for peer in (
        WelchRidge,
        WelchDetrended,
        WelchShifted,
        WelchCoral,
        WelchTransport,
        MiniRocketRidge,
    )
}
