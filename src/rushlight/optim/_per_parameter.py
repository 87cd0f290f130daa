"""What the optimizers that update each parameter by itself have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

import rushlight as torch

from .. import _C
from .._C import Tensor
from .optimizer import Optimizer, ParamsT, _get_scalar_dtype

_Group: TypeAlias = dict[str, Any]
_State: TypeAlias = dict[str, Any]
_Rate: TypeAlias = float | Tensor

# What a checkpoint from before an option existed was trained with.
_FORMER_BEHAVIOUR = dict.fromkeys(
    ["amsgrad", "capturable", "centered", "decoupled_weight_decay", "differentiable", "maximize",
     "nesterov"],
    False,
)  # fmt: skip

_PLAIN_TYPES = frozenset([bool, int, float, type(None)])


def _check_non_negative(**options: Any) -> None:
    """Raise unless each option is one number from zero up."""
    for name, value in options.items():
        if isinstance(value, Tensor) and value.numel() != 1:
            raise ValueError(f"Tensor {name} must be 1-element, not of shape {list(value.shape)}")
        if not value >= 0:
            label = {"lr": "learning rate", "eps": "epsilon value"}.get(name, f"{name} value")
            raise ValueError(f"Invalid {label}: {value}")


def _check_betas(betas: Any) -> None:
    """Raise unless these are two decay rates of one kind."""
    for index in (0, 1):
        if isinstance(betas[index], Tensor) and betas[index].numel() != 1:
            raise ValueError(f"Tensor betas[{index}] must be 1-element")
        if not 0 <= betas[index] < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {betas[index]}")
    if isinstance(betas[0], Tensor) != isinstance(betas[1], Tensor):
        raise ValueError("betas must be either both floats or both Tensors")


def _counter(value: float = 0.0) -> Tensor:
    """A number in the state, which is a tensor so that it is updated in place and saved."""
    return _C.full((), value, dtype=_get_scalar_dtype(), device="cpu")


def _counted_zeros(param: Tensor, *names: str) -> _State:
    """New state: a step count, and zeros like `param` under each name."""
    return {"step": _counter()} | {name: _C.zeros_like(param) for name in names}


def _count_step(state: _State) -> float:
    """Add one to the step count, and return it."""
    return state["step"].add_(1).item()


def _reading(value: Tensor) -> _Rate:
    """What a counter now holds: a number, unless a gradient has to reach it."""
    return value.clone() if value.requires_grad and _C.is_grad_enabled() else value.item()


def _root(square: Tensor) -> Tensor:
    """The root of a mean square. It is flat at zero, or an idle element would have a NaN slope."""
    if not square.requires_grad:
        return square.sqrt()
    is_idle = square == 0
    return square.masked_fill(is_idle, 1).sqrt().masked_fill(is_idle, 0)


def _add_scaled(target: Tensor, values: Tensor, scale: _Rate) -> Tensor:
    """`target += scale * values`, where the scale may be a tensor that requires grad."""
    if isinstance(scale, Tensor):
        return target.add_(values * scale)
    return target.add_(values, alpha=scale)


def _add_quotient(target: Tensor, top: Tensor, bottom: Tensor, scale: _Rate) -> Tensor:
    """`target += scale * top / bottom`."""
    if isinstance(scale, Tensor):
        return target.addcdiv_(top * scale, bottom)
    return target.addcdiv_(top, bottom, value=scale)


def _average_square(average: Tensor, values: Tensor, decay: _Rate) -> Tensor:
    """Move a running mean of squares toward the squares of `values`."""
    if isinstance(decay, Tensor):
        return average.lerp_(values * values, 1 - decay)
    return average.mul_(decay).addcmul_(values, values, value=1 - decay)


def _decayed_gradient(param: Tensor, grad: Tensor, group: _Group) -> Tensor:
    """Apply weight decay: to the gradient, or straight to the parameter if it is decoupled."""
    decay = group["weight_decay"]
    if not isinstance(decay, Tensor) and decay == 0:
        return grad
    if group.get("decoupled_weight_decay"):
        param.mul_(1 - group["lr"] * decay)
        return grad
    return _add_scaled(grad.clone(), param.clone() if _C.is_grad_enabled() else param, decay)


def _plain_option(value: Any) -> Any:
    if isinstance(value, Tensor) and value.numel() == 1:
        return value.reshape(()) if value.requires_grad and _C.is_grad_enabled() else value.item()
    return tuple(map(_plain_option, value)) if isinstance(value, tuple) else value


def _plain_options(group: _Group) -> _Group:
    """The group, with numbers in place of the tensors that no gradient has to reach."""
    if group.get("capturable"):
        raise AssertionError("capturable=True is for GPU graphs, and these are CPU tensors")
    options = dict(group)
    for name, value in group.items():
        if type(value) not in _PLAIN_TYPES and name != "params":
            options[name] = _plain_option(value)
    return options


def _refuse_loss_scaling(grad_scale: Tensor | None, found_inf: Tensor | None) -> None:
    """These two serve PyTorch's fused kernels, which unscale as they step."""
    if grad_scale is not None or found_inf is not None:
        raise NotImplementedError("grad_scale and found_inf are not supported; unscale first")


def _as_real(value: Any) -> Any:
    if isinstance(value, Tensor) and value.is_complex():
        return _C.view_as_real(value.resolve_conj())
    return value


def _leave_all(group: _Group, states: dict[Tensor, _State]) -> Iterable[Tensor]:
    return group["params"]


class _PerParameterOptimizer(Optimizer):
    """A subclass gives the state that a parameter starts with, and the update of one parameter.

    `foreach` and `fused` choose among implementations with the same result, so here they are
    checked and stored, and every setting takes the fastest path that fits.
    """

    # Steps what it can of a group in C++, and returns the other parameters.
    _step_natively: ClassVar[Callable[..., Iterable[Tensor]]] = staticmethod(_leave_all)
    _takes_complex = True
    # Whether the update treats real and imaginary parts as separate elements.
    _splits_complex = True
    # Whether it divides by a root plus `eps`, both of which can round to zero in float16.
    _widens_float16 = False

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if defaults.get("fused"):
            for other in ("differentiable", "foreach"):
                if defaults[other]:
                    raise RuntimeError(f"`fused` and `{other}` cannot be `True` together.")
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Older checkpoints lack the newer options, and count steps in plain numbers.
        for group in self.param_groups:
            for name, default in self.defaults.items():
                group.setdefault(name, _FORMER_BEHAVIOUR.get(name, default))
            for param in group["params"]:
                entries = self.state.get(param, {})
                for name in self._counter_names:
                    if isinstance(entries.get(name), int | float):
                        entries[name] = _counter(entries[name])

    def _initial_state(self, param: Tensor, group: _Group) -> _State:
        raise NotImplementedError

    @staticmethod
    def _update_parameter(param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        """`maximize` has been applied to `grad`."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. Returns what `closure` does."""
        loss = None
        if closure is not None:
            with _C.enable_grad():
                loss = closure()
        for group in self.param_groups:
            if left := self._step_natively(group, self.state):
                with _C.set_grad_enabled(bool(group.get("differentiable"))):
                    self._step_generally(left, group)
        return loss

    def _step_generally(self, params: Iterable[Tensor], group: _Group) -> None:
        options = _plain_options(group)
        for param in params:
            if (grad := param.grad) is None:
                continue
            if not self._takes_complex and param.is_complex():
                raise RuntimeError(f"{type(self).__name__} does not support complex parameters")
            self._step_parameter(param, grad, self._state_of(param, options), options)

    def _state_of(self, param: Tensor, group: _Group) -> _State:
        state: _State = self.state[param]
        if not state:
            state.update(self._initial_state(param, group))
        return state

    @classmethod
    def _step_parameter(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        if group.get("maximize"):
            grad = -grad
        if grad.is_sparse:
            return cls._update_sparsely(param, grad, state, group)
        if param.is_complex() and cls._splits_complex:
            param, grad = _as_real(param), _as_real(grad)
            state = {name: _as_real(value) for name, value in state.items()}
        if cls._widens_float16 and param.dtype is torch.float16:
            cls._update_copies(param, grad.float(), state, group, torch.float32)
        elif _C.is_grad_enabled():
            cls._update_copies(param, grad, state, group, param.dtype)
        else:
            cls._update_parameter(param, grad, state, group)

    @classmethod
    def _update_sparsely(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        """The update for a sparse gradient, which touches only the elements that it has."""
        raise RuntimeError(
            f"{cls.__name__} does not support sparse gradients: use SparseAdam, Adagrad or SGD"
        )

    @classmethod
    def _update_entries(cls, param: Tensor, grad: Tensor, state: _State, group: _Group) -> None:
        """Run the dense update on those elements, of the parameter and of its state."""
        if group.get("weight_decay"):
            raise RuntimeError("weight_decay is not compatible with sparse gradients")
        grad = grad.coalesce()
        places = tuple(grad.indices())
        wholes = {
            name: value
            for name, value in state.items()
            if isinstance(value, Tensor) and name not in cls._counter_names
        }
        moved, parts = param[places], {name: whole[places] for name, whole in wholes.items()}
        cls._step_parameter(moved, grad.values(), state | parts, group | {"maximize": False})
        param[places] = moved
        for name, whole in wholes.items():
            whole[places] = parts[name]

    @classmethod
    def _update_copies(
        cls, param: Tensor, grad: Tensor, state: _State, group: _Group, dtype: torch.dtype
    ) -> None:
        """Update copies in `dtype` and write them back. A later step spoils nothing they saved."""
        copies = {
            name: value.to(value.dtype if name in cls._counter_names else dtype, copy=True)
            for name, value in state.items()
            if isinstance(value, Tensor)
        }
        moved, working = param.to(dtype, copy=True), state | copies
        cls._update_parameter(moved, grad, working, group)
        param.copy_(moved)
        for name, value in working.items():
            if name in copies:
                state[name].copy_(value)
            elif isinstance(value, Tensor):
                state[name] = value.clone()

    @classmethod
    def _step_lists(
        cls,
        params: Sequence[Tensor],
        grads: Sequence[Tensor],
        group: _Group,
        **lists: Sequence[Any],
    ) -> list[_State]:
        """The functional form, whose caller keeps the state as one list for each key.

        Its `foreach`, `fused`, `differentiable`, `has_complex` and `has_sparse_grad` choose among
        PyTorch's paths. The one here takes complex tensors, and records when grad mode is on.
        """
        lengths = {name: len(values) for name, values in {"grads": grads, **lists}.items()}
        if set(lengths.values()) != {len(params)}:
            raise RuntimeError(f"{len(params)} parameters do not go with lists of {lengths}")
        if not all(isinstance(step, Tensor) for step in lists.get("step", ())):
            raise RuntimeError("state_steps must be tensors of one element, to be counted in place")
        options = _plain_options(group)
        states = [{key: values[i] for key, values in lists.items()} for i in range(len(params))]
        for param, grad, state in zip(params, grads, states, strict=True):
            cls._step_parameter(param, grad, state, options)
        return states
