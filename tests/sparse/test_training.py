"""Sparse gradients, the optimizers that take them, and sparse members of modules."""

import copy
import io

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.testing import assert_close
from rushlight.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "optimizer",
    [
        "SGD(params, 0.1)",
        "SGD(params, 0.1, momentum=0.9, nesterov=True, maximize=True)",
        "SGD(params, 0.1, momentum=0.5, dampening=0.2)",
        "Adagrad(params, 0.1, lr_decay=0.1, initial_accumulator_value=0.5, maximize=True)",
        "SparseAdam(params, 0.1, eps=0.01)",
        "SparseAdam(params, 0.1, (0.5, 0.7), maximize=True)",
    ],
)
@pytest.mark.parametrize("layer", ["Embedding", "EmbeddingBag"])
def test_training_follows_pytorch(layer, optimizer):
    def train(torch):
        torch.manual_seed(0)
        table = getattr(torch.nn, layer)(9, 3, padding_idx=2, sparse=True).double()
        stepper = eval(optimizer, vars(torch.optim) | {"params": table.parameters()})
        for step in range(5):
            stepper.zero_grad(set_to_none=step % 2 == 0)
            for _ in range(2):
                (
                    table(torch.randint(8, (2, 3))).sin() * table(torch.tensor([[1]]))
                ).sum().backward()
            assert table.weight.grad.is_sparse and table.weight.grad.dense_dim() == 1
            stepper.step()
        state = stepper.state_dict()["state"].get(0, {})
        kept = {k: v.to_dense().tolist() if torch.is_tensor(v) else v for k, v in state.items()}
        return table.weight.tolist(), kept

    assert_close(train(torch), train(pytest.importorskip("torch")), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("optimizer", "sparse", "message"),
    [
        (torch.optim.Adam, True, "does not support sparse gradients"),
        (torch.optim.RMSprop, True, "does not support sparse gradients"),
        (torch.optim.SparseAdam, False, "does not support dense gradients"),
        (lambda params: torch.optim.Adagrad(params, weight_decay=1), True, "weight_decay"),
    ],
)
def test_an_optimizer_refuses_the_wrong_kind_of_gradient(optimizer, sparse, message):
    table = nn.Embedding(3, 2, sparse=sparse)
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(RuntimeError, match=message):
        optimizer(table.parameters()).step()


USES = {
    "sparse": lambda w, sparse: nn.functional.embedding(torch.tensor([1, 1, 3]), w, sparse=sparse),
    "gather": lambda w, sparse: w.gather(0, torch.tensor([[3, 0], [3, 2]]), sparse_grad=sparse),
    "dense": lambda w, sparse: w,
    "computed": lambda w, sparse: USES["sparse"](w.exp(), sparse),
}


@pytest.mark.parametrize("first", USES)
@pytest.mark.parametrize("second", USES)
@pytest.mark.parametrize("together", [True, False])
def test_gradients_of_any_kinds_add_up(first, second, together):
    def gradients(sparse):
        weight = torch.arange(8.0).view(4, 2).div(8).requires_grad_()
        losses = [USES[use](weight, sparse).pow(3).sum() for use in (first, second)]
        (slope,) = torch.autograd.grad(losses, weight, create_graph=True)
        (curvature,) = torch.autograd.grad(slope.to_dense().sum(), weight, retain_graph=True)
        for loss in [sum(losses)] if together else losses:
            loss.backward()
        assert weight.grad.is_sparse == (sparse and {first, second} <= {"sparse", "gather"})
        return weight.grad.to_dense(), curvature.to_dense()

    assert_close(gradients(True), gradients(False))


def test_a_batch_of_sparse_gradients():
    weight = torch.randn(4, 2)
    jacobians = [torch.func.jacrev(USES["sparse"])(weight, sparse) for sparse in (True, False)]
    assert_close(jacobians[0].to_dense(), jacobians[1])


def test_a_gradient_is_its_own_and_hooks_see_it():
    table, indices, seed = nn.Embedding(4, 1, sparse=True), torch.tensor([2]), torch.ones(1, 1)
    table(indices).backward(seed)
    indices.zero_(), seed.zero_()
    table.weight.register_hook(lambda grad: grad * 2 * grad.is_sparse)
    table(torch.tensor([2])).sum().backward()
    assert table.weight.grad.to_dense().flatten().tolist() == [0, 0, 3, 0]
    assert nn.utils.clip_grad_norm_(table.parameters(), 1.5).item() == 3
    assert table.weight.grad.sum().item() == pytest.approx(1.5)


class Propagate(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("adjacency", torch.tensor([[0.0, 1.0], [2.0, 0.0]]).to_sparse_csr())
        self.weight = nn.Parameter(torch.eye(2).to_sparse())

    def forward(self, x):
        return torch.sparse.mm(self.weight, self.adjacency @ x)


def test_sparse_members_are_cast_trained_and_saved():
    model, x = Propagate().double(), torch.ones(2, 1, dtype=torch.float64)
    fresh = copy.deepcopy(model)
    model(x).sum().backward()
    torch.optim.SGD(model.parameters(), 0.5).step()
    assert model.weight.to_dense().tolist() == [[0.5, 0], [0, 0]] and model.weight._nnz() == 2
    torch.save(model.state_dict(), file := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert_close(fresh(x), model(x))


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_a_sparse_product_is_recomputed(use_reentrant):
    model, x = Propagate(), torch.ones(2, 1, requires_grad=True)
    checkpoint(model, x, use_reentrant=use_reentrant).sum().backward()
    assert x.grad.tolist() == [[2], [1]] and model.weight.grad._values().tolist() == [1, 2]


def test_a_custom_function_saves_and_returns_sparse_tensors():
    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(result := x * 2)
            return result

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0]

    x = torch.tensor([0.0, 3.0]).to_sparse().requires_grad_()
    torch.sparse.sum(Doubled.apply(x)).backward()
    assert x.grad.is_sparse and x.grad.to_dense().tolist() == [0, 6]


def test_writes_that_would_spoil_a_gradient_are_refused():
    for write in torch.Tensor.zero_, lambda matrix: matrix.values().zero_():
        matrix = torch.eye(2).to_sparse()
        product = matrix @ torch.ones(2, 1, requires_grad=True)
        write(matrix)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.sum().backward()
    leaf = torch.eye(2).to_sparse().requires_grad_()
    with pytest.raises(RuntimeError, match="leaf Variable"):
        leaf.mul_(2)
    assert leaf._values().tolist() == [1, 1]


@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_gradcheck_varies_a_sparse_input(layout, masked):
    x = torch.tensor([[0.0, 2.0], [3.0, 0.0]]).double().to_sparse(layout=layout).requires_grad_()

    def half_detached(x):
        return (x * x.detach()).to_dense()

    with torch.autograd.set_detect_anomaly(True):
        assert torch.autograd.gradcheck(lambda x: (x @ x).to_dense(), x, masked=masked)
    assert torch.autograd.gradgradcheck(lambda x: x.sin().to_dense(), x, masked=masked)
    assert not torch.autograd.gradcheck(half_detached, x, masked=masked, raise_exception=False)
