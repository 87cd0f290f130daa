"""The native products: every path, any number of threads, and indices that turn bad."""

import pytest

import rushlight as torch
from rushlight import _C
from rushlight.testing import assert_close

LAYOUTS = ["shuffled", "nearly sorted", "coo", "csr", "csc"]


def random_matrix(layout, rows, columns, count, dtype=torch.float32):
    torch.manual_seed(0)
    places = torch.stack([torch.randint(rows, (count,)), torch.randint(columns, (count,))])
    values = (torch.randn(count) * 4).to(dtype)
    if layout == "nearly sorted":
        places[0] = places[0].sort().values
        places[0, 1] = rows - 1
    matrix = torch.sparse_coo_tensor(places, values, (rows, columns))
    if layout in LAYOUTS[:2]:
        return matrix
    return matrix.coalesce().to_sparse(layout=getattr(torch, f"sparse_{layout}"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32, torch.int64])
def test_every_width(layout, dtype):
    matrix = random_matrix(layout, 23, 17, 300, dtype).round()
    for width in (0, 1, 2, 3, 5, 8, 9, 16, 25, 31, 33, 57, 64, 65, 130):
        dense = torch.randint(-9, 9, (width, 17)).to(dtype).t()
        assert (matrix @ dense).equal(matrix.to_dense() @ dense)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats_are_summed_in_float32(dtype):
    row = torch.ones(1, 4096, dtype=dtype).to_sparse()
    assert (row @ torch.ones(4096, dtype=dtype)).tolist() == [4096] == [row.sum().item()]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [1, 40])
def test_no_bit_depends_on_the_number_of_threads(layout, width):
    matrix = random_matrix(layout, 3000, 5000, 40_000).requires_grad_()
    dense = torch.randn(5000, width, requires_grad=True)

    def run(threads):
        torch.set_num_threads(threads)
        product = torch.sparse.mm(matrix, dense)
        by_matrix, by_dense = torch.autograd.grad(product, [matrix, dense], product)
        square = matrix.detach() @ matrix.detach().t()
        return product, by_matrix._values(), by_dense, square.values()

    before = torch.get_num_threads()
    try:
        alone, shared = run(1), run(3)
    finally:
        torch.set_num_threads(before)
    assert_close(shared, alone, rtol=0, atol=0)
    entries = matrix.detach().to_sparse()
    (rows, columns), values = entries._indices(), entries._values()
    expected = torch.zeros(3000, width).index_add_(0, rows, values[:, None] * dense[columns])
    assert_close(alone[0], expected, rtol=1e-4, atol=1e-4)


def test_a_product_of_sparse_matrices_is_sorted():
    left, right = random_matrix("csr", 300, 50, 900), random_matrix("csc", 50, 9000, 900)
    product = left @ right
    parts = product.crow_indices(), product.col_indices(), product.values()
    torch.sparse_csr_tensor(*parts, product.shape, check_invariants=True)
    assert_close(product.to_dense(), left.to_dense() @ right.to_dense(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("bad", [-1, 7, 1 << 62, -(1 << 63)])
@pytest.mark.parametrize("part", [0, 1])
@pytest.mark.parametrize("layout", LAYOUTS[2:])
def test_an_index_that_is_spoiled_later_is_found(layout, part, bad):
    matrix = torch.eye(5).to_sparse(layout=getattr(torch, f"sparse_{layout}"))
    held = matrix._payload.parts()
    (held["indices"] if layout == "coo" else list(held.values()))[part].numpy()[2] = bad
    for width in (1, 12):
        for multiply in (lambda d: matrix @ d, lambda d: d.t() @ matrix):
            with pytest.raises(RuntimeError, match="out of bounds"):
                multiply(torch.ones(5, width))


@pytest.mark.parametrize("bad", [-1, 2, 1 << 62])
def test_the_other_kernels_check_their_indices(bad):
    offsets, good, wrong = torch.arange(3), torch.arange(2), torch.tensor([0, bad])
    values, dense = torch.ones(2), torch.ones(2, 3)
    for call in (
        lambda: _C._sampled_product(good, wrong, dense, dense),
        lambda: _C._sampled_product(wrong, good, dense, dense),
        lambda: _C._extreme_entries(offsets, wrong, values, dense, True),
        lambda: _C._sparse_times_sparse([offsets, wrong, values], [offsets, good, values], 2),
        lambda: _C._sparse_times_sparse([offsets, good, values], [offsets, wrong, values], 2),
        lambda: _C._extreme_entries(
            torch.tensor([0, bad + (bad > 0), 2]), good, values, dense, True
        ),
    ):
        with pytest.raises(RuntimeError, match="out of bounds"):
            call()


def test_extremes_keep_nan_and_give_an_empty_row_zero():
    matrix = torch.tensor([[1.0, 1.0, 1.0], [0.0, 0.0, 0.0]]).to_sparse_csr()
    dense = torch.tensor([[-torch.inf, 1.0], [-3.0, torch.nan], [-4.0, 2.0]])
    expected = torch.tensor([[-3.0, torch.nan], [0.0, 0.0]])
    assert_close(torch.sparse.mm(matrix, dense, "amax"), expected, equal_nan=True)


def test_a_vast_matrix_is_never_made_dense():
    size = 10**9
    values = torch.tensor([2.0, 3.0], requires_grad=True)
    matrix = torch.sparse_coo_tensor([[0, size - 1], [size - 1, 5]], values, (size, size))
    square = (matrix @ matrix).double() + (matrix.t() * matrix.t()).abs() * torch.ones(1, 1)
    total = square.sum() + torch.sparse.softmax(matrix, 1)[0].sum() + matrix.sum(0).sum()
    total.backward()
    assert total.item() == 6 + 13 + 1 + 5 and values.grad.tolist() == [3 + 4 + 1, 2 + 6 + 1]


def test_transforms_see_through_a_constant_sparse_factor():
    matrix, batch = random_matrix("coo", 3, 4, 6), torch.randn(5, 4, 2)

    def results(factor):
        def layer(x):
            return torch.sparse.mm(factor, x).tanh()

        return (
            torch.vmap(layer)(batch),
            torch.func.jvp(layer, (batch[0],), (batch[1],)),
            torch.func.jacrev(layer)(batch[0]),
            torch.func.hessian(layer)(batch[0]),
            torch.vmap(torch.func.grad(lambda x: layer(x).sum()))(batch),
        )

    assert_close(results(matrix), results(matrix.to_dense()))


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.jacrev, torch.func.jacfwd])
def test_values_that_vary_under_a_transform_are_refused(transform):
    def product(values):
        return torch.sparse_coo_tensor([[0, 1], [1, 0]], values.flatten()) @ torch.ones(2)

    assert torch.func.grad(lambda values: product(values)[0])(torch.ones(2)).tolist() == [1, 0]
    with pytest.raises(NotImplementedError, match="values of a sparse tensor"):
        transform(product)(torch.ones(1, 2))
