import weakref

import pytest

import rushlight as torch
from rushlight.autograd import grad
from rushlight.autograd.graph import get_gradient_edge, saved_tensors_hooks
from rushlight.utils import checkpoint as checkpointing
from rushlight.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_anomaly_mode_names_the_forward_line_of_a_nan():
    x = leaf(0)
    with torch.autograd.set_detect_anomaly(True):
        y = x.sqrt() * 0
        with (
            pytest.warns(match=r"x\.sqrt"),
            pytest.raises(RuntimeError, match=r"SqrtBackward0.*nan"),
        ):
            y.backward()
    assert not torch.is_anomaly_enabled()
    with torch.autograd.set_detect_anomaly(True, check_nan=False):
        assert grad(x.sqrt() * 0, x)[0].isnan()


def test_gradient_edges_stand_for_tensors():
    x = leaf(2)
    middle = x * 3
    edge, y = get_gradient_edge(middle), middle + middle
    assert grad(y, edge, retain_graph=True)[0].item() == 2
    assert grad(edge, x, torch.ones(1))[0].item() == 3


def test_saved_tensor_hooks_keep_second_derivatives():
    x = leaf(0.5)
    with saved_tensors_hooks(torch.Tensor.tolist, lambda v: torch.tensor(v, dtype=torch.float64)):
        y = x.exp() * x
    (first,) = grad(y, x, create_graph=True)
    assert grad(first, x)[0].item() == pytest.approx((x.exp() * (x + 2)).item())


def test_an_unpack_hook_may_change_the_strides():
    x = leaf(0, 0, 0, 0)
    with saved_tensors_hooks(lambda t: t[:1].clone(), lambda first: first.expand(4)):
        y = x.softmax(0)
    assert grad(y[0], x)[0].tolist() == [3 / 16, -1 / 16, -1 / 16, -1 / 16]


@pytest.mark.parametrize(("value", "error"), [(torch.ones(5), RuntimeError), (3, TypeError)])
def test_an_unpack_hook_must_give_back_a_like_tensor(value, error):
    with saved_tensors_hooks(id, lambda packed: value):
        y = leaf(1).exp()
    with pytest.raises(error, match="unpack hook"):
        y.backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_frees_values_and_replays_random_numbers(reentrant):
    x, weight, hidden = leaf(1, 2, 3), leaf(0.5), []

    def block(x, scale):
        noisy = x * weight * torch.rand(3)
        hidden.append(weakref.ref(noisy))
        return noisy.sin().exp() * scale, "label"

    def gradients(run):
        torch.manual_seed(0)
        x.grad = weight.grad = None
        y = run(x, 2)[0]
        is_kept = hidden[-1]() is not None
        y.sum().backward()
        return is_kept, (x.grad.tolist(), weight.grad.tolist(), torch.rand(1).item())

    is_kept, expected = gradients(block)
    found = gradients(lambda *args: checkpoint(block, *args, use_reentrant=reentrant))
    assert is_kept and found == (False, expected) and len(hidden) == 3


def test_checkpoints_nest_and_have_second_derivatives():
    def inner(x):
        return checkpoint(torch.sin, x * x, use_reentrant=False)

    def nested(x):
        return checkpoint_sequential([inner, torch.exp, torch.tanh], 2, x, use_reentrant=False)

    assert torch.autograd.gradgradcheck(nested, leaf(0.3, 0.4))


def test_checkpoint_notices_a_second_run_that_differs():
    sizes = [3, 2]
    y = checkpoint(lambda x: x[: sizes.pop()].sin(), leaf(1, 2, 3), use_reentrant=False)
    with pytest.raises(CheckpointError):
        y.sum().backward()
    x = leaf(1) * 1
    y = checkpoint(torch.sin, x, use_reentrant=False)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


@pytest.mark.parametrize(("stops", "finishes"), [(True, 1), (False, 2)])
def test_the_early_stop_of_a_checkpoint_can_be_overridden(stops, finishes):
    finished = []

    def block(x):
        y = x.sin()
        finished.append(True)
        return y

    with checkpointing.set_checkpoint_early_stop(stops):
        y = checkpoint(block, leaf(1), use_reentrant=False, early_stop=not stops)
    y.backward()
    assert len(finished) == finishes


def test_the_helpers_that_reversible_layers_import():
    checkpointing.set_device_states(*checkpointing.get_device_states(leaf(1), "label"))
    with pytest.raises(RuntimeError, match="no accelerators"):
        checkpointing.set_device_states([0], [torch.get_rng_state()])
    with pytest.warns(UserWarning, match="None of the inputs"):
        checkpointing.check_backward_validity([torch.ones(1), 2])


def test_a_reentrant_checkpoint_leaves_other_gradients_alone():
    x, weight = leaf(1), leaf(2)
    y = checkpoint(lambda x: x * weight, x, use_reentrant=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        torch.autograd.grad(y, x)
    assert weight.grad is None
