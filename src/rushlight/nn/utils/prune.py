"""Zeroing part of a parameter for good, as `<name>_orig * <name>_mask` before each call.

An `amount` is a count, or as a float a fraction, of what has not been pruned yet.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import rushlight as torch

from ..._C import Tensor
from ..modules.module import Module
from .convert_parameters import parameters_to_vector


def _checked_amount(amount: Any) -> Any:
    if not isinstance(amount, Real):
        raise TypeError(f"amount must be an int or a float, got {amount!r}")
    if not 0 <= float(amount) <= (float("inf") if isinstance(amount, Integral) else 1):
        raise ValueError(f"amount={amount} should be a count, or a fraction in [0, 1]")
    return amount


def _count(amount: Any, available: int) -> int:
    count = int(amount if isinstance(amount, Integral) else round(amount * available))
    if count > available:
        raise ValueError(f"amount={amount} is more than the {available} that can be pruned")
    return count


def _hook_key(module: Module, name: str) -> int | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return int(key)
    return None


class BasePruningMethod(ABC):
    """Chooses a mask, and then serves as the hook that applies it.

    `PRUNING_TYPE` says what a second pruning is shown: the elements that are left
    ("unstructured"), the slices along `dim` that are left ("structured"), or all ("global").
    """

    PRUNING_TYPE: str
    _tensor_name: str
    _computed_name = property(attrgetter("_tensor_name"))

    @abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask` with more zeros, chosen from the scores `t`."""

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return original * getattr(module, f"{self._tensor_name}_mask").to(original.dtype)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A pruned copy of a tensor that belongs to no module."""
        mask = torch.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), mask)

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> BasePruningMethod:
        """Prune a parameter, on top of any earlier pruning. Other arguments make the method."""
        method: BasePruningMethod = cls(*args, **kwargs)
        method._tensor_name = name
        current, key = getattr(module, name), _hook_key(module, name)
        if key is None:
            mask = torch.ones_like(current)
        else:
            earlier = module._forward_pre_hooks[key]
            steps = list(earlier) if isinstance(earlier, PruningContainer) else [earlier]
            method, mask = PruningContainer(*steps, method), getattr(module, f"{name}_mask")
        mask = method.compute_mask(_scores(current, importance_scores), mask)
        if key is None:
            module.register_parameter(f"{name}_orig", current)
            delattr(module, name)
            module.register_forward_pre_hook(method)
        else:
            module._forward_pre_hooks[key] = method
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        return method

    def remove(self, module: Module) -> None:
        """Write the zeros into the parameter and drop the mask. The caller unregisters the hook."""
        name = self._tensor_name
        original = getattr(module, f"{name}_orig")
        original.data = self.apply_mask(module)
        for suffix in ("", "_orig", "_mask"):
            delattr(module, name + suffix)
        setattr(module, name, original)


def _scores(tensor: Tensor, given: Tensor | None) -> Tensor:
    if given is not None and given.shape != tensor.shape:
        raise AssertionError(f"importance_scores has shape {given.shape}, not {tensor.shape}")
    return (tensor if given is None else given).detach()


class PruningContainer(BasePruningMethod):
    """The methods applied to one tensor so far. Only the last has a mask left to compute."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Add a method for the same tensor."""
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method).__name__} is not a BasePruningMethod")
        if self._pruning_methods and method._tensor_name != self._tensor_name:
            raise ValueError(f"cannot mix '{method._tensor_name}' with '{self._tensor_name}'")
        self._tensor_name = method._tensor_name
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        method: Any = self[-1]
        mask = default_mask.to(t.dtype, copy=True)
        left: Any = ...
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            alive = _slices(mask, method.dim).ne(0).any(1)
            left = (slice(None),) * (method.dim % t.dim()) + (alive,)
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"Unrecognized PRUNING_TYPE {method.PRUNING_TYPE}")
        mask[left] = method.compute_mask(t[left], default_mask=mask[left]).to(mask.dtype)
        return mask


def _slices(tensor: Tensor, dim: int) -> Tensor:
    if tensor.dim() < 2:
        raise ValueError(f"structured pruning needs 2 or more dimensions, got {tensor.dim()}")
    return tensor.movedim(dim, 0).flatten(1)


def _without(mask: Tensor, ranks: Tensor, amount: Any, dim: int | None, largest: bool) -> Tensor:
    """`mask` with zeros for the elements, or slices along `dim`, at one end of `ranks`."""
    chosen = ranks.flatten().topk(_count(amount, ranks.numel()), largest=largest).indices
    if dim is None:
        return mask.flatten().index_fill(0, chosen, 0).view(mask.shape)
    return mask.index_fill(dim, chosen, 0)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class L1Unstructured(BasePruningMethod):
    """Prunes the elements nearest zero."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked_amount(amount)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return _without(default_mask, t.abs(), self.amount, None, largest=False)


class RandomUnstructured(BasePruningMethod):
    """Prunes elements at random."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = _checked_amount(amount)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if _count(self.amount, t.numel()) == 0:  # PyTorch draws nothing then
            return default_mask.clone()
        return _without(default_mask, torch.rand_like(t), self.amount, None, largest=True)


class RandomStructured(BasePruningMethod):
    """Prunes slices along `dim` at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        self.amount, self.dim = _checked_amount(amount), dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        slices = len(_slices(t, self.dim))
        if _count(self.amount, slices) == 0:
            return default_mask.clone()
        ranks = torch.rand(slices)
        return _without(default_mask, ranks, self.amount, self.dim, largest=False)


class LnStructured(BasePruningMethod):
    """Prunes the slices along `dim` with the smallest `n`-norm."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: Any, dim: int = -1) -> None:
        self.amount, self.n, self.dim = _checked_amount(amount), n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        ranks = _slices(t, self.dim).norm(self.n, 1)
        return _without(default_mask, ranks, self.amount, self.dim, largest=False)


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(f"the mask has shape {self.mask.shape}, not {default_mask.shape}")
        return default_mask * self.mask.to(default_mask.dtype)


def identity(module: Module, name: str) -> Module:
    """Apply `Identity`."""
    Identity.apply(module, name)
    return module


def l1_unstructured(
    module: Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> Module:
    """Apply `L1Unstructured`, to `importance_scores` if given."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Module:
    """Apply `RandomUnstructured`."""
    RandomUnstructured.apply(module, name, amount)
    return module


def random_structured(module: Module, name: str, amount: float, dim: int) -> Module:
    """Apply `RandomStructured`."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Module,
    name: str,
    amount: float,
    n: Any,
    dim: int,
    importance_scores: Tensor | None = None,
) -> Module:
    """Apply `LnStructured`, to `importance_scores` if given."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Module:
    """Apply `CustomFromMask`."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several parameters, given as (module, name), as if they were one."""
    method = pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"global pruning needs an unstructured method, not {method.PRUNING_TYPE}")
    method._tensor_name = "all"
    places, given = list(parameters), importance_scores or {}
    scores = [_scores(getattr(module, name), given.get((module, name))) for module, name in places]
    masks = [
        getattr(module, f"{name}_mask", torch.ones_like(score))
        for (module, name), score in zip(places, scores, strict=True)
    ]
    joint = PruningContainer(method).compute_mask(*map(parameters_to_vector, (scores, masks)))
    pieces = joint.split([score.numel() for score in scores])
    for (module, name), piece, score in zip(places, pieces, scores, strict=True):
        custom_from_mask(module, name, piece.view(score.shape))


def remove(module: Module, name: str) -> Module:
    """Write the zeros into the parameter, and drop the mask and the hook."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"parameter '{name}' of {type(module).__name__} has not been pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Module) -> bool:
    """Whether anything in the module's tree is being pruned."""
    hooks = (hook for part in module.modules() for hook in part._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
