"""The top-level names whose definitions load on first use, to spare start-up or an upward import.

The top module has no `__getattr__`, which would slow every `torch.name`. So each name holds an
object from the start, and keeps it.
"""

from __future__ import annotations

from .lazy_modules import load

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# By defining module. An operation is defined with `exported`, and `methods` are on `Tensor` too.
# `only_methods` are there alone. A function is any Python function.
# `alias=name` gives another spelling.
EXPORTS = {
    "_compat.private_functions": {
        "functions": "_assert_async _check_index _check_is_size _check_not_implemented "
        "_check_tensor_all _check_tensor_all_with _check_type _check_value _check_with "
        "_disable_dynamo _has_compatible_shallow_copy_type _is_functional_tensor _shape_as_tensor "
        "_softmax_backward_data",
    },
    "_composite.indexing.histograms": {"operations": "histogramdd", "methods": "histc histogram"},
    "_composite.indexing.quantiles": {"methods": "msort nanquantile quantile"},
    "_composite.indexing.sets": {"operations": "isin", "methods": "unique unique_consecutive"},
    "_composite.nn.shuffles": {
        "operations": "channel_shuffle native_channel_shuffle=channel_shuffle pixel_shuffle "
        "pixel_unshuffle",
    },
    "_composite.random.dropouts": {
        "operations": "alpha_dropout alpha_dropout_ feature_alpha_dropout feature_alpha_dropout_ "
        "feature_dropout feature_dropout_ native_dropout",
    },
    "_composite.reductions.covariance": {"methods": "corrcoef cov"},
    "_composite.reductions.differences": {
        "operations": "cumulative_trapezoid gradient trapezoid trapz=trapezoid",
        "methods": "diff",
    },
    "_composite.reductions.segments": {"operations": "segment_reduce"},
    "compiler": {"functions": "compile"},
    "fft._short_time": {"methods": "istft stft"},
    "func": {"functions": "vmap"},
    "linalg._low_rank": {"operations": "pca_lowrank svd_lowrank"},
    "linalg._top_level": {
        "operations": "chain_matmul",
        "methods": "cholesky_inverse geqrf lu matrix_exp matrix_power orgqr ormqr pinverse qr svd "
        "triangular_solve",
    },
    "nn._top_level_layers": {
        "operations": "affine_grid_generator binary_cross_entropy_with_logits "
        "cosine_embedding_loss ctc_loss embedding_bag embedding_renorm_ grid_sampler "
        "grid_sampler_2d=grid_sampler grid_sampler_3d=grid_sampler hinge_embedding_loss kl_div "
        "margin_ranking_loss native_batch_norm native_group_norm native_layer_norm "
        "norm_except_dim poisson_nll_loss triplet_margin_loss",
    },
    "nn._top_level_recurrent": {
        "operations": "gru gru_cell lstm lstm_cell rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell",
    },
    "serialization": {"functions": "load save"},
    "sparse._construction": {
        "operations": "_convert_indices_from_coo_to_csr _convert_indices_from_csr_to_coo "
        "sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor sparse_csr_tensor",
    },
    "sparse._methods": {
        "only_methods": "_coalesced_ _indices _nnz _values ccol_indices coalesce col_indices "
        "crow_indices dense_dim indices is_coalesced resize_as_sparse_ row_indices sparse_dim "
        "sparse_mask sparse_resize_ sparse_resize_and_clear_ to_dense to_sparse to_sparse_coo "
        "to_sparse_csc to_sparse_csr values",
    },
    "sparse._products": {"operations": "hspmm hsmm=hspmm", "methods": "smm sspaddmm"},
}

_OF_THE_DEFINITION = frozenset({
    "__annotations__", "__closure__", "__code__", "__defaults__", "__globals__", "__kwdefaults__",
})  # fmt: skip


def exports() -> Iterator[tuple[str, str, str, str]]:
    """The module, the kind, the spelling and the defined name of each export."""
    for module, kinds in EXPORTS.items():
        for kind, entries in kinds.items():
            for entry in entries.split():
                yield f"rushlight.{module}", kind, entry.partition("=")[0], entry.rpartition("=")[2]


class LazyFunction:
    # Passes for the function that it stands for, also to `inspect`, `pickle` and `help`.
    __slots__ = ("__dict__", "__weakref__", "_definition", "_source")

    def __init__(self, source: str, name: str) -> None:
        self._source, self._definition = (source, name), None
        self.__module__, self.__name__, self.__qualname__ = "rushlight", name, name

    @property
    def __wrapped__(self) -> Any:
        if self._definition is None:
            module, name = self._source
            self._definition = getattr(load(module), name)
        return self._definition

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__wrapped__.__doc__

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(load)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._definition or self.__wrapped__)(*args, **kwargs)

    def __getattr__(self, attribute: str) -> Any:
        if attribute not in _OF_THE_DEFINITION:
            raise AttributeError(f"'function' object has no attribute {attribute!r}")
        return getattr(self.__wrapped__, attribute)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)
