"""What the fuzzer calls. Each maker takes a `Values` and returns (function, args, kwargs)."""

import inspect
import operator
import pickle
import sys
from functools import partial
from pathlib import Path

import rushlight as torch
from rushlight import _C
from rushlight.nn import functional

sys.path.append(str(Path(__file__).parents[2]))
from codegen.model import NO_DEFAULT, load_families

# They take addresses, share memory between processes, or change the process's settings.
LEFT_OUT = {
    "_count_saved_tensor_hooks", "_enter_options", "_from_dlpack", "_leave_options",
    "_move_to_shared_memory", "_set_anomaly_mode", "_set_default_device", "_set_grad_enabled",
    "_fill_unset_memory", "from_file", "set_default_dtype", "set_num_threads", "share_memory_",
}  # fmt: skip
BINARY_OPERATORS = [
    getattr(operator, prefix + name)
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "matmul",
        "xor",
        "lshift",
        "rshift",
    ]
    for prefix in ("", "i")
] + [operator.and_, operator.or_, operator.lt, operator.eq, operator.contains]
CONVERSIONS = [
    repr, int, float, complex, bool, len, list, operator.index, operator.neg, operator.invert, abs,
    lambda tensor: pickle.loads(pickle.dumps(tensor)), lambda tensor: tensor.__deepcopy__({}),
]  # fmt: skip


def from_signature(function, parameters, values):
    """`parameters` holds (name, annotation, is required, is keyword only)."""
    args, kwargs = [], {}
    for name, annotation, required, keyword_only in parameters:
        if required and not keyword_only:
            args.append(values.of_type(annotation, name))
        elif required or values.chance(0.2 if keyword_only else 0.5):
            kwargs[name] = values.of_type("Tensor" if name == "out" else annotation, name)
    if "out" in kwargs and values.chance(0.4):
        kwargs["out"] = values.pick([*values.tensors, (kwargs["out"], values.tensor([0]))])
    return function, args, kwargs


def native_makers():
    for op in (op for family in load_families() for op in family.forms):
        if op.name in LEFT_OUT:
            continue
        parameters = [
            (p.name, p.annotation, p.default is NO_DEFAULT, p.keyword_only)
            for p in op.python_parameters
        ]
        if op.is_function:
            yield partial(from_signature, getattr(_C, op.name), parameters)
        if op.is_method:
            method = getattr(torch.Tensor, op.name)
            method = method.__get__ if op.declaration.__dict__.get("is_property") else method
            own = [parameter for parameter in parameters if parameter[0] != "out"]
            yield partial(from_signature, method, own)


def python_makers():
    composites = {name: f for name, f in vars(torch).items() if isinstance(f, _C._Composite)}
    spaces = {"": composites, "Tensor.": vars(torch.Tensor)}
    for module in (torch.linalg, torch.fft, torch.special, functional):
        spaces[module.__name__.rpartition(".")[2] + "."] = {
            n: getattr(module, n) for n in dir(module)
        }
    for prefix, space in spaces.items():
        for name, function in sorted(space.items()):
            is_python = inspect.isfunction(function) or isinstance(function, _C._Composite)
            if not is_python or name.startswith("_") or name in LEFT_OUT:
                continue
            parameters = [
                (p.name, str(p.annotation), p.default is p.empty, p.kind == p.KEYWORD_ONLY)
                for p in inspect.signature(function).parameters.values()
                if p.kind != p.VAR_KEYWORD
            ]
            if prefix == "Tensor." and parameters:
                parameters[0] = ("self", "Tensor", True, False)
            yield partial(from_signature, function, parameters)


def call(function, *args, **kwargs):
    return function, args, kwargs


def binary_operator(v):
    return call(v.pick(BINARY_OPERATORS), v.tensor(), v.of_type("Operand", "other"))


def conversion(v):
    return call(v.pick(CONVERSIONS), v.tensor())


def attribute(v):
    name = v.pick(["data", "grad", "requires_grad", "real", "imag"])
    return call(setattr, v.tensor(), name, v.of_type("Tensor | bool", name))


def window(v, rank, *plausible):
    return [v.integer(v.pick(plausible)) for _ in range(rank)]


def convolution(v):
    rank, groups, transposed = v.pick([1, 2, 2, 3]), v.pick([1, 1, 2]), v.chance(0.4)
    ins, outs = v.pick([1, 3]), v.pick([1, 2])
    channels = [ins * groups, outs] if transposed else [outs * groups, ins]
    return call(
        torch.convolution,
        v.tensor([v.size(), ins * groups, *[v.pick([3, 5])] * rank]),
        v.tensor(channels + [v.pick([1, 2, 3])] * rank),
        v.pick([None, v.tensor([outs * groups])]),
        window(v, rank, 1, 2), window(v, rank, 0, 1), window(v, rank, 1, 1, 2),
        transposed, window(v, rank, 0), v.integer(groups),
    )  # fmt: skip


def patches(v):
    geometry = [window(v, 2, *plausible) for plausible in [(2,), (1,), (0,), (1,)]]
    if v.chance(0.5):
        return call(functional.unfold, v.tensor([v.size(), 2, 4, 4]), *geometry)
    return call(functional.fold, v.tensor([v.size(), 8, 9]), window(v, 2, 4), *geometry)


def pooling(v):
    rank, kind = v.pick([1, 2, 3]), v.pick(["max", "avg", "adaptive_max", "adaptive_avg"])
    args = [v.tensor([v.size(), 2, *[v.pick([1, 4, 5])] * rank]), window(v, rank, 1, 2, 3)]
    kwargs = {}
    if "adaptive" not in kind:
        args += [window(v, rank, 1, 2), window(v, rank, 0, 0, 1)]
        kwargs = {"ceil_mode": v.chance(0.5)}
    if "max" in kind:
        kwargs["return_indices"] = v.chance(0.5)
    if kind == "max":
        args.append(window(v, rank, 1, 2))
    return getattr(functional, f"{kind}_pool{rank}d"), args, kwargs


def normalization(v):
    n, c, length = v.size(), v.pick([2, 4]), v.size()
    x, vectors = v.tensor([n, c, length]), [v.tensor([c]) for _ in range(2)]
    statistics = [v.tensor([c]).detach() for _ in range(2)]
    return v.pick([
        call(functional.batch_norm, x, *statistics, *vectors, v.chance(0.5)),
        call(functional.group_norm, x, v.integer(2), *vectors),
        call(functional.layer_norm, x, [v.integer(length)], v.tensor([length]), v.tensor([length])),
        call(functional.rms_norm, x, [v.integer(length)], v.tensor([length])),
        call(functional.prelu, x, vectors[0]),
    ])  # fmt: skip


def recurrent(v):
    kind, steps, batch, ins, width = v.reader.below(4), v.size(), v.size(), v.size(), v.size()
    gates = v.pick([1, 3, 4]) * width
    shapes = [[batch, width]] * 2 + [[gates, ins], [gates, width], [gates], [gates]]
    x = v.tensor(v.pick([[steps, batch, ins], [batch, ins]]))
    rest = [
        None if i not in (2, 3) and v.chance(0.3) else v.tensor(s) for i, s in enumerate(shapes)
    ]
    return call(_C._recurrent_layer, v.integer(kind), v.chance(0.5), x, *rest)


def attention(v):
    batch, queries, keys, width = v.size(), v.size(), v.size(), v.size()
    operands = [v.tensor([batch, 2, length, width]) for length in (queries, keys, keys)]
    mask = v.pick([None, v.tensor([queries, keys], v.pick([torch.bool, v.dtype]))])
    return call(functional.scaled_dot_product_attention, *operands, mask, is_causal=v.chance(0.3))


def class_loss(v):
    batch, rest = v.size(), v.pick([[], [], [v.size()]])
    return call(
        v.pick([functional.cross_entropy, functional.nll_loss]),
        v.tensor([batch, 3, *rest]), v.tensor([batch, *rest], torch.int64),
        v.pick([None, v.tensor([3]).detach()]),
        ignore_index=v.integer(), reduction=v.of_type("str", "reduction"),
    )  # fmt: skip


def ctc_loss(v):
    targets = v.tensor(v.pick([[2, 2], [4]]), torch.int64)
    lengths = window(v, 2, 5, 4), window(v, 2, 2)
    return call(functional.ctc_loss, v.tensor([5, 2, 4]), targets, *lengths, v.integer(3))


def product(v):
    b, m, k, n = (v.size() for _ in range(4))
    function, shapes = v.pick([
        (torch.addmm, [[n], [m, k], [k, n]]), (torch.baddbmm, [[n], [b, m, k], [b, k, n]]),
        (torch.matmul, [[b, m, k], [k, n]]), (torch.matmul, [[k], [b, k, n]]),
        (torch.addmv, [[m], [m, k], [k]]), (functional.linear, [[b, m, k], [n, k], [n]]),
        (torch.linalg.solve, [[b, k, k], [k, n]]), (torch.cholesky_solve, [[k, n], [k, k]]),
        (lambda a: torch.linalg.cholesky(a @ a.mT + torch.eye(k)), [[b, k, k]]),
    ])  # fmt: skip
    return call(function, *map(v.tensor, shapes))


def embedding(v):
    function = v.pick([functional.embedding, functional.embedding_bag])
    indices = v.tensor([v.size(), v.size()], torch.int64)
    return call(function, indices, v.tensor([3, v.size()]), padding_idx=v.integer())


def optimizer_step(v):
    kind = v.pick([partial(torch.optim.SGD, momentum=0.9), torch.optim.Adam, torch.optim.RMSprop])

    def step_twice(*parameters):
        optimizer = kind(parameters, lr=0.1)
        for parameter in parameters:
            parameter.grad = v.tensor(parameter.shape, parameter.dtype).detach()
            v.tensors.append(parameter.grad)
        optimizer.step()
        v.tensors += [t for state in optimizer.state.values() for t in state.values()]
        v.disturb()
        torch.nn.utils.clip_grad_norm_(parameters, v.real())
        optimizer.step()

    return call(step_twice, v.tensor(), v.tensor())


def distribution(v):
    name, count = v.pick([
        ("Normal", 2), ("Uniform", 2), ("Cauchy", 2), ("Gamma", 2), ("Beta", 2), ("Bernoulli", 1),
        ("Categorical", 1), ("Dirichlet", 1), ("Poisson", 1), ("Binomial", 2), ("HalfNormal", 1),
    ])  # fmt: skip

    def sample_and_score(value, *parameters):
        made = getattr(torch.distributions, name)(*parameters, validate_args=v.chance(0.5))
        return made.rsample() if made.has_rsample else made.sample(), made.log_prob(value)

    return call(sample_and_score, *[v.tensor() for _ in range(count + 1)])


# Calls whose arguments must fit one another too closely to be met by chance.
RECIPES = [
    binary_operator, conversion, attribute, convolution, patches, pooling, normalization,
    recurrent, attention, class_loss, ctc_loss, product, embedding, optimizer_step,
    distribution,
]  # fmt: skip
