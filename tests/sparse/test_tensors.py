"""Making, printing, saving and sending sparse tensors, and what they refuse."""

import copy
import io
import pickle
from multiprocessing.reduction import ForkingPickler

import pytest

import rushlight as torch
from rushlight.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")

EXAMPLES = [
    "torch.sparse_coo_tensor([[0, 2, 0], [1, 0, 1]], [1.0, 2.5, 3.0], (3, 4))",
    "torch.sparse_coo_tensor([[1]], [2.0], dtype=torch.float64)",
    "torch.sparse_coo_tensor(size=(2, 3))",
    "torch.tensor(2.0).to_sparse()",
    "torch.eye(1200).to_sparse().int()",
    "torch.arange(6.0).view(3, 2).to_sparse(1)",
    "torch.eye(3).to_sparse_csr()",
    "torch.eye(3, 2).expand(2, 3, 2).to_sparse_csc()",
    "torch.ones(2, 2, 2).to_sparse_csr(dense_dim=1)",
    "torch.zeros(2, 3, layout=torch.sparse_csr, dtype=torch.int32)",
    "torch.nn.Parameter(torch.eye(2).to_sparse())",
]
examples = pytest.mark.parametrize("source", EXAMPLES)


@examples
def test_printing_is_pytorchs(source):
    assert repr(eval(source)) == repr(eval(source, {"torch": pytest.importorskip("torch")}))


def saved(value, library=torch, **options):
    library.save(value, file := io.BytesIO(), **options)
    return io.BytesIO(file.getvalue())


@examples
@pytest.mark.parametrize("is_zip", [True, False])
def test_checkpoints_move_in_both_directions(source, is_zip):
    pytorch = pytest.importorskip("torch")
    for writer, reader in (torch, pytorch), (pytorch, torch):
        tensor = eval(source, {"torch": writer})
        file = saved(tensor, writer, _use_new_zipfile_serialization=is_zip)
        assert repr(reader.load(file, weights_only=True)) == repr(tensor)


@examples
def test_copies_are_equal_and_apart(source):
    tensor = eval(source)
    before = repr(tensor)
    for twin in (
        copy.deepcopy(tensor),
        pickle.loads(pickle.dumps(tensor)),
        torch.load(saved(tensor)),
    ):
        assert_close(twin, tensor)
        twin.detach().mul_(3)
    assert repr(tensor) == before


def test_a_tensor_is_sent_through_shared_memory():
    tensor = torch.eye(3).to_sparse_csr()
    received = pickle.loads(ForkingPickler.dumps(tensor))
    assert_close(received, tensor)
    assert received.values().is_shared()


class Forged:
    def __init__(self, layout, *data):
        self.arguments = layout, data

    def __reduce__(self):
        return torch._utils._rebuild_sparse_tensor, self.arguments


ONE = torch.ones(1)
BAD_PARTS = [
    (torch.sparse_coo, [[0], [2]], ONE, (2, 2)),
    (torch.sparse_coo, [[-1], [0]], ONE, (2, 2)),
    (torch.sparse_coo, [[0, 1], [0, 1]], ONE, (2, 2)),
    (torch.sparse_coo, [[0]], ONE, (2, 2)),
    (torch.sparse_coo, [0], ONE, (2,)),
    (torch.sparse_coo, [[0], [0]], ONE, (1 << 40, 1 << 40)),
    (torch.sparse_coo, [[0]], ONE, (-2,)),
    (torch.sparse_csr, [0, 1, 1], [2], ONE, (2, 2)),
    (torch.sparse_csr, [0, 2, 1], [0], ONE, (2, 2)),
    (torch.sparse_csr, [1, 1, 1], [0], ONE, (2, 2)),
    (torch.sparse_csr, [0, 0, 0], [0], ONE, (2, 2)),
    (torch.sparse_csr, [0, 1], [0], ONE, (2, 2)),
    (torch.sparse_csc, [0, 1, 1], [2], ONE, (2, 2)),
    (torch.sparse_csc, [0, 1, 1], [0], torch.ones(2), (2, 2)),
]


@pytest.mark.parametrize("parts", BAD_PARTS)
def test_bad_indices_are_refused_from_any_source(parts):
    layout, *indices, values, size = parts
    data = *map(torch.tensor, indices), values, size
    with pytest.raises(RuntimeError):
        getattr(torch, f"{str(layout)[6:]}_tensor")(*data, check_invariants=False)
    for is_zip in True, False:
        with pytest.raises((RuntimeError, pickle.UnpicklingError)):
            torch.load(saved(Forged(layout, *data), _use_new_zipfile_serialization=is_zip))
    with pytest.raises(RuntimeError):
        pickle.loads(pickle.dumps(Forged(layout, *data)))


def test_a_small_checkpoint_cannot_ask_for_endless_checking():
    count = 1 << 50
    indices, values = torch.zeros(1, 1, dtype=torch.int64).expand(1, count), ONE.expand(count)
    with pytest.raises(RuntimeError, match="sparse indices in 8 bytes"):
        torch.load(saved(Forged(torch.sparse_coo, indices, values, (3,))))


def test_order_is_checked_on_request():
    def unsorted(**options):
        return torch.sparse_csr_tensor([0, 2], [1, 0], [1.0, 2.0], **options)

    assert unsorted().to_dense().tolist() == [[2, 1]]
    with pytest.raises(RuntimeError, match="sorted and distinct"):
        unsorted(check_invariants=True)
    with torch.sparse.check_sparse_tensor_invariants(), pytest.raises(RuntimeError, match="order"):
        torch.sparse_coo_tensor([[1, 1]], [1, 2], is_coalesced=True)
    assert not torch.sparse.check_sparse_tensor_invariants.is_enabled()


@pytest.mark.parametrize(
    "source",
    [
        "x + 1", "x.exp()", "x.cos_()", "x == 0", "x ** 0", "1 / x", "x / d", "x.mean()", "x.max()",
        "x.softmax(0)", "x.view(4)", "x.tolist()", "x.numpy()", "x.data_ptr()", "x.storage()",
        "d.copy_(x)", "x.add_(d)", "torch.cat([x, d])", "d[x.long()]",
        "torch.linalg.inv(x)", "torch.ones_like(x)", "x.__setitem__(0, 1)", "x.to('meta')",
        "torch.ones(2, layout=x.layout)", "d.to_sparse(layout=torch.sparse_bsr)", "x.int().div_(2)",
        "torch.add(x, x, out=d)", "x.mm(d.double())", "x.mm(torch.ones(3, 2))", "x.norm(p=-1)",
    ],
)  # fmt: skip
def test_what_would_be_dense_or_wrong_raises(source):
    with pytest.raises((RuntimeError, TypeError)):
        eval(source, {"torch": torch, "x": torch.eye(2).to_sparse(), "d": torch.ones(2, 2)})


def test_memory_is_shared_with_the_values_and_not_with_results():
    values = torch.tensor([1.0, 2.0])
    matrix = torch.sparse_coo_tensor([[0, 1], [1, 0]], values).coalesce()
    results = (
        matrix.t(),
        matrix * 1,
        matrix.to_sparse_csr(),
        matrix[None],
        matrix.sparse_mask(matrix),
    )
    for result in results:
        result.mul_(5)
        next(iter(result._payload.parts().values())).zero_()
    assert matrix.to_dense().tolist() == [[0, 1], [2, 0]]
    shared = torch.sparse_coo_tensor([[1, 1]], values)
    assert shared.neg_() is shared and values.tolist() == [-1, -2] and shared._version == 1


def test_out_takes_the_result():
    matrix, sparse, dense = torch.eye(2).to_sparse(), torch.zeros(0).to_sparse(), torch.empty(0)
    assert torch.add(matrix, matrix, out=sparse) is sparse
    assert torch.mm(sparse, torch.ones(2, 1), out=dense) is dense and dense.tolist() == [[2], [2]]


def test_the_old_types():
    matrix = torch.sparse.FloatTensor(2, 3)
    assert matrix.shape == (2, 3) and matrix.type() == "torch.sparse.FloatTensor"
    assert isinstance(matrix, torch.sparse.FloatTensor) and not isinstance(
        matrix, torch.FloatTensor
    )
    assert matrix.type("torch.sparse.LongTensor").dtype is torch.int64


def test_assert_close_compares_entries():
    first, second = torch.eye(2).to_sparse(), torch.eye(2).flip(0).to_sparse()
    assert_close(first, torch.eye(2), check_layout=False)
    for other in second, first * 2, torch.eye(2):
        with pytest.raises(AssertionError):
            assert_close(first, other)
