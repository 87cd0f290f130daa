"""Each operation in each layout: against its dense form, finite differences and PyTorch."""

import functools

import numpy as np
import pytest

import rushlight
from rushlight._loading.exports import exports
from rushlight.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")

PLACES = [[0, 2, 0, 1, 2, 0], [1, 0, 1, 3, 2, 3]]
KINDS = ["repeated", "coo", "csr", "csc", "csr32", "hybrid"]
# Fewer dimensions, more, and a batch of compressed matrices.
OTHER_SHAPES = ["vector", "cube", "slabs", "batch"]


def sparse_of(torch, kind, values):
    """A tensor whose elements are linear in these six values."""
    matrix = torch.sparse_coo_tensor(PLACES, values, (3, 4))
    if kind == "csr32":
        rows = matrix.to_sparse_csr()
        parts = rows.crow_indices().int(), rows.col_indices().int(), rows.values()
        return torch.sparse_csr_tensor(*parts, (3, 4))
    if kind in ("batch", "slabs"):
        pair = torch.stack([matrix.to_dense(), matrix.to_dense().flip(0) * 2])
        return pair.to_sparse_csr() if kind == "batch" else pair.to_sparse(2)
    return {
        "repeated": lambda: matrix,
        "coo": matrix.coalesce,
        "csr": matrix.to_sparse_csr,
        "csc": matrix.to_sparse_csc,
        "hybrid": lambda: torch.sparse_coo_tensor(
            [[2, 0]], torch.cat([values, values[:2]]).view(2, 4)
        ),
        "vector": lambda: torch.sparse_coo_tensor(PLACES[1:], values, (4,)),
        "cube": lambda: torch.sparse_coo_tensor([[0, 1, 0, 1, 1, 1], *PLACES], values, (2, 3, 4)),
    }[kind]()


def numbers(torch, seed, *shape, dtype=None):
    random = np.random.default_rng(seed)
    real = torch.tensor(
        random.uniform(0.5, 2, shape) * random.choice([-1, 1], shape), dtype=torch.double
    )
    return real + 1j * numbers(torch, seed + 9, *shape) if dtype is complex else real


def evaluate(torch, source, kind, values, weights, as_dense=False):
    x = sparse_of(torch, kind, values)
    y = torch.sparse_coo_tensor([[0, 1, 2], [1, 1, 2]], values[:3] * 3, (3, 4))
    x, y = (x.to_dense(), y.to_dense()) if as_dense else (x, y)
    names = {"torch": torch, "F": torch.nn.functional, "x": x, "y": y, "w": weights}
    return eval(
        source, names | {"d": weights[:, :3].t(), "sparse": torch if as_dense else torch.sparse}
    )


# `x` is sparse, `y` a sparse and `d` a dense 3x4 matrix, and `w` a dense 4x5 one.
ANY_SHAPE = """
x; x + x; x - x * 2; x.add(x, alpha=0.5); -x; x * 2; 3 * x; x / 4; x * w[0, 0]; x / w[0, 0]; x * x
x * w[:, 0]; x + w[:, 0]; w[:, 0] - x; sum([x, x]); x.abs(); x.sin(); x.tanh(); x ** 2; x.conj()
x.clone(); x.to(x.dtype, copy=True); x.clone().mul_(3); x.clone().add_(x); x.clone().sin_()
x.clone().mul_(w[:, 0]); x.clone().zero_(); torch.zeros_like(x).copy_(x)
x.to_dense().sub_(x, alpha=2); x.to_dense().mul_(x); x.sum(); x.sum(0); x.sum(-1)
x.sum(-1, keepdim=True); sparse.sum(x); sparse.sum(x, [0]); x.norm(); torch.linalg.vector_norm(x, 1)
x[0]; x[-1]; x[..., 1]; x[None]; x[..., 1:]; x[..., ::2]; x.unsqueeze(-1); x.unbind()[1]
x.narrow_copy(-1, 1, 2); x.index_select(-1, torch.tensor([3, 1, 1])); torch.cat([x, x])
torch.cat([x, x * 2], -1); torch.stack([x, x]); torch.vstack([x, x]); x @ w; x @ w[:, 0]
x @ torch.stack([w, w * 2]); F.linear(x, w.t(), w[0])
(x * (1 + 2j)).imag; x.real; F.dropout(x, 0.5, False); torch.as_tensor(x)
"""
MATRICES = """
x + y; y - x; x * y; y * x; x * d; d * x; x * torch.stack([d, -d]); d + x; d.t() @ x; w[0, :3] @ x
torch.stack([d, d * 2]).mT @ x; x.mm(w); x.mv(w[:, 1]); sparse.mm(x, w); x @ y.t(); y.t() @ x
sparse.mm(x, y.t()); torch.addmm(w[0], x, w, beta=2, alpha=-1); sparse.addmm(w[:3], x, w, beta=0)
torch.addmv(w[0, :3], x, w[:, 1]); F.linear(w.t(), x); x[1, 3]; x.sum((0, 1))
"""
FLAT_MATRICES = "x.t(); x.mH; x.permute(1, 0); x.clone().t_(); x.t() @ d; x.t().mm(x)"
BATCHES = "x.mT; x.bmm(torch.stack([w, -w])); d.t() @ x; x[1, 2]"


def cases(text, kinds):
    return [
        (source.strip(), kind)
        for source in text.strip().replace("\n", ";").split(";")
        for kind in kinds
    ]


CASES = [
    *cases(ANY_SHAPE, KINDS + OTHER_SHAPES),
    *cases(MATRICES, KINDS),
    *cases(FLAT_MATRICES, KINDS[:-1]),
    *cases(BATCHES + "; x.transpose(0, 1); x * y", ["cube"]),
    *cases(BATCHES, ["batch"]),
]
by_case = pytest.mark.parametrize(("source", "kind"), CASES)


def derivatives(function, inputs):
    """The result, and first and second derivatives along fixed directions."""
    inputs = [each.clone().requires_grad_() for each in inputs]
    result = function(*inputs).to_dense()
    found, total = [result], (result * numbers(rushlight, 2, *result.shape)).abs().pow(3).sum()
    for _ in range(2):
        if not total.requires_grad:
            return found + [rushlight.zeros_like(each) for each in inputs * 2][: 5 - len(found)]
        grads = rushlight.autograd.grad(total, inputs, create_graph=True, materialize_grads=True)
        found += grads
        total = sum((grad * numbers(rushlight, 3, *grad.shape)).sum().real for grad in grads)
    return found


@by_case
def test_values_and_derivatives_are_those_of_the_dense_operation(source, kind):
    for dtype in (float, complex) if kind in ("repeated", "csc") else (float,):
        inputs = numbers(rushlight, 0, 6, dtype=dtype), numbers(rushlight, 1, 4, 5, dtype=dtype)
        run = functools.partial(evaluate, rushlight, source, kind)
        expected = derivatives(functools.partial(run, as_dense=True), inputs)
        assert_close(derivatives(run, inputs), expected)
        assert_close(run(*inputs).to_dense(), expected[0])


def described(tensor):
    elements = (tensor.detach().to_dense().numpy() + 0.0).round(9)
    return str(tensor.layout), str(tensor.dtype), tensor.dense_dim(), elements.tolist()


SPARSE_ONLY = """
torch.hsmm(x, w); torch.tensor(x)
x.coalesce(); x.to_sparse(); x.to_sparse_coo(); x.to_sparse_csr(); x.to_sparse_csc(); x.values()
x.coalesce().indices(); x._indices(); x._values(); x.crow_indices(); x.col_indices()
x.ccol_indices(); x.row_indices()
torch.tensor([x._nnz(), x.sparse_dim(), x.dense_dim(), x.is_sparse, x.is_sparse_csr])
torch.tensor(x.is_coalesced()); torch.tensor(x.detach().clone()._coalesced_(False).is_coalesced())
sparse.softmax(x, 0); sparse.softmax(x, -1); sparse.log_softmax(x, -1); sparse.log_softmax(x, 0)
x.relu(); x.isnan(); x.sign(); x.floor_divide(0.5); x.long(); x.coalesce().bool().sum(); x.any()
x.float().double(); d.sparse_mask(x); y.sparse_mask(x); torch.smm(x, w); torch.hspmm(x, w)
x.new_zeros(2, 2); torch.sspaddmm(y, x, w[:, :4], beta=2, alpha=3)
sparse.sampled_addmm(x, d, w[:, :4], beta=2, alpha=3); sparse.mm(x, w, "amax")
sparse.mm(x, w, "amin"); sparse.mm(x, w, "mean")
x.detach().clone().sparse_resize_((5, 4), x.sparse_dim(), x.dense_dim())
x.detach().clone().sparse_resize_and_clear_((2, 2), 1, 1)
x.detach().clone().resize_as_sparse_(torch.cat([x, x]))
sparse.spdiags(w.detach()[:3], torch.tensor([0, -1, 2]), (4, 3))
torch.zeros(2, 3, layout=x.layout); torch.zeros_like(x, layout=torch.strided)
torch.sparse_csc_tensor(x.ccol_indices(), x.row_indices(), x.values())
torch.sparse_compressed_tensor(x.crow_indices(), x.col_indices(), x.values(), layout=x.layout)
torch._convert_indices_from_csr_to_coo(x.crow_indices(), x.col_indices(), transpose=True)
torch._convert_indices_from_coo_to_csr(x.indices()[0], 5, out_int32=True)
torch.sparse.DoubleTensor(x._indices(), x._values(), x.shape); x.new(x._indices(), x._values())
"""


@pytest.mark.parametrize("source", sorted({s for s, _ in [*CASES, *cases(SPARSE_ONLY, "_")]}))
def test_what_pytorch_computes_is_computed_alike(source):
    pytorch = pytest.importorskip("torch")

    def observe(torch, kind):
        return described(
            evaluate(torch, source, kind, numbers(torch, 0, 6), numbers(torch, 1, 4, 5))
        )

    compared = 0
    for kind in KINDS + OTHER_SHAPES:
        try:
            expected = observe(pytorch, kind)
        except (RuntimeError, IndexError, TypeError):
            continue
        assert observe(rushlight, kind) == expected, kind
        compared += 1
    assert compared or source not in SPARSE_ONLY


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        *cases("sparse.softmax(x, 0); sparse.log_softmax(x, 1)", ["repeated", "csr", "hybrid"]),
        *cases("d.sparse_mask(x); y.sparse_mask(x); torch.smm(x, w)", ["coo", "csc"]),
        *cases('sparse.mm(x, w, "amax"); sparse.mm(x, w, "mean")', ["csr"]),
        *cases("sparse.sampled_addmm(x, d, w[:, :4], beta=2, alpha=3)", ["csr", "batch"]),
    ],
)
def test_derivatives_of_what_has_no_dense_form(source, kind):
    def function(values, weights):
        return evaluate(rushlight, source, kind, values, weights).to_dense()

    inputs = numbers(rushlight, 0, 6).requires_grad_(), numbers(rushlight, 1, 4, 5).requires_grad_()
    assert rushlight.autograd.gradcheck(function, inputs)
    assert rushlight.autograd.gradgradcheck(function, inputs)


LEAF_GRADIENTS = """
x.mm(w); sparse.mm(x, w); x.to_dense(); (x * 2).to_dense(); (x * 2).mm(w); x.float().sum(); d + x
sparse.sum(x); x.mv(w[:, 0]); sparse.mm(x, x.t()).to_dense(); (x * d).to_dense(); w.t() @ x.t()
x.to_dense(masked_grad=False); sparse.mm(w.t(), x.t()); x.values(); x.mm(w) + sparse.mm(x, w)
"""


@pytest.mark.parametrize(("source", "kind"), cases(LEAF_GRADIENTS, ["repeated", "coo", "csr"]))
def test_a_sparse_leaf_gets_pytorchs_gradient(source, kind):
    def gradient(torch):
        x, w = (
            sparse_of(torch, kind, numbers(torch, 0, 6)).requires_grad_(),
            numbers(torch, 1, 4, 5),
        )
        for _ in range(2):
            result = eval(source, {"x": x, "w": w, "d": w[:, :3].t(), "sparse": torch.sparse})
            result.pow(2).sum().backward()
        return described(x.grad)

    try:
        expected = gradient(pytest.importorskip("torch"))
    except RuntimeError:
        pytest.skip("PyTorch has no such gradient")
    assert gradient(rushlight) == expected


def test_every_function_and_method_is_in_a_table():
    text = ANY_SHAPE + MATRICES + SPARSE_ONLY + "sparse_coo_tensor( sparse_csr_tensor("
    names = [name for module, _, name, _ in exports() if ".sparse." in module]
    assert names and [name for name in names if f"{name}(" not in text] == []
