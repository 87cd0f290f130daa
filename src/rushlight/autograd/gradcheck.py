"""Checking derivatives against finite differences."""

from __future__ import annotations

from functools import partial

import rushlight as torch

from .. import _C
from .._C import Tensor
from .._dispatch.batching.level import BatchLevel as _BatchLevel
from .._dispatch.tangents.level import DualLevel as _DualLevel
from ._linear_maps import _basis, _or_zeros, _pull_back
from .function import Function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


class GradcheckError(RuntimeError):
    """A derivative is wrong."""


class _DropGradient(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        return None


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _real_vector(tensor: Tensor) -> Tensor:
    """Complex values count as pairs of real ones, in which gradients are plain derivatives."""
    tensor = tensor.detach().resolve_conj()
    return (_C.view_as_real(tensor) if tensor.is_complex() else tensor).reshape(-1).double()


def _random_like(like: Tensor, generator: Any) -> Tensor:
    return torch.rand(like.shape, dtype=like.dtype, generator=generator) * 2 - 1


def _matrix(rows: Iterable[Tensor], columns: int) -> Tensor:
    listed = list(rows)
    return torch.stack(listed) if listed else _C.zeros(0, columns, dtype=torch.float64)


class _Check:
    """Compares Jacobians between directions in the outputs and directions in the inputs."""

    def __init__(self, func: Callable[..., Any], arguments: tuple[Any, ...], fast: bool) -> None:
        self.func, self.arguments = func, arguments
        self.generator = torch.Generator().manual_seed(0) if fast else None
        self.inputs = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
        if not self.inputs:
            raise ValueError("gradcheck: at least one input tensor must require gradient")
        for index, x in enumerate(self.inputs):
            if any(step == 0 and size > 1 for step, size in zip(x.stride(), x.shape, strict=True)):
                raise RuntimeError(
                    f"gradcheck: input {index} has a stride of 0, so cannot be varied"
                )
            if x.dtype not in (torch.float64, torch.complex128):
                import warnings

                warnings.warn(f"gradcheck: input {index} is not double precision", stacklevel=3)
        self.outputs = self.evaluate()
        # As in PyTorch, a constant among differentiable outputs is taken to be meant as one.
        any_followed = any(y.requires_grad for y in self.outputs)
        self.checked = [i for i, y in enumerate(self.outputs) if y.requires_grad == any_followed]
        self.steps = [self.directions(x) for x in self.inputs]

    def evaluate(self) -> list[Tensor]:
        return [y for y in _as_tuple(self.func(*self.arguments)) if _is_inexact(y)]

    def directions(self, like: Tensor) -> list[Tensor]:
        if self.generator is not None:
            direction = _random_like(like, self.generator)
            return [direction / _real_vector(direction).norm().clamp_min(1e-30)]
        return [e * unit for e in _basis(like) for unit in ((1, 1j) if like.is_complex() else (1,))]

    def project(self, vectors: Iterable[Tensor], onto: list[Tensor], like: Tensor) -> Tensor:
        """A row for each of `vectors`, with its component in each direction."""
        rows = _matrix(map(_real_vector, vectors), _real_vector(like).numel())
        if self.generator is None:
            return rows
        return (rows * _real_vector(onto[0])).sum(1, keepdim=True)

    def differences(self, x: Tensor, step: Tensor, eps: float) -> list[Tensor]:
        # The input itself is changed, since `func` may reach it by another way, as modules do.
        data, original = x.data, x.detach().clone()
        values = []
        try:
            for sign in (1, -1):
                data.copy_(original + step * (sign * eps))
                values.append([y.detach().clone() for y in self.evaluate()])
        finally:
            data.copy_(original)
        for moved in values:
            forms = [[(y.dtype, list(y.shape)) for y in each] for each in (self.outputs, moved)]
            if forms[0] != forms[1]:
                raise AssertionError(
                    f"gradcheck: a step of {eps} changed the outputs from {forms[0]} to {forms[1]}"
                )
        return [(above - below) / (2 * eps) for above, below in zip(*values, strict=True)]

    def pulled_back(self, output: Tensor, seed: Tensor) -> list[Tensor]:
        return _or_zeros(_pull_back([output], self.inputs, [seed], False), self.inputs)

    def backward(self, output: Tensor, seeds: list[Tensor]) -> list[Tensor]:
        rows = [self.pulled_back(output, seed) for seed in seeds]
        return [
            self.project([row[j] for row in rows], self.steps[j], x)
            for j, x in enumerate(self.inputs)
        ]

    def forward(self, x: Tensor, step: Tensor) -> list[Tensor]:
        # The input itself gets the tangent, since `func` may reach it by another way.
        level = _DualLevel()
        level.set_own(x, step)
        try:
            with level:
                outputs = self.evaluate()
                tangents = [level.tangent_of(y) for y in outputs]
        finally:
            level.end()
        return _or_zeros(tangents, outputs)

    def check_batched(self, mode: str, like: Tensor, run: Callable[[Tensor], Any]) -> None:
        """`run` must give under `vmap` what it gives for each vector alone."""
        generator = torch.Generator().manual_seed(0)
        vectors = [_random_like(like, generator) for _ in range(2)]
        expected = map(torch.stack, zip(*map(run, vectors), strict=True))
        level = _BatchLevel(len(vectors))
        sample = level.wrap(torch.stack(vectors))
        try:
            found = level.within(run, sample)
        except RuntimeError as error:
            raise GradcheckError(
                f"While computing batched {mode} gradients, got: {error}"
            ) from error
        for each, wanted in zip(map(level.batch_of, found), expected, strict=True):
            if not torch.allclose(
                each, wanted, 1e-5, 1e-8 + 10 * torch.finfo(each.dtype).eps, True
            ):
                raise GradcheckError(
                    f"The batched {mode} gradients differ,\nbatched:{each}\nalone:{wanted}\n"
                )

    def check_batched_backward(self) -> None:
        for output in self.outputs:
            self.check_batched("backward", output, partial(self.pulled_back, output))

    def check_batched_forward(self) -> None:
        for x in self.inputs:
            self.check_batched("forward", x, partial(self.forward, x))

    def check_absent_gradients(self) -> None:
        roots = [_DropGradient.apply(y) for y in self.outputs]
        try:
            found = _pull_back(roots, self.inputs, [_C.zeros_like(y) for y in roots], False)
        except (RuntimeError, TypeError, AttributeError) as error:
            raise GradcheckError(
                "backward must accept None as the gradient of an output"
            ) from error
        if any(grad is not None and (grad != 0).any() for grad in found):
            raise GradcheckError("backward must give zeros or None when no output has a gradient")

    def run(
        self, eps: float, atol: float, rtol: float, nondet_tol: float, modes: Sequence[str]
    ) -> None:
        numerical = [
            [self.differences(x, step, eps) for step in steps]
            for x, steps in zip(self.inputs, self.steps, strict=True)
        ]
        pushed = []
        if "forward" in modes:
            pushed = [
                [self.forward(x, step) for step in steps]
                for x, steps in zip(self.inputs, self.steps, strict=True)
            ]
        for i in self.checked:
            output = self.outputs[i]
            seeds = self.directions(output)
            found = {}
            if "backward" in modes:
                found["backward"] = self.backward(output, seeds)
                for first, again in zip(
                    found["backward"], self.backward(output, seeds), strict=True
                ):
                    if ((first - again).abs() > nondet_tol).any():
                        raise GradcheckError(
                            f"Backward is not reentrant: output {i} gave two different gradients"
                        )
            if pushed:
                found["forward"] = [
                    self.project([c[i] for c in columns], seeds, output).t() for columns in pushed
                ]
            for j, columns in enumerate(numerical):
                expected = self.project([column[i] for column in columns], seeds, output).t()
                for mode, blocks in found.items():
                    if not torch.allclose(blocks[j], expected, rtol, atol):
                        raise GradcheckError(
                            f"Jacobian mismatch for output {i} with respect to input {j}, in "
                            f"{mode} mode,\nnumerical:{expected}\nanalytical:{blocks[j]}\n"
                        )


def _over_values(
    func: Callable[..., Any], inputs: tuple[Any, ...], masked: bool | None
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The same function and inputs, with their values in place of the sparse inputs that vary."""
    patterns, plain = {}, list(inputs)
    for index, x in enumerate(inputs):
        if isinstance(x, Tensor) and x.requires_grad and x.layout is not torch.strided:
            entries = x.detach().to_sparse_coo().coalesce()
            if not masked:
                everywhere = torch.ones(x.shape).to_sparse(dense_dim=x.dense_dim())
                entries = entries.sparse_mask(everywhere)
            patterns[index] = entries.indices()
            plain[index] = entries.values().clone().requires_grad_()

    def of_values(*values: Any) -> Any:
        arguments = list(values)
        for index, places in patterns.items():
            rebuilt = torch.sparse_coo_tensor(places, values[index], inputs[index].shape)
            arguments[index] = rebuilt.coalesce().to_sparse(layout=inputs[index].layout)
        return func(*arguments)

    return of_values if patterns else func, tuple(plain)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether the derivatives of `func` at `inputs` match central differences of step `eps`.

    Use double precision. `fast_mode` compares along one random direction, not every element.
    `check_batched_*` compare a derivative under `vmap` with a loop. The engine casts every
    gradient, so `check_grad_dtypes` always holds. With `masked`, only the entries of a sparse
    input are varied, and otherwise all its elements.
    """
    wanted = {"backward": check_backward_ad, "forward": check_forward_ad}
    modes = [mode for mode in wanted if wanted[mode]]
    if not modes:
        raise AssertionError("gradcheck needs check_forward_ad or check_backward_ad")
    for mode, batched in (
        ("backward", check_batched_grad),
        ("forward", check_batched_forward_grad),
    ):
        if batched and mode not in modes:
            raise AssertionError(f"checking batched {mode} gradients needs check_{mode}_ad")
    check = _Check(*_over_values(func, _as_tuple(inputs), masked), fast_mode)
    try:
        check.run(eps, atol, rtol, nondet_tol, modes)
        if check_batched_grad:
            check.check_batched_backward()
        if check_batched_forward_grad:
            check.check_batched_forward()
        if check_undefined_grad and check_backward_ad:
            check.check_absent_gradients()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the gradient of `func`, as a function of `inputs` and `grad_outputs`."""
    func, arguments = _over_values(func, _as_tuple(inputs), masked)

    def followed(values: Any) -> list[Tensor]:
        return [x for x in _as_tuple(values) if isinstance(x, Tensor) and x.requires_grad]

    if grad_outputs is None:
        generator = torch.Generator().manual_seed(0)
        weights = [_random_like(y, generator) for y in followed(func(*arguments))]
        if gen_non_contig_grad_outputs:
            weights = [torch.stack([weight, weight], -1)[..., 0].detach() for weight in weights]
        grad_outputs = [weight.requires_grad_() for weight in weights]

    def gradient(*values: Any) -> list[Tensor]:
        own, seeds = values[: len(arguments)], values[len(arguments) :]
        outputs = followed(func(*own))
        if len(outputs) != len(seeds):
            raise RuntimeError(
                f"gradgradcheck: got {len(seeds)} grad_outputs for {len(outputs)} outputs"
            )
        found = _pull_back(outputs, followed(own), seeds, True)
        return _or_zeros(found, followed(own))

    return gradcheck(
        gradient,
        arguments + _as_tuple(grad_outputs),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
        masked=masked,
    )
