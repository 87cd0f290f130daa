"""What sweep.py times: for each way of calling, the operations that are called that way.

`x` and `y` are square matrices of values between 0.1 and 0.9, and the other names are in SETUP.
Operations that NumPy or SciPy compute at large sizes are in SMALL_ONLY, apart from the rare special
functions, which are not here.
"""

SETUP = """
n = len(x); F = torch.nn.functional; mask = y.detach() > 0.5; flat = x.reshape(-1); row = y[0]
order = torch.randperm(n); index = torch.randint(n, (n, n))
edges = torch.linspace(0, 1, 9, dtype=x.dtype); square = x + n * torch.eye(n)
positive = square + square.T; image = x[None, None]; kernel = torch.rand(1, 1, 3, 3, dtype=x.dtype)
"""

CALLS = {
    "torch.{}(x)": """
        abs acos acosh angle asin asinh atan atanh ceil conj_physical cos cosh deg2rad digamma erf
        erfc erfinv exp exp2 expm1 floor frac frexp i0 isfinite isinf isnan isneginf isposinf isreal
        lgamma log log10 log1p log2 logical_not logit nan_to_num neg rad2deg reciprocal relu round
        rsqrt sgn sigmoid sign signbit sin sinc sinh sqrt square tan tanh trunc special.entr
        special.erfcx special.i0e special.i1 special.i1e special.log_ndtr special.ndtr special.ndtri
        sum nansum mean nanmean prod max min argmax argmin aminmax all any count_nonzero std var
        std_mean var_mean norm median nanmedian mode sort argsort msort unique unique_consecutive
        histc trace diff gradient trapezoid cumulative_trapezoid cov corrcoef linalg.vector_norm
        linalg.matrix_norm clone t flatten ravel squeeze diagonal diag tril triu fliplr flipud rot90
        nonzero argwhere unbind atleast_3d adjoint zeros_like ones_like empty_like rand_like
        randn_like bernoulli poisson
    """,
    "torch.{}(x, y)": """
        add sub mul div floor_divide fmod remainder pow float_power atan2 hypot copysign nextafter
        maximum minimum fmax fmin logaddexp logaddexp2 xlogy special.xlog1py heaviside ldexp igamma
        eq ne lt le gt ge logical_and logical_or logical_xor isclose allclose equal dist complex
        polar matmul inner tensordot cdist linalg.vecdot block_diag normal
    """,
    "torch.{}(x, 1)": """
        sum mean prod amax amin max min argmax std var logsumexp softmax log_softmax cumsum cumprod
        cummax cummin logcumsumexp median unsqueeze roll kthvalue topk multinomial full_like
        clamp_max
    """,
    "torch.{}(x, 2)": "pow chunk split tensor_split repeat_interleave",
    "torch.{}([x, y])": "cat stack hstack vstack dstack column_stack",
    "torch.{}(x, 0, 1)": "transpose movedim select clamp",
    "torch.{}(x, y, y)": "addcmul addcdiv lerp addmm",
    "torch.{}(x, 1, index, y)": "scatter scatter_add",
    "torch.{}(x, 0, order, y)": "index_add index_copy",
    "torch.{}(index, index + 1)": "bitwise_and bitwise_xor gcd lcm remainder isin",
    "torch.linalg.{}(square)": "inv det slogdet lu_factor lu",
    "F.{}(x)": """
        celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu6
        selu silu softplus softshrink softsign tanhshrink normalize dropout
    """,
    "F.{}(x, y.detach())": """
        mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy
        binary_cross_entropy_with_logits soft_margin_loss poisson_nll_loss cross_entropy
        cosine_similarity pairwise_distance linear
    """,
    "F.{}(x, order)": "cross_entropy nll_loss multi_margin_loss",
    "F.{}(x, (n,))": "layer_norm rms_norm",
    "F.{}(image, 2)": "max_pool2d avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d unfold",
    "F.{}(image, kernel)": "conv2d conv_transpose2d",
}
OTHERS = """
torch.where(mask, x, y); x.masked_fill(mask, 0); x[mask]; x[order]; x[:, order]; x.gather(1, index)
x.index_select(1, order); x.index_fill(0, order, 0); x.take(index); x.take_along_dim(index, 1)
x.masked_scatter(mask, y); x.scatter_reduce(1, index, y, "amax"); x.index_put((order,), y); x.sum(0)
x.amax(0); x.cumsum(0); x.softmax(0); x.flip(0); x.repeat(2, 1); x.T.contiguous(); x.half()
x.long(); x.quantile(0.3, 1); x.renorm(2, 0, 1); x.diagonal_scatter(row)
x.select_scatter(row, 0, 0); x @ row; flat @ flat; torch.outer(row, row); torch.diag_embed(row)
torch.einsum("ij,ij->i", x, y); torch.bucketize(x, edges); torch.searchsorted(edges, x)
torch.bincount(index.view(-1)); torch.meshgrid(row, row, indexing="ij")
torch.cartesian_prod(row, row); torch.kron(x, kernel[0, 0]); torch.eye(n); torch.arange(n * n)
torch.linspace(0, 1, n * n); torch.randperm(n * n); torch.randint(9, (n, n))
torch.linalg.solve(square, y); torch.linalg.cholesky(positive)
torch.linalg.solve_triangular(square, y, upper=True); torch.cholesky_solve(y, square)
F.embedding(order, x); F.one_hot(order, n); F.pad(x, (1, 1)); F.pad(image, (1, 1, 1, 1), "reflect")
F.interpolate(image, scale_factor=2); F.interpolate(image, scale_factor=2, mode="bilinear")
F.batch_norm(x, None, None, training=True); F.group_norm(x, 1); F.kl_div(x, y, reduction="sum")
F.scaled_dot_product_attention(image, image, image)
"""
SMALL_CALLS = {
    "torch.fft.{}(x)": "fft ifft rfft irfft hfft fft2 rfft2 fftshift",
    "torch.linalg.{}(square)": "qr pinv cond svd svdvals eigvals matrix_rank",
    "torch.linalg.{}(positive)": "eigh eigvalsh",
}
SMALL_OTHERS = """
torch.linalg.lstsq(square, y); torch.linalg.matrix_exp(x / n); torch.linalg.matrix_power(x, 3)
torch.linalg.multi_dot([x, y, y]); torch.ormqr(x, row / n, y); torch.pdist(x)
torch.tril_indices(n, n); torch.hann_window(n * n); torch.stft(flat, 8, return_complex=True)
"""


def statements(calls: dict[str, str], others: str) -> list[str]:
    formed = [form.format(name) for form, names in calls.items() for name in names.split()]
    return formed + [each for line in others.strip().splitlines() for each in line.split("; ")]


STATEMENTS = statements(CALLS, OTHERS)
SMALL_ONLY = statements(SMALL_CALLS, SMALL_OTHERS)
