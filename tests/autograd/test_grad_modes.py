import copy
import pickle

import pytest

import rushlight as torch


def test_contexts_nest_and_restore_after_an_exception():
    context = torch.no_grad()
    with pytest.raises(KeyError), context:
        with torch.enable_grad():
            assert torch.is_grad_enabled()
            with context:
                assert not torch.is_grad_enabled()
            assert torch.is_grad_enabled()
        assert not torch.is_grad_enabled()
        raise KeyError
    assert torch.is_grad_enabled()


def test_set_grad_enabled_acts_as_a_function_but_not_while_decorating():
    decorated = torch.set_grad_enabled(False)(torch.is_grad_enabled)
    assert torch.is_grad_enabled() and not decorated()
    torch.set_grad_enabled(False)
    off = torch.is_grad_enabled()
    torch.set_grad_enabled(mode=True)
    assert (off, torch.is_grad_enabled()) == (False, True)
    with pytest.raises(TypeError):
        torch.set_grad_enabled("no")


@pytest.mark.parametrize(
    "decorator", [torch.no_grad, torch.no_grad(), torch.inference_mode, torch.inference_mode()]
)
def test_decorators_keep_the_function_and_hold_only_inside_it(decorator):
    @decorator
    def probe(scale=1):
        """Its docstring."""
        return torch.ones(1, requires_grad=True) * scale

    assert not probe(scale=2).requires_grad and torch.is_grad_enabled()
    assert (probe.__name__, probe.__doc__) == ("probe", "Its docstring.")


def test_a_decorated_generator_is_inside_the_context_only_while_it_runs():
    seen = []

    @torch.no_grad()
    def body():
        try:
            seen.append((yield torch.is_grad_enabled()))
            yield
        except KeyError:
            yield torch.is_grad_enabled()
        finally:
            seen.append(torch.is_grad_enabled())

    generator = body()
    assert next(generator) is False and torch.is_grad_enabled()
    generator.send("sent")
    assert generator.throw(KeyError()) is False
    generator.close()
    assert seen == ["sent", False] and torch.is_grad_enabled()


def test_inference_tensors_stay_out_of_autograd():
    with torch.inference_mode():
        made = torch.ones(2)
        with torch.inference_mode(False):
            assert torch.is_grad_enabled() and not torch.ones(1).is_inference()
        assert torch.is_inference_mode_enabled()
    assert made.is_inference() and not torch.is_inference_mode_enabled()
    with pytest.raises(RuntimeError, match="saved for backward"):
        made * torch.ones(2, requires_grad=True)


def test_contexts_can_be_subclassed():
    class Frozen(torch.set_grad_enabled):
        def __init__(self, frozen, label):
            super().__init__(not frozen)
            self.label = label

    with Frozen(True, "x"):
        assert not torch.is_grad_enabled()
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize(
    ("make", "inside"),
    [
        (torch.no_grad, (False, False)),
        (torch.enable_grad, (True, False)),
        (torch.inference_mode, (False, True)),
        (lambda: torch.inference_mode(False), (True, False)),
        (lambda: torch.set_grad_enabled(False), (False, False)),
    ],
)
def test_a_copy_of_a_context_acts_only_once_it_is_entered(make, inside, duplicate):
    with (context := make()):
        pass
    twin = duplicate(context)
    assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
    with twin:
        assert (torch.is_grad_enabled(), torch.is_inference_mode_enabled()) == inside
    assert torch.is_grad_enabled()


def test_a_decorated_function_can_be_sent_to_a_worker():
    cloudpickle = pytest.importorskip("cloudpickle")
    act = torch.no_grad()(lambda x: x * 2)
    assert not pickle.loads(cloudpickle.dumps(act))(torch.ones(1, requires_grad=True)).requires_grad
