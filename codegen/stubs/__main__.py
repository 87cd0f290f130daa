"""`python -m codegen.stubs [DIRECTORY]` writes the stubs there, or else into the package."""

from __future__ import annotations

import sys
from pathlib import Path

from ..model import PACKAGE_DIRECTORY, load_families
from .attached import add_attached, add_named_results
from .natives import add_natives
from .stand_in import import_over_stand_in
from .stub import Stub


def main(directory: Path) -> None:
    core = Stub("rushlight._C", "core.pyi")
    package = Stub("rushlight", "package.pyi")
    results = Stub("rushlight.return_types", "return_types.pyi")
    add_natives(core, load_families())
    modules = import_over_stand_in(core)
    add_named_results(results, modules)
    add_attached(core, modules)
    add_attached(package, modules)
    directory.mkdir(parents=True, exist_ok=True)
    for name, stub in [("_C", core), ("__init__", package), ("return_types", results)]:
        (directory / f"{name}.pyi").write_text(stub.text(), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGE_DIRECTORY)
