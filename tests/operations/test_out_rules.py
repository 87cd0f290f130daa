"""What the dtype, the shape and the memory of `out` mean to the operations that differ in it."""

import math
from functools import partial

import pytest

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("error", "ignore:range is deprecated")

RANGES = {
    "arange": partial(torch.arange, 3.0, 9.0),
    "range": partial(torch.range, 3, 8),
    "linspace": partial(torch.linspace, 3, 8, 6),
    "logspace": partial(torch.logspace, 0, 5, 6, base=2),
    "fftfreq": partial(torch.fft.fftfreq, 6),
    "rfftfreq": partial(torch.fft.rfftfreq, 10),
}
FACTORIES = RANGES | {
    "empty": partial(torch.empty, 6),
    "zeros": partial(torch.zeros, 6),
    "ones": partial(torch.ones, 6),
    "full": partial(torch.full, (6,), 3),
    "eye": partial(torch.eye, 2, 3),
    "rand": partial(torch.rand, 6),
    "randn": partial(torch.randn, 6),
    "randint": partial(torch.randint, 9, (6,)),
    "randperm": partial(torch.randperm, 6),
    "normal": partial(torch.normal, 1.0, 2.0, (6,)),
}
every_range = pytest.mark.parametrize("make", RANGES.values(), ids=RANGES)
every_factory = pytest.mark.parametrize("make", FACTORIES.values(), ids=FACTORIES)


@every_range
def test_a_range_fills_any_shape_of_its_length_row_by_row(make):
    canvas = torch.full((4, 5), -7.0)
    window = canvas[1:3, 1:4].t()
    assert make(out=window) is window
    expected = torch.full((4, 5), -7.0)
    expected[1:3, 1:4] = make().view(3, 2).t()
    assert torch.equal(canvas, expected)


@every_range
def test_a_range_resizes_an_out_of_another_length(make):
    assert torch.equal(make(out=torch.zeros(2, 2)), make())


@every_range
def test_a_range_is_computed_in_the_dtype_of_out(make):
    assert torch.equal(make(out=torch.empty(0).double()), make(dtype=torch.float64))


@every_factory
def test_a_factory_sets_requires_grad_on_out_only_when_told(make):
    out = torch.empty(0)
    assert make(out=out, requires_grad=True) is out
    assert out.requires_grad and out.is_leaf
    with torch.no_grad():
        assert make(out=out).requires_grad
        assert not make(out=out, requires_grad=False).requires_grad


@every_factory
@pytest.mark.parametrize(
    "option",
    [{"dtype": torch.float64}, {"device": "meta"}, {"memory_format": torch.contiguous_format}],
    ids=str,
)
def test_a_factory_refuses_options_that_contradict_out(make, option):
    out = torch.tensor([5.0])
    with pytest.raises(RuntimeError, match="out"):
        make(out=out, **option)
    assert out.tolist() == [5]


@every_factory
def test_a_factory_refuses_an_expanded_out(make):
    shape = make().shape
    with pytest.raises(RuntimeError, match="more than one element"):
        make(out=torch.zeros(()).expand(shape))


def test_an_integer_out_cannot_be_made_to_require_grad():
    out = torch.tensor([5, 6])
    with pytest.raises(RuntimeError, match="require gradients"):
        torch.zeros(2, out=out, requires_grad=True)
    assert out.tolist() == [5, 6]


def test_empty_leaves_the_elements_of_out_alone():
    assert torch.empty(2, 2, out=torch.arange(4)).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("make", [torch.hann_window, partial(torch.tril_indices, 2)])
def test_a_factory_without_out_does_not_take_it_for_an_option(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'out'"):
        make(3, out=torch.empty(0))


@pytest.mark.parametrize(
    ("operation", "values", "narrow", "wide", "expected"),
    [
        (torch.sum, [4e4] * 3, torch.float16, torch.float32, 12e4),
        (torch.sum, [2.0**24, 1, 1, 1], torch.float32, torch.float64, 2**24 + 3),
        (torch.sum, [2**62] * 4, torch.int64, torch.float64, 2.0**64),
        (torch.nansum, [4e4, math.nan, 4e4], torch.float16, torch.float32, 8e4),
        (torch.mean, [2.0**24, 1], torch.float32, torch.float64, 2**23 + 0.5),
        (torch.nanmean, [2.0**24, math.nan, 1], torch.float32, torch.float64, 2**23 + 0.5),
        (torch.prod, [2.0**100] * 3, torch.float32, torch.float64, 2.0**300),
        (torch.cumsum, [4e4] * 2, torch.float16, torch.float32, [4e4, 8e4]),
        (torch.cumprod, [512.0] * 2, torch.float16, torch.float32, [512, 2**18]),
        (torch.var, [-512.0, 512], torch.float16, torch.float32, 2**19),
        (torch.std, [-6e4, 6e4], torch.float16, torch.float64, 6e4 * math.sqrt(2)),
        (torch.logsumexp, [4096.0] * 2, torch.float16, torch.float64, 4096 + math.log(2)),
    ],
)
def test_reductions_and_scans_work_in_the_dtype_of_out(operation, values, narrow, wide, expected):
    out = torch.empty(0, dtype=wide)
    operation(torch.tensor(values, dtype=narrow), 0, out=out)
    assert out.tolist() == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    "operation",
    [torch.sum, torch.nansum, torch.mean, torch.nanmean, torch.prod, torch.cumsum, torch.cumprod],
)
def test_dtype_and_out_must_agree(operation):
    x, out = torch.tensor([1.0, 2.0]), torch.empty(0).double()
    with pytest.raises(RuntimeError, match="out must have dtype"):
        operation(x, 0, dtype=torch.float32, out=out)
    operation(x, 0, dtype=torch.float64, out=out)
    assert torch.equal(out, operation(x.double(), 0))


@pytest.mark.parametrize("given", [torch.bool, torch.uint8, torch.float32])
def test_all_and_any_write_bools_or_bytes(given):
    x = torch.tensor([[0, 2], [2, 2]]).to(given)
    for dtype in (torch.bool, torch.uint8):
        assert torch.all(x, 1, out=torch.empty(2, dtype=dtype)).tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="out must have dtype"):
        torch.any(x, 1, out=torch.empty(2))


def test_a_refusal_of_one_destination_leaves_the_other_as_it_was():
    values = torch.zeros(2)
    with pytest.raises(RuntimeError, match="out must have dtype"):
        torch.sort(torch.tensor([4.0, 3.0]), out=(values, torch.zeros(2)))
    assert values.tolist() == [0, 0]


@pytest.mark.parametrize("operation", [torch.sort, torch.linalg.eigh])
@pytest.mark.parametrize("out", [torch.empty(0), (torch.empty(0),), (torch.empty(0), 3)], ids=len)
def test_several_results_need_as_many_tensors(operation, out):
    with pytest.raises(TypeError, match="'out' must be"):
        operation(torch.eye(2), out=out)


@pytest.mark.parametrize(
    "operation",
    [torch.sin, torch.msort, torch.tril, lambda x, out: torch.add(x.half(), 1, out=out)],
)
def test_resizing_an_out_that_has_elements_warns_once(operation):
    x = torch.ones(2, 3)
    with pytest.warns(UserWarning, match="was resized") as caught:
        assert operation(x, out=torch.zeros(6)).shape == (2, 3)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("to_out", "in_place"),
    [
        (partial(torch.rand, 4, 5), torch.Tensor.uniform_),
        (partial(torch.randn, 4, 5), torch.Tensor.normal_),
        (partial(torch.randint, 99, (4, 5)), lambda x: x.random_(99)),
        (partial(torch.normal, 1.0, 2.0, (4, 5)), lambda x: x.normal_(1, 2)),
        (partial(torch.normal, torch.ones(4, 5), 2.0), lambda x: x.normal_(0, 2).add_(1)),
        (
            partial(torch.normal, 1.0, torch.full((4, 5), 2.0)),
            lambda x: x.normal_().mul_(2).add_(1),
        ),
        (
            partial(torch.bernoulli, torch.ones(4, 5) / 2),
            lambda x: x.bernoulli_(torch.ones(()) / 2),
        ),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_draws_into_out_are_those_of_filling_it(to_out, in_place, dtype):
    def blank():
        torch.manual_seed(5)
        return torch.zeros(5, 8, dtype=dtype)[:, ::2].t()

    assert torch.equal(to_out(out=blank()), in_place(blank()))


def test_normal_may_overwrite_its_own_parameters():
    mean, deviation = torch.full((3,), 100.0), torch.full((3,), 2.0)
    torch.manual_seed(1)
    expected = torch.normal(mean, deviation)
    for place in range(2):
        arguments = [mean.clone(), deviation.clone()]
        torch.manual_seed(1)
        assert torch.equal(torch.normal(*arguments, out=arguments[place]), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, order: torch.gather(x, 0, order, out=x),
        lambda x, order: torch.index_select(x, 0, order, out=x),
        lambda x, order: torch.take(x, order, out=order),
        lambda x, order: torch.masked_select(x, order >= 0, out=x),
        lambda x, order: torch.scatter(x, 0, order, 1, out=order),
        lambda x, order: torch.index_add(order.clone(), 0, order, x, out=x),
        lambda x, order: torch.cat([x[1:], order[:1]], out=x),
    ],
)
def test_lookups_and_joins_refuse_to_write_over_what_they_read(call):
    with pytest.raises(RuntimeError, match="single memory location"):
        call(torch.tensor([7, 8, 9]), torch.tensor([2, 0, 1]))
