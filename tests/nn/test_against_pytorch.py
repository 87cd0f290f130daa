"""The same seeded code in both libraries: text, state, outputs and gradients."""

import importlib
import inspect
import io

import numpy as np
import pytest

import rushlight

pytorch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

# A module, then its arguments. `x(*shape)` is a leaf, and `i(limit, *shape)` holds indices.
MODULES = """
nn.Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Sequential(nn.GELU(), nn.Dropout(0.3))) | x(5, 3)
nn.Sequential(nn.ELU(), nn.LeakyReLU(0.2), nn.PReLU(), nn.Softplus(), nn.Hardtanh()) | x(5, 3)
nn.Sequential(nn.Hardshrink(), nn.Hardsigmoid(), nn.ReLU6(), nn.LogSoftmax(1), nn.GLU()) | x(5, 4)
nn.Bilinear(2, 3, 4) | x(5, 2), x(5, 3)
nn.Conv1d(2, 4, 4, padding="same", padding_mode="circular", groups=2) | x(2, 2, 7)
nn.Conv2d(2, 3, (2, 3), 2, 1, bias=False, padding_mode="reflect") | x(2, 5, 6)
nn.ConvTranspose2d(2, 4, 3, 2, groups=2, dilation=2) | x(1, 2, 3, 3), (10, 9)
nn.LazyConvTranspose1d(4, 3, groups=2) | x(1, 6, 3)
nn.Sequential(nn.LazyLinear(3), nn.LazyInstanceNorm1d(), nn.LazyBatchNorm1d()) | x(2, 4, 5)
nn.BatchNorm2d(2, momentum=None, bias=False) | x(3, 2, 2, 2)
nn.InstanceNorm1d(2, affine=True, track_running_stats=True) | x(2, 5)
nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm(3), nn.RMSNorm((4, 3))) | x(2, 4, 3)
nn.Sequential(nn.MaxPool2d(2), nn.AvgPool1d(2), nn.LPPool1d(2, 2), nn.Flatten(0)) | x(2, 8, 8)
nn.Sequential(nn.ZeroPad2d(1), nn.ConstantPad1d(1, 2.0), nn.ReplicationPad2d(1)) | x(1, 2, 2)
nn.Sequential(nn.Upsample(scale_factor=2), nn.PixelUnshuffle(2), nn.Unfold(2)) | x(1, 1, 3, 3)
nn.Sequential(nn.UpsamplingBilinear2d(5), nn.ChannelShuffle(2)) | x(1, 4, 3, 3)
nn.Unflatten(1, (2, 2)) | x(1, 4)
nn.FractionalMaxPool2d(2, output_ratio=0.5) | x(1, 2, 8, 8)
nn.Embedding(5, 2, padding_idx=-1, max_norm=1.0) | i(5, 9)
nn.EmbeddingBag(5, 2, mode="max") | i(5, 3, 2)
nn.RNN(2, 3, 2, "relu", False, True) | x(2, 4, 2)
nn.GRU(2, 9, 3, dropout=0.4, bidirectional=True) | x(6, 2, 2), x(6, 2, 9)
nn.LSTM(2, 4, 2, proj_size=3, bidirectional=True) | x(4, 2), (x(4, 3), x(4, 4))
nn.LSTM(2, 3, bidirectional=True) | \
U.rnn.pack_padded_sequence(x(4, 3, 2), [2, 4, 2], False, False), \
(x(2, 3, 3), x(2, 3, 3))
nn.LSTM(2, 3) | x(4, 0, 2)
nn.LSTMCell(2, 3, bias=False) | x(2)
nn.MultiheadAttention(4, 2, 0.2, add_bias_kv=True, add_zero_attn=True, kdim=3) | \
x(2, 2, 4), x(5, 2, 3), x(5, 2, 4), i(2, 2, 5) > 0
nn.TransformerEncoderLayer(4, 2, 8, 0.2, "gelu", batch_first=True, norm_first=True) | x(2, 3, 4)
nn.TransformerEncoderLayer(4, 2, 8, 0.2) | x(3, 2, 4)
nn.Transformer(4, 2, 2, 1, 8, 0.0) | x(3, 2, 4), x(4, 2, 4), None, \
nn.Transformer.generate_square_subsequent_mask(4)
nn.AdaptiveLogSoftmaxWithLoss(16, 9, [3, 5], 2.0) | x(7, 16), i(9, 7)
nn.CrossEntropyLoss(torch.rand(3), ignore_index=1, label_smoothing=0.2) | x(4, 3, 2), i(3, 4, 2)
nn.BCEWithLogitsLoss(torch.rand(3), pos_weight=torch.rand(3)) | x(2, 3), x(2, 3).sigmoid()
nn.LinearCrossEntropyLoss(3, 4, out_features=(2,), bias=True) | x(5, 3), i(4, 5, 2)
nn.CTCLoss(blank=1) | x(6, 2, 4), i(2, 2, 3) + 2, [6, 5], [3, 1]
P.random_unstructured(P.ln_structured(nn.Linear(5, 4), "weight", 1, 2, 0), "weight", 0.4) | x(5)
P.random_structured(P.l1_unstructured(nn.Conv1d(5, 4, 2), "weight", 7), "weight", 2, 1) | x(5, 3)
P.ln_structured(P.ln_structured(nn.Linear(5, 4), "weight", 1, 1, -1), "weight", 0.5, 2, 1) | x(5)
P.custom_from_mask(P.identity(nn.Linear(2, 3), "bias"), "bias", i(2, 3)) | x(2)
U.weight_norm(nn.Conv1d(2, 3, 2), dim=None) | x(2, 4)
U.spectral_norm(nn.ConvTranspose1d(2, 3, 2)) | x(2, 4)
U.parametrizations.weight_norm(nn.Linear(2, 3), dim=1) | x(2)
U.parametrizations.spectral_norm(nn.Linear(4, 3)) | x(4)
U.parametrizations.orthogonal(nn.Linear(3, 3)) | x(3)
U.parametrizations.orthogonal(nn.Linear(4, 2)) | x(4)
U.parametrizations.orthogonal(nn.Linear(2, 4), orthogonal_map="cayley") | x(2)
U.parametrizations.orthogonal(nn.Linear(2, 4), use_trivialization=False) | x(2)
"""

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


def leaves_of(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def names_in(torch, made):
    def x(*shape):
        made.append(torch.randn(shape, requires_grad=True))
        return made[-1]

    torch.manual_seed(0)
    nn = torch.nn
    prune = importlib.import_module(f"{torch.__name__}.nn.utils.prune")
    short = {"P": prune, "F": nn.functional, "U": nn.utils, "init": nn.init}
    return {"torch": torch, "nn": nn, "x": x, "i": lambda n, *s: torch.randint(n, s), **short}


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
