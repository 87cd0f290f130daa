"""Everything that the C++ core, or a lower layer, calls in Python code that it cannot import.

Each name is an attribute of this module, which loads its definition when it is first read.
"""

from __future__ import annotations

from .lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By defining module. `alias=name` is called `name` there.
CALLBACKS = {
    "_C": "_LinAlgError tensor Constant=_Constant",
    "_compat.older_signatures": "call_in_older_form",
    "_compat.tensor_types": "construct_tensor=construct",
    "_compile.functions": "compile_outermost_call",
    "_core.constants": "refuse_constant=refuse",
    "_core.hooks": "move_retained_grad retain_grad",
    "_core.memory": "borrow_memory=borrow",
    "_core.signature": "signature_of",
    "_dispatch.batching.level": "call_over_batch",
    "_dispatch.composites": "call_composite",
    "_dispatch.formulas": "decomposition_named formula_for_batches formula_named",
    "_dispatch.handlers": "begin_node end_node",
    "_dispatch.operators": "call_operator",
    "_dispatch.passes": "keyed_like",
    "_dispatch.primitives": "describe_primitive",
    "_dispatch.special_tensors": "accumulate_wrapper call_on_wrappers write_to_lazy_view",
    "_dispatch.tangents.table": "tangent_of_view",
    "_dispatch.torch_function": "offer_index published_form refuse_declined_call",
    "autograd.anomaly_mode": "check_gradient=_check_gradient remember_origin=_remember_origin "
    "report_origin=_report_origin",
    "autograd.function": "bind_arguments=_bind_arguments no_setup_context=_no_setup_context "
    "rebuild_like=_rebuild_like",
    "autograd.graph": "pack_saved_tensor=_pack",
    "linalg": "matrix_norm",
    "_operators.subclasses": "alias_of_subclass call_on_subclasses plain_copy",
    "multiprocessing._shared_memory": "share_storage=share",
    "multiprocessing.reductions": "reduce_storage reduce_tensor reduce_typed_storage",
    "nn.parameter": "Parameter",
    "return_types": "define_result=_define",
    "serialization": "load_checkpoint=load",
    "serialization._stream_format": "storage_as_bytes",
    "sparse._construction": "check_sparse=check_rebuilt construct_sparse=construct_as_of_old "
    "make_in_layout rebuild_sparse=rebuild",
    "sparse._lookups": "embedding_gradient gather_gradient",
    "utils._contextlib": "context_decorator",
}
# These register the formulas that native nodes ask for by name. The quickest to load is first.
FORMULA_MODULES = ("rushlight._composite.reductions.formulas", "rushlight.linalg._derivatives")
SOURCES = {
    entry.partition("=")[0]: (f"rushlight.{module}", entry.rpartition("=")[2])
    for module, entries in CALLBACKS.items()
    for entry in entries.split()
}


def __getattr__(name: str) -> Any:
    if name not in SOURCES:
        raise AttributeError(f"{name!r} is not in the table of callbacks")
    module, defined = SOURCES[name]
    return globals().setdefault(name, getattr(load(module), defined))
