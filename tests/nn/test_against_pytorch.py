"""The same seeded code in both libraries: text, state, outputs and gradients."""

import inspect
import io

import numpy as np
import pytest
from support.modules import MODULES, leaves_of, names_in

import rushlight

pytorch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

EXPRESSIONS = """
[f(torch.empty(4, 3, 2)) for f in (init.xavier_normal_, init.kaiming_normal_, init.orthogonal_)]
[init.trunc_normal_(torch.empty(40)), torch.rand(1)]
[init.trunc_normal_(torch.empty(5, 8), 1.0, 0.02), torch.rand(1)]
[init.trunc_normal_(torch.empty(40), 0.0, 1.0, 1.5, 3.0), torch.rand(1)]
[init.trunc_normal_(torch.empty(40), 0.0, 1.0, -0.1, 0.2), torch.rand(1)]
[init.sparse_(torch.empty(6, 3), 0.5), init.eye_(torch.empty(2, 3))]
init.dirac_(torch.empty(6, 2, 2), 2)
nn.grad.conv1d_input((1, 2, 6), x(4, 1, 3), x(1, 4, 2), 2, groups=2)
nn.grad.conv2d_weight(x(2, 2, 4, 4), (3, 2, 2, 2), x(2, 3, 5, 5), padding=1)
U.convert_conv2d_weight_memory_format(nn.Conv2d(2, 3, 2), torch.channels_last).weight.stride()
[f(x(5), x(5), weight=torch.rand(5)) for f in (F.mse_loss, F.l1_loss, F.huber_loss)]
[m := nn.Linear(3, 4), P.global_unstructured([(m, "weight"), (m, "bias")], P.L1Unstructured, \
amount=0.5), m.weight, m.bias][2:]
U.rnn.pad_sequence([x(2, 2), x(3, 2)], True, 7.0, "left")
U.rnn.pad_packed_sequence(U.rnn.pack_sequence([x(1), x(3), x(3)], False), True, -1.0, 4)
F.scaled_dot_product_attention(x(1, 4, 2, 3), x(1, 2, 5, 3), x(1, 2, 5, 3), enable_gqa=True)
F.scaled_dot_product_attention(x(2, 2, 3), x(5, 3), x(5, 3), dropout_p=0.5, scale=2.0)
repr(nn.ModuleList([nn.ReLU(), nn.ReLU(), nn.Sequential(nn.Tanh()), nn.ModuleList()]))
repr(nn.ModuleDict({"b": nn.ParameterList([x(2, 3), 1]), "a": nn.ParameterDict({"w": x(2)})}))
[repr(nn.Parameter(torch.ones(2))), repr(nn.LazyLinear(2).weight)]
repr(nn.Linear(1, 1).load_state_dict({}, strict=False))
F.scaled_dot_product_attention(*[x(2, 3, 4, 5).transpose(1, 2)] * 3).transpose(1, 2).view(2, 3, 20)
F.scaled_dot_product_attention(*x(2, 3, 3, 4, 5).permute(2, 0, 3, 1, 4), is_causal=True).stride()
F.instance_norm(x(2, 3, 4, 5).permute(0, 3, 1, 2)).view(2, -1)
nn.Sequential(nn.Linear(1, 1)).load_state_dict({"0": x(1), "0.bias.x": x(1), "1.w": x(1)}, False)
nn.AdaptiveLogSoftmaxWithLoss(8, 6, [2, 4], 2.0).predict(x(40, 8) * 3)
nn.AdaptiveLogSoftmaxWithLoss(8, 6, [2, 4], 2.0)(x(5, 8), i(6, 5).int())
F.multilabel_margin_loss(x(2, 4), torch.tensor([[3, 3, -1, 1], [-1, 0, 1, 2]]), reduction="none")
F.multilabel_margin_loss(x(1, 50_000), F.pad(i(9, 1, 3), (0, 49_997), value=-1))
[F.multi_margin_loss(x(4, 3), i(3, 4), 2, 0.5, torch.rand(3), reduction=r) for r in ("mean", "sum")]
[F.interpolate(i(256, 1, 1, 5, 9).byte(), (8, 4), mode="bicubic", antialias=a) \
for a in (False, True)]
[P.random_unstructured(P.random_structured(nn.Linear(2, 2), "weight", 0, 0), "bias", 0), x(1)][1]
[nn.TransformerEncoderLayer(2, 1, 2, 0, f).activation_relu_or_gelu \
for f in (nn.GELU(), "relu", abs)]
[m := nn.LSTM(2, 4, 2, proj_size=3, batch_first=True), m.get_expected_cell_size(x(5, 6, 2), None), \
m.get_expected_hidden_size(x(9, 2), torch.tensor([7, 2]))][1:]
[getattr(U.rnn.pack_sequence([x(2).abs() * 9]), to)() for to in ("int", "short", "char", "byte")]
[m := nn.Linear(2, 3), hook := U.weight_norm(m)._forward_pre_hooks.popitem()[1], hook.remove(m), \
list(m.state_dict().items())][3]
"""


def assert_same(ours, theirs):
    for got, expected in zip(leaves_of(ours), leaves_of(theirs), strict=True):
        if isinstance(expected, pytorch.Tensor):
            np.testing.assert_allclose(
                got.detach().numpy(), expected.detach().numpy(), rtol=1e-4, atol=2e-5, strict=True
            )
        else:
            assert got == expected


@pytest.mark.parametrize("line", MODULES.strip().splitlines())
def test_module(line):
    def observe(torch):
        leaves = []
        names, (make, arguments) = names_in(torch, leaves), line.split(" | ")
        module = eval(make, names)
        outputs = leaves_of(module(*eval(f"({arguments},)", names)))
        total = sum((y + 1).sin().sum() for y in outputs if y is not None and y.requires_grad)
        grads = torch.autograd.grad(total, [*leaves, *module.parameters()])
        return repr(module), list(module.state_dict().items()), outputs, grads

    assert_same(observe(rushlight), observe(pytorch))


@pytest.mark.parametrize("source", EXPRESSIONS.strip().splitlines())
def test_expression(source):
    assert_same(*(eval(source, names_in(torch, [])) for torch in (rushlight, pytorch)))


@pytest.mark.parametrize(("writer", "reader"), [(rushlight, pytorch), (pytorch, rushlight)])
@pytest.mark.parametrize(
    "source",
    [
        "nn.Sequential(U.spectral_norm(nn.Linear(4, 4)), nn.BatchNorm1d(2), nn.Conv1d(2, 2, 1))",
        "nn.LSTM(4, 3)",
        "nn.DataParallel(nn.Linear(4, 3))",
        "nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 1)",
    ],
)
def test_whole_modules_move_between_the_libraries(source, writer, reader):
    module, file = eval(source, names_in(writer, [])), io.BytesIO()
    writer.save(module, file)
    loaded = reader.load(io.BytesIO(file.getvalue()), weights_only=False)
    outputs = {
        torch: model(torch.arange(24.0).view(3, 2, 4).sin())
        for torch, model in ((writer, module), (reader, loaded))
    }
    assert_same(outputs[rushlight], outputs[pytorch])


def test_layers_have_pytorchs_paths_and_signatures():
    def described(function):
        return [(p.name, p.kind) for p in inspect.signature(function).parameters.values()]

    for name in rushlight.nn.modules.__all__:
        ours, theirs = getattr(rushlight.nn, name), getattr(pytorch.nn.modules, name, None)
        theirs = theirs or getattr(pytorch.nn.modules.lazy, name)
        assert ours.__module__.partition(".")[2] == theirs.__module__.partition(".")[2]
        if described(theirs)[0][0] != "args":
            assert described(ours) == described(theirs), name
