import numpy as np
import pytest
from scipy import linalg
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import shaftwise as sw
from shaftwise.phase import ltsa, som
from shaftwise.phase.geometry import compute_squared_distances
from shaftwise.phase.neighborhoods import COVER_GENERATORS

DEFAULTS = {"dimension": 2, "neighborhood": "som", "neighbor_count": None}


def make_roll(fractions, rng):
    """Return a Swiss roll and its intrinsic coordinates."""
    angle, height = 1.5 * np.pi * (1 + 2 * fractions), 21 * rng.random(len(fractions))
    arc = (angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2
    return np.c_[angle * np.cos(angle), height, angle * np.sin(angle)], np.c_[arc, height]


def compute_min_r2(coordinates, truth):
    """Return the lowest R^2 of the columns of `truth` on `coordinates`."""
    design = np.c_[coordinates, np.ones(len(truth))]
    return min(1 - (truth - design @ np.linalg.lstsq(design, truth)[0]).var(0) / truth.var(0))


@pytest.mark.parametrize("power", [0.5, 1, 2, 3])
def test_somltsa_unrolls_uneven_swiss_roll(power):
    rng = np.random.default_rng(5)
    points, flat = make_roll(rng.random(2500) ** power, rng)
    model = sw.SOMLTSA().fit(points[:2000])
    assert compute_min_r2(model.embedding_, flat[:2000]) > 0.99
    np.testing.assert_allclose(model.transform(points[:2000]), model.embedding_, atol=1e-8)
    assert compute_min_r2(model.transform(points), flat) > 0.99


@pytest.mark.parametrize("shape", [(1, 3), (2, 5), (5, 2)])
def test_somltsa_sparse_end_is_not_linked_to_next_fold(shape):
    for rng in map(np.random.default_rng, range(4)):
        points, flat = make_roll(rng.beta(*shape, 2000), rng)
        assert compute_min_r2(sw.SOMLTSA().fit_transform(points), flat) > 0.99


def test_somltsa_duplicate_points():
    rng = np.random.default_rng(6)
    points, flat = make_roll(rng.random(1500) ** 2, rng)
    rows = np.r_[np.arange(1500), np.repeat(np.arange(30), 40)]
    assert compute_min_r2(sw.SOMLTSA().fit_transform(points[rows]), flat[rows]) > 0.99


def test_fit_alignment_limits_and_restores_blas_threads():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def accept(*_):
        observed_counts.append(get_thread_counts())
        return True

    observed_counts, rng = [], np.random.default_rng(0)
    with threadpool_limits(2):
        initial_counts = get_thread_counts()
        ltsa.fit_alignment(rng.random((300, 2)), **DEFAULTS, rng=rng, is_acceptable=accept)
        assert get_thread_counts() == initial_counts
    assert observed_counts[0] <= {1}


def test_somltsa_fixed_rule_matches_scikit_learn():
    rng = np.random.default_rng(1)
    points, _ = make_roll(rng.random(900), rng)
    peer = LocallyLinearEmbedding(n_neighbors=10, method="ltsa", eigen_solver="dense")
    model = sw.SOMLTSA(neighbourhood="fixed", n_neighbors=11)
    assert compute_min_r2(model.fit_transform(points), peer.fit_transform(points)) > 0.995


def test_fit_alignment_matches_full_alignment_matrix():
    rng = np.random.default_rng(2)
    points = rng.uniform(-1, 1, (400, 2))
    points = np.c_[points, np.square(points).sum(axis=1) / 3]
    alignment, coordinates = ltsa.fit_alignment(points, **DEFAULTS, rng=rng)
    members = (
        alignment.cover.assign_points((points - alignment.center) / alignment.scale).toarray() > 0
    )
    matrix = np.zeros((400, 400))
    for rows in map(np.flatnonzero, members.T):
        tangent = np.linalg.svd(points[rows] - points[rows].mean(axis=0))[0][:, :2]
        frame = np.c_[np.full(len(rows), len(rows) ** -0.5), tangent]
        matrix[np.ix_(rows, rows)] += np.eye(len(rows)) - frame @ frame.T
    lowest = linalg.eigh(matrix, np.diag(members.sum(axis=1)))[1][:, 1:3]
    assert compute_min_r2(coordinates, lowest) > 1 - 1e-6
    np.testing.assert_allclose(np.cov(coordinates.T, bias=True), np.eye(2), atol=1e-8)


@pytest.mark.parametrize("rule", COVER_GENERATORS)
def test_somltsa_recovers_flat_sheet(rule):
    rng = np.random.default_rng(3)
    flat = rng.random((500, 2))
    points = flat @ rng.standard_normal((2, 6)) + 100
    assert compute_min_r2(sw.SOMLTSA(neighbourhood=rule).fit_transform(points), flat) > 1 - 1e-8


def test_somltsa_disconnected_clusters():
    rng = np.random.default_rng(4)
    clusters = rng.standard_normal((600, 4)) + 50 * (np.arange(600) % 2)[:, None]
    for points in (clusters, np.tile(clusters[:5], (100, 1))):
        coordinates = sw.SOMLTSA().fit_transform(points)
        np.testing.assert_allclose(coordinates.var(axis=0), 1)
    assert compute_min_r2(sw.SOMLTSA().fit_transform(clusters), np.arange(600)[:, None] % 2) > 0.99


def test_run_em_step_lowers_free_energy():
    rng = np.random.default_rng(0)
    points, weights, beta = rng.standard_normal((300, 3)), rng.standard_normal((16, 3)), 4.0
    coupling = som.compute_lattice_coupling(np.indices((4, 4)).reshape(2, -1).T.astype(float), 0.8)
    energies = []
    for _ in range(15):
        errors = compute_squared_distances(points, weights) / 2 @ coupling.T
        energies.append(-np.log(np.exp(-beta * errors).mean(axis=1)).sum() / beta)
        weights, _ = som.run_em_step(points, weights, coupling, beta=beta)
    assert np.all(np.diff(energies) < 1e-4)
    assert energies[-1] < 0.8 * energies[0]


@pytest.mark.filterwarnings("ignore")
def test_somltsa_passes_estimator_checks():
    checks = check_estimator(sw.SOMLTSA(), on_fail=None)
    assert [check["check_name"] for check in checks if check["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("settings", "points"),
    [
        ({"n_components": 4}, np.eye(30, 3)),
        ({"n_components": 1.5}, np.eye(30, 3)),
        ({"neighbourhood": "nearest"}, np.eye(30, 3)),
        ({"neighbourhood": "fixed", "n_neighbors": 2}, np.eye(30, 3)),
        ({"random_state": -1}, np.eye(30, 3)),
        ({}, np.ones((30, 3))),
        ({}, np.full((30, 3), np.nan)),
    ],
)
def test_somltsa_rejects_invalid_input(settings, points):
    with pytest.raises(sw.ShaftwiseError):
        sw.SOMLTSA(**settings).fit(points)
