"""Writes the signatures of ATen's operators, as an installed PyTorch reports them.

    python tools/list_aten.py

Each line is a schema and, after a tab, its tags. `composite` marks an operator that PyTorch takes
apart before a dispatch mode can see it.
"""

import importlib
import re
from pathlib import Path

TABLE = Path(__file__).parents[1] / "src/rushlight/_operators/aten.txt"
# The interpreter of TorchScript has these, and subclasses name them.
QUERIES = """dim is_contiguous is_non_overlapping_and_dense is_strides_like_format numel size
    storage_offset stride sym_numel sym_size sym_storage_offset sym_stride"""


def main() -> None:
    torch = importlib.import_module("torch")
    known = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
    lines = []
    for name in sorted({name[6:].partition(".")[0] for name in known} | {*QUERIES.split()}):
        packet = getattr(torch.ops.aten, name)
        for overload in (getattr(packet, each) for each in packet.overloads()):
            tags = [tag.name for tag in overload.tags if tag.name != "pt2_compliant_tag"]
            is_known, schema = overload.name() in known, str(overload._schema)
            if is_known and torch._C._dispatch_has_kernel_for_dispatch_key(
                overload.name(), "CompositeImplicitAutograd"
            ):
                tags.append("composite")
            if (is_known or name in QUERIES.split()) and not re.search(
                r"__torch__|Dict\(|\bt\b(?![.(_])", schema
            ):
                lines += [f"{schema[6:]}\t{' '.join(tags)}".rstrip()] * ("generated" not in tags)
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
