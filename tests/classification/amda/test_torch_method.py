import pytest

import shaftwise as sw
from shaftwise.classification.amda.torch_method import TorchMethod

torch = pytest.importorskip("torch")
nn = torch.nn


def create_network(channel_count, class_count):
    return nn.Sequential(
        nn.Conv1d(channel_count, 8, 32, stride=32),
        nn.BatchNorm1d(8),
        nn.ReLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.LazyLinear(class_count),
    )


def test_torch_method_bare_factory_learns_waveforms(rig):
    model = rig.train(create_network)
    assert model.method == "create_network"
    assert rig.predict_labels(model, rpm=1000) == rig.labels


def test_torch_method_with_built_in_name_is_not_storable(rig, tmp_path):
    def cnn(channel_count, class_count):
        return create_network(channel_count, class_count)

    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train(TorchMethod(cnn, step_count=1)).save(tmp_path / "a.model")
    assert raised.value.code == "custom_model_not_storable"


def test_torch_method_is_seeded_without_changing_global_generator(rig):
    state, recording = torch.get_rng_state(), rig.simulate("ball", seed=1)
    method = TorchMethod(create_network, step_count=3)
    scores = [rig.train(method, seed=seed).predict(recording).scores for seed in (1, 1, 2)]
    assert scores[0] == scores[1] != scores[2]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("adaptation", "expected_batch_size"), [(None, 8), ("dan", 16)])
def test_torch_method_batches(rig, adaptation, expected_batch_size):
    inputs = []

    def create_observed_network(channel_count, class_count):
        network = create_network(channel_count, class_count)
        network.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
        return network

    method = TorchMethod(create_observed_network, step_count=2, batch_size=8, adaptation=adaptation)
    rig.train(method, unlabeled=rig.labels)
    assert inputs[-1].shape == (expected_batch_size, 1, 2000)
    assert inputs[-1].std(dim=2).numpy() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("method", "code"),
    [
        (create_network(1, 4), "invalid_module_factory"),
        (lambda: create_network(1, 4), "invalid_module_factory"),
        (lambda channel_count, class_count: None, "invalid_module_factory"),
        (lambda channel_count, class_count: create_network(1, 3), "wrong_module_output"),
        (lambda channel_count, class_count: nn.Flatten(), "no_trainable_parameters"),
        (
            TorchMethod(
                lambda *counts: nn.Sequential(nn.Conv1d(*counts, 2000), nn.Flatten()),
                adaptation="dann",
            ),
            "no_feature_layer",
        ),
    ],
)
def test_torch_method_invalid_module(rig, method, code):
    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train(method, unlabeled=["ball"])
    assert raised.value.code == code


def test_torch_method_rejects_parameters_of_earlier_fit(rig):
    encoder = create_network(1, 8)
    method = TorchMethod(lambda _, count: nn.Sequential(encoder, nn.Linear(8, count)), step_count=1)
    rig.train(method)
    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train(method)
    assert raised.value.code == "module_already_trained"
    encoder.requires_grad_(False)
    assert rig.train(method).classes


@pytest.mark.parametrize(
    ("name", "value"), [("step_count", 0), ("learning_rate", -1), ("adaptation", "coral")]
)
def test_torch_method_invalid_argument_is_named(name, value):
    with pytest.raises(sw.ShaftwiseError, match=f"`{name}`"):
        TorchMethod(create_network, **{name: value})
