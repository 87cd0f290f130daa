import importlib

import pytest
from support.operations.oracle import pytorch

import rushlight
import rushlight as torch
from rushlight.utils.flop_counter import FlopCounterMode

aten = torch.ops.aten


def counts(library, source, device="cpu", backward=True):
    counter = importlib.import_module(f"{library.__name__}.utils.flop_counter").FlopCounterMode
    names = {"torch": library, "nn": library.nn, "F": library.nn.functional}
    with library.device(device):
        model, shape = eval(source, names)
        x = library.ones(shape, requires_grad=True).clone()
    with counter(display=False) as counted:
        result = model(x)
        if backward:
            (result[0] if isinstance(result, tuple) else result).sum().backward()
    return {
        module: {str(operator): count for operator, count in own.items()}
        for module, own in counted.get_flop_counts().items()
    }


MODELS = [
    "nn.Sequential(nn.Linear(4, 8), nn.Sequential(nn.ReLU(), nn.Linear(8, 3, False))), (2, 5, 4)",
    "nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ConvTranspose2d(4, 2, 2, 2)), (2, 3, 7, 8)",
    "nn.Conv1d(3, 4, 2, padding='same'), (3, 9)",
    "nn.GRU(4, 6, 2), (5, 2, 4)",
    "lambda x: x @ x.mT @ x[0] @ x[0, 0], (2, 3, 4)",
    "lambda x: torch.baddbmm(x @ x.mT, x, x.mT), (2, 3, 4)",
    "lambda x: torch.einsum('bij,bkj,kl->bil', x, x, x[0]), (2, 3, 4)",
    "lambda x: torch.tensordot(x, x, ([0, 2], [0, 2])), (2, 3, 4)",
    "lambda x: torch.autograd.grad((x @ x).tanh().sum(), x, create_graph=True)[0], (3, 3)",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("source", MODELS)
def test_counts_are_pytorchs(source, device):
    assert counts(rushlight, source, device) == counts(
        pytorch(), source, "meta" if "GRU" not in source else "cpu"
    )


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    "source",
    [
        "lambda x: F.scaled_dot_product_attention(x, x[:, :, :3], x[:, :, :3, :2]), (2, 3, 5, 4)",
        "nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0), (5, 2, 8)",
    ],
)
def test_attention_counts_as_its_products(source, device):
    # PyTorch counts nothing for its fused attention on the CPU.
    ours, theirs = counts(rushlight, source, device), counts(pytorch(), source, "meta")
    assert {name: sum(own.values()) for name, own in ours.items()} == {
        # It also charges a layer that returns its input with the rest of the backward pass.
        name: sum(own.values())
        for name, own in theirs.items()
        if "dropout" not in name
    }


def test_each_gradient_of_a_grouped_convolution_costs_what_it_does():
    forward = 2 * (2 * 4 * 3 * 3) * (2 * 3 * 3)
    assert counts(rushlight, "nn.Conv2d(4, 4, 3, groups=2), (2, 4, 5, 5)")["Global"] == {
        "aten.convolution": forward,
        "aten.convolution_backward": 2 * forward,
    }


def test_backward_alone_is_counted_or_refused():
    x = torch.ones(2, 5, 4, requires_grad=True)
    loss, other = (torch.nn.Linear(4, 3)(x) @ x[0, :3]).sum(), torch.conv1d(x, x).sum()
    with FlopCounterMode(display=False) as counted:
        loss.backward()
        with pytest.raises(NotImplementedError, match="forward pass inside"):
            other.backward()
    assert counted.get_total_flops() == 4 * (2 * 10 * 4 * 3)


def test_a_formula_of_ones_own_and_the_table(capsys):
    mapping = {aten.relu: lambda shape, out_shape: shape.numel()}
    model = torch.nn.Sequential(torch.nn.Linear(100, 100), torch.nn.ReLU())
    with FlopCounterMode(custom_mapping=mapping):
        model(torch.ones(100))
    assert [line.split() for line in capsys.readouterr().out.splitlines()][2:] == [
        ["Sequential", "20.100K", "100.00%"],
        ["-", "aten.addmm", "20.000K", "99.50%"],
        ["-", "aten.relu", "0.100K", "0.50%"],
        ["Sequential.0", "20.000K", "99.50%"],
        ["-", "aten.addmm", "20.000K", "99.50%"],
        ["Sequential.1", "0.100K", "0.50%"],
        ["-", "aten.relu", "0.100K", "0.50%"],
    ]
