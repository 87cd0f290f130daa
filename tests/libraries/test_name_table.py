"""What PyTorch has and Rushlight lacks can be imported, and says so when it is used."""

import importlib
import pickle
import subprocess
import sys
import textwrap
import typing
import warnings
from types import ModuleType

import pytest

import rushlight as torch
from rushlight._compat import answers
from rushlight._compat.absent import is_unusable
from rushlight._loading import name_table


def under_the_alias(source):
    program = "import rushlight; rushlight.install(); import torch\n" + textwrap.dedent(source)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_module_and_class_imports_and_every_name_that_is_out_of_scope():
    under_the_alias("""
        import importlib, importlib.util
        from rushlight._compat.refusals import excluded_subject
        from rushlight._loading.name_table import names_in

        pending, count = ["torch"], 0
        while pending:
            name = pending.pop()
            if "tensorboard" in name and not importlib.util.find_spec("tensorboard"):
                continue
            module = importlib.import_module(name)
            for leaf, (kind, _) in names_in(name).items():
                if kind == "module":
                    pending.append(f"{name}.{leaf}")
                elif kind in ("class", "enum", "error", "protocol") or (
                    excluded_subject(name[6:]) and "." not in leaf
                ):
                    getattr(module, leaf)
                    count += 1
        assert count > 25000, count
    """)


def test_no_spelling_of_what_we_have_gives_a_stand_in():
    under_the_alias("""
        import importlib, importlib.util, pathlib, types
        from rushlight._compat.absent import is_unusable
        from rushlight._loading.name_table import has_module, names_in

        root, split = pathlib.Path(torch.__file__).parent, []
        for path in root.rglob("*.py"):
            name = ".".join(["torch", *path.relative_to(root).with_suffix("").parts])
            name = name.removesuffix(".__init__")
            if not has_module(name) or "tensorboard" in name:
                continue
            ours = dict(vars(importlib.import_module(name)))
            for leaf, (kind, detail) in names_in(name).items():
                if kind.startswith("from:torch") and detail and leaf in ours:
                    home = getattr(importlib.import_module(kind[5:]), detail, None)
                    if isinstance(home, type) and is_unusable(home) and home is not ours[leaf]:
                        split.append((name, leaf, kind))
        assert not split, split
    """)


def test_start_up_does_not_read_the_table():
    source = "import rushlight._loading.name_table as table; assert not table._offsets"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_the_modules_of_fast_calls_have_no_getattr():
    under_the_alias("""
        for module in torch, torch._C, torch.nn, torch.nn.functional, torch.linalg, torch.fft:
            assert "__getattr__" not in vars(module)
        assert not hasattr(torch, "quantize_per_tensor")
        assert not hasattr(torch.nn.functional, "scaled_mm")
        assert torch._C.Graph is torch.Graph and not isinstance(1, torch.Graph)
        assert {torch.per_tensor_affine: 1}[torch.per_tensor_affine]
        assert torch.export.ExportedProgram.__module__ == "torch.export"
    """)


def test_a_class_serves_types_but_has_no_instances():
    from rushlight.distributed.fsdp import FullyShardedDataParallel as Sharded
    from rushlight.distributed.fsdp.fully_sharded_data_parallel import FullyShardedDataParallel

    class Mine(Sharded[int], option=1):
        def __init__(self):
            super().__init__()

    assert Sharded is FullyShardedDataParallel is pickle.loads(pickle.dumps(Sharded))
    assert not isinstance(torch.nn.ReLU(), Sharded | None)
    for make in Sharded, Mine, lambda: Sharded.__new__(Sharded):
        with pytest.raises(NotImplementedError, match=r"fsdp\.FullyShardedDataParallel.*collect"):
            make()


def test_a_protocol_can_be_implemented():
    from rushlight.distributed.checkpoint.stateful import Stateful

    assert isinstance(type("Mine", (Stateful,), {})(), Stateful)


def test_errors_enumerations_constants_and_annotations_are_usable():
    from rushlight._dynamo.exc import TorchDynamoException
    from rushlight.distributed.fsdp import StateDictType

    from rushlight.jit import ScriptWarning
    from rushlight.nn.modules.module import _EXTRA_STATE_KEY_SUFFIX
    from rushlight.serialization import MAP_LOCATION

    assert issubclass(TorchDynamoException, RuntimeError)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ScriptWarning)
    assert StateDictType["FULL_STATE_DICT"] is StateDictType.FULL_STATE_DICT
    assert _EXTRA_STATE_KEY_SUFFIX == "_extra_state"
    assert type(None) in typing.get_args(MAP_LOCATION | None)


@pytest.mark.parametrize("use", [bool, len, iter, lambda x: x[0], lambda x: x()])
def test_another_object_raises_at_any_use(use):
    from rushlight.ao.quantization import default_qconfig
    from rushlight.distributed import group

    for value in default_qconfig, group.WORLD:
        with pytest.raises(NotImplementedError, match=repr(value)):
            use(value)


def test_another_spelling_gives_the_real_thing():
    from rushlight._functorch.apis import grad

    from rushlight.nn.modules.adaptive import Sequential
    from rushlight.nn.modules.dropout import F

    assert (F, grad) == (torch.nn.functional, torch.func.grad)
    assert Sequential is torch.nn.Sequential


def test_a_function_hides_from_probes_but_not_from_an_import_with_no_fallback():
    from rushlight._utils import _rebuild_qtensor

    with pytest.raises(NotImplementedError, match=r"torch\._utils\._rebuild_qtensor"):
        _rebuild_qtensor()
    assert not hasattr(torch._utils, "_rebuild_qtensor")
    assert getattr(torch._utils, "_rebuild_qtensor", None) is None
    try:
        from rushlight._utils import _rebuild_qtensor as found
    except ImportError:
        found = None
    assert found is None
    with pytest.raises(RuntimeError, match="_rebuild_qtensor"):
        torch._utils._rebuild_qtensor()


def test_what_pytorch_lacks_is_missing():
    assert not hasattr(torch.distributed, "no_such_name")
    for name in "no_such_module", "distributed.no_such_module", "hub.part", "ao=0":
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module(f"rushlight.{name}")


def test_a_star_import_gives_the_public_names():
    namespace = {}
    exec("from rushlight.distributed.fsdp import *", namespace)
    assert "MixedPrecision" in namespace and "_flat_param" not in namespace


@pytest.mark.parametrize("path", answers.ANSWERS)
def test_an_answer_is_at_its_names_home_and_is_reached(path):
    module, _, name = f"rushlight.{path}".rpartition(".")
    assert not name_table.names_in(module)[name][0].startswith("from:")
    assert getattr(importlib.import_module(module), name) is answers.ANSWERS[path]


def test_every_question_about_availability_has_its_answer():
    pending, asked = ["rushlight"], 0
    while pending:
        name = pending.pop()
        for leaf, (kind, _) in name_table.names_in(name).items():
            if kind == "module" and not leaf.startswith("_"):
                pending.append(f"{name}.{leaf}")
            elif leaf in ("is_available", "is_built", "is_initialized") and kind == "function":
                assert getattr(importlib.import_module(name), leaf)() is (name == "rushlight.cpu")
                asked += 1
    assert asked > 20


def test_settings_keep_their_values_and_can_be_patched():
    from rushlight._inductor import config

    assert isinstance(config, ModuleType) and config.triton.cudagraphs is False
    limit = torch._dynamo.config.recompile_limit
    with config.patch({"triton.cudagraphs": True}), torch._dynamo.config.patch(recompile_limit=1):
        assert config.triton.cudagraphs and torch._dynamo.config.recompile_limit == 1
    assert not config.triton.cudagraphs and torch._dynamo.config.recompile_limit == limit
    assert config.patch("debug", True)(lambda: config.debug)() and not config.debug
    with pytest.raises(AttributeError, match="no_such_setting"), config.patch(no_such_setting=1):
        pass


def test_hints_change_nothing():
    def double(x):
        return 2 * x

    x = torch.ones(2)
    torch._dynamo.mark_dynamic(x, 0)
    torch._dynamo.graph_break()
    with torch.compiler.set_stance("force_eager"):
        assert torch.compiler.nested_compile_region(double)(x).tolist() == [2, 2]
    assert not is_unusable(torch._dynamo.mark_static_address)


def test_a_decorator_that_we_lack_stops_its_function_and_not_the_import(tmp_path, monkeypatch):
    (tmp_path / "decorated_library.py").write_text(
        "from rushlight.distributed.rpc.functions import async_execution\n"
        "@async_execution\n"
        "def remote(): return 1\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    library = importlib.import_module("decorated_library")
    for use in library.remote, lambda: library.async_execution(lambda: 1):
        with pytest.raises(NotImplementedError, match="async_execution"):
            use()


def test_the_keys_of_autocast_can_be_excluded():
    under_the_alias("""
        from torch._C import DispatchKey, DispatchKeySet, _ExcludeDispatchKeyGuard

        keys = DispatchKeySet(DispatchKey.AutocastCPU) | DispatchKeySet(DispatchKey.AutocastCUDA)
        x = torch.ones(2, 2)
        with torch.autocast("cpu"):
            with _ExcludeDispatchKeyGuard(keys):
                assert (x @ x).dtype == torch.float32
            assert (x @ x).dtype == torch.bfloat16
        assert keys.has(DispatchKey.AutocastCPU) and not (keys - keys).has(DispatchKey.AutocastCPU)
    """)
