"""`python -m codegen DIRECTORY` writes the generated sources there."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .emit_api import emit_api, emit_method_declarations
from .emit_bindings import Bindings
from .emit_functions import emit_header, emit_wrappers
from .emit_pointwise import PointwiseFamily
from .model import Family, load_families


def emit_source(family: Family, pointwise: PointwiseFamily, families: list[Family]) -> str:
    headers, wrappers = emit_wrappers(family, families)
    headers |= pointwise.headers | {
        f"generated/ops/{family.name}.h",
        "ops/deliver.h",
        "python/binding/operation.h",
        "python/binding/out_argument.h",
        "simd/instruction_set.h",
    }
    bindings = Bindings(family)
    return "\n".join([
        *["#include <string>"] * bool(re.search(r"std::string\b", "".join(wrappers))),
        *(f'#include "{header}"' for header in sorted(headers)),
        "namespace rushlight {", *pointwise.declarations(), *wrappers,
        "namespace python {", "namespace {", *bindings.lines,
        "const Registration kRegistration([]([[maybe_unused]] PyObject* module) {",
        *pointwise.installation(),
        *(["  static Binding bindings[] = {", *bindings.rows, "  };",
           f"  add_bindings(module, bindings, {len(bindings.rows)});"] if bindings.rows else []),
        "});", "}", "}", "}",
    ])  # fmt: skip


def generate(families: list[Family]) -> Iterator[tuple[str, str]]:
    """Each file's path and text. Files are per family, so a change recompiles little."""
    known = {op.identifier: op for family in families for op in family.ops if op.is_pointwise}
    yield "api.h", emit_api(families)
    yield "tensor_methods.h", emit_method_declarations(families)
    for family in families:
        pointwise = PointwiseFamily(family, known)
        yield f"ops/{family.name}.h", emit_header(family)
        yield f"bindings/{family.name}.cpp", emit_source(family, pointwise, families)
        yield f"kernels/{family.name}.cpp", pointwise.emit_kernels() if pointwise.kernels else ""


def main(directory: Path) -> None:
    for name, text in generate(load_families()):
        path = directory / name
        content = f"// Generated from the declarations in rushlight/_ops. Do not edit.\n{text}\n"
        if not path.exists() or path.read_text(encoding="utf-8") != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
