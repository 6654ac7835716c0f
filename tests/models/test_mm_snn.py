import msgspec
import numpy as np
import onnx
import pytest
import torch

from radar_drivers.errors import InputError
from radar_models.odometry.attention import HybridAttention, SELayer1D, SELayer2D
from radar_models.odometry.clips import Clips
from radar_models.odometry.examples import simulated_examples
from radar_models.odometry.exporting import export_odometry
from radar_models.odometry.network import MmSnn
from radar_models.odometry.neurons import Memory, Neuron, fire, integrate_and_fire
from radar_models.odometry.recipe import Recipe
from radar_models.recipes import load_recipe
from radar_stream.inference import Network
from radar_stream.odometry import OdometryModel
from radar_stream.odometry.model import SHIPPED


def test_a_neuron_leaks_fires_and_resets():
    memory = Memory()
    spikes = integrate_and_fire(torch.tensor([[0.3], [0.35], [0.39], [0.1]]), Neuron(), memory)
    # 0.3, then 0.06 + 0.35 fires, then 0.39 from rest, then 0.078 + 0.1
    assert spikes.flatten().tolist() == [0, 1, 0, 0]
    assert memory.after[0].item() == pytest.approx(0.178)


def test_the_surrogate_gradient_is_a_rectangle():
    potential = torch.tensor([0.1, 0.2, 0.4, 0.6, 0.7], requires_grad=True)
    spikes = fire(potential, Neuron(surrogate_width=0.5))
    spikes.sum().backward()
    assert spikes.tolist() == [0, 0, 1, 1, 1]
    assert potential.grad.tolist() == [0, 2, 2, 2, 0]


def test_each_attention_module_weighs_along_its_own_axis():
    torch.manual_seed(0)
    maps, sequence = torch.rand(2, 8, 3, 5) + 1, torch.rand(2, 6, 4) + 1
    by_channel, by_sample = SELayer2D(8, 4)(maps) / maps, SELayer1D(6, 4)(sequence) / sequence
    assert by_channel.flatten(2).std(2).max() < 1e-6 < by_channel.std(1).min()
    assert by_sample.std(2).max() < 1e-6 < by_sample.std(1).min()


def test_in_hybrid_attention_each_sensor_gates_the_other():
    torch.manual_seed(0)
    attention, radar, imu = HybridAttention(5, 3, 8), torch.rand(5), torch.rand(3)
    joined = attention(radar, imu)
    assert not torch.allclose(attention(2 * radar, imu)[:3], joined[:3])
    assert not torch.allclose(attention(radar, 2 * imu)[3:], joined[3:])


def test_the_paper_recipe_has_the_published_size():
    recipe = load_recipe("paper", Recipe)
    with torch.device("meta"):
        cnn = MmSnn(recipe.inputs, recipe.network).projection
    assert cnn.width == 4096
    assert sum(p.numel() for p in cnn.layers.parameters()) == pytest.approx(14.6e6, rel=0.01)


def narrow_paper():
    recipe = load_recipe("paper", Recipe)
    layers = tuple((8, kernel, stride) for _, kernel, stride in recipe.network.convolutions)
    design = msgspec.structs.replace(recipe.network, convolutions=layers, fusion_widths=(32, 32))
    return msgspec.structs.replace(recipe, network=design)


@pytest.mark.parametrize(
    "recipe", [load_recipe("odometry", Recipe), narrow_paper()], ids=["shipped", "paper"]
)
def test_onnx_follows_pytorch_over_a_long_sequence(recipe, tmp_path):
    recipe = msgspec.structs.replace(recipe, data=msgspec.structs.replace(recipe.data, seconds=40))
    drive = Clips(
        [simulated_examples(recipe, 8)], recipe.inputs, torch.device("cpu")
    ).whole_drives()
    torch.manual_seed(0)
    network = MmSnn(recipe.inputs, recipe.network)
    with torch.no_grad():
        for _ in range(25):  # batch norm must know the data for every layer to fire
            network({name: x[100:130] for name, x in drive.items()}, Memory())
        expected = network.eval()(drive, Memory())
    export_odometry(network, recipe.inputs, tmp_path / "model.onnx", half=False)

    exported, found = Network(tmp_path / "model.onnx", "odometry", "cpu"), []
    state = {name: x for name, x in exported.zeros().items() if name.startswith("state_")}
    for step in range(len(drive["twist"])):
        found.append(
            exported.run({n: drive[n][step, 0].numpy() for n in recipe.inputs.shapes()} | state)
        )
        state = {name: found[-1][f"next_{name}"] for name in state}

    assert len(found) >= 400
    assert expected["twist"].std(0).min() > 1e-4
    assert all(np.any(potential) for potential in state.values())
    for name, values in expected.items():
        error = np.abs(np.array([outputs[name] for outputs in found]) - values[:, 0].numpy())
        # Rounding can tip a neuron that is right at its threshold. That must be rare, and not last.
        assert np.mean(error.reshape(len(found), -1).max(axis=1) < 1e-4) > 0.9, name


def test_the_shipped_file_matches_its_recipe_and_holds_no_paths():
    assert OdometryModel(None, "cpu").spec == load_recipe("odometry", Recipe).inputs
    assert b".py" not in SHIPPED.read_bytes()
    weights = [
        w for w in onnx.load(SHIPPED).graph.initializer if len(w.dims) > 1 and np.prod(w.dims) > 256
    ]
    assert {w.data_type for w in weights} == {onnx.TensorProto.FLOAT16}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"task": "gesture"}, "for gesture, not for odometry"),
        ({"format_version": "99"}, "model format 99"),
        ({"constants": "{"}, "bad metadata"),
        ({"constants": "{}"}, "do not match its metadata"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, changes, words):
    model = onnx.load(SHIPPED)
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | changes)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(InputError, match=words):
        OdometryModel(tmp_path / "model.onnx")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_asking_for_cuda_fails():
    assert OdometryModel(None, "auto").provider == "CPUExecutionProvider"
    with pytest.raises(InputError, match="CUDA was asked for"):
        OdometryModel(None, "cuda")
