"""The paths by which pickles name functions and classes: today's, and those of earlier releases."""

import importlib
import inspect
import io
import pickle
import pickletools
import pkgutil
import subprocess
import sys

import pytest
from support.public_modules import importable_public_modules

import rushlight as rl
from rushlight._loading.moved_names import MOVED, moved_from

# Builds `values`, with whichever library `torch` is.
STORED = """
import torch
from torch import nn
F, D = nn.functional, torch.distributions
torch.manual_seed(0)
x = torch.rand(2, 4, 4)
layers = [
    nn.TransformerEncoderLayer(4, 2, 8), nn.TransformerEncoderLayer(4, 1, 8, activation="gelu"),
    nn.Sequential(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4), nn.LayerNorm(4), nn.PReLU()), nn.GRU(4, 4),
    nn.LSTM(4, 4), nn.utils.spectral_norm(nn.Linear(4, 4)),
]
functions = [
    F.relu, F.logsigmoid, F.softplus, F.normalize, torch.linalg.det, torch.linalg.pinv,
    torch.special.entr, torch.special.bessel_j0, torch.fft.fftshift, torch.pinverse, torch.diff,
    torch.Tensor.to_dense, torch.Tensor.rad2deg, D.AffineTransform(1.0, 2.0).inv,
    D.Normal(x, 2.0).log_prob, D.LogNormal(x, 2.0).log_prob,
]
optimizer = torch.optim.Adafactor(layers[0].parameters())
others = [
    optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 2), torch.no_grad(), torch.strided,
    torch.inference_mode(False), x.max(0), torch.save, nn.utils.rnn.pack_sequence(list(x)),
]
values = x, [*(layer.eval() for layer in layers), *functions], others
"""


def results(x, callables, others):
    outputs = [each(x) for each in callables]
    first = [(each[0] if isinstance(each, tuple) else each).detach().flatten() for each in outputs]
    return [number for each in first for number in each.tolist()], [
        type(x).__name__ for x in others
    ]


def assert_opens_alike(found):
    namespace = {}
    exec(
        STORED.replace("import torch", "import rushlight as torch").replace(
            "from torch", "from rushlight"
        ),
        namespace,
    )
    (numbers, kinds), (expected, expected_kinds) = results(*found), results(*namespace["values"])
    assert numbers == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert kinds == [kind.replace("LazyFunction", "function") for kind in expected_kinds]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize(
    "writer", ["pickle.dump(values, file, {})", "torch.save(values, file, pickle_protocol={})"]
)
def test_what_is_stored_under_the_alias_works_in_pytorch(writer, protocol):
    torch = pytest.importorskip("torch")
    program = f"{STORED}import pickle, sys; file = sys.stdout.buffer; {writer.format(protocol)}"
    command = [sys.executable, "-m", "rushlight", "-c", program]
    data = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    is_checkpoint = "save" in writer
    assert_opens_alike(
        torch.load(io.BytesIO(data), weights_only=False) if is_checkpoint else pickle.loads(data)
    )


def public_definitions(name):
    module = importlib.import_module(name)
    spaces = [module, rl.Tensor] if module is rl else [module]
    for value in (value for space in spaces for key, value in vars(space).items() if key[0] != "_"):
        is_definition = inspect.isroutine(value) or inspect.isclass(value)
        if is_definition and str(getattr(value, "__module__", "")).startswith("rushlight"):
            yield value


def exists_in_pytorch(module, name):
    try:
        pickle.loads(f"ctorch{module.removeprefix('rushlight')}\n{name}\n.".encode())
    except (ImportError, AttributeError):
        return False
    return True


@pytest.mark.parametrize("name", list(importable_public_modules()))
def test_a_pickle_names_a_public_path_or_one_of_pytorchs(name):
    pytest.importorskip("torch")
    private = set()
    for value in public_definitions(name):
        data = pickle.dumps(value, 2)
        assert pickle.loads(data) is value
        paths = (
            text.split() for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL"
        )
        private |= {
            ".".join(path) for path in paths if "._" in path[0] and not exists_in_pytorch(*path)
        }
    assert private == set()


@pytest.mark.parametrize("module", MOVED)
def test_each_path_of_an_earlier_release_leads_to_the_public_name(module):
    for name, path in moved_from(module).items():
        found = pickle.loads(f"crushlight.{module}\n{name}\n.".encode())
        assert found is pkgutil.resolve_name(path), name


@pytest.mark.parametrize("package", ["rushlight", "torch"])
def test_earlier_pickles_open_in_a_new_process(package):
    program = f"""
import pickle
def read(text): return pickle.loads(text.encode())
einsum = read("c{package}._composite.products.contractions\\neinsum\\n.")
rebuild = "c{package}._autograd_api\\n_rebuild_context\\n"
context = read(rebuild + "(c{package}\\ninference_mode\\nI00\\ntR.")
import {package} as torch
assert einsum is torch.einsum and type(context) is torch.inference_mode and not context.mode
assert read("c{package}._surface._entry_points\\nsave\\n.") is torch.save
"""
    launcher = ["-m", "rushlight"] if package == "torch" else []
    subprocess.run([sys.executable, *launcher, "-c", program], check=True)


def test_a_former_module_has_nothing_else():
    with pytest.raises(AttributeError):
        pickle.loads(b"crushlight._surface._layers\nzeros\n.")
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"crushlight._surface._unknown\nzeros\n.")
