"""One hook over several tensors."""

import weakref

import pytest

import rushlight as rl
from rushlight.autograd.graph import register_multi_grad_hook
from rushlight.utils.checkpoint import checkpoint


def calls_in_partial_passes(torch, mode):
    a, b, unused = (torch.ones(2, requires_grad=True) for _ in range(3))
    doubled, (first, second) = a * 2, (b * 3).unbind()
    calls = []

    def record(grads):
        listed = grads if mode == "all" else [grads]
        calls.append([None if grad is None else grad.tolist() for grad in listed])

    tensors = (a, b, unused, doubled, first, second, a)
    handle = torch.autograd.graph.register_multi_grad_hook(tensors, record, mode=mode)
    y = doubled.sum() + first
    y.backward(retain_graph=True)
    y.backward(inputs=[b], retain_graph=True)
    torch.autograd.grad(y, doubled, retain_graph=True)
    handle.remove()
    y.backward()
    return calls


@pytest.mark.parametrize("mode", ["all", "any"])
def test_partial_passes_match_pytorch(mode):
    calls = calls_in_partial_passes(rl, mode)
    assert len(calls) == 3
    assert calls == calls_in_partial_passes(pytest.importorskip("torch"), mode)


def test_a_nested_pass_has_a_call_of_its_own():
    a, b = (rl.ones((), requires_grad=True) for _ in range(2))
    calls, doubled = [], a * 2
    inner = checkpoint(lambda x: x * b, doubled, use_reentrant=True)
    register_multi_grad_hook(
        (a, b, inner), lambda grads: calls.append([g and g.item() for g in grads])
    )
    inner.backward()
    assert calls == [[None, 2, None], [2, None, 1]]


def test_a_failed_pass_does_not_disturb_the_next():
    x = rl.ones((), requires_grad=True)
    y, calls = x * 2, []
    z = y * 3
    register_multi_grad_hook((x, z), lambda grads: calls.append([grad.item() for grad in grads]))
    with y.register_hook(lambda grad: 1 / 0):
        for _ in range(100):
            with pytest.raises(ZeroDivisionError):
                z.backward(retain_graph=True)
    z.backward()
    assert calls == [[6, 1]]


def test_the_hook_keeps_nothing_alive():
    x = rl.ones((), requires_grad=True)
    y = x * 2
    register_multi_grad_hook((x, y), print)
    alive = weakref.ref(x)
    del x, y
    assert alive() is None


def test_bad_arguments():
    with pytest.raises(ValueError, match="mode"):
        register_multi_grad_hook([], print, mode="some")
    with pytest.raises(AssertionError, match="require grad"):
        register_multi_grad_hook([rl.ones(1)], print)
