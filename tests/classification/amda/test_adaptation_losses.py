from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import shaftwise as sw
from shaftwise.classification.amda.networks import import_torch_training
from shaftwise.classification.amda.parameters import FitSettings, Schedule
from shaftwise.classification.amda.training_windows import TrainingWindows

torch = pytest.importorskip("torch")
losses = pytest.importorskip("shaftwise.classification.amda.adaptation_losses")


@pytest.fixture
def batches():
    rng = np.random.default_rng(0)
    return rng.normal(size=(20, 6)), rng.normal(0.5, 2, (30, 6))


def test_compute_coral_loss_matches_numpy(batches):
    source, target = batches
    expected = np.linalg.norm(np.cov(source.T) - np.cov(target.T)) ** 2 / (4 * 6**2)
    assert losses.compute_coral_loss(*map(torch.tensor, batches)).item() == pytest.approx(expected)


def test_compute_mmd_loss_matches_sum_of_kmmd(batches):
    mean_square = pdist(np.concatenate(batches), "sqeuclidean").mean()
    bandwidths = np.sqrt(mean_square * 2.0 ** np.arange(-2, 3) / 2)
    expected = sum(sw.kmmd(*batches, bandwidth=bandwidth).squared for bandwidth in bandwidths)
    assert losses.compute_mmd_loss(*map(torch.tensor, batches)).item() == pytest.approx(expected)


def test_adaptation_loss_dann_reverses_feature_gradient(batches):
    source, target = (torch.tensor(batch, dtype=torch.float32) for batch in batches)
    loss = losses.AdaptationLoss("dann", 6)
    parameters = [source.requires_grad_(), loss.discriminator[0].weight]
    actual = torch.autograd.grad(loss(source, target, 0.2), parameters)
    domains = torch.tensor([0.0] * 20 + [1.0] * 30)
    probabilities = loss.discriminator(torch.cat([source, target]))[:, 0].sigmoid()
    cross_entropy = torch.nn.functional.binary_cross_entropy(probabilities, domains)
    plain = torch.autograd.grad(cross_entropy, parameters)
    ganin_weight = 2 / (1 + np.exp(-10 * 0.2)) - 1
    torch.testing.assert_close(actual[0], -losses.LOSS_WEIGHTS["dann"] * ganin_weight * plain[0])
    torch.testing.assert_close(actual[1], plain[1])


@cache
def measure_target_accuracy(adaptation):
    """Column 0 gives the class. Column 1 does too in the source, and is noise in the target."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    signs = 2.0 * labels - 1
    source = np.c_[signs, signs] + rng.normal(0, [0.4, 0.1], (400, 2))
    target = (np.c_[signs, 0 * signs] + rng.normal(0, [0.4, 5], (400, 2))).astype(np.float32)
    windows = TrainingWindows(source, labels, 0 * labels, labels, unlabeled=[[target]])
    training, settings = import_torch_training(), FitSettings(0, "cpu", lambda *_: None)
    with training.configure_torch("cpu", seed=0):
        module = torch.nn.Sequential(
            torch.nn.Linear(2, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2)
        )
        training.train_module(
            module, windows, Schedule(learning_rate=0.02), settings, rng, adaptation
        )
    return np.mean(training.compute_logits(module, target).argmax(axis=1) == labels)


@pytest.mark.parametrize(
    ("adaptation", "min_gain"), [("dann", 0.05), ("dan", 0.4), ("deep-coral", 0.2)]
)
def test_train_module_adaptation_suppresses_source_only_feature(adaptation, min_gain):
    assert measure_target_accuracy(adaptation) > measure_target_accuracy(None) + min_gain
