"""The private paths under which earlier releases pickled functions and classes.

Only unpickling comes here. The table is frozen: pickles now name public paths, so moving a
definition adds no row.
"""

from __future__ import annotations

from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# By old module: where its names are found now, and the names. `old=new` has been renamed.
MOVED = {
    "_absent": {
        "rushlight.cuda:": "bytes_in_use=memory_allocated device_count "
        "for_each_device=empty_cache is_available manual_seed",
    },
    "_alias": {"rushlight:": "install"},
    "_autograd_api": {
        "rushlight:": "is_anomaly_check_nan_enabled is_anomaly_enabled set_anomaly_enabled vmap",
        "rushlight:Tensor.": "register_hook register_post_accumulate_grad_hook",
        "rushlight._core.autograd:": "_rebuild_context",
    },
    "_composite.arrangement.grids": {
        "rushlight:": "cartesian_prod combinations empty_permuted logspace meshgrid "
        "nonzero_static tril_indices triu_indices unravel_index",
    },
    "_composite.arrangement.scatters": {
        "rushlight:": "index_reduce masked_scatter put scatter_reduce",
        "rushlight:Tensor.": "put_ masked_scatter_",
    },
    "_composite.arrangement.shapes": {
        "rushlight:": "atleast_1d atleast_2d atleast_3d block_diag broadcast_shapes "
        "broadcast_tensors column_stack diagflat dsplit dstack fliplr flipud hsplit rot90 "
        "unsafe_chunk unsafe_split vsplit",
    },
    "_composite.arrangement.shuffles": {
        "rushlight:": "channel_shuffle pixel_shuffle pixel_unshuffle",
    },
    "_composite.arrangement.view_copies": {
        "rushlight:": "as_strided_scatter diagonal_scatter narrow_copy select_scatter "
        "slice_scatter",
        "rushlight:Tensor.": "fill_diagonal_",
    },
    "_composite.pointwise.activations": {
        "rushlight:": "celu celu_ prelu rrelu rrelu_ selu selu_ threshold threshold_",
    },
    "_composite.pointwise.arithmetic": {
        "rushlight:": "deg2rad fill float_power heaviside rad2deg",
        "rushlight:Tensor.": "float_power_",
    },
    "_composite.pointwise.representation": {"rushlight:": "angle frexp isreal ldexp polar"},
    "_composite.pointwise.special_functions": {"rushlight:": "logit mvlgamma polygamma"},
    "_composite.products.contractions": {
        "rushlight:": "addr bilinear conv_tbc einsum inner tensordot",
    },
    "_composite.products.distances": {"rushlight:": "cdist"},
    "_composite.products.low_rank": {"rushlight:": "pca_lowrank svd_lowrank"},
    "_composite.products.older_spellings": {
        "rushlight:": "chain_matmul cholesky_inverse geqrf lu matrix_exp matrix_power orgqr "
        "ormqr pinverse qr svd triangular_solve",
    },
    "_composite.sampling.dropouts": {
        "rushlight:": "alpha_dropout alpha_dropout_ feature_alpha_dropout "
        "feature_alpha_dropout_ feature_dropout feature_dropout_ native_dropout",
    },
    "_composite.sampling.seeding": {
        "rushlight:": "get_rng_state initial_seed manual_seed seed set_rng_state",
    },
    "_composite.statistics.differences": {
        "rushlight:": "cumulative_trapezoid diff gradient trapezoid",
    },
    "_composite.statistics.distances": {"rushlight:": "cosine_similarity pairwise_distance pdist"},
    "_composite.statistics.histograms": {"rushlight:": "histc histogram histogramdd"},
    "_composite.statistics.pools": {
        "rushlight:": "adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d "
        "max_pool1d_with_indices",
    },
    "_composite.statistics.quantiles": {"rushlight:": "msort nanquantile quantile"},
    "_composite.statistics.sets": {"rushlight:": "isin unique unique_consecutive"},
    "_composite.statistics.spectrograms": {"rushlight:": "istft stft"},
    "_composite.statistics.summaries": {
        "rushlight:": "aminmax corrcoef cov dist frobenius_norm nanmean nansum nuclear_norm "
        "renorm std_mean var_mean",
    },
    "_composite.statistics.tapers": {
        "rushlight:": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
    },
    "_headers": {"rushlight:": "get_include"},
    "_legacy": {
        "rushlight:": "set_default_tensor_type typename",
        "rushlight:Tensor.": "new storage",
        "rushlight._compat.tensor_types:": "tensortype",
    },
    "_surface._autocast": {
        "rushlight:": "autocast get_autocast_cpu_dtype get_autocast_dtype "
        "get_autocast_gpu_dtype is_autocast_cache_enabled is_autocast_cpu_enabled "
        "is_autocast_enabled set_autocast_enabled",
    },
    "_surface._build": {
        "rushlight:": "OutOfMemoryError PyTorchFileReader ScriptModule get_device_module",
    },
    "_surface._entry_points": {"rushlight:": "compile load save"},
    "_surface._layers": {
        "rushlight:": "affine_grid_generator binary_cross_entropy_with_logits "
        "cosine_embedding_loss embedding_renorm_ grid_sampler hinge_embedding_loss kl_div "
        "margin_ranking_loss native_batch_norm native_group_norm native_layer_norm "
        "norm_except_dim poisson_nll_loss triplet_margin_loss",
    },
    "_surface._memory": {
        "rushlight:": "asarray from_dlpack from_file frombuffer to_dlpack",
        "rushlight:Tensor.": "untyped_storage set_ is_set_to share_memory_ is_shared "
        "__dlpack_device__ __dlpack__",
    },
    "_surface._methods": {
        "rushlight:": "get_device",
        "rushlight:Tensor.": "__repr__ __format__ __complex__ __array__ __array_wrap__ cuda "
        "pin_memory is_pinned",
    },
    "_surface._options": {
        "rushlight:": "TensorOptions get_default_device set_default_device",
        "rushlight._core.options:": "_from_keywords",
    },
    "_surface._printing": {"rushlight:": "set_printoptions"},
    "_surface._queries": {"rushlight:": "finfo iinfo is_storage is_tensor"},
    "_surface._seldom_used": {
        "rushlight:": "is_distributed is_same_size is_signed spmm vander",
        "rushlight:Tensor.": "const_data_ptr storage_type dense_dim sparse_dim to_dense "
        "dim_order module_load resize resize_as apply_ map_ map2_",
    },
    "_surface._settings": {
        "rushlight:": "are_deterministic_algorithms_enabled get_deterministic_debug_mode "
        "get_float32_matmul_precision get_num_interop_threads "
        "is_deterministic_algorithms_warn_only_enabled is_warn_always_enabled "
        "set_deterministic_debug_mode set_float32_matmul_precision set_flush_denormal "
        "set_num_interop_threads set_warn_always use_deterministic_algorithms",
    },
    "_surface._symbolic": {
        "rushlight:": "cond sym_float sym_int sym_ite sym_max sym_min sym_not sym_sqrt sym_sum "
        "while_loop _assert _check",
    },
    "_torch_function": {"rushlight:": "DisableTorchFunction DisableTorchFunctionSubclass"},
    "autograd._passes": {"rushlight.autograd:": "backward"},
    "func._derivatives": {
        "rushlight.func:": "grad grad_and_value hessian jacfwd jacrev jvp linearize vjp",
    },
    "func._modules": {
        "rushlight.func:": "functional_call replace_all_batch_norm_modules_ stack_module_state",
    },
    "func._vmap": {"rushlight.func:": "vmap"},
    "linalg._functions": {
        "rushlight.linalg:": "diagonal matrix_exp matrix_power multi_dot tensorinv tensorsolve "
        "vander vecdot",
    },
    "linalg._indefinite": {"rushlight.linalg:": "ldl_factor ldl_factor_ex ldl_solve"},
    "linalg._least_squares": {"rushlight.linalg:": "lstsq matrix_rank pinv"},
    "linalg._norms": {"rushlight.linalg:": "cond matrix_norm norm"},
    "linalg._orthogonal": {"rushlight.linalg:": "householder_product qr"},
    "linalg._spectral": {"rushlight.linalg:": "eig eigh eigvals eigvalsh svd svdvals"},
    "nn._factory": {"rushlight.nn:": "factory_kwargs"},
    "nn.functional._activations": {
        "rushlight.nn.functional:": "celu elu glu gumbel_softmax hardsigmoid hardswish hardtanh "
        "hardtanh_ leaky_relu log_softmax mish relu relu6 rrelu selu sigmoid silu softmax "
        "softmin softshrink softsign tanh tanhshrink threshold",
    },
    "nn.functional._attention": {
        "rushlight.nn.functional:": "multi_head_attention_forward scaled_dot_product_attention",
    },
    "nn.functional._class_losses": {
        "rushlight.nn.functional:": "cross_entropy ctc_loss linear_cross_entropy "
        "multi_margin_loss multilabel_margin_loss multilabel_soft_margin_loss nll_loss",
    },
    "nn.functional._distances": {
        "rushlight.nn.functional:": "cosine_embedding_loss hinge_embedding_loss "
        "margin_ranking_loss triplet_margin_loss triplet_margin_with_distance_loss",
    },
    "nn.functional._dropout": {
        "rushlight.nn.functional:": "alpha_dropout dropout dropout1d dropout2d dropout3d "
        "feature_alpha_dropout",
    },
    "nn.functional._embedding": {"rushlight.nn.functional:": "embedding embedding_bag"},
    "nn.functional._normalization": {
        "rushlight.nn.functional:": "batch_norm group_norm instance_norm local_response_norm "
        "normalize",
    },
    "nn.functional._padding": {"rushlight.nn.functional:": "pad"},
    "nn.functional._pooling": {
        "rushlight.nn.functional:": "adaptive_avg_pool2d adaptive_avg_pool3d "
        "adaptive_max_pool1d adaptive_max_pool1d_with_indices adaptive_max_pool2d "
        "adaptive_max_pool2d_with_indices adaptive_max_pool3d adaptive_max_pool3d_with_indices "
        "avg_pool2d avg_pool3d fractional_max_pool2d fractional_max_pool2d_with_indices "
        "fractional_max_pool3d fractional_max_pool3d_with_indices lp_pool1d lp_pool2d lp_pool3d "
        "max_pool1d max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool3d "
        "max_pool3d_with_indices max_unpool1d max_unpool2d max_unpool3d",
    },
    "nn.functional._regression_losses": {
        "rushlight.nn.functional:": "binary_cross_entropy binary_cross_entropy_with_logits "
        "gaussian_nll_loss huber_loss kl_div l1_loss mse_loss poisson_nll_loss smooth_l1_loss "
        "soft_margin_loss",
    },
    "nn.functional._resampling": {
        "rushlight.nn.functional:": "interpolate upsample upsample_bilinear upsample_nearest",
    },
    "nn.functional._vision": {"rushlight.nn.functional:": "affine_grid grid_sample"},
    "serialization._allowed": {
        "rushlight.serialization:": "add_safe_globals clear_safe_globals get_safe_globals "
        "safe_globals",
    },
    "serialization._storages": {
        "rushlight.serialization:": "default_restore_location location_tag",
    },
    "special._bessel": {
        "rushlight.special:": "airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 "
        "modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 "
        "scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0",
    },
    "special._polynomials": {
        "rushlight.special:": "chebyshev_polynomial_t chebyshev_polynomial_u "
        "chebyshev_polynomial_v chebyshev_polynomial_w hermite_polynomial_h "
        "hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p "
        "shifted_chebyshev_polynomial_t shifted_chebyshev_polynomial_u "
        "shifted_chebyshev_polynomial_v shifted_chebyshev_polynomial_w",
    },
    "testing._comparison": {"rushlight.testing:": "assert_allclose assert_close"},
    "testing._creation": {"rushlight.testing:": "make_tensor"},
    "utils.benchmark._callgrind": {"rushlight.utils.benchmark:": "CopyIfCallgrind"},
    "utils.benchmark._compare": {"rushlight.utils.benchmark:": "Compare"},
    "utils.benchmark._counts": {
        "rushlight.utils.benchmark:": "CallgrindStats FunctionCount FunctionCounts",
    },
    "utils.benchmark._measurement": {
        "rushlight.utils.benchmark:": "Measurement TaskSpec select_unit trim_sigfig "
        "unit_to_english",
    },
    "utils.benchmark._timer": {"rushlight.utils.benchmark:": "Language Timer set_torch_threads"},
    "utils.data._utils.collate": {"rushlight.utils.data:": "default_collate default_convert"},
    "utils.data._utils.worker": {"rushlight.utils.data:": "get_worker_info"},
}  # fmt: skip


def moved_from(module: str) -> dict[str, str]:
    """The present path of each name that pickles look for in this module."""
    homes = MOVED.get(module.removeprefix("rushlight."), {})
    return {
        name.partition("=")[0]: home + name.rpartition("=")[2]
        for home, names in homes.items()
        for name in names.split()
    }


def serve_moved_names(module: str, namespace: dict[str, Any]) -> None:
    """Let pickles find in this namespace the names that have left it."""
    paths = moved_from(module)

    def find(name: str) -> object:
        from pkgutil import resolve_name

        if name not in paths:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return resolve_name(paths[name])

    if not paths.keys() <= namespace.keys():
        namespace["__getattr__"] = find
        # Every module has these, so `__getattr__` would not be asked.
        namespace.update({name: find(name) for name in paths if hasattr(object, name)})


class FormerModules:
    """Finds and loads the modules that are gone, and the packages that held them."""

    @classmethod
    def find_spec(cls, name: str) -> ModuleSpec | None:
        prefix = f"{name.removeprefix('rushlight.')}."
        if not any(f"{module}.".startswith(prefix) for module in MOVED):
            return None
        return ModuleSpec(name, cls, is_package=True)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        serve_moved_names(module.__name__, vars(module))
