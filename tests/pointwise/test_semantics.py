"""What the table cannot say: operators, selection, edges of the integers, and bad input."""

import operator
from math import inf, nan

import numpy as np
import pytest

import rushlight
from rushlight import tensor
from rushlight.nn import functional

BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize("name", BINARY)
def test_operators_agree_with_numpy(name):
    a, b = np.array([7, 2, 12]), np.array([2, 4, 3])
    apply, apply_in_place = getattr(operator, f"__{name}__"), getattr(operator, f"i{name}")
    assert apply(tensor(a), tensor(b)).tolist() == apply(a, b).tolist()
    assert apply(tensor(a), 2).tolist() == apply(a, 2).tolist()
    assert apply(6, tensor(b)).tolist() == apply(6, b).tolist()
    target = tensor(a * 1.0 if name == "truediv" else a)
    assert apply_in_place(target, tensor(b)) is target
    assert target.tolist() == apply(a, b).tolist()
    with pytest.raises(TypeError):
        apply(tensor(a), None)


def test_unary_operators():
    x = tensor([-2, 3])
    assert (+x is x, (-x).tolist(), abs(x).tolist(), (~x).tolist()) == (
        True,
        [2, -3],
        [2, 3],
        [1, -4],
    )
    assert (~tensor([True, False])).tolist() == [False, True]


def test_where_in_each_form():
    condition, x = tensor([[True, False], [False, True]]), tensor([1.0, 2.0], requires_grad=True)
    assert rushlight.where(condition, 1, 0.5).tolist() == [[1, 0.5], [0.5, 1]]
    assert [index.tolist() for index in rushlight.where(condition)] == [[0, 1], [0, 1]]
    chosen = x.where(condition, 3 * x)
    chosen.sum().backward()
    assert (chosen.tolist(), x.grad.tolist()) == ([[1, 6], [3, 2]], [4, 4])


def test_masked_fill_keeps_the_dtype_and_is_contiguous():
    x, mask = tensor([[1, 2], [3, 4]]).t(), tensor([True, False])
    filled = x.masked_fill(mask, 7.9)
    assert (filled.tolist(), filled.dtype, filled.is_contiguous()) == (
        [[7, 3], [7, 4]],
        x.dtype,
        True,
    )
    assert x.masked_fill_(mask, tensor(5.0)).tolist() == [[5, 3], [5, 4]]


def test_masked_fill_passes_gradients_to_both_sources():
    x, value = rushlight.ones(3, requires_grad=True), tensor(2.0, requires_grad=True)
    x.clone().masked_fill_(tensor([True, False, True]), value).sum().backward()
    assert (x.grad.tolist(), value.grad.item()) == ([0, 1, 0], 2)


def test_nan_passes_through_or_is_skipped():
    x, zero = tensor([nan, 1.0]), tensor(0.0)
    for result in (x.clamp(0, 2), x.maximum(zero), zero.maximum(x), x.relu(), x.clamp(max=2)):
        np.testing.assert_array_equal(result.numpy(), [nan, 1])
    assert x.fmax(zero).tolist() == zero.fmax(x).tolist() == [0, 1]
    assert tensor([nan, inf, -inf]).nan_to_num(1, 2).tolist() == [1, 2, np.finfo("f").min]


def test_gradients_at_kinks():
    def slope(function):
        x = tensor(0.0, requires_grad=True)
        return rushlight.autograd.grad(function(x), x)[0].item()

    assert slope(lambda x: x.maximum(tensor(0.0))) == slope(functional.softplus) == 0.5
    assert slope(lambda x: x.clamp(0, 1)) == slope(functional.elu) == 1
    for flat in (abs, rushlight.relu, functional.relu6, lambda x: x**0, lambda x: 0**x):
        assert slope(flat) == 0


def test_a_power_may_be_overwritten_before_backward():
    x = tensor(4.0, requires_grad=True)
    (x**0.5).add_(1).backward()
    assert x.grad.item() == 0.25


def test_edges_of_the_integers():
    lowest = tensor([-(2**63)])
    assert ((lowest // -1).tolist(), (lowest % -1).tolist()) == ([-(2**63)], [0])
    assert (tensor([-5, 5]) << 64).tolist() == (tensor([-5, 5]) << -1).tolist() == [0, 0]
    assert (tensor([-5, 5]) >> 64).tolist() == [-1, 0]
    assert (tensor([1, -1, 2]) ** tensor(-3)).tolist() == [1, -1, 0]
    assert (tensor([3]) ** 39).tolist() == [3**39]


@pytest.mark.parametrize("method", ["floor_divide_", "remainder_", "fmod_"])
def test_integer_division_by_zero_leaves_the_tensor_as_it_was(method):
    x = tensor([7, 8])
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        getattr(x, method)(tensor([2, 0]))
    assert x.tolist() == [7, 8]


def test_division_by_zero_on_a_worker_thread_is_raised():
    divisors = rushlight.ones(300_000, dtype=rushlight.int64)
    divisors[-1] = 0
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        divisors // divisors


def test_closeness():
    x = tensor([1.0, inf, nan])
    assert x.isclose(tensor([1 + 1e-6, inf, nan])).tolist() == [True, True, False]
    assert tensor([1.0, -inf]).isclose(tensor(inf), rtol=1.0).tolist() == [False, False]
    assert (x.allclose(x), x.allclose(x, equal_nan=True)) == (False, True)
    assert (x.equal(x), x[:2].equal(x[:2].double()), x[:1].equal(x[0])) == (False, True, False)


def test_complex_numbers_from_parts():
    real, imag = tensor([1.0, inf], requires_grad=True), tensor([inf, 2.0], requires_grad=True)
    z = rushlight.complex(real, imag)
    z.backward(tensor([3 + 4j, 5j]))
    assert z.tolist() == [complex(1, inf), complex(inf, 2)]
    assert (real.grad.tolist(), imag.grad.tolist()) == ([3, 0], [4, 5])
    assert rushlight.polar(tensor(2.0), tensor(0.5)).item() == pytest.approx(2 * np.exp(0.5j))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_frexp_ldexp_and_nextafter_over_the_whole_range(dtype):
    limits = np.finfo(dtype)
    x = np.array([0, limits.smallest_subnormal, -limits.tiny, 0.75, -8, limits.max, inf], dtype)
    parts = tensor(x).frexp()
    assert [parts.mantissa.tolist(), parts.exponent.tolist()] == [p.tolist() for p in np.frexp(x)]
    assert rushlight.ldexp(*parts).tolist() == x.tolist()
    with np.errstate(over="ignore"):
        expected = np.nextafter(x[:, None], x)
    assert tensor(x[:, None]).nextafter(tensor(x)).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16])
def test_nextafter_visits_every_half_precision_value(dtype):
    infinity = tensor(inf, dtype=dtype)
    values = rushlight.arange(infinity.view(rushlight.int16).item() + 1).short().view(dtype)
    assert values[:-1].nextafter(infinity).equal(values[1:])
    assert (
        (-values[1:])
        .nextafter(infinity)
        .view(rushlight.int16)
        .equal((-values[:-1]).view(rushlight.int16))
    )


def test_powers_of_float32_are_correctly_rounded_or_nearly():
    random = np.random.default_rng(0)
    base, exponent = (
        (2 ** random.uniform(-9, 9, 999)).astype("f"),
        random.uniform(-13, 13, 999).astype("f"),
    )
    exact = base.astype("d") ** exponent.astype("d")
    np.testing.assert_allclose((tensor(base) ** tensor(exponent)).numpy(), exact, 2.0**-24)


def test_prelu_has_a_slope_for_each_channel():
    x, weight = tensor([[[-1.0, 2.0], [-3.0, -4.0]]]), tensor([0.5, 2.0], requires_grad=True)
    result = functional.prelu(x, weight)
    result.sum().backward()
    assert (result.tolist(), weight.grad.tolist()) == ([[[-0.5, 2], [-6, -8]]], [-1, -7])


def test_softmax_wrappers_and_glu():
    x = np.array([[1.0, 2.0], [0.5, -3.0]])
    shares = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    np.testing.assert_allclose(functional.softmin(tensor(-x), 1).numpy(), shares)
    np.testing.assert_allclose(functional.log_softmax(tensor(x), -1).numpy(), np.log(shares))
    with pytest.warns(UserWarning, match="Implicit dimension"):
        np.testing.assert_allclose(functional.softmax(tensor(x)).numpy(), shares)
    np.testing.assert_allclose(functional.glu(tensor(x), 0).numpy(), x[:1] / (1 + np.exp(-x[1:])))


def test_random_activations_draw_what_pytorch_draws():
    def draw(library):
        library.manual_seed(4)
        x, layers = library.tensor([[1.0, 0.0, -1.0], [-2.0, 3.0, -4.0]]), library.nn.functional
        samples = [layers.gumbel_softmax(x, 0.5, hard) for hard in (False, True)]
        return [y.tolist() for y in (*samples, layers.rrelu(x, training=True))]

    np.testing.assert_allclose(draw(rushlight), draw(pytest.importorskip("torch")), 1e-5, 1e-7)


FLOATS, INTEGERS, BYTES = tensor([1.0, 2.0]), tensor([1, 2]), tensor([1, 2]).byte()
BAD_CALLS = [
    (RuntimeError, "'round'", lambda: FLOATS.div(2, rounding_mode="round")),
    (RuntimeError, "negative integer powers.*-1", lambda: INTEGERS**-1),
    (TypeError, "unsupported operand", lambda: pow(INTEGERS, 2, 5)),
    (RuntimeError, "can't be cast", lambda: INTEGERS.clone().exp_()),
    (RuntimeError, "'min' or 'max'", lambda: FLOATS.clamp()),
    (RuntimeError, "300", lambda: BYTES.clamp(max=300)),
    (RuntimeError, "300", lambda: rushlight.where(FLOATS > 1, BYTES, 300)),
    (RuntimeError, "where.*boolean", lambda: rushlight.where(FLOATS, 1, 2)),
    (RuntimeError, "masked_fill.*boolean", lambda: FLOATS.masked_fill(INTEGERS, 0)),
    (RuntimeError, "0-dimensional", lambda: FLOATS.masked_fill(FLOATS > 1, FLOATS)),
    (RuntimeError, "overflow", lambda: FLOATS.half().masked_fill(FLOATS > 1, -1e9)),
    (RuntimeError, "lerp.*float64", lambda: FLOATS.lerp(FLOATS.double(), 0.5)),
    (RuntimeError, "isclose.*int64", lambda: FLOATS.isclose(INTEGERS)),
    (RuntimeError, "rtol.*-1", lambda: FLOATS.isclose(FLOATS, rtol=-1)),
    (RuntimeError, "complex.*int64", lambda: rushlight.complex(INTEGERS, INTEGERS)),
    (RuntimeError, "polygamma.*-1", lambda: FLOATS.polygamma(-1)),
    (
        RuntimeError,
        "polar.*complex64",
        lambda: rushlight.polar(FLOATS, FLOATS, out=FLOATS.cdouble()),
    ),
    (TypeError, "maximum.*'other'", lambda: rushlight.maximum(FLOATS, 1)),
    (TypeError, "lt.*'input'", lambda: rushlight.lt(1, FLOATS)),
    (TypeError, "pow.*'input' or 'exponent'", lambda: rushlight.pow(2, 3)),
    (TypeError, "fmax.*int", lambda: rushlight.fmax(FLOATS, 1)),
    (NotImplementedError, "floor.*complex64", lambda: FLOATS.cfloat().floor()),
    (NotImplementedError, "bitwise_and.*float32", lambda: FLOATS & FLOATS),
    (RuntimeError, "gelu.*'erf'", lambda: functional.gelu(FLOATS, approximate="erf")),
    (RuntimeError, "alpha", lambda: functional.celu(FLOATS, 0)),
    (RuntimeError, "lambd.*-1", lambda: functional.softshrink(FLOATS, -1)),
    (RuntimeError, "size 1", lambda: functional.glu(FLOATS[:1])),
    (RuntimeError, "2 slopes for 1", lambda: functional.prelu(FLOATS, FLOATS)),
    (ValueError, "min_val 1", lambda: functional.hardtanh(FLOATS, 1, 0)),
]


@pytest.mark.parametrize(("error", "message", "call"), BAD_CALLS)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call()
