"""What libraries ask about the build before they use it."""

import itertools
import operator
from typing import Any

import numpy as np
import pytest

import rushlight as rl
from rushlight._core.constants import DTYPES


def test_version_compares_as_a_version():
    packaging = pytest.importorskip("packaging.version")
    own = packaging.Version(str(rl.__version__))
    others = ["2.8", "2.13", "2.13.0+cpu", "2.13.0rc1", "2.13.0.post1", "2.14.0.dev20260101", "10"]
    for other in others:
        for compare in (operator.lt, operator.le, operator.eq, operator.ne, operator.gt):
            assert compare(rl.__version__, other) == compare(own, packaging.Version(other))
    assert (2, 9) < rl.__version__ < (2, 14)
    assert rl.__version__ != "parrots"


@pytest.mark.parametrize("spelling", ["2.1.0RC1", "2.1-c1", "v2.1.0_preview.1", " 0!2.1rc01\n"])
def test_every_spelling_of_a_version_is_the_same_version(spelling):
    assert rl.torch_version.TorchVersion("2.1.0rc1") == spelling
    assert spelling < rl.__version__ < "1!0.1"


def test_labels_of_versions_are_ordered():
    texts = ["2.0.dev1", "2.0.dev2", "2.0a1.dev1", "2.0a1", "2.0rc2", "2.0rc10", "2.0"]
    texts += ["2.0.post1.dev1", "2.0.post1", "2.0.post2"]
    versions = [rl.torch_version.TorchVersion(text) for text in texts]
    assert all(earlier < later for earlier, later in itertools.pairwise(versions))


@pytest.mark.parametrize("name", [n for n in DTYPES if n not in ("bool", "float4_e2m1fn_x2")])
def test_limits_of_dtypes_are_pytorchs(name):
    torch = pytest.importorskip("torch")
    kind, extra = ("iinfo", []) if "int" in name else ("finfo", ["eps", "tiny", "resolution"])
    read = operator.attrgetter("min", "max", "bits", "dtype", *extra)
    ours, theirs = (getattr(library, kind)(getattr(library, name)) for library in (rl, torch))
    assert read(ours) == read(theirs)


def test_limits_need_the_right_kind_of_dtype():
    for kind, dtype in [(rl.finfo, rl.int32), (rl.iinfo, rl.float32), (rl.iinfo, rl.bool)]:
        with pytest.raises(TypeError):
            kind(dtype)


@pytest.mark.parametrize(
    "question",
    [
        "cuda.is_available", "cuda.device_count", "backends.mps.is_available",
        "backends.cudnn.is_available", "distributed.is_available", "jit.is_tracing",
        "compiler.is_compiling", "accelerator.is_available", "is_autocast_enabled",
    ],
)  # fmt: skip
def test_absent_things_say_so(question):
    assert not operator.attrgetter(question)(rl)()


def test_using_absent_things_raises():
    for use in (rl.cuda.synchronize, rl.ones(1).cuda):
        with pytest.raises(AssertionError, match="CPU"):
            use()
    with pytest.raises(NotImplementedError):
        rl.jit.load("cpu")
    for use in (rl.cuda.Event, rl.SymInt):
        with pytest.raises(RuntimeError, match=rf"^torch\.(cuda\.)?{use.__name__} is not"):
            use()


def test_mixed_precision_recipe_runs_at_full_precision():
    weight = rl.ones(1, requires_grad=True)
    with pytest.warns(UserWarning, match="disabling"):
        scaler, region = rl.cuda.amp.GradScaler(), rl.autocast("cuda")
    with region, rl.autocast("cpu", enabled=False):
        loss = (weight * 3).sum()
    scaler.scale(loss).backward()
    scaler.step(rl.optim.SGD([weight], lr=1))
    assert weight.item() == -2


def test_compilers_run_their_argument_eagerly():
    def double(x):
        return x * 2

    forms = [rl.compile(double), rl.compile(mode="default")(double), rl.jit.script(double)]
    forms += [
        rl.jit.trace(double, rl.ones(1)),
        rl.jit.ignore()(double),
        rl.compiler.disable(double),
    ]
    assert [form(rl.ones(1)).item() for form in forms] == [2] * 6
    assert rl.jit.isinstance({"a": [rl.ones(1)]}, dict[str, list[rl.Tensor]] | None)
    assert rl.jit.isinstance({"a": 1}, dict[str, Any])
    assert not rl.jit.isinstance([1.0], list[int])


def test_switches_are_read_back():
    rl.set_deterministic_debug_mode("warn")
    assert rl.are_deterministic_algorithms_enabled() and rl.get_deterministic_debug_mode() == 1
    rl.use_deterministic_algorithms(False)
    assert rl.get_deterministic_debug_mode() == 0
    with rl.backends.cudnn.flags(benchmark=True):
        assert rl.backends.cudnn.benchmark
    assert not rl.backends.cudnn.benchmark


def test_arrays_are_operands_on_either_side():
    tensor, array = rl.tensor([1.0, 2.0]), np.array([3.0, 5.0])
    for compute in (operator.add, operator.sub, operator.mul, operator.truediv, operator.lt):
        for pair in ((tensor, array), (array, tensor)):
            result = compute(*pair)
            assert isinstance(result, rl.Tensor)
            assert result.tolist() == compute(*map(np.asarray, pair)).tolist()
