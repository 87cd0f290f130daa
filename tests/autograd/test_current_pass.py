"""What a hook can learn about the backward pass that runs it."""

import pytest

import rushlight as torch
from rushlight import _C


def test_a_hook_can_ask_about_the_pass_that_runs_it():
    x, unwanted = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    left, right, elsewhere, seen = x * 2, unwanted * 2, x * 3, []

    def look(_):
        seen.append(_C._current_graph_task_id())
        torch.autograd.grad(elsewhere, x, x)
        seen.append(_C._current_graph_task_id())
        seen.extend(_C._will_engine_execute_node(t.grad_fn) for t in (left, right, elsewhere))

    elsewhere.register_hook(lambda _: seen.append(_C._current_graph_task_id()))
    total = (left + right).sum()
    total.register_hook(look)
    total.backward(inputs=[x])
    outer, inner, outer_again, *comes = seen
    assert -1 != outer == outer_again != inner
    assert comes == [True, False, False]
    assert _C._current_graph_task_id() == -1
    with pytest.raises(RuntimeError, match="during a backward pass"):
        _C._will_engine_execute_node(left.grad_fn)


def test_a_hook_can_ask_whether_its_pass_has_inputs():
    x, seen = torch.ones((), requires_grad=True), []
    x.register_hook(lambda _: seen.append(_C._is_checkpoint_valid()))
    (x * 2).backward()
    (x * 2).backward(inputs=[x])
    torch.autograd.grad(x * 2, x)
    assert [*seen, _C._is_checkpoint_valid()] == [True, False, False, True]
