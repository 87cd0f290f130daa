"""Loss scaling, which keeps small float16 gradients from flushing to zero."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from . import constants
from .constants import DTYPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SETTINGS = ("growth_factor", "backoff_factor", "growth_interval")


def _as_float32(value: float | Tensor) -> Tensor:
    return _C.full((), float(value), dtype=DTYPES["float32"], device="cpu")


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before a step.

    A step whose gradients overflowed is skipped, and the scale is multiplied by `backoff_factor`.
    After `growth_interval` good steps in a row it is multiplied by `growth_factor`. For a device
    that is absent the scaler is off, with a warning.
    """

    __module__ = "rushlight.amp.grad_scaler"
    _enabled = False  # for one that was pickled with no state

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = bool(enabled) and constants.device(device).type == "cpu"
        if enabled and not self._enabled:
            import warnings

            warnings.warn(f"GradScaler is enabled, but {device} is absent; disabling", stacklevel=2)
        if self._enabled and not growth_factor > 1 > backoff_factor:
            raise AssertionError(
                f"the growth factor {growth_factor} must be above 1, "
                f"and the backoff factor {backoff_factor} below it"
            )
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._good_steps = growth_interval, 0
        self._scale = _as_float32(init_scale)
        # Since the last update, by the id of an optimizer: whether its gradients overflowed.
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()
        self._has_scaled = False

    def is_enabled(self) -> bool:
        """Whether it scales. If not, `step` only steps the optimizer."""
        return self._enabled

    def scale(self, outputs: Any) -> Any:
        """A tensor, or each in an iterable of them, times the scale."""
        if not self._enabled:
            return outputs
        self._has_scaled = True
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        if not hasattr(outputs, "__iter__") or isinstance(outputs, str):
            raise ValueError(f"outputs must be a Tensor or an iterable of them, not {outputs!r}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def _check_has_scaled(self, method: str) -> None:
        if not self._has_scaled:
            raise AssertionError(f"{method}() needs an earlier scaler.scale(loss)")

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale now, as clipping them needs."""
        if not self._enabled:
            return
        self._check_has_scaled("unscale_")
        if id(optimizer) in self._stepped:
            raise RuntimeError("unscale_() is being called after step()")
        if id(optimizer) in self._overflowed:
            raise RuntimeError("unscale_() has already been called since the last update()")
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        grads = [weight.grad for weight in weights if weight.grad is not None]
        if any(grad.dtype is DTYPES["float16"] for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients: keep the weights in float32")
        if not grads:
            return
        inverse = self._scale.double().reciprocal().float()
        with _C.no_grad():
            values = [grad._values() if grad.is_sparse else grad for grad in grads]
            self._overflowed[id(optimizer)] = not all(each.isfinite().all() for each in values)
            for each in values:
                each.mul_(inverse)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if that is still to do, and step unless they overflowed."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("a closure would compute scaled gradients, so step() takes none")
        self._check_has_scaled("step")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step() has already been called since the last update()")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        if id(optimizer) not in self._overflowed:
            raise AssertionError("No inf checks were recorded: the optimizer has no gradients")
        result = None if self._overflowed[id(optimizer)] else optimizer.step(*args, **kwargs)
        self._stepped.add(id(optimizer))
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: adapt the scale to how its steps went, or take `new_scale`."""
        if not self._enabled:
            return
        self._check_has_scaled("update")
        if new_scale is not None:
            self._scale = _as_float32(new_scale)
        elif not self._overflowed:
            raise AssertionError("No inf checks were recorded: call step() before update()")
        elif any(self._overflowed.values()):
            self._scale, self._good_steps = self._scale * self._backoff_factor, 0
        else:
            self._good_steps += 1
            if self._good_steps == self._growth_interval:
                grown, self._good_steps = self._scale * self._growth_factor, 0
                self._scale = grown if grown.isfinite() else self._scale
        self._overflowed, self._stepped = {}, set()

    def get_scale(self) -> float:
        """The scale, which is 1 for a disabled scaler."""
        return float(self._scale) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What good steps multiply the scale by."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Choose what good steps multiply the scale by."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """What an overflow multiplies the scale by."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Choose what an overflow multiplies the scale by."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Choose how many good steps in a row make the scale grow."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the count of good steps. A disabled scaler has none."""
        if not self._enabled:
            return {}
        chosen = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return {"scale": self.get_scale(), **chosen, "_growth_tracker": self._good_steps}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take what `state_dict` gave."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("the state dict is empty, as that of a disabled GradScaler is")
        self._scale = _as_float32(state_dict["scale"])
        self._good_steps = state_dict["_growth_tracker"]
        for name in _SETTINGS:
            setattr(self, f"_{name}", state_dict[name])
