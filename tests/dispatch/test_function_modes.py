import threading
from inspect import isdatadescriptor

import pytest
from support.operations import SAMPLES
from support.operations.oracle import pytorch

import rushlight
import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore")


def logging(library, log):
    class Mode(library.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            log.append(func)
            return func(*args, **(kwargs or {}))

    return Mode()


def is_public_call(sample):
    return not (sample.bookkeeping or sample.around or sample.name.startswith("_C._"))


@pytest.mark.parametrize("sample", list(filter(is_public_call, SAMPLES)), ids=str)
def test_a_mode_is_offered_each_operation_once_and_whole(sample):
    args, kwargs = sample.build()
    with logging(torch, log := []):
        sample.function(*args, **kwargs)
    (offered,) = log
    if isdatadescriptor(sample.operation):
        assert offered.__self__ is sample.operation
    else:
        # An alias is offered under its first name, with the same help.
        assert offered.__doc__ == sample.operation.__doc__


EXPRESSIONS = """
    float(x); int(x); bool(x); [1, 2][i]; x.data; x.grad; setattr(x, "grad", None); x.T; repr(x);
    setattr(x, "data", x); setattr(x, "requires_grad", True); x.size(); 1 in v; 1 - x; 1 + x; -x;
    v @ v; v[0]; v.__setitem__(0, 1); x.__iadd__(1); torch.tensor(1); w.sum().backward();
    torch.autograd.grad(w.sum(), w); torch.nn.functional.dropout(x); torch.ops.aten.neg(x);
    torch.ops.aten.cat.default([v, v]); i == i; i & i; i | 1; i // i; i / i; i << i; i.__ixor__(i);
    torch.nn.init.kaiming_uniform_(v[None]); torch.nn.init.constant_(v, 1)
"""


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.split(";")])
def test_a_mode_is_offered_what_pytorchs_is(expression):
    def offered(library):
        names = {"torch": library, "x": library.ones(()), "i": library.tensor(1)}
        names |= {"v": library.ones(2), "w": library.ones(2, requires_grad=True)}
        with logging(library, log := []):
            eval(expression, names)
        return [func.__name__ for func in log]

    assert offered(rushlight) == offered(pytorch())


def test_a_mode_sees_only_its_own_thread():
    thread = threading.Thread(target=torch.ones, args=[1])
    with logging(torch, log := []):
        thread.start()
        thread.join()
    assert log == []
