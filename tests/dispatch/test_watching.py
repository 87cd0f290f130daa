"""Watching changes nothing, and C++ that is written by hand reads nothing behind the gate."""

import ctypes
import pickle
import threading
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

import rushlight as torch
from rushlight import _C, nn, optim
from rushlight import distributions as D
from rushlight._dispatch import primitives
from rushlight._dispatch.handlers import TRANSFORM, Handler
from rushlight.autograd import forward_ad
from rushlight.func import functionalize, jacrev, vmap
from rushlight.overrides import TorchFunctionMode
from rushlight.utils._python_dispatch import TorchDispatchMode


class Listing(Handler):
    rank = TRANSFORM

    def __init__(self):
        super().__init__()
        self.seen = []

    @staticmethod
    def rule_for(op):
        return lambda self, op, *args: self.seen.append(op.identifier) or op(*args)


class Refusing(Handler):
    rank = TRANSFORM

    @staticmethod
    def rule_for(op):
        return lambda self, op, *args: pytest.fail(f"another thread's {op.name} came here")


class PassingFunctions(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


class PassingOperators(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


@contextmanager
def on_another_thread(context):
    entered, finished = threading.Event(), threading.Event()

    def hold():
        with context:
            entered.set()
            finished.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    try:
        assert entered.wait(30)
        yield
    finally:
        finished.set()
        thread.join()


OPTIMIZERS = {
    "sgd_update": lambda params: optim.SGD(params, 0.1, momentum=0.9, weight_decay=0.1),
    "adam_update": lambda params: optim.AdamW(params, 0.1, amsgrad=True),
    "rmsprop_update": lambda params: optim.RMSprop(params, momentum=0.5, centered=True),
}
WATCHERS = {
    "handler": Listing,
    "native handler": _C._CountingHandler,
    "function mode": PassingFunctions,
    "dispatch mode": PassingOperators,
    "handler elsewhere": lambda: on_another_thread(Refusing()),
    "autocast elsewhere": lambda: on_another_thread(torch.autocast("cpu")),
    "tangents elsewhere": lambda: on_another_thread(forward_ad.dual_level()),
}


def trained(name, context):
    torch.manual_seed(0)
    params = [nn.Parameter(torch.randn(19)) for _ in range(2)]
    optimizer, x = OPTIMIZERS[name](params), torch.randn(5, 19)
    with context:
        for _ in range(3):
            optimizer.zero_grad()
            D.Normal(params[0], params[1].exp()).log_prob(x).sum().neg().backward()
            nn.utils.clip_grad_norm_(params, 0.7)
            nn.utils.clip_grad_value_(params, 0.1)
            optimizer.step()
    return [*params, *(x for state in optimizer.state.values() for x in state.values())]


@pytest.mark.parametrize("watcher", WATCHERS)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_gives_the_same_bits(name, watcher):
    watched, plain = trained(name, WATCHERS[watcher]()), trained(name, nullcontext())
    # A dispatch mode is shown the decompositions, which it computes with their own rounding.
    exact = {} if watcher == "dispatch mode" else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(watched, plain, **exact)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_handler_sees_the_steps_and_the_checks(name):
    trained(name, handler := Listing())
    # The first step makes the state, by the general path.
    assert handler.seen.count(name) == 2 * 2
    assert handler.seen.count("meets_constraint") == 3 * 3
    assert handler.seen.count("set_grad") == 3 * 2
    assert (
        handler.seen.count("clip_gradient_norm") == handler.seen.count("clip_gradient_value") == 3
    )


def stepped(name, start, grad):
    """Two steps, on a tensor that needs no history."""
    param = start.clone()
    optimizer = OPTIMIZERS[name]([param.detach()])
    for _ in range(2):
        optimizer.param_groups[0]["params"][0].grad = grad
        optimizer.step()
    return optimizer.param_groups[0]["params"][0]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_under_functionalize(name):
    start, grad = torch.linspace(-1, 1, 5), torch.linspace(2, 3, 5)
    found = functionalize(stepped)(name, start, grad)
    torch.testing.assert_close(found, stepped(name, start, grad))


def test_a_step_carries_tangents():
    param, grad, buffer = torch.ones(3), torch.ones(3), torch.zeros(3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(grad, torch.arange(3.0))
        assert _C._sgd_update(param, dual, buffer, 0.5, 0.9, 0.0, 0.0, False, False)
        assert forward_ad.unpack_dual(param).tangent.tolist() == [0, -0.5, -1]


def test_samples_are_clipped_and_stepped_each_by_itself():
    def update(param, grad):
        param, grad = param.clone(), grad.clone()
        norm = _C._clip_gradient_norm([grad], 1.0)
        assert _C._sgd_update(param, grad, None, 1.0, 0.0, 0.0, 0.0, False, False)
        return param, norm

    params, norms = vmap(update)(torch.zeros(2, 2), torch.tensor([[3.0, 4.0], [0.3, 0.4]]))
    torch.testing.assert_close(params, -torch.tensor([[0.6, 0.8], [0.3, 0.4]]))
    torch.testing.assert_close(norms, torch.tensor([5.0, 0.5]))


@pytest.mark.parametrize("watcher", WATCHERS)
def test_validation_holds_while_watched(watcher):
    with WATCHERS[watcher]():
        with pytest.raises(ValueError, match="scale"):
            D.Normal(0.0, torch.tensor([1.0, -1.0]))
        with pytest.raises(ValueError, match="support"):
            D.Uniform(torch.zeros(2), torch.ones(2)).log_prob(torch.tensor([0.5, 2.0]))


def test_validation_speaks_for_every_sample():
    def density(scale):
        return D.Normal(0.0, scale).log_prob(torch.zeros(()))

    assert vmap(density)(torch.tensor([1.0, 2.0])).shape == (2,)
    with pytest.raises(ValueError, match="scale"):
        vmap(density)(torch.tensor([1.0, -2.0]))


def _set(target, key, value):
    target[key] = value


# Each is given an integer with no dimensions, and needs its value.
READS = {
    "float": float,
    "int": int,
    "bool": bool,
    "complex": complex,
    "index": lambda x: [0, 1, 2][x],
    "range": range,
    "format": lambda x: f"{x:.1f}",
    "item": lambda x: x.item(),
    "tolist": lambda x: x.tolist(),
    "scalar argument": lambda x: torch.ones(2).add(1, alpha=x),
    "float argument": lambda x: nn.functional.layer_norm(torch.ones(2), (2,), eps=x),
    "dimension": lambda x: torch.ones(2, 2).sum(x),
    "size": lambda x: torch.ones(x, 2),
    "size in a list": lambda x: torch.ones(2).view([x, -1]),
    "Size": lambda x: torch.Size([x]),
    "slice bound": lambda x: torch.ones(3)[:x],
    "numpy": lambda x: x.numpy(),
    "array": np.asarray,
    "array of a list": lambda x: np.array([x]),
    "dlpack": np.from_dlpack,
    "capsule": torch.utils.dlpack.to_dlpack,
}
# These may keep it a tensor.
USES = {
    "tensor": torch.tensor,
    "tensor of a list": lambda x: torch.tensor([[x, 1]]),
    "as_tensor of a list": lambda x: torch.as_tensor([x, x]),
    "key": lambda x: torch.ones(3)[x],
    "key in a tuple": lambda x: torch.ones(3, 3)[0, x],
    "key in a list": lambda x: torch.ones(3, 3)[:, [x, 0]],
    "key of a write": lambda x: _set(torch.ones(3), x, 2.0),
    "written value": lambda x: _set(torch.ones(3), 0, x),
    "written list": lambda x: _set(torch.ones(3, 1), 0, torch.tensor([x])),
    "fill": lambda x: torch.ones(3).fill_(x),
    "full": lambda x: torch.full((2,), x),
    "operator": lambda x: 2 * x,
    "data": lambda x: x.data + 1,
    "iteration": lambda x: [each + 1 for each in x[None]],
    "module": lambda x: nn.ReLU()(x),
    "legacy constructor": lambda x: torch.LongTensor([x]),
}


class Following(Listing):
    """Lists the tensors among the arguments."""

    def note(self, op, *args):
        bounds = [each.stop for each in args if isinstance(each, slice)]
        self.seen += primitives.tensors_in([args, bounds])
        return op(*args)

    @staticmethod
    def rule_for(op):
        return Following.note


def hidden(value):
    """A wrapper that no handler knows, so that whatever needs its elements must raise."""
    return _C._make_wrapper(torch.Tensor, (), (), 0, torch.int64, [value], False)


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", [*READS, *USES])
def test_a_handler_sees_each_use_of_an_element(name):
    x = torch.tensor(1)

    with Following() as handler:
        (READS | USES)[name](x)
    assert any(each is x for each in handler.seen)


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", [*READS, *USES])
def test_no_use_gets_past_a_wrapper(name):
    with pytest.raises((RuntimeError, NotImplementedError, TypeError, BufferError)):
        (READS | USES)[name](hidden(1))


@pytest.mark.parametrize("name", READS)
def test_a_sample_has_no_value_to_read(name):
    def read(x):
        READS[name](x)
        return x

    with pytest.raises((RuntimeError, BufferError)):
        vmap(read)(torch.tensor([1, 1]))
    assert _C._handlers() == []


@pytest.mark.parametrize(
    "save", [pickle.dumps, lambda x: ctypes.c_int64.from_address(x.data_ptr())]
)
def test_a_sample_has_no_memory(save):
    with pytest.raises(RuntimeError):
        vmap(lambda x: save(x) and x)(torch.tensor([1, 1]))


def test_a_sample_prints_without_one_of_its_values_standing_for_all():
    texts = []
    vmap(lambda x: texts.append(repr(x)) or x)(torch.tensor([17, 23]))
    assert ("17" in texts[0]) == ("23" in texts[0])


def test_grad_is_read_and_set_through_the_gate():
    x = torch.ones(2, requires_grad=True)
    with Listing() as handler:
        x.grad = x.data
        x.data = x.grad
    assert handler.seen == ["get_data", "set_grad", "get_grad", "set_data"]


@pytest.mark.parametrize(
    "function",
    [
        lambda a: torch.linalg.solve(a, a.sin()),
        lambda a: torch.linalg.svdvals(a),
        lambda a: torch.linalg.lu(a).U,
        lambda a: torch.linalg.eigh(a + a.mT).eigenvectors.square(),
        lambda a: torch.view_as_real(torch.fft.rfft(a, 4099)[:, :2]),
    ],
)
def test_a_formula_takes_a_batch_of_gradients(function):
    a = torch.tensor([[2.0, 1.0, 0.5], [0.3, -1.0, 0.2], [0.1, 0.7, 4.0]], dtype=torch.float64)
    torch.testing.assert_close(jacrev(function)(a), torch.autograd.functional.jacobian(function, a))


def test_a_norm_that_overflows_is_clipped_under_a_dispatch_mode():
    from rushlight.utils._python_dispatch import TorchDispatchMode

    class Passing(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            return func(*args, **(kwargs or {}))

    weight = torch.zeros(4, requires_grad=True)
    weight.grad = torch.full((4,), 3e38)
    with Passing():
        torch.nn.utils.clip_grad_norm_([weight], 1)
    assert weight.grad.tolist() == [0.5] * 4
