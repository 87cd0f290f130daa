"""The top-level names that load their definitions on first use."""

import inspect
import pickle
import subprocess
import sys
import textwrap

import pytest

import rushlight as rl
from rushlight._loading.exports import exports


def run(program):
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)


def test_importing_and_installing_load_none_of_them():
    run("""
        import sys, rushlight
        from rushlight._loading.exports import exports
        rushlight.install()
        assert not {module for module, *_ in exports()} & sys.modules.keys()
    """)


@pytest.mark.parametrize(("module", "kind", "spelling", "name"), list(exports()))
def test_each_export_is_defined_where_the_table_says(module, kind, spelling, name):
    export = getattr(rl.Tensor if kind == "only_methods" else rl, spelling)
    assert export.__doc__ and export.__name__ == name
    assert export.__wrapped__.__globals__["__name__"].startswith(module)
    assert inspect.signature(export).parameters
    assert pickle.loads(pickle.dumps(export)) is export
    assert (vars(rl.Tensor).get(spelling) is export) == kind.endswith("methods")


@pytest.mark.parametrize(
    "first_use",
    [
        "assert torch.pinverse(x).equal(x)",
        "assert x.qr().R.abs().equal(x)",
        "out = torch.empty(0); torch.matrix_power(x, 2, out=out); assert out.equal(x)",
        "assert 'out' in inspect.signature(torch.svd).parameters",
        "import pydoc; assert 'Vh' in pydoc.getdoc(torch.svd)",
        "assert type(x.as_subclass(type('Own', (torch.Tensor,), {})).pinverse()).__name__ == 'Own'",
        "assert inspect.isfunction(torch.load) and 'mmap' in inspect.getfullargspec(torch.load)[4]",
    ],
)
def test_any_use_may_be_the_first(first_use):
    run(f"import inspect, rushlight as torch; x = torch.eye(2); {first_use}")


def test_loading_keeps_early_references_and_patches():
    run("""
        import rushlight as torch
        from rushlight import qr, save
        torch.Tensor.svd = torch.svd = patch = object()
        qr(torch.eye(2)), torch.serialization.save
        assert (torch.qr, torch.save, torch.svd, torch.Tensor.svd) == (qr, save, patch, patch)
    """)
