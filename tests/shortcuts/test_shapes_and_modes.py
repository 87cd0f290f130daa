"""The native paths for shapes and for a module's mode agree with the general ones."""

import abc
import itertools
import operator
from typing import Generic, TypeVar

import pytest

import rushlight as torch
from rushlight import _C, nn


def test_shapes_broadcast_alike_as_tuples_and_as_lists():
    shapes = [
        (),
        (0,),
        (1,),
        (3,),
        (2, 1),
        (1, 3),
        (2, 0),
        (-1,),
        torch.Size([4, 1, 1]),
        (2**40, 1),
    ]

    def outcome(arguments):
        try:
            result = torch.broadcast_shapes(*arguments)
        except (RuntimeError, ValueError) as error:
            return type(error)
        return type(result), result

    for count in range(4):
        for chosen in itertools.product(shapes, repeat=count):
            assert outcome(chosen) == outcome(map(list, chosen))
    assert _C._broadcast_sizes(((2, 1), (3,))) == (2, 3)


@pytest.mark.parametrize("join", [operator.add, operator.iadd, operator.concat])
def test_a_size_joins_only_tuples_of_integers(join):
    size = torch.Size([2, 3])
    assert repr(join(size, (4,))) == "torch.Size([2, 3, 4])"
    assert repr((4,) + size) == "torch.Size([4, 2, 3])"  # noqa: RUF005
    for other in ([4], 4, ("a",)):
        with pytest.raises(TypeError):
            join(size, other)


def test_a_later_base_keeps_the_native_switch_unless_it_sets_attributes():
    class Typed(nn.Module, abc.ABC, Generic[TypeVar("T")]):
        pass

    class Watcher:
        def __setattr__(self, name, value):
            seen.append((name, value))
            super().__setattr__(name, value)

    class Watched(nn.Module, Watcher, abc.ABC):
        pass

    seen, module = [], Typed()
    assert _C._set_training(module, False)
    assert not module.training
    module.child = Watched()
    assert not module.eval().child.training
    assert seen == [("training", False)]


def test_a_missing_attribute_is_refused_alike():
    module = nn.Linear(1, 1)
    for read in (getattr, nn.Module.__getattr__):
        with pytest.raises(AttributeError, match=r"^'Linear' object has no attribute 'gain'$"):
            read(module, "gain")
