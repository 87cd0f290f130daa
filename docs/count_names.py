"""Rewrites the coverage table in compatibility.md from the installed PyTorch and Rushlight."""

import operator
import re
import warnings
from pathlib import Path
from types import ModuleType

import torch

import rushlight
from rushlight._compat.absent import is_unusable

PAGE = Path(__file__).with_name("compatibility.md")
NAMESPACES = [
    "", "Tensor", "autograd", "autograd.functional", "func", "linalg", "fft", "special",
    "signal.windows", "distributions", "nn", "nn.functional", "nn.init", "nn.utils", "optim",
    "optim.lr_scheduler", "utils.data",
]  # fmt: skip
# Left out of the count: devices, sparse and quantised tensors, and the compiler's own types.
OUT_OF_SCOPE = re.compile(
    r"cuda|cudnn|miopen|mkldnn|fbgemm|xpu|mps|mtia|ipu|xla|vulkan|maia|stream|sparse|coalesce|_indices$|"
    r"quant|^q_|qu?int|qscheme|int_repr|nested|^sym|^native_|autocast|_copy$|Type$|Script|Graph|"
    r"^batch_norm_|fake|^fused_|^per_(channel|tensor)|^bits|^u?int[1-7]$",
    re.IGNORECASE,
)


def lookup(library: ModuleType, path: str) -> object:
    return operator.attrgetter(path)(library) if path else library


def is_own(value: object) -> bool:
    """Whether it belongs to PyTorch's API, and is not just something that a module imported."""
    owner = getattr(value, "__module__", None) or "torch"
    is_compiler_type = any("pybind11" in str(kind) for kind in (type(value), type(type(value))))
    is_constant = isinstance(value, ModuleType | dict | str | int | float | tuple)
    return owner.startswith("torch") and not is_compiler_type and not is_constant


def has(owner: object, name: str) -> bool:
    return hasattr(owner, name) and not is_unusable(getattr(owner, name))


def row(path: str) -> str:
    theirs, ours = lookup(torch, path), lookup(rushlight, path)
    names = [
        name
        for name in dir(theirs)
        if not name.startswith("_") and is_own(getattr(theirs, name, None))
    ]
    missing = [name for name in names if not has(ours, name) and not OUT_OF_SCOPE.search(name)]
    present = sum(has(ours, name) for name in names)
    listed = ", ".join(f"`{name}`" for name in missing)
    title = f"torch.{path}".rstrip(".")
    return f"| `{title}` | {present} of {present + len(missing)} | {listed} |\n"


def main() -> None:
    warnings.simplefilter("ignore")
    table = "| Namespace | Names | Missing |\n|---|--:|---|\n" + "".join(map(row, NAMESPACES))
    start, end = "<!-- count_names.py writes this table -->\n", "<!-- end of table -->"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
    PAGE.write_text(before + start + table + rest[rest.index(end) :], encoding="utf-8")


if __name__ == "__main__":
    main()
