"""Names that libraries touch on their way to eager, dense work on the CPU."""

import pytest

import rushlight as torch


def test_nothing_is_traced_or_accelerated():
    answers = []
    torch.jit.trace(lambda x: answers.append(torch._C._get_tracing_state()), torch.ones(1))
    assert answers == [None] and not torch._C._is_tracing()
    assert not (torch._C._has_cuda or torch._C._has_cudnn or torch._C._has_mps)


def test_usage_events_are_strings():
    assert torch._C._log_api_usage_once("library.Class") is None
    with pytest.raises(TypeError, match="takes a str"):
        torch._C._log_api_usage_once(3)


def test_private_decorators_leave_functions_alone():
    from rushlight._dynamo import allow_in_graph, disable
    from rushlight._jit_internal import _copy_to_script_wrapper

    assert _copy_to_script_wrapper(len) is allow_in_graph(len) is disable(len) is len
    assert not torch._dynamo.is_compiling() and not torch._jit_internal.is_scripting()


def test_every_tensor_is_dense():
    x = torch.ones(2, 3)
    assert x.to_dense() is x and x.to_dense(torch.float64).dtype is torch.float64
    assert (x.dense_dim(), x.sparse_dim()) == (2, 0)


def test_cdata_identifies_the_tensor_and_not_its_memory():
    weight = torch.nn.Parameter(torch.ones(2))
    address, view = weight._cdata, weight.detach()
    weight.data = torch.zeros(3)
    assert weight._cdata == address != view._cdata


def test_a_size_is_a_container_of_leaves():
    from rushlight.utils._pytree import tree_leaves, tree_map

    assert tree_leaves([torch.Size([2, 3])]) == [2, 3]
    assert tree_map(str, torch.Size([2, 3])) == ("2", "3")


def test_the_arguments_of_to_are_parsed():
    parse, cpu = torch._C._nn._parse_to, torch.device("cpu")
    assert parse("cpu") == (cpu, None, False, None)
    assert parse(torch.half, True) == (None, torch.half, True, None)
    assert parse(torch.ones(1), non_blocking=True) == (cpu, torch.float32, True, None)
    assert parse(memory_format=torch.channels_last) == (None, None, False, torch.channels_last)


def test_scripted_types_have_no_instances():
    assert not isinstance(torch.jit.script(torch.nn.ReLU()), torch.ScriptModule)
    with pytest.raises(NotImplementedError, match="ScriptModule"):
        torch.ScriptModule()
    assert isinstance(torch.Tensor, torch._C._TensorMeta)


def test_collectives_import_and_refuse():
    from rushlight.distributed import ReduceOp, all_reduce

    with pytest.raises(ValueError, match=r"distributed\.all_reduce"):
        all_reduce(torch.ones(1), ReduceOp.SUM)
