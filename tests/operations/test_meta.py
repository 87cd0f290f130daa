"""On meta, every operation gives the shapes, dtypes and strides that it gives with data."""

import pytest
from support.operations import SAMPLES, tensors_in
from support.operations.declared import takes_out

import rushlight as torch
from rushlight._dispatch.primitives import map_tensors

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

# They ask for a result on the cpu.
LEAVE_META = {"Tensor.cpu", "Tensor.to-1"}
LEFT_OUT = {
    "from_numpy",  # it has no device but the cpu
    "Tensor.__repr__", "Tensor.__format__",  # they give text
    # They leave meta to the general path.
    "_C._small_qr", "_C._small_svd", "_C._small_eigh", "_C._small_eig",
    "_C._small_matrix_exp", "_C._small_least_squares",
}  # fmt: skip
COMPUTED = [sample for sample in SAMPLES if not (sample.bookkeeping or sample.name in LEFT_OUT)]


def needs_data(sample):
    is_listed = {sample.label, sample.name} & LEAVE_META
    return sample.data_dependent or sample.reads_data or bool(is_listed)


def samples(condition=lambda sample: True):
    chosen = [sample for sample in COMPUTED if not needs_data(sample) and condition(sample)]
    return pytest.mark.parametrize("sample", chosen, ids=str)


def in_order(tensor, order):
    """The same elements, with the dimensions in this order in memory."""
    return tensor.permute(order).contiguous().movedim(list(range(len(order))), order)


def transposed(tensor):
    return in_order(tensor, list(reversed(range(tensor.dim()))))


def channels_last(tensor):
    return in_order(tensor, [0, *range(2, tensor.dim()), 1]) if tensor.dim() > 2 else tensor


def with_gaps(tensor):
    return torch.stack([tensor, tensor], -1)[..., 0]


def to_meta(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def steps(tensor):
    """The stride of a dimension of one element means nothing, and varies with the kernel."""
    return [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size != 1]


def described(result):
    return [(x.shape, x.dtype, steps(x), x.requires_grad) for x in tensors_in(result)]


def run(sample, args, kwargs):
    """The results, then the arguments as the call left them."""
    return sample.function(*args, **kwargs), args, kwargs


def run_on_meta(sample, args, kwargs):
    is_factory = not tensors_in((args, kwargs))
    state = torch.get_rng_state()
    with torch.device("meta" if is_factory else "cpu"):
        result = run(sample, args, kwargs)
    assert all(tensor.is_meta for tensor in tensors_in(result))
    assert torch.equal(torch.get_rng_state(), state)
    return result


@samples()
def test_results(sample):
    for arrange in (torch.clone, transposed, channels_last, with_gaps):
        arguments = map_tensors(arrange, sample.build(torch.float32))
        shapes = map_tensors(to_meta, arguments)
        try:
            expected = run(sample, *arguments)
        except RuntimeError:
            # Such as a view that these strides do not allow.
            assert arrange is not torch.clone
            with pytest.raises(RuntimeError):
                run_on_meta(sample, *shapes)
        else:
            assert described(run_on_meta(sample, *shapes)) == described(expected), arrange


@samples(takes_out)
def test_out(sample):
    result = sample.function(*(arguments := sample.build())[0], **arguments[1])
    for make in (lambda x: x.new_empty(0), lambda x: transposed(torch.empty_like(x))):
        args, kwargs = sample.build()
        out = make(result) if isinstance(result, torch.Tensor) else tuple(map(make, result))
        arguments = args, kwargs | {"out": out}
        shapes = map_tensors(to_meta, arguments)
        given = run_on_meta(sample, *shapes)
        assert list(map(id, tensors_in(given[0]))) == list(map(id, tensors_in(shapes[1]["out"])))
        assert described(given) == described(run(sample, *arguments))


def derivatives(sample, arguments, create_graph):
    """The results, their gradients and, with a graph, the gradients of those."""
    leaves = [x for x in tensors_in(arguments) if x.requires_grad]
    result, args, _ = run(sample, *map_tensors(torch.clone, arguments))
    found = [tensors_in(args[0] if result is None else result)]
    for keeps_graph in (True, False) if create_graph else (False,):
        outputs = [x for x in found[-1] if x is not None and x.requires_grad]
        if outputs:
            seeds = [torch.ones_like(x) for x in outputs]
            options = {"create_graph": keeps_graph, "allow_unused": True}
            found.append(torch.autograd.grad(outputs, leaves, seeds, **options))
    return found


@samples(lambda sample: sample.differentiable)
def test_gradients(sample):
    def outcome(arguments, device, create_graph):
        try:
            found = derivatives(sample, arguments, create_graph)
        except NotImplementedError as error:
            assert create_graph and "derivative" in str(error)
            return str(error)
        assert {x.device.type for x in tensors_in(found)} == {device}
        return [
            [None if x is None else (x.shape, x.dtype, x.requires_grad) for x in tensors]
            for tensors in found
        ]

    arguments = sample.build(requires_grad=True)
    shapes = map_tensors(lambda x: to_meta(x).requires_grad_(x.requires_grad), arguments)
    for create_graph in (False, True):
        assert outcome(shapes, "meta", create_graph) == outcome(arguments, "cpu", create_graph)


@pytest.mark.parametrize("sample", list(filter(needs_data, COMPUTED)), ids=str)
def test_what_needs_data_is_refused(sample):
    with pytest.raises((RuntimeError, TypeError), match="meta"):
        run(sample, *map_tensors(to_meta, sample.build()))


def follows_its_arguments(sample):
    return tensors_in(sample.build()) and sample.name not in ("linspace", "logspace")


@pytest.mark.parametrize("sample", list(filter(follows_its_arguments, COMPUTED)), ids=str)
def test_the_default_device_does_not_reach_tensors_with_data(sample):
    expected, arguments = run(sample, *sample.build()), sample.build()
    with torch.device("meta"):
        result = run(sample, *arguments)
    assert not any(tensor.is_meta for tensor in tensors_in(result))
    assert described(result) == described(expected)


@samples(lambda sample: len(tensors_in(sample.build())) > 1)
def test_a_mix_of_devices_gives_no_made_up_elements(sample):
    """Whatever comes out on the cpu is what it would be if every argument were there."""
    torch.manual_seed(0)
    expected = tensors_in(run(sample, *sample.build()))
    for place in range(len(tensors_in(sample.build()))):
        arguments = sample.build()
        moved = tensors_in(arguments)[place]
        arguments = map_tensors(lambda x, moved=moved: to_meta(x) if x is moved else x, arguments)
        torch.manual_seed(0)
        try:
            result = run(sample, *arguments)
        except RuntimeError as error:
            assert "meta" in str(error)
            continue
        for ours, real in zip(tensors_in(result), expected, strict=True):
            assert (ours.shape, ours.dtype) == (real.shape, real.dtype)
            if not (ours.is_meta or sample.uninitialized):
                assert torch.allclose(ours, real, equal_nan=True)
