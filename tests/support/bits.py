"""Exact comparison of what a compiled function and its eager twin leave behind."""

import rushlight as torch


def facts(value):
    """All that can be seen of a value, with elements as bytes. One NaN stands for all."""
    if isinstance(value, torch.Tensor):
        strides = [step for step, size in zip(value.stride(), value.shape, strict=True) if size > 1]
        plain = value.detach().resolve_conj().resolve_neg()
        plain = torch.view_as_real(plain) if plain.is_complex() else plain
        if plain.is_floating_point():
            plain = torch.where(plain != plain, torch.nan, plain.double())
        grad = value.grad if value.is_leaf else None
        layout = type(value), value.dtype, value.shape, strides, value.requires_grad, value.is_leaf
        return (*layout, plain.numpy().tobytes(), facts(grad))
    if isinstance(value, dict):
        return facts(list(value.items()))
    if isinstance(value, tuple | list):
        return type(value), *map(facts, value)
    return repr(value)


def twins(function, make_arguments, calls=5):
    """Calls it eagerly and compiled, on equal arguments and streams. Returns the explanation."""
    compiled = torch.compile(function)
    for call in range(calls):
        seen = []
        for each in (function, compiled):
            arguments = make_arguments(call)
            torch.manual_seed(call)
            seen.append(facts((each(*arguments), arguments, torch.rand(1))))
        assert seen[0] == seen[1], f"call {call}: {torch.compiler.explain(compiled)}"
    return torch.compiler.explain(compiled)
