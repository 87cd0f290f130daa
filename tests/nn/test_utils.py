"""Clipping, packed sequences, reparametrized weights, lazy modules and initial values."""

import copy
import math
import pickle

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn import utils
from rushlight.nn.utils import parametrizations, parametrize, prune, rnn


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def with_gradients(*grads):
    parameters = [nn.Parameter(torch.zeros_like(grad)) for grad in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad
    return [*parameters, nn.Parameter(torch.ones(1))]


@pytest.mark.parametrize("second", [torch.ones(16), torch.ones(16).double(), torch.ones(32)[::2]])
def test_clipping(second):
    parameters = with_gradients(torch.full((9,), -1.0), second)
    assert utils.clip_grad_norm_(parameters, 10).item() == 5 and second[0] == 1
    assert utils.clip_grad_norm_(iter(parameters), 2.5).item() == 5
    assert second.tolist() == pytest.approx([0.5] * 16)
    utils.clip_grad_value_(parameters, 0.25)
    assert parameters[0].grad.tolist() == [-0.25] * 9 and second.tolist() == [0.25] * 16
    assert utils.clip_grad_norm_(parameters, 1, math.inf).item() == 0.25


def test_clipping_a_nan_spreads_it_or_raises():
    parameters = with_gradients(torch.tensor([math.nan, 1.0]))
    with pytest.raises(RuntimeError):
        utils.clip_grad_norm_(parameters, 1, error_if_nonfinite=True)
    assert utils.clip_grad_norm_(parameters, 1).isnan() and parameters[0].grad.isnan().all()
    assert utils.clip_grad_norm_([], 1).item() == 0


def test_parameters_as_a_vector():
    layer = nn.Linear(2, 1)
    utils.vector_to_parameters(torch.arange(3.0), layer.parameters())
    assert layer.bias.item() == 2 and utils.parameters_to_vector(layer.parameters()).tolist() == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_packed_batch_equals_its_sequences_run_alone(kind):
    layer, sequences = kind(2, 3, 2, bidirectional=True), [torch.randn(n, 2) for n in (2, 5, 1, 2)]
    packed, state = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for i, (sequence, result) in enumerate(
        zip(sequences, rnn.unpack_sequence(packed), strict=True)
    ):
        alone, last = layer(sequence)
        assert torch.allclose(result, alone, atol=1e-6)
        pair = (state[1], last[1]) if kind is nn.LSTM else (state, last)
        assert torch.allclose(pair[0][:, i], pair[1], atol=1e-6)


@pytest.mark.parametrize("lengths", [[1, 2], [3, 1], [2, 0], [2]])
def test_packing_refuses_bad_lengths(lengths):
    with pytest.raises(RuntimeError):
        rnn.pack_padded_sequence(torch.ones(2, 2), lengths)


class Doubled(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * 2

    def right_inverse(self, x):
        return x / 2


def test_parametrization_life_cycle():
    layer, doubled = nn.Linear(1, 1), Doubled()
    weight = layer.weight
    parametrize.register_parametrization(layer, "weight", doubled)
    layer.weight = torch.tensor([[6.0]])
    assert layer.parametrizations.weight.original is weight and weight.item() == 3
    twin, calls = copy.deepcopy(layer), doubled.calls
    with parametrize.cached():
        assert layer.weight is layer.weight and doubled.calls == calls + 1
    parametrize.remove_parametrizations(layer, "weight")
    assert type(layer) is nn.Linear and layer.weight is weight
    assert weight.item() == twin.weight.item() == 6
    with pytest.raises(ValueError):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))


@pytest.mark.parametrize("apply", [utils.weight_norm, parametrizations.weight_norm])
def test_weight_norm_keeps_the_function_and_reaches_a_recurrent_layer(apply):
    layer, x = nn.GRU(2, 3), torch.randn(4, 2)
    before = layer(x)[0]
    after = apply(layer, "weight_hh_l0")(x)[0]
    after.sum().backward()
    assert torch.allclose(before, after, atol=1e-6)
    assert [p.grad is not None for p in layer.parameters()] == [True] * 5


@pytest.mark.parametrize("apply", [utils.spectral_norm, parametrizations.spectral_norm])
def test_spectral_norm_converges(apply):
    layer = apply(nn.Linear(4, 3), n_power_iterations=50)
    (layer(torch.ones(4)) + layer(torch.ones(4))).sum().backward()
    assert torch.linalg.matrix_norm(layer.weight, 2).item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
def test_removing_a_norm_keeps_its_value_and_no_hook(name):
    layer, x = getattr(utils, name)(nn.Linear(4, 3)), torch.ones(4)
    before = layer(x)
    getattr(utils, f"remove_{name}")(layer)
    assert torch.allclose(layer(x), before) and set(layer.state_dict()) == {"weight", "bias"}
    assert not (layer._forward_pre_hooks or layer._load_state_dict_pre_hooks)


def test_pruning_accumulates_and_can_be_made_permanent():
    layer = nn.Linear(4, 1, bias=False)
    layer.weight.data = torch.tensor([[3.0, -1.0, 4.0, 2.0]])
    prune.l1_unstructured(prune.l1_unstructured(layer, "weight", 1), "weight", 1)
    layer(torch.ones(4)).backward()
    assert prune.is_pruned(layer) and layer.weight_orig.grad.tolist() == [[1, 0, 1, 0]]
    with pytest.raises(ValueError):
        prune.l1_unstructured(layer, "weight", 3)
    prune.remove(layer, "weight")
    assert not prune.is_pruned(layer) and layer.weight.tolist() == [[3, 0, 4, 0]]


def test_functional_call_follows_ties_and_restores():
    model = nn.Sequential(nn.Linear(1, 1, False), nn.Linear(1, 1, False))
    weight = model[1].weight = model[0].weight
    given = {"0.weight": torch.tensor([[3.0]])}
    assert utils.stateless.functional_call(model, given, torch.ones(1), strict=True).item() == 9
    with pytest.raises(RuntimeError):
        utils.stateless.functional_call(model, given, torch.ones(2))
    assert model[0].weight is model[1].weight is weight


def test_skip_init_draws_nothing():
    state = torch.get_rng_state()
    assert utils.skip_init(nn.Linear, 2, 3).weight.shape == (3, 2)
    assert torch.equal(state, torch.get_rng_state())


def test_fusion_keeps_the_function():
    conv, norm, x = nn.Conv1d(2, 3, 2, bias=False), nn.BatchNorm1d(3), torch.randn(4, 2, 5)
    norm(conv(x))
    fused = utils.fuse_conv_bn_eval(conv.eval(), norm.eval())
    assert torch.allclose(fused(x), norm(conv(x)), atol=1e-6)


def test_lazy_modules_take_shapes_from_an_input_or_a_state_dict():
    def make():
        return nn.Sequential(nn.LazyConv1d(4, 2), nn.LazyBatchNorm1d(), nn.LazyLinear(1))

    model, x = make(), torch.randn(2, 3, 6)
    weight = model[0].weight
    with pytest.raises(ValueError):
        weight + 1
    result = model(x)
    assert [type(layer) for layer in model] == [nn.Conv1d, nn.BatchNorm1d, nn.Linear]
    assert model[0].weight is weight and type(weight) is nn.Parameter
    loaded = copy.deepcopy(make())
    loaded.load_state_dict(model.state_dict())
    assert torch.equal(loaded(x), result)
    assert make().double()(x.double()).dtype == torch.float64


def test_structured_initial_values():
    q = nn.init.orthogonal_(torch.empty(3, 2, 4), gain=2).flatten(1)
    assert torch.allclose(q @ q.T, 4 * torch.eye(3), atol=1e-5)
    x = torch.randn(1, 4, 5)
    assert torch.equal(
        nn.functional.conv1d(x, nn.init.dirac_(torch.empty(4, 2, 3), 2), padding=1, groups=2), x
    )
    assert (nn.init.sparse_(torch.empty(10, 3), 0.25) == 0).sum(0).tolist() == [3] * 3
    assert 50 <= nn.init.trunc_normal_(torch.empty(9), a=50, b=math.inf).min() < 51
    drawn = nn.init.trunc_normal_(torch.empty(5000), a=0, b=9)
    assert drawn.min() >= 0 and drawn.mean().item() == pytest.approx(
        math.sqrt(2 / math.pi), abs=0.03
    )


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (
            lambda x: nn.GRUCell(2, 3).bfloat16()(x(2, 2).bfloat16(), x(1, 3).bfloat16()),
            RuntimeError,
        ),
        (
            lambda x: nn.LSTMCell(2, 3).half()(x(1, 2).half(), (x(1, 3).half(), x(1, 1).half())),
            RuntimeError,
        ),
        (lambda x: nn.GRU(2, 3).check_forward_args(x(4, 5, 2), x(1, 4, 3), None), RuntimeError),
        (lambda x: nn.GRU(2, 3).check_input(x(4, 2), None), RuntimeError),
        (lambda x: nn.GRU(2, 3).check_hidden_size(x(1, 4, 3), (1, 5, 3)), RuntimeError),
        (
            lambda x: nn.utils.rnn.pad_packed_sequence((x(1), torch.tensor([2]), None, None)),
            RuntimeError,
        ),
        (
            lambda x: nn.utils.fuse_linear_bn_eval(
                nn.Linear(2, 1).eval(), nn.BatchNorm1d(3).eval()
            ),
            AssertionError,
        ),
    ],
)
def test_shapes_that_do_not_fit_are_refused_rather_than_broadcast(action, error):
    with pytest.raises(error):
        action(torch.ones)


def test_any_true_value_makes_a_layer_bidirectional():
    assert nn.GRU(2, 3, bidirectional=2)(torch.ones(4, 2))[0].shape == (4, 6)


def test_functional_call_restores_after_a_bad_value():
    layer = nn.Linear(1, 1)
    weight = layer.weight
    with pytest.raises(TypeError, match="bias"):
        nn.utils.stateless.functional_call(layer, {"weight": torch.ones(1, 1), "bias": 1})
    assert layer.weight is weight


def test_flat_weights_can_be_refreshed_but_not_replaced():
    layer = nn.GRU(1, 1)
    layer.bias_hh_l0 = nn.Parameter(torch.ones(3))
    layer._flat_weights = [layer._parameters[name] for name in layer._flat_weights_names]
    assert layer._flat_weights[3] is layer.bias_hh_l0
    with pytest.raises(NotImplementedError, match="by name"):
        layer._flat_weights = [weight * 2 for weight in layer._flat_weights]


@pytest.mark.parametrize("step", [1, 2], ids=["native", "general"])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (torch.float32, 1e25),
        (torch.float32, 1e-30),
        (torch.float64, 1e200),
        (torch.float64, 1e-200),
    ],
)
def test_clipping_gradients_whose_squares_are_out_of_range(dtype, scale, step):
    grads = [torch.full((2 * step,), x * scale, dtype=dtype)[::step] for x in (1, -7)]
    assert utils.clip_grad_norm_(with_gradients(*grads), 5).item() / scale == pytest.approx(10)
    unit = min(scale, 0.5)
    assert (torch.cat(grads) / unit).tolist() == pytest.approx([1, 1, -7, -7])


@pytest.mark.parametrize(("dtype", "size"), [(torch.float16, 6e4), (torch.float32, 3e38)])
def test_clipping_when_the_norm_itself_overflows(dtype, size):
    grad = torch.full((4,), size, dtype=dtype)
    total = utils.clip_grad_norm_(with_gradients(grad), 1)
    assert (total.dtype, total.item(), grad.tolist()) == (dtype, math.inf, [0.5] * 4)


def test_a_total_norm_is_that_of_one_vector():
    parts = [torch.tensor([1.0, 0, -4]), torch.zeros(0), torch.tensor([2.0])]
    assert [utils.get_total_norm(parts, p).item() for p in (0, 1, math.inf)] == [3, 7, 4]


@pytest.mark.parametrize(
    "apply",
    [
        utils.weight_norm,
        utils.spectral_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 2),
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
        parametrizations.orthogonal,
    ],
)
def test_a_layer_with_a_computed_weight_has_an_independent_deep_copy(apply):
    model, x = nn.Sequential(apply(nn.Linear(3, 2))).eval(), torch.ones(3)
    before = model(x)
    twin = copy.deepcopy(model)
    assert torch.equal(twin[0].weight, model[0].weight) and model[0].weight.grad_fn is not None
    for parameter in model.parameters():
        parameter.data.normal_()
    after = twin(x)
    assert torch.equal(after, before)
    after.sum().backward()
    assert all(p.grad is not None for p in twin.parameters())
    assert all(p.grad is None for p in model.parameters())


@pytest.mark.parametrize("apply", [utils.weight_norm, parametrizations.weight_norm])
def test_weight_norm_keeps_a_row_of_zeros(apply):
    layer = nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.tensor([[0.0, 0], [3, 4]])
    output = apply(layer)(torch.ones(2))
    output.sum().backward()
    assert output.tolist() == [0, 7] and all(p.grad.isfinite().all() for p in layer.parameters())


def test_a_layer_can_be_pickled_once_its_weight_norm_is_removed():
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    parametrize.remove_parametrizations(layer, "weight")
    assert torch.equal(pickle.loads(pickle.dumps(layer)).weight, layer.weight)


def test_a_later_parametrization_is_asked_to_invert_only_what_it_gave():
    class Squared(nn.Module):
        def forward(self, x):
            return x.square()

        def right_inverse(self, y):
            assert (y >= 0).all()
            return y.sqrt()

    layer = nn.Linear(1, 1)
    nn.init.constant_(layer.bias, -3)
    for each in (Doubled(), Squared()):
        parametrize.register_parametrization(layer, "bias", each)
    assert layer.bias.item() == 9


def test_a_refused_parametrization_leaves_the_weight_as_it_was():
    class Flattened(Doubled):
        def forward(self, x):
            return x.flatten()

    layer = nn.Linear(2, 2)
    before = layer.weight.tolist()
    with pytest.raises(ValueError, match="shape"):
        parametrize.register_parametrization(layer, "weight", Flattened())
    assert layer.weight.tolist() == before


@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (2, 2, 4)])
@pytest.mark.parametrize(
    ("name", "has_base"),
    [("matrix_exp", True), ("cayley", True), ("householder", True), ("householder", False)],
)
def test_an_orthogonal_weight_stays_so_from_zeros_through_assignment_and_decay(
    shape, name, has_base
):
    def assert_orthonormal(weight):
        gram = weight @ weight.mT if shape[-2] < shape[-1] else weight.mT @ weight
        torch.testing.assert_close(gram, torch.eye(min(shape[-2:])).expand_as(gram))

    layer = nn.ParameterDict({"weight": torch.zeros(shape)})
    parametrizations.orthogonal(layer, "weight", name, use_trivialization=has_base)
    assert_orthonormal(layer.weight)
    u, _, vh = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    layer.weight = u @ vh
    torch.testing.assert_close(layer.weight, u @ vh)
    (layer.weight * torch.randn(shape)).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=0.1, weight_decay=0.1).step()
    assert_orthonormal(layer.weight)
