"""Checks that what was registered for an operator agrees with what its kernel does."""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable
from typing import Any

import rushlight as torch

from .._C import Tensor
from .._dispatch.primitives import map_tensors, tensors_in
from .custom import CustomOverload, check_no_aliases

# Stands for a size that depends on data, while shapes are compared.
_ANY_SIZE = 1_000_003


class FakeImplCtx(_local):
    """What a fake kernel may ask for."""

    is_checking = False

    def new_dynamic_size(self, *, min: int = 0, max: int | None = None) -> int:
        """A size that depends on the elements, which only `opcheck` can go on without."""
        if not self.is_checking:
            raise NotImplementedError(
                "the shape of this operator's result needs data, and a meta tensor has none"
            )
        return _ANY_SIZE

    create_unbacked_symint = new_dynamic_size


context = FakeImplCtx()


class OpCheckError(Exception):
    """One of the checks of `opcheck` failed."""


def _copies(values: list[Any], device: str = "cpu") -> list[Any]:
    def copy(tensor: Tensor) -> Tensor:
        return tensor.detach().to(device, copy=True).requires_grad_(tensor.requires_grad)

    return map_tensors(copy, values)


def _call(func: Any, schema: Any, values: list[Any]) -> Any:
    args, kwargs = schema.shortest(values)
    return func(*args, **kwargs)


def _check_schema(func: CustomOverload, values: list[Any], tolerances: Any) -> None:
    used = _copies(values)
    with torch.no_grad():
        result = _call(func, func._schema, used)
    for argument, before, after in zip(func._schema.arguments, values, used, strict=True):
        for old, new in zip(tensors_in(before), tensors_in(after), strict=True):
            is_kept = old.shape == new.shape and bool(
                ((old == new) | (old.isnan() & new.isnan())).all()
            )
            if not (is_kept or argument.is_write):
                raise RuntimeError(
                    f"Argument {argument.name} is not defined as mutable but was mutated"
                )
    if not any(each.alias_info for each in func._schema.returns):
        check_no_aliases(func, used, result)


def _check_autograd(func: CustomOverload, values: list[Any], tolerances: Any) -> None:
    keys = "backward", "Autograd", "AutogradCPU", "CompositeImplicitAutograd"
    if func.is_opaque or any(key in func.rules for key in keys):
        return
    if any(each.requires_grad for each in tensors_in(values)):
        results = tensors_in(_call(func, func._schema, _copies(values)))
        if any(each.is_floating_point() or each.is_complex() for each in results):
            raise AssertionError(
                f"{func} takes tensors that require grad, but has no autograd kernel"
            )


def _check_fake(func: CustomOverload, values: list[Any], tolerances: Any) -> None:
    with torch.no_grad():
        real = [*tensors_in(_call(func, func._schema, _copies(values)))]
        context.is_checking = True
        try:
            fake = [*tensors_in(_call(func, func._schema, _copies(values, "meta")))]
        finally:
            context.is_checking = False
    if len(real) != len(fake):
        raise RuntimeError(f"the fake kernel gives {len(fake)} tensors, and the real {len(real)}")
    for ours, theirs in zip(real, fake, strict=True):
        described = [(each.dtype, [*each.shape], [*each.stride()]) for each in (ours, theirs)]
        is_dynamic = _ANY_SIZE in theirs.shape
        agrees = ours.dtype == theirs.dtype and ours.dim() == theirs.dim() and all(
            theirs.size(dim) in (size, _ANY_SIZE)
            and (is_dynamic or size < 2 or ours.stride(dim) == theirs.stride(dim))
            for dim, size in enumerate(ours.shape)
        )  # fmt: skip
        if not agrees:
            raise RuntimeError(f"the real kernel gives {described[0]}, and the fake {described[1]}")


def _results_and_gradients(func: Any, schema: Any, values: list[Any]) -> list[Any]:
    used = _copies(values)
    leaves = [each for each in tensors_in(used) if each.requires_grad]
    results = [*tensors_in(_call(func, schema, map_tensors(Tensor.clone, used)))]
    followed = [each for each in results if each.requires_grad]
    seeds = [*map(torch.ones_like, followed)]
    grads = torch.autograd.grad(followed, leaves, seeds, materialize_grads=True) if followed else ()
    return [*results, *grads]


def _check_compiled(func: CustomOverload, values: list[Any], tolerances: Any) -> None:
    expected = _results_and_gradients(func, func._schema, values)
    compiled = torch.compile(lambda *args, **kwargs: func(*args, **kwargs))
    # The first call records, and the second replays.
    for _ in range(2):
        found = _results_and_gradients(compiled, func._schema, values)
        torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)


CHECKS: dict[str, Callable[[CustomOverload, list[Any], Any], None]] = {
    "test_schema": _check_schema,
    "test_autograd_registration": _check_autograd,
    "test_faketensor": _check_fake,
    "test_aot_dispatch_dynamic": _check_compiled,
    "test_aot_dispatch_static": _check_compiled,
}
