"""Libraries look inside the running transforms, and replace steps of `vmap`."""

import pytest
from rushlight._C._functorch import (
    TransformType,
    _add_batch_dim,
    _remove_batch_dim,
    current_level,
    get_interpreter_stack,
    get_unwrapped,
    is_batchedtensor,
    is_functorch_wrapped_tensor,
    maybe_get_level,
)

import rushlight as torch
from rushlight._functorch import vmap as steps


def test_the_running_transforms_and_their_tensors_can_be_inspected():
    batch, seen = torch.arange(6.0).view(2, 3), []

    def look(sample, dual):
        stack = get_interpreter_stack()
        assert torch._C._are_functorch_transforms_active()
        assert is_batchedtensor(sample) and maybe_get_level(sample) == stack[0].level()
        assert is_functorch_wrapped_tensor(dual) and not is_batchedtensor(dual)
        assert not is_functorch_wrapped_tensor(get_unwrapped(dual))
        seen.extend([[level.key() for level in stack], get_unwrapped(sample).tolist()])
        return sample * dual

    one = (torch.ones(3),)
    torch.vmap(lambda sample: torch.func.jvp(lambda dual: look(sample, dual), one, one))(batch)
    assert seen == [[TransformType.Vmap, TransformType.Jvp], batch.tolist()]
    assert get_interpreter_stack() is None and not torch._C._are_functorch_transforms_active()


def test_a_batch_can_be_entered_and_left_by_hand():
    columns, levels = torch.arange(6.0).view(3, 2), []

    def scale(factor):
        levels.append(current_level())
        scaled = _add_batch_dim(columns, 1, levels[0]) * factor
        assert _remove_batch_dim(scaled, levels[0], 2, 1).tolist() == [[0, 10], [2, 30], [4, 50]]
        with pytest.raises(ValueError, match="batch of 2"):
            _add_batch_dim(columns, 0, levels[0])
        return scaled.sum()

    assert torch.vmap(scale)(torch.tensor([1.0, 10.0])).tolist() == [6, 90]
    with pytest.raises(RuntimeError, match="no vmap is running"):
        _add_batch_dim(columns, 1, levels[0])


@pytest.mark.parametrize("chunk_size", [None, 2])
def test_a_replaced_step_may_keep_its_batches_between_calls(monkeypatch, chunk_size):
    kept, create = {}, steps._create_batched_inputs

    def create_once(dims, args, level, spec):
        key = level, args[0].data_ptr()
        if key not in kept:
            kept[key] = create(dims, args, level, spec)
        return kept[key]

    monkeypatch.setattr(steps, "_create_batched_inputs", create_once)
    x = torch.arange(12.0).view(3, 4).requires_grad_()
    mapped = torch.vmap(lambda v, c: {"y": v * v * c}, (1, None), 1, chunk_size=chunk_size)
    for _ in range(3):
        result = mapped(x, 2)["y"]
        assert result.equal(2 * x * x) and torch.autograd.grad(result.sum(), x)[0].equal(4 * x)
    assert len(kept) == (2 if chunk_size else 1)


def test_replaced_steps_nest(monkeypatch):
    unwrap, sizes = steps._unwrap_batched, []
    monkeypatch.setattr(steps, "_unwrap_batched", lambda *a: sizes.append(a[3]) or unwrap(*a))
    x = torch.arange(3.0)
    assert torch.vmap(lambda a: torch.vmap(lambda b: a - b)(x))(x).equal(x[:, None] - x)
    assert sizes == [3, 3]
