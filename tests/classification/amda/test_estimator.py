import numpy as np
import pytest
from sklearn.utils import estimator_checks

import shaftwise as sw

pytest.importorskip("torch")


@pytest.mark.usefixtures("short_training")
@estimator_checks.parametrize_with_checks([sw.AMDA()])
def test_amda_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def spectra():
    """Four classes of 30 rows, then the same under a shift that resembles the first class."""
    rng = np.random.default_rng(0)
    centers, labels = rng.normal(size=(4, 20)).repeat(10, axis=1), np.arange(4).repeat(30)
    source, target, tests = centers[labels] + rng.normal(size=(3, 120, 200))
    return source, labels, target + 3 * centers[0], tests + 3 * centers[0]


def test_amda_pseudo_labels_adapt_to_target(spectra):
    source, labels, target, tests = spectra
    assert sw.AMDA().fit(source, labels, X_target=target).score(tests, labels) < 0.6
    for groups in (np.array(list("dbca"))[labels], None):
        adapted = sw.AMDA(pseudo_labels=True, augmentation=True)
        adapted.fit(source, labels, X_target=target, target_groups=groups)
        assert adapted.score(tests, labels) > 0.95


@pytest.mark.usefixtures("short_training")
def test_amda_sample_domain_equals_x_target(spectra):
    source, labels, target, tests = spectra
    expected = sw.AMDA().fit(source, labels, X_target=target)
    actual = sw.AMDA().fit(
        np.r_[source, target], np.r_[labels, [-1] * 120], sample_domain=np.repeat([1, -2], 120)
    )
    assert actual.classes_.tolist() == [0, 1, 2, 3]
    assert np.array_equal(actual.transform(tests), expected.transform(tests))
    assert not np.allclose(actual.transform(tests), sw.AMDA().fit(source, labels).transform(tests))


@pytest.mark.usefixtures("short_training")
def test_amda_in_skada_pipeline_gets_sample_domain(spectra):
    skada = pytest.importorskip("skada")
    source, labels, target, tests = spectra
    pipeline = skada.make_da_pipeline(sw.AMDA())
    pipeline.fit(
        np.r_[source, target], np.r_[labels, [-1] * 120], sample_domain=np.repeat([1, -2], 120)
    )
    expected = sw.AMDA().fit(source, labels, X_target=target).decision_function(tests)
    assert np.array_equal(pipeline.decision_function(tests), expected)


@pytest.mark.usefixtures("short_training")
def test_amda_set_output_names_columns(spectra):
    pytest.importorskip("pandas")
    source, labels, target, _ = spectra
    amda = sw.AMDA().set_output(transform="pandas")
    features = amda.fit_transform(source, labels, X_target=target)
    assert list(features) == amda.get_feature_names_out().tolist()
    assert list(features) == [f"amda{index}" for index in range(64)]
    assert features.abs().max().max() <= 1


@pytest.mark.parametrize(
    ("name", "value"), [("target_groups", [1, 2]), ("sample_domain", [1]), ("channel_count", 3)]
)
def test_amda_inconsistent_argument_is_named(spectra, name, value):
    source, labels, target, _ = spectra
    with pytest.raises(sw.ShaftwiseError, match=f"`{name}"):
        sw.AMDA().fit(source, labels, X_target=target, **{name: value})
