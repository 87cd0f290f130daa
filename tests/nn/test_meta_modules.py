"""Models on meta: built, initialised, run, trained and then given their weights."""

import copy
import io

import pytest
from support.isolation import isolated, memory_cap
from support.modules import MODULES, leaves_of, names_in

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore")


def meta(*sizes, **options):
    return torch.empty(sizes, device="meta", **options)


def described(tensors):
    return [None if x is None else (x.shape, x.dtype, x.requires_grad) for x in tensors]


# Its targets decide which layers an adaptive softmax runs, and a mask what is left to prune.
LINES = [
    line
    for line in MODULES.strip().splitlines()
    if "AdaptiveLogSoftmax" not in line and line.count("structured(") < 2
]


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("training", [False, True])
def test_module(line, training):
    def observe(device):
        leaves = []
        names, (make, arguments) = names_in(torch, leaves), line.split(" | ")
        with torch.device(device):
            module, arguments = eval(make, names).train(training), eval(f"({arguments},)", names)
        outputs = [y for y in leaves_of(module(*arguments)) if y is not None]
        outputs = [y for y in outputs if y.requires_grad]
        grads = torch.autograd.grad(sum(y.sum() for y in outputs), [*leaves, *module.parameters()])
        tensors = [*outputs, *grads, *module.state_dict().values()]
        assert {x.device.type for x in tensors} == {device}
        return described(tensors), [y.is_contiguous() for y in outputs], repr(module)

    assert observe("meta") == observe("cpu")


INITIALISERS = {
    "constant_": (2.0,), "sparse_": (0.5,), "uniform_": (), "normal_": (), "trunc_normal_": (),
    "ones_": (), "zeros_": (), "eye_": (), "dirac_": (), "xavier_uniform_": (),
    "xavier_normal_": (), "kaiming_uniform_": (), "kaiming_normal_": (), "orthogonal_": (),
}  # fmt: skip


def test_every_initialiser_takes_a_vast_parameter_and_draws_nothing():
    assert set(INITIALISERS) == {name for name in nn.init.__all__ if name.endswith("_")}
    state = torch.get_rng_state()
    for name, arguments in INITIALISERS.items():
        weight = nn.Parameter(meta(1 << 25, 1 << 24, *[3] * (name == "dirac_")))
        assert getattr(nn.init, name)(weight, *arguments) is weight
    assert torch.equal(torch.get_rng_state(), state)


OPTIMIZERS = "SGD Adam AdamW Adamax NAdam RAdam Adagrad Adadelta RMSprop Rprop ASGD Adafactor Muon"


@pytest.mark.parametrize("name", OPTIMIZERS.split())
def test_an_optimizer_keeps_the_state_that_it_would_with_data(name):
    def state_after_steps(device):
        layer = nn.Linear(3, 4, bias=False, device=device)
        optimizer = getattr(torch.optim, name)(layer.parameters(), lr=0.1)
        for _ in range(2):
            optimizer.zero_grad()
            layer(torch.ones(2, 3, device=device)).sum().backward()
            nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
            nn.utils.clip_grad_value_(layer.parameters(), 1.0)
            optimizer.step()
        return {key: described([value]) for key, value in optimizer.state[layer.weight].items()}

    with torch.device("meta"):
        assert state_after_steps("meta") == state_after_steps("cpu")


@isolated
def test_vast_models_train_in_no_memory():
    def train(model, input):
        optimizer = torch.optim.AdamW(model.parameters())
        output = leaves_of(model(input))[0].flatten(1)
        F.cross_entropy(output, meta(len(output), dtype=torch.int64)).backward()
        optimizer.step()
        assert all(weight.grad.shape == weight.shape for weight in model.parameters())

    wide, many = 1 << 16, 1 << 12
    with torch.device("meta"):
        layer = nn.TransformerEncoderLayer(wide, 64, 4 * wide)
        text = nn.Sequential(nn.Embedding(wide, wide), nn.TransformerEncoder(layer, 2))
        vision = nn.Sequential(
            nn.Conv2d(3, wide, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(wide),
            nn.MaxPool2d(2), nn.GroupNorm(2, wide), nn.Upsample(scale_factor=2, mode="bicubic"),
            nn.ConvTranspose2d(wide, wide, 2), nn.AdaptiveAvgPool2d(7),
        )  # fmt: skip
        recurrent = nn.LSTM(wide, wide, 2, bidirectional=True)
    with memory_cap(1 << 28):
        for dtype in (torch.float32, torch.bfloat16):
            train(text.to(dtype), meta(wide, 8, dtype=torch.int64))
            train(vision.to(dtype), meta(8, 3, many, many, dtype=dtype))
        train(recurrent, meta(1 << 20, 8, wide))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_backward_runs_the_programs_own_code(use_reentrant):
    layer, calls = nn.Linear(3, 3, device="meta"), []
    layer.register_forward_pre_hook(lambda *_: calls.append("forward"))
    layer.weight.register_hook(lambda grad: calls.append(grad.shape))
    with torch.autograd.detect_anomaly():
        output = checkpoint(layer, meta(2, 3, requires_grad=True), use_reentrant=use_reentrant)
        output.sum().backward()
    assert calls == ["forward", "forward", (3, 3)]


def test_backward_notices_a_saved_tensor_that_was_overwritten():
    result = meta(3, requires_grad=True).exp()
    result.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_mask_may_be_written_through_but_not_read_through():
    hidden, mask = meta(2, 5, 3), meta(2, 5, dtype=torch.bool)
    features = meta(4, 3, requires_grad=True)
    hidden[mask] = features
    assert torch.autograd.grad(hidden.sum(), features)[0].shape == (4, 3)
    with pytest.raises(NotImplementedError, match="meta"):
        hidden[mask]
    assert hidden[torch.tensor([True, False])].shape == (1, 5, 3)


def test_cpu_beside_meta():
    real, shape = torch.ones(2, 2), meta(2, 2)
    for result in (
        shape + torch.tensor(2.0), shape.add_(real), shape.copy_(real), shape @ real,
        shape[torch.tensor([1, 0])], shape.gather(0, real.long()), real.type_as(shape),
    ):  # fmt: skip
        assert result.is_meta and result.shape == (2, 2)
    for refused in (
        lambda: shape + real, lambda: real.add_(shape), lambda: real @ shape,
        lambda: torch.cat([shape, real]), lambda: F.linear(real, shape),
        lambda: F.linear(shape, real, real[0]), lambda: F.layer_norm(shape, (2,), real[0]),
        lambda: F.conv1d(real[None], shape[..., None]), lambda: F.mse_loss(shape, real),
    ):  # fmt: skip
        with pytest.raises(RuntimeError, match="same device"):
            refused()
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):
        real.copy_(shape)
    for read in (torch.Tensor.item, float, int, bool):
        with pytest.raises(RuntimeError, match="cannot be called on meta tensors") as caught:
            read(meta(dtype=torch.int64))
        assert caught.type is RuntimeError


def test_an_empty_model_is_given_its_weights():
    def make():
        model = nn.Sequential(nn.Embedding(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 5, bias=False))
        model[2].weight = model[0].weight
        return model

    real, file, tokens = make().eval(), io.BytesIO(), torch.tensor([1, 3])
    torch.save(real.state_dict(), file)
    with torch.device("meta"):
        empty = make().eval()
    shapes = torch.load(io.BytesIO(file.getvalue()), map_location="meta")
    assert described(shapes.values()) == described(empty.state_dict().values())
    assert all(x.is_meta for x in shapes.values())

    assigned, copied = copy.deepcopy(empty), copy.deepcopy(empty)
    assert assigned[2].weight is assigned[0].weight is not empty[0].weight
    assigned.load_state_dict(real.state_dict(), assign=True)
    copied.to_empty(device="cpu").load_state_dict(real.state_dict())
    for model in (assigned, copied):
        assert torch.equal(model(tokens), real(tokens))
    with pytest.warns(UserWarning, match="assign=True"):
        empty.load_state_dict(real.state_dict())
    assert repr(empty[0].weight) == (
        "Parameter containing:\ntensor(..., device='meta', size=(5, 4), requires_grad=True)"
    )
