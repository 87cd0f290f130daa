"""Helpers that people who write layers take from `nn`."""

import pickle

import pytest

import rushlight as rl
from rushlight import nn
from rushlight.nn import functional as F


def test_factory_kwargs_merges_both_spellings():
    given = {"dtype": rl.float64, "factory_kwargs": {"device": "cpu"}}
    assert nn.factory_kwargs(given) == {"dtype": rl.float64, "device": "cpu"}
    assert nn.factory_kwargs(None) == {}
    with pytest.raises(TypeError, match="unexpected"):
        nn.factory_kwargs({"size": 1})
    with pytest.raises(TypeError, match="device specified twice"):
        nn.factory_kwargs({**given, "device": "cpu"})


def test_the_override_protocol_is_in_functional():
    class Answering:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return args

    value = Answering()
    assert F.Tensor is rl.Tensor
    assert F.has_torch_function([value])
    assert F.has_torch_function_variadic(1, value)
    assert not F.has_torch_function_unary(rl.ones(1))
    assert F.handle_torch_function(len, [value], 3) == (3,)


def test_methods_of_module_go_by_its_path():
    for method in (nn.Module.state_dict, nn.Module.register_forward_hook):
        assert method.__module__ == nn.Module.__module__
        assert pickle.loads(pickle.dumps(method)) is method


def test_every_layer_is_exported():
    layers = {name for name, value in vars(nn.modules).items() if isinstance(value, type)}
    assert layers == set(nn.modules.__all__)


def test_pickles_that_name_data_parallel_by_its_package_open():
    assert pickle.loads(f"c{nn.parallel.__name__}\nDataParallel\n.".encode()) is nn.DataParallel
