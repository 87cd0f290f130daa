import gc
import itertools
from collections.abc import Sequence
from typing import List, Optional  # noqa: UP035

import pytest
from support.operations.oracle import pytorch

import rushlight
import rushlight as torch
from rushlight import Tensor, library
from rushlight.testing import assert_close
from rushlight.utils._python_dispatch import TorchDispatchMode

_numbers = itertools.count()


def custom_op(**options):
    return library.custom_op(f"tested::op{next(_numbers)}", **{"mutates_args": ()} | options)


@pytest.fixture
def lib():
    with library._scoped_library("scoped", "DEF") as made:
        yield made


@pytest.fixture
def cube():
    @custom_op()
    def cube(x: Tensor, scale: float = 1.0) -> Tensor:
        return torch.from_numpy(x.numpy() ** 3 * scale) if x.dim() else x**3 * scale

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.scale = inputs[1]

    def backward(ctx, grad):
        return 3 * ctx.scale * grad * ctx.saved_tensors[0] ** 2, None

    cube.register_autograd(backward, setup_context=setup_context)
    cube.register_fake(lambda x, scale=1.0: torch.empty_like(x))
    return cube


def test_schemas_are_inferred_as_pytorch_does():
    def schemas(lib):
        def many(
            a: lib.Tensor, b: lib.Tensor | None, c: list[lib.Tensor], d: Sequence[int], e: int = 1,
            f: float = 2.5, g: str = "x", h: lib.dtype = lib.float32, i: int | float | bool = 1,
            *, j: Optional[List[float]] = None, k: lib.device = lib.device("cpu"),  # noqa: B008, UP006, UP045
        ) -> tuple[lib.Tensor, list[lib.Tensor], int]: ...  # fmt: skip

        def writes(a: lib.Tensor, b: lib.Tensor | None, c: list[lib.Tensor]) -> None: ...

        infer = lib.library.infer_schema
        return [
            infer(many, mutates_args=()),
            infer(writes, mutates_args=["c", "b"], op_name="named"),
            infer(writes, mutates_args="unknown"),
        ]

    assert schemas(rushlight) == schemas(pytorch())


def test_what_no_schema_can_say_is_refused():
    def untyped(x) -> Tensor: ...
    def mapping(x: dict) -> Tensor: ...
    def no_result(x: Tensor): ...
    def variadic(*x: Tensor) -> Tensor: ...

    for function in (untyped, mapping, no_result, variadic):
        with pytest.raises(ValueError, match="infer_schema"):
            library.infer_schema(function, mutates_args=())


def test_a_default_that_is_text_stays_text():
    text = "a\", int y=1) -> '\\"

    @custom_op()
    def length(x: Tensor, label: str = text) -> Tensor:
        return x + len(label)

    assert length._opoverload._schema.arguments[1].default_value == text
    assert length(torch.zeros(())).item() == len(text)


def test_rules_serve_every_order_of_derivative_and_every_transform(cube):
    x = torch.tensor([[1.0, 2.0], [3.0, -1.0]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: cube(x, 2.0), x)
    assert torch.autograd.gradgradcheck(cube, x)
    slopes = 3 * x.detach() ** 2
    assert_close(torch.vmap(torch.func.grad(lambda x: cube(x).sum()))(x.detach()), slopes)
    assert_close(torch.func.jvp(cube, (x.detach(),), (torch.ones_like(x),))[1], slopes)
    assert cube(x.to("meta")).is_meta
    assert set(library.opcheck(cube, (x,), {"scale": 2.0}).values()) == {"SUCCESS"}


def test_vmap_loops_until_there_is_a_rule():
    @custom_op()
    def shift(x: Tensor, others: list[Tensor], sizes: list[int], *, by: int = 1) -> Tensor:
        seen.append(x.dim())
        return x + others[0] + by

    def run():
        return torch.vmap(lambda x: shift(x, [x, x[:0]], [1], by=2))(torch.ones(3, 2)).tolist()

    seen = []
    assert (run(), seen) == ([[4, 4]] * 3, [1, 1, 1])

    @shift.register_vmap
    def _(info, in_dims, x, others, sizes, *, by):
        seen.append((info.batch_size, in_dims))
        return shift(x, others, sizes, by=by).t(), 1

    assert (run(), seen[3:]) == ([[4, 4]] * 3, [(3, (0, [0, 0], None)), 2])


def test_lists_and_keywords_reach_the_autograd_rules():
    @custom_op()
    def spread(xs: list[Tensor], n: int, *, s: float = 3.0) -> tuple[Tensor, list[Tensor], int]:
        return xs[0] * n, [xs[1] * s, xs[1] * 5], n

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        ctx.factors = inputs[1], keyword_only_inputs["s"]

    def backward(ctx, first, rest, count):
        assert (ctx.needs_input_grad, count) == (([True, True], False), None)
        return [first * ctx.factors[0], rest[0] * ctx.factors[1] + rest[1] * 5], None

    spread.register_autograd(backward, setup_context=setup_context)
    x, y = (torch.ones((), requires_grad=True) for _ in range(2))
    first, (second, _), count = spread([x, y], 2)
    assert [*map(float, torch.autograd.grad(first + second, [x, y])), count] == [2, 3, 2]


def test_a_write_is_counted_and_has_no_derivative():
    @custom_op(mutates_args=["x"])
    def fill(x: Tensor) -> None:
        x.numpy()[:] = 3

    weight, batch = torch.ones(2, requires_grad=True), torch.ones(2, 2)
    product = weight * batch
    torch.vmap(lambda row: fill(row) or row)(batch)
    assert batch.tolist() == [[3, 3]] * 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()
    fill(shifted := weight + 1)
    with pytest.raises(RuntimeError, match="has no derivative"):
        shifted.sum().backward()
    with pytest.raises(RuntimeError, match="non-functional"):
        fill.register_autograd(print)
    assert fill(torch.empty(2, device="meta")) is None


def test_what_is_missing_or_wrong_is_an_error():
    @custom_op()
    def double(x: Tensor, times: int = 2) -> Tensor:
        return x * times if times > 1 else x if times else "text"

    @custom_op(device_types="cuda")
    def elsewhere(x: Tensor) -> Tensor: ...

    x = torch.ones(2, requires_grad=True)
    for call, phrase in [
        (lambda: double(x).sum().backward(), "no autograd formula"),
        (lambda: double(x.to("meta")), "no fake impl"),
        (lambda: double(x, 1.5), "Expected a value of type 'int'"),
        (lambda: double(), "missing value"),
        (lambda: double(x, 1), "may not alias"),
        (lambda: double(x, 0), "does not fit"),
        (lambda: elsewhere(x), "Could not run"),
    ]:
        with pytest.raises(RuntimeError, match=phrase):
            call()


def test_opcheck_finds_each_kind_of_fault(lib):
    def failures(name, kernel, fake):
        lib.define(f"{name}(Tensor x) -> Tensor")
        lib.impl(name, kernel, "CPU")
        library.register_fake(f"scoped::{name}", fake, lib=lib)
        x = torch.ones(2, 3, requires_grad=name == "follows")
        outcomes = library.opcheck(getattr(torch.ops.scoped, name), (x,), raise_exception=False)
        return [check for check, outcome in outcomes.items() if outcome != "SUCCESS"]

    def counted(x):
        return x.new_empty(library.get_ctx().new_dynamic_size(), 2, dtype=torch.int64)

    like = torch.empty_like
    assert failures("writes", lambda x: x.add_(1).clone(), like) == ["test_schema"]
    assert failures("views", lambda x: x[:], like) == ["test_schema"]
    assert failures("follows", torch.neg, like) == ["test_autograd_registration"]
    assert failures("shaped", torch.neg, lambda x: x.new_empty(3, 2).t()) == ["test_faketensor"]
    assert failures("dynamic", torch.nonzero, counted) == []
    with pytest.raises(Exception, match="test_schema failed"):
        library.opcheck(torch.ops.scoped.views.default, (torch.ones(2),))


def test_dispatch_keys_choose_the_kernel(lib):
    class Doubling(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            with torch._C._AutoDispatchBelowAutograd():
                return torch.ops.scoped.f(x)

        @staticmethod
        def backward(ctx, grad):
            return grad * 7

    x = torch.ones((), requires_grad=True)
    lib.define("f(Tensor x) -> Tensor")
    lib.define("f.named(str name) -> int")
    lib.impl("f.named", len, "CompositeExplicitAutograd")
    assert torch.ops.scoped.f("four") == 4
    for key, kernel, expected in [
        ("", lambda x: x * 2, (2, 2)),
        ("CUDA", lambda x: x * 9, (2, 2)),
        ("CompositeExplicitAutograd", lambda x: x * 3, (3, 3)),
        ("CPU", lambda x: x * 4, (4, 4)),
        ("Autograd", Doubling.apply, (4, 7)),
        ("Autograd", library.fallthrough_kernel, (4, 4)),
    ]:
        lib.impl("f", kernel, key)
        result = torch.ops.scoped.f(x)
        assert (result.item(), torch.autograd.grad(result, x)[0].item()) == expected
    with pytest.raises(NotImplementedError, match="FuncTorchBatched"):
        lib.impl("f", print, "FuncTorchBatched")
    with pytest.raises(NotImplementedError, match="built in"):
        library.Library("aten", "IMPL").impl("neg", print, "CPU")
    with pytest.raises(RuntimeError, match="multiple times"):
        lib.define("f(Tensor y) -> Tensor")


def test_a_library_takes_its_operators_with_it():
    owner = library.Library("fleeting", "DEF")
    library.define("fleeting::f", "(Tensor x) -> Tensor", lib=owner)
    library.impl("fleeting::f", "default", torch.neg, lib=owner)
    assert torch.ops.fleeting.f(torch.ones(())).item() == -1
    with pytest.raises(RuntimeError, match="Only a single"):
        library.Library("fleeting", "DEF")
    del owner
    gc.collect()
    assert not hasattr(torch.ops.fleeting, "f")


def test_modes_and_the_profiler_see_an_operator_whole(cube):
    class Logging(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **kwargs)

    x, seen = torch.ones(2, requires_grad=True), []
    with Logging(), torch.profiler.profile() as recorded:
        result = cube(x)
    assert seen == [cube._opoverload]
    assert [event.name for event in recorded.events()] == [cube._qualname]
    assert torch.autograd.grad(result.sum(), x)[0].tolist() == [3, 3]
    cube.register_torch_dispatch(Logging, lambda mode, func, types, args, kwargs: args[0] + 1)
    with Logging():
        assert cube(x).tolist() == [2, 2]


def test_autocast_reaches_a_kernel_unless_the_operator_has_a_rule():
    @custom_op()
    def square(x: Tensor) -> Tensor:
        return x @ x

    with torch.autocast("cpu"):
        assert square(torch.eye(2)).dtype is torch.bfloat16
        square.register_autocast("cpu", torch.float32)
        assert square(torch.eye(2).half()).dtype is torch.float32
        assert len(torch._C._handlers()) == 1


def test_the_classes_have_pytorchs_private_paths(cube):
    from rushlight._library.custom_ops import CustomOpDef

    from rushlight._ops import OpOverload

    assert isinstance(cube, CustomOpDef)
    assert isinstance(cube._opoverload, OpOverload)
    assert torch.Tag.pointwise in torch.ops.aten.add.Tensor.tags
