import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import shaftwise as sw
from shaftwise.classification.amda.methods import WindowMethod
from shaftwise.errors import ModelError

LOG_INPUT = {"log_amplitude": True, "fixed_scaling": True}


class DomainCenterer(TransformerMixin, BaseEstimator):
    """Centres each domain separately, under skada's conventions."""

    def fit(self, X, y, sample_domain):
        assert set(y[sample_domain < 0]) == {-1}
        self.means_ = {key: X[sample_domain == key].mean(axis=0) for key in set(sample_domain)}
        return self

    def transform(self, X, sample_domain):
        return X - np.array([self.means_[key] for key in sample_domain])

    def fit_transform(self, X, y, sample_domain):
        return self.fit(X, y, sample_domain).transform(X, sample_domain)


class CenteredRidge(RidgeClassifier):
    def fit(self, X, y, sample_domain):
        self.centerer_ = DomainCenterer()
        rows = self.centerer_.fit_transform(X, y, sample_domain)
        return super().fit(rows[sample_domain > 0], y[sample_domain > 0])

    def decision_function(self, X, sample_domain):
        return super().decision_function(self.centerer_.transform(X, sample_domain))


class UnitNormScaler(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_, self.norm_ = X.mean(axis=0), np.sqrt(X.var(axis=0).sum())
        return self

    def transform(self, X):
        return (X - self.mean_) / self.norm_


def collect_scores(rig, model, rpm):
    return np.array([list(v.scores.values()) for v in rig.predict_each_class(model, rpm=rpm)])


@pytest.mark.parametrize("additions", [{}, LOG_INPUT | {"augmentation": True}])
def test_fit_estimator_svm_equals_built_in(rig, additions):
    estimator = make_pipeline(UnitNormScaler(), LinearSVC(tol=1e-2))
    expected, actual = (rig.train(WindowMethod(base, **additions)) for base in ("svm", estimator))
    for rpm in (1000, 2000):
        np.testing.assert_allclose(
            collect_scores(rig, actual, rpm), collect_scores(rig, expected, rpm), atol=1e-3
        )


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize(("in_pipeline", "unlabeled"), [(False, ()), (True, ("outer", "ball"))])
def test_fit_estimator_amda_equals_built_in(rig, in_pipeline, unlabeled, short_training):
    built_in = WindowMethod("amda", hyperparameters=short_training)
    estimator = make_pipeline(FunctionTransformer(), sw.AMDA()) if in_pipeline else sw.AMDA()
    expected, actual = (
        rig.train(method, unlabeled=unlabeled, seed=3) for method in (built_in, estimator)
    )
    np.testing.assert_allclose(
        collect_scores(rig, actual, 2000), collect_scores(rig, expected, 2000), atol=1e-4
    )


@pytest.mark.usefixtures("torch")
def test_fit_estimator_amda_with_additions_adapts(rig):
    estimator = sw.AMDA(**LOG_INPUT, augmentation=True, pseudo_labels=True)
    assert rig.predict_labels(rig.train(estimator, unlabeled=rig.labels), rpm=2000) == rig.labels


@pytest.mark.parametrize(
    "create_estimator",
    [
        CenteredRidge,
        lambda: make_pipeline(StandardScaler(with_std=False), CenteredRidge()),
        lambda: make_pipeline(DomainCenterer(), RidgeClassifier()),
        lambda: pytest.importorskip("skada").OTMapping(RidgeClassifier()),
        lambda: make_pipeline(
            StandardScaler(with_std=False),
            pytest.importorskip("skada").OTMapping(RidgeClassifier()),
        ),
        lambda: pytest.importorskip("skada").make_da_pipeline(CenteredRidge()),
    ],
    ids=["alone", "final step", "transformer", "skada", "skada in pipeline", "in skada pipeline"],
)
def test_fit_estimator_passes_target_rows(rig, create_estimator):
    model = rig.train(WindowMethod(create_estimator(), **LOG_INPUT), unlabeled=rig.labels)
    assert rig.predict_labels(model, rpm=2000) == rig.labels


def test_fit_estimator_fits_msda_step_on_target_rows(rig):
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[:, ::20]), sw.MSDA(), LinearSVC())
    model = rig.train(pipeline, unlabeled=["ball"])
    recordings = [*map(rig.simulate, rig.labels), rig.simulate("ball", rpm=2000, seed=10)]
    rows = np.concatenate(list(map(WindowMethod("svm").extract_features, recordings)))
    expected = sw.MSDA().fit(rows[:, ::20]).mappings_
    np.testing.assert_allclose(model.fitted.scorer.steps[1].mappings_, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_fit_estimator_reweighting_adapter_needs_skada_pipeline(rig):
    adapter = pytest.importorskip("skada").NearestNeighborReweightAdapter()
    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train(make_pipeline(adapter, RidgeClassifier()), unlabeled=["ball"])
    assert raised.value.code == "adapter_needs_skada_pipeline"


def test_fit_estimator_one_against_one_scores_are_not_taken_for_classes(rig):
    # Three classes have three pairs, so the shape of the scores does not reveal the difference.
    recordings, labels = list(map(rig.simulate, rig.labels[:3])), rig.labels[:3]
    model = sw.train(recordings, labels, method=SVC(decision_function_shape="ovo"))
    assert rig.predict_labels(model, rpm=1000)[:3] == labels


def test_fit_estimator_nan_scores_give_no_label(rig):
    class DivergedRidge(RidgeClassifier):
        def decision_function(self, X):
            return np.nan * super().decision_function(X)

    with pytest.raises(ModelError) as raised:
        rig.train(DivergedRidge()).predict(rig.simulate("ball"))
    assert raised.value.code == "non_finite_scores"


def test_fit_estimator_gives_each_condition_a_domain(rig):
    recordings = [
        rig.simulate(label, rpm=rpm) for rpm in (500, 1000, 1500, 2000) for label in rig.labels
    ]
    method = WindowMethod(CenteredRidge(), **LOG_INPUT)
    model = sw.train(recordings, rig.labels * 2 + [None] * 8, method=method)
    domains = np.array(list(model.fitted.scorer.steps[0].centerer_.means_))
    assert ((domains > 0).sum(), (domains < 0).sum()) == (2, 2)
    assert rig.predict_labels(model, rpm=1500) == rig.predict_labels(model, rpm=2000) == rig.labels


def test_fit_estimator_pseudo_labels(rig):
    method = WindowMethod(RidgeClassifier(), **LOG_INPUT, pseudo_labels=True)
    assert rig.predict_labels(rig.train(method), rpm=2000) != rig.labels
    assert rig.predict_labels(rig.train(method, unlabeled=rig.labels), rpm=2000) == rig.labels


def test_fit_estimator_warns_of_unrouted_target_rows(rig):
    class DomainAwareRidge(RidgeClassifier):
        def fit(self, X, y, sample_domain=None):
            return super().fit(X, y)

    with pytest.warns(sw.ShaftwiseWarning) as caught:
        rig.train(OneVsRestClassifier(DomainAwareRidge()))
    assert [warning.message.code for warning in caught] == ["target_rows_not_routed"]


def test_fit_estimator_is_seeded_and_not_storable(rig, tmp_path):
    estimator = make_pipeline(StandardScaler(), ExtraTreesClassifier(20))
    first, repeated, other = (rig.train(estimator, seed=seed) for seed in (1, 1, 2))
    recording = rig.simulate("ball", seed=1)
    assert first.predict(recording).label == "ball"
    scores = [model.predict(recording).scores for model in (first, repeated, other)]
    assert scores[0] == scores[1] != scores[2]
    assert not hasattr(estimator[-1], "classes_")
    with pytest.raises(ModelError):
        first.save(tmp_path / "a.model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "method", [RidgeClassifier, StandardScaler(), LinearRegression(), KMeans(4), 3]
)
def test_require_classifier_rejects_other_objects(method, rig):
    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train(method)
    assert raised.value.code == "not_a_method"
