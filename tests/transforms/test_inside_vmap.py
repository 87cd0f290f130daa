"""What a function sees and may do under `vmap`."""

import itertools

import pytest

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.func import functionalize, grad, jacrev, vmap
from rushlight.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    yield
    assert not torch._C._handlers()


def looped(function, *batches):
    return torch.stack([function(*row) for row in zip(*batches, strict=True)])


def test_the_function_runs_once_at_any_depth():
    shapes, x = [], torch.randn(2, 3, 4, 5)
    found = vmap(vmap(vmap(lambda a: shapes.append(a.shape) or a.softmax(0), 1), 1), 3)(x)
    assert shapes == [(2,)]
    assert_close(found, x.softmax(0).permute(3, 1, 2, 0))


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda a: a if a.sum() > 0 else -a, "torch.where"),
        (lambda a: a * a[0].item(), "item"),
        (lambda a: a[a > 0], "mask"),
        (lambda a: a.numpy(), "numpy"),
        (lambda a: a.untyped_storage(), "one sample"),
        (lambda a: torch.zeros(3).add_(a), "new_zeros"),
        (lambda a: torch.zeros(3).__setitem__(0, a[0]), "new_zeros"),
        (lambda a: (a * torch.ones(3, requires_grad=True)).sum().backward(), "func.grad"),
        (torch.rand_like, "randomness"),
    ],
)
def test_a_refusal_says_what_to_write(function, advice):
    with pytest.raises(RuntimeError, match=advice):
        vmap(function)(torch.randn(4, 3))


def test_a_sample_that_escapes_is_refused_even_by_a_later_map():
    kept, x = [], torch.randn(4, 3)
    vmap(lambda a: kept.append(a) or a)(x)
    for use in (lambda: kept[0] + 1, lambda: vmap(lambda a: a + kept[0])(x)):
        with pytest.raises(RuntimeError, match="escaped"):
            use()


def test_a_sample_prints_its_batch():
    texts = []
    vmap(lambda a: texts.append(repr(a)) or a)(torch.tensor([1.0, 2.0]))
    assert "tensor([1., 2.])" in texts[0]


KEYS = [
    lambda i, j: (i,),
    lambda i, j: (slice(None), i, j),
    lambda i, j: (i, slice(1, None), j),
    lambda i, j: (0, slice(None), i),
    lambda i, j: (i[0], slice(None), j),
    lambda i, j: (..., i[:, None], j),
    lambda i, j: (None, i[0], ..., j[1]),
    lambda i, j: ([2, 0], slice(None), j),
    lambda i, j: (torch.tensor([True, False, True]), j),
    lambda i, j: (slice(None), i, None, j - 3),
]


@pytest.mark.parametrize("key", KEYS)
def test_reading_and_writing_by_index(key):
    table, i = torch.randn(5, 3, 3, 3), torch.rand(2, 5, 3).argsort(-1)[..., :2]

    def read(a, p, q):
        return a[key(p, q)]

    def write(a, p, q):
        result = a + (p + q).sum() * 0
        result[key(p, q)] = read(a, p, q) * 2
        return result

    for function, dims in itertools.product((read, write), itertools.product((0, None), repeat=3)):
        if any(dim is not None for dim in dims):
            given = [x if dim == 0 else x[0] for x, dim in zip((table, *i), dims, strict=True)]
            rows = [x if d == 0 else [x] * 5 for x, d in zip(given, dims, strict=True)]
            assert_close(vmap(function, dims)(*given), looped(function, *rows))


def test_a_number_goes_under_each_samples_own_mask():
    def function(a):
        a = a.clone()
        a[a < 0] = 0
        a[:, a[0] > 0] = torch.tensor(7.0)
        return a

    x = torch.randn(4, 2, 3)
    assert_close(vmap(function)(x), looped(function, x))


def test_a_tensor_of_samples_is_a_sample():
    x = torch.randn(4, 2)
    found = vmap(lambda a: torch.tensor([[a[0], 1.0], [2, a[1]]]))(x)
    assert_close(found, looped(lambda a: torch.tensor([[a[0], 1.0], [2, a[1]]]), x))


def test_mapped_running_statistics_are_updated_in_place():
    x, mean, variance = torch.randn(4, 5, 3), torch.zeros(3, 4).t(), torch.ones(4, 3)
    vmap(lambda *own: F.batch_norm(*own, training=True, momentum=1))(x, mean, variance)
    assert_close((mean, variance), (x.mean(1), x.var(1)))


@pytest.mark.parametrize("chunk_size", [None, 2])
def test_the_same_draw_reaches_every_chunk(chunk_size):
    found = vmap(nn.Dropout(), randomness="same", chunk_size=chunk_size)(torch.ones(5, 40))
    assert (found == found[0]).all() and set(found[0].tolist()) == {0, 2}


def test_different_draws_in_place_and_of_permutations():
    def function(a):
        return a.clone().uniform_(), torch.randperm(20), F.dropout(torch.ones(40))

    for part in vmap(function, randomness="different")(torch.zeros(2, 5)):
        assert not part[0].equal(part[1])


def test_the_gradient_for_a_shared_argument_is_not_summed_over_the_batch():
    def loss(w, x):
        # A branch on what all samples share, and a write to what was made of it.
        scale = w.exp() if w.sum() > 0 else w.cos()
        first = (scale * x).sum()
        return first * (scale.clone().mul_(w) @ x)

    w, x = torch.rand(3), torch.randn(4, 3)
    for derivative in (grad(loss), jacrev(jacrev(lambda w, x: w.sin() * (w @ x)))):
        assert_close(vmap(derivative, (None, 0))(w, x), looped(derivative, [w] * 4, x))


def test_nested_maps_each_keep_their_gradients_apart():
    gradient = grad(lambda w, x, y: ((w * x).sin() * (w.exp() @ y)).sum())
    w, x, y = torch.randn(3), torch.randn(4, 3), torch.randn(2, 3)
    found = vmap(vmap(gradient, (None, 0, None)), (None, None, 0))(w, x, y)
    assert_close(found, looped(lambda b: looped(lambda a: gradient(w, a, b), x), y))


def test_autograd_grad_under_a_map():
    w, x = torch.randn(3, requires_grad=True), torch.randn(4, 3)
    y = w.sin()
    assert_close(vmap(lambda v: torch.autograd.grad(y, w, v)[0])(x), x * w.cos())
    assert_close(vmap(lambda a: torch.autograd.grad(w.sin() @ a, w)[0])(x), x * w.cos())


def test_a_hook_sees_one_samples_gradient():
    def loss(a):
        hidden = a * 3
        hidden.register_hook(lambda g: g / g.norm())
        return hidden.square().sum()

    x = torch.randn(4, 3)
    assert_close(vmap(grad(loss))(x), 3 * F.normalize(x))


def fill(x):
    out = torch.zeros(2, 3)
    row = out[1]
    out[0] = x
    row.add_(x).mul_(2)
    out[:, 0].sin_()
    torch.add(row, 1, out=out[0])
    return out + row


@pytest.mark.parametrize("remove", ["mutations", "mutations_and_views"])
def test_functionalize_lets_a_sample_be_written_to_a_new_tensor(remove):
    x = torch.randn(4, 3)
    assert_close(vmap(functionalize(fill, remove=remove))(x), looped(fill, x))


def test_functionalize_writes_only_at_the_end_and_only_to_what_outlives_it():
    writes = []

    class Watch(torch._dispatch.handlers.Handler):
        @staticmethod
        def rule_for(op):
            return (
                (lambda _, op, *args: writes.append(op.name) or op(*args)) if op.mutates else None
            )

    def function(x):
        x[1:].mul_(2)
        return x.clone().add_(1).relu_()

    x = torch.tensor([1.0, -2.0, 3.0])
    with Watch():
        result = functionalize(function)(x)
    assert (result.tolist(), x.tolist(), writes) == ([2, 0, 7], [1, -4, 6], ["copy_"])
