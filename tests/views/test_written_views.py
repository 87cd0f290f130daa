"""What hooks and retained gradients see of a view that has been written to."""

import pytest

import rushlight as torch


def computed(*values):
    return torch.tensor(values, requires_grad=True) * 1


@pytest.mark.parametrize("retains_first", [True, False])
def test_a_retained_gradient_is_the_views_own(retains_first):
    base = computed(1.0, 2.0, 3.0)
    view = base[1:]
    steps = [view.retain_grad, view.exp_]
    for step in steps if retains_first else steps[::-1]:
        step()
    (2 * view.sum() + 100 * base.sum()).backward()
    assert view.grad.tolist() == [2, 2]


def test_grad_with_respect_to_a_written_view_leaves_out_the_base():
    base = computed(1.0, 2.0)
    view = base[:1].mul_(3)
    assert torch.autograd.grad(2 * view.sum() + 100 * base.sum(), view)[0].tolist() == [2]


@pytest.mark.parametrize("through", [lambda view: view, lambda view: view[:1]])
def test_a_hook_sees_only_uses_of_the_values_that_it_was_put_on(through):
    leaf, seen = torch.ones(3, requires_grad=True), []
    view = (leaf * 1)[:2]
    view.register_hook(lambda grad: seen.append(grad.tolist()))
    before = view.sum() * 5
    through(view).mul_(7)
    (before + through(view).sum()).backward()
    assert seen == [[5, 5]] and leaf.grad[0] == 12


def test_a_view_of_a_leaf_that_is_itself_a_view_refuses_writes():
    leaf = torch.ones(6).view(2, 3).requires_grad_()
    with pytest.raises(RuntimeError, match="view of a leaf"):
        leaf[0] = 2
    assert leaf.is_leaf and leaf.sum() == 6
